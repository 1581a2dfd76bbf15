//! The far end of a link to the rig's router. It checks that all that the router sends is well formed.

use std::sync::Arc;

use spinetail_core::{ConnectionId, Flow, Output};
use spinetail_proto_routing::challenge::{Challenge, HmacSha256};
use spinetail_proto_routing::handshake::{Handshake, Role, VERSIONS};
use spinetail_proto_routing::{Deframer, Frame, Hello, Limits};

use super::{MOST_TURNS, Rig};
use crate::link_script::Heard;
use crate::script::pick;

#[derive(Debug)]
pub(crate) struct Neighbour {
    pub(crate) heard: Heard,
    connection: Option<ConnectionId>,
    handshake: Option<Handshake>,
    deframer: Deframer,
}

impl Neighbour {
    pub(crate) fn open(rig: &mut Rig) -> Self {
        let connection = Some(rig.router.handle_link_accept(rig.now, 0, ([127, 0, 0, 1], 50_001).into()));
        Self { heard: Heard::default(), connection, handshake: None, deframer: Deframer::default() }
    }

    pub(crate) fn shake_hands(mut self, rig: &mut Rig, name: &str, terms: u8) -> Self {
        let hello = Hello {
            name,
            epoch: pick(&[1, 2], terms),
            wants_xa: terms & 2 != 0,
            window: pick(&[0, 1], terms >> 2),
            limits: pick(&[Limits::default(), Limits { message_bytes: 100, messages: 1 }], terms >> 3),
            bandwidth: pick(&[0, 0, 1, u64::MAX], terms >> 4),
            keepalive_ms: pick(&[0, 0, 1000, u32::MAX], terms >> 6),
            ..Hello::default()
        };
        let (challenge, mut bytes) = (Challenge::new(Arc::new(HmacSha256), None), Vec::new());
        self.handshake = Some(Handshake::new(Role::Dialler, VERSIONS, &hello, challenge, &mut bytes));
        self.send(rig, &bytes);
        self
    }

    pub(crate) fn is_shaking_hands(&self) -> bool {
        self.handshake.is_some()
    }

    pub(crate) fn is_open(&self) -> bool {
        self.connection.is_some()
    }

    /// Sends the bytes, and reads until the router has no more to say.
    pub(crate) fn send(&mut self, rig: &mut Rig, bytes: &[u8]) {
        let Some(connection) = self.connection else { return };
        let mut unread = bytes.to_vec();
        for _ in 0..MOST_TURNS {
            if !unread.is_empty() && rig.router.flow(connection) == Flow::Open {
                rig.router.handle_bytes(rig.now, connection, &std::mem::take(&mut unread));
            }
            rig.settle();
            let mut output = Output::default();
            let flow = rig.router.poll_transmit(rig.now, connection, &mut output);
            output.chunks().for_each(|chunk| self.receive(chunk, &mut unread));
            if matches!(flow, Flow::Abort | Flow::Finish) {
                return self.close(rig);
            } else if output.is_empty() {
                return;
            }
        }
        panic!("the router's output on a link has no end");
    }

    fn receive(&mut self, mut bytes: &[u8], answer: &mut Vec<u8>) {
        while let Some(body) = self.deframer.next(&mut bytes, 1 << 30).expect("a frame of a sane size") {
            match (Frame::decode(body).expect("a well-formed frame"), &mut self.handshake) {
                (Frame::Close { .. }, _) => {}
                (frame, Some(handshake)) => {
                    let terms = handshake.handle(&frame, answer).expect("a handshake in order");
                    self.handshake.take_if(|_| terms.is_some());
                }
                (Frame::Ping { token, .. }, None) => Frame::Pong { token }.encode(answer),
                (Frame::Transfer(_, stretch), None) => {
                    self.heard = Heard { transfers: self.heard.transfers + 1, stretch: Some(stretch) };
                }
                _ => {}
            }
        }
    }

    pub(crate) fn close(&mut self, rig: &mut Rig) {
        if let Some(connection) = self.connection.take() {
            rig.router.handle_closed(rig.now, connection);
        }
    }
}
