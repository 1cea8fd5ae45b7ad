//! Running tools and scripts, and reading the records of runs.

use std::sync::Arc;

use architect_api::actions::Done;
use architect_api::actions::composition::ExecutePipeline;
use architect_api::actions::runs::*;
use architect_api::sandbox::Cancel;
use architect_api::{Error, Result};
use architect_model::automation::{Job, Runnable};
use architect_model::definition::{About, Behaviour, Category, Definition, check_timeout};
use architect_model::limits::{LOG_PREVIEW_BYTES, PARAMS_BYTES, RESULT_PREVIEW_BYTES, check_size};
use architect_model::run::{RunRecord, RunStatus, RunSummary, Trigger};
use architect_model::time::Timestamp;
use architect_model::version::{Pins, ToolVersion};
use architect_store::Revision;
use architect_store::runs::RunFilter;
use serde_json::{Value, json};

use crate::dispatch::Context;
use crate::invoke::{Launch, SCRIPT_NAME, Target};
use crate::preview;
use crate::tools::{Prepared, Tool};

const MAX_LISTED: u32 = 1000;

pub async fn run_tool(context: Context, RunTool { name, params, background }: RunTool) -> Result<RunOutcome> {
    if !background {
        return Ok(context.invoke(Target::Named(&name), params.into(), Launch::default()).await?.outcome);
    }
    context.runnable_version(&name).await?;
    check_size("The params", json!(params).to_string().len(), PARAMS_BYTES).map_err(Error::invalid)?;
    context.enqueue(Job::new(Runnable::Tool(name), params, context.actor.clone(), Trigger::Background, None)).await
}

pub async fn execute_code(
    context: Context,
    ExecuteCode { code, params, timeout_ms }: ExecuteCode,
) -> Result<RunOutcome> {
    let script = context.script(code, timeout_ms).await?;
    Ok(context.invoke(Target::Script(script), params.into(), Launch::default()).await?.outcome)
}

impl Context {
    /// Code as a tool that is stored nowhere and has no capabilities.
    pub(crate) async fn script(&self, code: String, timeout_ms: Option<u64>) -> Result<Arc<Tool>> {
        check_timeout(timeout_ms).map_err(Error::invalid)?;
        let behaviour = Behaviour { code, schema: json!({}), timeout_ms, ..Behaviour::default() };
        let prepared = Prepared::of(&behaviour).await.map_err(Error::invalid)?;
        let about = About { description: String::new(), category: Category::Other, tags: Vec::new(), author: None };
        let version = ToolVersion {
            number: 0,
            definition: Definition { name: SCRIPT_NAME.into(), about, behaviour },
            pins: Pins { bundle: self.resolve_packages(&prepared.compiled, None, &[]).await?, ..Pins::default() },
            digest: String::new(),
            created_at: Timestamp::now(),
            created_by: self.actor.name.clone(),
        };
        Ok(Tool::new(version, Some(prepared)))
    }

    pub(crate) async fn find_run(&self, id: &str) -> Result<RunRecord> {
        self.recorder.flush().await;
        self.store
            .read()
            .find_run(id.trim())
            .await?
            .ok_or_else(|| Error::not_found("There is no run with that id. See list_runs."))
    }
}

pub async fn repeat_run(context: Context, RepeatRun { id }: RepeatRun) -> Result<RunOutcome> {
    let record = context.find_run(&id).await?;
    if record.code.iter().chain([&record.params]).any(|text| text.contains("[REDACTED:")) {
        return Err(Error::invalid(
            "That run's params held a secret, which was not recorded. Run the tool with them yourself.",
        ));
    }
    if record.summary.tool_name.starts_with("browser:") {
        return Err(Error::invalid(
            "A browser's action belongs to its caller's session, so it is not repeated from here.",
        ));
    }
    if record.summary.tool_name.starts_with("batch:") {
        return Err(Error::invalid("A batch is not repeated whole. Repeat one of its runs, or call batch_execute."));
    }
    let params = serde_json::from_str(&record.params)
        .map_err(|_| Error::conflict("That run's params were not recorded, since it has not ended."))?;
    match record.code {
        Some(code) => execute_code(context, ExecuteCode { code, params, timeout_ms: None }).await,
        None => match record.summary.tool_name.strip_prefix("pipeline:") {
            Some(name) => {
                super::pipelines::execute_pipeline(
                    context,
                    ExecutePipeline { name: name.into(), input: params, background: false },
                )
                .await
            }
            None => run_tool(context, RunTool { name: record.summary.tool_name, params, background: false }).await,
        },
    }
}

