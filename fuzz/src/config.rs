//! The configuration reader gives one clean line for a bad file, and settings that a router can run on for a good one.

use spinetail_host::config::{Config, NoSources};

use crate::rig::Rig;
use crate::script::{Message, Step, Subscription};

/// Reads `text`, and serves a client with the result.
pub fn check(text: &str) {
    let config = match Config::parse(text, &NoSources) {
        Ok(config) => config,
        Err(error) => return is_one_line(&error.to_string()),
    };
    config.notes.iter().for_each(|note| is_one_line(&note.text));
    assert_eq!(config.listeners.len(), config.router.listeners.len());
    if !config.listeners.is_empty() {
        let mut rig = Rig::new(config.router);
        rig.play(&[
            Step::Subscribe(0, Subscription { qos: 1, ..Subscription::default() }),
            Step::Publish(0, Message { qos: 1, size: 1, ..Message::default() }),
            Step::Close(0),
            Step::Wait(9),
            Step::Stop,
        ]);
    }
}

pub(crate) fn is_one_line(text: &str) {
    assert!(!text.is_empty() && !text.contains(char::is_control), "{text:?} is not one line of text");
}
