//! What an agent may ask a person for, beside a tool's approval.

use architect_model::capability::Capability;
use architect_model::consent::{BrowserGrant, ConsentStatus};
use architect_model::time::Timestamp;

use super::Done;

actions! {
    /// List what agents have asked for beside tools, such as to publish. Those that await an answer come first.
    list_requests in None for Viewer: ListRequests {} -> RequestList;

    /// Show all that approving a request would do.
    review_request in None for Viewer: ReviewRequest {
        id: String,
    } -> RequestReview;

    /// Approve a request, which carries it out, or reject it. Its id stands for its exact content.
    answer_request in None for Approver: AnswerRequest {
        id: String,
        approve: bool,
        /// For the agent.
        note: Option<String>,
    } -> ConsentState;

    /// List the sites, and the secrets for them, that callers' browsers have been granted.
    list_browser_sites in None for Viewer: ListBrowserSites {} -> BrowserGrants;

    /// Take a site or a secret from a caller's browser, and end its sessions.
    revoke_browser_site in None for Approver: RevokeBrowserSite {
        holder: String,
        capability: Capability,
    } -> Done;
}

outputs! {
    ConsentState {
        /// What happened, and what to do next.
        message: String,
        id: String,
        status: ConsentStatus,
        /// Where a person answers. It holds no credential.
        url: Option<String>,
    }

    BrowserGrants {
        grants: Vec<BrowserGrant>,
    }

    RequestList {
        requests: Vec<RequestSummary>,
    }

    RequestSummary {
        id: String,
        /// What approving it does, in one sentence.
        summary: String,
        status: ConsentStatus,
        requested_by: String,
        requested_at: Timestamp,
        answered_by: Option<String>,
        /// What came of it, or the note with which it was rejected.
        outcome: Option<String>,
    }

    RequestReview {
        #[serde(flatten)]
        request: RequestSummary,
        warnings: Vec<String>,
        /// Together they hold all that would be sent.
        sections: Vec<Section>,
    }

    Section {
        title: String,
        text: String,
    }
}
