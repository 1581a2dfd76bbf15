//! A broker on loopback that answers by a rule, and tells the test what it has heard.

use std::{
    io::{self, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use spinetail_host::config::Connection;

/// It detects hangs, and says nothing about speed.
pub(crate) const PATIENCE: Duration = Duration::from_secs(30);
pub(crate) const CLOSED: u8 = 0;
pub(crate) const CONNECT: u8 = 1;
pub(crate) const PUBLISH: u8 = 3;
pub(crate) const PUBACK: u8 = 4;
pub(crate) const PUBREC: u8 = 5;
pub(crate) const PUBREL: u8 = 6;
pub(crate) const PUBCOMP: u8 = 7;
pub(crate) const SUBSCRIBE: u8 = 8;
pub(crate) const PINGREQ: u8 = 12;
pub(crate) const DISCONNECT: u8 = 14;

#[derive(Clone, Debug, Default)]
pub(crate) struct Heard {
    /// Connections count from 0.
    pub(crate) connection: usize,
    pub(crate) kind: u8,
    pub(crate) qos: u8,
    pub(crate) body: Vec<u8>,
    pub(crate) is_v5: bool,
}

impl Heard {
    pub(crate) fn id(&self) -> [u8; 2] {
        let at = if self.kind == PUBLISH { 2 + usize::from(self.body[1]) } else { 0 };
        [self.body[at], self.body[at + 1]]
    }

    /// What a broker with no limits would say. `None` closes the connection.
    pub(crate) fn usual(&self) -> Option<Vec<u8>> {
        let ack = |first: u8| [&[first, 2][..], &self.id()].concat();
        Some(match (self.kind, self.qos) {
            (CONNECT, _) if self.is_v5 => vec![0x20, 3, 0, 0, 0],
            (CONNECT, _) => vec![0x20, 2, 0, 0],
            (PUBLISH, 1) => ack(0x40),
            (PUBLISH, 2) => ack(0x50),
            (PUBREL, _) => ack(0x70),
            (SUBSCRIBE, _) => [&[0x90, 4][..], &self.id(), &[0, self.body[self.body.len() - 1]]].concat(),
            (PINGREQ, _) => vec![0xD0, 0],
            (DISCONNECT, _) => return None,
            _ => Vec::new(),
        })
    }

    /// The usual answer, and `more` behind it.
    pub(crate) fn usual_and(&self, more: &[u8]) -> Option<Vec<u8>> {
        Some([&self.usual()?, more].concat())
    }
}

pub(crate) struct Mock {
    port: u16,
    heard: mpsc::Receiver<Heard>,
}

impl Mock {
    pub(crate) fn new(rule: impl Fn(&Heard) -> Option<Vec<u8>> + Send + Sync + 'static) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (port, rule, (sender, heard)) = (listener.local_addr().unwrap().port(), Arc::new(rule), mpsc::channel());
        thread::spawn(move || {
            for (connection, socket) in listener.incoming().enumerate() {
                let (rule, sender, socket) = (rule.clone(), sender.clone(), socket.unwrap());
                thread::spawn(move || {
                    let (mut input, mut heard) = (BufReader::new(&socket), Heard { connection, ..Heard::default() });
                    while read(&mut input, &mut heard).is_ok()
                        && sender.send(heard.clone()).is_ok()
                        && rule(&heard).is_some_and(|answer| (&socket).write_all(&answer).is_ok())
                    {}
                    drop(socket);
                    sender.send(Heard { kind: CLOSED, ..heard })
                });
            }
        });
        Self { port, heard }
    }

    pub(crate) fn connection(&self) -> Connection {
        Connection { host: "127.0.0.1".into(), port: self.port, delivery_timeout: PATIENCE, ..Connection::default() }
    }

    /// The next packet of this kind.
    pub(crate) fn next(&self, kind: u8) -> Heard {
        self.until(kind).pop().unwrap()
    }

    /// All packets up to and with the next of this kind.
    pub(crate) fn until(&self, kind: u8) -> Vec<Heard> {
        let mut all = Vec::new();
        while all.last().is_none_or(|last: &Heard| last.kind != kind) {
            all.push(self.heard.recv_timeout(PATIENCE).expect("a packet"));
        }
        all
    }

    pub(crate) fn kinds_until(&self, kind: u8) -> Vec<u8> {
        self.until(kind).iter().map(|heard| heard.kind).collect()
    }
}

fn read(input: &mut BufReader<&TcpStream>, heard: &mut Heard) -> io::Result<()> {
    let mut byte = || input.bytes().next().unwrap_or(Err(io::ErrorKind::UnexpectedEof.into()));
    let (first, mut length) = (byte()?, 0);
    for shift in [0, 7, 14, 21] {
        let digit = byte()?;
        length |= usize::from(digit & 0x7F) << shift;
        if digit < 0x80 {
            break;
        }
    }
    (heard.kind, heard.qos, heard.body) = (first >> 4, first >> 1 & 3, vec![0; length]);
    input.read_exact(&mut heard.body)?;
    heard.is_v5 |= heard.kind == CONNECT && heard.body.starts_with(b"\0\x04MQTT\x05");
    Ok(())
}
