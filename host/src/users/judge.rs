//! Decides one login, and remembers each user's last right password so that a reconnect costs no second hash.
//!
//! What is remembered is a keyed hash of the password and the stored secret together. The key never leaves the process,
//! and a changed secret makes the memory useless.

use std::{collections::HashMap, hint::black_box, net::SocketAddr, sync::Mutex};

use ring::{hmac, rand::SystemRandom};
use spinetail_core::{Login, LoginVerdict, Proof};
use subtle::ConstantTimeEq;

use super::{ANONYMOUS, Credentials, Secret, Users};
use crate::{access::Verdict, lock};

#[derive(Clone, Copy)]
pub(super) struct Claim<'a> {
    pub(super) user: &'a str,
    pub(super) proof: &'a Proof,
    pub(super) peer: SocketAddr,
}

impl<'a> Claim<'a> {
    pub(super) fn of(login: &'a Login) -> Self {
        Self { user: &login.user, proof: &login.proof, peer: login.peer }
    }

    /// No secret is empty, so a missing password fits none.
    fn password(self) -> &'a [u8] {
        if let Proof::Password(Some(password)) = self.proof { &password.0 } else { &[] }
    }
}

pub(super) struct Judge {
    users: Mutex<Users>,
    /// Without randomness there is no key, and nothing is remembered.
    key: Option<hmac::Key>,
    remembered: Mutex<HashMap<String, hmac::Tag>>,
}

impl Judge {
    pub(super) fn new(users: Users) -> Self {
        let key = hmac::Key::generate(hmac::HMAC_SHA256, &SystemRandom::new()).ok();
        Self { users: Mutex::new(users), key, remembered: Mutex::default() }
    }

    pub(super) fn replace(&self, users: Users) {
        lock(&self.remembered).retain(|name, _| users.find(name).is_some());
        *lock(&self.users) = users;
    }

    fn users(&self) -> Users {
        lock(&self.users).clone()
    }

    /// `None` if it takes a hash, a name look-up or the application's authenticator.
    pub(super) fn at_once(&self, claim: Claim<'_>) -> Option<LoginVerdict> {
        let users = Some(self.users()).filter(|users| users.authenticator_of(claim.user).is_none())?;
        match self.recognise(&users, claim) {
            Some(credentials) => by_address(credentials, claim.peer),
            None => users.decoy.is_none().then_some(LoginVerdict::WrongPassword),
        }
    }

    /// Blocks for as long as the hash and the DNS take.
    pub(super) fn at_length(&self, claim: Claim<'_>) -> LoginVerdict {
        loop {
            let users = self.users();
            let is_proven = match users.authenticator_of(claim.user) {
                Some(authenticator) => authenticator.accepts(claim),
                None => self.recognise(&users, claim).or_else(|| self.verify(&users, claim)).is_some(),
            };
            let verdict = match users.find(claim.user) {
                _ if !is_proven => LoginVerdict::WrongPassword,
                Some(credentials) if !credentials.hosts.check_names(claim.peer.ip()) => LoginVerdict::WrongHost,
                _ => LoginVerdict::Accepted,
            };
            if self.users().find(claim.user) == users.find(claim.user) {
                return verdict;
            }
        }
    }

    /// For a claim that has been accepted: whether it still is, as far as can be said without waiting.
    pub(super) fn confirm(&self, claim: Claim<'_>) -> LoginVerdict {
        let users = self.users();
        match self.recognise(&users, claim) {
            Some(credentials) => by_address(credentials, claim.peer).unwrap_or(LoginVerdict::Accepted),
            None if self.key.is_none() || users.authenticator_of(claim.user).is_some() => LoginVerdict::Accepted,
            None => LoginVerdict::WrongPassword,
        }
    }

    /// The user, if the proof is seen to be right without a slow hash.
    fn recognise<'a>(&self, users: &'a Users, claim: Claim<'_>) -> Option<&'a Credentials> {
        users.find(claim.user).filter(|credentials| match (claim.proof, &credentials.secret) {
            (Proof::Certificate, _) => claim.user != ANONYMOUS,
            (_, None) => claim.user == ANONYMOUS,
            (_, Some(secret)) if !secret.is_hash() => secret.verify(claim.password()),
            (_, Some(secret)) => self.tag(secret, claim).is_some_and(|tag| {
                lock(&self.remembered).get(claim.user).is_some_and(|known| known.as_ref().ct_eq(tag.as_ref()).into())
            }),
        })
    }

    /// Works out one hash, whether or not there is such a user.
    fn verify<'a>(&self, users: &'a Users, claim: Claim<'_>) -> Option<&'a Credentials> {
        let credentials = users.find(claim.user);
        let Some(secret) = credentials.and_then(|it| it.secret.as_ref()).filter(|secret| secret.is_hash()) else {
            black_box(users.decoy.as_ref().map(|decoy| decoy.verify(claim.password())));
            return None;
        };
        if !secret.verify(claim.password()) || claim.password().is_empty() {
            return None;
        }
        lock(&self.remembered).extend(self.tag(secret, claim).map(|tag| (claim.user.into(), tag)));
        credentials
    }

    fn tag(&self, secret: &Secret, claim: Claim<'_>) -> Option<hmac::Tag> {
        let mut context = hmac::Context::with_key(self.key.as_ref()?);
        // A hash has no zero byte, so the parts cannot be confused.
        [secret.as_bytes(), &[0], claim.password()].into_iter().for_each(|part| context.update(part));
        Some(context.sign())
    }
}

