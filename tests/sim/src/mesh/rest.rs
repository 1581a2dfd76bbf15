//! The second part of a run: faults stop, and the network must converge, pay what it owes, and fall quiet.

use std::time::Duration;

use spinetail_core::{Counters, Router};

use super::{
    client::Role,
    ledger::Message,
    plan::{Fault, Subject, name},
    run::{Run, VISITOR_FILTER},
    values,
};
use crate::{
    DiskFaults, Goal, Halt,
    trace::{Violation, require},
};

const SECOND: Duration = Duration::from_secs(1);
/// Longer than five of the longest keepalives, and then some of the longest waits for a receipt.
const PATIENCE: Duration = Duration::from_secs(500);
/// A ping and a pong, each compressed by itself.
const KEEPALIVE_BYTES: u64 = 80;
/// A retained value at QoS 0 is on a slow disk after this long.
const SAVED_WITHIN: Duration = Duration::from_secs(60);

pub(super) fn recover(run: &mut Run) -> Result<(), Violation> {
    run.world.note(format_args!("faults stop"));
    for router in run.routers() {
        run.sites[router].doom = None;
        run.world[run.sites[router].node].disk.faults = DiskFaults::default();
        run.set_presence(router, Role::Visitor, false);
    }
    // What waits for a router that has gone may fill a small store. Others must manage with no operator.
    if !run.plan.small_stores {
        eventually(run, |run| check_routes(run).and_then(|()| check_paid(run)))?;
    }
    eventually(run, check_settled)?;

    run.world.note(format_args!("each router publishes once more"));
    run.routers().for_each(|router| run.publish(router, Subject::Common, 2, router));
    eventually(run, check_settled)?;
    check_nothing_unwanted(run)?;
    if run.plan.subjects.contains(&Subject::Retained) {
        // First with no change of interest, which would have every value sent again.
        let interested: Vec<_> =
            run.routers().filter(|router| run.plan.wants[*router].contains(&Subject::Retained)).collect();
        if !interested.is_empty() {
            audit_values(run, &interested, Subject::Retained.filter())?;
        }
        audit_values(run, &Vec::from_iter(run.routers()), VISITOR_FILTER)?;
    }
    // Now and then long enough for the slowest timer.
    let window = if run.random.chance(0.1) { 70 * SECOND } else { 12 * SECOND };
    eventually(run, |run| check_quiet(run, window))?;
    match run.plan.shifts {
        Some(pair) => work_in_shifts(run, pair),
        None => Ok(()),
    }
}

/// Lets time pass until `check` holds.
fn eventually(run: &mut Run, check: impl Fn(&mut Run) -> Result<(), Violation>) -> Result<(), Violation> {
    let start = run.world.now();
    loop {
        run.advance(SECOND + (run.world.now() - start) / 4)?;
        match check(run) {
            Err(violation) if run.has_failed || run.world.now() > start + PATIENCE => return Err(violation),
            Err(_) => {}
            Ok(()) => return Ok(()),
        }
    }
}

fn running(run: &Run, router: usize) -> Result<&Router, Violation> {
    run.world[run.sites[router].node].router().ok_or_else(|| Violation(format!("router{router} does not start")))
}

fn check_paid(run: &Run) -> Result<(), Violation> {
    let members: Vec<_> =
        (0..run.sites.len()).filter(|router| run.plan.wants[*router].contains(&Subject::Shared)).collect();
    run.ledger.check_paid(|router| run.sites[router].should_be_up, &members)
}

/// Every link is up, every route in use is a shortest one, and every interest is known as it is.
fn check_routes(run: &Run) -> Result<(), Violation> {
    for router in run.routers() {
        let (routes, links) = (running(run, router)?.inspect().routes(), running(run, router)?.stats().links);
        let expected = run.plan.topology.neighbours(router, run.gone).count();
        require!(links == expected, "routes: router{router} has {links} links, and not {expected}");
        for (other, hops) in run.plan.topology.distances(router, run.gone).into_iter().enumerate() {
            let name = &run.plan.settings[other].name;
            let route = routes.iter().find(|route| route.destination == *name && route.live);
            let is_visited = run.sites[other].clients[Role::Visitor as usize].should_be_there;
            let filters = run.plan.wants[other].len() + usize::from(is_visited && run.visitor_filter == VISITOR_FILTER);
            let expected = hops.filter(|_| other != router).map(|hops| (hops, true, filters));
            let found = route.map(|route| (route.path.len(), route.in_use, route.interest));
            require!(found == expected, "routes: router{router} has {route:?}, and not {expected:?} to {name}");
        }
    }
    Ok(())
}

fn check_settled(run: &mut Run) -> Result<(), Violation> {
    if let Some(gone) = run.gone.map(name) {
        for router in run.routers() {
            let forget = |router: &mut Router, now| {
                let knew = router.inspect().routes().iter().any(|route| route.destination == gone && !route.live);
                router.handle_request(now, spinetail_core::inspect::Command::Forget { router: gone.clone() }.into());
                knew
            };
            if run.world.operate(run.sites[router].node, forget) == Some(true) {
                run.ledger.coverage.reach(Goal::Forgotten);
            }
        }
    }
    check_routes(run)?;
    check_paid(run)?;
    for router in run.routers() {
        let publisher = &run.sites[router].clients[Role::Publisher as usize];
        require!(
            publisher.is_accepted && publisher.unanswered.is_empty(),
            "router{router} does not answer its publisher"
        );
        let queues = running(run, router)?.inspect().queues();
        let waiting = queues.iter().find(|queue| queue.messages + queue.bytes > 0 && queue.name != "unroutable");
        require!(waiting.is_none(), "drain: router{router} still has {waiting:?}");
    }
    Ok(())
}