pub async fn list_runs(
    context: Context,
    ListRuns { tool_name, status, trigger, source, before, limit }: ListRuns,
) -> Result<RunList> {
    context.recorder.flush().await;
    let filter = RunFilter {
        tool_name: tool_name.as_deref(),
        status,
        trigger,
        source: source.as_deref(),
        before: before.as_deref(),
        ..RunFilter::default()
    };
    Ok(RunList { runs: context.store.read().list_runs(&filter, limit.unwrap_or(20).min(MAX_LISTED)).await? })
}

pub async fn get_run(context: Context, GetRun { id, part, offset, max_bytes }: GetRun) -> Result<RunDetail> {
    let part = part.or(offset.map(|_| RunPart::Result));
    let bare = |summary| RunDetail {
        summary,
        page: None,
        params: None,
        result: None,
        failure: None,
        logs: None,
        requests: None,
        calls: None,
        steps: None,
        code: None,
        cut: None,
    };
    if let Some(part) = part {
        let paged = context.whole_part(id.trim(), part).await?;
        let page = page_of(&paged.text, offset.unwrap_or(0), max_bytes.unwrap_or(RESULT_PREVIEW_BYTES));
        return Ok(RunDetail { page: Some(page), ..bare(paged.summary.clone()) });
    }
    let RunRecord { summary, params, result, failure, activity, code, .. } = context.find_run(&id).await?;
    let mut detail = bare(summary);
    let mut cut = Vec::new();
    let mut shown = |part: RunPart, json: &str, default_bytes: usize| {
        let (value, budget): (Value, _) =
            (serde_json::from_str(json).unwrap_or_default(), max_bytes.unwrap_or(default_bytes));
        cut.extend((json.len() > budget).then_some(part));
        if json.len() > budget { preview::of_json(&value, budget) } else { value }
    };
    detail.params = Some(shown(RunPart::Params, &params, LOG_PREVIEW_BYTES));
    detail.result = result.map(|json| shown(RunPart::Result, &json, RESULT_PREVIEW_BYTES));
    let (logs, logs_are_cut) = preview::of_logs(&activity.logs, max_bytes.unwrap_or(LOG_PREVIEW_BYTES));
    cut.extend(logs_are_cut.then_some(RunPart::Logs));

    let most = if max_bytes.is_some() { MAX_LISTED } else { 20 };
    let mut calls = context
        .store
        .read()
        .list_runs(&RunFilter { parent_id: Some(&detail.summary.id), ..RunFilter::default() }, most)
        .await?;
    calls.reverse();
    let requests = activity.requests.into_iter().take(most as usize).collect();
    Ok(RunDetail {
        failure,
        code,
        logs: Some(logs),
        requests: Some(requests),
        calls: Some(calls),
        steps: Some(activity.steps).filter(|steps| !steps.is_empty()),
        cut: Some(cut).filter(|cut| !cut.is_empty()),
        ..detail
    })
}

/// The part of an ended run that was last paged through. Reading all of it for each page would take quadratic time.
pub struct PagedPart {
    summary: RunSummary,
    part: RunPart,
    text: String,
}

impl Context {
    async fn whole_part(&self, id: &str, part: RunPart) -> Result<Arc<PagedPart>> {
        if let Some(kept) = self.last_paged.lock().clone().filter(|kept| kept.summary.id == id && kept.part == part) {
            return Ok(kept);
        }
        let RunRecord { summary, params, result, activity, .. } = self.find_run(id).await?;
        let text = match part {
            RunPart::Result => result.unwrap_or_default(),
            RunPart::Params => params,
            RunPart::Logs => activity.logs.join("\n"),
        };
        let paged = Arc::new(PagedPart { summary, part, text });
        if matches!(paged.summary.status, RunStatus::Succeeded | RunStatus::Failed) {
            *self.last_paged.lock() = Some(paged.clone());
        }
        Ok(paged)
    }
}

fn page_of(text: &str, offset: usize, bytes: usize) -> Page {
    let start = text.floor_char_boundary(offset);
    let end = text.ceil_char_boundary(start.saturating_add(bytes.max(1)));
    Page { text: text[start..end].into(), total_bytes: text.len(), next_offset: (end < text.len()).then_some(end) }
}

pub async fn cancel_run(context: Context, CancelRun { id }: CancelRun) -> Result<Done> {
    let run = context.find_run(&id).await?.summary;
    let mut change = context.begin().await?;
    if change.cancel_queued(Some(&run.id), None).await? == 0 && !change.request_cancel(&run.id).await? {
        return Err(Error::conflict("That run has ended already."));
    }
    change.advance(Revision::Runs).await?;
    change.commit_as("run_cancelled", Some(&run.tool_name), json!({ "run_id": run.id })).await?;
    // The row reaches its gateway in any case. These are quicker.
    if !context.live_runs.cancel(&run.id) {
        context.bus.publish(None, &Cancel { run_id: run.id }).await;
    }
    Ok(Done::new("The run is being cancelled."))
}
