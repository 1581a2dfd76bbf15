//! What is on the wire.

use spinetail_e2e::transports::Authority;

use crate::prelude::*;

#[test]
fn a_request_has_its_method_credentials_headers_and_json_on_one_connection() {
    let (endpoint, proxy) = (Endpoint::healthy(), Endpoint::healthy());
    let route = format!(
        r#"<routes><route name="hook" template="rest" method="PUT" url="http://{}/d/${{device}}?t=${{topic}}" user="u" password="p">
             <headers><header name="X-Account" value="is ${{account}}"/></headers></route></routes>"#,
        endpoint.address()
    );
    let config = Config::default().swiftlet("sys$forwarding", "", &route);
    let broker = TOKIO.setup().env("ALL_PROXY", format!("http://{}", proxy.address())).config(config).start();
    publish(&broker, "é \"/x?y&z/..", [r#"{"on":true}"#, "next"]);
    let requests = endpoint.await_taken(2);
    let first = &requests[0];
    assert_eq!(first.line, "PUT /d/x%3Fy%26z?t=%C3%A9%20%22%2Fx%3Fy%26z%2F..");
    let headers = ["authorization", "content-type", "x-account", "spinetail-topic"].map(|name| first.header(name));
    assert_eq!(headers, ["Basic dTpw", "application/json", "is %C3%A9%20%22", "%C3%A9%20%22/x%3Fy%26z/.."].map(Some));
    let body: serde_json::Value = serde_json::from_str(&first.body).unwrap();
    assert_eq!((body["id"].as_str(), body["device"].as_str()), (first.header("spinetail-id"), Some("x?y&z")));
    assert_eq!(body["payload"], serde_json::json!({ "on": true }));
    assert_ne!(first.header("spinetail-id"), requests[1].header("spinetail-id"));
    assert_eq!((endpoint.connections(), proxy.connections()), (1, 0));
}

#[test]
fn a_get_carries_the_message_in_its_query_and_one_that_cannot_fit_is_a_dead_letter() {
    let endpoint = Endpoint::healthy();
    let route = endpoint.route("hook", r#"method="GET" bearer-token="secret" maximum-redeliveries="0""#);
    let broker = MIO.start_with(with_routes("", &[&route]));
    publish(&broker, "t", ["x".repeat(100_000), "a b&".into()]);
    let request = &endpoint.await_taken(1)[0];
    assert_eq!((&*request.line, request.header("authorization")), ("GET /in?payload=a%20b%26", Some("Bearer secret")));
    await_status(&broker, "hook", |row| row["dead_letters"] == 1);
}

#[test]
fn parallel_requests_keep_each_topics_order() {
    let turn = AtomicUsize::new(0);
    let endpoint = Endpoint::new(move |_| Answer::Status(if turn.fetch_add(1, SeqCst) % 50 == 7 { 503 } else { 200 }));
    let broker = SMOL.start_with(with_routes("", &[&endpoint.route("hook", r#"parallel-requests="4""#)]));
    broker.client(V5, "p").publish_all((0..1000).map(|n| Publish::new(format!("t/{}", n % 40), n.to_string()).qos(1)));
    let requests = endpoint.await_taken(1000);
    for topic in 0..40 {
        let on_topic =
            requests.iter().filter(|request| request.header("spinetail-topic") == Some(&format!("t/{topic}")));
        let numbers = Vec::from_iter(on_topic.map(|request| request.body.parse::<usize>().unwrap()));
        assert_eq!(numbers, Vec::from_iter((topic..1000).step_by(40)));
    }
    assert!((2..=4).contains(&endpoint.connections()));
}

#[test]
fn tls_is_verified_and_carries_a_large_message() {
    let (authority, stranger) = (Authority::new("ours"), Authority::new("theirs"));
    let endpoint = Endpoint::secure(&authority.issue("localhost"));
    let route = |name: &str| {
        endpoint.route(name, &format!(r#"trust-store="{name}.pem""#)).replace("http://127.0.0.1", "https://localhost")
    };
    let setup = TOKIO.setup().file("ours.pem", authority.pem()).file("theirs.pem", stranger.pem());
    let broker = setup.config(with_routes("", &[&route("ours"), &route("theirs")])).start();
    let payloads = ["x".repeat(500_000), "small".into()];
    publish(&broker, "t", payloads.clone());
    assert_eq!(await_error(&broker, "theirs", "TLS failed")["messages"], 2);
    assert!(endpoint.await_bodies(2) == payloads);
}
