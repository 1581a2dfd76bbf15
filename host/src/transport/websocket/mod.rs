//! WebSocket (RFC 6455) as a stream of bytes: MQTT pays no heed to where frames begin and end.

mod frames;
mod origins;
mod upgrade;

use std::mem;

pub(super) use self::frames::MAX_HEADER_BYTES;
use self::{
    frames::{FrameReader, Opcode, Role},
    upgrade::Upgrade,
};
pub use self::{origins::Origins, upgrade::Target};
use super::TransportError;

const NORMAL_CLOSURE: u16 = 1000;

pub(super) struct WebSocket {
    /// Until it has succeeded.
    upgrade: Option<Box<Upgrade>>,
    frames: FrameReader,
    /// This end's HTTP message, until it is sent.
    http: Vec<u8>,
    close_code: u16,
}

impl WebSocket {
    pub(super) fn accept(origins: Origins) -> Self {
        Self::new(Upgrade::accept(origins), Role::Server, Vec::new())
    }

    pub(super) fn connect(target: &Target) -> Result<Self, TransportError> {
        let (upgrade, request) = Upgrade::connect(target, random()?).map_err(TransportError::WebSocket)?;
        Ok(Self::new(upgrade, Role::Client, request))
    }

    fn new(upgrade: Upgrade, role: Role, http: Vec<u8>) -> Self {
        Self { upgrade: Some(Box::new(upgrade)), frames: FrameReader::new(role), http, close_code: NORMAL_CLOSURE }
    }

    pub(super) fn is_open(&self) -> bool {
        self.upgrade.is_none()
    }

    pub(super) fn has_ended(&self) -> bool {
        self.frames.has_ended
    }

    /// Replaces `bytes[start..]` with the application's bytes among them.
    pub(super) fn receive(&mut self, bytes: &mut Vec<u8>, start: usize) -> Result<(), TransportError> {
        if let Some(upgrade) = &mut self.upgrade {
            let rest = upgrade.read(&bytes[start..], &mut self.http);
            bytes.truncate(start);
            let Some(rest) = rest.map_err(TransportError::WebSocket)? else { return Ok(()) };
            bytes.extend(rest);
            self.upgrade = None;
        }
        let (length, result) = self.frames.read(&mut bytes[start..]);
        bytes.truncate(start + length);
        result.map_err(|fault| {
            self.close_code = fault.code;
            TransportError::WebSocket(fault.text.into())
        })
    }

    /// Appends one frame with `chunks`, which have `length` bytes in all.
    pub(super) fn send<'a>(
        &self,
        chunks: impl Iterator<Item = &'a [u8]>,
        length: usize,
        bytes: &mut Vec<u8>,
    ) -> Result<(), TransportError> {
        frames::write(Opcode::Binary, self.mask()?, chunks, length, bytes);
        Ok(())
    }

    /// What the peer is waiting for. A pong waits until the socket `is_drained`, so that pings cannot pile them up.
    pub(super) fn take_owed(&mut self, is_drained: bool) -> Result<Vec<u8>, TransportError> {
        let mut bytes = mem::take(&mut self.http);
        if let Some(payload) = self.frames.ping.take_if(|_| is_drained) {
            frames::write(Opcode::Pong, self.mask()?, [&payload[..]].into_iter(), payload.len(), &mut bytes);
        }
        Ok(bytes)
    }

    /// The last bytes: a Close frame, or the refusal of an upgrade.
    pub(super) fn close(&mut self) -> Result<Vec<u8>, TransportError> {
        let mut bytes = self.take_owed(true)?;
        if self.is_open() {
            let code = self.close_code.to_be_bytes();
            frames::write(Opcode::Close, self.mask()?, [&code[..]].into_iter(), code.len(), &mut bytes);
        }
        Ok(bytes)
    }

    fn mask(&self) -> Result<Option<[u8; 4]>, TransportError> {
        (self.frames.role == Role::Client).then(random).transpose()
    }
}

fn random<const N: usize>() -> Result<[u8; N], TransportError> {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).map_err(|error| TransportError::WebSocket(format!("no random numbers: {error}")))?;
    Ok(bytes)
}
