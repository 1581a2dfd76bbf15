//! How other threads reach an event loop. The waker, which costs a system call, is used only if the loop is asleep.

use std::{
    mem,
    sync::{
        Mutex, OnceLock,
        atomic::{AtomicBool, AtomicU8, Ordering},
    },
    task::Waker,
};

use spinetail_core::{DiskError, DiskJob, Login, LoginVerdict};

use super::{inquiry::Inquiry, switch::Switch};
use crate::{
    lock,
    net::{Arrival, Dialed, Order},
};

const AWAKE: u8 = 0;
/// Awake or being woken, and owing another turn.
const ALERTED: u8 = 1;
const ASLEEP: u8 = 2;

#[derive(Debug)]
pub(crate) enum Message {
    Arrival(Arrival),
    DialDone(Order, Dialed),
    DiskDone(DiskJob, Result<(), DiskError>),
    LoginDone(Login, LoginVerdict),
    Switch(Switch),
    Inquiry(Box<Inquiry>),
    Stop,
    /// End at once, without a word to the router.
    Halt,
}

#[derive(Debug, Default)]
pub(crate) struct Mailbox {
    messages: Mutex<Vec<Message>>,
    state: AtomicU8,
    is_closed: AtomicBool,
    waker: OnceLock<Waker>,
}

impl Mailbox {
    pub(crate) fn post(&self, message: Message) {
        lock(&self.messages).push(message);
        self.alert();
        if self.is_closed.load(Ordering::Relaxed) {
            self.close();
        }
    }

    /// For when the loop has ended. Messages are dropped from now on, so that nobody waits for an answer.
    pub(crate) fn close(&self) {
        self.is_closed.store(true, Ordering::Relaxed);
        let _unread = mem::take(&mut *lock(&self.messages));
    }

    /// Makes sure that the loop starts a turn after this call.
    pub(super) fn alert(&self) {
        if self.state.swap(ALERTED, Ordering::AcqRel) == ASLEEP
            && let Some(waker) = self.waker.get()
        {
            waker.wake_by_ref();
        }
    }

    /// Called by the loop before its first turn.
    pub(super) fn set_waker(&self, waker: Waker) {
        self.waker.get_or_init(|| waker);
    }

    /// Marks the loop as awake, and swaps its messages into `messages`, which must be empty.
    pub(super) fn begin_turn(&self, messages: &mut Vec<Message>) {
        if self.state.swap(AWAKE, Ordering::AcqRel) == ALERTED {
            mem::swap(messages, &mut lock(&self.messages));
        }
    }

    /// False if the loop has been alerted since its turn began, and so must not sleep.
    pub(super) fn fall_asleep(&self) -> bool {
        self.state.compare_exchange(AWAKE, ASLEEP, Ordering::AcqRel, Ordering::Acquire).is_ok()
    }
}

#[cfg(test)]
mod tests {
    use std::{sync::Arc, task::Wake};

    use super::*;

    #[derive(Default)]
    struct Count(AtomicU8);

    impl Wake for Count {
        fn wake(self: Arc<Self>) {
            self.0.fetch_add(1, Ordering::Relaxed);
        }
    }

    #[test]
    fn only_a_sleeping_loop_is_woken_and_none_sleeps_on_a_message() {
        let (mailbox, wakes, mut messages) = (Mailbox::default(), Arc::new(Count::default()), Vec::new());
        mailbox.set_waker(Arc::clone(&wakes).into());
        mailbox.post(Message::Stop);
        assert!(!mailbox.fall_asleep());
        mailbox.begin_turn(&mut messages);
        assert_eq!((messages.drain(..).count(), wakes.0.load(Ordering::Relaxed)), (1, 0));

        assert!(mailbox.fall_asleep());
        mailbox.post(Message::Stop);
        mailbox.post(Message::Stop);
        mailbox.begin_turn(&mut messages);
        assert_eq!((messages.len(), wakes.0.load(Ordering::Relaxed)), (2, 1));
    }
}
