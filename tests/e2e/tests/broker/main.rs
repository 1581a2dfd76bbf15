//! The broker as its users see it: every test here starts a real process and speaks MQTT to it over loopback.

mod command_line;
mod config_errors;
mod config_files;
mod connecting;
mod crashes;
mod delivery;
mod expiry;
mod flow_control;
mod keepalive;
mod listeners;
mod logging;
mod malformed_connects;
mod malformed_packets;
mod many_subscriptions;
mod matching;
mod properties;
mod queue_limits;
mod retained;
mod sessions;
mod shared_subscriptions;
mod size_limits;
mod slow_subscribers;
mod stopping;
mod subscribing;
mod topic_aliases;
mod wills;
