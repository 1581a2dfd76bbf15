//! The part of a [`Scenario`] that plays an operator.

use std::time::Duration;

use spinetail_core::inspect::{Answer, Command, Done, Inspector, Queue, Refusal, Reply, Request, Route, Ticket};

use super::Scenario;

/// How often an operator looks for an answer, and for how long.
const LOOK_EVERY: Duration = Duration::from_micros(100);
const ANSWER_WITHIN: Duration = Duration::from_secs(60);

impl Scenario {
    /// A look at the running router, which takes no time.
    #[track_caller]
    pub fn inspect(&self) -> Inspector<'_> {
        self.world[self.node].router().expect("the router should be running").inspect()
    }

    /// The running router's routes.
    #[track_caller]
    pub fn routes(&self) -> Vec<Route> {
        self.inspect().routes()
    }

    /// The running router's queues.
    #[track_caller]
    pub fn queues(&self) -> Vec<Queue> {
        self.inspect().queues()
    }

    /// Gives the running router a request, and does not wait.
    #[track_caller]
    pub fn request(&mut self, request: impl Into<Request>) -> Ticket {
        let ticket = self.world.operate(self.node, |router, now| router.handle_request(now, request.into()));
        ticket.expect("the router should be running")
    }

    /// Waits for the answer to a request. Those to earlier ones are passed over.
    #[track_caller]
    pub fn answer(&mut self, ticket: Ticket) -> Reply {
        let limit = self.now() + ANSWER_WITHIN;
        loop {
            match self.world[self.node].poll_answer() {
                Some((answered, reply)) if answered == ticket => return reply,
                Some(_) => {}
                None if self.now() < limit => self.advance(LOOK_EVERY),
                None => panic!("a request got no answer within {ANSWER_WITHIN:?}"),
            }
        }
    }

    /// Gives a request, and waits for its answer.
    #[track_caller]
    pub fn ask(&mut self, request: impl Into<Request>) -> Reply {
        let ticket = self.request(request);
        self.answer(ticket)
    }

    /// The same for one that must succeed, with what is inside the answer.
    #[track_caller]
    pub fn get<T: TryFrom<Answer, Error = Answer>>(&mut self, request: impl Into<Request>) -> T {
        let answer = self.ask(request).expect("the request should succeed");
        answer.try_into().expect("the answer should be of the kind that was asked for")
    }

    /// Gives a command, and tells how many messages it has discarded or replayed.
    #[track_caller]
    pub fn command(&mut self, command: Command) -> Result<u64, Refusal> {
        self.ask(command).map(|answer| Done::try_from(answer).expect("a command should be answered as done").messages)
    }

    /// Has the running router forget another, and gives the number of messages that it dropped.
    #[track_caller]
    pub fn forget(&mut self, router: &str) -> Result<u64, Refusal> {
        self.command(Command::Forget { router: router.into() })
    }

    /// Purges a queue, and gives the number of messages.
    #[track_caller]
    pub fn purge(&mut self, queue: &str) -> Result<u64, Refusal> {
        self.command(Command::Purge { queue: queue.into() })
    }

    /// Replays a queue to where it belongs, and gives the number of messages.
    #[track_caller]
    pub fn replay(&mut self, queue: &str) -> Result<u64, Refusal> {
        self.command(Command::Replay { queue: queue.into(), into: None })
    }
}
