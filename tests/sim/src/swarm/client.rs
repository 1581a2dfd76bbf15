//! What a simulated client decides to do, and when: connect, publish, subscribe, stall, leave.

use std::time::Duration;

use spinetail_core::SessionTimeout;
use spinetail_wire::{Connect, Disconnect, PingReq, Property, ServerPacket, Version, Will};

use super::{
    Goal,
    plan::{LONGEST_WAIT, Profile},
    session::{Link, Session, properties},
    stage::{Alarm, Mode, Stage},
};
use crate::{
    NodeId, Socket,
    model::{Content, FILTERS, GROUPS, SMALLEST_PAYLOAD, TOPICS, Terms, WILL_TOPIC},
    peer::Peer,
    random::Random,
    trace::{Violation, require},
};

pub(super) struct Client {
    index: usize,
    node: NodeId,
    profile: Profile,
    mode: Mode,
    session: Session,
    link: Option<Link>,
    /// It has sent DISCONNECT, and waits for the router to close.
    leaving: bool,
    stalled: bool,
    acks_planned: bool,
    /// It cannot know what the router holds for it, so it must start a new session.
    must_wipe: bool,
    /// Alarms from before the last change of connection or mode are void.
    epoch: u32,
    retry: Duration,
    /// The connections in a row that were not accepted.
    unaccepted: u32,
    random: Random,
}

impl Client {
    pub(super) fn new(index: usize, node: NodeId, profile: Profile, random: Random) -> Self {
        Self {
            index,
            node,
            profile,
            mode: Mode::Away,
            session: Session::new(index),
            link: None,
            leaving: false,
            stalled: false,
            acks_planned: false,
            must_wipe: false,
            epoch: 0,
            retry: Duration::ZERO,
            unaccepted: 0,
            random,
        }
    }

    pub(super) fn holds(&self, socket: Socket) -> bool {
        self.link.as_ref().is_some_and(|link| link.peer.socket == socket)
    }

    /// Whether it has done all that its mode asks for.
    pub(super) fn is_settled(&self) -> bool {
        match &self.link {
            Some(link) => !self.leaving && self.session.is_settled(link),
            None => self.mode == Mode::Away,
        }
    }

    pub(super) fn publish(&mut self, stage: &mut Stage, content: Content) {
        self.session.backlog.push_back(content);
        self.send_waiting(stage);
    }

    pub(super) fn set_mode(&mut self, stage: &mut Stage, mode: Mode) -> Result<(), Violation> {
        self.mode = mode;
        self.new_epoch();
        match (mode, self.link.is_some()) {
            (Mode::Away, true) if stage.healthy => self.say_goodbye(stage),
            (Mode::Away, true) => self.hang_up(stage),
            (Mode::Away, false) => {}
            (_, true) => self.set_link_alarms(stage),
            (_, false) => self.set_alarm(stage, Duration::ZERO, Alarm::Connect),
        }
        self.serve(stage)
    }

    fn new_epoch(&mut self) {
        self.epoch += 1;
        (self.stalled, self.acks_planned) = (false, false);
    }

    fn set_alarm(&self, stage: &mut Stage, after: Duration, alarm: Alarm) {
        stage.set_alarm(after, alarm, self.index, self.epoch);
    }

    fn set_link_alarms(&mut self, stage: &mut Stage) {
        if self.profile.keep_alive > 0 {
            self.set_alarm(stage, Duration::from_secs(1), Alarm::Ping);
        }
        if self.mode == Mode::Storm {
            let after = self.random.up_to(stage.plan.pace);
            self.set_alarm(stage, after, Alarm::Act);
        }
    }

    pub(super) fn handle_alarm(&mut self, stage: &mut Stage, alarm: Alarm, epoch: u32) -> Result<(), Violation> {
        match (alarm, &mut self.link) {
            _ if epoch != self.epoch => {}
            (Alarm::Connect, None) => self.connect(stage),
            (Alarm::Read, _) => {
                self.stalled = false;
                self.serve(stage)?;
            }
            _ if self.leaving => {}
            (Alarm::Act, _) => self.act(stage),
            (Alarm::Acknowledge, Some(link)) => {
                self.acks_planned = false;
                for _ in 0..self.random.within(1..=link.acks.len().max(1)).min(link.acks.len()) {
                    let last = if self.profile.shuffles_acks { link.acks.len() - 1 } else { 0 };
                    link.send_ack(stage, self.random.within(0..=last));
                }
                self.send_waiting(stage);
            }
            (Alarm::Ping, Some(link)) => {
                link.peer.send(&mut stage.world, &PingReq);
                self.set_alarm(stage, Duration::from_secs(self.profile.keep_alive.into()), Alarm::Ping);
            }
            _ => {}
        }
        Ok(())
    }

