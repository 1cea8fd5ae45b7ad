//! Resolves a tool's npm imports and links them into one script. No install script runs, and no package code.
//!
//! Packages are hostile input to a parser that recurses, so the work is done in a process of its own.

mod files;
mod link;
mod registry;

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use architect_model::limits::MIB;
use architect_model::version::Package;
use serde::{Deserialize, Serialize};

/// The hidden subcommand under which the `architect` binary calls [`bundle_to_stdout`].
pub const SUBCOMMAND: &str = "bundle-packages";

/// Clients give up on a call at about a minute.
const PATIENCE: Duration = Duration::from_secs(50);

#[derive(Debug, Serialize, Deserialize)]
pub struct Linked {
    /// Evaluates to a `Bundle` of `sandbox-image/js/modules.ts`.
    pub source: String,
    /// Those that have code in it.
    pub packages: Vec<Package>,
}

pub async fn bundle(architect: &Path, specifiers: &[String], preferred: &[Package]) -> Result<Linked, String> {
    let mut command = tokio::process::Command::new(architect);
    command
        .arg(SUBCOMMAND)
        .args(preferred.iter().map(|package| format!("--prefer={}@{}", package.name, package.version)));
    command.arg("--").args(specifiers).stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(PATIENCE, command.output()).await;
    let output = output
        .map_err(|_| format!("The npm packages were not fetched within {} seconds. Try again.", PATIENCE.as_secs()))?;
    let output = output.map_err(|error| format!("The package bundler did not start: {error}"))?;
    serde_json::from_slice(&output.stdout)
        .unwrap_or_else(|_| Err(format!("These packages could not be processed ({}).", output.status)))
}

/// `preferred` are `name@version`.
pub fn bundle_to_stdout(specifiers: Vec<String>, preferred: Vec<String>) -> std::io::Result<()> {
    let work = move || {
        let executor = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let linked = executor.block_on(link::link(&specifiers, preferred));
        Ok(serde_json::to_writer(std::io::BufWriter::new(std::io::stdout().lock()), &linked)?)
    };
    std::thread::Builder::new()
        .stack_size(256 * MIB)
        .spawn(work)?
        .join()
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}
