//! Takes requests in, keeps those that need more turns or the disk, and gives each exactly one answer.

use alloc::{boxed::Box, collections::VecDeque, format, vec::Vec};
use core::{mem, time::Duration};

use super::{
    Answer, Done, Inspector, Query, Refusal, Reply, Request, Ticket, browse::Browse, clients, commands, explain,
    listing::Walk, queues, replay::Replay, topics,
};
use crate::{
    broker::{Broker, Parts},
    clock::Time,
    journal::Batch,
};

/// Of walks, of browses and of replays, each.
const MAX_JOBS: usize = 32;
/// How long an answer may wait for the disk.
const PATIENCE: Duration = Duration::from_secs(15);
/// How long the answer to a replay waits for its end.
const REPLAY_PATIENCE: Duration = Duration::from_secs(3);

/// How a request has begun.
#[derive(Debug)]
pub(super) enum Begun {
    Answered(Answer),
    Walking(Box<dyn Walk>),
    Browsing(Browse),
    Replaying(Replay),
    /// It is done, once that is synced.
    Stored(Done),
}

#[derive(Debug)]
struct Waiting<T> {
    ticket: Ticket,
    until: Time,
    job: T,
}

#[derive(Debug, Default)]
pub(crate) struct Desk {
    last: Ticket,
    walks: VecDeque<(Ticket, Box<dyn Walk>)>,
    browses: Vec<Waiting<Browse>>,
    /// With the request that each has yet to answer.
    replays: Vec<(Option<Waiting<()>>, Replay)>,
    unsynced: Vec<Waiting<(Batch, Done)>>,
    pub(crate) answers: VecDeque<(Ticket, Reply)>,
}

impl Desk {
    #[inline]
    fn is_idle(&self) -> bool {
        self.walks.is_empty() && self.browses.is_empty() && self.replays.is_empty() && self.unsynced.is_empty()
    }

    /// When [`advance`] will have something to do.
    #[inline]
    pub(crate) fn deadline(&self, parts: &Parts) -> Option<Time> {
        if self.is_idle() {
            return None;
        }
        let now = parts.now();
        let browses = self.browses.iter().map(|it| if it.job.is_ready(parts) { now } else { it.until });
        let replays =
            self.replays.iter().flat_map(|(asked, replay)| [asked.as_ref().map(|it| it.until), replay.deadline(parts)]);
        let unsynced = self.unsynced.iter().map(|it| it.until);
        browses.chain(replays.flatten()).chain(unsynced).chain(self.walks.front().map(|_| now)).min()
    }

    fn await_sync(&mut self, parts: &mut Parts, ticket: Ticket, done: Done) {
        self.unsynced.push(Waiting { ticket, until: parts.now() + PATIENCE, job: (parts.store.journal.gate(), done) });
    }

    fn answer_synced(&mut self, parts: &Parts) {
        let now = parts.now();
        let (synced, is_failing) = (parts.store.journal.synced(), parts.store.is_failing());
        for Waiting { ticket, job: (gate, done), .. } in
            self.unsynced.extract_if(.., |it| it.job.0 <= synced || is_failing || it.until <= now)
        {
            let text = "that is done, but the disk has not stored it: a restart before it does will undo it";
            let reply = if gate <= synced { Ok(Answer::Done(done)) } else { Err(Refusal::Unavailable(text.into())) };
            self.answers.push_back((ticket, reply));
        }
    }

    fn advance(&mut self, broker: &mut Broker) {
        let now = broker.parts.now();
        for (mut asked, mut replay) in mem::take(&mut self.replays) {
            let result = replay.advance(broker);
            match (asked.take_if(|asked| result.is_some() || asked.until <= now), &result) {
                (Some(asked), Some(Err(refusal))) => self.answers.push_back((asked.ticket, Err(refusal.clone()))),
                (Some(asked), _) => self.await_sync(&mut broker.parts, asked.ticket, replay.done(result.is_some())),
                (None, _) => {}
            }
            self.replays.extend(result.is_none().then_some((asked, replay)));
        }

        let parts = &mut broker.parts;
        for Waiting { ticket, job, .. } in
            Vec::from_iter(self.browses.extract_if(.., |it| it.job.is_ready(parts) || it.until <= now))
        {
            self.answers.push_back((ticket, job.end(parts)));
        }

        self.answer_synced(parts);

        // One slice a turn, however many are waiting.
        if let Some((ticket, mut walk)) = self.walks.pop_front() {
            match walk.step(broker) {
                Some(answer) => self.answers.push_back((ticket, Ok(answer))),
                None => self.walks.push_back((ticket, walk)),
            }
        }
    }
}

fn stopping() -> Refusal {
    Refusal::Unavailable("the broker is stopping".into())
}

