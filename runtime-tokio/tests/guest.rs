//! A broker leaves the process as it found it. This is a program of one test, so that nothing else changes the counts.
#![cfg(target_os = "linux")]

use std::{
    fs,
    future::poll_fn,
    io::Read,
    net::{TcpListener, TcpStream},
    panic,
    path::Path,
    pin::pin,
    sync::atomic::{AtomicBool, Ordering},
    task::Poll,
    time::{Duration, Instant},
};

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use spinetail::{Broker, Builder};

const PATIENCE: Duration = Duration::from_secs(60);

static HOOK_HAS_RUN: AtomicBool = AtomicBool::new(false);

fn count(folder: &str) -> usize {
    fs::read_dir(Path::new("/proc/self").join(folder)).unwrap().count()
}

/// The signals that have a handler, up to those that the C library keeps for its threads.
fn caught_signals() -> u32 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let mask = status.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
    u64::from_str_radix(mask.trim(), 16).unwrap() as u32 & (u32::MAX >> 1)
}

/// The kernel lists a thread for a moment after it has ended.
fn await_threads(expected: usize) {
    let start = Instant::now();
    while count("task") != expected {
        assert!(start.elapsed() < PATIENCE, "{} threads in place of {expected}", count("task"));
        std::thread::sleep(Duration::from_millis(1));
    }
}

/// With every kind of thread: event loops, disk, control, passwords, host names, a dialler and a forwarder.
fn busy(directory: &Path, peer: &TcpListener) -> Builder {
    let port = peer.local_addr().unwrap().port();
    let xml = format!(
        r#"<router name="guest">
          <swiftlet name="sys$mqtt"><listeners><listener name="mqtt" port="0" bindaddress="127.0.0.1">
            <host-access-list><host-access-entry name="localhost"/></host-access-list>
          </listener></listeners></swiftlet>
          <swiftlet name="sys$routing">
            <connectors><connector name="up" hostname="127.0.0.1" port="{port}"/></connectors>
          </swiftlet>
          <swiftlet name="sys$forwarding">
            <white-list><address name="127.0.0.1"/></white-list>
            <routes><route name="hook" template="rest" url="http://127.0.0.1:{port}/" topic-filter="unused"/></routes>
          </swiftlet>
        </router>"#
    );
    Broker::in_directory(directory).xml(xml).threads(2).authenticator(|_| true).grant("#")
}

#[tokio::test]
async fn many_brokers_come_and_go_and_leave_nothing_behind() {
    panic::set_hook(Box::new(|panic| {
        HOOK_HAS_RUN.store(true, Ordering::Relaxed);
        eprintln!("{panic}");
    }));
    let limit = Rlimit { current: Some(512), ..getrlimit(Resource::Nofile) };
    setrlimit(Resource::Nofile, limit).unwrap();
    let (directory, peer) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (threads, descriptors, signals) = (count("task"), count("fd"), caught_signals());

    for round in 0..12 {
        let (broker, other) = (busy(directory.path(), &peer), Broker::in_memory(1 << 20));
        let (broker, other) = (broker.start().await.unwrap(), other.start().await.unwrap());
        assert_eq!((caught_signals(), getrlimit(Resource::Nofile)), (signals, limit));
        let address = broker.local_addr().unwrap();
        // A start that fails has to clean up too.
        Broker::in_memory(1 << 20).listen(address).start().await.unwrap_err();

        let (mut socket, link) = (TcpStream::connect(address).unwrap(), peer.accept().unwrap());
        drop(link);
        let (mut subscriber, publisher) = (broker.subscribe("a").await.unwrap(), broker.publisher().await.unwrap());
        publisher.publish("a", "b").await.unwrap();
        subscriber.receive().await.unwrap();
        let stopper = broker.stopper();
        match round % 3 {
            0 => broker.shut_down().await.unwrap(),
            1 => drop(broker),
            _ => {
                stopper.stop();
                broker.stopped().await.unwrap();
            }
        }
        other.publisher().await.unwrap().publish("a", "b").await.unwrap();
        drop(other);
        assert_eq!(socket.read(&mut [0]).unwrap_or(0), 0);
        drop(socket);

        // The subscriber, the publisher and the stopper are still held.
        assert_eq!(count("fd"), descriptors, "in round {round}");
        await_threads(threads);
    }

    let mut cancelled = Box::pin(busy(directory.path(), &peer).start());
    let _ = poll_fn(|context| Poll::Ready(pin!(&mut cancelled).poll(context))).await;
    drop(cancelled);
    await_threads(threads);
    assert_eq!(count("fd"), descriptors);

    assert!(!tracing::dispatcher::has_been_set());
    assert!(!HOOK_HAS_RUN.load(Ordering::Relaxed), "a thread has panicked");
    panic::catch_unwind(|| panic!("on purpose")).unwrap_err();
    assert!(HOOK_HAS_RUN.load(Ordering::Relaxed));
}
