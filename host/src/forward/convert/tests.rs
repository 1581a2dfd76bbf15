//! The JSON that each kind of payload becomes.

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use super::*;

fn converted(payload: &[u8]) -> (String, Value) {
    let object: Value = serde_json::from_slice(&to_json(&Message { payload, ..Message::EXAMPLE })).unwrap();
    (object["format"].as_str().unwrap().into(), object["payload"].clone())
}

fn gzipped(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

/// Field 5000, written out from the wire format.
fn metric(name: u8, kind: u8, value: &[u8]) -> Vec<u8> {
    [&[0xc2, 0xb8, 0x02, 5 + value.len() as u8, 0x0a, 1, name, 0x10, kind], value].concat()
}

#[test]
fn the_object_has_its_documented_members_and_json_is_embedded_untouched() {
    let message = Message {
        topic: "a/\"",
        device: None,
        received: Duration::from_millis(1500),
        payload: b" {\"z\":1.10, \"a\":12345678901234567890123}\n",
        ..Message::EXAMPLE
    };
    let expected = r#"{"id":"0-1","topic":"a/\"","account":"a","device":null,"time":1500,"format":"json","payload":{"z":1.10, "a":12345678901234567890123}}"#;
    assert_eq!(str::from_utf8(&Converter::Json.convert(&message)).unwrap(), expected);
    assert_eq!(Converter::None.convert(&message), message.payload);
}

#[test]
fn a_kura_payload_is_decoded_gzipped_or_not() {
    let payload = [
        vec![0x08, 0xe8, 0x07, 0x12, 11, 0x09],
        45.5_f64.to_le_bytes().into(),
        vec![0x40, 7],
        metric(b'd', 0, &[&[0x19][..], &f64::NAN.to_le_bytes()].concat()),
        metric(b'f', 1, &[&[0x25][..], &0.1_f32.to_le_bytes()].concat()),
        metric(b'l', 2, &[0x28, 0x80, 0x80, 0x80, 0x80, 0x10]),
        metric(b'i', 3, &[0x30, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x01]),
        metric(b'b', 4, &[0x38, 0]),
        metric(b's', 5, b"\x42\x02on"),
        metric(b'y', 6, &[0x4a, 1, 0xff]),
        b"\xca\xb8\x02\x02hi".into(),
    ]
    .concat();
    let expected = json!({
        "sentOn": 1000,
        "position": { "latitude": 45.5, "satellites": 7 },
        "metrics": { "d": "NaN", "f": 0.1, "l": 1_u64 << 32, "i": -1, "b": false, "s": "on", "y": "/w==" },
        "body": "aGk=",
    });
    assert_eq!(converted(&payload), ("kura".into(), expected.clone()));
    assert_eq!(converted(&gzipped(&payload)), ("kura".into(), expected));
    assert_eq!(converted(&[0x08, 1]), ("kura".into(), json!({ "sentOn": 1, "metrics": {} })));
}

#[test]
fn text_and_bytes_that_only_resemble_protobuf_or_json_stay_whole() {
    for text in ["", "hi", "{\"a\":", "1,\"id\":2", "\u{8}\u{1}hi"] {
        assert_eq!(converted(text.as_bytes()), ("text".into(), json!(text)));
    }
    for bytes in [&[0x08, 1, 0x18, 0xff, 1][..], &[0x1f, 0x8b, 0], &gzipped(b"hi"), &metric(b'x', 7, &[0x4a, 1, 0xff])]
    {
        assert_eq!(converted(bytes), ("base64".into(), json!(BASE64_STANDARD.encode(bytes))));
    }
}

#[test]
fn a_payload_that_inflates_past_the_bound_is_passed_on_still_compressed() {
    let with_body = |total: usize| {
        let mut payload = vec![0xca, 0xb8, 0x02];
        prost::encode_length_delimiter(total - 7, &mut payload).unwrap();
        payload.resize(total + payload.len() - 7, 0);
        gzipped(&payload)
    };
    assert!(kura::decode(&with_body(MAX_INFLATED_BYTES)).is_some());
    assert_eq!(converted(&with_body(MAX_INFLATED_BYTES + 4)).0, "base64");
}

#[test]
fn nesting_is_bounded_in_json_and_in_protobuf() {
    let nested = |depth| "[".repeat(depth) + r#""[\"[""# + &"]".repeat(depth);
    assert_eq!(converted(nested(MAX_NESTING).as_bytes()).0, "json");
    assert_eq!(converted(nested(MAX_NESTING + 1).as_bytes()).0, "text");
    assert_eq!(converted(nested(200_000).as_bytes()).0, "text");
    let start_of_group = 0x1b;
    assert_eq!(converted(&[start_of_group; 200_000]).0, "text");
}

#[test]
fn a_kura_payload_that_json_cannot_hold_whole_is_passed_on_as_it_is() {
    let int = metric(b'a', 3, &[0x30, 1]);
    assert_eq!(converted(&int).0, "kura");
    for bytes in [[&int[..], &int].concat(), metric(b'a', 2, &[0x30, 1])] {
        assert_eq!(converted(&bytes), ("text".into(), json!(str::from_utf8(&bytes).unwrap())));
    }
}
