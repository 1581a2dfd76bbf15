//! Finds the message that a remote refuses by closing the connection, without blaming one for a bad line.
//!
//! After a close with messages unanswered, they are sent singly. One that is closed on twice lets another go first. It is
//! blamed only if that one succeeds, and it is then closed on once more.

use alloc::collections::BTreeMap;

const STRIKES: u32 = 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Standing {
    /// It was alone on its way this many times when the connection closed.
    Suspect(u32),
    /// Another has got through since.
    LastChance,
    Guilty,
}

#[derive(Debug, Default)]
pub(super) struct Blame {
    /// By packet id: those that were unanswered at a close.
    standings: BTreeMap<u16, Standing>,
    /// Alternates, so that a remote that was only ill gets its oldest message first as often as not.
    probes: bool,
}

impl Blame {
    /// Whether messages go one at a time.
    pub(super) fn is_careful(&self) -> bool {
        !self.standings.is_empty()
    }

    /// The remote closed the connection with these unanswered. It `was_well` if it had answered others on it.
    pub(super) fn closed(&mut self, unanswered: &[u16], was_well: bool) {
        self.probes = !self.probes;
        if let &[alone] = unanswered
            && (!was_well || self.standings.contains_key(&alone))
        {
            let standing = self.standings.entry(alone).or_insert(Standing::Suspect(0));
            *standing = match *standing {
                Standing::Suspect(strikes) => Standing::Suspect(strikes.saturating_add(1)),
                Standing::LastChance | Standing::Guilty => Standing::Guilty,
            };
        } else if !was_well {
            // The loss of a line that was working says nothing about a message, and sending singly is slow.
            unanswered.iter().for_each(|id| _ = self.standings.entry(*id).or_insert(Standing::Suspect(0)));
        }
    }

    /// The remote has answered this message.
    #[inline]
    pub(super) fn answered(&mut self, packet_id: u16) {
        if self.is_careful() {
            self.standings.remove(&packet_id);
            let is_accused = |standing: &&mut Standing| matches!(standing, Standing::Suspect(STRIKES..));
            self.standings.values_mut().filter(is_accused).for_each(|standing| *standing = Standing::LastChance);
        }
    }

    /// The message has left the window unanswered. If it was the guilty one, the others are cleared.
    pub(super) fn forget(&mut self, packet_id: u16) {
        if self.standings.remove(&packet_id) == Some(Standing::Guilty) {
            self.standings.retain(|_, standing| *standing != Standing::Suspect(0));
        }
    }

    pub(super) fn is_guilty(&self, packet_id: u16) -> bool {
        self.standings.get(&packet_id) == Some(&Standing::Guilty)
    }

    /// Whether another message should be tried before this one.
    pub(super) fn yields(&self, packet_id: u16) -> bool {
        self.probes && matches!(self.standings.get(&packet_id), Some(Standing::Suspect(STRIKES..)))
    }
}
