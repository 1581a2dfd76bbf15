//! A running broker, as the application that embeds it holds it.

use std::{
    net::SocketAddr,
    path::PathBuf,
    thread::{self, JoinHandle},
};

use spinetail_host::{
    Embedded, Started, Storage,
    config::{Config, ConfigError},
};
use tokio::sync::oneshot;

use crate::{Builder, ClientBuilder, ClientError, Error, ListenerAddress, Publisher, Stopper, Subscriber};

/// A broker that runs on threads of its own, whatever the application's runtime is doing.
///
/// Dropping it stops it as [`shut_down`](Self::shut_down) does, but blocks the thread meanwhile and reports no failure.
#[derive(Debug)]
#[must_use = "dropping a broker stops it"]
pub struct Broker {
    started: Started,
    thread: Thread,
}

/// The thread that runs the broker, and outlasts all its others.
#[derive(Debug)]
struct Thread {
    handle: Option<JoinHandle<()>>,
    outcome: oneshot::Receiver<Result<(), Error>>,
}

impl Broker {
    /// A broker that writes no file, and loses everything when it stops.
    ///
    /// Its store holds at most `max_bytes`, which must be 1 MiB or more. When that is full, messages that would have to
    /// wait are refused, as they are on a full disk.
    pub fn in_memory(max_bytes: u64) -> Builder {
        Builder::new(Storage::Memory { max_bytes })
    }

    /// A durable broker with this data directory, which is created if there is none and is locked while it runs.
    ///
    /// ```
    /// use std::time::Duration;
    ///
    /// use spinetail::Broker;
    ///
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// # let scratch = tempfile::tempdir()?;
    /// # let directory = scratch.path();
    /// let archive = |broker: &Broker| broker.client().id("archive").keep_session(Duration::MAX).subscribe("meters/#");
    ///
    /// let broker = Broker::in_directory(directory).start().await?;
    /// drop(archive(&broker).await?);
    /// broker.publisher().await?.publish("meters/7", "21.5").await?;
    /// broker.shut_down().await?;
    ///
    /// let broker = Broker::in_directory(directory).start().await?;
    /// assert_eq!(archive(&broker).await?.receive().await?.payload, b"21.5");
    /// # Ok(()) }
    /// ```
    pub fn in_directory(path: impl Into<PathBuf>) -> Builder {
        let path = path.into();
        // The application may change its working directory.
        Builder::new(Storage::Directory(std::path::absolute(&path).unwrap_or(path)))
    }

    pub(crate) async fn start(
        embedded: Embedded<impl Fn() -> Result<Config, ConfigError> + Send + 'static>,
    ) -> Result<Self, Error> {
        let ((tell_start, start), (tell_end, outcome)) = (oneshot::channel(), oneshot::channel());
        let run = move || {
            let result = embedded.run(|started| drop(tell_start.send(Unclaimed(Some(started)))));
            // Nobody listens if the start was cancelled.
            let _ = tell_end.send(result);
        };
        let mut thread = Thread { handle: Some(thread::Builder::new().name("spinetail".into()).spawn(run)?), outcome };
        match start.await.ok().and_then(|mut unclaimed| unclaimed.0.take()) {
            Some(started) => Ok(Self { started, thread }),
            None => Err(thread.end().await.err().unwrap_or_else(Error::panicked)),
        }
    }

    /// The address of the first MQTT listener, with the port that the system chose if it was 0.
    pub fn local_addr(&self) -> Option<SocketAddr> {
        self.listeners().iter().find(|listener| !listener.is_for_links).map(|listener| listener.address)
    }

    /// Every address that it was bound to at the start. A listener may have one for IPv4 and one for IPv6.
    pub fn listeners(&self) -> &[ListenerAddress] {
        &self.started.addresses
    }

    /// A client in this process, to be given an id, a login or a kept session.
    pub fn client(&self) -> ClientBuilder {
        self.started.client.clone()
    }

    /// Connects a publisher that gives no id and no user name.
    pub async fn publisher(&self) -> Result<Publisher, ClientError> {
        self.client().publisher().await
    }

    /// Connects a subscriber that gives no id and no user name, and gets messages at up to QoS 1.
    pub async fn subscribe(&self, filter: &str) -> Result<Subscriber, ClientError> {
        self.client().subscribe(filter).await
    }

    /// A handle with which any task or thread can stop the broker.
    ///
    /// ```
    /// # #[tokio::main(flavor = "current_thread")] async fn main() -> Result<(), spinetail::Error> {
    /// let broker = spinetail::Broker::in_memory(16 << 20).start().await?;
    /// let stopper = broker.stopper();
    /// tokio::spawn(async move { stopper.stop() });
    /// broker.stopped().await
    /// # }
    /// ```
    pub fn stopper(&self) -> Stopper {
        self.started.stopper.clone()
    }

    /// Disconnects every client, writes what is left to the store, and waits until it has [`stopped`](Self::stopped).
    pub async fn shut_down(self) -> Result<(), Error> {
        self.started.stopper.stop();
        self.stopped().await
    }

    /// Waits until a [`Stopper`] or a failure has ended the broker, and its threads, descriptors, ports and directory
    /// are free. Cancelling the wait drops the broker.
    ///
    /// A dial, a name look-up, an HTTP request or an authenticator that is under way is waited for too.
    pub async fn stopped(mut self) -> Result<(), Error> {
        self.thread.end().await
    }
}

impl Drop for Broker {
    fn drop(&mut self) {
        self.started.stopper.stop();
        self.thread.join();
    }
}

impl Thread {
    async fn end(&mut self) -> Result<(), Error> {
        let outcome = (&mut self.outcome).await.unwrap_or_else(|_| Err(Error::panicked()));
        self.join();
        outcome
    }

    fn join(&mut self) {
        // A panic is told by the outcome's absence.
        self.handle.take().map(JoinHandle::join);
    }
}

/// Stops the broker if it is dropped on its way to a start that was cancelled.
struct Unclaimed(Option<Started>);

impl Drop for Unclaimed {
    fn drop(&mut self) {
        self.0.iter().for_each(|started| started.stopper.stop());
    }
}
