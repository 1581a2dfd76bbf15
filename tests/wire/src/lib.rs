//! The client's side of MQTT 3.1, 3.1.1 and 5, for tests.
//!
//! It shares no code with the broker, so that a misreading of the standard there does not cancel out here. Encoding
//! checks nothing, which lets a test send what a client must not. Decoding refuses whatever a server must not send.
//!
//! ```text
//! socket.write_all(&Connect::new("sensor").persistent().encode(version))?;
//! socket.write_all(&Publish::new("a/b", "21.5").qos(1).id(7).retain().encode(version))?;
//!
//! let mut decoder = Decoder::new(version);
//! decoder.push(&received);
//! while let Some(packet) = decoder.pop()? { /* match on ServerPacket */ }
//! ```

mod decode;
mod encode;
mod packet;
mod property;
mod reader;

pub use decode::{Decoder, decode};
pub use encode::{Encode, frame, prefixed, variable_integer};
pub use packet::{
    Ack, AckKind, Auth, ConnAck, Connect, Disconnect, Filter, PingReq, Publish, ServerPacket, SubAck, Subscribe,
    Unsubscribe, Version, Will,
};
pub use property::Property;
pub use reader::Violation;