fn by_address(credentials: &Credentials, peer: SocketAddr) -> Option<LoginVerdict> {
    match credentials.hosts.check(peer.ip()) {
        Verdict::Allow => Some(LoginVerdict::Accepted),
        Verdict::Deny => Some(LoginVerdict::WrongHost),
        Verdict::NeedsNames => None,
    }
}

#[cfg(test)]
mod tests {
    use LoginVerdict::{Accepted, WrongHost, WrongPassword};
    use spinetail_core::Password;

    use super::*;
    use crate::users::hash;

    /// Each row: a name, a secret or "", and a host or "".
    fn users(rows: &[(&str, &str, &str)]) -> Users {
        let user = |&(name, secret, host): &(&str, &str, &str)| {
            let secret = (!secret.is_empty()).then(|| secret.parse().unwrap());
            (name.to_owned(), Credentials { secret, hosts: host.parse().into_iter().collect() })
        };
        rows.iter().map(user).collect()
    }

    fn password(text: &str) -> Proof {
        Proof::Password(Some(Password(text.into())))
    }

    fn claim<'a>(user: &'a str, proof: &'a Proof) -> Claim<'a> {
        Claim { user, proof, peer: ([127, 0, 0, 1], 1).into() }
    }

    #[test]
    fn plain_passwords_certificates_and_addresses_are_judged_at_once() {
        let rows = [("ann", "right", ""), ("far", "right", "10.0.0.0/8"), ("cert", "", ""), ("anonymous", "", "")];
        let judge = Judge::new(users(&rows));
        for (user, proof, verdict) in [
            ("ann", password("right"), Accepted),
            ("ann", password("righ"), WrongPassword),
            ("ann", Proof::Password(None), WrongPassword),
            ("ann", Proof::Certificate, Accepted),
            ("nobody", password("right"), WrongPassword),
            ("nobody", Proof::Certificate, WrongPassword),
            ("far", password("right"), WrongHost),
            ("far", password("wrong"), WrongPassword),
            ("far", Proof::Certificate, WrongHost),
            ("cert", Proof::Certificate, Accepted),
            ("cert", password(""), WrongPassword),
            ("cert", Proof::Password(None), WrongPassword),
            ("anonymous", Proof::Anonymous, Accepted),
            ("anonymous", Proof::Certificate, WrongPassword),
        ] {
            assert_eq!(judge.at_once(claim(user, &proof)), Some(verdict), "{user} with {proof:?}");
        }
    }

    #[test]
    fn a_success_is_remembered_for_that_user_and_secret_alone() {
        let (hashed, right) = (hash(b"right").unwrap(), password("right"));
        let judge = Judge::new(users(&[("ann", &hashed, ""), ("bob", &hash(b"other").unwrap(), "")]));
        assert_eq!(judge.at_once(claim("ann", &right)), None);
        assert_eq!(judge.at_length(claim("ann", &right)), Accepted);
        assert_eq!(judge.at_length(claim("ann", &password("wrong"))), WrongPassword);
        assert_eq!(judge.at_once(claim("ann", &right)), Some(Accepted));
        assert_eq!(judge.at_once(claim("bob", &right)), None);

        judge.replace(users(&[("ann", &hashed, "")]));
        assert_eq!(judge.at_once(claim("ann", &right)), Some(Accepted));
        judge.replace(users(&[("ann", &hash(b"new").unwrap(), "")]));
        assert_eq!(judge.confirm(claim("ann", &right)), WrongPassword);
        assert_eq!(judge.at_length(claim("ann", &right)), WrongPassword);
    }

    #[test]
    fn where_any_user_has_a_hash_every_refusal_takes_the_slow_way() {
        let hashed = hash(b"right").unwrap();
        let judge = Judge::new(users(&[("ann", &hashed, ""), ("plain", "other", ""), ("cert", "", "")]));
        // The decoy is ann's hash, and its being right must not count.
        for (user, proof) in [("nobody", "right"), ("plain", "right"), ("cert", "right"), ("ann", &hashed)] {
            assert_eq!(judge.at_once(claim(user, &password(proof))), None, "{user}");
            assert_eq!(judge.at_length(claim(user, &password(proof))), WrongPassword, "{user}");
        }
    }

    #[test]
    fn a_host_name_is_looked_up_off_the_loop_and_only_after_the_password() {
        let (judge, right) = (Judge::new(users(&[("ann", "right", "localhost")])), password("right"));
        assert_eq!(judge.at_once(claim("ann", &password("wrong"))), Some(WrongPassword));
        assert_eq!(judge.at_once(claim("ann", &right)), None);
        assert_eq!(judge.at_length(claim("ann", &right)), Accepted);
        assert_eq!(judge.at_length(Claim { peer: ([127, 0, 0, 2], 1).into(), ..claim("ann", &right) }), WrongHost);
    }

    #[test]
    fn changed_users_are_those_with_another_password_or_other_hosts_or_gone() {
        let old = users(&[("gone", "a", ""), ("hosts", "a", ""), ("password", "a", ""), ("same", "a", "")]);
        let new = users(&[("hosts", "a", "::1"), ("new", "a", ""), ("password", "b", ""), ("same", "a", "")]);
        assert_eq!(new.changed_since(&old), ["gone", "hosts", "password"]);
    }
}
