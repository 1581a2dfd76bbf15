//! Retained values across a partition.

use super::*;

fn retained(s: &mut Scenario) -> Vec<(String, String)> {
    let client = s.client();
    s.subscribe(client, "v/#", 1);
    s.consume(client).iter().map(|value| (value.topic.clone(), value.text())).collect()
}

#[test]
fn values_changed_at_qos_0_during_a_partition_cross_when_it_ends() {
    for silence in [Duration::ZERO, SILENTLY] {
        let (mut s, [a, b, c]) = chain();
        s.at(c).sleeper("v/#");
        let client = s.at(a).client();
        s.publish(client, Publish::new("v/changed", "old").retain());
        s.publish(client, Publish::new("v/deleted", "old").retain());
        s.advance(SECOND);
        assert_eq!(retained(s.at(c)).len(), 2);

        s.cut(b, c, silence);
        s.publish(client, Publish::new("v/changed", "new").retain());
        s.publish(client, Publish::new("v/deleted", "").retain());
        s.advance(2 * MINUTE);
        s.mend(b, c);
        s.advance(20 * SECOND);
        assert_eq!(retained(s.at(c)), [("v/changed".into(), "new".into())]);
    }
}

#[test]
fn of_two_values_set_during_a_partition_the_later_wins_everywhere() {
    let (mut s, [a, b, c]) = chain();
    s.cut(a, b, Duration::ZERO);
    for (router, text) in [(c, "earlier"), (a, "later")] {
        s.at(router).sleeper("v/#");
        let client = s.client();
        assert_eq!(s.publish(client, Publish::new("v/1", text).qos(1).retain()), Some(0));
    }
    s.mend(a, b);
    s.advance(MINUTE);
    for router in [a, c] {
        assert_eq!(retained(s.at(router)), [("v/1".into(), "later".into())]);
    }
}

#[test]
fn a_qos_0_value_that_its_own_router_cannot_keep_is_not_kept_by_another() {
    let (mut s, [a, b]) = network([router("a", &["b"]), router("b", &[])]);
    s.at(b).sleeper("v/#");
    let client = s.at(a).client();
    s.disk().faults.failed_write = 1.0;
    s.publish(client, Publish::new("w", "starts a write").retain());
    s.advance(3 * SECOND);
    s.publish(client, Publish::new("v/1", "refused").retain());
    s.advance(SECOND);
    s.disk().faults.failed_write = 0.0;
    s.advance(2 * MINUTE);
    assert_eq!((s.stats().counters.refused, retained(&mut s)), (1, vec![]));
    assert_eq!((s.at(b).stats().counters.arrived, retained(&mut s)), (1, vec![]));
}
