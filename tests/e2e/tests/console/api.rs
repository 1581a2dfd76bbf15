//! The answers and the commands.

use serde_json::{Value, json};
use spinetail_e2e::prelude::*;

use crate::start;

fn column(rows: &Value, name: &str) -> Vec<Value> {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

#[test]
fn sessions_are_searched_sorted_and_paged() {
    let (broker, console) = start(Config::default());
    for id in ["pump-1", "pump-2", "pump-3", "valve"] {
        broker.absent_subscriber(V5, id, id, 1);
    }
    broker.client(V5, "p").publish(Publish::new("pump-2", "x").qos(1));
    let query = "sessions?search=PUMP&sort=messages&descending=true&limit=2";
    let first = console.get(query);
    assert_eq!((&first["total"], &first["items"][0]["client_id"]), (&json!(3), &json!("pump-2")));
    let cursor: String = first["next"].as_str().unwrap().bytes().map(|byte| format!("%{byte:02x}")).collect();
    let second = console.get(&format!("{query}&after={cursor}"));
    let mut ids = [column(&first["items"], "client_id"), column(&second["items"], "client_id")].concat();
    ids.sort_by_key(Value::to_string);
    assert_eq!(ids, ["pump-1", "pump-2", "pump-3"]);
    assert_eq!(column(&console.get("subscriptions?limit=5&client_id=valve")["items"], "filter"), ["valve"]);
}

#[test]
fn a_queue_with_an_awkward_name_is_browsed_exported_whole_and_purged() {
    let (broker, console) = start(Config::default());
    broker.absent_subscriber(V5, "../a b&c", "t", 1);
    let mut publisher = broker.client(V5, "p");
    publisher.publish_all(numbered(0..2500).map(|number| Publish::new("t", number).qos(1)));
    publisher.publish(Publish::new("t", vec![0xff, 0]).qos(1));
    let queue = "queue=..%2Fa+b%26c%24mqtt";
    let page = console.get(&format!("messages?{queue}&limit=2"));
    assert_eq!(column(&page["items"], "payload"), [json!({ "text": "0" }), json!({ "text": "1" })]);

    let export = console.send("GET", &format!("/api/v1/export?{queue}"), "");
    let payloads = export.body.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["payload"].take());
    let expected = numbered(0..2500).map(|text| json!({ "text": text })).chain([json!({ "base64": "/wA=" })]);
    assert_eq!(Vec::from_iter(payloads), Vec::from_iter(expected));

    assert_eq!(console.get(&format!("queue?{queue}"))["messages"], 2501);
    assert_eq!(console.order(&json!({ "purge": { "queue": "../a b&c$mqtt" } })).json()["messages"], 2501);
    broker.resume(V5, "../a b&c").expect_nothing();
}

#[test]
fn a_mistake_in_a_request_is_named_and_changes_nothing() {
    let (broker, console) = start(Config::default());
    let mut client = broker.client(V5, "c");
    for (path, status, words) in [
        ("sessions?serach=x", 400, "serach"),
        ("sessions?limit=many", 400, "limit"),
        ("subscriptions?client=c", 400, "client"),
        ("status?verbose", 400, "verbose"),
        ("explain", 400, "topic"),
        ("export?queue=none", 404, "none"),
        ("nothing", 404, "openapi.json"),
        ("commands", 405, "method"),
    ] {
        console.send("GET", &format!("/api/v1/{path}"), "").expect_failure(status, words);
    }
    console.order(&json!({ "disconnect": { "client": "c" } })).expect_failure(400, "client_id");
    console.order(&json!({ "disconnect": { "client_id": "d" } })).expect_failure(404, "\"d\"");
    console.send("POST", "/api/v1/commands", "{").expect_failure(400, "JSON");
    client.ping();
}
