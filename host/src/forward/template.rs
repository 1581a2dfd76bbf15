//! Text with placeholders for a message's topic, account, device and id, and how a value stays data in each place.

use std::{borrow::Cow, fmt, fmt::Write, str::FromStr};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::convert::Message;

/// All but the unreserved characters of RFC 3986.
pub(super) const IN_URL: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
const IN_HEADER: &AsciiSet = &IN_URL.remove(b'/').remove(b'$').remove(b':');
const MAX_KAFKA_TOPIC_BYTES: usize = 249;

#[derive(Clone, PartialEq, Eq)]
enum Piece {
    Text(String),
    Topic,
    Account,
    Device,
    Id,
}

/// Text that may hold `${topic}`, `${account}`, `${device}` and `${id}`.
#[derive(Clone, PartialEq, Eq)]
pub struct Template(Vec<Piece>);

impl FromStr for Template {
    type Err = &'static str;

    fn from_str(mut text: &str) -> Result<Self, Self::Err> {
        let mut pieces = Vec::new();
        while let Some((before, after)) = text.split_once("${") {
            let (name, rest) = after.split_once('}').ok_or("${ has no closing }")?;
            let piece = match name {
                "topic" => Piece::Topic,
                "account" => Piece::Account,
                "device" => Piece::Device,
                "id" => Piece::Id,
                _ => return Err("the placeholders are ${topic}, ${account}, ${device} and ${id}"),
            };
            pieces.extend([Piece::Text(before.into()), piece]);
            text = rest;
        }
        pieces.push(Piece::Text(text.into()));
        Ok(Self(pieces))
    }
}

/// A URL or a header may hold a secret.
impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Template(..)")
    }
}

impl Template {
    /// Text with no placeholders, whatever it holds.
    pub fn literal(text: String) -> Self {
        Self(vec![Piece::Text(text)])
    }

    /// Whether it is the same for every message.
    pub fn is_fixed(&self) -> bool {
        self.0.len() == 1
    }

    /// Whether two values could run together in a Kafka topic's name, where only a dot keeps them apart.
    pub(crate) fn is_ambiguous(&self) -> bool {
        let between = self.0.get(1..self.0.len() - 1).unwrap_or_default();
        between.iter().any(|piece| matches!(piece, Piece::Text(text) if !text.contains('.')))
    }

    /// Has `put` write each value.
    fn fill(&self, message: &Message<'_>, mut put: impl FnMut(&mut String, &str)) -> Cow<'_, str> {
        if let [Piece::Text(text)] = &self.0[..] {
            return text.into();
        }
        let mut out = String::with_capacity(64);
        for piece in &self.0 {
            match piece {
                Piece::Text(text) => out.push_str(text),
                Piece::Topic => put(&mut out, message.topic),
                Piece::Account => put(&mut out, message.account),
                Piece::Device => put(&mut out, message.device.unwrap_or_default()),
                Piece::Id => put(&mut out, &message.id),
            }
        }
        out.into()
    }

    /// With the values as they are.
    pub fn as_text(&self, message: &Message<'_>) -> Cow<'_, str> {
        self.fill(message, String::push_str)
    }

    /// With each value as one path segment or query value. No spelling of a dot segment is safe from a server.
    pub(crate) fn as_url(&self, message: &Message<'_>) -> Result<Cow<'_, str>, &'static str> {
        let mut climbs = false;
        let url = self.fill(message, |out, value| {
            climbs |= matches!(value, "." | "..");
            out.extend(utf8_percent_encode(value, IN_URL));
        });
        if climbs { Err("its topic would put \".\" or \"..\" in the URL") } else { Ok(url) }
    }

    /// With values that can end neither a header nor a part of one.
    pub(crate) fn as_header(&self, message: &Message<'_>) -> Cow<'_, str> {
        self.fill(message, |out, value| out.extend(utf8_percent_encode(value, IN_HEADER)))
    }

    /// With values in Kafka's alphabet, so that no two values give the same name.
    pub fn as_kafka_topic(&self, message: &Message<'_>) -> Result<Cow<'_, str>, &'static str> {
        let name = self.fill(message, put_in_kafka_alphabet);
        let is_legal = |byte: u8| byte.is_ascii_alphanumeric() || b"._-".contains(&byte);
        if matches!(&*name, "" | "." | "..") || name.len() > MAX_KAFKA_TOPIC_BYTES || !name.bytes().all(is_legal) {
            Err("a Kafka topic's name must be 1 to 249 letters, digits, dots, hyphens and underscores")
        } else if name.starts_with("__") {
            Err("topics that start with two underscores are Kafka's own")
        } else {
            Ok(name)
        }
    }
}

fn put_in_kafka_alphabet(out: &mut String, value: &str) {
    let bytes = value.as_bytes();
    let is_hex = |pair: &[u8]| pair.iter().all(|byte| matches!(byte, b'0'..=b'9' | b'A'..=b'F'));
    for (index, &byte) in bytes.iter().enumerate() {
        match byte {
            b'/' => out.push('.'),
            b'_' if !bytes.get(index + 1..index + 3).is_some_and(is_hex) => out.push('_'),
            _ if byte.is_ascii_alphanumeric() || byte == b'-' => out.push(byte.into()),
            _ => write!(out, "_{byte:02X}").expect("memory takes any write"),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn template(text: &str) -> Template {
        text.parse().unwrap()
    }

    fn on(topic: &str) -> Message<'_> {
        let mut levels = topic.split('/');
        Message { topic, account: levels.next().unwrap(), device: levels.next(), ..Message::EXAMPLE }
    }

    #[test]
    fn a_topic_stays_one_segment_of_a_url() {
        let url = template("/in/${topic}?d=${device}");
        assert_eq!(
            url.as_url(&on("a?b/c&d=é/../%")).unwrap(),
            "/in/a%3Fb%2Fc%26d%3D%C3%A9%2F..%2F%25?d=c%26d%3D%C3%A9"
        );
        assert!(template("/in/${device}/x").as_url(&on("a/..")).is_err());
    }

    #[test]
    fn a_topic_cannot_end_a_header() {
        assert_eq!(template("t=${topic}").as_header(&on("$a/b\r\nX: \"1\";")), "t=$a/b%0D%0AX:%20%221%22%3B");
    }

    #[test]
    fn different_topics_give_different_kafka_topics() {
        let name = |topic| template("t-${topic}").as_kafka_topic(&on(topic)).unwrap().into_owned();
        assert_eq!(name("my_acct/00:1a/x.y"), "t-my_acct.00_3A1a.x_2Ey");
        let topics = ["a/b", "a.b", "a_2Eb", "a_5F2Eb", "a b", "a_b", "a_20b", "a_ b", "a__20b"];
        assert_eq!(BTreeSet::from(topics.map(name)).len(), topics.len());
    }

    #[test]
    fn only_a_dot_keeps_two_values_apart() {
        let texts = ["t", "t-${account}-x", "${account}.${device}", "${account}-${device}", "${account}${id}"];
        assert_eq!(texts.map(|text| template(text).is_ambiguous()), [false, false, false, true, true]);
    }

    #[test]
    fn a_topic_cannot_name_an_illegal_or_internal_kafka_topic() {
        for topic in ["/", "//", "__consumer_offsets", &"x".repeat(250)] {
            assert!(template("${topic}").as_kafka_topic(&on(topic)).is_err(), "{topic}");
        }
    }

    #[test]
    fn a_placeholder_in_a_value_is_not_replaced() {
        assert_eq!(template("${topic}").as_text(&on("${id}")), "${id}");
    }
}
