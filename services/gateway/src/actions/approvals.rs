//! An agent asks; a person answers.

use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::actions::Done;
use architect_api::actions::approvals::*;
use architect_api::actions::tools::ToolChange;
use architect_api::{Error, Result};
use architect_model::time::Timestamp;
use architect_store::approvals::RequestRow;
use serde_json::json;

use crate::change::Change;
use crate::dispatch::Context;
use crate::tools::Tool;
use crate::tools::gate::Tests;
use crate::tools::save::with_real_folders;

const POLL: Duration = Duration::from_millis(200);

pub async fn approve_tool(
    context: Context,
    ApproveTool { name, reason, wait_seconds, capabilities }: ApproveTool,
) -> Result<ApprovalState> {
    context.refresh_pins(&name).await?;
    let entry = context.library.get(&name).await?;
    let tool = entry.latest()?;
    if let Some(listed) = capabilities.map(with_real_folders).transpose()? {
        let is_same = listed.iter().all(|each| tool.grants.0.contains(each))
            && tool.behaviour().capabilities.iter().all(|each| listed.contains(each));
        if !is_same {
            return Err(Error::invalid(
                "An approval is for exactly the capabilities that the tool asks for. Change those with update_tool.",
            ));
        }
    }
    if entry.awaits_approval() {
        file_request(&context, tool, reason.as_deref()).await?;
    }
    let until = Instant::now() + Duration::from_secs(wait_seconds.unwrap_or(0).min(MAX_WAIT_SECONDS).into());
    loop {
        let (state, is_settled) = approval_state(&context, &name).await?;
        if is_settled || Instant::now() >= until || context.cancelled.is_cancelled() || context.stopping.is_cancelled()
        {
            return Ok(state);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// A rejection stands until the code changes or the agent gives a new reason, so that asking for the answer asks nobody again.
async fn file_request(context: &Context, tool: &Tool, reason: Option<&str>) -> Result<()> {
    let mut change = context.begin().await?;
    let reason = change.clean(reason);
    let standing = change.find_approval_request(tool.name()).await?;
    let still_stands =
        |request: &RequestRow| request.rejected_digest.iter().all(|digest| *digest == tool.version.digest);
    if standing.filter(still_stands).is_some_and(|request| reason.is_none() || reason == request.reason) {
        return Ok(());
    }
    change.save_approval_request(&RequestRow { reason: reason.clone(), ..new_request(context, tool) }).await?;
    change
        .commit_as("approval_requested", Some(tool.name()), json!({ "version": tool.version.number, "reason": reason }))
        .await
}

fn new_request(context: &Context, tool: &Tool) -> RequestRow {
    RequestRow {
        tool_name: tool.name().into(),
        requested_by: context.actor.name.clone(),
        requested_at: Timestamp::now(),
        reason: None,
        rejected_digest: None,
        rejected_by: None,
        rejection_note: None,
    }
}

/// With whether there is nothing left to wait for.
async fn approval_state(context: &Context, name: &str) -> Result<(ApprovalState, bool)> {
    let entry = context.library.get(name).await?;
    let tool = entry.latest()?;
    let state =
        |answer, message, url| ApprovalState { message, answer, name: name.into(), version: tool.version.number, url };
    if !tool.version.needs_approval() {
        let message = format!(
            "'{name}' holds no capabilities, so it needs no approval. {}",
            entry.obstacle().unwrap_or_default()
        );
        return Ok((state(Answer::NotNeeded, message.trim().into(), None), true));
    }
    if entry.row.latest_is_approved {
        let is_tested = has_report(context, tool).await?;
        let entry = context.library.get(name).await?;
        let next = match entry.obstacle() {
            Some(_) if !is_tested => "Its tests are running.".into(),
            obstacle => obstacle.unwrap_or_else(|| "It is active.".into()),
        };
        return Ok((state(Answer::Approved, format!("'{name}' is approved. {next}"), None), is_tested));
    }
    let request = context.store.read().find_approval_request(name).await?;
    if let Some(rejected) = request.filter(|request| request.rejected_digest.as_ref() == Some(&tool.version.digest)) {
        let note = rejected.rejection_note.map_or_default(|note| format!(" Their note: {note}"));
        let message = format!(
            "A person rejected this version.{note}\nChange the tool and ask again, or ask again with a new reason."
        );
        return Ok((state(Answer::Rejected, message, None), true));
    }
    let url = context.dashboard_link(&format!("approvals/{name}"));
    let message = format!(
        "Only a person can approve. Ask the user to open {url} or to run `architect approve {name}` in their own terminal. \
         Call this again with wait_seconds for the answer."
    );
    Ok((state(Answer::Pending, message, Some(url)), false))
}

/// The latest version, if it is the one that was reviewed, in a transaction during which it stays the latest.
async fn begin_answer<'a>(context: &'a Context, name: &str, digest: &str) -> Result<(Arc<Tool>, Change<'a>)> {
    let tool = context.library.get(name).await?.latest()?.clone();
    let mut change = context.begin_on_tools().await?;
    let is_latest = change.find_tool(name).await?.is_some_and(|row| row.latest_version == tool.version.number);
    if !is_latest || !tool.version.digest.eq_ignore_ascii_case(digest.trim()) {
        return Err(Error::conflict(format!(
            "'{name}' has changed since it was reviewed: that is not its digest. Review it again."
        )));
    }
    if !tool.version.needs_approval() {
        return Err(Error::invalid(format!("'{name}' holds no capabilities, so it needs no approval.")));
    }
    Ok((tool, change))
}

pub async fn grant_approval(context: Context, GrantApproval { name, digest }: GrantApproval) -> Result<ToolChange> {
    let (tool, mut change) = begin_answer(&context, &name, &digest).await?;
    if change.insert_approval(&tool.version, &context.actor.name).await? {
        let details =
            json!({ "version": tool.version.number, "digest": tool.version.digest, "capabilities": tool.grants });
        change.commit_as("permissions_approved", Some(&name), details).await?;
    } else {
        drop(change);
        wait_for_first_tests(&context, &tool).await?;
    }
    context.admit(&tool, Tests::UnlessPassed).await
}

/// After a double click, the first approval's tests are still running, and their effects are real.
async fn wait_for_first_tests(context: &Context, tool: &Tool) -> Result<()> {
    let approvals = context.store.read().list_approvals(Some(tool.name())).await?;
    let approved_at =
        approvals.iter().find(|approval| approval.digest == tool.version.digest).map(|approval| approval.approved_at);
    let longest_ms =
        tool.behaviour().tests.iter().map(|test| test.timeout.unwrap_or(tool.behaviour().timeout_ms())).sum();
    while Timestamp::now() < approved_at.unwrap_or_default().plus(Duration::from_millis(longest_ms))
        && !has_report(context, tool).await?
    {
        tokio::time::sleep(POLL).await;
    }
    Ok(())
}

/// Approval drops the report from before it, and there is a new one when the real tests have ended.
async fn has_report(context: &Context, tool: &Tool) -> Result<bool> {
    Ok(context.store.read().find_test_report::<serde_json::Value>(tool.name(), &tool.version.digest).await?.is_some())
}

pub async fn reject_approval(context: Context, RejectApproval { name, digest, note }: RejectApproval) -> Result<Done> {
    let (tool, mut change) = begin_answer(&context, &name, &digest).await?;
    if change.find_tool(&name).await?.is_some_and(|row| row.latest_is_approved) {
        return Err(Error::conflict("This version is approved already. Withdraw that with revoke_permissions."));
    }
    let (request, note) = (change.find_approval_request(&name).await?, change.clean(note.as_deref()));
    let rejected = RequestRow {
        rejected_digest: Some(tool.version.digest.clone()),
        rejected_by: Some(context.actor.name.clone()),
        rejection_note: note.clone(),
        ..request.unwrap_or_else(|| new_request(&context, &tool))
    };
    change.save_approval_request(&rejected).await?;
    change.commit_as("approval_rejected", Some(&name), json!({ "version": tool.version.number, "note": note })).await?;
    Ok(Done::new(format!("v{} of '{name}' is rejected.", tool.version.number)))
}

pub async fn revoke_permissions(context: Context, RevokePermissions { name }: RevokePermissions) -> Result<Done> {
    context.library.get(&name).await?;
    let mut change = context.begin_on_tools().await?;
    change.revoke(&name).await?;
    change.commit_as("permissions_revoked", Some(&name), json!({})).await?;
    Ok(Done::new(format!("'{name}' is stopped, and no version of it is approved.")))
}

pub async fn list_permissions(context: Context, _: ListPermissions) -> Result<PermissionList> {
    let entries = context.library.all().await?;
    let live: std::collections::HashSet<_> =
        entries.iter().filter_map(|entry| Some(&entry.live()?.version.digest)).collect();
    let mut permissions = Vec::new();
    for row in context.store.read().list_approvals(None).await? {
        let Ok(tool) = context.library.version(&row.tool_name, row.version).await else { continue };
        permissions.push(Permission {
            active: live.contains(&row.digest),
            capabilities: tool.grants.0.clone(),
            tool_name: row.tool_name,
            version: row.version,
            digest: row.digest,
            approved_by: row.approved_by,
            approved_at: row.approved_at,
        });
    }
    Ok(PermissionList { permissions })
}
