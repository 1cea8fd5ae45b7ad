//! `architect approve`: shows a tool, or another request, at the terminal and asks.

use std::io::{IsTerminal, Write};
use std::process::ExitCode;

use anyhow::{Result, bail};
use architect_api::actions::approvals::{GrantApproval, RejectApproval, Review, ReviewTool, ReviewedOrigin};
use architect_api::actions::consent::{AnswerRequest, RequestReview, ReviewRequest};
use architect_api::actions::tools::{TestReport, TestStatus, ToolStatus};
use architect_gateway::Context;
use architect_model::consent;
use architect_model::text::reveal_hidden_characters;
use serde_json::json;

use super::print;

#[derive(clap::Args)]
pub struct Arguments {
    /// A tool's name, or a request's id.
    name: String,
    /// Approve only if the tool has this digest.
    #[arg(long)]
    digest: Option<String>,
    /// Do not ask. For an operator's scripts, best with --digest.
    #[arg(long)]
    yes: bool,
}

pub async fn run(context: &Context, Arguments { name, digest, yes }: Arguments) -> Result<ExitCode> {
    if name.starts_with(consent::ID_START) {
        return answer_request(context, name, yes).await;
    }
    let review = context.perform(ReviewTool { name: name.clone() }).await?;
    if review.capabilities.is_empty() {
        return print(format!("'{name}' holds no capabilities, so it needs no approval.")).map(|()| ExitCode::SUCCESS);
    }
    if digest.is_some_and(|digest| !digest.trim().eq_ignore_ascii_case(&review.digest)) {
        bail!("Nothing was approved: '{name}' has changed, and that is not its digest. Review it again.");
    }
    // An agent wrote all of this, and could otherwise redraw the terminal with it.
    print(reveal_hidden_characters(&describe(&review)))?;

    let digest = review.digest;
    if let Verdict::Reject { note } = ask_for_verdict(yes)? {
        return print(context.perform(RejectApproval { name, digest, note }).await?.message)
            .map(|()| ExitCode::FAILURE);
    }
    let change = context.perform(GrantApproval { name, digest }).await?;
    print(reveal_hidden_characters(&format!(
        "{}Approved. {}",
        change.tests.as_ref().map_or_default(describe_tests),
        change.message
    )))?;
    Ok(if change.status == ToolStatus::Active { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

async fn answer_request(context: &Context, id: String, yes: bool) -> Result<ExitCode> {
    let RequestReview { request, warnings, sections } = context.perform(ReviewRequest { id: id.clone() }).await?;
    let mut text: String = sections.iter().map(|section| quoted(&section.title, &section.text)).collect();
    text.extend(warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    print(reveal_hidden_characters(&format!("{text}\n{} asks: {}", request.requested_by, request.summary)))?;
    let (approve, note) = match ask_for_verdict(yes)? {
        Verdict::Approve => (true, None),
        Verdict::Reject { note } => (false, note),
    };
    print(reveal_hidden_characters(&context.perform(AnswerRequest { id, approve, note }).await?.message))?;
    Ok(if approve { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

enum Verdict {
    Approve,
    Reject { note: Option<String> },
}

fn ask_for_verdict(yes: bool) -> Result<Verdict> {
    if yes {
        return Ok(Verdict::Approve);
    }
    if !std::io::stdin().is_terminal() {
        bail!("Nothing was approved. A person must run this at a terminal, or approve in the dashboard.");
    }
    match ask("Approve? [y]es, [r]eject, or anything else to leave it: ")?.to_lowercase().as_str() {
        "y" | "yes" => Ok(Verdict::Approve),
        "r" | "reject" => Ok(Verdict::Reject { note: Some(ask("A note for the agent: ")?) }),
        _ => bail!("Nothing was approved."),
    }
}

fn ask(question: &str) -> Result<String> {
    eprint!("{question}");
    std::io::stderr().flush()?;
    Ok(std::io::stdin().lines().next().transpose()?.unwrap_or_default().trim().to_owned())
}

/// The bar keeps an agent's text from passing for ours.
fn quoted(title: &str, text: &str) -> String {
    format!("{title}:\n{}\n", text.lines().map(|line| format!("  | {line}\n")).collect::<String>())
}

/// What matters most comes last, next to the question.
fn describe(review: &Review) -> String {
    let (definition, behaviour) = (&review.definition, &review.definition.behaviour);
    let mut text =
        format!("{} v{}, saved by {} at {}\n\n", definition.name, review.version, review.saved_by, review.saved_at);
    text += &quoted("Description", &definition.about.description);
    text.extend(
        review.request.iter().filter_map(|request| {
            Some(quoted(&format!("Why {} asks", request.requested_by), request.reason.as_ref()?))
        }),
    );
    match &review.last_approved {
        Some(earlier) => text.extend(
            earlier
                .changes
                .iter()
                .map(|change| quoted(&format!("Change to {} since v{}", change.field, earlier.version), &change.diff)),
        ),
        None => {
            text += &quoted("Params", &behaviour.schema.to_string());
            let real_tests = behaviour.tests.iter().filter(|test| test.mocks.is_none());
            text.extend(
                real_tests
                    .map(|test| quoted("A test that runs for real at approval, with", &json!(test.input).to_string())),
            );
            text += &quoted("Code", &behaviour.code);
        }
    }
    text.extend(review.tests.iter().map(describe_tests));
    let packages = review
        .pins
        .bundle
        .iter()
        .flat_map(|bundle| &bundle.packages)
        .map(|package| format!("{}@{}", package.name, package.version));
    text.extend(
        Some(packages.collect::<Vec<_>>().join(", "))
            .filter(|list| !list.is_empty())
            .map(|list| quoted("npm packages", &list)),
    );
    if let Some(ReviewedOrigin { marketplace, signer }) = &review.origin {
        let signer = signer
            .name
            .as_ref()
            .map(|name| format!("a trusted signer, {name}"))
            .or(signer.fingerprint.as_ref().map(|fingerprint| format!("an unknown signer, {fingerprint}")));
        text += &format!(
            "Imported from {}, signed by {}.\n",
            marketplace.as_deref().unwrap_or("a file"),
            signer.as_deref().unwrap_or("nobody")
        );
    }
    text += "It may:\n";
    for each in &review.capabilities {
        let mark = if each.is_new && review.last_approved.is_some() { "NEW " } else { "" };
        text += &format!("  - {mark}{} ({})\n", each.description, each.capability);
    }
    text.extend(review.warnings.iter().map(|warning| format!("Warning: {warning}\n")));
    text.extend(
        review
            .missing_secrets
            .iter()
            .map(|name| format!("The secret {name} is not set. Enter it with: architect secret set '{name}'\n")),
    );
    text + &format!("\nDigest: {}", review.digest)
}

fn describe_tests(report: &TestReport) -> String {
    let lines = report.results.iter().map(|result| match result.status {
        TestStatus::Passed => format!("passed: {}\n", result.name),
        TestStatus::AwaitsApproval => format!("runs at approval: {}\n", result.name),
        TestStatus::Failed => format!("FAILED: {}: {}\n", result.name, result.problem.as_deref().unwrap_or_default()),
    });
    if report.results.is_empty() { "It has no tests.\n\n".into() } else { quoted("Tests", &lines.collect::<String>()) }
}
