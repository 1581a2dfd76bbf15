//! One socket, packet by packet. It holds the broker to the limits that its CONNECT declared.

use std::collections::{HashMap, VecDeque};
use std::io::{ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};

use spinetail_wire::{ConnAck, Connect, Decoder, Encode, Publish, ServerPacket, Version, find_property};

use crate::PATIENCE;

/// A connection that sends and answers nothing by itself.
#[derive(Debug)]
pub struct Connection {
    socket: TcpStream,
    version: Version,
    decoder: Decoder,
    passed_over: VecDeque<ServerPacket>,
    max_packet_size: u32,
    max_alias: u16,
    aliases: HashMap<u16, String>,
}

impl Connection {
    /// Connects the socket.
    #[track_caller]
    pub fn open(address: SocketAddr, version: Version) -> Self {
        assert!(address.ip().is_loopback(), "tests talk only to loopback, not to {address}");
        let socket = TcpStream::connect(address).expect("a listening broker");
        socket.set_nodelay(true).expect("a socket option");
        socket.set_read_timeout(Some(PATIENCE)).expect("a socket option");
        socket.set_write_timeout(Some(PATIENCE)).expect("a socket option");
        Self {
            socket,
            version,
            decoder: Decoder::new(version),
            passed_over: VecDeque::new(),
            max_packet_size: u32::MAX,
            max_alias: 0,
            aliases: HashMap::new(),
        }
    }

    /// The version that it speaks.
    pub fn version(&self) -> Version {
        self.version
    }

    /// The socket, for what this type does not do.
    pub fn socket(&self) -> &TcpStream {
        &self.socket
    }

    /// Sends a packet, or raw bytes.
    #[track_caller]
    pub fn send(&mut self, packet: impl Encode) {
        self.try_send(packet).expect("a broker that reads");
    }

    /// Sends to a broker that may have gone.
    pub fn try_send(&mut self, packet: impl Encode) -> std::io::Result<()> {
        self.socket.write_all(&packet.encode(self.version))
    }

    /// Sends CONNECT and returns the answer.
    #[track_caller]
    pub fn handshake(&mut self, connect: Connect) -> ConnAck {
        self.max_packet_size = find_property!(connect, MaximumPacketSize).unwrap_or(u32::MAX);
        self.max_alias = find_property!(connect, TopicAliasMaximum).unwrap_or(0);
        self.send(&connect);
        match self.packet() {
            Some(ServerPacket::ConnAck(connack)) => connack,
            other => panic!("{:?} {connect:?} was answered with {other:?}", self.version),
        }
    }

    /// The next packet, or `None` at the end of the stream. A topic that came as an alias is filled in.
    #[track_caller]
    pub fn packet(&mut self) -> Option<ServerPacket> {
        match self.passed_over.pop_front() {
            None => self.read(),
            packet => packet,
        }
    }

    /// The next packet that is `wanted`. Those before it stay for later calls.
    #[track_caller]
    pub fn packet_where(&mut self, wanted: impl Fn(&ServerPacket) -> bool) -> ServerPacket {
        if let Some(index) = self.passed_over.iter().position(&wanted) {
            return self.passed_over.remove(index).expect("an index that was just found");
        }
        loop {
            match self.read() {
                Some(packet) if wanted(&packet) => return packet,
                Some(packet) => self.passed_over.push_back(packet),
                None => panic!("the broker closed the {:?} connection {}", self.version, self.context()),
            }
        }
    }

    /// The packets that [`packet_where`](Self::packet_where) has read and left.
    pub fn passed_over(&self) -> &VecDeque<ServerPacket> {
        &self.passed_over
    }

    /// Everything up to the end of the stream.
    #[track_caller]
    pub fn rest(&mut self) -> Vec<ServerPacket> {
        let mut packets = Vec::new();
        while let Some(packet) = self.packet() {
            packets.push(packet);
        }
        packets
    }

    /// The stream must end with no further packet.
    #[track_caller]
    pub fn expect_end(&mut self) {
        assert_eq!(self.rest(), [], "{:?}", self.version);
    }

    /// The broker must close the connection, after a DISCONNECT with `reason` if the version has one.
    #[track_caller]
    pub fn expect_closed(&mut self, reason: u8) {
        match (self.version, &self.rest()[..]) {
            (Version::V31 | Version::V311, []) => {}
            (Version::V5, [ServerPacket::Disconnect(disconnect)]) if disconnect.reason == reason => {}
            (version, packets) => panic!("{version:?}: expected a close with {reason:#04x}, got {packets:02x?}"),
        }
    }

    #[track_caller]
    fn read(&mut self) -> Option<ServerPacket> {
        loop {
            if let Some(mut packet) = self.decoder.pop().expect("a valid packet") {
                assert!(self.decoder.last_size() <= self.max_packet_size as usize, "{packet:?} is too large");
                if let ServerPacket::Publish(publish) = &mut packet {
                    self.resolve_alias(publish);
                }
                return Some(packet);
            }
            let mut buffer = [0; 32 << 10];
            match self.socket.read(&mut buffer) {
                Ok(0) => return None,
                Ok(count) => self.decoder.push(&buffer[..count]),
                Err(error) if error.kind() == ErrorKind::ConnectionReset => return None,
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => panic!("the {:?} client waited in vain {}: {error}", self.version, self.context()),
            }
        }
    }

    #[track_caller]
    fn resolve_alias(&mut self, publish: &mut Publish) {
        let Some(alias) = find_property!(publish, TopicAlias) else { return };
        assert!(alias <= self.max_alias, "{publish:?} passes the Topic Alias Maximum of {}", self.max_alias);
        if publish.topic.is_empty() {
            publish.topic = self.aliases.get(&alias).expect("an alias defined on this connection").clone();
        } else {
            self.aliases.insert(alias, publish.topic.clone());
        }
    }

    /// The size on the wire of the packet that was read last.
    pub fn last_size(&self) -> usize {
        self.decoder.last_size()
    }

    fn context(&self) -> String {
        format!("after {} other packets, the last being {:02x?}", self.passed_over.len(), self.passed_over.back())
    }
}
