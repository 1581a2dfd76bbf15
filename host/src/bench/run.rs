//! The phases of a run, and the clearing up after it.

use std::{
    mem,
    time::{Duration, Instant},
};

use super::{
    Brokers, Extent, Pace, Phase, Plan, Shape, Tally,
    fleet::{Errand, Fleet},
    plan::{Role, due_at, due_by},
};
use crate::client::{self, Client, Fault, Message, QoS, Session};

const LONGEST_TURN: Duration = Duration::from_millis(100);
const PROBE_INTERVAL: Duration = Duration::from_millis(20);

/// Is told now and then what share of the phase is done, and the number of deliveries.
type Show<'a> = &'a mut dyn FnMut(f64, u64);

/// Tells when the broker has let nothing happen for too long.
struct Patience {
    timeout: Duration,
    progress: u64,
    since: Instant,
}

impl Patience {
    fn is_over(&mut self, progress: u64) -> bool {
        if mem::replace(&mut self.progress, progress) != progress {
            self.since = Instant::now();
        }
        self.since.elapsed() > self.timeout
    }
}

pub(crate) struct Run<'a> {
    brokers: &'a Brokers,
    plan: &'a Plan,
    fleet: Fleet<'a>,
    /// How many subscriptions the churner has asked for.
    churn_begun: u64,
}

impl<'a> Run<'a> {
    pub(crate) fn new(brokers: &'a Brokers, plan: &'a Plan) -> Result<Self, Fault> {
        Ok(Self { brokers, plan, fleet: Fleet::new(brokers, plan)?, churn_begun: 0 })
    }

    pub(crate) fn phases(&self) -> Vec<Phase> {
        let route = self.brokers.are_several().then_some(Phase::Route);
        let receive = self.plan.is_late.then_some(Phase::Receive);
        [Some(Phase::Connect), route, Some(Phase::Send), receive].into_iter().flatten().collect()
    }

    /// Gives the time that the phase took.
    pub(crate) fn perform(&mut self, phase: Phase, show: Show<'_>) -> Result<Duration, Fault> {
        self.fleet.start = Instant::now();
        match phase {
            Phase::Connect => self.connect(show)?,
            Phase::Route => self.route(show)?,
            Phase::Send => self.send(show)?,
            Phase::Receive => self.receive(show)?,
        }
        Ok(self.fleet.start.elapsed())
    }

    pub(crate) fn tally(&self) -> Tally {
        Tally { lost: self.fleet.ledger.outstanding(), ..self.fleet.ledger.tally.clone() }
    }

    /// Disconnects, and has the brokers forget any sessions and retained values unless they are to be kept.
    pub(crate) fn close(mut self) -> Result<(), client::Error> {
        for mut member in mem::take(&mut self.fleet.members).into_iter().flatten() {
            member.peer.protocol.disconnect(&mut member.socket.out);
            member.socket.close();
        }
        let plan = self.plan;
        for client in (0..plan.clients()).filter(|&client| !plan.is_kept && self.fleet.was_accepted[client]) {
            let has_retained = plan.is_retained && client < plan.publishers;
            if !has_retained && !plan.is_persistent {
                continue;
            }
            let clean = Session { client_id: Some(self.fleet.client_id(client)), ..Session::default() };
            let mut cleaner = Client::connect(self.brokers.of(plan, client), &clean)?;
            if has_retained {
                for topic in self.fleet.source.topics_of(client).iter().take(self.fleet.ledger.sent_by(client) as usize)
                {
                    cleaner.send(&Message::new(topic, "").qos(plan.qos.min(QoS::AtLeastOnce)).retain(true))?;
                }
            }
            cleaner.disconnect()?;
        }
        Ok(())
    }

    fn patience(&self) -> Patience {
        Patience { timeout: self.brokers.publishers[0].delivery_timeout, progress: 0, since: Instant::now() }
    }

    fn connect(&mut self, show: Show<'_>) -> Result<(), Fault> {
        let plan = self.plan;
        let errands = (0..plan.clients()).filter_map(|client| match plan.role(client).0 {
            Role::Subscriber if plan.is_late && plan.is_retained => None,
            Role::Subscriber if plan.is_late => Some((client, Errand::Visit)),
            Role::Visitor => Some((client, Errand::Visit)),
            _ => Some((client, Errand::Stay)),
        });
        self.admit(errands, &mut |client| show(client as f64 / plan.clients() as f64, 0))
    }

    /// Starts the errands, a few at a time, and waits for all who come or go.
    fn admit(
        &mut self,
        errands: impl IntoIterator<Item = (usize, Errand)>,
        show: &mut dyn FnMut(usize),
    ) -> Result<(), Fault> {
        let (mut errands, mut patience) = (errands.into_iter(), self.patience());
        loop {
            while self.fleet.in_transit < self.plan.handshakes_at_once
                && let Some((client, errand)) = errands.next()
            {
                self.fleet.join(client, errand)?;
                show(client);
            }
            if self.fleet.in_transit == 0 {
                return Ok(());
            }
            self.fleet.turn(LONGEST_TURN)?;
            if patience.is_over(self.fleet.steps + self.fleet.ledger.tally.delivered) {
                return Err(Fault::Timeout(patience.timeout));
            }
        }
    }

