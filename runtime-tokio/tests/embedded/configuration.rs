//! What the builder takes, and what it says about mistakes.

use std::{fs, process::Command, time::Duration};

use spinetail::{Broker, Fault, ReasonCode};

use crate::{ANY_PORT, PATIENCE, in_memory, next, reason};

#[tokio::test]
async fn without_a_listener_no_port_is_open() {
    let broker = in_memory().start().await.unwrap();
    assert_eq!((broker.listeners(), broker.local_addr()), (&[][..], None));
}

#[tokio::test]
async fn each_mistake_is_named_at_the_start() {
    let directory = tempfile::tempdir().unwrap();
    let running = Broker::in_directory(directory.path()).listen(ANY_PORT).start().await.unwrap();
    for (builder, expected) in [
        (Broker::in_directory(directory.path()), "is in use"),
        (in_memory().listen(running.local_addr().unwrap()), "cannot listen on 127.0.0.1:"),
        (Broker::in_memory(64), "a store of 64 bytes in memory is too small"),
        (in_memory().xml("<router nmae='a'/>"), r#"line 1: <router> has no attribute "nmae""#),
        (in_memory().config_file(directory.path().join("absent.xml")), "absent.xml: cannot read the file"),
        (in_memory().threads(0), "cannot serve with 0 threads"),
        (in_memory().grant("#"), "grants restrict nobody"),
        (in_memory().authenticator(|_| true), "no user has any rights"),
        (in_memory().user("a", "b").grant("a/#/b"), r#"cannot grant "a/#/b": not an MQTT filter"#),
        (in_memory().user("a", "b").user("a", "c"), "there is one of that name already"),
        (in_memory().user("a", ""), "give it a password"),
        (in_memory().settings(|settings| settings.name = "a/b".into()), "cannot be a router's name"),
        (in_memory().settings(|settings| settings.listeners.push(Default::default())), "settings cannot add"),
    ] {
        let error = builder.start().await.unwrap_err().to_string();
        assert!(error.contains(expected), "{error}");
    }
}

#[tokio::test]
async fn a_client_in_the_process_is_held_to_the_first_listeners_packet_size() {
    let builder = in_memory().listen(ANY_PORT).settings(|settings| settings.listeners[0].max_packet_bytes = 1000);
    let broker = builder.start().await.unwrap();
    let publisher = broker.publisher().await.unwrap();
    assert!(matches!(publisher.publish("a", [0; 1000]).await.unwrap_err().fault, Fault::Invalid(_)));
    publisher.publish("a", [0; 900]).await.unwrap();
}

#[tokio::test]
async fn two_brokers_in_one_process_share_nothing_until_they_are_linked() {
    let router = |name, links| {
        let mqtt = r#"<swiftlet name="sys$mqtt"><listeners><listener name="mqtt" port="0"/></listeners></swiftlet>"#;
        in_memory()
            .xml(format!(r#"<router name="{name}">{mqtt}<swiftlet name="sys$routing">{links}</swiftlet></router>"#))
    };
    let hub = router("hub", r#"<listeners><listener name="links" port="0"/></listeners>"#.to_owned());
    let hub = hub.start().await.unwrap();
    let port = hub.listeners().iter().find(|listener| listener.is_for_links).unwrap().address.port();
    assert_ne!(port, hub.local_addr().unwrap().port());
    let mut subscriber = hub.subscribe("from").await.unwrap();

    let stranger = in_memory().start().await.unwrap();
    stranger.publisher().await.unwrap().publish("from", "stranger").await.unwrap();
    let connector = format!(r#"<connectors><connector name="up" hostname="127.0.0.1" port="{port}"/></connectors>"#);
    let edge = router("edge", connector).start().await.unwrap();
    let publisher = edge.publisher().await.unwrap();
    // The edge sends nothing until it has heard of the hub's interest.
    let repeat = async {
        loop {
            publisher.publish("from", "edge").await.unwrap();
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    };
    tokio::select! {
        first = next(&mut subscriber) => assert_eq!(first, "edge"),
        _ = tokio::time::timeout(PATIENCE, repeat) => unreachable!("the subscriber gives up first"),
    }
}

#[tokio::test]
async fn the_reload_command_reads_the_file_again_and_keeps_what_the_code_has_added() {
    let directory = tempfile::tempdir().unwrap();
    let (file, data) = (directory.path().join("routerconfig.xml"), directory.path().join("data"));
    let write = |password: &str| {
        let users = format!(r#"<users><user name="filed" password="{password}"/></users>"#);
        let swiftlet =
            format!(r#"<swiftlet name="sys$authentication" authentication-enabled="true">{users}</swiftlet>"#);
        fs::write(&file, format!("<router>{swiftlet}</router>")).unwrap();
    };
    write("old");
    let builder = Broker::in_directory(&data).config_file(&file).listen(ANY_PORT).user("coded", "secret").grant("#");
    let broker = builder.start().await.unwrap();
    let mut coded = broker.client().login("coded", "secret").subscribe("a").await.unwrap();
    let mut filed = broker.client().login("filed", "old").subscribe("a").await.unwrap();

    write("new");
    let reload = Command::new(env!("CARGO_BIN_EXE_spinetail")).args(["reload", "--data-dir"]).arg(&data).output();
    assert!(reload.as_ref().unwrap().status.success(), "{reload:?}");
    assert_eq!(reason(filed.receive().await), ReasonCode::ADMINISTRATIVE_ACTION);
    broker.client().login("filed", "new").publisher().await.unwrap().publish("a", "still here").await.unwrap();
    assert_eq!(next(&mut coded).await, "still here");
}

#[tokio::test]
async fn an_operators_commands_see_the_clients_in_the_process() {
    let directory = tempfile::tempdir().unwrap();
    let broker = Broker::in_directory(directory.path()).start().await.unwrap();
    let _subscriber = broker.client().id("insider").subscribe("a").await.unwrap();
    let ask = |command| {
        let mut program = Command::new(env!("CARGO_BIN_EXE_spinetail"));
        let output = program.args([command, "--json", "--data-dir"]).arg(directory.path()).output().unwrap();
        assert!(output.status.success(), "{output:?}");
        String::from_utf8(output.stdout).unwrap()
    };
    ask("status");
    let connections = ask("connections");
    assert!(connections.contains("insider") && connections.contains("(in process)"), "{connections}");
}
