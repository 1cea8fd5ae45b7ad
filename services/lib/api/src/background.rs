//! What the scheduler and the webhook service say to gateways.

use architect_model::automation::Job;
use serde::{Deserialize, Serialize};

use crate::actions::runs::RunOutcome;

messages! {
    JobsQueued on "gateway.jobs-queued" -> ();
    Perform on "gateway.perform" -> crate::Result<RunOutcome>;
    WebhooksChanged on "webhook.changed" -> ();
    CheckScheduler on "scheduler.check" -> ();
    CheckWebhooks on "webhook.check" -> ();
}

/// A hint to look at the queue now rather than at the next tick.
#[derive(Debug, Serialize, Deserialize)]
pub struct JobsQueued;

/// Runs a job at once, for a sender who is waiting for its result.
#[derive(Debug, Serialize, Deserialize)]
pub struct Perform(pub Job);

/// A hint that the webhook port may be needed now.
#[derive(Debug, Serialize, Deserialize)]
pub struct WebhooksChanged;

#[derive(Debug, Serialize, Deserialize)]
pub struct CheckScheduler;

/// Answered only while the webhook port is open.
#[derive(Debug, Serialize, Deserialize)]
pub struct CheckWebhooks;
