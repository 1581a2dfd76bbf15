//! Plays a script's steps on the rig.

use std::mem;
use std::time::Duration;

use spinetail_wire::AckKind::{PubAck, PubComp, PubRec, PubRel};
use spinetail_wire::{Ack, Disconnect, Encode, Unsubscribe};

use super::{MOST_TURNS, Rig};
use crate::client::Client;
use crate::script::{self, CLIENTS, DiskMode, Hello, Message, Step, pick};

const MILLISECONDS: [u64; 10] = [1, 20, 100, 500, 1000, 1100, 3000, 6000, 40_000, 700_000_000];

fn socket(index: u8) -> usize {
    usize::from(index) % CLIENTS.len()
}

impl Rig {
    pub(crate) fn play(&mut self, steps: &[Step]) {
        for step in steps {
            self.step(step);
            self.settle();
        }
    }

    /// Ends all faults, and lets every client come back and answer until it is sent no more. Says whether all of them
    /// are connected at the end.
    pub(crate) fn drain(&mut self) -> bool {
        self.play(&[Step::Disk(DiskMode::Working)]);
        (0..CLIENTS.len()).for_each(|socket| self.close(socket));
        // Long enough for failed disk work to be tried again.
        self.wait(Duration::from_secs(3));
        // An overdrawn store takes no new session until queues are emptied, or retained values deleted.
        self.serve_all() || {
            self.delete_retained_values();
            self.serve_all()
        }
    }

    fn delete_retained_values(&mut self) {
        self.play(&[Step::Connect(0, Hello { expiry: Some(0), ..Hello::default() })]);
        for topic in 0..script::TOPICS.len() as u8 {
            self.play(&[Step::Publish(0, Message { topic, retain: true, ..Message::default() })]);
        }
        self.wait(Duration::from_secs(3));
    }

    fn serve_all(&mut self) -> bool {
        for client in 0..CLIENTS.len() as u8 {
            self.play(&[Step::Connect(client, Hello { client, ..Hello::default() })]);
        }
        for _ in 0..MOST_TURNS {
            if self.clients.iter().flatten().all(|client| client.owed.is_empty()) {
                self.wait(Duration::from_secs(3));
            }
            let Some(owing) = self.clients.iter().position(|it| it.as_ref().is_some_and(|it| !it.owed.is_empty()))
            else {
                return self.clients.iter().all(|client| client.as_ref().is_some_and(|client| client.accepted));
            };
            self.play(&[Step::AnswerAll(owing as u8)]);
        }
        panic!("the deliveries have no end");
    }

    fn step(&mut self, step: &Step) {
        match *step {
            Step::Connect(index, ref hello) => self.connect(index, hello),
            Step::Open(index) => _ = self.open(index),
            Step::Publish(index, message) => self.send(index, message.packet()),
            Step::Burst(index, message, count) => {
                for id in (0..=count % 32).map(|offset| message.id.wrapping_add(offset)) {
                    self.send(index, Message { id, ..message }.packet());
                }
            }
            Step::Subscribe(index, ref subscription) => {
                let version = self.client(index).version;
                self.send(index, subscription.packet(version));
            }
            Step::Unsubscribe(index, filter) => self.send(index, Unsubscribe::new(998, &[script::filter(filter)])),
            Step::AnswerAll(index) => {
                mem::take(&mut self.client(index).owed).into_iter().for_each(|answer| self.send(index, answer));
            }
            Step::AnswerOne(index, which, fail) => {
                let owed = &mut self.client(index).owed;
                if let Some(which) = usize::from(which).checked_rem(owed.len()) {
                    let answer = owed.remove(which);
                    let failure = if matches!(answer.kind, PubAck | PubRec) { 0x80 } else { 0x92 };
                    self.send(index, answer.reason(if fail { failure } else { 0 }));
                }
            }
            Step::Ack(index, kind, id) => {
                self.send(index, Ack::new(pick(&[PubAck, PubRec, PubRel, PubComp], kind), u16::from(id % 16) + 1));
            }
            Step::Disconnect(index, with_will, expiry) => {
                let properties = Vec::from_iter(expiry.map(script::session_expiry));
                self.send(index, Disconnect { reason: if with_will { 0x04 } else { 0 }, properties });
            }
            Step::Raw(index, ref bytes) => self.client(index).send(bytes),
            Step::Split(index, piece_bytes) => self.client(index).piece_bytes = piece_bytes,
            Step::Stall(index, stalled) => {
                self.client(index).stalled = stalled;
                self.write(socket(index));
            }
            Step::EndInput(index) => {
                let client = self.client(index);
                client.unread.clear();
                client.input_ended = true;
                let connection = client.connection;
                self.router.handle_end_of_input(self.now, connection);
            }
            Step::Close(index) => self.close(socket(index)),
            Step::Wait(index) => self.wait(Duration::from_millis(pick(&MILLISECONDS, index))),
            Step::SetWall(seconds) => self.now.wall = Duration::from_secs(seconds.into()),
            Step::Disk(mode) => self.disk_mode = mode,
            Step::DiskJob(index, fail_at) => {
                if let Some(index) = usize::from(index).checked_rem(self.jobs.len()) {
                    let steps = self.jobs[index].ops.len();
                    self.run_job(index, fail_at.and_then(|step| usize::from(step).checked_rem(steps)));
                }
            }
            Step::Operate(request, one, other, ref text) => self.operate(request, one, other, text),
            Step::Crash(steps) => {
                for job in &mut self.jobs {
                    let _ = self.disk.run(&mut job.ops, Some(usize::from(steps % 8)));
                }
                self.restart().expect("a store that this release wrote");
            }
            Step::Stop => {
                self.stop();
                self.restart().expect("a store that this release wrote");
            }
        }
    }

    pub(crate) fn stop(&mut self) {
        self.router.shut_down(self.now);
        if self.disk_mode == DiskMode::Stalled {
            self.disk_mode = DiskMode::Working;
        }
        self.wait(Duration::from_secs(3));
        assert!(self.router.is_stopped(), "the router does not stop");
    }

    fn open(&mut self, index: u8) -> &mut Client {
        self.close(socket(index));
        let connection = self.router.handle_accept(self.now, 0, ([127, 0, 0, 1], 50_000).into());
        self.clients[socket(index)].insert(Client::new(connection))
    }

    fn connect(&mut self, index: u8, hello: &Hello) {
        let connect = hello.packet();
        self.open(index).declare(hello.version(), &connect);
        self.send(index, connect);
    }

    fn client(&mut self, index: u8) -> &mut Client {
        if self.clients[socket(index)].is_none() {
            self.connect(index, &Hello { client: index, version: index, ..Hello::default() });
        }
        self.clients[socket(index)].as_mut().expect("a socket that was just opened")
    }

    fn send(&mut self, index: u8, packet: impl Encode) {
        let client = self.client(index);
        client.send(&packet.encode(client.version));
    }
}
