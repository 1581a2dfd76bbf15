//! Which event loop gets a new connection.

use std::sync::atomic::{AtomicUsize, Ordering};

use crate::{config::Config, net::Arrival};

/// A message between two loops costs a wake-up, which so few plain connections cannot win back.
const FEW_CONNECTIONS: usize = 128;

#[derive(Debug)]
pub(super) struct Placement {
    loops: usize,
    /// An operator who has stated a number of loops gets them from the first connection on.
    spares_few: bool,
    arrivals: AtomicUsize,
}

impl Placement {
    pub(super) fn new(config: &Config, loops: usize) -> Self {
        Self { loops, spares_few: config.threads.is_none(), arrivals: AtomicUsize::new(0) }
    }

    pub(super) fn choose(&self, arrival: &Arrival) -> usize {
        let has_tls = arrival.listener.rules(&arrival.config).transport.tls.is_some();
        self.next(has_tls, arrival.permit.open_sockets())
    }

    fn next(&self, has_tls: bool, open_sockets: usize) -> usize {
        if self.spares_few && !has_tls && open_sockets <= FEW_CONNECTIONS {
            return 0;
        }
        self.arrivals.fetch_add(1, Ordering::Relaxed) % self.loops
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_few_plain_connections_share_a_loop_unless_a_number_of_loops_was_stated() {
        let four = |threads: usize, has_tls, open_sockets| {
            let placement = Placement::new(&Config { threads: threads.try_into().ok(), ..Config::default() }, 3);
            [(); 4].map(|()| placement.next(has_tls, open_sockets))
        };
        assert_eq!(four(0, false, FEW_CONNECTIONS), [0; 4]);
        assert_eq!(four(0, false, FEW_CONNECTIONS + 1), [0, 1, 2, 0]);
        assert_eq!(four(0, true, 1), [0, 1, 2, 0]);
        assert_eq!(four(3, false, 1), [0, 1, 2, 0]);
    }
}
