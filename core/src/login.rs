//! Password checks as data. They are slow on purpose, so the host does them off its event loop.

use alloc::string::String;
use core::net::SocketAddr;

use crate::{ConnectionId, Password};

/// A client's claim to be a user, from [`Router::poll_login`](crate::Router::poll_login). Give it back with a verdict.
///
/// The user may not exist. A host should then take as long to say no as for a wrong password.
#[derive(Debug)]
pub struct Login {
    /// Who it claims to be.
    pub user: String,
    /// What it has shown.
    pub proof: Proof,
    /// Where it comes from.
    pub peer: SocketAddr,
    pub(crate) connection: ConnectionId,
}

/// What a client has shown to be a user.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Proof {
    /// The password in its CONNECT, if there was one.
    Password(Option<Password>),
    /// A certificate that the host has verified.
    Certificate,
    /// Nothing: it gave no name, and there is a user named `anonymous`.
    Anonymous,
}

/// The host's answer to a [`Login`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LoginVerdict {
    /// It is that user.
    Accepted,
    /// There is no such user, or the password is wrong.
    WrongPassword,
    /// That user may not connect from there.
    WrongHost,
}