    /// Its socket may have bytes, room or an ending.
    pub(super) fn serve(&mut self, stage: &mut Stage) -> Result<(), Violation> {
        let Some(link) = &mut self.link else { return Ok(()) };
        link.peer.flush(&mut stage.world);
        if self.stalled {
            return Ok(());
        }
        link.peer.read(&mut stage.world);
        while let Some(packet) = link.peer.receive(&mut stage.world)?.filter(|_| !self.leaving) {
            if packet != ServerPacket::PingResp {
                stage.last_traffic = stage.world.now();
            }
            self.session.handle(stage, link, &self.profile, packet)?;
        }
        if link.peer.ended {
            require!(self.leaving || !stage.healthy, "the router closed on c{} long after the last fault", self.index);
            stage.world.close(link.peer.socket);
            self.forget_link(stage, self.leaving);
        }
        self.send_waiting(stage);
        Ok(())
    }

    fn send_waiting(&mut self, stage: &mut Stage) {
        let Some(link) = self.link.as_mut().filter(|link| link.accepted && !self.leaving) else { return };
        self.unaccepted = 0;
        self.session.publish(stage, link, &self.profile);
        if self.mode != Mode::Storm || self.profile.ack_delay.is_zero() && !self.profile.shuffles_acks {
            (0..link.acks.len()).for_each(|_| link.send_ack(stage, 0));
        } else if !link.acks.is_empty() && !std::mem::replace(&mut self.acks_planned, true) {
            let after = self.random.up_to(self.profile.ack_delay);
            self.set_alarm(stage, after, Alarm::Acknowledge);
        }
    }

    fn connect(&mut self, stage: &mut Stage) {
        if !stage.world[self.node].is_serving() {
            self.retry = (self.retry * 2).clamp(Duration::from_micros(200), Duration::from_millis(200));
            return self.set_alarm(stage, self.retry, Alarm::Connect);
        }
        // A router with a full disk may refuse for as long as that lasts.
        self.unaccepted += 1;
        if self.unaccepted.is_multiple_of(50) {
            return self.set_alarm(stage, Duration::from_millis(200), Alarm::Connect);
        }
        self.retry = Duration::ZERO;
        let (version, name) = (self.profile.version, format!("c{}", self.index));
        let (expiry_seconds, terms) = self.choose_terms(stage);
        let socket = stage.world.dial(self.node, 0, stage.plan.pipes);
        stage.model.connect(self.index, socket.pipe(), terms);
        let mut connect = Connect::new(&name)
            .clean(terms.clean_start)
            .keep_alive(self.profile.keep_alive)
            .with(Property::SessionExpiry(expiry_seconds))
            .with(Property::ReceiveMaximum(self.profile.receive_maximum));
        if self.mode == Mode::Storm && self.random.chance(stage.plan.habits.will) {
            let content = self.choose_content(stage);
            let length = content.length.clamp(SMALLEST_PAYLOAD, 3000);
            let content = Content { topic: WILL_TOPIC, length, ..content };
            let will = stage.model.compose(self.index, content, Some(socket.pipe()));
            let will = stage.model.message(will);
            let (qos, retain, properties) = (content.qos, content.retain, properties(will));
            let will = Will { topic: WILL_TOPIC.into(), payload: will.payload(), qos, retain, properties };
            connect = connect.will(will.with(Property::WillDelay(terms.will_delay.as_secs() as u32)));
        }
        let link = self.link.insert(Link::new(Peer::new(name, socket, version), terms.clean_start));
        link.peer.send(&mut stage.world, &connect);
        self.set_link_alarms(stage);
    }

    /// The Session Expiry to ask for, and what the CONNECT then means.
    fn choose_terms(&mut self, stage: &Stage) -> (u32, Terms) {
        let v5 = self.profile.version == Version::V5;
        let wipe = self.mode == Mode::Storm && !self.profile.steady && self.random.chance(stage.plan.habits.wipe);
        // MQTT 5 can also resume a session for one last connection.
        let last_use = wipe && v5 && !self.must_wipe && self.profile.expiry_seconds > 0 && self.random.chance(0.3);
        let clean_start = !last_use && (wipe || self.must_wipe || self.profile.expiry_seconds == 0);
        let seconds = if last_use || clean_start && !v5 { 0 } else { self.profile.expiry_seconds };
        self.must_wipe = last_use;
        let asked = match seconds {
            0 => Duration::ZERO,
            _ if seconds == u32::MAX || !v5 => Duration::MAX,
            _ => Duration::from_secs(seconds.into()),
        };
        let keeps = match stage.plan.settings.session_timeout {
            SessionTimeout::After(most) => asked.min(most),
            _ => asked,
        };
        let will_delay = Duration::from_secs(if v5 { self.random.pick(&[0, 0, 1, 3]) } else { 0 });
        (seconds, Terms { clean_start, keeps, will_delay })
    }

