//! Listings are whole, in order and searchable, as tables and as plain arrays.

use std::io::{BufRead, BufReader};

use crate::prelude::*;

/// More than the broker puts on two pages.
const MANY: usize = 2100;

fn an_idle_broker_lists_nothing(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    for command in "connections sessions subscriptions links routes bridges forwarders retained".split(' ') {
        assert_eq!(shell.text(&[command, "--json"]), "[]\n", "{command}");
        assert_eq!(shell.text(&[command]).lines().count(), 1, "{command}");
    }
}

fn clients_are_listed_with_their_sessions_subscriptions_and_queues(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    broker.persistent(V311, "pump").subscribed("t", 1).subscribed("cmd/#", 2).disconnect();
    let mut panel = broker.subscriber(V5, "Panel", "t", 0);
    publish(&broker, "t", numbered(0..3));
    (0..3).for_each(|_| drop(panel.receive()));

    let connections = shell.json(&["connections"]);
    assert_eq!(column(&connections, "client_id"), ["Panel"]);
    assert_eq!(connections[0]["address"], panel.socket().local_addr().unwrap().to_string());
    assert_eq!(connections[0]["sent"]["total"], 3);
    assert_eq!(cells(&shell.text(&["connections"]), "Panel")[4], "MQTT 5");

    let sessions = shell.json(&["sessions"]);
    assert_eq!(column(&sessions, "client_id"), ["Panel", "pump"]);
    assert_has(&sessions[1], json!({"connected": false, "persistent": true, "messages": 3, "filters": ["cmd/#", "t"]}));
    let table = shell.text(&["sessions"]);
    let row = cells(&table, "pump");
    assert_eq!([row[2], &row[3][..4], row[5], row[7]], ["persistent", "away", "3", "cmd/#, t"]);
    assert_eq!(column(&shell.json(&["sessions", "pAN"]), "client_id"), ["Panel"]);

    let subscriptions = shell.json(&["subscriptions", "--client", "pump"]);
    assert_eq!(column(&subscriptions, "filter"), ["cmd/#", "t"]);
    assert_eq!(column(&subscriptions, "qos"), [2, 1]);
    assert_eq!(subscriptions[1]["matched"]["total"], 3);

    let queues = shell.json(&["queues", "p"]);
    assert_eq!(column(&queues, "name"), ["pump$mqtt", "tmp$Panel"]);
    assert_eq!(column(&queues, "messages"), [3, 0]);
    assert_eq!(cells(&shell.text(&["queues"]), "pump$mqtt")[1..3], ["3".into(), format!("{} B", queues[0]["bytes"])]);
    assert_eq!(column(&shell.json(&["queues", "--top", "messages", "--limit", "1"]), "name"), ["pump$mqtt"]);
    assert_eq!(shell.answering("", &["queues", "--top", "rate"]).status.code(), Some(2));
}

fn an_id_that_looks_like_one_in_an_account_spoils_no_listing(binary: Binary) {
    let users = r##"<groups><group name="all"><topic-grants><topic-grant name="#"/></topic-grants></group></groups>
                    <users><user name="member" password="secret" group="all" account="acme"/>
                           <user name="outsider" password="secret" group="all"/></users>"##;
    let config = Config::default().swiftlet("sys$authentication", r#"authentication-enabled="true""#, users);
    let broker =
        binary.start_with(config.swiftlet("sys$accounts", "", r#"<accounts><account name="acme"/></accounts>"#));
    let _clients = [("member", "c"), ("outsider", "acme/c"), ("outsider", "z")]
        .map(|(user, id)| broker.connect(V5, Connect::new(id).login(user, "secret")).subscribed("acme/t", 0));
    let sessions = Shell::new(binary, &broker).json(&["sessions"]);
    assert_eq!(column(&sessions, "client_id"), ["acme/c", "acme/c", "z"]);
    assert_eq!(sessions[2]["filters"], json!(["acme/t"]));
}

fn lists_of_several_pages_are_whole_and_in_order(binary: Binary) {
    let broker =
        binary.start_with(Config::default().swiftlet("sys$store", "", r#"<transaction-log force-sync="false"/>"#));
    let shell = Shell::new(binary, &broker);
    let names = Vec::from_iter((0..MANY).map(|number| format!("n/{number:04}")));
    let mut publisher = broker.client(V5, "p");
    publisher.publish_all(names.iter().rev().map(|name| Publish::new(name, name.as_str()).retain()));
    publisher.disconnect();
    names.iter().rev().for_each(|name| broker.absent_subscriber(V311, name, &format!("to/{name}"), 1));

    assert_eq!(column(&shell.json(&["retained"]), "topic"), names);
    assert_eq!(column(&shell.json(&["retained", "n/+", "--limit", "1001"]), "topic"), names[..1001]);
    assert_eq!(column(&shell.json(&["retained", "N/209"]), "topic"), names[2090..]);
    assert_eq!(shell.text(&["retained"]).lines().count(), 1 + MANY);
    let sessions = shell.json(&["sessions"]);
    assert_eq!(column(&sessions, "client_id"), names);
    assert_eq!(column(&sessions, "filters"), Vec::from_iter(names.iter().map(|name| json!([format!("to/{name}")]))));
    assert_eq!(column(&shell.json(&["queues", "$mqtt"]), "name").len(), MANY);
    assert_eq!(column(&shell.json(&["sessions", "--top", "age", "--limit", "1500"]), "client_id").len(), 1500);

    // As `head` does.
    let mut listing = shell.command(&["retained", "--json"]).spawn().unwrap();
    assert_eq!(BufReader::new(listing.stdout.take().unwrap()).lines().next().unwrap().unwrap(), "[");
    let output = listing.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

fn browsing_goes_on_where_it_ended_and_takes_nothing(binary: Binary) {
    let broker = binary.start();
    let shell = Shell::new(binary, &broker);
    broker.absent_subscriber(V5, "s", "t", 1);
    publish(&broker, "t", numbered(0..25));
    let payloads =
        |table: &str| Vec::from_iter(table.lines().skip(1).map(|row| row.rsplit(' ').next().unwrap().to_owned()));

    let first = shell.answering("", &["browse", "s$mqtt"]);
    assert_eq!(payloads(str::from_utf8(&first.stdout).unwrap()), Vec::from_iter(numbered(0..20)));
    let hint = String::from_utf8(first.stderr).unwrap();
    let from = hint.trim().strip_prefix("For more, give --from ").unwrap();
    assert_eq!(payloads(&shell.text(&["browse", "s$mqtt", "--from", from])), Vec::from_iter(numbered(20..25)));
    assert_eq!(column(&shell.json(&["browse", "s$mqtt", "--limit", "1"]), "payload"), [json!({"text": "0"})]);
    broker.resume(V5, "s").expect(numbered(0..25));
}

on_every_binary!(
    an_idle_broker_lists_nothing,
    clients_are_listed_with_their_sessions_subscriptions_and_queues,
    an_id_that_looks_like_one_in_an_account_spoils_no_listing,
    lists_of_several_pages_are_whole_and_in_order,
    browsing_goes_on_where_it_ended_and_takes_nothing,
);
also_with_threads!(clients_are_listed_with_their_sessions_subscriptions_and_queues);
