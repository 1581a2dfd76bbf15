//! The way to a running broker for whatever serves its operators: the control socket, the HTTP API and the library.

use spinetail_core::inspect::{Answer, Command, Refusal, Reply, Request};

use crate::{
    error::Error,
    event_loop::Remote,
    reload::{Reloaded, Reloads},
};

/// Asks and commands a running broker, from any thread.
///
/// Each call blocks until it has its answer, which may take a read or a sync of the disk. So an asynchronous caller
/// makes it on a thread that may block. Once the broker is stopping, every call gives [`Refusal::Unavailable`].
#[derive(Clone)]
pub struct Operator {
    pub(super) remote: Remote,
    reloads: Reloads,
    /// Where the console is, if there is one.
    pub(crate) console_url: Option<String>,
}

impl Operator {
    pub(crate) fn new(remote: Remote, reloads: Reloads) -> Self {
        Self { remote, reloads, console_url: None }
    }

    /// Answers a query, or carries out a command and logs it.
    pub fn ask(&self, request: impl Into<Request>) -> Reply {
        let request = request.into();
        let silenced = match &request {
            Request::Command(Command::SetForwarder { name, enabled: false }) => Some(name.clone()),
            _ => None,
        };
        let answer = self.remote.ask(request).ok_or_else(stopping)??;
        if let Some(name) = silenced {
            // Its sender would go on trying what it already has.
            let recalled = self.remote.senders().recall(&name, &self.remote);
            recalled.map_err(|error| Refusal::Unavailable(error.to_string()))?;
        }
        Ok(answer)
    }

    /// Like [`ask`](Self::ask), for what is inside the answer, such as `Vec<Link>` for `Query::Links`.
    pub fn get<T: TryFrom<Answer>>(&self, request: impl Into<Request>) -> Result<T, Refusal> {
        let other = |_| Refusal::Invalid(format!("that request is not answered with {}", std::any::type_name::<T>()));
        self.ask(request)?.try_into().map_err(other)
    }

    /// Whether the broker can store messages. Unlike the status, this costs the same however many sessions there are.
    pub fn is_ready(&self) -> bool {
        self.remote.clone().with_router(|router, _| router.inspect().is_ready()).unwrap_or(false)
    }

    /// Has the configuration and the certificates read again. At any error the old ones still hold.
    pub fn reload(&self) -> Result<Reloaded, Refusal> {
        let outcome = self.reloads.request().recv().map_err(|_| stopping())?;
        outcome.map_err(|error| Refusal::Conflict(error.to_string()))
    }
}

pub(super) fn stopping() -> Refusal {
    Refusal::Unavailable(Error::Stopping.to_string())
}
