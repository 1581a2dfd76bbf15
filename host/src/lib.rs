//! What every Spinetail runtime shares: configuration, journal files, sockets and the command line.

pub mod access;
pub mod config;
