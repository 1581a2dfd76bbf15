//! `bench` against a real broker, and against a mock that mistreats messages.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::{Command, Stdio};
use std::thread;

use serde_json::Value;
use spinetail_e2e::network::{Plan, pair};
use spinetail_e2e::prelude::*;
use spinetail_e2e::store::eventually;

fn command(binary: Binary, port: u16, flags: &str) -> Command {
    let mut command = Command::new(binary.path());
    command.args(format!("bench --json --host 127.0.0.1 --port {port} {flags}").split(' '));
    command
}

/// The exit status and the report.
fn bench(binary: Binary, port: u16, flags: &str) -> (Option<i32>, Value) {
    let output = command(binary, port, flags).output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
}

fn listing(binary: Binary, broker: &Broker, name: &str) -> Vec<Value> {
    let output = Command::new(binary.path()).args([name, "--json", "--data-dir"]).arg(broker.data_dir()).output();
    serde_json::from_slice(&output.unwrap().stdout).unwrap()
}

fn a_sound_broker_gives_a_clean_run(binary: Binary) {
    let broker = binary.start();
    for (flags, audience, planned) in [
        ("--publishers 3 --topics 4 --idle-filters 50 -V 31", 1, None),
        ("--shape all --publishers 2 --subscribers 3 --qos 1 --persistent -V 311", 3, None),
        ("--publishers 3 --qos 2 --rate 500 --size 200000", 1, Some(100)),
    ] {
        let (status, report) = bench(binary, broker.address().port(), &format!("--duration 0.2 --timeout 60 {flags}"));
        let sent = report["sent"].as_u64().unwrap();
        assert!(status == Some(0) && report["clean"] == true, "{flags}: {report}");
        assert!(sent > 0 && planned.is_none_or(|planned| sent == planned), "{flags}: {report}");
        assert_eq!(report["delivered"], sent * audience, "{flags}");
    }
}

fn every_shape_delivers_the_messages_that_it_was_told_to_send(binary: Binary) {
    let broker = binary.start();
    for (flags, delivered) in [
        ("--publishers 2 --messages 300 --size 0", 600),
        ("--publishers 2 --messages 2 --size 3000000 --qos 1", 4),
        ("--publishers 2 --messages 300 --topics 7 --properties 3 --aliases 5 --qos 1", 600),
        ("--shape shared --publishers 3 --subscribers 4 --messages 200 --qos 1", 600),
        ("--messages 50 --rate 1000 --idle-clients 20 --visitors 20 --handshakes 3", 50),
        ("--shape all --subscribers 2 --messages 300 --qos 2 --persistent --late -V 311", 600),
        ("--publishers 3 --topics 40 --qos 1 --retain --late", 120),
    ] {
        let (status, report) = bench(binary, broker.address().port(), &format!("--timeout 60 {flags}"));
        assert!(status == Some(0) && report["delivered"] == delivered, "{flags}: {report}");
        let has_latency = !flags.contains("--late") && !flags.contains("--size 0");
        assert_eq!(report["latency_us"].is_object(), has_latency, "{flags}: {report}");
    }
    let (status, report) = bench(binary, broker.address().port(), "--timeout 60 --messages 100 --churn 1000");
    assert!(status == Some(0) && report["churned"].as_u64() > Some(0), "{report}");
}

fn sessions_and_retained_values_are_cleared_unless_they_are_to_be_kept(binary: Binary) {
    for (flag, found) in
        [("", "0 sessions, 0 waiting messages, 0 retained"), (" --keep", "5 sessions, 0 waiting messages, 4 retained")]
    {
        let mut broker = binary.start();
        let flags = format!("--timeout 60 --persistent --visitors 3 --retain --topics 4 --messages 8 --qos 1{flag}");
        assert_eq!(bench(binary, broker.address().port(), &flags).0, Some(0));
        // `bench` does not wait for the broker to read its last acknowledgements.
        eventually(|| listing(binary, &broker, "connections").first().map_or(Ok(()), |open| Err(open.to_string())));
        broker.stop();
        let output = Command::new(binary.path()).args(["store", "verify"]).arg(broker.data_dir()).output().unwrap();
        assert!(String::from_utf8_lossy(&output.stdout).contains(found), "{output:?}");
    }
}

fn a_backlog_waits_between_two_steps_until_it_is_told_to_go_on(binary: Binary) {
    let broker = binary.start();
    let flags = "--timeout 60 --step --late --persistent --qos 1 --publishers 2 --messages 100";
    let mut child =
        command(binary, broker.address().port(), flags).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut report = || serde_json::from_str::<Value>(&lines.next().unwrap().unwrap()).unwrap();
    for phase in ["connect", "send", "receive"] {
        assert_eq!(report()["phase"], phase);
        if phase == "send" {
            let queues = listing(binary, &broker, "queues");
            assert_eq!(queues.iter().map(|queue| queue["messages"].as_u64().unwrap()).sum::<u64>(), 200);
        }
        writeln!(child.stdin.as_ref().unwrap()).unwrap();
    }
    assert_eq!(report()["delivered"], 200);
    assert!(child.wait().unwrap().success());
}

