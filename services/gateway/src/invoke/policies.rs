//! A tool's rate limit and cache. Both live in the database, so that they hold across replicas and restarts.

use std::time::Duration;

use architect_api::Result;
use architect_model::definition::RateLimit;
use architect_model::run::{Failure, FailureKind, Trigger};
use architect_model::time::Timestamp;
use architect_store::entries::{CachedResult, Key};
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::Launch;
use super::rights::Admitted;
use crate::dispatch::Context;
use crate::tools::Tool;

/// Where a call's result is cached, and for how long.
pub struct CacheSlot<'a> {
    tool_name: &'a str,
    hash: String,
    life: Duration,
}

impl<'a> CacheSlot<'a> {
    /// The key is the version and the whole input, in whatever order its keys come.
    pub fn of(admitted: &'a Admitted<'_>, launch: &Launch, params: &Value) -> Option<Self> {
        let tool = &admitted.tool;
        // A webhook's request is input too, and no two are alike.
        let may_read_request = launch.request.is_some() && tool.behaviour().code.contains("webhook");
        let cache =
            tool.behaviour().cache.as_ref().filter(|_| admitted.trigger != Trigger::Test && !may_read_request)?;
        let input = if cache.key_fields.is_empty() {
            params.clone()
        } else {
            cache.key_fields.iter().map(|field| params[field].clone()).collect()
        };
        let mut key =
            json!([tool.version.number, admitted.pinned_by.as_ref().map(|approved| &approved.version.digest), input]);
        key.sort_all_objects();
        Some(Self {
            tool_name: tool.name(),
            hash: architect_model::sha256_hex(key.to_string()),
            life: Duration::from_secs(cache.ttl_seconds.into()),
        })
    }

    fn key(&self) -> Key<'_> {
        Key { group: self.tool_name, name: &self.hash }
    }

    pub async fn read(&self, context: &Context) -> Result<Option<String>> {
        Ok(context.store.read().find_entry(self.key()).await?.map(|CachedResult(json)| json.get().into()))
    }

    /// `result` has been redacted. The run has succeeded whether or not this does.
    pub async fn write(&self, context: &Context, result: &RawValue) {
        let written = async {
            let mut queries = context.store.begin().await?;
            queries
                .put_entry(self.key(), &CachedResult(result.to_owned()), Some(Timestamp::now().plus(self.life)))
                .await?;
            queries.commit().await
        };
        if let Err(error) = written.await {
            tracing::warn!("A result of '{}' was not cached. {error}", self.tool_name);
        }
    }
}

impl Context {
    /// For a call that never started.
    pub(super) async fn refund_rate_limit(&self, tool: &Tool, called_at: Timestamp) -> Result<()> {
        let mut queries = self.store.begin().await?;
        queries.forget_call(tool.name(), called_at).await?;
        Ok(queries.commit().await?)
    }

    pub(super) async fn check_rate_limit(
        &self,
        admitted: &Admitted<'_>,
        called_at: Timestamp,
    ) -> Result<Option<Failure>> {
        // Tests count only where an agent could use them to repeat real effects.
        let has_effects =
            admitted.tree.has_real_rights && admitted.tool.version.needs_approval() && !self.actor.is_person();
        let limit = admitted.tool.behaviour().rate_limit.filter(|_| admitted.trigger != Trigger::Test || has_effects);
        let Some(RateLimit { per_minute, per_hour }) = limit else { return Ok(None) };
        let limits = [(60_000, per_minute, "a minute"), (3_600_000, per_hour, "an hour")];
        let windows: Vec<_> = limits.iter().filter_map(|(window_ms, calls, _)| Some((*window_ms, (*calls)?))).collect();
        let mut queries = self.store.begin().await?;
        let retry_at = queries.admit_call(admitted.tool.name(), &windows, called_at).await?;
        queries.commit().await?;
        Ok(retry_at.map(|retry_at| {
            let allowed: Vec<_> =
                limits.iter().filter_map(|(_, calls, window)| Some(format!("{} calls {window}", (*calls)?))).collect();
            let seconds = (retry_at.0 - Timestamp::now().0) / 1000 + 1;
            let message = format!(
                "Rate limit: '{}' allows {}. Try again in {seconds} s.",
                admitted.tool.name(),
                allowed.join(" and ")
            );
            Failure::new(FailureKind::RateLimit, message)
        }))
    }
}
