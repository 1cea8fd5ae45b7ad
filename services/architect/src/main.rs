//! `architect`: the command line, and the wiring that starts the services.
//!
//! It must never hold a rule about tools, rights or runs: those belong to the services that it starts.

mod commands;
mod environment;
mod listening;
mod probes;
mod services;
mod settings;
mod telemetry;
mod unread_body;
mod variables;
mod wiring;

use std::process::ExitCode;

fn main() -> ExitCode {
    commands::run().unwrap_or_else(|error| {
        eprintln!("{}", architect_model::text::reveal_hidden_characters(&error.to_string()));
        ExitCode::FAILURE
    })
}
