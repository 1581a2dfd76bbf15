//! `bench` against a real broker, and against a mock that mistreats messages.

use std::io::{Read, Write};
use std::net::{TcpListener, TcpStream};
use std::process::Command;
use std::thread;

use serde_json::Value;
use spinetail_e2e::prelude::*;

/// The exit status and the report.
fn bench(binary: Binary, port: u16, flags: &str) -> (Option<i32>, Value) {
    let line = format!("bench --json --port {port} {flags}");
    let output = Command::new(binary.path()).args(line.split(' ')).output().unwrap();
    (output.status.code(), serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}")))
}

fn a_sound_broker_gives_a_clean_run(binary: Binary) {
    let broker = binary.start();
    for (flags, audience, planned) in [
        ("--publishers 3 --topics 4 --idle-filters 50 -V 31", 1, None),
        ("--shape all --publishers 2 --subscribers 3 --qos 1 --persistent -V 311", 3, None),
        ("--publishers 3 --qos 2 --rate 500 --size 200000", 1, Some(100)),
    ] {
        let (status, report) = bench(binary, broker.address().port(), &format!("--duration 0.2 {flags}"));
        let sent = report["sent"].as_u64().unwrap();
        assert!(status == Some(0) && report["clean"] == true, "{flags}: {report}");
        assert!(sent > 0 && planned.is_none_or(|planned| sent == planned), "{flags}: {report}");
        assert_eq!(report["delivered"], sent * audience, "{flags}");
    }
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

on_every_binary!(a_sound_broker_gives_a_clean_run, loss_repeats_and_disorder_are_counted_and_fail_the_run);
