//! Turns results into MCP content. The first text block is JSON, a rendered prompt or an error's message.

use architect_api::actions::runs::RunOutcome;
use architect_api::{Error, Result};
use architect_model::limits::{LOG_PREVIEW_BYTES, RESULT_PREVIEW_BYTES, RESULT_TOKENS, size_text};
use architect_model::run::FailureKind;
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::{Value, json};

use crate::dispatch::{Context, Reply};
use crate::preview;

pub fn text(text: String) -> CallToolResult {
    CallToolResult::success(vec![ContentBlock::text(text)])
}

pub fn error(error: &Error) -> CallToolResult {
    CallToolResult::error(vec![ContentBlock::text(&error.message)])
}

pub async fn reply(context: &Context, reply: &dyn Reply) -> Result<CallToolResult> {
    if let Some(outcome) = reply.downcast() {
        return Ok(run(context, outcome).await);
    }
    if let Some(plain) = reply.downcast::<String>() {
        return Ok(text(context.vault.current().await?.redactor.text(plain).into()));
    }
    let mut result = text(context.visible(reply.to_json()).await?);
    result.is_error = Some(reply.reports_failure());
    Ok(result)
}

pub async fn run(context: &Context, outcome: &RunOutcome) -> CallToolResult {
    let id = &outcome.run_id;
    let (mut attachments, mut is_cut) = (Vec::new(), false);
    let first = match (&outcome.failure, &outcome.result) {
        (Some(failure), _)
            if matches!(failure.kind, FailureKind::InvalidParams | FailureKind::RateLimit | FailureKind::Refused) =>
        {
            failure.to_string()
        }
        (Some(failure), _) => format!("Execution Error: {failure}"),
        (None, None) => json!({ "run_id": id, "status": outcome.status }).to_string(),
        (None, Some(result)) => {
            let mut json = result.get().to_owned();
            if !preview::fits_a_model(&json) || json.contains("\"mimeType\"") {
                let mut value: Value = serde_json::from_str(&json).unwrap_or_default();
                take_attachments(&mut value, id, &mut attachments);
                json = if attachments.is_empty() { json } else { value.to_string() };
                is_cut = !preview::fits_a_model(&json);
                json = if is_cut { marked_preview(&value, json.len(), id) } else { json };
            }
            json
        }
    };

    let mut remarks = outcome.notes.clone();
    let (logs, logs_are_cut) = preview::of_logs(&outcome.logs, LOG_PREVIEW_BYTES);
    remarks.extend((!logs.is_empty()).then(|| format!("Logs:\n{}", logs.join("\n"))));
    remarks.extend(
        logs_are_cut.then(|| format!("The logs are cut. For all: get_run {{\"id\":\"{id}\",\"part\":\"logs\"}}")),
    );
    if is_cut || logs_are_cut {
        // The reply points at the record, so this one may not trail it.
        context.recorder.flush().await;
    }
    let remarks = (!remarks.is_empty()).then(|| remarks.join("\n\n"));
    match &outcome.failure {
        Some(_) => CallToolResult::error(vec![ContentBlock::text(
            [first].into_iter().chain(remarks).collect::<Vec<_>>().join("\n\n"),
        )]),
        None => CallToolResult::success(
            [ContentBlock::text(first)].into_iter().chain(attachments).chain(remarks.map(ContentBlock::text)).collect(),
        ),
    }
}

fn marked_preview(value: &Value, bytes: usize, run_id: &str) -> String {
    let message = format!(
        "The result is {}, over the preview limit of about {RESULT_TOKENS} tokens. Page through it with run: get_run {{\"id\":\"{run_id}\",\"offset\":0}}",
        size_text(bytes),
    );
    json!({
        "truncated": true,
        "message": message,
        "run_id": run_id,
        "preview": preview::of_json(value, RESULT_PREVIEW_BYTES),
    })
    .to_string()
}

/// Moves the data of each `{type: "image" | "audio" | "file", mimeType, data}` into a content block of its own.
fn take_attachments(value: &mut Value, run_id: &str, blocks: &mut Vec<ContentBlock>) {
    let field = |name: &str| value.get(name).and_then(Value::as_str);
    let is_base64 = |data: &&str| {
        data.len().is_multiple_of(4)
            && data.trim_end_matches('=').bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
    };
    let block = match (field("type"), field("mimeType"), field("data").filter(is_base64)) {
        (Some("image"), Some(mime_type), Some(data)) => Some(ContentBlock::image(data, mime_type)),
        (Some("audio"), Some(mime_type), Some(data)) => Some(ContentBlock::audio(data, mime_type)),
        (Some("file"), Some(mime_type), Some(data)) => {
            let name: String =
                url::form_urlencoded::byte_serialize(field("name").unwrap_or("file").as_bytes()).collect();
            let uri = format!("architect://runs/{run_id}/{}/{}", blocks.len() + 1, name.replace('+', "%20"));
            Some(ContentBlock::resource(ResourceContents::blob(data, uri).with_mime_type(mime_type)))
        }
        _ => None,
    };
    match (block, value) {
        (Some(block), value) => {
            blocks.push(block);
            value["data"] = format!("attachment {}", blocks.len()).into();
        }
        (None, Value::Array(items)) => items.iter_mut().for_each(|item| take_attachments(item, run_id, blocks)),
        (None, Value::Object(members)) => {
            members.values_mut().for_each(|member| take_attachments(member, run_id, blocks))
        }
        _ => {}
    }
}
