//! Every stated limit, so that the service that enforces one and the error that names it agree.

pub const KIB: usize = 1024;
pub const MIB: usize = 1024 * KIB;

pub const DEFAULT_TIMEOUT_MS: u64 = 10_000;
pub const MAX_TIMEOUT_MS: u64 = 3_600_000;
/// How many `callTool`s may be nested below the first tool.
pub const CALL_DEPTH: usize = 10;
/// Branches that may run side by side below one first tool. Further ones wait their turn.
pub const PARALLEL_BRANCHES: usize = 64;

pub const CODE_BYTES: usize = 512 * KIB;
pub const DESCRIPTION_BYTES: usize = 8 * KIB;
pub const SCHEMA_BYTES: usize = 128 * KIB;
pub const DEFINITION_BYTES: usize = 8 * MIB;
pub const TESTS_PER_TOOL: usize = 100;
pub const CAPABILITIES_PER_TOOL: usize = 100;
pub const PACKAGE_BUNDLE_BYTES: usize = 16 * MIB;

pub const PARAMS_BYTES: usize = 12 * MIB;
pub const RESULT_BYTES: usize = 12 * MIB;
/// The largest result that a model gets whole. With the logs, it stays under the 25,000 that clients accept.
pub const RESULT_TOKENS: usize = 18_000;
/// A preview or a page of a larger one. Dense JSON costs a token for each byte, and more inside a string.
pub const RESULT_PREVIEW_BYTES: usize = 12 * KIB;
pub const LOG_LINES: usize = 1_000;
pub const LOG_BYTES: usize = 256 * KIB;
/// What a model is shown of the logs.
pub const LOG_PREVIEW_BYTES: usize = 4 * KIB;
/// Brokered requests kept in a run's record.
pub const RECORDED_REQUESTS: usize = 200;

/// One request body, file read, file write, program output or SQL result. Streams are not bound by it.
pub const TRANSFER_BYTES: usize = 64 * MIB;
pub const SQL_ROWS: usize = 100_000;
pub const SECRET_BYTES: usize = 64 * KIB;
pub const STATE_KEY_BYTES: usize = 512;
pub const STATE_VALUE_BYTES: usize = MIB;
pub const STATE_BYTES_PER_TOOL: usize = 16 * MIB;

pub const WEBHOOK_BODY_BYTES: usize = 8 * MIB;
/// On one runner, and direct calls on one gateway, whether they are computing or waiting.
const RUNS_HELD: usize = 512;
/// The background runs that one caller, schedule or webhook may have waiting.
pub const QUEUED_RUNS: u32 = 10_000;
/// Also the items of a pipeline's `forEach`.
pub const BATCH_INPUTS: usize = 10_000;
/// One memory entry, resource, prompt, pipeline, schedule or alias.
pub const SAVED_BYTES: usize = 8 * MIB;

/// An export, with the tools that it bundles.
pub const EXPORT_BYTES: usize = 16 * MIB;
pub const BUNDLED_TOOLS: usize = 200;
/// The largest file that GitHub's contents API gives whole.
pub const MARKETPLACE_ENTRY_BYTES: usize = MIB;
/// All the entries of one marketplace.
pub const MARKETPLACE_BYTES: usize = 256 * MIB;

/// Whether a runner or a gateway that holds `all` runs takes one more from a caller that has `own` of them.
/// A caller holds at most three times the places that are still free, so there is room for the next caller.
pub fn has_room(own: usize, all: usize) -> bool {
    own < 3 * RUNS_HELD.saturating_sub(all)
}

/// A limit as errors spell it.
pub fn size_text(bytes: usize) -> String {
    match bytes {
        _ if bytes >= MIB => format!("{} MB", (bytes as f64 / MIB as f64 * 10.0).ceil() / 10.0),
        _ if bytes >= KIB => format!("{} KB", bytes.div_ceil(KIB)),
        _ => format!("{bytes} bytes"),
    }
}

/// Refuses `what` if it is over its limit.
pub fn check_size(what: &str, bytes: usize, limit: usize) -> Result<(), String> {
    if bytes <= limit {
        return Ok(());
    }
    Err(format!("{what} is {}, over the size limit of {}.", size_text(bytes), size_text(limit)))
}
