//! Opens a link in two round trips: the dialler's hello, the listener's, the dialler's proof, and the listener's.
//!
//! The listener proves nothing to a peer that has not proved itself, and neither side takes any other frame before the
//! other's proof.
//!
//! ```
//! use std::sync::Arc;
//!
//! use spinetail_proto_routing::challenge::{Challenge, HmacSha256, Password};
//! use spinetail_proto_routing::handshake::{Handshake, MAX_FRAME_BYTES, Role, Terms, VERSIONS};
//! use spinetail_proto_routing::{Deframer, Error, Frame, Hello};
//!
//! // A real nonce is random.
//! let start = |role, name, nonce, wire: &mut Vec<u8>| {
//!     let challenge = Challenge::new(Arc::new(HmacSha256), Some(Password(b"secret".into())));
//!     Handshake::new(role, VERSIONS, &Hello { name, nonce, ..Hello::default() }, challenge, wire)
//! };
//! // Takes the frame that is on the wire, and leaves the answer there.
//! fn hear(side: &mut Handshake, wire: &mut Vec<u8>) -> Result<Option<Terms>, Error> {
//!     let (bytes, mut deframer) = (std::mem::take(wire), Deframer::default());
//!     let mut input = &bytes[..];
//!     let body = deframer.next(&mut input, MAX_FRAME_BYTES)?.expect("a whole frame");
//!     side.handle(&Frame::decode(body)?, wire)
//! }
//!
//! let wire = &mut Vec::new();
//! let (mut site, mut hub) = (start(Role::Dialler, "site", [1; 32], wire), start(Role::Listener, "hub", [2; 32], wire));
//! assert_eq!(hear(&mut hub, wire)?, None);
//! assert_eq!(hear(&mut site, wire)?, None);
//! assert_eq!(hear(&mut hub, wire)?.expect("the site's proof").name, "site");
//! hub.accept(wire);
//! assert_eq!(hear(&mut site, wire)?.expect("the hub's proof").name, "hub");
//! # Ok::<(), Error>(())
//! ```

use alloc::{string::String, vec::Vec};

use crate::{Error, Frame, Hello, Limits, challenge::Challenge};

/// The lowest and highest protocol versions that this release speaks.
pub const VERSIONS: (u16, u16) = (1, 1);
/// The most earlier epochs in a hello.
pub const MAX_ANCESTORS: usize = 16;
/// The largest frame that is taken before the handshake has ended.
pub const MAX_FRAME_BYTES: usize = 4096;

/// Which end of a link this is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It opened the connection.
    Dialler,
    /// It accepted the connection.
    Listener,
}

/// Who the other side is, and what both have agreed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    /// The highest version that both speak.
    pub version: u16,
    /// The other router's name.
    pub name: String,
    /// Its epoch.
    pub epoch: u64,
    /// Its earlier epochs.
    pub ancestors: heapless::Vec<u64, MAX_ANCESTORS>,
    /// Either side asked for it, and both can.
    pub compression: bool,
    /// Either side asked for it.
    pub xa: bool,
    /// How often to send a keepalive, so that both sides hear enough. 0 is never.
    pub ping_every_ms: u32,
    /// What the other side takes in one transfer.
    pub limits: Limits,
    /// The most unconfirmed transfers that it takes, or 0 to adapt.
    pub window: u32,
    /// The lower of the two caps in bytes per second, or 0 for none.
    pub bandwidth: u64,
}

#[derive(Debug)]
enum Stage {
    AwaitHello,
    AwaitProof(Terms),
    Over,
}

/// One side's handshake.
#[derive(Debug)]
pub struct Handshake {
    role: Role,
    versions: (u16, u16),
    /// This side's hello, without its versions.
    hello: Vec<u8>,
    challenge: Challenge,
    stage: Stage,
}

/// The lower of two limits, of which 0 is none.
fn stricter<T: Ord + Default>(ours: T, theirs: T) -> T {
    [ours, theirs].into_iter().filter(|limit| *limit != T::default()).min().unwrap_or_default()
}

