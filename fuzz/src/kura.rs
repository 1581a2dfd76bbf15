//! The `json` converter, with its Kura decoder, makes one valid object of any payload, and of a bounded size.

use serde_json::Value;
use spinetail_host::forward::{
    Converter,
    convert::{MAX_INFLATED_BYTES, Message},
};

/// Converts `payload`.
pub fn check(payload: &[u8]) {
    let json = Converter::Json.convert(&Message { payload, ..Message::EXAMPLE });
    let source = if payload.starts_with(&[0x1f, 0x8b]) { payload.len().max(MAX_INFLATED_BYTES) } else { payload.len() };
    // A control character takes six bytes in JSON, and the name of a position's field up to ten times its own.
    assert!(json.len() <= 6 * source + 1024, "{} bytes became {}", payload.len(), json.len());
    let text = str::from_utf8(&json).expect("JSON is UTF-8");
    // Embedded JSON is passed on with whatever numbers and escapes it has, which not every parser can hold.
    if let Some((_, embedded)) =
        text.split_once(r#""format":"json","payload":"#).filter(|(start, _)| !start.contains("format"))
    {
        return assert_eq!(embedded.strip_suffix('}'), str::from_utf8(payload).ok().map(str::trim));
    }
    let object: Value = serde_json::from_str(text).expect("the object is valid");
    match object["format"].as_str() {
        Some("kura") => assert!(object["payload"]["metrics"].is_object()),
        Some("text") => assert_eq!(object["payload"].as_str().map(str::as_bytes), Some(payload)),
        format => assert_eq!(
            (format, object["payload"].as_str().map(str::len)),
            (Some("base64"), Some(payload.len().div_ceil(3) * 4))
        ),
    }
}
