//! A broker whose event loop fails or panics ends by itself, and the process goes on.

use std::io;

use spinetail::{Broker, ReasonCode};
use spinetail_host::{Embedded, Runtime, Storage, Worker, config::Config};

use crate::{ANY_PORT, reason};

async fn ends_with(serve: fn(Worker) -> io::Result<()>, expected: &str) {
    let directory = tempfile::tempdir().unwrap();
    let configure = || {
        let mut config = Config { threads: 3.try_into().ok(), ..Config::default() };
        config.listen_on(ANY_PORT.into()).map(|()| config)
    };
    let runtime = Runtime { program: "faulty", open_files: 0, serve, console: None };
    let embedded =
        Embedded { runtime, storage: Storage::Directory(directory.path().into()), configure, has_config_file: false };
    let mut client = None;
    let error = embedded.run(|started| client = Some(started.client)).unwrap_err().to_string();
    assert!(error.contains(expected), "{error}");
    assert_eq!(reason(client.unwrap().publisher().await), ReasonCode::SERVER_SHUTTING_DOWN);
    Broker::in_directory(directory.path()).start().await.unwrap().shut_down().await.unwrap();
}

#[tokio::test]
async fn a_failure_is_reported_and_frees_the_directory() {
    ends_with(|_| Err(io::Error::other("no poller")), "an event loop has failed: no poller").await;
}

#[tokio::test]
async fn a_panic_is_reported_and_frees_the_directory() {
    ends_with(|_| panic!("on purpose"), "one of its threads has panicked").await;
}
