//! Seeded runs of users with random grants. After every step: no client has received what it may not read, nothing was
//! published without a grant, and what is allowed has arrived. `SPINETAIL_USER_SEEDS=N` runs more seeds.

mod draw;
mod model;

use std::{collections::BTreeMap, time::Duration};

use fastrand::Rng;
use spinetail_sim::{
    Halt,
    router::Settings,
    wire::{Property, Publish, Will},
};

use self::{
    draw::{NAMES, pick},
    model::{Key, Model, Online},
};
use crate::{NOT_AUTHORIZED, login, reference, rig::Rig};

const STEPS: usize = 200;

struct Run {
    rng: Rng,
    rig: Rig,
    model: Model,
    payloads: u32,
}

impl Run {
    fn new(seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let access = draw::access(&mut rng);
        let rig = Rig::with_seed(Settings { access: access.clone(), ..Settings::default() }, seed);
        Self { rng, rig, model: Model::new(access), payloads: 0 }
    }

    fn step(&mut self) {
        let online = Vec::from_iter(self.model.online().map(|(key, online)| (key.clone(), online.client)));
        let chosen = online.get(self.rng.u32(..online.len().max(2) as u32) as usize);
        match (self.rng.u8(..100), chosen) {
            (0..14, _) | (_, None) => self.connect(),
            (14..38, Some((key, client))) => self.subscribe(key, *client),
            (38..88, Some((key, client))) => self.publish(key, *client),
            (88..93, Some((key, client))) => {
                self.rig.hang_up(*client);
                self.model.leave(key);
            }
            (93..98, _) => self.reload(),
            _ => self.crash(),
        }
        self.model.check(&mut self.rig.clients);
    }

    fn payload(&mut self) -> String {
        self.payloads += 1;
        self.payloads.to_string()
    }

    fn target(&mut self) -> String {
        let topic = draw::topic(&mut self.rng);
        if self.rng.u8(..4) == 0 { format!("$router/router/{topic}") } else { topic }
    }

    fn connect(&mut self) {
        let (mut user, id) = (pick(&mut self.rng, &NAMES), pick(&mut self.rng, &NAMES));
        if self.rng.bool() {
            user = self.model.owner_of(id).unwrap_or(user);
        }
        let (is_lazy, is_persistent) = (self.rng.u8(..4) == 0, self.rng.u8(..3) > 0);
        let mut connect = login(user, id).keep_alive(0).with(Property::ReceiveMaximum(2));
        connect = if is_persistent { connect.persistent() } else { connect };
        if self.rng.u8(..3) == 0 {
            connect = connect.will(Will { retain: self.rng.bool(), ..Will::new(self.target(), self.payload()).qos(1) });
        }
        let client = self.rig.dial();
        self.rig.clients[client].is_lazy = is_lazy;
        let reason = self.rig.send(client, &connect);
        let online = Online { client, will: connect.will };
        let expected = if self.model.connect(user, id, is_persistent, online) { 0 } else { NOT_AUTHORIZED };
        assert_eq!(reason, Some(expected));
    }

    fn subscribe(&mut self, key: &Key, client: usize) {
        let (filter, is_shared) = (draw::filter(&mut self.rng), self.rng.u8(..4) == 0);
        match self.rig.subscribe(client, &if is_shared { format!("$share/g/{filter}") } else { filter.clone() }) {
            1 => self.model.subscribe(key, filter, is_shared),
            reason => {
                assert_eq!(reason, NOT_AUTHORIZED);
                let mut topics = std::iter::repeat_with(|| draw::topic(&mut self.rng)).take(50);
                let allowed = topics.find(|it| reference::matches(&filter, it) && self.model.may_read(key, it));
                assert!(is_shared || allowed.is_none(), "{filter} is refused, though {allowed:?} may be read");
                self.model.count("refused subscriptions");
            }
        }
    }

    fn publish(&mut self, key: &Key, client: usize) {
        let (topic, payload) = (self.target(), self.payload());
        let mut publish = Publish { retain: self.rng.u8(..4) == 0, ..Publish::new(&topic, &*payload) };
        if self.rng.u8(..4) == 0 {
            // The alias is set by a publish that may itself be refused, and is then used alone.
            let first = Publish::new(&topic, self.payload()).with(Property::TopicAlias(1));
            self.publish_as(key, client, &topic, first);
            publish = Publish { topic: String::new(), ..publish }.with(Property::TopicAlias(1));
        }
        self.publish_as(key, client, &topic, publish);
    }

    fn publish_as(&mut self, key: &Key, client: usize, topic: &str, publish: Publish) {
        let is_allowed = self.model.publish(key, topic, &publish.text(), publish.retain);
        assert_eq!(self.rig.publish(client, publish), if is_allowed { 0 } else { NOT_AUTHORIZED });
    }

    fn changed_settings(&mut self) -> Settings {
        let mut settings = self.rig.world[self.rig.node].settings.clone();
        draw::change(&mut self.rng, &mut settings.access);
        settings
    }

    fn reload(&mut self) {
        let settings = self.changed_settings();
        self.rig.reload(settings.clone());
        for client in self.model.reload(settings.access) {
            assert!(self.rig.clients[client].is_closed, "the user of client {client} is gone");
        }
    }

    /// The settings change while the router is down.
    fn crash(&mut self) {
        // By then the wills of clean sessions are on the disk too.
        self.rig.advance(Duration::from_secs(2));
        self.rig.halt(pick(&mut self.rng, &[Halt::Kill, Halt::PowerCut]));
        let settings = self.changed_settings();
        self.model.crash(settings.access.clone());
        self.rig.world[self.rig.node].settings = settings;
        self.rig.start();
    }
}

#[test]
fn clients_get_all_that_they_may_read_and_nothing_else() {
    let seeds = std::env::var("SPINETAIL_USER_SEEDS").map_or(60, |count| count.parse().unwrap());
    let mut totals = BTreeMap::<_, usize>::new();
    for seed in 0..seeds {
        let run = std::panic::catch_unwind(|| {
            let mut run = Run::new(seed);
            (0..STEPS).for_each(|_| run.step());
            run.model.counts
        });
        for (what, count) in run.unwrap_or_else(|_| panic!("seed {seed} failed")) {
            *totals.entry(what).or_default() += count;
        }
    }
    println!("{totals:#?}");
    assert_eq!(Vec::from_iter(totals.into_keys()), model::SITUATIONS, "the runs should meet every situation");
}