/// A router takes no more messages from others than it wanted. One that crashes may take a message again, and retained
/// values also go to routers that hold an older one.
fn check_nothing_unwanted(run: &mut Run) -> Result<(), Violation> {
    for router in run.routers().filter(|_| !run.plan.subjects.contains(&Subject::Retained)) {
        let is_wanted = |message: &&Message| match message.addressee {
            _ if message.origin == router => false,
            Some(addressee) => addressee == router,
            None => run.plan.wants[router].contains(&message.subject),
        };
        let (wanted, arrivals) = (run.ledger.messages.iter().filter(is_wanted).count(), run.arrivals(router));
        let most = wanted * (run.sites[router].halts.len() + 1);
        require!(
            arrivals <= most as u64,
            "interest: {arrivals} messages crossed to router{router}, which wanted {wanted}"
        );
        run.ledger.coverage.reach(Goal::NothingUnwanted);
    }
    Ok(())
}

/// A new subscriber with this `filter` on each of the `routers` asks for the values there until they agree.
fn audit_values(run: &mut Run, routers: &[usize], filter: &'static str) -> Result<(), Violation> {
    run.routers().for_each(|router| run.set_presence(router, Role::Visitor, false));
    run.visitor_filter = filter;
    routers.iter().for_each(|router| run.set_presence(*router, Role::Visitor, true));
    eventually(run, |run| {
        check_settled(run)?;
        run.held = routers.iter().map(|router| (*router, Default::default())).collect();
        for router in routers {
            run.sites[*router].clients[Role::Visitor as usize].subscribe(&mut run.world, [filter].into_iter());
        }
        run.advance(SECOND)?;
        let is_lost = |write: &Message| {
            let site = &run.sites[write.origin];
            let is_unsaved = site.halts.iter().any(|at| (write.sent..write.sent + SAVED_WITHIN).contains(at));
            run.ledger.life(write.origin) != write.life || write.publish.qos == 0 && is_unsaved
        };
        let judged = values::check(&run.ledger, &run.held, is_lost, !run.plan.faults.contains(&Fault::ClockJump))?;
        (0..judged).for_each(|_| run.ledger.coverage.reach(Goal::ValuesAgreed));
        Ok(())
    })
}

/// For a `window` of time, only keepalives flow, no disk is written, and no memory is held.
fn check_quiet(run: &mut Run, window: Duration) -> Result<(), Violation> {
    check_settled(run)?;
    let look =
        |run: &Run, router| Ok((running(run, router)?.stats(), run.world[run.sites[router].node].disk.changes()));
    let before = run.routers().map(|router| look(run, router)).collect::<Result<Vec<_>, Violation>>()?;
    run.advance(window)?;
    for (router, (before, changes_before)) in run.routers().zip(before) {
        let (stats, changes) = look(run, router)?;
        let (bytes, rest) = (stats.counters.link_bytes - before.counters.link_bytes, |mut counters: Counters| {
            counters.link_bytes = 0;
            counters
        });
        let most = stats.links as u64 * KEEPALIVE_BYTES * (window.as_secs() / 4 + 1);
        require!(bytes <= most, "quiet: router{router} sent {bytes} bytes in {window:?}, and keepalives take {most}");
        require!(
            rest(stats.counters) == rest(before.counters),
            "quiet: router{router} went from {before:?} to {stats:?}"
        );
        require!(changes == changes_before, "quiet: router{router} goes on writing");
        let is_free = stats.buffered_bytes == 0 || stats.dead_letters > 0;
        require!(is_free, "memory: router{router} buffers {} bytes at rest", stats.buffered_bytes);
    }
    check_settled(run)
}

/// Messages reach a router, and their receipts come back, though it is never up together with their origin.
fn work_in_shifts(run: &mut Run, [origin, destination]: [usize; 2]) -> Result<(), Violation> {
    let change = |run: &mut Run, off: usize, on: usize| {
        run.world.note(format_args!("router{on} takes over from router{off}"));
        run.sites[off].should_be_up = false;
        let halt = run.random.pick(&[Halt::PowerCut, Halt::Kill]);
        run.halt(off, halt)?;
        run.advance(2 * SECOND)?;
        run.start(on);
        Ok(())
    };
    run.routers().for_each(|router| run.set_presence(router, Role::Visitor, false));
    // A link that is still half-open would swallow what the origin hands on.
    run.advance(run.half_open_until.saturating_sub(run.world.now()))?;
    eventually(run, check_settled)?;
    run.advance(3 * SECOND)?;
    change(run, destination, origin)?;
    let first = run.ledger.messages.len();
    (0..3).for_each(|_| run.publish(origin, Subject::Common, 2, destination));
    run.advance(20 * SECOND)?;
    change(run, origin, destination)?;
    // Only this pair is promised anything while the origin is down.
    run.ledger.messages[first..].iter_mut().for_each(|message| message.owed.retain(|router, _| *router == destination));
    eventually(run, |run| check_paid(run))?;
    run.advance(20 * SECOND)?;
    change(run, destination, origin)?;
    let queue = format!("rt${}@{}", name(destination), name(origin));
    eventually(run, |run| {
        let waiting = running(run, origin)?
            .inspect()
            .queues()
            .into_iter()
            .find(|status| status.name == queue && status.messages > 0);
        // A router that has restarted is sent the retained values again.
        let wants_values = run.plan.wants[destination].contains(&Subject::Retained);
        require!(waiting.is_none() || wants_values, "shifts: no receipt has come for {waiting:?}");
        Ok(())
    })?;
    run.ledger.coverage.reach(Goal::NeverUpTogether);
    Ok(())
}
