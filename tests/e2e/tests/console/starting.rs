//! When there is a console, and where.

use std::fs;
use std::net::TcpListener;

use spinetail_e2e::prelude::*;
use spinetail_e2e::{Runtime, Setup};

use crate::http::{Console, command};
use crate::{TOKIO, with_console};

#[test]
fn brokers_with_no_file_share_a_machine_although_only_one_can_have_the_default_port() {
    let setups = [TOKIO.setup(), TOKIO.setup()];
    let run = |setup: &Setup| {
        let process = setup.spawn(&["run", "--data-dir", "data", "--listen", "127.0.0.1:0"]);
        process.log().expect(&["listening on"]);
        process
    };
    let mut moved = 0;
    for process in &setups.each_ref().map(run) {
        let has_warned = !process.log().matching(&["WARN", "127.0.0.1:18830", "a free port"]).is_empty();
        assert_eq!(process.log().expect(&["console at http://127.0.0.1:"]).contains(":18830/"), !has_warned);
        moved += usize::from(has_warned);
    }
    // Both, if another broker runs on this machine.
    assert!(moved >= 1);
}

#[test]
fn a_stated_port_that_is_taken_fails_the_start() {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    TOKIO.setup().args(&["--console", &address]).spawn_run().expect_failure(&["cannot listen", &address, "console"]);
}

#[test]
fn a_file_that_names_no_port_has_no_console_unless_the_command_line_gives_one() {
    let stock = || Config::default().swiftlet("sys$mgmt", "", "<jmx><mbean-server/></jmx><message-interface/><roles/>");
    let broker = TOKIO.start_with(stock());
    command(&broker, &["console"]).expect_failure(&["no console", "sys$mgmt"]);
    assert!(!broker.data_dir().join("console-admin.token").exists());
    let broker = TOKIO.setup().config(stock()).args(&["--console", "127.0.0.1:0"]).start();
    assert_eq!(Console::of(&broker, &[]).get("status")["name"], "test");
}

#[test]
fn a_port_alone_opens_loopback_only() {
    let setup = TOKIO.setup().config(Config::default().swiftlet("sys$mgmt", r#"port="8080""#, ""));
    setup.spawn_check().log().expect(&["loopback, port 8080"]);
}

#[test]
fn the_port_of_a_listener_is_refused_with_its_line() {
    let config = Config::default().address(r#"port="1883""#).swiftlet("sys$mgmt", r#"port="1883""#, "");
    TOKIO.setup().config(config).spawn_check().expect_failure(&["routerconfig.xml:14", "already has this port"]);
}

#[test]
fn a_weak_token_fails_the_start_of_a_console_that_was_asked_for() {
    let setup = TOKIO.setup().config(with_console(Config::default()));
    fs::create_dir(setup.data_dir()).unwrap();
    let setup = setup.file("data/console-admin.token", "admin");
    setup.spawn_run().expect_failure(&["console-admin.token", "remove the file"]);
}

#[test]
fn the_other_programs_start_on_the_same_file_and_say_that_they_have_no_console() {
    for runtime in [Runtime::Mio, Runtime::Smol] {
        let broker = Binary { runtime, threads: None }.start_with(with_console(Config::default()));
        broker.log().expect(&["WARN", runtime.package(), "no console"]);
        command(&broker, &["console"]).expect_failure(&["no console"]);
    }
}

#[test]
fn the_console_sleeps_once_its_last_caller_has_left() {
    let (broker, console) = crate::start(Config::default());
    console.get("map");
    let wakeups = || {
        let threads = fs::read_dir(format!("/proc/{}/task", broker.pid())).unwrap();
        let reports = threads.filter_map(|thread| fs::read_to_string(thread.ok()?.path().join("status")).ok());
        let own = reports.filter(|report| report.starts_with("Name:\tconsole\n"));
        Vec::from_iter(
            own.map(|report| report.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>()),
        )
    };
    spinetail_e2e::store::eventually(|| {
        let before = wakeups();
        broker.let_time_pass(2);
        (!before.is_empty() && wakeups() == before).then_some(()).ok_or("its threads have run".into())
    });
}
