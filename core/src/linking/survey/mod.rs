//! Surveys: while an operator asks for the map, each router with a live route is asked for the figures of its links.
//!
//! A survey follows the route. Each router on the way notes it, and lets one report come back for it, so nobody can be
//! sent a report that was not asked for. Nothing here is stored or repeated, and whatever is over a limit is dropped.

mod draw;
mod readings;

use alloc::{boxed::Box, collections::BTreeMap, vec::Vec};
use core::time::Duration;

use readings::Readings;
use spinetail_proto_routing::{Condition, Frame, Reading, Report, Survey, flow::Throttle, path};

use super::NetworkTimer;
use crate::{
    broker::Parts, clock::Time, connection::ConnectionKey, inspect::NetworkMap, network::PeerKey, timer::Timer,
};

/// A little under a second, so that a page that asks every second gets new figures each time.
const ASK_EVERY: Duration = Duration::from_millis(900);
/// A router with many links is asked less often.
const REPORT_BYTES_PER_MS: u64 = 4;
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);
/// A large network is surveyed in parts of at most `MAX_ROUND` routers, with this much time for each.
const TIME_PER_ROUTER: Duration = Duration::from_millis(5);
const MAX_ROUND: usize = 400;
/// How long a survey waits for its report, and reports for the next look at the map.
const KEEP: Duration = Duration::from_secs(30);
const MAX_RELAYED: usize = 65_536;
/// The most readings that are kept of all other routers together.
const MAX_READINGS: usize = 1 << 18;

/// What is known of surveys. It is empty while nobody looks at a map.
#[derive(Debug, Default)]
pub(super) struct Surveys {
    /// When the map was last asked for, and when routers were.
    looked: Time,
    last_round: Time,
    asked: BTreeMap<PeerKey, Asked>,
    /// The readings in all of those.
    reading_count: usize,
    own: Readings,
    /// Other routers' surveys, by their target and their asker.
    relayed: BTreeMap<(PeerKey, Box<str>), Relayed>,
}

#[derive(Debug, Default)]
struct Asked {
    next: Time,
    /// The link on which a report is due.
    awaited: Option<ConnectionKey>,
    readings: Option<Readings>,
}

#[derive(Debug)]
struct Relayed {
    at: Time,
    from: ConnectionKey,
    to: ConnectionKey,
}

/// What surveys may cost one link, since their frames do not wait behind its messages.
#[derive(Debug)]
pub(super) struct Allowance {
    bytes: Throttle,
    report_bytes: usize,
    /// Counts this router's own reports, each of which is a walk over its neighbours.
    answers: Throttle,
}

impl Allowance {
    const BURST_MS: u64 = 2000;
    const BYTES_PER_SECOND: u64 = 64 << 10;
    const ANSWERS_PER_SECOND: u64 = 20;
    /// With more than this unsent, the link is too slow for figures to be of use.
    const MAX_UNSENT_BYTES: usize = 256 << 10;

    /// A link with a cap on its `bandwidth` gives a tenth of that.
    pub(super) fn new(bandwidth: u64) -> Self {
        let rate =
            if bandwidth == 0 { Self::BYTES_PER_SECOND } else { (bandwidth / 10).clamp(1, Self::BYTES_PER_SECOND) };
        let report_bytes = ((rate * Self::BURST_MS / 1000) as usize).clamp(512, Report::MAX_BYTES);
        Self { bytes: Throttle::new(rate), report_bytes, answers: Throttle::new(Self::ANSWERS_PER_SECOND) }
    }

    fn covers(throttle: &Throttle, now: Time) -> bool {
        throttle.free_at_ms() <= now.millis() + Self::BURST_MS
    }
}

