//! What is sent for a message: its own bytes, or one JSON object. Any payload converts, and none loses data by it.

mod kura;

use std::{borrow::Cow, io::Write, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde::{Deserialize, Serialize, de::IgnoredAny};
use spinetail_core::Consignment;

pub use kura::MAX_INFLATED_BYTES;

/// JSON that is nested deeper goes as text, since a receiver's parser may give up on the whole request.
pub const MAX_NESTING: usize = 64;

/// What converters and templates use of a message.
#[derive(Clone, Debug)]
pub struct Message<'a> {
    /// The same each time that it is sent.
    pub id: Cow<'a, str>,
    /// Its MQTT topic.
    pub topic: &'a str,
    /// The topic's level that names an account.
    pub account: &'a str,
    /// The level after that.
    pub device: Option<&'a str>,
    /// When the router received it, since 1970.
    pub received: Duration,
    /// As it was published.
    pub payload: &'a [u8],
}

impl Message<'_> {
    /// For trying a template before there is a message.
    pub const EXAMPLE: Self = Self {
        id: Cow::Borrowed("0-1"),
        topic: "a/d",
        account: "a",
        device: Some("d"),
        received: Duration::ZERO,
        payload: &[],
    };
}

impl<'a> From<&'a Consignment> for Message<'a> {
    fn from(consignment: &'a Consignment) -> Self {
        Self {
            id: consignment.id().into(),
            topic: consignment.topic(),
            account: consignment.account(),
            device: consignment.device(),
            received: consignment.received,
            payload: consignment.payload(),
        }
    }
}

/// The form in which messages are sent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Converter {
    /// The payload's bytes.
    None,
    /// An object with the topic, account, device, time and payload.
    Json,
}

impl Converter {
    /// The bytes to send.
    pub fn convert<'a>(self, message: &Message<'a>) -> Cow<'a, [u8]> {
        match self {
            Self::None => message.payload.into(),
            Self::Json => to_json(message).into(),
        }
    }
}

fn to_json(message: &Message<'_>) -> Vec<u8> {
    let mut out = Vec::with_capacity(message.payload.len() + 2 * message.topic.len() + 160);
    member(&mut out, r#"{"id":"#, &message.id);
    member(&mut out, r#","topic":"#, &message.topic);
    member(&mut out, r#","account":"#, &message.account);
    member(&mut out, r#","device":"#, &message.device);
    member(&mut out, r#","time":"#, &message.received.as_millis());
    let text = str::from_utf8(message.payload).ok();
    // Every Kura payload has a control character in its first tag, so JSON is never one.
    if let Some(json) = text.filter(|text| is_shallow_json(text)) {
        write!(out, r#","format":"json","payload":{}"#, json.trim()).expect("memory takes any write");
    } else if let Some(kura) = kura::decode(message.payload) {
        member(&mut out, r#","format":"kura","payload":"#, &kura);
    } else if let Some(text) = text {
        member(&mut out, r#","format":"text","payload":"#, &text);
    } else {
        member(&mut out, r#","format":"base64","payload":"#, &BASE64_STANDARD.encode(message.payload));
    }
    out.push(b'}');
    out
}

fn member(out: &mut Vec<u8>, start: &str, value: &impl Serialize) {
    out.extend_from_slice(start.as_bytes());
    serde_json::to_writer(out, value).expect("every key is a string");
}

fn is_shallow_json(text: &str) -> bool {
    let (mut depth, mut in_string, mut is_escaped) = (0_usize, false, false);
    let mut is_shallow = |byte| {
        match (in_string, byte) {
            _ if is_escaped => is_escaped = false,
            (true, b'\\') => is_escaped = true,
            (_, b'"') => in_string = !in_string,
            (false, b'[' | b'{') => depth += 1,
            (false, b']' | b'}') => depth = depth.saturating_sub(1),
            _ => {}
        }
        depth <= MAX_NESTING
    };
    serde_json::from_str::<IgnoredAny>(text).is_ok() && text.bytes().all(&mut is_shallow)
}

#[cfg(test)]
mod tests;
