//! The Spinetail router as a state machine: an MQTT broker with a journal, and with no socket, clock, thread or file.
//!
//! Inputs are `handle_*` calls, outputs are `poll_*` calls, and nothing calls back. Disk work is data too, so the real
//! journal and the real recovery run on any storage. A [`Recovery`] reads the store and becomes a [`Router`], whose
//! page gives the order of calls in one turn of an event loop.
//!
//! ```
//! use core::time::Duration;
//! use spinetail_core::{DiskJob, DiskOp, Now, Output, Recovery, Settings};
//!
//! let now = Now { monotonic: Duration::ZERO, wall: Duration::ZERO };
//!
//! // A stand-in for an empty directory: writes go nowhere, reads give no bytes, and only the volume's size is filled in.
//! fn run(mut job: DiskJob) -> DiskJob {
//!     for op in &mut job.ops {
//!         if let DiskOp::Measure { total_bytes, free_bytes } = op {
//!             (*total_bytes, *free_bytes) = (1 << 30, 1 << 30);
//!         }
//!     }
//!     job
//! }
//!
//! let mut recovery = Recovery::new(Settings::default(), 42, []);
//! while let Some(job) = recovery.poll_disk() {
//!     recovery.handle_disk(run(job), Ok(()))?;
//! }
//! let mut router = recovery.finish(now);
//!
//! // A clean session waits for no disk job.
//! let client = router.handle_accept(now, 0, ([127, 0, 0, 1], 50000).into());
//! router.handle_bytes(now, client, b"\x10\x0d\x00\x04MQTT\x04\x02\x00\x3c\x00\x01a");
//! assert_eq!(router.poll_ready(), Some(client));
//! let mut output = Output::default();
//! router.poll_transmit(now, client, &mut output);
//! assert_eq!(output.chunks().collect::<Vec<_>>(), [b"\x20\x02\x00\x00"]); // CONNACK
//!
//! // A retained message has to be stored, so its acknowledgement waits until the disk jobs have been given back.
//! output.advance(output.len());
//! router.handle_bytes(now, client, b"\x33\x07\x00\x01t\x00\x09on");
//! router.poll_transmit(now, client, &mut output);
//! assert!(output.is_empty());
//! while let Some(job) = router.poll_disk() {
//!     router.handle_disk(now, run(job), Ok(()));
//! }
//! assert_eq!(router.poll_ready(), Some(client));
//! router.poll_transmit(now, client, &mut output);
//! assert_eq!(output.chunks().collect::<Vec<_>>(), [b"\x40\x02\x00\x09"]); // PUBACK
//! # Ok::<(), spinetail_core::OpenError>(())
//! ```

#![no_std]
#![forbid(unsafe_code)]

extern crate alloc;
#[cfg(test)]
extern crate std;

mod access;
mod bridging;
mod broker;
mod clock;
mod codec;
mod connection;
mod dial;
mod disk;
mod event;
mod forwarding;
pub mod inspect;
mod journal;
mod like;
mod linking;
mod login;
mod message;
mod meter;
mod network;
mod output;
mod queue;
mod random;
mod recovery;
mod report;
mod router;
mod session;
mod settings;
mod sparse;
mod state;
mod stats;
mod store;
mod system;
mod timer;
mod topics;

pub use clock::Now;
pub use connection::{ConnectionId, Flow};
pub use dial::{Dial, DialTarget};
pub use disk::{DiskError, DiskJob, DiskOp, Lane};
pub use event::{Event, Severity};
pub use forwarding::{Consignment, Outcome, Shipment};
pub use journal::{FileId, FileName, ForeignFile};
pub use like::LikePattern;
pub use login::{Login, LoginVerdict, Proof};
pub use output::Output;
pub use recovery::{OpenError, Recovery};
pub use router::Router;
pub use settings::{
    AccessSettings, AccountSettings, AnnounceFilter, BridgeSettings, BridgeTopic, ConnectorSettings, Direction, Domain,
    ForwarderSettings, Grant, GroupSettings, LinkSettings, ListenerSettings, NeighbourSettings, NetworkSettings,
    Overflow, QueueLimits, QueueRule, ResourceLimits, RetryPolicy, SessionTimeout, Settings, SharedMechanism,
    StaticSubscription, StoreSettings, UserSettings,
};
pub use spinetail_proto_routing::{
    announce::{FilterKind, RouteFilter},
    challenge::{HmacSha256, Mechanism, Password},
    compression::{Compression, Compressor},
    path::is_name as is_router_name,
};
pub use stats::{Counters, DropReason, Stats};
pub use store::{BackupError, BackupFile, BackupProgress, BackupStep, UNFINISHED_BACKUP};