    fn choose_content(&mut self, stage: &Stage) -> Content {
        let (habits, random, v5) = (&stage.plan.habits, &mut self.random, self.profile.version == Version::V5);
        let shared = random.chance(habits.shared);
        let retain = !shared && random.chance(habits.retain);
        let most = random.pick(&[habits.largest_payload, habits.largest_payload / 4, 40]).max(SMALLEST_PAYLOAD);
        Content {
            topic: if shared { random.pick(&GROUPS).1 } else { random.pick(&TOPICS) },
            qos: random.pick(&habits.qos),
            retain,
            length: if retain && random.chance(0.2) { 0 } else { random.within(SMALLEST_PAYLOAD..=most) },
            expiry_seconds: (v5 && random.chance(habits.expiry)).then(|| random.pick(&[1, 3, 1_000_000])),
            correlated: v5 && random.chance(0.2),
        }
    }

    fn act(&mut self, stage: &mut Stage) {
        let Some(link) = &mut self.link else { return };
        let habits = &stage.plan.habits;
        let rest = if self.random.chance(habits.doze) { LONGEST_WAIT } else { stage.plan.pace };
        let mut next = self.random.up_to(rest);
        if !link.accepted || !self.session.backlog.is_empty() {
            // It is kept waiting, which is no action. It may lose patience.
            if self.random.chance(habits.leave / 4.0) {
                return self.hang_up(stage);
            }
            self.retry = (self.retry * 2).clamp(stage.plan.pace / 4, Duration::from_millis(200));
            next = self.retry;
        } else {
            // A router with a full disk may refuse for as long as that lasts.
            self.unaccepted += 1;
            if self.unaccepted.is_multiple_of(50) {
                return self.set_alarm(stage, Duration::from_millis(200), Alarm::Connect);
            }
            self.retry = Duration::ZERO;
            stage.actions += 1;
            if self.random.chance(habits.leave) {
                return if self.random.chance(0.4) { self.say_goodbye(stage) } else { self.hang_up(stage) };
            } else if self.random.chance(habits.stall) && !std::mem::replace(&mut self.stalled, true) {
                let after = self.random.up_to(LONGEST_WAIT.min(stage.plan.pace * 50));
                self.set_alarm(stage, after, Alarm::Read);
            } else if !self.profile.steady && self.random.chance(habits.resubscribe) {
                let (group, _, group_qos) = self.random.pick(&GROUPS);
                let plain = (self.random.pick(&FILTERS), self.random.pick(&[0, 1, 2]));
                let (filter, qos) = if self.random.chance(habits.shared) { (group, group_qos) } else { plain };
                self.session.request(stage, link, &[(filter, self.random.chance(0.6).then_some(qos))]);
            } else {
                for _ in 0..self.random.pick(&[1, 1, 1, 2, 5]) {
                    let content = self.choose_content(stage);
                    self.publish(stage, content);
                }
            }
        }
        self.set_alarm(stage, next, Alarm::Act);
    }

    fn say_goodbye(&mut self, stage: &mut Stage) {
        let Some(link) = &mut self.link else { return };
        let with_will = self.mode == Mode::Storm && self.profile.version == Version::V5 && self.random.chance(0.2);
        link.peer.send(&mut stage.world, &Disconnect::new(if with_will { 0x04 } else { 0 }));
        if !with_will {
            stage.model.goodbye(link.peer.socket.pipe(), link.peer.sent_bytes);
        }
        self.leaving = true;
    }

    /// Drops the connection without a word.
    fn hang_up(&mut self, stage: &mut Stage) {
        let Some(link) = &self.link else { return };
        let socket = link.peer.socket;
        match self.random.within(0..=3) {
            0 => stage.world.abort(socket),
            1 => stage.world.close(socket),
            2 => stage.world.finish(socket),
            _ => {
                stage.coverage.reach(Goal::HalfOpen);
                stage.world.sever(socket, LONGEST_WAIT);
            }
        }
        self.forget_link(stage, true);
    }

    fn forget_link(&mut self, stage: &mut Stage, by_choice: bool) {
        let Some(link) = self.link.take() else { return };
        stage.world.note(format_args!("c{} leaves pipe {}", self.index, link.peer.socket.pipe()));
        if !link.accepted {
            // A CONNECT that arrived after the next one would take the session from it.
            stage.world.abort(link.peer.socket);
            self.must_wipe |= link.clean_start || stage.model.may_have_expired(self.index);
        }
        self.leaving = false;
        self.new_epoch();
        stage.last_traffic = stage.world.now();
        let away = match self.mode {
            Mode::Away => return,
            Mode::Storm if by_choice && self.random.chance(stage.plan.habits.doze * 4.0) => LONGEST_WAIT,
            Mode::Storm if by_choice => LONGEST_WAIT.min(stage.plan.pace * self.profile.absence),
            Mode::Storm | Mode::Calm => stage.plan.pace,
        };
        let after = self.random.up_to(away);
        self.set_alarm(stage, after, Alarm::Connect);
    }
}
