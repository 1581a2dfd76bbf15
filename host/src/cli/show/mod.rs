//! Results as tables and as JSON. Names come from clients and other routers, and must stay text in a terminal.

mod cells;
mod table;

use std::io::{self, BufWriter, ErrorKind, Write};

use serde::Serialize;

pub(super) use self::{
    cells::{abridge, count, figure, or_dash, path, size, span},
    table::{Table, table},
};
use crate::error::Error;

/// Spells out whatever a terminal would act on or hide.
pub(super) fn text(text: String) -> String {
    if text.bytes().all(|byte| matches!(byte, b' '..=b'~') && byte != b'\\') {
        return text;
    }
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}

pub(super) fn json(value: &impl Serialize) -> String {
    escape_json(serde_json::to_string_pretty(value).expect("every key is a string"))
}

pub(super) fn json_line(value: &impl Serialize) -> String {
    escape_json(serde_json::to_string(value).expect("every key is a string"))
}

/// JSON itself escapes only the first 32 control characters. The rest can occur only in strings, and are escaped here.
fn escape_json(json: String) -> String {
    if json.bytes().all(|byte| byte <= b'~') {
        return json;
    }
    let mut safe = String::with_capacity(json.len());
    for c in json.chars() {
        if c > '~' && c.escape_debug().len() > 1 {
            safe.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            safe.push(c);
        }
    }
    safe
}

/// Prints lines as they come. A reader that has seen enough, such as `head`, is no failure.
pub(super) fn print(lines: impl IntoIterator<Item = Result<impl AsRef<str>, Error>>) -> Result<(), Error> {
    let unless_closed = |error: io::Error| match error.kind() {
        ErrorKind::BrokenPipe => Ok(()),
        _ => Err(Error::system("write to standard output")(error)),
    };
    let mut output = BufWriter::with_capacity(64 << 10, io::stdout().lock());
    for line in lines {
        if let Err(error) = writeln!(output, "{}", line?.as_ref()) {
            return unless_closed(error);
        }
    }
    output.flush().or_else(unless_closed)
}

/// Tells the user something that is no part of the result.
pub(super) fn remark(text: &str) {
    // With standard error closed there is nobody to tell.
    let _ = writeln!(io::stderr(), "{text}");
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "é's\t\n\u{1b}[2J\u{7f}\u{9b}\u{202e}\u{e0001}";

    #[test]
    fn text_spells_out_control_characters_and_cannot_be_mistaken_for_them() {
        assert_eq!(text(NAME.into()), r"é's\t\n\u{1b}[2J\u{7f}\u{9b}\u{202e}\u{e0001}");
        assert_eq!(text(r#""a\n""#.into()), r#""a\\n""#);
    }

    #[test]
    fn json_escapes_every_control_character_and_keeps_its_value() {
        assert_eq!(json(&NAME), r#""é's\t\n\u001b[2J\u007f\u009b\u202e\udb40\udc01""#);
        assert_eq!(serde_json::from_str::<String>(&json_line(&NAME)).unwrap(), NAME);
    }
}
