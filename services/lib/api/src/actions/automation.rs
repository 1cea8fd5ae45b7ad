//! Schedules and webhooks.

use architect_model::automation::{Missed, Overlap, Respond, Schedule, Webhook, WebhookMethod};
use architect_model::run::RunSummary;
use architect_model::time::Timestamp;

use super::runs::RunOutcome;
use super::{Done, JsonObject};

actions! {
    /// Run a tool or a pipeline on a cron schedule.
    /// It runs as you, under the same rules as a call.
    create_schedule in Automate for Agent: CreateSchedule {
        /// Or pipeline
        tool_name: Option<String>,
        pipeline: Option<String>,
        /// Five fields, six with seconds first, or @daily and the like
        cron: String,
        /// IANA name. Default: the server's
        timezone: Option<String>,
        #[serde(default)]
        params: JsonObject,
        /// After downtime. Default: one catch-up run
        missed: Option<Missed>,
        /// While its last run is going. Default: skip
        overlap: Option<Overlap>,
    } -> ScheduleInfo;

    /// Change a schedule. It then runs as you.
    update_schedule in Automate for Agent: UpdateSchedule {
        id: String,
        cron: Option<String>,
        timezone: Option<String>,
        params: Option<JsonObject>,
        missed: Option<Missed>,
        overlap: Option<Overlap>,
    } -> ScheduleInfo;

    /// Stop a schedule from firing.
    pause_schedule in Automate for Agent: PauseSchedule {
        id: String,
    } -> ScheduleInfo;

    /// Let a paused schedule fire again, from now on and as you.
    resume_schedule in Automate for Agent: ResumeSchedule {
        id: String,
    } -> ScheduleInfo;

    /// Queue a schedule's run now.
    run_schedule in Automate for Agent: RunSchedule {
        id: String,
    } -> RunOutcome;

    /// Show the next times of a cron expression.
    preview_schedule in Automate for Viewer: PreviewSchedule {
        cron: String,
        timezone: Option<String>,
        /// Default: now
        from: Option<Timestamp>,
        /// Default 5
        count: Option<usize>,
    } -> SchedulePreview;

    /// Delete a schedule. Its runs stay on record.
    delete_schedule in Automate for Agent: DeleteSchedule {
        id: String,
    } -> Done;

    /// Show a schedule, with its next and last runs.
    get_schedule in None for Viewer: GetSchedule {
        id: String,
    } -> ScheduleInfo;

    /// List schedules, with their next and last runs.
    list_schedules in Automate for Viewer: ListSchedules {
        /// Default 100
        limit: Option<usize>,
        offset: Option<usize>,
    } -> ScheduleList;

    /// Run a tool or a pipeline when a signed HTTP request arrives.
    /// The body, or a GET's query, becomes the params. The tool sees the rest in the global webhook, and may return a Response.
    /// Senders give the secret in X-Webhook-Secret, or sign as GitHub, Stripe, Slack or Standard Webhooks do.
    create_webhook in Automate for Agent: CreateWebhook {
        /// Or pipeline
        tool_name: Option<String>,
        pipeline: Option<String>,
        path: String,
        /// Default POST
        method: Option<WebhookMethod>,
        /// Default: a new one, shown once
        secret: Option<String>,
        /// A stored secret to use instead
        secret_name: Option<String>,
        /// queued answers 202 at once. Default: result
        respond: Option<Respond>,
        /// Default 600
        rate_limit_per_minute: Option<u32>,
    } -> WebhookInfo;

    /// Delete a webhook. Its runs stay on record.
    delete_webhook in Automate for Agent: DeleteWebhook {
        id: String,
    } -> Done;

    /// List webhooks, with their last runs. Never their secrets.
    list_webhooks in Automate for Viewer: ListWebhooks {} -> WebhookList;
}

outputs! {
    ScheduleInfo {
        #[serde(flatten)]
        schedule: Schedule,
        next_run: Option<Timestamp>,
        last_run: Option<RunSummary>,
        /// Why its runs would fail for now.
        warning: Option<String>,
    }

    ScheduleList {
        schedules: Vec<ScheduleInfo>,
        total: usize,
    }

    SchedulePreview {
        timezone: String,
        times: Vec<Timestamp>,
    }

    WebhookInfo {
        #[serde(flatten)]
        webhook: Webhook,
        url: String,
        /// Only when it has just been made.
        secret: Option<String>,
        last_run: Option<RunSummary>,
        /// Why its runs would fail for now.
        warning: Option<String>,
    }

    WebhookList {
        webhooks: Vec<WebhookInfo>,
    }
}
