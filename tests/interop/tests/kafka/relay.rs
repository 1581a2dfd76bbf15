//! A TCP proxy in front of one mock broker.

use std::io::{Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;

pub(crate) struct Relay {
    pub(crate) address: SocketAddr,
    /// While this is set, all traffic is discarded, and the sockets stay open.
    pub(crate) swallows: Arc<AtomicBool>,
    pub(crate) dials: Arc<AtomicUsize>,
}

impl Relay {
    /// On the broker's own IP address, it also puts its port in the broker's metadata, so that no client gets past it.
    pub(crate) fn new(ip: &str, broker: SocketAddr) -> Self {
        let listener = TcpListener::bind((ip, 0)).unwrap();
        let relay = Self { address: listener.local_addr().unwrap(), swallows: Arc::default(), dials: Arc::default() };
        let advertised = |port: u16| [broker.ip().to_string().as_bytes(), &u32::from(port).to_be_bytes()].concat();
        let port = if relay.address.ip() == broker.ip() { relay.address.port() } else { broker.port() };
        let names = [advertised(broker.port()), advertised(port)];
        let (swallows, dials) = (Arc::clone(&relay.swallows), Arc::clone(&relay.dials));
        thread::spawn(move || {
            for client in listener.incoming().flatten() {
                dials.fetch_add(1, SeqCst);
                let Ok(server) = TcpStream::connect(broker) else { return };
                for (from, to) in [(client.try_clone().unwrap(), server.try_clone().unwrap()), (server, client)] {
                    let (swallows, names) = (Arc::clone(&swallows), names.clone());
                    thread::spawn(move || pump(from, to, &swallows, &names));
                }
            }
        });
        relay
    }
}

fn pump(mut from: TcpStream, mut to: TcpStream, swallows: &AtomicBool, [old, new]: &[Vec<u8>; 2]) {
    let (mut buffer, mut has_lost_bytes) = (vec![0; 64 << 10], false);
    while let Ok(count @ 1..) = from.read(&mut buffer) {
        if let Some(at) = buffer[..count].windows(old.len()).position(|window| window == old) {
            buffer[at..at + new.len()].copy_from_slice(new);
        }
        has_lost_bytes |= swallows.load(SeqCst);
        if !has_lost_bytes && to.write_all(&buffer[..count]).is_err() {
            break;
        }
    }
    // The other end may be gone already.
    let _ = to.shutdown(Shutdown::Both);
}
