//! A short way to write packets by hand, which owes nothing to the encoder under test.

use proptest::test_runner::{Config, RngSeed};
use spinetail_proto_mqtt::server::{Decoded, Inbound, Request};
use spinetail_proto_mqtt::{Error, Version};

pub(crate) const MAX_PACKET: u32 = 1000;
pub(crate) const MAX_ALIAS: u16 = 4;

/// Words are hex bytes, `'text` is a string with its length, and `[ ... ]` has a one-byte length before it.
pub(crate) fn bytes(notation: &str) -> Vec<u8> {
    let mut out = Vec::new();
    let mut open = Vec::new();
    for word in notation.replace('[', " [ ").replace(']', " ] ").split(' ').filter(|word| !word.is_empty()) {
        if word == "[" {
            open.push(out.len());
            out.push(0);
        } else if word == "]" {
            let start = open.pop().unwrap();
            out[start] = i8::try_from(out.len() - start - 1).unwrap() as u8;
        } else if let Some(text) = word.strip_prefix('\'') {
            out.extend(u16::try_from(text.len()).unwrap().to_be_bytes());
            out.extend(text.bytes());
        } else {
            out.extend((0..word.len()).step_by(2).map(|at| u8::from_str_radix(&word[at..at + 2], 16).unwrap()));
        }
    }
    out
}

pub(crate) fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1883), failure_persistence: None, ..Config::default() }
}

/// The reading half with the buffers that its results borrow from.
pub(crate) struct Connection {
    pub(crate) inbound: Inbound,
    pub(crate) scratch: Vec<u8>,
    input: Vec<u8>,
}

impl Connection {
    pub(crate) fn new() -> Self {
        Self { inbound: Inbound::new(MAX_PACKET, MAX_ALIAS), scratch: Vec::new(), input: Vec::new() }
    }

    pub(crate) fn connected(version: Version) -> Self {
        let mut connection = Self::new();
        connection.request(match version {
            Version::V31 => "10 ['MQIsdp 03 02 0000 'c]",
            Version::V311 => "10 ['MQTT 04 02 0000 'c]",
            Version::V5 => "10 ['MQTT 05 02 0000 [] 'c]",
        });
        connection
    }

    pub(crate) fn decode(&mut self, notation: &str) -> Result<Decoded<'_>, Error> {
        self.input = bytes(notation);
        self.inbound.decode(&self.input, &mut self.scratch)
    }

    #[track_caller]
    pub(crate) fn request(&mut self, notation: &str) -> Request<'_> {
        match self.decode(notation) {
            Ok(Decoded::Packet { request, length }) if length == bytes(notation).len() => request,
            other => panic!("{notation} gave {other:?}"),
        }
    }
}
