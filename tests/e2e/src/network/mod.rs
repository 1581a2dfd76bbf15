//! Networks of routers on loopback. A [`Plan`] starts a [`Node`], and every link runs through a [`Proxy`] that the test
//! can break and watch.
//!
//! Subscriptions take time to spread, so a test waits with [`Node::await_interest`] before it publishes. One router's
//! messages to another are ordered, so a later message that arrives shows that an earlier one did not cross.

mod node;
mod plan;
mod proxy;
mod tap;
mod uplink;

pub use node::Node;
pub use plan::{Plan, chain, entries, pair};
pub use proxy::Proxy;
pub use tap::{End, Tap};
pub use uplink::backlog_for_an_uplink;

use crate::{Binary, Runtime};

/// `spinetail`.
pub const TOKIO: Binary = Binary { runtime: Runtime::Tokio, threads: None };
/// `spinetail-mio`.
pub const MIO: Binary = Binary { runtime: Runtime::Mio, threads: None };
/// `spinetail-smol`.
pub const SMOL: Binary = Binary { runtime: Runtime::Smol, threads: None };
