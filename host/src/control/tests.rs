//! The control socket, with a stand-in for the router.

use std::{
    fs,
    io::{ErrorKind, Write},
    os::unix::{fs::PermissionsExt, net::UnixStream},
    path::Path,
    time::Duration,
};

use spinetail_core::inspect::{Answer, Command, Done, Query};

use super::{server::Server, *};

const PATIENCE: Duration = Duration::from_secs(30);

fn done() -> Response {
    Response::Router(Ok(Answer::Done(Done { messages: 7, running: false })))
}

fn start(directory: &Path) -> Server {
    serve(directory, |_| done()).unwrap()
}

#[track_caller]
fn assert_answers(directory: &Path) {
    assert_eq!(ask(directory, &Request::Router(Query::Routes.into())).unwrap(), done());
}

#[test]
fn the_socket_is_its_owners_alone_and_goes_with_the_broker() {
    let directory = tempfile::tempdir().unwrap();
    let file = start(directory.path());
    assert_eq!(fs::metadata(directory.path().join("control.sock")).unwrap().permissions().mode() & 0o777, 0o600);
    drop(file);
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 0);
    assert!(matches!(ask(directory.path(), &Request::Router(Query::Routes.into())), Err(ControlError::NoBroker(_))));
}

#[test]
fn a_stale_socket_means_no_broker_and_is_replaced() {
    let directory = tempfile::tempdir().unwrap();
    let (listener, _left) = socket::listen(directory.path()).unwrap();
    drop(listener);
    assert!(matches!(ask(directory.path(), &Request::Router(Query::Routes.into())), Err(ControlError::NoBroker(_))));
    let _file = start(directory.path());
    assert_answers(directory.path());
}

#[test]
#[cfg(target_os = "linux")]
fn a_path_too_long_for_a_socket_address_works() {
    let parent = tempfile::tempdir().unwrap();
    let directory = parent.path().join("d".repeat(200));
    fs::create_dir(&directory).unwrap();
    let _file = start(&directory);
    assert!(directory.join("control.sock").exists());
    assert_answers(&directory);
}

#[test]
fn bad_requests_are_refused_with_the_reason() {
    let directory = tempfile::tempdir().unwrap();
    let _file = start(directory.path());
    let mut socket = socket::connect(directory.path(), PATIENCE).unwrap();
    socket.write_all(b"\"dance\"\n").unwrap();
    let response = wire::receive(&socket, 1000, PATIENCE).unwrap();
    assert!(matches!(&response, Response::Refused(reason) if reason.contains("dance")), "{response:?}");

    let huge = Request::Router(Command::Forget { router: "r".repeat(2 * server::MAX_REQUEST_BYTES as usize) }.into());
    let error = ask(directory.path(), &huge).unwrap_err().to_string();
    assert!(error.ends_with("it is longer than 2097152 bytes"), "{error}");
    assert_answers(directory.path());
}

#[test]
fn an_unfinished_line_times_out() {
    let (mut client, server) = UnixStream::pair().unwrap();
    client.write_all(b"{").unwrap();
    let error = wire::receive::<Request>(&server, 1000, Duration::from_millis(10)).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::TimedOut);
}