impl Handshake {
    /// Starts a handshake. A dialler writes its hello to `out`. The mechanism in `hello` is taken from `challenge`.
    pub fn new(role: Role, versions: (u16, u16), hello: &Hello<'_>, challenge: Challenge, out: &mut Vec<u8>) -> Self {
        let mut encoded = Vec::new();
        Hello { mechanism: challenge.mechanism(), ..hello.clone() }.encode(&mut encoded);
        let mut handshake = Self { role, versions, hello: encoded, challenge, stage: Stage::AwaitHello };
        if role == Role::Dialler {
            handshake.send_hello(out);
        }
        handshake
    }

    /// Lets a listener choose the challenge by the name in the hello that it is about to [`handle`](Self::handle).
    pub fn set_challenge(&mut self, challenge: Challenge) {
        if let (Role::Listener, Stage::AwaitHello, Ok(hello)) = (self.role, &self.stage, Hello::decode(&self.hello)) {
            let mut encoded = Vec::new();
            Hello { mechanism: challenge.mechanism(), ..hello }.encode(&mut encoded);
            (self.hello, self.challenge) = (encoded, challenge);
        }
    }

    fn send_hello(&mut self, out: &mut Vec<u8>) {
        let start = out.len();
        Frame::Hello { versions: self.versions, rest: &self.hello }.encode(out);
        self.challenge.witness(&out[start..]);
    }

    /// Takes the other side's next frame, and gives the terms once that side has proved itself. The caller then either
    /// closes the link or calls [`accept`](Self::accept).
    pub fn handle(&mut self, frame: &Frame<'_>, out: &mut Vec<u8>) -> Result<Option<Terms>, Error> {
        match (core::mem::replace(&mut self.stage, Stage::Over), frame) {
            (Stage::AwaitHello, &Frame::Hello { versions, rest }) => {
                let terms = self.negotiate(versions, rest)?;
                let mut witnessed = Vec::new();
                frame.encode(&mut witnessed);
                self.challenge.witness(&witnessed);
                match self.role {
                    Role::Listener => self.send_hello(out),
                    Role::Dialler => Frame::Proof(&self.challenge.prove(Role::Dialler)).encode(out),
                }
                self.stage = Stage::AwaitProof(terms);
                Ok(None)
            }
            (Stage::AwaitHello, _) => Err(Error::Foreign),
            (Stage::AwaitProof(terms), Frame::Proof(proof)) => {
                let other = if self.role == Role::Dialler { Role::Listener } else { Role::Dialler };
                self.challenge.verify(other, proof).map(|()| Some(terms))
            }
            _ => Err(Error::Protocol("a frame came out of turn in the handshake")),
        }
    }

    /// Whether the other side's hello has come.
    pub fn has_heard_hello(&self) -> bool {
        !matches!(self.stage, Stage::AwaitHello)
    }

    /// Ends the handshake with a link that is up.
    pub fn accept(&self, out: &mut Vec<u8>) {
        if self.role == Role::Listener {
            Frame::Proof(&self.challenge.prove(Role::Listener)).encode(out);
        }
    }

    fn negotiate(&self, versions: (u16, u16), rest: &[u8]) -> Result<Terms, Error> {
        let version = self.versions.1.min(versions.1);
        if version < self.versions.0.max(versions.0) {
            return Err(Error::NoCommonVersion { ours: self.versions, theirs: versions });
        }
        let (ours, theirs) = (Hello::decode(&self.hello)?, Hello::decode(rest)?);
        self.challenge.check_mechanism(theirs.mechanism)?;
        Ok(Terms {
            version,
            name: theirs.name.into(),
            epoch: theirs.epoch,
            ancestors: theirs.ancestors,
            compression: ours.can_compress
                && theirs.can_compress
                && (ours.wants_compression || theirs.wants_compression),
            xa: ours.wants_xa || theirs.wants_xa,
            ping_every_ms: stricter(ours.keepalive_ms, theirs.keepalive_ms),
            limits: theirs.limits,
            window: theirs.window,
            bandwidth: stricter(ours.bandwidth, theirs.bandwidth),
        })
    }
}
