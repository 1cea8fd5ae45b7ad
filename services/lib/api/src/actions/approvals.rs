//! Asking for, giving and withdrawing approval.

use architect_model::capability::Capability;
use architect_model::definition::Definition;
use architect_model::time::Timestamp;
use architect_model::version::Pins;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Done;
use super::sharing::Signer;
use super::tools::{FieldChange, TestReport, ToolChange, ToolStatus};

/// Clients give up on a call at about a minute.
pub const MAX_WAIT_SECONDS: u32 = 50;

actions! {
    /// Ask a person to approve a tool's capabilities, or get their answer.
    /// Only a person can approve.
    approve_tool in Tool for Agent: ApproveTool {
        name: String,
        /// Shown to the person
        reason: Option<String>,
        /// Wait up to this long (at most 50) for the answer
        wait_seconds: Option<u32>,
        /// If given, must be what the tool asks for
        capabilities: Option<Vec<Capability>>,
    } -> ApprovalState;

    /// Stop a tool and withdraw its approvals.
    revoke_permissions in Tool for Agent: RevokePermissions {
        name: String,
    } -> Done;

    /// List what has been approved.
    list_permissions in Tool for Viewer: ListPermissions {} -> PermissionList;

    /// List the approval requests that await an answer.
    list_approval_requests in None for Viewer: ListApprovalRequests {} -> ApprovalRequestList;

    /// Show all that approving a tool's latest version would allow.
    review_tool in None for Viewer: ReviewTool {
        name: String,
    } -> Review;

    /// Approve a tool's latest version, run its tests for real, and activate it.
    grant_approval in None for Approver: GrantApproval {
        name: String,
        /// The digest that was reviewed. If the tool has changed since, nothing is approved.
        digest: String,
    } -> ToolChange;

    /// Refuse a tool's latest version.
    reject_approval in None for Approver: RejectApproval {
        name: String,
        /// The digest that was reviewed.
        digest: String,
        /// For the agent.
        note: Option<String>,
    } -> Done;
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Answer {
    Pending,
    Approved,
    Rejected,
    NotNeeded,
}

outputs! {
    ApprovalState {
        message: String,
        answer: Answer,
        name: String,
        version: u32,
        /// Where a person answers. It holds no credential.
        url: Option<String>,
    }

    PermissionList {
        permissions: Vec<Permission>,
    }

    Permission {
        tool_name: String,
        version: u32,
        digest: String,
        capabilities: Vec<Capability>,
        /// Whether this is the code that runs now.
        active: bool,
        approved_by: String,
        approved_at: Timestamp,
    }

    ApprovalRequestList {
        requests: Vec<ApprovalRequest>,
    }

    ApprovalRequest {
        tool_name: String,
        version: u32,
        description: String,
        capabilities: Vec<Capability>,
        requested_by: String,
        requested_at: Timestamp,
        reason: Option<String>,
    }

    Review {
        version: u32,
        digest: String,
        status: ToolStatus,
        saved_by: String,
        saved_at: Timestamp,
        definition: Definition,
        pins: Pins,
        capabilities: Vec<ReviewedCapability>,
        /// Risky combinations, and anything else to look at closely.
        warnings: Vec<String>,
        /// Secrets that it uses and that nobody has entered.
        missing_secrets: Vec<String>,
        tests: Option<TestReport>,
        request: Option<ApprovalRequest>,
        /// Set if this very version was rejected.
        rejection: Option<Rejection>,
        last_approved: Option<LastApproved>,
        /// Set if this version was imported.
        origin: Option<ReviewedOrigin>,
    }

    ReviewedOrigin {
        /// Absent for a file.
        marketplace: Option<String>,
        signer: Signer,
    }

    ReviewedCapability {
        capability: Capability,
        /// In plain words.
        description: String,
        /// The last approved version did not have it.
        is_new: bool,
    }

    Rejection {
        rejected_by: String,
        note: Option<String>,
    }

    LastApproved {
        version: u32,
        approved_by: String,
        approved_at: Timestamp,
        code: String,
        /// From that version to this one.
        changes: Vec<FieldChange>,
    }
}
