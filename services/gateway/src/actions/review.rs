//! What a person is shown before approving.

use architect_api::Result;
use architect_api::actions::approvals::*;
use architect_model::capability::{Capability, risks};
use architect_model::text::has_hidden_characters;
use architect_store::approvals::RequestRow;

use crate::dispatch::Context;
use crate::tools::pins::visible_pins;
use crate::tools::{Tool, diff};

fn describe_request(request: RequestRow, tool: &Tool) -> ApprovalRequest {
    ApprovalRequest {
        tool_name: request.tool_name,
        version: tool.version.number,
        description: tool.definition().about.description.clone(),
        capabilities: tool.grants.0.clone(),
        requested_by: request.requested_by,
        requested_at: request.requested_at,
        reason: request.reason,
    }
}

pub async fn list_approval_requests(context: Context, _: ListApprovalRequests) -> Result<ApprovalRequestList> {
    let (entries, pending) = (context.library.all().await?, context.store.read().list_pending_requests().await?);
    let describe = |request: RequestRow| {
        let entry = &entries[entries.binary_search_by(|entry| entry.row.name.cmp(&request.tool_name)).ok()?];
        entry.latest.as_ref().ok().filter(|_| entry.awaits_approval()).map(|tool| describe_request(request, tool))
    };
    Ok(ApprovalRequestList { requests: pending.into_iter().filter_map(describe).collect() })
}

pub async fn review_tool(context: Context, ReviewTool { name }: ReviewTool) -> Result<Review> {
    let entry = context.library.get(&name).await?;
    let tool = entry.latest()?;
    let version = &tool.version;

    let mut last_approved = None;
    let mut had_before = Vec::new();
    if let Some(approval) = context
        .store
        .read()
        .list_approvals(Some(&name))
        .await?
        .into_iter()
        .find(|approval| approval.digest != version.digest)
        && let Ok(earlier) = context.library.version(&name, approval.version).await
    {
        had_before = earlier.grants.0.clone();
        let (code, changes) = (earlier.behaviour().code.clone(), diff::between(&earlier, tool, &context.actor));
        last_approved = Some(LastApproved {
            version: approval.version,
            approved_by: approval.approved_by,
            approved_at: approval.approved_at,
            code,
            changes,
        });
    }

    let pins = visible_pins(tool, &context.actor);
    let (mut capabilities, mut reachable) = (Vec::new(), tool.grants.clone());
    for capability in &tool.grants.0 {
        let mut description = capability.describe();
        match capability {
            Capability::Sql { connection, .. } => {
                description += &format!(" Its address: {}", pins.sql_targets[connection])
            }
            Capability::Tool { name } => {
                let inherited = capabilities_through(&context, tool, name).await?;
                description.extend(inherited.iter().map(|each| format!(" {}", each.describe())));
                reachable.0.extend(inherited);
            }
            _ => {}
        }
        capabilities.push(ReviewedCapability {
            capability: capability.clone(),
            description,
            is_new: !had_before.contains(capability),
        });
    }

    let mut warnings = risks(&reachable);
    // JSON spells controls out, so the code is looked at as it is too.
    if has_hidden_characters(&tool.behaviour().code)
        || has_hidden_characters(&serde_json::json!(version.definition).to_string())
    {
        warnings.push(
            "It holds invisible or direction-changing characters, which can make code look other than it is.".into(),
        );
    }
    if tool.prepared().await.is_ok_and(|prepared| prepared.compiled.computes_a_callee) {
        warnings.push(
            "It calls tools by computed names. Any tool without capabilities can be one, even one written later."
                .into(),
        );
    }
    let from_agents = context
        .store
        .read()
        .list_secrets()
        .await?
        .into_iter()
        .filter(|row| !row.by_person && tool.grants.secret_names().any(|used| used == row.name));
    warnings.extend(
        from_agents.map(|row| format!("The secret {} was entered by {}, not by a person.", row.name, row.entered_by)),
    );
    warnings.extend(tool.behaviour().retry.map(|retry| {
        format!("A failed call is tried up to {} times, with its effects each time.", retry.max_attempts)
    }));
    if pins.bundle.is_some() {
        warnings.push("Its npm packages run with all of these capabilities.".into());
    }
    let secrets = context.vault.current().await?;
    let missing_secrets: std::collections::BTreeSet<_> =
        tool.grants.secret_names().filter(|name| !secrets.secrets.contains_key(*name)).collect();
    let request = context.store.read().find_approval_request(&name).await?;
    let rejection = request.clone().filter(|request| request.rejected_digest.as_ref() == Some(&version.digest));
    let origin = context.unchanged_origin(&name).await?;
    if origin.as_ref().is_some_and(|origin| origin.is_partly_signed) {
        warnings.push(
            "Its signature is in the original's format, which does not cover its tests, limits or description.".into(),
        );
    }
    let origin = match origin {
        Some(origin) => Some(ReviewedOrigin {
            marketplace: origin.entry.map(|entry| entry.marketplace),
            signer: context.signers().await?.describe(origin.signer),
        }),
        None => None,
    };
    Ok(Review {
        origin,
        version: version.number,
        digest: version.digest.clone(),
        status: entry.status(),
        saved_by: version.created_by.clone(),
        saved_at: version.created_at,
        definition: version.definition.clone(),
        missing_secrets: missing_secrets.into_iter().map(Into::into).collect(),
        tests: context.store.read().find_test_report(&name, &version.digest).await?,
        request: request
            .filter(|request| request.rejected_digest.is_none())
            .map(|request| describe_request(request, tool)),
        rejection: rejection
            .map(|row| Rejection { rejected_by: row.rejected_by.unwrap_or_default(), note: row.rejection_note }),
        pins,
        capabilities,
        warnings,
        last_approved,
    })
}

/// What calling `callee` lets `caller` do in the end, through any number of tools.
async fn capabilities_through(context: &Context, caller: &Tool, callee: &str) -> Result<Vec<Capability>> {
    let (mut found, mut seen) = (Vec::new(), std::collections::HashSet::new());
    let mut unvisited: Vec<_> =
        caller.version.pins.callees.get(callee).map(|digest| (callee.to_owned(), digest.clone())).into_iter().collect();
    while let Some((name, digest)) = unvisited.pop() {
        let Some(row) =
            context.store.read().list_versions(&name, Some(&digest)).await?.pop().filter(|_| seen.insert(digest))
        else {
            continue;
        };
        let Ok(tool) = context.library.version(&name, row.number).await else { continue };
        for capability in &tool.grants.0 {
            match capability {
                Capability::Tool { name } => {
                    unvisited.extend(tool.version.pins.callees.get(name).map(|digest| (name.clone(), digest.clone())))
                }
                other if !found.contains(other) => found.push(other.clone()),
                _ => {}
            }
        }
    }
    Ok(found)
}
