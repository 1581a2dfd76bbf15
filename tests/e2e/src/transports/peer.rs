//! An MQTT 3.1.1 client on any stream.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use spinetail_wire::{Connect, Decoder, Encode, Filter, PingReq, Publish, ServerPacket, Subscribe, Version};

use crate::Connection;

/// A socket whose reads and writes end with the tests' patience.
#[track_caller]
pub fn socket(address: SocketAddr) -> TcpStream {
    Connection::open(address, Version::V311).socket().try_clone().expect("a descriptor")
}

/// A client that does only what it is told.
pub struct Peer<S> {
    /// What it speaks on.
    pub stream: S,
    decoder: Decoder,
}

impl<S: Read + Write> Peer<S> {
    /// Sends nothing yet.
    pub fn new(stream: S) -> Self {
        Self { stream, decoder: Decoder::new(Version::V311) }
    }

    /// Gives the client if it is accepted, and otherwise the error or the reason code.
    pub fn try_connect(stream: S, connect: Connect) -> io::Result<Self> {
        let mut peer = Self::new(stream);
        peer.stream.write_all(&connect.encode(Version::V311))?;
        match peer.try_packet()? {
            ServerPacket::ConnAck(connack) if connack.reason == 0 => Ok(peer),
            other => Err(io::Error::other(format!("refused with {other:?}"))),
        }
    }

    /// Must be accepted.
    #[track_caller]
    pub fn connect(stream: S, id: &str) -> Self {
        Self::try_connect(stream, Connect::new(id)).expect("a broker that accepts")
    }

    /// Sends a packet.
    #[track_caller]
    pub fn send(&mut self, packet: impl Encode) {
        self.stream
            .write_all(&packet.encode(Version::V311))
            .and_then(|()| self.stream.flush())
            .expect("a broker that reads");
    }

    /// The next packet. An orderly end of the stream is `BrokenPipe`.
    pub fn try_packet(&mut self) -> io::Result<ServerPacket> {
        let mut buffer = [0; 32 << 10];
        loop {
            if let Some(packet) = self.decoder.pop().expect("a valid packet") {
                return Ok(packet);
            }
            match self.stream.read(&mut buffer)? {
                0 => return Err(ErrorKind::BrokenPipe.into()),
                count => self.decoder.push(&buffer[..count]),
            }
        }
    }

    /// The next packet.
    #[track_caller]
    pub fn packet(&mut self) -> ServerPacket {
        self.try_packet().expect("a packet")
    }

    /// The next packet, which must be a message.
    #[track_caller]
    pub fn receive(&mut self) -> Publish {
        match self.packet() {
            ServerPacket::Publish(publish) => publish,
            other => panic!("expected a message, got {other:?}"),
        }
    }

    /// Subscribes at QoS 0.
    #[track_caller]
    pub fn subscribed(mut self, filter: &str) -> Self {
        self.send(Subscribe::new(1, [Filter::new(filter, 0)]));
        assert!(matches!(self.packet(), ServerPacket::SubAck(_)));
        self
    }

    /// Shows that it is still connected.
    #[track_caller]
    pub fn ping(&mut self) {
        self.send(PingReq);
        assert_eq!(self.packet(), ServerPacket::PingResp);
    }

    /// The broker must end the stream in the way of its layers, with no further packet.
    #[track_caller]
    pub fn expect_end(&mut self) {
        assert_eq!(self.try_packet().map_err(|error| error.kind()), Err(ErrorKind::BrokenPipe));
    }
}
