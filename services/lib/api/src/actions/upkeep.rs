//! Caches, and tools that have started to misbehave.

use std::collections::BTreeMap;

use architect_model::run::Failure;
use architect_model::time::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Done;
use super::find::ToolSource;
use super::saved::Cleared;

actions! {
    /// Show the use of the cache of tools' results.
    cache_stats in Admin for Viewer: CacheStats {} -> CacheUse;

    /// Drop cached results.
    clear_cache in Admin for Agent: ClearCache {
        /// Default: of all tools
        tool_name: Option<String>,
    } -> Cleared;

    /// Show how many npm bundles are stored.
    knowledge_cache_stats in Admin for Viewer: KnowledgeCacheStats {} -> BundleUse;

    /// Drop the npm bundles that no tool version uses, and the copies of marketplaces.
    clear_knowledge_cache in Admin for Agent: ClearKnowledgeCache {} -> Cleared;

    /// List tools whose recent runs are slower, or fail more, than those before.
    get_anomalies in Admin for Viewer: GetAnomalies {} -> AnomalyList;

    /// Run every active tool's mocked tests again, then list anomalies.
    run_anomaly_check in Admin for Agent: RunAnomalyCheck {} -> AnomalyList;

    /// Drop a tool's anomaly until new runs show it again.
    clear_anomaly in Admin for Agent: ClearAnomaly {
        tool_name: String,
    } -> Done;

    /// Take a tool's recent runs as its new normal.
    reset_anomaly_baseline in Admin for Agent: ResetAnomalyBaseline {
        tool_name: String,
    } -> Done;

    /// List the tools most worth fixing, worst first.
    get_mutation_proposals in Admin for Viewer: GetMutationProposals {} -> AnomalyList;

    /// Get what you need to fix a tool: its failing inputs, their errors and its source.
    get_mutation_context in Admin for Viewer: GetMutationContext {
        tool_name: String,
    } -> MutationContext;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Priority {
    High,
    Medium,
    Low,
}

outputs! {
    #[serde(rename_all = "camelCase")]
    CacheUse {
        total_entries: i64,
        hits: i64,
        misses: i64,
        /// In percent.
        hit_rate: f64,
        entries_by_tool: BTreeMap<String, i64>,
    }

    BundleUse {
        bundles: usize,
        bytes: i64,
        unused_bundles: usize,
        /// Absent if the marketplace service is not running.
        marketplace_entries: Option<usize>,
    }

    /// A stretch of a tool's runs.
    Window {
        runs: usize,
        /// From 0 to 1.
        failure_rate: f64,
        median_ms: f64,
    }

    Anomaly {
        tool_name: String,
        priority: Priority,
        reasons: Vec<String>,
        recent: Option<Window>,
        baseline: Option<Window>,
        /// The tools that call it.
        dependents: Vec<String>,
    }

    AnomalyList {
        anomalies: Vec<Anomaly>,
    }

    FailedRun {
        run_id: String,
        version: u32,
        at: Timestamp,
        params: Value,
        failure: Option<Failure>,
        logs: Vec<String>,
    }

    MutationContext {
        anomaly: Option<Anomaly>,
        /// Newest first.
        failures: Vec<FailedRun>,
        source: ToolSource,
    }
}