    /// A subscription takes time to be known at other brokers, and until then messages are rightly dropped.
    fn route(&mut self, show: Show<'_>) -> Result<(), Fault> {
        let wanted = if self.plan.shape == Shape::Shared { 1 } else { self.plan.subscribers };
        let (mut patience, mut next) = (self.patience(), Duration::ZERO);
        while self.fleet.probed < wanted {
            let fleet = &mut self.fleet;
            if fleet.start.elapsed() >= next {
                next = fleet.start.elapsed() + PROBE_INTERVAL;
                show(fleet.probed as f64 / wanted as f64, 0);
                for publisher in self.plan.all(Role::Publisher) {
                    let Some(member) = &mut fleet.members[publisher] else { continue };
                    fleet.source.probe(publisher, &mut member.peer, &mut member.socket.out)?;
                    fleet.agenda.add(publisher);
                }
            }
            fleet.turn(PROBE_INTERVAL)?;
            if patience.is_over(fleet.probed as u64) {
                let missing = wanted - fleet.probed;
                return Err(Fault::Invalid(format!("{missing} subscribers hear nothing; check the brokers' links")));
            }
        }
        Ok(())
    }

    fn send(&mut self, show: Show<'_>) -> Result<(), Fault> {
        let (plan, mut patience) = (self.plan, self.patience());
        let (mut due, mut shown) = (0, Duration::ZERO);
        self.fleet.is_sending = true;
        plan.all(Role::Publisher).for_each(|publisher| self.fleet.agenda.add(publisher));
        let unsent = loop {
            let now = self.fleet.start.elapsed();
            let Tally { sent, delivered, .. } = self.fleet.ledger.tally;
            let unsent = plan.owed(now).saturating_sub(sent);
            let (done, is_in_time) = match plan.extent {
                Extent::Time(end) => (now.div_duration_f64(end), now < end),
                Extent::Messages(_) => {
                    let is_paced = matches!(plan.pace, Pace::Rate(_));
                    (sent as f64 / plan.owed(now) as f64, is_paced && plan.due(now) < plan.owed(now))
                }
            };
            if is_in_time {
                patience.since = self.fleet.start + now;
            } else if (unsent == 0 && self.is_settled()) || patience.is_over(sent + delivered) {
                break unsent;
            }
            for place in (due..plan.due(now)).take(plan.publishers) {
                self.fleet.agenda.add((place % plan.publishers as u64) as usize);
            }
            due = plan.due(now);
            if done < 1.0 {
                self.churn(now)?;
            }
            if now >= shown + LONGEST_TURN {
                shown = now;
                show(done, delivered);
            }
            // The system rounds a wait up to milliseconds, which would count as latency, so the last is spent polling.
            let pause = match (plan.pace, plan.extent) {
                (Pace::Rate(rate), _) if is_in_time => due_at(rate, due).saturating_sub(now),
                (_, Extent::Time(end)) if is_in_time => end - now,
                _ => LONGEST_TURN,
            };
            self.fleet.turn(Duration::from_millis(pause.min(LONGEST_TURN).as_millis() as u64))?;
        };
        self.fleet.is_sending = false;
        let churner = self.fleet.members[plan.all(Role::Churner)].iter().flatten();
        let (churned, unacknowledged) = (churner.map(|member| member.peer.unsubscribed).sum(), self.unacknowledged());
        let tally = &mut self.fleet.ledger.tally;
        (tally.unsent, tally.churned, tally.unacknowledged) = (unsent, churned, unacknowledged);
        if plan.is_late {
            // With nobody connected, the broker can be restarted between the phases.
            (0..plan.clients()).for_each(|client| self.fleet.leave(client));
            self.admit([], &mut |_| {})?;
        }
        Ok(())
    }

    fn churn(&mut self, now: Duration) -> Result<(), Fault> {
        let Some(rate) = self.plan.churn else { return Ok(()) };
        let churner = self.plan.all(Role::Churner).start;
        let Some(member) = &mut self.fleet.members[churner] else { return Ok(()) };
        while self.churn_begun < due_by(rate, now) && member.peer.has_room() {
            member.peer.churn(&self.plan.churned_filter(self.churn_begun), &mut member.socket.out)?;
            self.churn_begun += 1;
            self.fleet.agenda.add(churner);
        }
        Ok(())
    }

    fn unacknowledged(&self) -> u64 {
        let members = &self.fleet.members[..self.plan.all(Role::Churner).end];
        members.iter().flatten().map(|member| member.peer.unacknowledged() as u64).sum()
    }

    fn is_settled(&self) -> bool {
        (self.plan.is_late || self.fleet.ledger.outstanding() == 0) && self.unacknowledged() == 0
    }

    fn receive(&mut self, show: Show<'_>) -> Result<(), Fault> {
        let errand = if self.plan.is_retained { Errand::Stay } else { Errand::Resume };
        self.admit(self.plan.all(Role::Subscriber).map(|client| (client, errand)), &mut |_| {})?;
        let mut patience = self.patience();
        while let (left @ 1.., delivered) = (self.fleet.ledger.outstanding(), self.fleet.ledger.tally.delivered)
            && !patience.is_over(delivered)
        {
            show(delivered as f64 / (delivered + left) as f64, delivered);
            self.fleet.turn(LONGEST_TURN)?;
        }
        // Sends the last acknowledgements.
        self.fleet.turn(Duration::ZERO)
    }
}
