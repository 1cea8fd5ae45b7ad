//! When a tool's result is kept for the next call, and when a failed run is tried again.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::run::{Failure, FailureKind};
use crate::schema::{COMBINATORS, properties_of};
use crate::word_enum;

const MAX_ATTEMPTS: u32 = 20;
const LONGEST_DELAY_MS: u64 = 3_600_000;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Cache {
    #[serde(alias = "ttl_seconds")]
    pub ttl_seconds: u32,
    /// Default: all params
    #[serde(default, alias = "key_fields", skip_serializing_if = "Vec::is_empty")]
    pub key_fields: Vec<String>,
}

impl Cache {
    /// A mistyped field would be absent from every call, and all calls would share one result.
    pub fn check(&self, schema: &Value) -> Result<(), String> {
        let declared = properties_of(schema, schema, &COMBINATORS);
        match self.key_fields.iter().find(|field| !declared.iter().any(|(name, _)| name.as_str() == field.as_str())) {
            Some(field) => Err(format!(
                "The cache's keyFields names '{}', which is not a property of the schema.",
                crate::shorten(field, 80)
            )),
            None => Ok(()),
        }
    }
}

word_enum! {
    Backoff {
        Linear = "linear",
        Exponential = "exponential",
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields, default)]
pub struct Retry {
    /// With the first try
    #[serde(alias = "max_attempts")]
    pub max_attempts: u32,
    pub backoff: Backoff,
    #[serde(alias = "initial_delay_ms")]
    pub initial_delay_ms: u64,
    #[serde(alias = "max_delay_ms")]
    pub max_delay_ms: u64,
}

impl Default for Retry {
    fn default() -> Self {
        Self { max_attempts: 3, backoff: Backoff::Exponential, initial_delay_ms: 1000, max_delay_ms: 30_000 }
    }
}

impl Retry {
    pub fn check(&self) -> Result<(), String> {
        if self.max_attempts > MAX_ATTEMPTS || self.initial_delay_ms.max(self.max_delay_ms) > LONGEST_DELAY_MS {
            return Err(format!(
                "A retry has at most {MAX_ATTEMPTS} attempts, and delays of at most {LONGEST_DELAY_MS} ms."
            ));
        }
        Ok(())
    }

    /// How long to wait after try number `attempt`, or `None` if that was the last or another could not help.
    pub fn pause_after(self, attempt: u32, failure: &Failure) -> Option<Duration> {
        use FailureKind::{Cancelled, InvalidParams, Refused};
        let factor = match self.backoff {
            Backoff::Linear => attempt.into(),
            Backoff::Exponential => 2_u64.saturating_pow(attempt.saturating_sub(1)),
        };
        let may_help = attempt < self.max_attempts
            && !failure.never_started()
            && !matches!(failure.kind, Cancelled | InvalidParams | Refused);
        may_help.then(|| Duration::from_millis(self.initial_delay_ms.saturating_mul(factor).min(self.max_delay_ms)))
    }
}
