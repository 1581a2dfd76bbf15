//! Eclipse Kura's protobuf payload, and its JSON form.
//!
//! Bytes count as a Kura payload only if all of them are understood, so that other binary data is never cut down to
//! the fields that it happens to resemble.

use std::{borrow::Cow, collections::BTreeMap, io::Read};

use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::bufread::MultiGzDecoder;
use prost::Message;
use serde::Serialize;
use serde_json::Value;

/// A gzipped payload that inflates to more is not decoded.
pub const MAX_INFLATED_BYTES: usize = 4 << 20;
const GZIP_START: [u8; 2] = [0x1f, 0x8b];

#[derive(Message)]
struct Payload {
    #[prost(int64, optional, tag = "1")]
    timestamp: Option<i64>,
    #[prost(message, optional, tag = "2")]
    position: Option<Position>,
    /// Decoded one at a time, since an empty one takes 4 bytes here and 40 times that as a [`Metric`].
    #[prost(bytes = "vec", repeated, tag = "5000")]
    metrics: Vec<Vec<u8>>,
    #[prost(bytes = "vec", optional, tag = "5001")]
    body: Option<Vec<u8>>,
}

#[derive(Message)]
struct Metric {
    #[prost(string, optional, tag = "1")]
    name: Option<String>,
    #[prost(int32, optional, tag = "2")]
    kind: Option<i32>,
    #[prost(double, optional, tag = "3")]
    double: Option<f64>,
    #[prost(float, optional, tag = "4")]
    float: Option<f32>,
    #[prost(int64, optional, tag = "5")]
    long: Option<i64>,
    #[prost(int32, optional, tag = "6")]
    int: Option<i32>,
    #[prost(bool, optional, tag = "7")]
    flag: Option<bool>,
    #[prost(string, optional, tag = "8")]
    string: Option<String>,
    #[prost(bytes = "vec", optional, tag = "9")]
    bytes: Option<Vec<u8>>,
}

#[derive(Message)]
struct Position {
    #[prost(double, optional, tag = "1")]
    latitude: Option<f64>,
    #[prost(double, optional, tag = "2")]
    longitude: Option<f64>,
    #[prost(double, optional, tag = "3")]
    altitude: Option<f64>,
    #[prost(double, optional, tag = "4")]
    precision: Option<f64>,
    #[prost(double, optional, tag = "5")]
    heading: Option<f64>,
    #[prost(double, optional, tag = "6")]
    speed: Option<f64>,
    #[prost(int64, optional, tag = "7")]
    timestamp: Option<i64>,
    #[prost(int32, optional, tag = "8")]
    satellites: Option<i32>,
    #[prost(int32, optional, tag = "9")]
    status: Option<i32>,
}

/// Kura's own JSON form.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Decoded {
    #[serde(skip_serializing_if = "Option::is_none")]
    sent_on: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<BTreeMap<&'static str, Value>>,
    metrics: BTreeMap<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    body: Option<String>,
}

pub(super) fn decode(bytes: &[u8]) -> Option<Decoded> {
    let Payload { timestamp, position, metrics, body } = decode_whole(&inflate(bytes)?)?;
    let count = metrics.len();
    Some(Decoded {
        sent_on: timestamp,
        position: position.map(Position::into_members),
        metrics: metrics
            .into_iter()
            .map(|bytes| decode_whole::<Metric>(&bytes)?.into_member())
            .collect::<Option<BTreeMap<_, _>>>()
            .filter(|by_name| by_name.len() == count)?,
        body: body.map(|body| BASE64_STANDARD.encode(body)),
    })
}

fn inflate(bytes: &[u8]) -> Option<Cow<'_, [u8]>> {
    if !bytes.starts_with(&GZIP_START) {
        return Some(bytes.into());
    }
    let mut inflated = Vec::new();
    MultiGzDecoder::new(bytes).take(MAX_INFLATED_BYTES as u64 + 1).read_to_end(&mut inflated).ok()?;
    (inflated.len() <= MAX_INFLATED_BYTES).then_some(inflated.into())
}

/// The decoder skips unknown fields, to a bounded depth. That shows in the length.
fn decode_whole<T: Message + Default>(bytes: &[u8]) -> Option<T> {
    T::decode(bytes).ok().filter(|decoded| !bytes.is_empty() && decoded.encoded_len() == bytes.len())
}

impl Metric {
    fn into_member(self) -> Option<(String, Value)> {
        let Self { double, float, long, int, flag, ref string, ref bytes, .. } = self;
        let stated = [
            double.is_some(),
            float.is_some(),
            long.is_some(),
            int.is_some(),
            flag.is_some(),
            string.is_some(),
            bytes.is_some(),
        ];
        // A value of another type than the declared one would be lost.
        if (0..).zip(stated).any(|(kind, is_stated)| is_stated && self.kind != Some(kind)) {
            return None;
        }
        let value = match self.kind? {
            0 => self.double.map(number),
            // By way of its shortest text, or 0.1 would become 0.10000000149011612.
            1 => self.float.map(|float| number(float.to_string().parse().unwrap_or(float.into()))),
            2 => self.long.map(Value::from),
            3 => self.int.map(Value::from),
            4 => self.flag.map(Value::from),
            5 => self.string.map(Value::from),
            6 => self.bytes.map(|bytes| BASE64_STANDARD.encode(bytes).into()),
            _ => return None,
        };
        Some((self.name?, value.unwrap_or_default()))
    }
}

impl Position {
    fn into_members(self) -> BTreeMap<&'static str, Value> {
        let members = [
            ("latitude", self.latitude.map(number)),
            ("longitude", self.longitude.map(number)),
            ("altitude", self.altitude.map(number)),
            ("precision", self.precision.map(number)),
            ("heading", self.heading.map(number)),
            ("speed", self.speed.map(number)),
            ("timestamp", self.timestamp.map(Value::from)),
            ("satellites", self.satellites.map(Value::from)),
            ("status", self.status.map(Value::from)),
        ];
        members.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
    }
}

/// JSON has no numbers for these three, so they are spelled as in protobuf's JSON.
fn number(value: f64) -> Value {
    match value {
        f64::INFINITY => "Infinity".into(),
        f64::NEG_INFINITY => "-Infinity".into(),
        _ if value.is_nan() => "NaN".into(),
        _ => value.into(),
    }
}
