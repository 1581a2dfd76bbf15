//! Turns a client's packets into bytes, valid or not.

use crate::property::encode_all;
use crate::{Ack, AckKind, Auth, Connect, Disconnect, PingReq, Property, Publish, Subscribe, Unsubscribe, Version};

/// Something that a client can send.
pub trait Encode {
    /// Its bytes in `version`. Whatever that version lacks is left out.
    fn encode(&self, version: Version) -> Vec<u8>;
}

/// A variable byte integer.
pub fn variable_integer(mut value: usize) -> Vec<u8> {
    let mut bytes = Vec::new();
    while value > 0x7f {
        bytes.push(value as u8 | 0x80);
        value >>= 7;
    }
    bytes.push(value as u8);
    bytes
}

/// A string or binary field, behind its two-byte length.
///
/// # Panics
/// If it is longer than 65,535 bytes.
pub fn prefixed(field: impl AsRef<[u8]>) -> Vec<u8> {
    let field = field.as_ref();
    let length = u16::try_from(field.len()).expect("a field holds at most 65,535 bytes");
    [&length.to_be_bytes(), field].concat()
}

/// A packet from its first byte and the parts of its body.
pub fn frame(first: u8, parts: &[&[u8]]) -> Vec<u8> {
    let mut bytes = vec![first];
    bytes.extend(variable_integer(parts.iter().map(|part| part.len()).sum()));
    parts.iter().for_each(|part| bytes.extend_from_slice(part));
    bytes
}

fn properties(version: Version, properties: &[Property]) -> Vec<u8> {
    if version == Version::V5 { encode_all(properties) } else { Vec::new() }
}

/// A reason code and properties, in the shortest form that the standard allows.
fn outcome(version: Version, reason: u8, properties: &[Property]) -> Vec<u8> {
    match (version, reason, properties) {
        (Version::V31 | Version::V311, ..) | (_, 0, []) => Vec::new(),
        (_, _, []) => vec![reason],
        _ => [vec![reason], encode_all(properties)].concat(),
    }
}

/// Bytes are sent as they are.
impl Encode for Vec<u8> {
    fn encode(&self, _: Version) -> Vec<u8> {
        self.clone()
    }
}

impl<T: Encode + ?Sized> Encode for &T {
    fn encode(&self, version: Version) -> Vec<u8> {
        (**self).encode(version)
    }
}

impl Encode for Connect {
    fn encode(&self, version: Version) -> Vec<u8> {
        let (name, level) = match version {
            Version::V31 => ("MQIsdp", 3),
            Version::V311 => ("MQTT", 4),
            Version::V5 => ("MQTT", 5),
        };
        let mut flags = u8::from(self.clean) << 1;
        let mut payload = prefixed(&self.client_id);
        if let Some(will) = &self.will {
            flags |= 0x04 | will.qos << 3 | u8::from(will.retain) << 5;
            payload.extend(properties(version, &will.properties));
            payload.extend(prefixed(&will.topic));
            payload.extend(prefixed(&will.payload));
        }
        if let Some(username) = &self.username {
            flags |= 0x80;
            payload.extend(prefixed(username));
        }
        if let Some(password) = &self.password {
            flags |= 0x40;
            payload.extend(prefixed(password));
        }
        let properties = properties(version, &self.properties);
        frame(0x10, &[&prefixed(name), &[level, flags], &self.keep_alive.to_be_bytes(), &properties, &payload])
    }
}

impl Encode for Publish {
    fn encode(&self, version: Version) -> Vec<u8> {
        let first = 0x30 | u8::from(self.dup) << 3 | self.qos << 1 | u8::from(self.retain);
        let id: &[u8] = if self.qos == 0 { &[] } else { &self.id.to_be_bytes() };
        frame(first, &[&prefixed(&self.topic), id, &properties(version, &self.properties), &self.payload])
    }
}

impl Encode for Ack {
    fn encode(&self, version: Version) -> Vec<u8> {
        let flags = if self.kind == AckKind::PubRel { 2 } else { 0 };
        let outcome = outcome(version, self.reason, &self.properties);
        frame((self.kind as u8) << 4 | flags, &[&self.id.to_be_bytes(), &outcome])
    }
}

impl Encode for Subscribe {
    fn encode(&self, version: Version) -> Vec<u8> {
        let filters: Vec<u8> =
            self.filters.iter().flat_map(|each| prefixed(&each.filter).into_iter().chain([each.options])).collect();
        frame(0x82, &[&self.id.to_be_bytes(), &properties(version, &self.properties), &filters])
    }
}

impl Encode for Unsubscribe {
    fn encode(&self, version: Version) -> Vec<u8> {
        let filters: Vec<u8> = self.filters.iter().flat_map(prefixed).collect();
        frame(0xa2, &[&self.id.to_be_bytes(), &properties(version, &self.properties), &filters])
    }
}

impl Encode for PingReq {
    fn encode(&self, _: Version) -> Vec<u8> {
        frame(0xc0, &[])
    }
}

impl Encode for Disconnect {
    fn encode(&self, version: Version) -> Vec<u8> {
        frame(0xe0, &[&outcome(version, self.reason, &self.properties)])
    }
}

impl Encode for Auth {
    fn encode(&self, version: Version) -> Vec<u8> {
        frame(0xf0, &[&outcome(version, self.reason, &self.properties)])
    }
}
