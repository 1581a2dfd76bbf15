//! What a package and a service manager need of the program.

use std::fs;
use std::os::unix::net::UnixDatagram;

use spinetail_e2e::PATIENCE;
use spinetail_e2e::prelude::*;

fn service_manager(setup: spinetail_e2e::Setup) -> (spinetail_e2e::Setup, UnixDatagram) {
    let path = setup.dir().join("notify");
    let socket = UnixDatagram::bind(&path).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    (setup.env("NOTIFY_SOCKET", path), socket)
}

fn notice(socket: &UnixDatagram) -> Option<String> {
    let mut bytes = [0; 256];
    socket.recv(&mut bytes).ok().map(|length| String::from_utf8_lossy(&bytes[..length]).into())
}

fn the_service_manager_is_told_of_readiness_and_of_the_stop(binary: Binary) {
    let (setup, socket) = service_manager(binary.setup());
    let mut process = setup.spawn_run();
    assert_eq!(notice(&socket).unwrap(), "READY=1\n");
    // Without waiting for the log: ready means that the broker answers.
    setup.spawn(&["routes", "--data-dir", "data"]).expect_success();
    process.signal(Signal::TERM);
    assert_eq!(notice(&socket).unwrap(), "STOPPING=1\n");
    process.expect_success();
}

fn a_start_that_fails_is_never_ready(binary: Binary) {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let (setup, socket) = service_manager(binary.setup().args(&["--listen", &address]));
    setup.spawn_run().expect_failure(&[&address]);
    socket.set_nonblocking(true).unwrap();
    assert_eq!(notice(&socket), None);
}

fn a_service_manager_that_is_gone_is_only_a_warning(binary: Binary) {
    let broker = binary.setup().env("NOTIFY_SOCKET", "missing").start();
    broker.log().expect(&["WARN", "NOTIFY_SOCKET"]);
    broker.client(V5, "c").ping();
}

fn the_environment_names_the_data_directory_unless_the_option_does(binary: Binary) {
    let setup = binary.setup().env("SPINETAIL_DATA_DIR", "chosen");
    let process = setup.spawn(&["run", "--listen", "127.0.0.1:0"]);
    process.log().expect(&["listening on"]);
    assert!(setup.dir().join("chosen").is_dir());
    setup.spawn(&["routes"]).expect_success();
    setup.spawn(&["routes", "--data-dir", "other"]).expect_failure(&["no broker", "other"]);
}

fn man_pages_and_completions_follow_the_commands(binary: Binary) {
    let setup = binary.setup().file("plain-file", "");
    setup.spawn(&["man", "man/man1"]).expect_success();
    let pages = Vec::from_iter(fs::read_dir(setup.dir().join("man/man1")).unwrap().map(|page| page.unwrap().path()));
    let page = pages.iter().find(|page| page.to_string_lossy().ends_with("-store-verify.1")).unwrap();
    assert!(fs::read_to_string(page).unwrap().contains("Read every record"));
    setup.spawn(&["man", "plain-file"]).expect_failure(&["man pages", "plain-file"]);
    for shell in ["bash", "fish", "zsh"] {
        let mut process = setup.spawn(&["completions", shell]);
        process.expect_success();
        process.log().expect(&["data-dir"]);
    }
}

on_every_binary!(
    the_service_manager_is_told_of_readiness_and_of_the_stop,
    a_start_that_fails_is_never_ready,
    a_service_manager_that_is_gone_is_only_a_warning,
    the_environment_names_the_data_directory_unless_the_option_does,
    man_pages_and_completions_follow_the_commands,
);
