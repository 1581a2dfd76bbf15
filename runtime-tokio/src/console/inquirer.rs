//! Asks the broker without holding up the console's thread, and bounds how much is asked at once.

use std::sync::Arc;

use spinetail_core::inspect::{Answer, Refusal, Request};
use spinetail_host::Operator;
use tokio::{sync::Semaphore, task};

use super::failure::Failure;

/// Each takes a thread while it waits.
const MAX_QUESTIONS: usize = 8;

#[derive(Clone)]
pub(super) struct Inquirer {
    operator: Operator,
    turns: Arc<Semaphore>,
}

impl Inquirer {
    pub(super) fn new(operator: Operator) -> Self {
        Self { operator, turns: Arc::new(Semaphore::new(MAX_QUESTIONS)) }
    }

    pub(super) async fn get<T: TryFrom<Answer> + Send + 'static>(
        &self,
        request: impl Into<Request>,
    ) -> Result<T, Failure> {
        let request = request.into();
        self.with(move |operator| operator.get(request)).await
    }

    pub(super) async fn with<T: Send + 'static>(
        &self,
        call: impl FnOnce(&Operator) -> Result<T, Refusal> + Send + 'static,
    ) -> Result<T, Failure> {
        let stopping = || Refusal::Unavailable("the console is stopping".into());
        let turn = Arc::clone(&self.turns).acquire_owned().await.map_err(|_| stopping())?;
        let operator = self.operator.clone();
        // The turn goes with the thread, which a caller that has given up cannot stop.
        let outcome = task::spawn_blocking(move || (call(&operator), turn)).await;
        Ok(outcome.map_err(|_| stopping())?.0?)
    }
}