fn subscribers_that_no_route_reaches_are_reported_before_anything_is_sent(binary: Binary) {
    let [one, other] = [binary.start(), binary.start()];
    let flags = format!("--publishers 2 --timeout 6 --subscriber-ports {}", other.address().port());
    let output = command(binary, one.address().port(), &flags).output().unwrap();
    let said = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(1) && said.contains("2 subscribers hear nothing"), "{output:?}");
}

fn messages_are_followed_from_one_broker_to_another(binary: Binary) {
    let (site, _proxy, hub) = pair(Plan::new("site", binary), Plan::new("hub", binary));
    let flags =
        format!("--publishers 3 --messages 100 --qos 1 --timeout 60 --subscriber-ports {}", hub.address().port());
    let (status, report) = bench(binary, site.address().port(), &flags);
    assert!(status == Some(0) && report["delivered"] == 300 && report["phase_seconds"]["route"].is_f64(), "{report}");
}

fn flags_that_contradict_each_other_are_refused_before_any_connection(binary: Binary) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    for (flags, advice) in [
        ("--subscribers 2", "give --shape all"),
        ("--size 5 --shape all", "only for pairs"),
        ("--aliases 1 -V 311", "need -V 5"),
        ("--late --qos 1", "needs --persistent or --retain"),
        ("--late --persistent", "needs --qos 1 or 2"),
        ("--late --retain --qos 1 --messages 3", "give --topics"),
        ("--publishers 1000000 --topics 11", "at most"),
        ("--prefix a/#", "--prefix"),
    ] {
        let output = command(binary, listener.local_addr().unwrap().port(), flags).output().unwrap();
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(1) && said.contains(advice), "{flags}: {output:?}");
    }
    listener.set_nonblocking(true).unwrap();
    assert!(listener.accept().is_err());
}

/// One packet of less than 128 bytes.
fn packet(socket: &mut TcpStream) -> Vec<u8> {
    let mut bytes = vec![0; 2];
    socket.read_exact(&mut bytes).unwrap();
    bytes.resize(2 + usize::from(bytes[1]), 0);
    socket.read_exact(&mut bytes[2..]).unwrap();
    bytes
}

/// Takes ten messages from a publisher, and gives the subscriber those in `order`. Both stay connected.
fn mock(listener: &TcpListener, order: &[usize]) -> [TcpStream; 2] {
    let [mut publisher, mut subscriber] = [(); 2].map(|()| listener.accept().unwrap().0);
    for socket in [&mut publisher, &mut subscriber] {
        packet(socket);
        socket.write_all(&[0x20, 2, 0, 0]).unwrap();
    }
    let subscribe = packet(&mut subscriber);
    subscriber.write_all(&[0x90, 3, subscribe[2], subscribe[3], 0]).unwrap();
    let messages = [(); 10].map(|()| packet(&mut publisher));
    subscriber.write_all(&Vec::from_iter(order.iter().flat_map(|&at| messages[at].clone()))).unwrap();
    [publisher, subscriber]
}

fn loss_repeats_and_disorder_are_counted_and_fail_the_run(binary: Binary) {
    for (order, faults) in [
        (&[0, 1, 4, 5, 6, 7, 8][..], [3, 0, 0]),
        (&[0, 1, 1, 2, 3, 4, 5, 6, 7, 8, 9], [0, 1, 0]),
        (&[0, 4, 2, 1, 3, 5, 6, 7, 8, 9], [0, 0, 3]),
    ] {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let port = listener.local_addr().unwrap().port();
        let broker = thread::spawn(move || mock(&listener, order));
        let (status, report) = bench(binary, port, "-V 311 --rate 100 --duration 0.1 --timeout 3");
        broker.join().unwrap();
        assert!(status == Some(1) && report["clean"] == false && report["sent"] == 10, "{report}");
        assert_eq!(["lost", "duplicated", "reordered"].map(|name| report[name].as_u64().unwrap()), faults);
    }
}

on_every_binary!(
    a_sound_broker_gives_a_clean_run,
    every_shape_delivers_the_messages_that_it_was_told_to_send,
    sessions_and_retained_values_are_cleared_unless_they_are_to_be_kept,
    a_backlog_waits_between_two_steps_until_it_is_told_to_go_on,
    subscribers_that_no_route_reaches_are_reported_before_anything_is_sent,
    messages_are_followed_from_one_broker_to_another,
    flags_that_contradict_each_other_are_refused_before_any_connection,
    loss_repeats_and_disorder_are_counted_and_fail_the_run
);
