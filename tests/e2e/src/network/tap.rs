//! What a proxy has passed on: its bytes counted, and its frames kept.

use spinetail_proto_routing::{Deframer, Envelope, Frame};

/// Later frames are only counted, so that a test can send gigabytes.
const KEPT_BYTES: usize = 16 << 20;

/// One end of a link.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The router with the connector.
    Dialler,
    /// The router with the listener.
    Listener,
}

/// The traffic of all of a proxy's connections, in the order in which it was read.
#[derive(Debug, Default)]
pub struct Tap {
    bytes: [usize; 2],
    frames: Vec<(End, Vec<u8>)>,
}

fn payloads(envelope: Envelope<'_>) -> impl Iterator<Item = &[u8]> {
    envelope.messages().map(|message| message.expect("a well-formed message").payload)
}

impl Tap {
    pub(super) fn record(&mut self, from: End, deframer: &mut Deframer, mut bytes: &[u8]) {
        self.bytes[from as usize] += bytes.len();
        while self.bytes[from as usize] <= KEPT_BYTES
            && let Ok(Some(body)) = deframer.next(&mut bytes, KEPT_BYTES)
        {
            self.frames.push((from, body.to_vec()));
        }
    }

    /// How many bytes one end has sent.
    pub fn bytes(&self, from: End) -> usize {
        self.bytes[from as usize]
    }

    /// Each frame, and who sent it.
    pub fn frames(&self) -> impl Iterator<Item = (End, Frame<'_>)> {
        assert!(self.bytes.iter().all(|bytes| *bytes <= KEPT_BYTES), "too much has passed to keep it");
        self.frames.iter().map(|(from, body)| (*from, Frame::decode(body).expect("a well-formed frame")))
    }

    /// The payloads that have crossed in either direction, repeats included.
    pub fn payloads(&self) -> Vec<String> {
        let envelopes = self.frames().filter_map(|(_, frame)| match frame {
            Frame::Transfer(envelope, _) | Frame::Datagram(envelope, _) => Some(envelope),
            _ => None,
        });
        envelopes.flat_map(payloads).map(|payload| String::from_utf8_lossy(payload).into()).collect()
    }

    /// Whether a transfer from the dialler with this payload in it has been confirmed.
    pub fn has_confirmed(&self, payload: &str) -> bool {
        let mut holds_it = Vec::new();
        self.frames().any(|frame| {
            match frame {
                (_, Frame::Hello { .. }) => holds_it.clear(),
                (End::Dialler, Frame::Transfer(envelope, _)) => {
                    holds_it.push(payloads(envelope).any(|found| found == payload.as_bytes()));
                }
                (End::Listener, Frame::Confirm { transfers }) => {
                    return holds_it.iter().take(transfers as usize).any(|it| *it);
                }
                _ => {}
            }
            false
        })
    }
}
