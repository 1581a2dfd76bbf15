//! Who gets in, and what a caller may cost.

use std::fs;
use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use spinetail_e2e::prelude::*;
use spinetail_e2e::transports::{Authority, socket};

use crate::http::{Console, command, exchange};
use crate::{TOKIO, start, with_console};

const HEALTH: &str = "GET /healthz HTTP/1.0\r\n\r\n";

#[test]
fn every_described_path_but_health_needs_a_token_and_the_read_only_one_gets_no_command_or_payload() {
    let (broker, admin) = start(Config::default());
    let callers = [admin.with_token(""), admin.with_token(&admin.token[1..]), Console::of(&broker, &["--read-only"])];
    let (mut open, mut for_admin) = (Vec::new(), Vec::new());
    for (path, methods) in admin.get("openapi.json")["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let statuses = callers.each_ref().map(|caller| caller.send(&method.to_uppercase(), path, "").status);
            let roles = operation["security"].as_array().unwrap().len();
            match (roles, statuses) {
                (0, [200, 200, 200]) => open.push(path.clone()),
                (1, [401, 401, 403]) => for_admin.push(path.trim_start_matches("/api/v1/").to_owned()),
                (2, [401, 401, 200 | 400]) if method == "get" => {}
                _ => panic!("{method} {path} is for {roles} roles, and answers {statuses:?}"),
            }
        }
    }
    open.sort();
    for_admin.sort();
    assert_eq!(open, ["/healthz", "/readyz"]);
    assert_eq!(for_admin, ["commands", "export", "messages", "reload", "retained", "topics"]);
}

#[test]
fn a_token_counts_only_in_its_header_and_no_other_origin_is_allowed() {
    let (_broker, console) = start(Config::default());
    let token = &console.token;
    let cookie = format!("Cookie: token={token}\r\nHost: rebound.example\r\n");
    console.raw("GET", &format!("/api/v1/status?token={token}"), &cookie, "").expect_failure(401, "Bearer");
    let foreign = "Origin: http://other.example\r\nAccess-Control-Request-Method: POST\r\n";
    for (method, path, status) in [("OPTIONS", "/api/v1/commands", 405), ("GET", "/", 200), ("GET", "/../x", 404)] {
        let reply = console.raw(method, path, foreign, "");
        assert_eq!(reply.status, status);
        assert!(!reply.head.contains("access-control-") && !reply.head.contains("set-cookie"), "{}", reply.head);
        for part in ["default-src 'none'", "frame-ancestors 'none'", "nosniff", "no-store"] {
            assert!(reply.head.contains(part), "{}", reply.head);
        }
    }
}

#[test]
fn tokens_are_private_stay_out_of_the_log_and_last_until_their_file_is_removed() {
    let mut broker = TOKIO.setup().config(with_console(Config::default())).args(&["--log-level", "trace"]).start();
    let [admin, reader] = [&[][..], &["--read-only"]].map(|options| Console::of(&broker, options));
    let files = ["admin", "read-only"].map(|role| broker.data_dir().join(format!("console-{role}.token")));
    for (file, console) in files.iter().zip([&admin, &reader]) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
        assert_eq!(fs::read_to_string(file).unwrap().trim(), console.token);
    }
    assert_eq!(command(&broker, &["console", "--token"]).log().expect(&[]), admin.token);
    assert_eq!([&admin, &reader].map(|console| console.get("login")["admin"].clone()), [true, false]);
    broker.stop();
    assert_eq!([&admin, &reader].map(|console| broker.log().matching(&[&console.token]).len()), [0, 0]);

    fs::remove_file(&files[0]).unwrap();
    broker.restart();
    let renewed = Console::of(&broker, &[]);
    let statuses =
        [&renewed, &admin, &reader].map(|old| renewed.with_token(&old.token).send("GET", "/metrics", "").status);
    assert_eq!(statuses, [200, 401, 200]);
}

#[test]
fn idle_sockets_make_room_for_the_operator() {
    let (_broker, console) = start(Config::default());
    let mut idle: Vec<_> = (0..100).map(|_| socket(console.address)).collect();
    assert_eq!(console.get("status")["name"], "test");
    assert_eq!(idle[0].read(&mut [0]).unwrap(), 0);
}

#[test]
fn a_request_that_never_ends_is_cut_off() {
    let (_broker, console) = start(Config::default());
    let mut stream = socket(console.address);
    assert!(exchange(&mut stream, "GET /healthz HTTP/1.1\r\nHost: x\r\n").is_none());
    assert_eq!(stream.read(&mut [0]).unwrap(), 0);
}

#[test]
fn an_oversized_command_is_refused() {
    let (_broker, console) = start(Config::default());
    let command = |bytes| json!({ "purge": { "queue": "q".repeat(bytes) } });
    assert_eq!(console.order(&command(70_000)).status, 404);
    // Just past the limit, so that all of it is read and no reset can overtake the answer.
    console.order(&command((256 << 10) + 1 - command(0).to_string().len())).expect_failure(413, "limit");
}

#[test]
fn a_reload_applies_the_access_list_and_the_certificate_and_says_that_a_new_port_needs_a_restart() {
    let xml = |port: u16, host: &str| {
        let attributes = format!(r#"port="{port}" certificate="console.crt" private-key="console.key""#);
        let hosts = format!(r#"<host-access-list><host-access-entry name="{host}"/></host-access-list>"#);
        Config::default().swiftlet("sys$mgmt", &attributes, &hosts)
    };
    let (old, new, setup) = (Authority::new("old"), Authority::new("new"), TOKIO.setup().config(xml(0, "127.0.0.1")));
    old.issue("console").write(setup.dir(), "console");
    let broker = setup.start();
    broker.log().expect(&["console at https://127.0.0.1:"]);
    let address = Console::of(&broker, &[]).address;
    let health = |issuer: &Authority| exchange(issuer.connect(socket(address), None), HEALTH).map(|reply| reply.status);
    let reload = |config: Config, words| {
        fs::write(broker.setup().dir().join("routerconfig.xml"), config.to_string()).unwrap();
        command(&broker, &["reload"]).log().expect(words);
    };
    assert_eq!([health(&old), health(&new)], [Some(200), None]);

    new.issue("console").write(broker.setup().dir(), "console");
    reload(xml(0, "127.0.0.1"), &["certificates of the console"]);
    assert_eq!([health(&old), health(&new)], [None, Some(200)]);
    reload(xml(1, "127.0.0.1"), &["sys$mgmt", "restart"]);
    assert_eq!(health(&new), Some(200));
    reload(xml(0, "192.0.2.1"), &["host access list", "console"]);
    assert_eq!(health(&new), None);
}
