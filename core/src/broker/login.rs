//! Has the host check a client's claim to be a user, before its CONNECT does anything.
//!
//! The CONNECT stays in the connection's input meanwhile, and is read again once the user is known. Few checks are out
//! at a time, so a storm waits here, where a client that gives up costs nothing more.

use alloc::{collections::VecDeque, format, string::String};
use core::{mem, time::Duration};

use spinetail_proto_mqtt::{ReasonCode, server::Connect};

use super::{Broker, Cause, Pace, close, feed};
use crate::{
    Login, LoginVerdict, Password, Proof,
    access::Owner,
    connection::{ConnectionKey, Credentials, Pause},
    timer::Timer,
};

const ANONYMOUS: &str = "anonymous";
const MAX_OUT: usize = 32;
/// How long a client may wait for its turn.
const PATIENCE: Duration = Duration::from_secs(120);

#[derive(Debug, Default)]
pub(crate) struct Logins {
    waiting: VecDeque<Login>,
    out: usize,
}

/// Who a client is, as far as is known.
pub(super) enum Identity {
    /// Nobody is asked.
    Anyone,
    User(Owner),
    /// Its connection waits for the host, or has been refused.
    Pending,
}

pub(super) fn identify(broker: &mut Broker, key: ConnectionKey, connect: &Connect<'_>) -> Identity {
    let parts = &mut broker.parts;
    let (access, now, id) = (&parts.state.access, parts.store.journal.now(), parts.connections.id(key));
    if !access.enabled {
        return Identity::Anyone;
    }
    let connection = &mut parts.connections[key];
    let credentials = connection.credentials.get_or_insert_default();
    let (user, proof) = match (&credentials.certified, connect.user_name) {
        (Some(name), _) => (&**name, Proof::Certificate),
        (None, Some(name)) => (name, Proof::Password(connect.password.map(|password| Password(password.into())))),
        (None, None) => (ANONYMOUS, Proof::Anonymous),
    };
    let text = match (access.find_user(user), &proof) {
        (Some(_), _) if credentials.is_checked => return Identity::User(access.owner(user)),
        (None, Proof::Anonymous) => "it gave no user name, and no user is named anonymous".into(),
        (None, _) if credentials.is_checked || proof == Proof::Certificate => format!("there is no user {user:?}"),
        _ => {
            broker.logins.waiting.push_back(Login { user: user.into(), proof, peer: connection.peer, connection: id });
            credentials.client_id = connect.client_id.into();
            (connection.pause, connection.deadline) = (Some(Pause::Login), Some(now + PATIENCE));
            parts.timers.set(Timer::Connection(key), connection.deadline);
            if broker.logins.waiting.len() > 2 * parts.connections.len() {
                broker.logins.waiting.retain(|login| parts.connections.find(login.connection).is_some());
            }
            return Identity::Pending;
        }
    };
    close(broker, key, Cause::fault(ReasonCode::NOT_AUTHORIZED, text).naming(connect.client_id));
    Identity::Pending
}

/// The next check for the host.
pub(crate) fn poll(broker: &mut Broker) -> Option<Login> {
    let (logins, connections) = (&mut broker.logins, &broker.parts.connections);
    while logins.out < MAX_OUT {
        let login = logins.waiting.pop_front()?;
        if connections.find(login.connection).is_some_and(|key| !connections[key].is_closing()) {
            logins.out += 1;
            return Some(login);
        }
    }
    None
}

pub(crate) fn finish(broker: &mut Broker, login: &Login, verdict: LoginVerdict) {
    broker.logins.out = broker.logins.out.saturating_sub(1);
    let connections = &mut broker.parts.connections;
    let Some(key) = connections.find(login.connection).filter(|key| connections[*key].pause == Some(Pause::Login))
    else {
        return;
    };
    let credentials = connections[key].credentials.get_or_insert_default();
    let Credentials { has_ended, .. } = **credentials;
    let (reason, text): (_, String) = match verdict {
        LoginVerdict::Accepted => {
            credentials.is_checked = true;
            connections.restart_input(key);
            let unparsed = mem::take(&mut connections[key].input);
            feed(broker, key, &unparsed, if has_ended { Pace::ToTheEnd } else { Pace::MayPause });
            if has_ended {
                close(broker, key, Cause::lost());
            }
            return;
        }
        LoginVerdict::WrongPassword => (
            ReasonCode::BAD_USER_NAME_OR_PASSWORD,
            format!("user {:?} is unknown, or its password is wrong", login.user),
        ),
        LoginVerdict::WrongHost => {
            (ReasonCode::NOT_AUTHORIZED, format!("user {:?} may not connect from that host", login.user))
        }
    };
    let cause = Cause::fault(reason, text).naming(&credentials.client_id);
    close(broker, key, cause);
}
