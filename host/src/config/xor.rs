//! XOR strings: `<xor>` or `{xor}`, then the base64 of each byte XOR 0x5F. They hide a password only from a glance.

use base64::{Engine, engine::general_purpose::STANDARD};

const MASK: u8 = 0x5F;
const MARKS: [&str; 2] = ["{xor}", "<xor>"];

/// The password that `text` stands for, which is `text` itself unless it is an XOR string.
pub(super) fn decode(text: String) -> Result<String, &'static str> {
    let Some(encoded) = text
        .trim()
        .split_at_checked(MARKS[0].len())
        .and_then(|(mark, encoded)| MARKS.iter().any(|known| known.eq_ignore_ascii_case(mark)).then_some(encoded))
    else {
        return Ok(text);
    };
    let bytes = STANDARD.decode(encoded).map_err(|_| "an XOR string needs base64 after its mark; copy all of it")?;
    String::from_utf8(bytes.into_iter().map(|byte| byte ^ MASK).collect())
        .map_err(|_| "this XOR string does not hold UTF-8 text; encode the password again")
}

/// The XOR string of a password, in the form that needs no escape in XML.
pub(super) fn encode(password: &str) -> String {
    format!("{}{}", MARKS[0], STANDARD.encode(Vec::from_iter(password.bytes().map(|byte| byte ^ MASK))))
}
