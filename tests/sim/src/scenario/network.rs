//! The part of a [`Scenario`] that deals with several routers, and the lines between them.

use std::time::Duration;

use spinetail_core::Settings;

use super::Scenario;
use crate::{Line, NodeId};

/// How often [`Scenario::advance_until`] looks.
const LOOK_EVERY: Duration = Duration::from_millis(10);

impl Scenario {
    /// Starts another router on an empty disk, and chooses it.
    ///
    /// A connector's `host` is the name of the router that it dials, and its `port` is an index into that router's link
    /// listeners.
    #[track_caller]
    pub fn add_router(&mut self, settings: Settings) -> NodeId {
        self.node = self.world.add_node(settings);
        self.events.push(Vec::new());
        self.start();
        self.node
    }

    /// The router that is chosen.
    pub fn chosen(&self) -> NodeId {
        self.node
    }

    /// Chooses the router for the calls that follow. Clients stay with the router that they dialled.
    pub fn at(&mut self, router: NodeId) -> &mut Self {
        self.node = router;
        self
    }

    /// The settings for the router's next start.
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.world[self.node].settings
    }

    /// True time since the scenario began.
    pub fn now(&self) -> Duration {
        self.world.now()
    }

    /// Lets time pass until `done`, which must come true within `span`, and tells how long that took.
    #[track_caller]
    pub fn advance_until(&mut self, span: Duration, mut done: impl FnMut(&mut Self) -> bool) -> Duration {
        let start = self.now();
        while !done(self) {
            assert!(self.now() - start < span, "the condition did not come true within {span:?}");
            self.advance(LOOK_EVERY);
        }
        self.now() - start
    }

    /// The line between two routers. A change holds for the dials that come after it.
    pub fn line(&mut self, one: NodeId, other: NodeId) -> &mut Line {
        self.world.line(one, other)
    }

    /// Cuts the line between two routers. Each end of its links is reset within `silence`, and is half-open until then.
    pub fn cut(&mut self, one: NodeId, other: NodeId, silence: Duration) {
        self.line(one, other).is_cut = true;
        self.world.sever_links(one, other, silence);
        self.advance(Duration::ZERO);
    }

    /// Lets dials cross a line again.
    pub fn mend(&mut self, one: NodeId, other: NodeId) {
        self.line(one, other).is_cut = false;
    }

    /// Turns one of the running router's connectors on or off, as a schedule does.
    #[track_caller]
    pub fn set_connector(&mut self, connector: usize, enabled: bool) {
        let done = self.world.operate(self.node, |router, now| router.set_connector(now, connector, enabled));
        done.expect("the router should be running");
    }
}
