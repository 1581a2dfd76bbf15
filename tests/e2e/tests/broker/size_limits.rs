//! Large packets, and packets that are too large for one side.

use spinetail_e2e::prelude::*;

/// A QoS 1 PUBLISH to `m` whose packet in `version` has `size` bytes in all.
fn packet_of(size: usize, version: Version) -> Publish {
    let with_payload = |length| Publish::new("m", vec![b'p'; length]).qos(1);
    let overhead = with_payload(size - 10).encode(version).len() - (size - 10);
    let publish = with_payload(size - overhead);
    assert_eq!(publish.encode(version).len(), size);
    publish
}

fn a_message_over_the_clients_limit_is_skipped_and_holds_no_place(binary: Binary) {
    let broker = binary.start();
    let mut unlimited = broker.subscriber(V5, "unlimited", "m", 1);
    for connect in [Connect::new("s1"), Connect::new("s1").persistent()] {
        let connect = connect.with(Property::MaximumPacketSize(100)).with(Property::ReceiveMaximum(1));
        let mut limited = broker.connect(V5, connect).subscribed("m", 1);
        let messages = [100, 101, 20].map(|size| packet_of(size, V5));
        broker.client(V5, "p").publish_all(messages.clone());
        limited.expect([messages[0].text(), messages[2].text()]);
        unlimited.expect(messages.map(|message| message.text()));
    }
}

fn a_reason_string_never_takes_a_packet_over_the_clients_limit(binary: Binary) {
    let broker = binary.start();
    let mut client = broker.connect(V5, Connect::new("c").with(Property::MaximumPacketSize(24)));
    client.send(Publish::new("t", "x").with(Property::TopicAlias(999)));
    client.expect_closed(0x94);
}

fn a_packet_over_the_brokers_limit_is_refused_from_its_header(binary: Binary) {
    let cases = [
        (Config::default(), 10 << 20),
        (Config::default().template(r#"max-message-size="2000""#), 2000),
        (Config::default().net(r#"max-chunk-size="3000""#), 3000),
        (Config::default().template(r#"max-message-size="5000""#).net(r#"max-chunk-size="4000""#), 4000),
    ];
    for (config, limit) in cases {
        let broker = binary.start_with(config);
        for version in [V311, V5] {
            let id = format!("{version:?}");
            let mut client = broker.client(version, &id);
            assert_eq!(find_property!(client.connack(), MaximumPacketSize), (version == V5).then_some(limit as u32));
            client.publish(packet_of(limit, version));
            client.send(packet_of(limit + 1, version).encode(version)[..5].to_vec());
            client.expect_closed(0x95);
            broker.log().expect(&["WARN", &format!("{id:?}"), "closed: "]);
        }
        let mut connection = broker.open(V311);
        connection.send([vec![0x10], variable_integer(limit)].concat());
        connection.expect_end();
    }
}

fn a_10_mib_payload_is_delivered_queued_and_retained(binary: Binary) {
    let mut broker = binary.start_with(Config::default().template(r#"max-message-size="20971520""#));
    let payload: Vec<u8> = Vec::from_iter(0..251).repeat(42_000)[..10 << 20].to_vec();
    broker.absent_subscriber(V5, "absent", "t", 2);
    let live = [0, 1].map(|qos| broker.subscriber(V311, &format!("live {qos}"), "t", qos));
    broker.client(V5, "p").publish(Publish::new("t", &*payload).qos(2).retain());
    for mut subscriber in live {
        assert!(subscriber.expect_one().payload == payload);
    }
    broker.kill_and_restart();
    assert!(broker.resume(V5, "absent").expect_one().payload == payload);
    assert!(broker.subscriber(V31, "late", "t", 0).expect_one().payload == payload);
}

fn the_smallest_buffers_carry_packets_of_any_size(binary: Binary) {
    let broker = binary.start_with(Config::default().template(
        r#"router-input-buffer-size="1024" router-input-extend-size="1024" use-tcp-no-delay="false"
           router-output-buffer-size="1024" router-output-extend-size="1024""#,
    ));
    let mut subscriber = broker.subscriber(V5, "s", "t", 1);
    let texts = || (0..300).map(|n| n.to_string().repeat(if n % 100 == 50 { 100_000 } else { n }));
    broker
        .client(V311, "p")
        .publish_all(texts().zip(0..).map(|(text, n)| Publish::new("t", text).qos(u8::from(n % 3 == 0))));
    subscriber.expect(texts());
}

fn huge_buffer_sizes_are_not_allocated_up_front(binary: Binary) {
    let config = Config::default().template(
        r#"router-input-buffer-size="268435456" router-output-buffer-size="268435456" max-message-size="268435455""#,
    );
    // One buffer for each of these clients would be far beyond the 4 GiB of address space.
    let broker = binary.setup().config(config).ulimit("-v 4194304").start();
    let mut clients: Vec<_> = numbered(0..100).map(|id| broker.subscriber(V311, &id, "t", 0)).collect();
    for client in &mut clients {
        client.send([vec![0x30], variable_integer(200 << 20), prefixed("unfinished")].concat());
    }
    broker.client(V5, "p").publish(Publish::new("t", "x"));
    clients.iter_mut().for_each(|client| assert_eq!(client.receive().text(), "x"));
}

on_every_binary!(
    a_message_over_the_clients_limit_is_skipped_and_holds_no_place,
    a_reason_string_never_takes_a_packet_over_the_clients_limit,
    a_packet_over_the_brokers_limit_is_refused_from_its_header,
    a_10_mib_payload_is_delivered_queued_and_retained,
    the_smallest_buffers_carry_packets_of_any_size,
    huge_buffer_sizes_are_not_allocated_up_front,
);
also_with_threads!(a_10_mib_payload_is_delivered_queued_and_retained, the_smallest_buffers_carry_packets_of_any_size);
