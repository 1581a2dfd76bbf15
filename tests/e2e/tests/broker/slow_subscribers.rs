//! A subscriber that stops reading stalls nobody, and loses only QoS 0 messages, past a limit, counted.

use spinetail_e2e::prelude::*;

const KIB_PER_MESSAGE: usize = 16;

fn count_for(mebibytes: usize) -> usize {
    (mebibytes << 10) / KIB_PER_MESSAGE
}

fn number_of(message: &Publish) -> usize {
    usize::from_be_bytes(*message.payload.first_chunk().unwrap())
}

/// Publishes `count` messages, all of which a subscriber that keeps reading must get.
fn flood(broker: &Broker, count: usize, qos: u8) {
    let mut fast = broker.subscriber(V311, "fast", "data", qos);
    let mut publisher = broker.client(V311, "p");
    for start in (0..count).step_by(16) {
        let numbers = start..count.min(start + 16);
        let message = |n: usize| Publish::new("data", n.to_be_bytes().repeat(KIB_PER_MESSAGE * 128)).qos(qos);
        publisher.publish_all(numbers.clone().map(message));
        numbers.for_each(|number| assert_eq!(number_of(&fast.consume()), number));
    }
    fast.disconnect();
}

fn logged_drops(lines: &[String]) -> usize {
    let count = |line: &String| line.split_once("dropped ")?.1.split(' ').next()?.parse::<usize>().ok();
    lines.iter().filter_map(count).sum()
}

/// Floods a stalled subscriber with `mebibytes`, and returns the numbers that it then reads.
fn stall(broker: &Broker, mebibytes: usize) -> Vec<usize> {
    let mut slow = broker.subscriber(V5, "slow", "data", 0).subscribed("end", 1);
    flood(broker, count_for(mebibytes), 0);
    slow.send(PingReq);
    slow.send(Publish::new("end", "").qos(1).id(1));
    slow.expect_ack(PubAck, 1);
    slow.packet_where(|packet| *packet == ServerPacket::PingResp);
    let numbers: Vec<_> = std::iter::repeat_with(|| slow.consume())
        .take_while(|message| message.topic == "data")
        .map(|message| number_of(&message))
        .collect();
    assert!(numbers.is_sorted_by(|earlier, later| earlier < later));
    let lost = count_for(mebibytes) - numbers.len();
    let counted = broker.log().wait_for(|lines| Some(logged_drops(lines)).filter(|&counted| counted >= lost));
    assert_eq!(counted, Some(lost));
    numbers
}

fn qos_0_is_dropped_and_counted_only_past_16_mib(binary: Binary) {
    let numbers = stall(&binary.start(), 48);
    assert_eq!(numbers[..count_for(15)], Vec::from_iter(0..count_for(15)));
    assert!(numbers.len() < count_for(48));
}

fn qos0_backlog_size_sets_the_limit(binary: Binary) {
    let numbers = stall(&binary.start_with(Config::default().mqtt(r#"qos0-backlog-size="1048576""#)), 15);
    assert!(numbers.len() < count_for(15));
}

fn a_slow_subscribers_pings_and_acknowledgements_pass_its_backlog(binary: Binary) {
    let broker = binary.start();
    let mut slow = broker.subscriber(V311, "slow", "data", 0);
    let mut watcher = broker.subscriber(V311, "watcher", "from slow", 1);
    flood(&broker, count_for(15), 0);
    slow.send(PingReq);
    slow.send(Publish::new("from slow", "heard").qos(1).id(1));
    watcher.expect(["heard"]);
    slow.expect_ack(PubAck, 1);
    slow.packet_where(|packet| *packet == ServerPacket::PingResp);
    assert!(slow.passed_over().len() < count_for(15), "the answers came after the whole backlog");
}

fn a_stalled_clean_session_loses_no_qos_1_message(binary: Binary) {
    let broker = binary.start();
    let mut slow = broker.subscriber(V311, "slow", "data", 1);
    flood(&broker, count_for(24), 1);
    (0..count_for(24)).for_each(|number| assert_eq!(number_of(&slow.consume()), number));
    slow.expect_nothing();
}

on_every_binary!(
    qos_0_is_dropped_and_counted_only_past_16_mib,
    qos0_backlog_size_sets_the_limit,
    a_slow_subscribers_pings_and_acknowledgements_pass_its_backlog,
    a_stalled_clean_session_loses_no_qos_1_message,
);
also_with_threads!(
    a_slow_subscribers_pings_and_acknowledgements_pass_its_backlog,
    a_stalled_clean_session_loses_no_qos_1_message,
);
