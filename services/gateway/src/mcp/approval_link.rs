//! Offers to open the approval page, where the client can do that. What the client answers approves nothing.

use std::time::{Duration, Instant};

use architect_api::actions::approvals::{ApproveTool, MAX_WAIT_SECONDS};
use architect_api::{Error, Result, arguments};
use rmcp::RoleServer;
use rmcp::model::*;
use rmcp::service::RequestContext;
use serde_json::{Value, json};

use super::render;
use crate::dispatch::Context;

const REQUEST_KEY: &str = "open_approval";
/// For the user to say whether to open the page.
const PATIENCE: Duration = Duration::from_secs(30);

pub struct Client<'a> {
    pub request: &'a RequestContext<RoleServer>,
    /// Set when a 2026-07-28 client repeats the call with its user's answer.
    pub responses: Option<InputResponses>,
}

impl Client<'_> {
    /// `approve_tool`, in two steps: file the request and offer its link, then wait as long as was asked.
    pub async fn approve_tool(self, context: &Context, args: Value) -> Result<CallToolResponse> {
        let started = Instant::now();
        let args: ApproveTool = arguments::parse(args)?;
        let was_pending = context
            .store
            .read()
            .find_approval_request(&args.name)
            .await?
            .is_some_and(|request| request.rejected_digest.is_none());
        let state = context.perform(ApproveTool { wait_seconds: None, ..args.clone() }).await?;
        let opens_links = self
            .request
            .client_capabilities()
            .and_then(|client| client.elicitation)
            .is_some_and(|modes| modes.supports_url());

        // Asking for the answer must not open the page again.
        if let Some(url) = state.url.as_ref().filter(|_| opens_links && !was_pending && self.responses.is_none()) {
            let message = format!("Review the tool '{}', and approve or reject it.", state.name);
            if self
                .request
                .protocol_version()
                .is_some_and(|version| version.as_str() >= ProtocolVersion::V_2026_07_28.as_str())
            {
                let request = json!({ "method": "elicitation/create", "params": { "mode": "url", "message": message, "url": url } });
                let request = serde_json::from_value(request).map_err(Error::unavailable)?;
                return Ok(InputRequiredResult::new(Some([(REQUEST_KEY.into(), request)].into()), None).into());
            }
            let (url, id) = (url.parse::<url::Url>().map_err(Error::unavailable)?, architect_keys::random_hex::<8>());
            self.request.peer.elicit_url_with_timeout(message, url, id, Some(PATIENCE)).await.ok();
        }
        let state = match args
            .wait_seconds
            .map(|seconds| seconds.min(MAX_WAIT_SECONDS).saturating_sub(started.elapsed().as_secs() as u32))
        {
            Some(seconds @ 1..) => {
                context.perform(ApproveTool { wait_seconds: Some(seconds), reason: None, ..args }).await?
            }
            _ => state,
        };
        Ok(render::reply(context, &state).await?.into())
    }
}
