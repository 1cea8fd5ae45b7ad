//! Runs that nobody is waiting for: taken from the queue, or handed over by the webhook service.

mod job;
mod pipeline;
mod queue;
mod retest;
mod step;

use std::sync::Arc;

use architect_api::background::{JobsQueued, Perform};
use architect_bus::{Delivery, Subscription};
use tokio::sync::Notify;

pub use pipeline::find_pipeline;
pub use queue::work;
pub use retest::retest_when_due;
pub use step::condition_code;

use crate::Gateway;

pub async fn subscribe(
    gateway: &Arc<Gateway>,
    wake: Arc<Notify>,
) -> std::result::Result<Vec<Subscription>, architect_bus::Error> {
    let for_webhooks = gateway.clone();
    let perform = move |Perform(job)| {
        let context = for_webhooks.context(job.actor.clone());
        async move { context.perform_job(&job, None).await }
    };
    Ok(vec![
        gateway
            .bus
            .serve(None, Delivery::Everyone, move |JobsQueued| {
                wake.notify_one();
                async {}
            })
            .await?,
        gateway.bus.serve(None, Delivery::OneOf, perform).await?,
    ])
}
