//! Logins that an embedding application decides by itself.

use std::{
    fmt,
    net::SocketAddr,
    panic::{AssertUnwindSafe, catch_unwind},
    sync::Arc,
};

use spinetail_core::Proof;

use super::judge::Claim;

/// What a client has shown, for an application's authenticator to judge. Debug output leaves the password out.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Login<'a> {
    /// The name in its CONNECT or its certificate, or `anonymous` if it gave none. It will have that user's rights.
    pub user: &'a str,
    /// The password in its CONNECT. There is none with a certificate, or without a user name.
    pub password: Option<&'a [u8]>,
    /// Whether `user` is from a client certificate that the listener has verified.
    pub is_certified: bool,
    /// Where it comes from. A client in this process has 127.0.0.1:0.
    pub peer: SocketAddr,
}

#[derive(Clone)]
pub(super) struct Authenticator(pub(super) Arc<dyn Fn(&Login<'_>) -> bool + Send + Sync>);

impl Authenticator {
    /// Blocks for as long as the application takes. A panic is a refusal.
    pub(super) fn accepts(&self, Claim { user, proof, peer }: Claim<'_>) -> bool {
        let password = if let Proof::Password(Some(password)) = proof { Some(&password.0[..]) } else { None };
        let login = Login { user, password, is_certified: *proof == Proof::Certificate, peer };
        catch_unwind(AssertUnwindSafe(|| self.0(&login))).unwrap_or(false)
    }
}

impl PartialEq for Authenticator {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl fmt::Debug for Login<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { user, is_certified, peer, .. } = self;
        let mut fields = f.debug_struct("Login");
        fields.field("user", user).field("is_certified", is_certified).field("peer", peer).finish_non_exhaustive()
    }
}
