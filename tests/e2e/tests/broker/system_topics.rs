//! The `$SYS` topics, as a dashboard reads them.

use spinetail_e2e::prelude::*;

fn a_dashboard_gets_the_present_value_and_then_its_changes(binary: Binary) {
    let broker = binary.start();
    let mut dashboard = broker.subscriber(V311, "dashboard", "$SYS/broker/clients/connected", 1);
    let first = dashboard.receive();
    assert_eq!((first.text(), first.retain, first.qos), ("1".into(), true, 0));
    let _other = broker.client(V5, "other");
    let change = dashboard.receive();
    assert_eq!((change.text(), change.retain), ("2".into(), false));
}

fn a_client_cannot_forge_a_value(binary: Binary) {
    let broker = binary.start();
    let forged = || Publish::new("$SYS/broker/version", "forged").qos(1).retain();
    assert_eq!(broker.client(V5, "forger").try_publish(forged()), 0x87);
    broker.client(V311, "forger").publish(forged());
    let version = broker.subscriber(V5, "dashboard", "$SYS/broker/version", 1).expect_one().text();
    assert!(version.starts_with("spinetail version "), "{version}");
}

on_every_binary!(a_dashboard_gets_the_present_value_and_then_its_changes, a_client_cannot_forge_a_value);
