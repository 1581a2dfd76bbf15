//! The client's end of one MQTT connection: packets in and out of a simulated socket, and into the trace.

use std::{collections::VecDeque, fmt::Debug};

use spinetail_wire::{Decoder, Encode, ServerPacket, Version};

use crate::{Socket, Violation, World};

pub(crate) struct Peer {
    pub(crate) socket: Socket,
    pub(crate) version: Version,
    /// All bytes given to [`Self::send`].
    pub(crate) sent_bytes: usize,
    /// No more bytes will come.
    pub(crate) ended: bool,
    name: String,
    decoder: Decoder,
    unsent: VecDeque<u8>,
    buffer: Vec<u8>,
}

impl Peer {
    pub(crate) fn new(name: String, socket: Socket, version: Version) -> Self {
        let (decoder, unsent) = (Decoder::new(version), VecDeque::new());
        Self { socket, version, sent_bytes: 0, ended: false, name, decoder, unsent, buffer: Vec::new() }
    }

    pub(crate) fn send(&mut self, world: &mut World, packet: &(impl Encode + Debug)) {
        world.note(format_args!("{} on pipe {} sends {packet:?}", self.name, self.socket.pipe()));
        let bytes = packet.encode(self.version);
        self.sent_bytes += bytes.len();
        self.unsent.extend(&bytes);
        self.flush(world);
    }

    /// Writes what the socket takes.
    pub(crate) fn flush(&mut self, world: &mut World) {
        while !self.unsent.is_empty() {
            match world.write(self.socket, self.unsent.as_slices().0) {
                0 => break,
                taken => drop(self.unsent.drain(..taken)),
            }
        }
    }

    /// Reads what has arrived, for [`Self::receive`].
    pub(crate) fn read(&mut self, world: &mut World) {
        self.buffer.clear();
        if world.read(self.socket, &mut self.buffer).is_some() && !std::mem::replace(&mut self.ended, true) {
            world.note(format_args!("{} on pipe {} reaches the end of its input", self.name, self.socket.pipe()));
        }
        self.decoder.push(&self.buffer);
    }

    pub(crate) fn receive(&mut self, world: &mut World) -> Result<Option<ServerPacket>, Violation> {
        let packet = self.decoder.pop().map_err(|error| Violation(format!("{} got bad MQTT: {error:?}", self.name)))?;
        if let Some(packet) = &packet {
            world.note(format_args!("{} on pipe {} gets {packet:?}", self.name, self.socket.pipe()));
        }
        Ok(packet)
    }
}
