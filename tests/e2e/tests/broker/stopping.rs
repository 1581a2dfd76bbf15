//! SIGTERM and Ctrl-C.

use spinetail_e2e::prelude::*;

fn a_signal_closes_clients_saves_everything_and_exits_with_success(binary: Binary) {
    for signal in [Signal::TERM, Signal::INT] {
        let mut broker = binary.start();
        broker.absent_subscriber(V311, "watcher", "will", 1);
        let mut old = broker.persistent(V311, "old").subscribed("t", 1);
        let mut new = broker.connect(V5, Connect::new("new").will(Will::new("will", "gone").qos(1)));
        new.publish(Publish::new("t", "done").qos(1));
        old.consume();
        old.publish(Publish::new("state", "last").retain());

        broker.process().signal(signal);
        for mut client in [old, new] {
            client.expect_closed(0x8b);
        }
        broker.process().expect_success();

        broker.restart();
        broker.resume(V311, "old").expect_nothing();
        broker.resume(V311, "watcher").expect(["gone"]);
        broker.subscriber(V5, "late", "state", 0).expect(["last"]);
        assert_eq!(broker.log().matching(&["WARN"]), [""; 0]);
    }
}

fn clients_that_do_not_read_or_speak_cannot_hold_up_a_stop(binary: Binary) {
    let mut broker = binary.start_with(Config::default().template(r#"reject-disconnect-delay="1000""#));
    let _silent = broker.open(V311);
    let _stalled = broker.subscriber(V5, "stalled", "t", 0);
    broker.client(V311, "p").publish_all(vec![Publish::new("t", vec![0; 1 << 20]); 12]);
    broker.stop();
}

fn a_signal_straight_after_the_start_is_a_clean_stop(binary: Binary) {
    binary.start().stop();
}

on_every_binary!(
    a_signal_closes_clients_saves_everything_and_exits_with_success,
    clients_that_do_not_read_or_speak_cannot_hold_up_a_stop,
    a_signal_straight_after_the_start_is_a_clean_stop,
);
also_with_threads!(a_signal_closes_clients_saves_everything_and_exits_with_success);
