//! The program's arguments, and what it does about its surroundings.

use std::net::TcpListener;

use spinetail_e2e::prelude::*;

fn help_and_version_are_printed(binary: Binary) {
    let setup = binary.setup();
    let cases: [(&[&str], &[&str]); 3] = [
        (&["--help"], &["run", "check"]),
        (&["run", "--help"], &["--config", "--data-dir", "--listen"]),
        (&["--version"], &[env!("CARGO_PKG_VERSION")]),
    ];
    for (args, words) in cases {
        let mut process = setup.spawn(args);
        process.expect_success();
        words.iter().for_each(|word| drop(process.log().expect(&[word])));
    }
}

fn bad_arguments_are_named(binary: Binary) {
    let setup = binary.setup().file("plain-file", "");
    setup.spawn(&["run", "--colour"]).expect_failure(&["--colour"]);
    setup.spawn(&["run", "--listen", "127.0.0.1:99999"]).expect_failure(&["127.0.0.1:99999"]);
    setup.spawn(&["run", "--config", "missing.xml"]).expect_failure(&["missing.xml"]);
    setup.spawn(&["run", "--listen", "127.0.0.1:0", "--data-dir", "plain-file"]).expect_failure(&["plain-file"]);
    setup.spawn(&["check"]).expect_failure(&["--config"]);
}

fn with_no_arguments_it_takes_port_1883_on_loopback(binary: Binary) {
    // Whether the port is free depends on the machine. Serving it and failing to both name the address.
    binary.setup().spawn(&["run"]).log().expect(&["127.0.0.1:1883"]);
}

fn with_no_data_dir_it_stores_in_the_users_data_directory(binary: Binary) {
    let setup = binary.setup();
    let home = setup.dir().to_str().unwrap().to_owned();
    let data = format!("{home}/xdg/spinetail");
    let expect_store_in = |setup: &spinetail_e2e::Setup, directory: &str| {
        let mut process = setup.spawn(&["run", "--listen", "127.0.0.1:0"]);
        process.log().expect(&["listening on"]);
        process.log().expect(&[directory]);
        process.signal(Signal::TERM);
        process.expect_success();
        assert!(std::fs::exists(format!("{directory}/format")).unwrap());
    };
    expect_store_in(&setup, &format!("{home}/.local/share/spinetail"));
    expect_store_in(&setup.env("XDG_DATA_HOME", format!("{home}/xdg")), &data);
}

fn listen_overrides_the_configured_address(binary: Binary) {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!(r#"bindaddress="127.0.0.1" port="{}""#, taken.local_addr().unwrap().port());
    let broker = binary.setup().config(Config::default().address(&address)).args(&["--listen", "127.0.0.1:0"]).start();
    broker.client(V5, "c").ping();
}

fn a_port_in_use_is_an_error_that_names_it(binary: Binary) {
    let taken = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    binary.setup().args(&["--listen", &address]).spawn_run().expect_failure(&[&address]);
}

fn a_second_process_on_the_same_data_directory_is_refused(binary: Binary) {
    let mut broker = binary.start();
    broker.absent_subscriber(V311, "s", "t", 1);
    broker.setup().spawn_run().expect_failure(&[broker.data_dir().to_str().unwrap()]);
    broker.client(V311, "p").publish(Publish::new("t", "unharmed").qos(1));
    broker.kill_and_restart();
    broker.resume(V311, "s").expect(["unharmed"]);
}

fn the_soft_limit_on_open_files_is_raised(binary: Binary) {
    let broker = binary.setup().ulimit("-S -n 64").start();
    let mut clients: Vec<_> = numbered(0..150).map(|id| broker.client(V311, &id)).collect();
    clients.iter_mut().for_each(Client::ping);
}

on_every_binary!(
    help_and_version_are_printed,
    bad_arguments_are_named,
    with_no_arguments_it_takes_port_1883_on_loopback,
    with_no_data_dir_it_stores_in_the_users_data_directory,
    listen_overrides_the_configured_address,
    a_port_in_use_is_an_error_that_names_it,
    a_second_process_on_the_same_data_directory_is_refused,
    the_soft_limit_on_open_files_is_raised,
);
