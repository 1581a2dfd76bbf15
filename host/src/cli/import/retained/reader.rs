//! Reads a broker's retained values. MQTT does not mark the last of them, so the end is a silence.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use spinetail_proto_mqtt::topic;

use super::list::{Entry, List};
use crate::{
    client::{Client, Message, QoS},
    error::Error,
};

/// What is asked for at once. It fits the queue that Mosquitto keeps for a client, whose default was once 100.
const WINDOW_TOPICS: usize = 100;
const WINDOW_BYTES: u64 = 8 << 20;
/// Each window of missing values costs a silence, so a broker that sends none must not be asked for all.
const MAX_MISSING: u64 = 1000;

pub(super) struct Reader<'a> {
    pub(super) client: &'a mut Client,
    pub(super) silence: Duration,
}

impl Reader<'_> {
    /// Shows `found` each value under `filter`. At QoS 0 they do not wait in a queue, which a broker may cut short.
    pub(super) fn scan(
        &mut self,
        filter: &str,
        mut found: impl FnMut(&Message) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.client.subscribe(filter, QoS::AtMostOnce)?;
        while let Some(value) = self.next(|name| topic::matches(filter.as_bytes(), name.as_bytes()))? {
            found(&value)?;
        }
        Ok(self.client.unsubscribe(filter)?)
    }

    /// Asks for the listed values by name, a few at a time, and gives each to `take`. Of one that does not come, it
    /// gives the topic.
    pub(super) fn fetch(
        &mut self,
        list: List,
        mut take: impl FnMut(Result<Message, &str>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.client.hurry();
        let (mut entries, mut asked) = (list.entries()?, HashMap::new());
        let (mut asked_bytes, mut missing) = (0, 0);
        loop {
            while asked.len() < WINDOW_TOPICS
                && asked_bytes < WINDOW_BYTES
                && let Some(Entry { topic, bytes }) = entries.next().transpose()?
            {
                self.client.start_subscribing(&topic, QoS::ExactlyOnce)?;
                asked_bytes += u64::from(bytes);
                asked_bytes -= asked.insert(topic, bytes).map_or(0, u64::from);
            }
            if asked.is_empty() {
                return Ok(());
            }
            if let Some(value) = self.next(|topic| asked.contains_key(topic))? {
                asked_bytes -= asked.remove(&value.topic).map_or(0, u64::from);
                self.client.start_unsubscribing(&value.topic)?;
                take(Ok(value))?;
                continue;
            }
            (asked_bytes, missing) = (0, missing + asked.len() as u64);
            for (topic, _) in asked.drain() {
                self.client.start_unsubscribing(&topic)?;
                take(Err(&topic))?;
            }
            if missing >= MAX_MISSING {
                let advice = "check the user's rights, and that the values are not being deleted";
                return Err(Error::Config(format!(
                    "gave up, as {missing} values that were asked for did not come; {advice}"
                )));
            }
        }
    }

    /// Lets `time` pass, and keeps the connection alive.
    pub(super) fn pass(&mut self, time: Duration) -> Result<(), Error> {
        Reader { client: self.client, silence: time }.next(|_| false).map(drop)
    }

    /// The next wanted value, or `None` after a silence. Live messages do not break one, and a broker that has only
    /// stalled does not make one: it must answer a ping first.
    fn next(&mut self, is_wanted: impl Fn(&str) -> bool) -> Result<Option<Message>, Error> {
        for is_last_half in [false, true] {
            let (start, mut time) = (Instant::now(), Some(self.silence / 2));
            while let Some(left) = time {
                let message = self.client.receive(left)?;
                if message.as_ref().is_some_and(|message| message.retain && is_wanted(&message.topic)) {
                    return Ok(message);
                }
                time = (self.silence / 2).checked_sub(start.elapsed());
            }
            if !is_last_half {
                self.client.ping()?;
            }
        }
        Ok(None)
    }
}
