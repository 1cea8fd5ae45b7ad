//! `architect`: the command line, and the wiring that starts the services.
//!
//! It must never hold a rule about tools, rights or runs: those belong to the services that it starts.

mod commands;
mod settings;
mod wiring;

use std::io::IsTerminal;
use std::process::ExitCode;

use tracing_subscriber::EnvFilter;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    // Standard output is the MCP channel, so logs go to standard error.
    let filter = EnvFilter::try_from_env("ARCHITECT_LOG").unwrap_or_else(|_| "error,architect=info".into());
    tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_ansi(std::io::stderr().is_terminal())
        .with_target(false)
        .init();
    commands::run().unwrap_or_else(|error| {
        eprintln!("{}", architect_model::text::reveal_hidden_characters(&error.to_string()));
        ExitCode::FAILURE
    })
}
