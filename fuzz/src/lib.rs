//! What the fuzz targets check. Each `check` panics at a fault, so a test can call it with an input that once found one.

pub mod config;
pub mod journal_recovery;
pub mod kura;
pub mod link_frames;
pub mod link_script;
pub mod mosquitto_config;
pub mod mqtt_packet;
pub mod router;
pub mod script;
pub mod seeds;
pub mod transports;
pub mod zero_config;

mod client;
mod disk;
mod records;
mod rig;
