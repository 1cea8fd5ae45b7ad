//! Reading the records of runs.

use std::sync::Arc;

use architect_api::actions::runs::*;
use architect_api::{Error, Result};
use architect_model::limits::{LOG_PREVIEW_BYTES, RESULT_PREVIEW_BYTES};
use architect_model::run::{RunRecord, RunStatus, RunSummary};
use architect_store::runs::RunFilter;
use serde_json::Value;

use crate::dispatch::Context;
use crate::preview;

const MAX_LISTED: u32 = 1000;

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
    pub(crate) async fn find_run(&self, id: &str) -> Result<RunRecord> {
        self.recorder.flush().await;
        self.store
            .read()
            .find_run(id.trim())
            .await?
            .ok_or_else(|| Error::not_found("There is no run with that id. See list_runs."))
    }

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