/// Gives the map as it is known, and surveys the routers whose turn it is.
pub(crate) fn map(parts: &mut Parts) -> NetworkMap {
    let now = parts.now();
    parts.links.surveys.looked = now;
    readings::refresh_own(parts);

    let (network, surveys) = (&parts.state.network, &mut parts.links.surveys);
    let next = |key| surveys.asked.get(&key).map(|asked| asked.next);
    let mut due: Vec<_> = network.keys().filter(|key| network[*key].way.live).map(|key| (next(key), key)).collect();
    due.retain(|(next, _)| *next <= Some(now));
    due.sort_unstable();
    let allowed = now.since(surveys.last_round).as_millis() / TIME_PER_ROUTER.as_millis();
    due.truncate(allowed.min(MAX_ROUND as u128) as usize);

    let asker = network.name.clone();
    for (_, key) in due {
        let Some(link) = send_on(parts, key, &asker, u8::MAX) else { continue };
        let asked = parts.links.surveys.asked.entry(key).or_default();
        (asked.next, asked.awaited) = (now + ASK_AGAIN_AFTER, Some(link));
        parts.links.surveys.last_round = now;
    }
    draw::draw(parts)
}

/// Sends a survey along the live route to `key`, and gives the link that it took.
fn send_on(parts: &mut Parts, key: PeerKey, asker: &str, hops_left: u8) -> Option<ConnectionKey> {
    let peer = &parts.state.network[key];
    let (link, router) = (*peer.way.links.first().filter(|_| peer.way.live)?, peer.name.clone());
    send(parts, link, &Frame::Survey(Survey { asker, router: &router, hops_left }))?;
    Some(link)
}

/// Gives `None` if the link is gone, or has had its share.
fn send(parts: &mut Parts, link: ConnectionKey, frame: &Frame<'_>) -> Option<()> {
    let (now, joined) = (parts.now(), parts.links.joined(link)?);
    let before = joined.control.len();
    (Allowance::covers(&joined.allowance.bytes, now) && before < Allowance::MAX_UNSENT_BYTES).then_some(())?;
    frame.encode(&mut joined.control);
    joined.allowance.bytes.spend(joined.control.len() - before, now.millis());
    parts.connections.port(link).wake();
    Some(())
}

/// Whether the link's neighbour may have the figures of the router `name`, and of links to it.
///
/// One that is held to a group gets those of its own routers. Any other gets those of the routers that it is told of.
fn may_learn(parts: &Parts, link: ConnectionKey, name: &str) -> bool {
    let Parts { links, state, .. } = parts;
    let Some(joined) = links.open.get(&link).and_then(|link| link.joined()) else { return false };
    if links.rights(link, &state.access).is_some() {
        return links.speaks_for(link, name);
    }
    let is_told = |way: &str| path::contains(way, &joined.terms.name) || links.policy.tells(&joined.terms.name, way);
    let way = state.network.find(name).map(|key| &*state.network[key].last_path).filter(|way| !way.is_empty());
    *state.network.name == *name || joined.terms.name == name || way.is_some_and(is_told)
}

/// Answers a survey, or passes it on.
pub(super) fn request(parts: &mut Parts, link: ConnectionKey, survey: &Survey<'_>) {
    if *parts.state.network.name == *survey.router {
        answer(parts, link, survey);
    } else if may_learn(parts, link, survey.router) {
        relay(parts, link, survey);
    }
}

fn answer(parts: &mut Parts, link: ConnectionKey, &Survey { asker, router, .. }: &Survey<'_>) -> Option<()> {
    let (now, answers) = (parts.now(), &mut parts.links.joined(link)?.allowance.answers);
    Allowance::covers(answers, now).then(|| answers.spend(1, now.millis()))?;
    readings::refresh_own(parts);
    let (own, network) = (&parts.links.surveys.own, &parts.state.network);
    let entries = own.by_neighbour.iter().map(|(key, (reading, _))| (&*network[*key].name, *reading));
    let readings = select(parts, link, entries)?;
    send(parts, link, &Frame::Report(Report { asker, router, taken_ms: own.taken_ms, readings: &readings }))
}

fn relay(parts: &mut Parts, from: ConnectionKey, survey: &Survey<'_>) -> Option<()> {
    let (key, hops_left) = (parts.state.network.find(survey.router)?, survey.hops_left.checked_sub(1)?);
    let (at, id, relayed) = (parts.now(), (key, Box::from(survey.asker)), &parts.links.surveys.relayed);
    // This also stops one that a changing route has led in a circle.
    let is_repeat = relayed.get(&id).is_some_and(|earlier| at.since(earlier.at) < ASK_EVERY);
    (!is_repeat && relayed.len() < MAX_RELAYED).then_some(())?;
    let to = send_on(parts, key, survey.asker, hops_left)?;
    parts.links.surveys.relayed.insert(id, Relayed { at, from, to });
    forget_later(parts);
    Some(())
}

