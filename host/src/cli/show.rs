//! Results as tables and as JSON. Names come from clients and other routers, and must stay text in a terminal.

use std::io::Write;

use serde::Serialize;
use tabwriter::TabWriter;

/// Spells out whatever a terminal would act on or hide.
fn text(text: &str) -> String {
    text.escape_debug().to_string().replace("\\'", "'").replace("\\\"", "\"")
}

pub(super) fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = rows.map(|cells| cells.map(|cell| text(&cell)).join("\t"));
    let lines: Vec<_> = [headings.join("\t")].into_iter().chain(rows).collect();
    let mut aligned = TabWriter::new(Vec::new());
    aligned.write_all(lines.join("\n").as_bytes()).expect("memory takes any write");
    String::from_utf8_lossy(&aligned.into_inner().expect("memory takes any write")).into()
}

/// JSON itself escapes only the first 32 control characters. The rest can occur only in strings, and are escaped here.
pub(super) fn json(value: &impl Serialize) -> String {
    let mut safe = String::new();
    for c in serde_json::to_string_pretty(value).expect("every key is a string").chars() {
        if c > '~' && c.escape_debug().len() > 1 {
            safe.extend(c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")));
        } else {
            safe.push(c);
        }
    }
    safe
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAME: &str = "é's\t\n\u{1b}[2J\u{9b}\u{202e}\u{e0001}";

    #[test]
    fn a_table_aligns_its_columns_and_spells_out_control_characters() {
        let rows = [["日本語".into(), NAME.into()], ["a".into(), "b".into()]];
        let expected = "N       TEXT\n日本語  é's\\t\\n\\u{1b}[2J\\u{9b}\\u{202e}\\u{e0001}\na       b";
        assert_eq!(table(["N", "TEXT"], rows.into_iter()), expected);
    }

    #[test]
    fn json_escapes_every_control_character_and_keeps_its_value() {
        assert_eq!(json(&NAME), r#""é's\t\n\u001b[2J\u009b\u202e\udb40\udc01""#);
        assert_eq!(serde_json::from_str::<String>(&json(&NAME)).unwrap(), NAME);
    }
}
