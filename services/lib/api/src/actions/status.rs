//! Health, statistics and the audit log.

use architect_model::time::Timestamp;
use serde_json::Value;

actions! {
    /// Show the health of each service and of the jail, and any quarantined tools.
    get_system_status in Admin for Viewer: GetSystemStatus {} -> SystemStatus;

    /// Show calls, failures and timing, busiest tool first. Tests are not counted.
    get_tool_stats in Admin for Viewer: GetToolStats {
        name: Option<String>,
        /// Default 100
        limit: Option<usize>,
    } -> ToolStatsList;

    /// Show who did what, newest first.
    get_audit_logs in Admin for Viewer: GetAuditLogs {
        tool_name: Option<String>,
        /// Such as tool_created, permissions_approved or tool_executed
        action: Option<String>,
        /// Default 50
        limit: Option<u32>,
        offset: Option<u32>,
        /// Leave out runs, and show only changes
        #[serde(default)]
        changes_only: bool,
    } -> AuditLog;

    /// Show calls, failures and latency over time, and the tools that failed lately.
    get_overview in None for Viewer: GetOverview {
        /// How far back to look. Default 24.
        hours: Option<u32>,
    } -> Overview;
}

outputs! {
    SystemStatus {
        version: String,
        uptime_seconds: u64,
        services: Vec<ServiceHealth>,
        tools: usize,
        active_tools: usize,
        pending_approvals: usize,
        secrets: usize,
        quarantined: Vec<Quarantined>,
    }

    ServiceHealth {
        /// gateway, database, bus, sandbox-runner, jail, scheduler or webhook.
        name: String,
        healthy: bool,
        /// If it is not healthy, the cause and the fix.
        detail: String,
    }

    Quarantined {
        name: String,
        reason: String,
    }

    ToolStatsList {
        stats: Vec<ToolStats>,
    }

    ToolStats {
        name: String,
        total_calls: i64,
        successful_calls: i64,
        failed_calls: i64,
        average_duration_ms: f64,
        last_run_at: Timestamp,
        last_failure_at: Option<Timestamp>,
        last_failure: Option<String>,
    }

    AuditLog {
        entries: Vec<AuditEntry>,
    }

    AuditEntry {
        timestamp: Timestamp,
        actor: String,
        action: String,
        tool_name: Option<String>,
        details: Value,
    }

    Overview {
        period_minutes: u32,
        /// Every period of the span, oldest first.
        periods: Vec<Period>,
        /// Latest failure first.
        failing_tools: Vec<ToolStats>,
    }

    Period {
        start: Timestamp,
        calls: i64,
        failures: i64,
        average_ms: f64,
        slowest_ms: f64,
    }
}
