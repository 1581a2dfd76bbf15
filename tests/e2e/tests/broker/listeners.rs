//! Where the broker listens, and whom it lets in.

use std::net::{Ipv6Addr, TcpListener};
use std::thread;
use std::time::{Duration, Instant};

use spinetail_e2e::PATIENCE;
use spinetail_e2e::prelude::*;

fn admits(broker: &Broker) -> bool {
    let mut connection = broker.open(V311);
    connection.try_send(Connect::new("c")).is_ok()
        && matches!(connection.packet(), Some(ServerPacket::ConnAck(ConnAck { reason: 0, .. })))
}

fn an_unguarded_listener_with_no_address_stays_on_loopback_and_says_how_to_open_it(binary: Binary) {
    let broker = binary.start_with(Config::default().address(r#"port="0""#));
    assert!(broker.address().ip().is_loopback());
    broker.log().expect(&["bindaddress"]);
    assert!(admits(&broker));
}

fn ipv6_is_served_where_the_machine_has_it_and_is_a_clear_error_elsewhere(binary: Binary) {
    let config = |host| Config::default().address(r#"bindaddress="::1" port="0""#).host(host);
    let by_argument = binary.setup().args(&["--listen", "[::1]:0"]);
    if TcpListener::bind((Ipv6Addr::LOCALHOST, 0)).is_err() {
        return by_argument.spawn_run().expect_failure(&["[::1]"]);
    }
    for broker in [by_argument.start(), binary.start_with(config("::1/128"))] {
        assert_eq!(broker.address().ip(), Ipv6Addr::LOCALHOST);
        broker.client(V5, "c").expect_nothing();
    }
    assert!(!admits(&binary.start_with(config("127.0.0.0/8"))));
}

fn a_host_access_list_admits_by_pattern_range_or_name(binary: Binary) {
    for entry in ["127.0.0.1", "127.0.0.%", "127._._._", "127.0.0.0/8", "localhost"] {
        assert!(admits(&binary.start_with(Config::default().host("127.9.9.9").host(entry))), "{entry}");
    }
}

fn a_host_access_list_keeps_out_everyone_else_and_logs_it(binary: Binary) {
    for entry in ["127.0.0.2", "127.0.0.1_", "127.0.1.%", "127.0.0.2/31"] {
        let broker = binary.start_with(Config::default().host(entry));
        assert!(!admits(&broker), "{entry}");
        broker.log().expect(&["WARN", "127.0.0.1", "access"]);
    }
}

fn reuse_serversockets_lets_a_restart_take_the_port_that_its_clients_still_hold(binary: Binary) {
    let mut broker = binary.start();
    let address = broker.address().to_string();
    let _client = broker.client(V311, "c");
    broker.kill();
    let successor = |net| binary.setup().config(Config::default().net(net)).args(&["--listen", &address]);
    successor(r#"reuse-serversockets="false""#).spawn_run().expect_failure(&[&address]);
    assert!(admits(&successor("").start()));
}

fn max_connections_refuses_with_a_connack_until_a_place_is_free(binary: Binary) {
    let broker = binary.start_with(Config::default().listener(r#"max-connections="2""#));
    let mut first = broker.client(V5, "first");
    let second = broker.client(V311, "second");
    for (version, reason) in [(V31, 0x03), (V311, 0x03), (V5, 0x97)] {
        assert_eq!(broker.refusal(version, Connect::new("third")), reason);
    }
    second.disconnect();
    broker.client(V5, "third").ping();
    first.ping();
}

fn a_refused_client_sees_the_end_of_the_stream_without_waiting_for_the_delay(binary: Binary) {
    let broker = binary.start_with(Config::default().template(r#"reject-disconnect-delay="3600000""#));
    let mut connection = broker.open(V31);
    // Bytes that the broker never wanted must not turn the close into a reset that destroys the CONNACK.
    connection.send([Connect::new("").encode(V31), Publish::new("t", vec![0; 1 << 20]).encode(V31)].concat());
    assert!(matches!(connection.rest()[..], [ServerPacket::ConnAck(ConnAck { reason: 0x02, .. })]));
}

fn reject_disconnect_delay_bounds_how_long_a_refused_socket_lingers(binary: Binary) {
    let broker = binary.start_with(Config::default().template(r#"reject-disconnect-delay="1000""#));
    let start = Instant::now();
    let mut connection = broker.open(V31);
    assert_eq!(connection.handshake(Connect::new("")).reason, 0x02);
    // Writing fails once the broker has let go of its socket.
    while connection.try_send(PingReq).is_ok() {
        assert!(start.elapsed() < PATIENCE, "the socket still lingers");
        thread::sleep(Duration::from_millis(20));
    }
    assert!(start.elapsed() >= Duration::from_millis(990), "closed after {:?}", start.elapsed());
}

fn listeners_have_their_own_rules_and_share_topics_and_sessions(binary: Binary) {
    let xml = r#"<router name="test"><swiftlet name="sys$mqtt">
        <declarations><connection-templates>
          <connection-template name="default"/>
          <connection-template name="small" max-message-size="2048"/>
        </connection-templates></declarations>
        <listeners>
          <listener name="a" bindaddress="127.0.0.1" port="0" connection-template="small" max-connections="1"/>
          <listener name="b" bindaddress="127.0.0.1" port="0"/>
        </listeners>
      </swiftlet></router>"#;
    let broker = binary.setup().config(xml).start();
    let addresses = broker.addresses(2);
    let mut small = Client::connect(addresses[0], V5, Connect::new("s")).subscribed("t", 1);
    let mut large = Client::connect(addresses[1], V5, Connect::new("p"));
    assert_eq!(find_property!(small.connack(), MaximumPacketSize), Some(2048));
    assert_eq!(find_property!(large.connack(), MaximumPacketSize), Some(10 << 20));
    large.publish(Publish::new("t", "across").qos(1));
    small.expect(["across"]);
    Client::connect(addresses[1], V5, Connect::new("s"));
    small.expect_closed(0x8e);
}

on_every_binary!(
    an_unguarded_listener_with_no_address_stays_on_loopback_and_says_how_to_open_it,
    ipv6_is_served_where_the_machine_has_it_and_is_a_clear_error_elsewhere,
    a_host_access_list_admits_by_pattern_range_or_name,
    a_host_access_list_keeps_out_everyone_else_and_logs_it,
    reuse_serversockets_lets_a_restart_take_the_port_that_its_clients_still_hold,
    max_connections_refuses_with_a_connack_until_a_place_is_free,
    a_refused_client_sees_the_end_of_the_stream_without_waiting_for_the_delay,
    reject_disconnect_delay_bounds_how_long_a_refused_socket_lingers,
    listeners_have_their_own_rules_and_share_topics_and_sessions,
);
also_with_threads!(max_connections_refuses_with_a_connack_until_a_place_is_free);