/// Takes a report, or passes it back.
pub(super) fn report(parts: &mut Parts, link: ConnectionKey, report: &Report<'_>) {
    let Some(key) = parts.state.network.find(report.router) else { return };
    if *parts.state.network.name == *report.asker {
        take(parts, link, key, report);
    } else {
        pass_back(parts, link, key, report);
    }
}

fn take(parts: &mut Parts, link: ConnectionKey, key: PeerKey, report: &Report<'_>) -> Option<()> {
    let (now, network, surveys) = (parts.now(), &parts.state.network, &mut parts.links.surveys);
    let asked = surveys.asked.get_mut(&key)?;
    asked.awaited.take_if(|awaited| *awaited == link)?;
    asked.next = now + ASK_EVERY.max(Duration::from_millis(report.readings.len() as u64 / REPORT_BYTES_PER_MS));

    let readings = asked.readings.get_or_insert_default();
    surveys.reading_count -= readings.by_neighbour.len();
    // This router stands under the reporter's own key, which no neighbour of that has.
    let find = |name: &str| if *network.name == *name { Some(key) } else { network.find(name).filter(|it| *it != key) };
    let entries = report.entries().filter_map(|(name, reading)| Some((find(name)?, reading)));
    readings.replace(entries.take(MAX_READINGS - surveys.reading_count), report.taken_ms, now);
    surveys.reading_count += readings.by_neighbour.len();
    Some(())
}

fn pass_back(parts: &mut Parts, link: ConnectionKey, key: PeerKey, report: &Report<'_>) -> Option<()> {
    let (id, relayed) = ((key, Box::from(report.asker)), &mut parts.links.surveys.relayed);
    let Relayed { at, from, .. } = *relayed.get(&id).filter(|relayed| relayed.to == link)?;
    relayed.remove(&id);
    // The key of a link that has ended may have gone to another since.
    parts.links.joined(from).filter(|joined| joined.since <= at)?;
    let readings = select(parts, from, report.entries())?;
    send(parts, from, &Frame::Report(Report { readings: &readings, ..*report }))
}

/// Encodes the readings that may go on a link. If not all fit, those that say the least are left out.
fn select<'a>(parts: &Parts, link: ConnectionKey, all: impl Iterator<Item = (&'a str, Reading)>) -> Option<Vec<u8>> {
    let joined = parts.links.open.get(&link)?.joined()?;
    let own = &*parts.state.network.name;
    let mut entries: Vec<_> = all.filter(|(name, _)| *name == own || may_learn(parts, link, name)).collect();
    entries.sort_by_key(|(name, reading)| {
        (*name != own && *name != joined.terms.name, reading.condition == Condition::Up, !reading.backlog_messages)
    });
    let mut readings = Vec::new();
    for (name, reading) in entries {
        let fitted = readings.len();
        Report::put_entry(&mut readings, name, &reading);
        if readings.len() > joined.allowance.report_bytes {
            readings.truncate(fitted);
            break;
        }
    }
    Some(readings)
}

fn forget_later(parts: &mut Parts) {
    parts.timers.advance(Timer::Network(NetworkTimer::Surveys), parts.now() + KEEP);
}

/// Frees what nobody has needed of late, and comes again while anything is left.
pub(super) fn forget_old(parts: &mut Parts) {
    let (now, surveys) = (parts.now(), &mut parts.links.surveys);
    surveys.relayed.retain(|_, relayed| now.since(relayed.at) < KEEP);
    if now.since(surveys.looked) >= KEEP {
        (surveys.asked, surveys.reading_count) = Default::default();
    }
    if now.since(surveys.own.arrived) >= KEEP {
        surveys.own = Readings::default();
    }
    if !(surveys.relayed.is_empty() && surveys.asked.is_empty() && surveys.own.by_neighbour.is_empty()) {
        forget_later(parts);
    }
}
