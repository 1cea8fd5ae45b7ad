//! Starts a real jail and tries it, for `architect doctor`.

use std::collections::BTreeMap;
use std::time::Duration;

use architect_wire::Kind;

use crate::Options;
use crate::drive::{Job, drive};
use crate::jail::Jail;
use crate::turns::Turns;

#[derive(Debug, Clone)]
pub struct Finding {
    pub subject: String,
    /// What was seen, or the cause and the fix.
    pub outcome: Result<String, String>,
}

pub async fn examine(options: &Options) -> Vec<Finding> {
    let mut findings = Vec::new();
    if let Err(cause) = examine_jail(options, &mut findings).await {
        findings.push(Finding { subject: "jail".into(), outcome: Err(cause) });
    }
    findings
}

async fn examine_jail(options: &Options, findings: &mut Vec<Finding>) -> Result<(), String> {
    let mut note = |subject: &str, outcome| findings.push(Finding { subject: subject.into(), outcome });
    let jail = Jail::start(options).await?;
    let nsjail = options.nsjail.as_ref().map_or_default(|path| path.display().to_string());
    note("jail", Ok(format!("{nsjail} started the worker, on {}", jail.engine)));

    let fork = async || jail.fork().await.map_err(|error| format!("The jail did not fork a run: {error}"));
    let run = async |frames: &[(Kind, u32, &str)]| {
        let (turns, mut job) = (Turns::new(1), Job::new(Duration::from_secs(10)));
        frames.iter().for_each(|(kind, id, text)| job.add(*kind, *id, text.as_bytes(), &[]));
        let lane = turns.lane("");
        drive(fork().await?, job, (&lane, lane.take_turn().await), None, options.memory_mb)
            .await
            .map(|done| done.text)
            .map_err(|failure| failure.message)
    };

    let answer =
        run(&[(Kind::Script, 0, "() => async ({ a, b }) => a * b"), (Kind::Start, 0, r#"{"a":6,"b":7}"#)]).await?;
    note("run", if answer == "42" { Ok("a script ran in it".into()) } else { Err(format!("6 * 7 gave {answer:?}")) });

    let sibling = fork().await?;
    let attempts = run(&[(Kind::Probe, sibling.pid_in_jail as u32, "")]).await?;
    let attempts: BTreeMap<String, Option<String>> =
        serde_json::from_slice(&attempts).map_err(|error| error.to_string())?;
    for (attempt, error) in attempts {
        let outcome = error
            .map(|error| format!("refused: {error}"))
            .ok_or("the jail allowed this. Do not run tools on this machine.".into());
        note(&format!("a run tries to {attempt}"), outcome);
    }
    Ok(())
}
