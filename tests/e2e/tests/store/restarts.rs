//! What a crash keeps, and what goes on expiring across one.

use spinetail_e2e::prelude::*;
use spinetail_e2e::store::kill_loop;

fn a_kill_loop_loses_no_qos_1_message(binary: Binary) {
    kill_loop(binary, 1, 10);
}

fn a_kill_loop_loses_and_repeats_no_qos_2_message(binary: Binary) {
    kill_loop(binary, 2, 10);
}

fn sessions_expire_by_their_own_intervals_across_a_restart(binary: Binary) {
    let mut broker = binary.start();
    let connect = |id, seconds| Connect::new(id).expiring(seconds);
    for (id, seconds) in [("short", 3), ("long", 300)] {
        broker.connect(V5, connect(id, seconds)).subscribed("t", 1).disconnect();
    }
    broker.client(V5, "p").publish(Publish::new("t", "x").qos(1));
    broker.kill_and_restart();
    broker.let_time_pass(5);
    let (mut short, mut long) = (broker.connect(V5, connect("short", 3)), broker.connect(V5, connect("long", 300)));
    assert_eq!((short.connack().session_present, long.connack().session_present), (false, true));
    short.expect_nothing();
    long.expect(["x"]);
}

on_every_binary!(
    a_kill_loop_loses_no_qos_1_message,
    a_kill_loop_loses_and_repeats_no_qos_2_message,
    sessions_expire_by_their_own_intervals_across_a_restart,
);
also_with_threads!(a_kill_loop_loses_and_repeats_no_qos_2_message);
