//! Tells systemd how far the broker is, so that units which need it wait for its ports. Without `NOTIFY_SOCKET` in the
//! environment, nothing is sent.

use sd_notify::NotifyState;

/// The store is recovered, and every port is open.
pub(crate) fn ready() {
    notify(NotifyState::Ready);
}

/// A clean stop has begun.
pub(crate) fn stopping() {
    notify(NotifyState::Stopping);
}

fn notify(state: NotifyState<'_>) {
    if let Err(error) = sd_notify::notify(&[state]) {
        tracing::warn!("cannot reach the service manager at NOTIFY_SOCKET: {error}; unset that if there is none");
    }
}
