//! Plays the host, and MQTT 5 clients. Each step runs until all has come to rest, so its effects are known when it ends.

use std::time::Duration;

use spinetail_sim::{
    Halt, NodeId, Observation, PipeFaults, Socket, Trace, World,
    router::{LoginVerdict, Password, Proof, Settings},
    wire::{Ack, AckKind, Connect, Decoder, Encode, Filter, Publish, ServerPacket, Subscribe, Version},
};

use crate::PASSWORD;

const REST: Duration = Duration::from_millis(100);

pub(crate) struct Client {
    socket: Socket,
    decoder: Decoder,
    unsent: Vec<u8>,
    replies: Vec<ServerPacket>,
    last_id: u16,
    pub(crate) messages: Vec<Publish>,
    /// It acknowledges no message.
    pub(crate) is_lazy: bool,
    /// It reads nothing.
    pub(crate) is_stalled: bool,
    pub(crate) is_closed: bool,
}

pub(crate) struct Rig {
    pub(crate) world: World,
    /// The router that the next steps are for.
    pub(crate) node: NodeId,
    pub(crate) clients: Vec<Client>,
    pub(crate) log: Vec<String>,
}

impl Rig {
    pub(crate) fn new(settings: Settings) -> Self {
        Self::with_seed(settings, 0)
    }

    pub(crate) fn with_seed(settings: Settings, seed: u64) -> Self {
        let mut world = World::new(seed, Trace::with_text());
        let node = world.add_node(settings);
        let mut rig = Self { world, node, clients: Vec::new(), log: Vec::new() };
        rig.start();
        rig
    }

    pub(crate) fn add_router(&mut self, settings: Settings) -> NodeId {
        self.node = self.world.add_node(settings);
        self.start();
        self.node
    }

    pub(crate) fn start(&mut self) {
        self.world.start(self.node);
        self.advance(Duration::from_secs(3));
        assert!(self.world[self.node].is_serving());
    }

    pub(crate) fn halt(&mut self, halt: Halt) {
        self.world.halt(self.node, halt);
        self.advance(Duration::from_secs(10));
        assert!(self.world[self.node].is_down());
    }

    pub(crate) fn reload(&mut self, settings: Settings) {
        self.world.note(format_args!("reload with {:?}", settings.access));
        self.world[self.node].settings = settings.clone();
        self.world.operate(self.node, |router, now| router.reconfigure(now, settings));
        self.advance(REST);
    }

    pub(crate) fn advance(&mut self, span: Duration) {
        let limit = self.world.now() + span;
        while let Some(observation) = self.world.run_until(limit).unwrap() {
            match observation {
                Observation::Stirred(socket) => {
                    self.serve(self.clients.iter().rposition(|client| client.socket == socket).unwrap());
                }
                Observation::Logged(_, event) => self.log.push(event.to_string()),
                Observation::Read { .. } => self.answer_logins(),
                _ => {}
            }
        }
    }

    fn answer_logins(&mut self) {
        self.world.operate(self.node, |router, now| {
            while let Some(login) = router.poll_login() {
                let is_right = login.proof == Proof::Password(Some(Password(PASSWORD.into())));
                let verdict = if is_right { LoginVerdict::Accepted } else { LoginVerdict::WrongPassword };
                router.handle_login(now, login, verdict);
            }
        });
    }

    fn serve(&mut self, index: usize) {
        let (client, mut bytes) = (&mut self.clients[index], Vec::new());
        if client.is_closed {
            return;
        }
        client.is_closed = !client.is_stalled && self.world.read(client.socket, &mut bytes).is_some();
        client.decoder.push(&bytes);
        while let Some(packet) = client.decoder.pop().unwrap() {
            self.world.note(format_args!("client {index} gets {packet:?}"));
            let ServerPacket::Publish(publish) = packet else {
                client.replies.push(packet);
                continue;
            };
            if publish.qos > 0 && !client.is_lazy {
                client.unsent.extend(Ack::new(AckKind::PubAck, publish.id).encode(Version::V5));
            }
            client.messages.push(publish);
        }
        if client.is_closed {
            return self.world.close(client.socket);
        }
        let taken = if client.unsent.is_empty() { 0 } else { self.world.write(client.socket, &client.unsent) };
        client.unsent.drain(..taken);
    }

    pub(crate) fn dial(&mut self) -> usize {
        self.clients.push(Client {
            socket: self.world.dial(self.node, 0, PipeFaults::default()),
            decoder: Decoder::new(Version::V5),
            unsent: Vec::new(),
            replies: Vec::new(),
            last_id: 0,
            messages: Vec::new(),
            is_lazy: false,
            is_stalled: false,
            is_closed: false,
        });
        self.clients.len() - 1
    }

    /// Gives the reason code of the answer, if there is one.
    pub(crate) fn send(&mut self, client: usize, packet: &(impl Encode + std::fmt::Debug)) -> Option<u8> {
        self.world.note(format_args!("client {client} sends {packet:?}"));
        self.clients[client].unsent.extend(packet.encode(Version::V5));
        self.serve(client);
        self.advance(REST);
        self.clients[client].replies.drain(..).next_back().map(|reply| match reply {
            ServerPacket::ConnAck(ack) => ack.reason,
            ServerPacket::Ack(ack) => ack.reason,
            ServerPacket::SubAck(ack) => ack.reasons[0],
            ServerPacket::Disconnect(disconnect) => disconnect.reason,
            other => panic!("unexpected {other:?}"),
        })
    }

    pub(crate) fn try_connect(&mut self, connect: Connect) -> Result<usize, u8> {
        let client = self.dial();
        match self.send(client, &connect).expect("a CONNACK") {
            0 => Ok(client),
            reason => Err(reason),
        }
    }

    #[track_caller]
    pub(crate) fn connect(&mut self, connect: Connect) -> usize {
        self.try_connect(connect).unwrap()
    }

    #[track_caller]
    pub(crate) fn subscriber(&mut self, connect: Connect, filter: &str) -> usize {
        let client = self.connect(connect);
        assert_eq!(self.subscribe(client, filter), 1);
        client
    }

    /// At QoS 1, which is also the code of success.
    pub(crate) fn subscribe(&mut self, client: usize, filter: &str) -> u8 {
        let id = self.next_id(client);
        self.send(client, &Subscribe::new(id, [Filter::new(filter, 1)])).expect("a SUBACK")
    }

    /// At QoS 1.
    pub(crate) fn publish(&mut self, client: usize, publish: Publish) -> u8 {
        let id = self.next_id(client);
        self.send(client, &publish.qos(1).id(id)).expect("a PUBACK")
    }

    pub(crate) fn hang_up(&mut self, client: usize) {
        self.world.abort(self.clients[client].socket);
        self.advance(REST);
    }

    /// The payloads that a client has received since this was last asked.
    pub(crate) fn received(&mut self, client: usize) -> Vec<String> {
        self.clients[client].messages.drain(..).map(|message| message.text()).collect()
    }

    #[track_caller]
    pub(crate) fn expect_logged(&self, text: &str) {
        assert!(self.log.iter().any(|line| line.contains(text)), "{text:?} is not in {:#?}", self.log);
    }

    fn next_id(&mut self, client: usize) -> u16 {
        self.clients[client].last_id += 1;
        self.clients[client].last_id
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the trace ends:\n{}", self.world.trace().tail(40));
        }
    }
}
