//! The threads of one broker, in a process that may have other brokers and other work.
//!
//! A thread belongs to the crew of the thread that started it, so no part of the broker has to pass one around.

use std::{
    cell::RefCell,
    sync::{Arc, mpsc},
    thread,
};

thread_local! {
    static CURRENT: RefCell<Crew> = RefCell::default();
}

/// The default is no crew, as in a binary, whose threads end with the process.
#[derive(Clone, Default)]
pub(crate) struct Crew(Option<Arc<Roll>>);

struct Roll {
    on_panic: Box<dyn Fn() + Send + Sync>,
    /// Carries each panic, and closes with the last member.
    present: mpsc::Sender<()>,
}

/// Tells when a crew's threads have done all their work and dropped all that they had.
pub(crate) struct Muster(mpsc::Receiver<()>);

impl Crew {
    /// `on_panic` is called on a thread that unwinds, for the others would wait for that one for ever.
    pub(crate) fn new(on_panic: impl Fn() + Send + Sync + 'static) -> (Self, Muster) {
        let (present, gone) = mpsc::channel();
        (Self(Some(Arc::new(Roll { on_panic: Box::new(on_panic), present }))), Muster(gone))
    }

    pub(crate) fn current() -> Self {
        CURRENT.with_borrow(Self::clone)
    }

    /// Runs `work` as a member.
    pub(crate) fn work<T>(&self, work: impl FnOnce() -> T) -> T {
        let _shift = Shift { before: CURRENT.replace(self.clone()) };
        work()
    }
}

struct Shift {
    before: Crew,
}

impl Drop for Shift {
    fn drop(&mut self) {
        if let Crew(Some(roll)) = CURRENT.replace(std::mem::take(&mut self.before))
            && thread::panicking()
        {
            let _ = roll.present.send(());
            (roll.on_panic)();
        }
    }
}

impl Muster {
    /// Returns once every copy of the [`Crew`] is gone, and tells whether all ended without a panic.
    pub(crate) fn wait(self) -> bool {
        self.0.iter().count() == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::process::spawn;

    #[test]
    fn a_thread_started_by_a_member_is_waited_for_and_its_panic_is_told() {
        let (panics, told) = mpsc::channel();
        let (crew, muster) = Crew::new(move || panics.send(()).unwrap());
        crew.work(|| spawn("child", || drop(spawn("grandchild", || panic!("on purpose"))))).unwrap();
        drop(crew);
        assert!(!muster.wait());
        assert_eq!(told.try_iter().count(), 1);
    }
}
