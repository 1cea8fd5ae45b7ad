//! The gate that a version passes to go live: its tests, and a person's approval if it holds any capability.

use std::sync::Arc;

use architect_api::Result;
use architect_api::actions::runs::RunOutcome;
use architect_api::actions::tools::{TestReport, TestResult, TestStatus, ToolChange, ToolStatus};
use architect_model::json_match::{Match, first_difference};
use architect_model::limits::KIB;
use architect_model::testing::TestCase;
use architect_store::Revision;
use serde_json::{Value, json};

use super::Tool;
use crate::dispatch::Context;
use crate::invoke::{Launch, Ran, Target};
use crate::preview;

#[derive(Clone, Copy, PartialEq)]
pub enum Tests {
    Run,
    /// Not if this very digest has passed them before. A rollback must work while the API that it calls is down.
    UnlessPassed,
}

impl Context {
    /// Tests `tool`, and activates it if nothing stands in the way.
    pub async fn admit(&self, tool: &Arc<Tool>, tests: Tests) -> Result<ToolChange> {
        let (name, version) = (tool.name(), &tool.version);
        let tested_from = self.store.read().revision(Revision::Tools).await?;
        let earlier: Option<TestReport> = match tests {
            Tests::Run => None,
            Tests::UnlessPassed => self.store.read().find_test_report(name, &version.digest).await.ok().flatten(),
        };
        let report = match earlier.filter(|report| report.failed + report.awaiting_approval == 0) {
            Some(report) => report,
            None => self.test(tool).await?,
        };
        let mut change = self.begin_on_tools().await?;
        change.save_test_report(name, &version.digest, &report).await?;
        if report.failed + report.awaiting_approval == 0 && change.activate(version, tested_from).await? {
            change.audit("tool_activated", Some(name), json!({ "version": version.number })).await?;
        }
        change.commit().await?;
        self.describe_change(tool, report).await
    }

    async fn describe_change(&self, tool: &Tool, report: TestReport) -> Result<ToolChange> {
        let (name, number) = (tool.name(), tool.version.number);
        let entry = self.library.get(name).await?;
        let live_version = entry.live().map(|live| live.version.number);
        let mut message = match entry.status() {
            _ if entry.row.latest_version != number => {
                format!("v{number} is saved, but v{} has followed it already.", entry.row.latest_version)
            }
            ToolStatus::Active if report.failed > 0 => {
                format!("v{number} of '{name}' is still active, but its tests fail now.")
            }
            ToolStatus::Active => format!("v{number} of '{name}' is active. Call it by name, or with run_tool."),
            _ if report.failed > 0 => format!(
                "v{number} of '{name}' is saved but not active, because its tests fail. Fix it with update_tool."
            ),
            ToolStatus::NeedsApproval => {
                let capabilities: Vec<_> = tool.grants.0.iter().map(ToString::to_string).collect();
                format!(
                    "v{number} of '{name}' is saved, and needs a person's approval for {}. Call approve_tool.",
                    capabilities.join(", ")
                )
            }
            _ => entry.obstacle().unwrap_or_default(),
        };
        message.extend(
            live_version.filter(|live| *live < number).map(|live| format!(" v{live} keeps running meanwhile.")),
        );
        if let Ok(prepared) = tool.prepared().await {
            let holds = |kind: &str| tool.grants.0.iter().any(|grant| grant.kind() == kind);
            let missing: Vec<_> = prepared.compiled.mentions.iter().copied().filter(|kind| !holds(kind)).collect();
            message.extend(
                (!missing.is_empty())
                    .then(|| format!(" The code seems to need a capability that it lacks: {}.", missing.join(", "))),
            );
        }
        let tests = Some(report).filter(|report| !report.results.is_empty());
        Ok(ToolChange { message, name: name.into(), version: number, status: entry.status(), live_version, tests })
    }

    /// In order, since tests with real rights may depend on each other's effects.
    pub async fn test(&self, tool: &Arc<Tool>) -> Result<TestReport> {
        self.test_only(tool, |_| true).await
    }

    pub async fn test_only(&self, tool: &Arc<Tool>, is_wanted: fn(&TestCase) -> bool) -> Result<TestReport> {
        let mut results = Vec::new();
        for (number, case) in (1..).zip(&tool.behaviour().tests) {
            if !is_wanted(case) {
                continue;
            }
            let ran = self
                .invoke(Target::Test { tool: tool.clone(), case }, case.input.clone().into(), Launch::default())
                .await?;
            let name = if case.name.is_empty() { format!("test {number}") } else { case.name.clone() };
            let mut result = judge(name, case, &ran);
            // What a test expects is the author's text, and it is about to be stored beside a result.
            if let Some(problem) = &mut result.problem {
                self.vault.latest().await.redactor.in_place(problem);
            }
            results.push(result);
        }
        let count = |status| results.iter().filter(|result| result.status == status).count();
        let (passed, failed, awaiting_approval) =
            (count(TestStatus::Passed), count(TestStatus::Failed), count(TestStatus::AwaitsApproval));
        Ok(TestReport { passed, failed, awaiting_approval, results })
    }
}

fn judge(name: String, case: &TestCase, ran: &Ran) -> TestResult {
    let RunOutcome { failure, logs, .. } = &ran.outcome;
    if ran.met_no_mock && case.mocks.is_none() {
        let hint = logs
            .iter()
            .find_map(|line| line.strip_prefix("[WARN] This test has no real rights"))
            .map(|rest| format!(" For now it has no real rights{rest}"));
        let problem = Some(format!("It will run for real at approval.{}", hint.unwrap_or_default()));
        return TestResult { name, status: TestStatus::AwaitsApproval, problem, logs: None };
    }
    let result: Value =
        ran.outcome.result.as_ref().and_then(|json| serde_json::from_str(json.get()).ok()).unwrap_or_default();
    let differs = |expected: &Option<Value>, mode| first_difference(expected.as_ref()?, &result, mode);
    let problem = match (failure, &case.expect_error) {
        (Some(failure), Some(expected)) if failure.message.contains(expected) && !ran.met_no_mock => None,
        (Some(failure), Some(expected)) => {
            Some(format!("Expected an error containing {expected:?}, but got: {failure}"))
        }
        (Some(failure), None) => Some(failure.to_string()),
        (None, Some(expected)) => Some(format!(
            "Expected an error containing {expected:?}, but it returned {}",
            preview::of_json(&result, 300)
        )),
        (None, None) => differs(&case.expect, Match::Whole).or_else(|| differs(&case.expect_partial, Match::Partial)),
    };
    let logs = Some(preview::of_logs(logs, 2 * KIB).0).filter(|logs| problem.is_some() && !logs.is_empty());
    TestResult { name, status: if problem.is_some() { TestStatus::Failed } else { TestStatus::Passed }, problem, logs }
}
