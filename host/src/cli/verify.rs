//! `store verify`: recovery as a broker would run it, but over every record, and with nothing written.

use std::path::Path;

use spinetail_core::{Event, Recovery, Settings};

use crate::{clock::Clock, disk::Directory, error::Error};

pub(super) fn verify(path: &Path) -> Result<(), Error> {
    let directory = Directory::inspect(path)?;
    let files = directory.list()?;
    if files.is_empty() {
        return Err(Error::NoStore(path.into()));
    }
    let bytes: u64 = files.iter().map(|(_, length)| length).sum();
    let mut lines = vec![format!("{path:?} has {} store files of {bytes} bytes in all", files.len())];

    // The seed only salts new files, and there will be none.
    let mut recovery = Recovery::new(Settings::default(), 0, files).read_everything();
    directory.recover(&mut recovery)?;
    let mut router = recovery.finish(Clock::start().read());
    let mut damaged = false;
    while let Some(event) = router.poll_event() {
        damaged |= matches!(event, Event::Damage { .. } | Event::Lost { .. });
        lines.extend(finding(&event));
    }
    if !damaged {
        lines.push("ok: the store is intact".into());
    }
    super::print(&lines)?;
    if damaged { Err(Error::Damaged(path.into())) } else { Ok(()) }
}

/// An event's own words tell what a broker has done about it, and here nothing is done.
fn finding(event: &Event) -> Option<String> {
    Some(match event {
        Event::TornTail { file, offset } => {
            format!("torn tail: {file} from byte {offset}; that write was never completed, and the next start cuts it")
        }
        Event::Damage { file, offset, bytes } => format!("damaged: {file}, {bytes} bytes from byte {offset}"),
        Event::Lost { queue, messages } => format!("lost: {messages} messages of queue {queue:?}"),
        Event::Opened { sessions, messages, retained } => {
            format!("found {sessions} sessions, {messages} waiting messages, {retained} retained values")
        }
        _ => return None,
    })
}
