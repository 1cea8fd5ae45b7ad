//! Making, testing and changing tools.

use architect_model::capability::Capability;
use architect_model::definition::Category;
use architect_model::policy::{Cache, Retry};
use architect_model::testing::TestCase;
use architect_model::time::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Done, JsonObject};

actions! {
    /// Save a new tool, test it, and activate it unless it needs approval.
    create_tool in Tool for Agent: CreateTool {
        /// snake_case
        name: String,
        description: String,
        /// JSON Schema of params
        schema: Option<JsonObject>,
        code: String,
        capabilities: Option<Vec<Capability>>,
        tests: Option<Vec<TestCase>>,
        /// Default 10000
        timeout_ms: Option<u64>,
        /// Enforced
        returns_schema: Option<JsonObject>,
        category: Option<Category>,
        tags: Option<Vec<String>>,
        /// Tools that it calls
        dependencies: Option<Vec<String>>,
        /// npm packages as globals; prefer import
        imports: Option<Vec<String>>,
        rate_limit_per_minute: Option<u32>,
        rate_limit_per_hour: Option<u32>,
        cache: Option<Cache>,
        retry: Option<Retry>,
        author: Option<String>,
        /// Unused
        github_token: Option<String>,
        /// Create it even if a near-identical tool exists
        #[serde(default)]
        force: bool,
    } -> ToolChange;

    /// Save a new version with the given fields replaced.
    /// The live version keeps running until the new one has passed its tests and any approval.
    update_tool in Tool for Agent: UpdateTool {
        name: String,
        description: Option<String>,
        schema: Option<JsonObject>,
        code: Option<String>,
        capabilities: Option<Vec<Capability>>,
        tests: Option<Vec<TestCase>>,
        timeout_ms: Option<u64>,
        /// {} removes it
        returns_schema: Option<JsonObject>,
        category: Option<Category>,
        tags: Option<Vec<String>>,
        dependencies: Option<Vec<String>>,
        imports: Option<Vec<String>>,
        /// 0 removes it
        rate_limit_per_minute: Option<u32>,
        /// 0 removes it
        rate_limit_per_hour: Option<u32>,
        /// ttlSeconds 0 removes it
        cache: Option<Cache>,
        /// maxAttempts 1 removes it
        retry: Option<Retry>,
        /// Unused
        github_token: Option<String>,
        /// Resolve its npm imports again, to the newest versions in range
        #[serde(default)]
        update_packages: bool,
    } -> ToolChange;

    /// Check code without saving it.
    validate_tool in Tool for Agent: ValidateTool {
        code: String,
    } -> Done;

    /// Run the latest version's tests.
    /// Before approval they have no real rights.
    run_tests in Tool for Agent: RunTests {
        name: String,
    } -> TestReport;

    /// Activate the latest version, if it is approved and its tests pass.
    save_tool in Tool for Agent: SaveTool {
        name: String,
    } -> ToolChange;

    /// Delete a tool with its approvals and state.
    /// Its versions and runs stay on record.
    delete_tool in Tool for Agent: DeleteTool {
        name: String,
        /// Delete it even if other tools call it, or it has only ever failed
        #[serde(default)]
        force: bool,
    } -> Done;

    /// Mark or unmark a tool as deprecated. It stays callable.
    mark_tool_deprecated in Tool for Agent: MarkToolDeprecated {
        name: String,
        deprecated: bool,
        reason: Option<String>,
    } -> Done;

    /// Load every tool afresh, and retry those whose tests failed.
    reload_tools in Tool for Agent: ReloadTools {} -> Reloaded;

    /// List a tool's versions.
    list_versions in Tool for Viewer: ListVersions {
        name: String,
    } -> VersionList;

    /// Show what differs between two versions.
    diff_versions in Tool for Viewer: DiffVersions {
        name: String,
        v1: u32,
        v2: u32,
    } -> VersionDiff;

    /// Copy an earlier version forward as the latest.
    /// If it was approved before, it needs no new approval.
    rollback_tool in Tool for Agent: RollbackTool {
        name: String,
        version: u32,
    } -> ToolChange;

    /// List ready-made tools to start from.
    list_templates in Tool for Viewer: ListTemplates {
        category: Option<Category>,
    } -> TemplateList;

    /// Create a tool from a template.
    create_from_template in Tool for Agent: CreateFromTemplate {
        template_id: String,
        name: String,
        /// {description?, capabilities?}
        customize: Option<Customization>,
    } -> ToolChange;
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Customization {
    pub description: Option<String>,
    pub capabilities: Option<Vec<Capability>>,
}

/// Where a tool's latest version stands.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ToolStatus {
    Active,
    NeedsApproval,
    /// It needs no more approval, but has not passed its tests.
    TestsFailing,
    Revoked,
    Quarantined,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestStatus {
    Passed,
    Failed,
    /// It has no mocks and needs real rights, so it runs at approval.
    AwaitsApproval,
}

outputs! {
    ToolChange {
        /// What happened, and what to do next.
        message: String,
        name: String,
        version: u32,
        status: ToolStatus,
        /// The version that calls run, if any.
        live_version: Option<u32>,
        tests: Option<TestReport>,
    }

    TestReport {
        passed: usize,
        failed: usize,
        awaiting_approval: usize,
        results: Vec<TestResult>,
    }

    TestResult {
        name: String,
        status: TestStatus,
        /// Why it did not pass.
        problem: Option<String>,
        logs: Option<Vec<String>>,
    }

    Reloaded {
        loaded: usize,
        /// Revoked, or waiting for approval.
        skipped: usize,
        /// Each name with the reason.
        failed: Vec<String>,
    }

    VersionList {
        /// Newest first.
        versions: Vec<VersionSummary>,
    }

    VersionSummary {
        version: u32,
        digest: String,
        live: bool,
        approved: bool,
        saved_at: Timestamp,
        saved_by: String,
    }

    VersionDiff {
        changes: Vec<FieldChange>,
    }

    FieldChange {
        field: String,
        /// In unified format.
        diff: String,
    }

    TemplateList {
        templates: Vec<TemplateSummary>,
    }

    TemplateSummary {
        id: String,
        description: String,
        category: Category,
        capabilities: Vec<Capability>,
    }
}
