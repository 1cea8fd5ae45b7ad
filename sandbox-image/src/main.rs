//! `architect-worker`: the program inside the jail. It readies one JavaScript runtime, then forks for each run.
//!
//! It must never hold a key or a grant, and the parent must never run a tool's code. The runner starts it under
//! nsjail, with the control socket as standard input.

mod channel;
mod confine;
mod digest;
mod engine;
mod fork_cost;
mod huge_pages;
mod init;
mod memory;
mod parent;
mod probe;
mod run;
mod sqlite;

use std::process::ExitCode;

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let outcome = match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["serve", memory_mb] => {
            memory_mb.parse::<usize>().map_err(Into::into).and_then(|megabytes| parent::serve(megabytes << 20))
        }
        ["run", program, ref arguments @ ..] => init::run(program, arguments),
        ["run-with-proxy", socket, program, ref arguments @ ..] => {
            init::open_proxy_port(socket).and_then(|()| init::run(program, arguments))
        }
        _ => Err(format!(
            "this program ({}) is started by architect, inside a jail. Run architect instead.",
            engine::NAME
        )
        .into()),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("architect-worker: {error}");
            ExitCode::FAILURE
        }
    }
}

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;
