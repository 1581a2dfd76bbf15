//! Frames. Their data is passed on as it comes, so a frame of any size costs no memory.

use std::mem;

pub(in crate::transport) const MAX_HEADER_BYTES: usize = 14;
const MAX_CONTROL_BYTES: u64 = 125;

const FINAL: u8 = 0x80;
const RESERVED: u8 = 0x70;
const MASKED: u8 = 0x80;
/// In place of a length: it follows, in two bytes or in eight.
const TWO_BYTES: u8 = 126;
const EIGHT_BYTES: u8 = 127;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Server,
    Client,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Opcode {
    Continuation = 0,
    Binary = 2,
    Close = 8,
    Ping = 9,
    Pong = 10,
}

/// Why the connection is closed, with the code that tells the peer.
pub(super) struct Fault {
    pub(super) code: u16,
    pub(super) text: &'static str,
}

pub(super) struct FrameReader {
    pub(super) role: Role,
    /// The latest that has not been answered.
    pub(super) ping: Option<Box<[u8]>>,
    pub(super) has_ended: bool,
    header: [u8; MAX_HEADER_BYTES],
    header_length: u8,
    /// The frame whose payload is being read.
    frame: Option<Frame>,
    /// The payload so far, if that is a ping.
    control: Vec<u8>,
    is_within_message: bool,
}

struct Frame {
    opcode: Opcode,
    left: u64,
    /// Turned so that its first byte is for the next byte of the payload.
    mask: [u8; 4],
}

impl FrameReader {
    pub(super) fn new(role: Role) -> Self {
        Self {
            role,
            ping: None,
            has_ended: false,
            header: [0; MAX_HEADER_BYTES],
            header_length: 0,
            frame: None,
            control: Vec::new(),
            is_within_message: false,
        }
    }

    /// Moves the data in `bytes` to their front, and gives its length, also where a fault follows it.
    pub(super) fn read(&mut self, bytes: &mut [u8]) -> (usize, Result<(), Fault>) {
        let (mut from, mut to) = (0, 0);
        while !self.has_ended {
            let Some(frame) = &mut self.frame else {
                let Some(byte) = bytes.get(from) else { break };
                from += 1;
                if let Err(fault) = self.read_header(*byte) {
                    return (to, Err(fault));
                }
                continue;
            };
            let part = from..from + frame.left.min((bytes.len() - from) as u64) as usize;
            from = part.end;
            frame.left -= part.len() as u64;
            apply_mask(frame.mask, &mut bytes[part.clone()]);
            frame.mask.rotate_left(part.len() % 4);
            match frame.opcode {
                Opcode::Binary | Opcode::Continuation => {
                    bytes.copy_within(part.clone(), to);
                    to += part.len();
                }
                Opcode::Ping => self.control.extend_from_slice(&bytes[part]),
                Opcode::Close | Opcode::Pong => {}
            }
            match self.frame.take_if(|frame| frame.left == 0).map(|frame| frame.opcode) {
                None => break,
                Some(Opcode::Ping) => self.ping = Some(mem::take(&mut self.control).into()),
                Some(opcode) => self.has_ended = opcode == Opcode::Close,
            }
        }
        (to, Ok(()))
    }

    fn read_header(&mut self, byte: u8) -> Result<(), Fault> {
        self.header[usize::from(self.header_length)] = byte;
        self.header_length += 1;
        let [first, second, ref rest @ ..] = self.header[..self.header_length.into()] else { return Ok(()) };
        let (is_masked, short_length) = (second & MASKED != 0, second & !MASKED);
        let length_bytes = match short_length {
            TWO_BYTES => 2,
            EIGHT_BYTES => 8,
            _ => 0,
        };
        if rest.len() < length_bytes + if is_masked { 4 } else { 0 } {
            return Ok(());
        }
        self.header_length = 0;
        let (length, mask) = rest.split_at(length_bytes);
        let left = length.iter().map(|byte| u64::from(*byte)).reduce(|high, low| high << 8 | low);
        let (left, mask) = (left.unwrap_or(short_length.into()), mask.try_into().unwrap_or_default());

        let broken = |text| Err(Fault { code: 1002, text });
        let opcode = match first & 0x0f {
            _ if first & RESERVED != 0 => return broken("a frame uses an extension that was not agreed"),
            _ if is_masked != (self.role == Role::Server) => {
                return broken("only a client's frames are masked, and all are");
            }
            _ if left > i64::MAX as u64 => return broken("a frame's length is out of range"),
            0 => Opcode::Continuation,
            1 => return Err(Fault { code: 1003, text: "a text frame came, but MQTT goes in binary frames" }),
            2 => Opcode::Binary,
            8 => Opcode::Close,
            9 => Opcode::Ping,
            10 => Opcode::Pong,
            _ => return broken("a frame is of an unknown kind"),
        };
        if matches!(opcode, Opcode::Continuation | Opcode::Binary) {
            if mem::replace(&mut self.is_within_message, first & FINAL == 0) != (opcode == Opcode::Continuation) {
                return broken("the fragments of a message are out of order");
            }
        } else if first & FINAL == 0 || left > MAX_CONTROL_BYTES {
            return broken("a control frame is fragmented or too long");
        }
        self.frame = Some(Frame { opcode, left, mask });
        Ok(())
    }
}

/// Appends a frame with `chunks`, which have `length` bytes in all.
pub(super) fn write<'a>(
    opcode: Opcode,
    mask: Option<[u8; 4]>,
    chunks: impl Iterator<Item = &'a [u8]>,
    length: usize,
    bytes: &mut Vec<u8>,
) {
    let wide = (length as u64).to_be_bytes();
    let (short_length, long_length) = match length {
        0..126 => (length as u8, &wide[8..]),
        126..=0xffff => (TWO_BYTES, &wide[6..]),
        _ => (EIGHT_BYTES, &wide[..]),
    };
    bytes.extend([FINAL | opcode as u8, short_length | mask.map_or(0, |_| MASKED)]);
    bytes.extend(long_length.iter().chain(mask.iter().flatten()));
    let start = bytes.len();
    chunks.for_each(|chunk| bytes.extend_from_slice(chunk));
    apply_mask(mask.unwrap_or_default(), &mut bytes[start..]);
}

fn apply_mask(mask: [u8; 4], bytes: &mut [u8]) {
    if mask != [0; 4] {
        let (words, rest) = bytes.as_chunks_mut();
        let wide = u128::from_ne_bytes(std::array::from_fn(|index| mask[index % 4]));
        words.iter_mut().for_each(|word| *word = (u128::from_ne_bytes(*word) ^ wide).to_ne_bytes());
        rest.iter_mut().zip(wide.to_ne_bytes()).for_each(|(byte, mask)| *byte ^= mask);
    }
}
