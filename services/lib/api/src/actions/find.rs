//! Looking tools up.

use architect_model::capability::Capability;
use architect_model::definition::{Category, Definition};
use architect_model::time::Timestamp;
use architect_model::version::Pins;
use serde_json::Value;

use super::tools::ToolStatus;

actions! {
    /// Find tools by what they do, best first.
    search_tools in Find for Viewer: SearchTools {
        query: String,
        /// Default 10
        limit: Option<usize>,
    } -> Matches;

    /// Like search_tools, with advice when no one tool fits.
    match_intent in Find for Viewer: MatchIntent {
        query: String,
    } -> Matches;

    /// List tools by name.
    list_tools in Find for Viewer: ListTools {
        #[serde(default)]
        active_only: bool,
        category: Option<Category>,
        tag: Option<String>,
        /// Default 100
        limit: Option<usize>,
        offset: Option<usize>,
    } -> ToolList;

    /// Show a tool's code, schema, tests and status.
    get_tool_source in Find for Viewer: GetToolSource {
        name: String,
        /// Default: the latest
        version: Option<u32>,
    } -> ToolSource;

    /// Show which tools call which.
    get_tool_graph in Find for Viewer: GetToolGraph {
        /// Only what is connected to this tool
        tool_name: Option<String>,
    } -> ToolGraph;
}

outputs! {
    ToolSummary {
        name: String,
        description: String,
        /// The latest version, which `status` is about.
        version: u32,
        status: ToolStatus,
        /// The version that calls run, if any.
        live_version: Option<u32>,
        category: Category,
        tags: Vec<String>,
        capabilities: Vec<Capability>,
        /// The reason, if it is deprecated.
        deprecated: Option<String>,
        /// Why it cannot be loaded.
        quarantine: Option<String>,
    }

    ToolList {
        tools: Vec<ToolSummary>,
        total: usize,
        next_offset: Option<usize>,
    }

    Matches {
        query: String,
        matches: Vec<Match>,
        suggestions: Option<Vec<String>>,
    }

    Match {
        tool: ToolSummary,
        score: f64,
        /// From 0 to 1: how much of the query the tool accounts for.
        confidence: f64,
        #[serde(rename = "matchedTerms")]
        matched_terms: Vec<String>,
        /// The params that it takes, so that it can be run at once. Only the best matches have it.
        schema: Option<Value>,
    }

    ToolSource {
        #[serde(flatten)]
        definition: Definition,
        version: u32,
        latest_version: u32,
        live_version: Option<u32>,
        /// Of the latest version.
        status: ToolStatus,
        digest: String,
        pins: Pins,
        deprecated: Option<String>,
        quarantine: Option<String>,
        created_at: Timestamp,
        updated_at: Timestamp,
    }

    ToolGraph {
        /// Tools that call or are called.
        nodes: Vec<GraphNode>,
        /// Tools that do neither.
        orphans: Vec<String>,
    }

    GraphNode {
        name: String,
        depends_on: Vec<String>,
        used_by: Vec<String>,
        returns_schema: Option<Value>,
    }
}
