//! The crate's behaviour through its public interface, in one binary to keep linking short.

mod generated;
mod golden;
mod inbound;
mod malformed;
mod notation;
mod outbound;
mod topics;
