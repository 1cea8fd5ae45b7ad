//! Answers what runners ask on behalf of this gateway's runs. Who is asking is known here, not taken from the message.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use architect_api::actions::browser::NAME_START;
use architect_api::arguments::parameters;
use architect_api::sandbox::{Ask, Callback, FetchBundle, Progress, Refusal, Starting};
use architect_api::{ErrorCode, catalog};
use architect_bus::{Delivery, Subscription};
use architect_model::suggest::did_you_mean;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

use super::live::LiveRun;
use super::{Launch, Target};
use crate::Gateway;
use crate::browsing::{Outcome, Request, Visitor};

pub async fn serve_runners(gateway: &Arc<Gateway>) -> Result<Vec<Subscription>, architect_bus::Error> {
    let (bus, here) = (&gateway.bus, Some(gateway.replica.as_str()));
    let (for_progress, for_callbacks, store) = (gateway.clone(), gateway.clone(), gateway.store.clone());
    let for_starts = gateway.clone();
    let allow_start = move |Starting { run_id }| {
        let run = for_starts.live_runs.get(&run_id);
        async move {
            match run {
                Some(run) => run.allow_start().await,
                None => false,
            }
        }
    };
    let note_progress = move |Progress { run_id, activity }| {
        for_progress
            .live_runs
            .get(&run_id)
            .inspect(|run| run.news.send_modify(|known| activity.into_iter().for_each(|new| *known = new)));
        async {}
    };
    let answer_callback = move |Callback { run_id, runner, ask }| {
        let run = for_callbacks.live_runs.get(&run_id);
        async move {
            let run = run.ok_or_else(|| Refusal::failed("The run has ended."))?;
            match ask {
                Ask::CallTool { name, params } => call_tool(&run, runner, &name, params).await,
                Ask::Browse { action, args } => browse(&run, &action, args).await,
                Ask::State(request) => run.on_state(request).await.map_err(Refusal::failed),
            }
        }
    };
    let fetch_bundle = move |FetchBundle { sha256 }| {
        let mut queries = store.read();
        async move {
            queries
                .find_bundle(&sha256)
                .await
                .map_err(|error| error.to_string())?
                .ok_or("they are not in the database.".to_owned())
        }
    };
    Ok(vec![
        bus.serve(here, Delivery::Everyone, allow_start).await?,
        bus.serve(here, Delivery::Everyone, note_progress).await?,
        bus.serve(here, Delivery::Everyone, answer_callback).await?,
        bus.serve(here, Delivery::Everyone, fetch_bundle).await?,
    ])
}

async fn call_tool(caller: &LiveRun, runner: String, name: &str, params: Value) -> Result<Box<RawValue>, Refusal> {
    let params = match params {
        Value::Null => json!({}),
        object @ Value::Object(_) => object,
        _ => return Err(Refusal::failed("callTool takes a tool's name and an object of params.")),
    };
    let _branch = tokio::select! {
        biased;
        () = caller.context.cancelled.cancelled() => return Err(Refusal::failed("The run has ended.")),
        own = caller.own_branch.acquire() => own,
        shared = caller.tree.branches.acquire() => shared,
    };
    let launch = Launch { parents_runner: Some(runner), caller: Some(caller.caller.clone()), ..Launch::default() };
    let ran =
        caller.context.invoke(Target::Callee { name, caller }, params, launch).await.map_err(|error| {
            match error.code {
                ErrorCode::NeedsMock => {
                    Refusal::unmocked(&error.message, json!({ "tools": [{ "name": name, "result": {} }] }))
                }
                ErrorCode::Forbidden => Refusal::denied(error),
                _ => Refusal::failed(error),
            }
        })?;
    ran.outcome.result.ok_or_else(|| Refusal::failed(ran.outcome.failure.map_or_default(|failure| failure.message)))
}

async fn browse(run: &LiveRun, action: &str, args: Value) -> Result<Box<RawValue>, Refusal> {
    if !run.tree.has_real_rights || run.tool.grants.browser_sites().next().is_none() {
        return Err(Refusal::denied("This run may not use the browser."));
    }
    let name = format!("{NAME_START}{}", action.trim_start_matches(NAME_START));
    let Some(spec) = catalog::Gateway::Browser.actions().find(|spec| spec.name == name) else {
        let names = catalog::Gateway::Browser.actions().map(|spec| spec.name.trim_start_matches(NAME_START));
        return Err(Refusal::failed(format!("browser has no such action.{}", did_you_mean(action, names))));
    };
    let first = parameters(&spec.args_schema()).into_iter().next().filter(|_| args.is_string());
    let request = Request::parse(spec.name, first.map_or(args.clone(), |first| json!({ first.name: args })))
        .map_err(Refusal::failed)?;
    run.uses_browser.store(true, Ordering::Relaxed);
    let visitor = Visitor {
        owner: run.id.clone(),
        workspace: format!("tool:{}", run.tool.name()),
        grants: run.tool.grants.clone(),
    };
    let outcome = run.context.browse(visitor, &request).await;
    // If the run ended meanwhile, its session may have started after that was announced.
    if run.context.cancelled.is_cancelled() {
        run.end_browser_sessions().await;
    }
    match outcome.map_err(Refusal::failed)? {
        Outcome::Done(result) => to_raw_value(&result).map_err(Refusal::failed),
        Outcome::Failed(message) => Err(Refusal::failed(message)),
        Outcome::NeedsGrants(missing) => Err(Refusal::denied(format!(
            "This tool lacks the capabilities {}. Add them with update_tool.",
            json!(missing)
        ))),
    }
}
