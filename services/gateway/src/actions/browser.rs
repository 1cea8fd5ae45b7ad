//! An agent's use of the browser, and the sites that people have granted it.

use architect_api::actions::Done;
use architect_api::actions::browser::NAME_START;
use architect_api::actions::consent::{BrowserGrants, ListBrowserSites, RevokeBrowserSite};
use architect_api::actions::runs::RunOutcome;
use architect_api::browser::EndSessions;
use architect_api::{Error, Result};
use architect_model::capability::{Capability, Grants};
use architect_model::consent::{BrowserGrant, Consent, ConsentStatus, Wish};
use architect_model::limits::{CAPABILITIES_PER_TOOL, PARAMS_BYTES, RESULT_BYTES, check_size};
use architect_model::run::{BROWSER_START, Failure, FailureKind};
use architect_model::time::Timestamp;
use architect_store::entries::Key;
use serde_json::{Value, json};

use crate::browsing::{Outcome, Request, Visitor};
use crate::change::Change;
use crate::dispatch::Context;
use crate::invoke::{Launch, Recording};

/// Each action is recorded as a run, so its output is cut, paged and kept as a tool's is.
pub async fn act(context: Context, action: &'static str, args: Value) -> Result<RunOutcome> {
    let (params, name) = (args.to_string(), format!("{BROWSER_START}{}", action.trim_start_matches(NAME_START)));
    check_size("The args", params.len(), PARAMS_BYTES).map_err(Error::invalid)?;
    let request = Request::parse(action, args)?;
    let mut recording =
        Recording::start(&context, &name, 0, &Launch::default(), &params, context.vault.current().await?);
    let cancelled = recording.context.cancelled.clone();
    let result =
        recording.report_during(cancelled.run_until_cancelled(browse_or_ask(&context, &request)), || None).await;
    let result = match result {
        None => Err(Failure::new(FailureKind::Cancelled, "The action was cancelled. The page may have acted on it.")),
        Some(Ok(Ok(json))) => check_size("The result", json.len(), RESULT_BYTES)
            .map(|()| json)
            .map_err(|problem| Failure::new(FailureKind::ResultLimit, problem)),
        Some(Ok(Err(message))) => Err(Failure::new(FailureKind::Thrown, message)),
        Some(Err(refusal)) => Err(Failure::new(FailureKind::Refused, refusal.message)),
    };
    Ok(recording.finish(result, Vec::new()).await)
}

/// The result as JSON, or why the page did not give one.
async fn browse_or_ask(context: &Context, request: &Request) -> Result<std::result::Result<String, String>> {
    let holder = &context.actor.name;
    let granted = context.store.read().list_entries::<BrowserGrant>(Some(holder)).await?;
    let visitor = Visitor {
        owner: holder.clone(),
        workspace: holder.clone(),
        grants: Grants(granted.into_iter().map(|grant| grant.capability).collect()),
    };
    match context.browse(visitor, request).await? {
        Outcome::Done(result) => Ok(Ok(result.to_string())),
        Outcome::Failed(message) => Ok(Err(message)),
        Outcome::NeedsGrants(capabilities) if capabilities.len() > CAPABILITIES_PER_TOOL => {
            Err(Error::invalid(format!("Ask for at most {CAPABILITIES_PER_TOOL} sites at once.")))
        }
        Outcome::NeedsGrants(capabilities) => {
            let asked = context.ask_for(Wish::Browse { holder: holder.clone(), capabilities }).await?;
            let advice = if request.may_have_left_the_page() {
                " If the page has gone there already, use browser_reload instead."
            } else {
                ""
            };
            Err(Error::forbidden(asked.message + advice))
        }
    }
}

pub async fn grant(context: &Context, holder: &str, capabilities: Vec<Capability>) -> Result<String> {
    let mut change = context.begin().await?;
    for capability in capabilities {
        let name = capability.to_string();
        let grant = BrowserGrant {
            holder: holder.into(),
            capability,
            granted_by: context.actor.name.clone(),
            granted_at: Timestamp::now(),
        };
        change.put_entry(Key { group: holder, name: &name }, &grant, None).await?;
    }
    change.commit().await.map(|()| "It is granted. Make the same call again.".into())
}

/// Takes one grant, or all, from `holder`, with its requests, so that it can ask anew. Counts the grants.
pub async fn withdraw(change: &mut Change<'_>, holder: &str, capability: Option<&Capability>) -> Result<u64> {
    for Consent { wish, status, .. } in change.list_entries(None).await? {
        if matches!(&wish, Wish::Browse { holder: asker, .. } if asker == holder)
            && (capability.is_none() || status == ConsentStatus::Done)
        {
            change.delete_entry::<Consent>(Key::named(&wish.id())).await?;
        }
    }
    Ok(change.delete_entries::<BrowserGrant>(Some(holder), capability.map(ToString::to_string).as_deref()).await?)
}

pub async fn list_browser_sites(context: Context, _: ListBrowserSites) -> Result<BrowserGrants> {
    Ok(BrowserGrants { grants: context.store.read().list_entries(None).await? })
}

pub async fn revoke_browser_site(
    context: Context,
    RevokeBrowserSite { holder, capability }: RevokeBrowserSite,
) -> Result<Done> {
    let mut change = context.begin().await?;
    if withdraw(&mut change, &holder, Some(&capability)).await? == 0 {
        return Err(Error::not_found("There is no such grant. See list_browser_sites."));
    }
    change.commit_as("browser_site_revoked", None, json!({ "holder": holder, "capability": capability })).await?;
    context.bus.publish(None, &EndSessions { owner: holder.clone() }).await;
    Ok(Done::new(format!("{holder} no longer has {capability}, and its browser sessions are ended.")))
}
