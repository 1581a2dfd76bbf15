//! Configuration files that load.

use spinetail_e2e::prelude::*;

fn check_accepts_a_good_file_and_touches_nothing(binary: Binary) {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = format!(r#"bindaddress="127.0.0.1" port="{}""#, taken.local_addr().unwrap().port());
    let setup = binary.setup().config(Config::default().address(&address));
    setup.spawn_check().expect_success();
    assert_eq!(std::fs::read_dir(setup.dir()).unwrap().count(), 1);
}

fn check_shows_the_settings_that_would_hold(binary: Binary) {
    let unstated = || Config::default().address(r#"port="1884""#);
    let cases = [
        (unstated(), ["address", "loopback, port 1884"]),
        (unstated().host("127.0.0.1"), ["address", "all addresses, port 1884"]),
        (Config::default().host("127.0.0.1"), ["address", "127.0.0.1:0"]),
        (Config::default(), ["connect timeout", " 10 s"]),
        (Config::default(), ["idle timeout", "none"]),
    ];
    for (config, row) in cases {
        binary.setup().config(config).spawn_check().log().expect(&row);
    }
}

fn number_selector_tasks_sets_the_event_loops_unless_threads_is_given(binary: Binary) {
    let setup = || binary.setup().config(Config::default().net(r#"number-selector-tasks="2""#));
    setup().start().log().expect(&["event loops: 2"]);
    setup().args(&["--threads", "3"]).start().log().expect(&["event loops: 3"]);
}

fn values_come_from_the_environment_and_from_files(binary: Binary) {
    let config = Config::default().mqtt(r#"receive-maximum="1${env:DIGIT}""#);
    let config = config.template(r#"max-message-size="${file:size.txt}""#);
    let broker = binary.setup().config(config).env("DIGIT", "7").file("size.txt", "4321\n").start();
    let client = broker.client(V5, "c");
    assert_eq!(find_property!(client.connack(), ReceiveMaximum), Some(17));
    assert_eq!(find_property!(client.connack(), MaximumPacketSize), Some(4321));
}

fn parts_of_a_swiftmq_file_that_mean_nothing_here_are_listed_once(binary: Binary) {
    let config = Config::default()
        .template(r#"socketfactory-class="com.swiftmq.net.PlainSocketFactory""#)
        .net(r#"reuse-serversockets="true""#)
        .swiftlet("sys$jms", "", r#"<listeners><listener name="plainsocket" port="4001"/></listeners>"#)
        .swiftlet("sys$jndi", "", "<aliases/>");
    let mut broker = binary.start_with(config);
    broker.client(V311, "c").disconnect();
    broker.stop();
    assert_eq!(broker.log().matching(&["sys$jms"]), [broker.log().expect(&["ignor", "sys$jms", "sys$jndi"])]);
    assert_eq!(broker.log().matching(&["listening on"]).len(), 1);
}

on_every_binary!(
    check_accepts_a_good_file_and_touches_nothing,
    check_shows_the_settings_that_would_hold,
    number_selector_tasks_sets_the_event_loops_unless_threads_is_given,
    values_come_from_the_environment_and_from_files,
    parts_of_a_swiftmq_file_that_mean_nothing_here_are_listed_once,
);
