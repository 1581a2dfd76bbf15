//! The codec in every version and direction, and the server's and the client's readers of a connection.

use spinetail_proto_mqtt::Version;
use spinetail_proto_mqtt::client::{self, Client, Dialect, Hello, Response};
use spinetail_proto_mqtt::packet::{Decoder, Frame, Sender};
use spinetail_proto_mqtt::server::{Decoded, Inbound};
use spinetail_wire::{Connect, Encode};

/// Reads `bytes` as a stream of packets, in each way in which it could have come.
pub fn check(bytes: &[u8]) {
    for version in [Version::V31, Version::V311, Version::V5] {
        for sender in [Sender::Client, Sender::Server] {
            round_trip(Decoder::new(version, sender), bytes);
        }
    }
    let connects = spinetail_wire::Version::ALL.map(|version| Connect::new("a").encode(version));
    for opening in connects.iter().chain([&Vec::new()]) {
        let stream = [opening, bytes].concat();
        assert_eq!(serve(&stream, stream.len()), serve(&stream, 0), "the split of the stream matters");
    }
    for dialect in [Dialect::V5, Dialect::V311Bridge, Dialect::V311, Dialect::V31] {
        let connack: &[u8] = if dialect == Dialect::V5 { b"\x20\x03\0\0\0" } else { b"\x20\x02\0\0" };
        for stream in [[connack, bytes].concat(), bytes.to_vec()] {
            assert_eq!(listen(dialect, &stream, stream.len()), listen(dialect, &stream, 0), "the split matters");
        }
    }
}

fn round_trip(decoder: Decoder, mut bytes: &[u8]) {
    while let Ok(frame) = decoder.decode(bytes) {
        let (packet, length) = match frame {
            Frame::Packet { packet, length } => (packet, length),
            Frame::Incomplete { needed } => return assert!(needed > bytes.len()),
        };
        assert!(matches!(decoder.decode(&bytes[..length - 1]), Ok(Frame::Incomplete { .. })), "{packet:?}");
        let mut encoded = Vec::new();
        packet.encode(&mut encoded, decoder.version).expect("a packet that was read can be written");
        assert_eq!(decoder.decode(&encoded), Ok(Frame::Packet { packet, length: encoded.len() }));
        bytes = &bytes[length..];
    }
}

/// The requests in `stream`, and whether it has a fault. After `arrived` bytes, more come only as they are asked for.
fn serve(stream: &[u8], mut arrived: usize) -> (Vec<String>, bool) {
    let (mut inbound, mut scratch) = (Inbound::new(1 << 12, 4), Vec::new());
    let (mut requests, mut start) = (Vec::new(), 0);
    loop {
        match inbound.decode(&stream[start..arrived], &mut scratch) {
            Ok(Decoded::Packet { request, length }) => {
                requests.push(format!("{request:?}"));
                start += length;
            }
            Ok(Decoded::Incomplete { .. }) if arrived == stream.len() => return (requests, false),
            Ok(Decoded::Incomplete { needed }) => {
                assert!(start + needed > arrived);
                arrived = stream.len().min(start + needed);
            }
            Err(error) => {
                assert!(error.reason_code().0 >= 0x80 && !error.to_string().contains(char::is_control), "{error:?}");
                return (requests, true);
            }
        }
    }
}

/// As [`serve`], for what a client makes of a server's `stream`.
fn listen(dialect: Dialect, stream: &[u8], mut arrived: usize) -> (Vec<String>, bool) {
    let hello = Hello { dialect, client_id: "a", max_packet_bytes: Some(1 << 12), ..Hello::default() };
    let mut client = Client::connect(&hello, &mut Vec::new()).expect("a plain CONNECT can be written");
    let (mut responses, mut scratch, mut start) = (Vec::new(), Vec::new(), 0);
    loop {
        match client.decode(&stream[start..arrived], &mut scratch) {
            Ok(client::Decoded::Packet { response, length }) => {
                if let Response::Accepted(terms) = response {
                    assert!(terms.receive_maximum > 0 && terms.max_packet_bytes > 0, "{terms:?}");
                }
                responses.push(format!("{response:?}"));
                start += length;
            }
            Ok(client::Decoded::Incomplete { .. }) if arrived == stream.len() => return (responses, false),
            Ok(client::Decoded::Incomplete { needed }) => {
                assert!(start + needed > arrived);
                arrived = stream.len().min(start + needed);
            }
            Err(error) => {
                assert!(!error.to_string().contains(char::is_control), "{error:?}");
                return (responses, true);
            }
        }
    }
}
