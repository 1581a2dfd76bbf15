//! An event loop on tokio. Each thread has its own runtime, where one task drives all its sockets.

use std::{
    future::poll_fn,
    io,
    pin::pin,
    task::{Context, Poll},
    time::Duration,
};

use spinetail_host::{EventLoop, Next, Worker};
use tokio::{runtime, task, time};

use crate::reactor::TokioReactor;

pub(crate) fn serve(worker: Worker) -> io::Result<()> {
    let runtime = runtime::Builder::new_current_thread().enable_io().enable_time().build()?;
    // A turn bounds its own work and then yields, and tokio's budget would only hide ready sockets from it.
    runtime.block_on(runtime.spawn(task::unconstrained(drive(worker))))?
}

async fn drive(worker: Worker) -> io::Result<()> {
    let waker = poll_fn(|context| Poll::Ready(context.waker().clone())).await;
    let mut event_loop = EventLoop::new(worker, TokioReactor::new(waker.clone()), waker.clone())?;
    let mut timer = pin!(time::sleep(Duration::ZERO));
    let mut woken = Vec::new();
    loop {
        match event_loop.turn()? {
            // Unlike a task that wakes itself, one that yields is resumed only after the sockets have been polled.
            Next::Turn => task::yield_now().await,
            Next::Sleep { alarm, .. } => {
                let rung = alarm.is_some_and(|alarm| {
                    timer.as_mut().reset(alarm.into());
                    timer.as_mut().poll(&mut Context::from_waker(&waker)).is_ready()
                });
                if !rung {
                    until_woken().await;
                }
            }
            Next::Stop => return Ok(()),
        }
        event_loop.reactor().take_woken(&mut woken);
        for token in woken.drain(..) {
            if let Some(source) = event_loop.source(token) {
                let readiness = source.take_readiness();
                event_loop.notify(token, readiness);
            }
        }
    }
}

/// Suspends the task once. The sockets, the timer and the mailbox all hold its waker already.
async fn until_woken() {
    let mut suspended = false;
    poll_fn(|_| if std::mem::replace(&mut suspended, true) { Poll::Ready(()) } else { Poll::Pending }).await;
}