pub(crate) fn request(broker: &mut Broker, request: Request) -> Ticket {
    broker.desk.last.0 += 1;
    let ticket = broker.desk.last;
    let begun = match request {
        _ if broker.stopping => Err(stopping()),
        Request::Query(query) => ask(broker, query),
        Request::Command(command) => commands::carry_out(broker, command),
    };
    let (now, Broker { desk, parts, .. }) = (broker.parts.now(), &mut *broker);
    let busy = |jobs| Err(Refusal::Unavailable(format!("{MAX_JOBS} {jobs} are under way; try again in a moment")));
    let mut answer = |reply| desk.answers.push_back((ticket, reply));
    match begun {
        Err(refusal) => answer(Err(refusal)),
        Ok(Begun::Answered(done)) => answer(Ok(done)),
        Ok(Begun::Walking(_)) if desk.walks.len() >= MAX_JOBS => answer(busy("listings")),
        Ok(Begun::Walking(walk)) => desk.walks.push_back((ticket, walk)),
        Ok(Begun::Browsing(browse)) if desk.browses.len() >= MAX_JOBS => {
            _ = browse.end(parts);
            answer(busy("reads of queues"));
        }
        Ok(Begun::Browsing(job)) => desk.browses.push(Waiting { ticket, until: now + PATIENCE, job }),
        Ok(Begun::Replaying(mut replay)) if desk.replays.len() >= MAX_JOBS => {
            replay.release(parts);
            answer(busy("replays"));
        }
        Ok(Begun::Replaying(replay)) => {
            desk.replays.push((Some(Waiting { ticket, until: now + REPLAY_PATIENCE, job: () }), replay));
        }
        Ok(Begun::Stored(done)) => desk.await_sync(parts, ticket, done),
    }
    advance(broker);
    ticket
}

fn ask(broker: &mut Broker, query: Query) -> Result<Begun, Refusal> {
    let (look, parts) = (Inspector(broker), &broker.parts);
    Ok(Begun::Answered(match query {
        Query::Status => Answer::Status(Box::new(look.status())),
        Query::Links => Answer::Links(look.links()),
        Query::Routes => Answer::Routes(look.routes()),
        Query::Bridges => Answer::Bridges(look.bridges()),
        Query::Forwarders => Answer::Forwarders(look.forwarders()),
        Query::Map => Answer::Map(crate::linking::map(&mut broker.parts)),
        Query::Queue { name } => Answer::Queue(queues::named(parts, &name)?),
        Query::Explain { topic, user, client_id } => {
            Answer::Explain(explain::explain(&parts.state, topic, user.as_deref(), client_id.as_deref())?)
        }
        Query::Connections(listing) => return clients::connections(parts, listing).map(Begun::Walking),
        Query::Sessions(listing) => return clients::sessions(parts, listing).map(Begun::Walking),
        Query::Subscriptions { client_id, listing } => {
            return clients::subscriptions(parts, client_id.as_deref(), listing).map(Begun::Walking);
        }
        Query::Queues(listing) => return queues::list(parts, listing).map(Begun::Walking),
        Query::Retained { filter, listing } => return topics::retained(filter, listing).map(Begun::Walking),
        Query::Topics { parent, listing } => return topics::level(broker, parent, listing).map(Begun::Walking),
        Query::Browse { queue, from, limit, payload_bytes } => {
            return Browse::begin(&mut broker.parts, &queue, from, limit, payload_bytes).map(Begun::Browsing);
        }
    }))
}

/// Takes each request under way as far as it can go in this turn.
#[inline]
pub(crate) fn advance(broker: &mut Broker) {
    if !broker.desk.is_idle() {
        let mut desk = mem::take(&mut broker.desk);
        desk.advance(broker);
        broker.desk = desk;
    }
}

/// Answers the commands that waited for the commit that has just ended, which may be the router's last.
#[inline]
pub(crate) fn note_commit(broker: &mut Broker) {
    if !broker.desk.unsynced.is_empty() {
        broker.desk.answer_synced(&broker.parts);
    }
}

/// Ends all but what waits only for the last commit.
pub(crate) fn stop(broker: &mut Broker) {
    let Broker { desk, parts, .. } = broker;
    desk.answers.extend(desk.walks.drain(..).map(|(ticket, _)| (ticket, Err(stopping()))));
    desk.answers.extend(desk.browses.drain(..).map(|it| (it.ticket, it.job.end(parts).map_err(|_| stopping()))));
    for (asked, mut replay) in desk.replays.drain(..) {
        let refusal = replay.give_up(parts, "the broker is stopping");
        desk.answers.extend(asked.map(|asked| (asked.ticket, Err(refusal))));
    }
}
