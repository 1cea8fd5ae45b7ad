//! The command line.

mod action;
mod approve;
mod config;
mod data;
mod doctor;
mod serve;

use std::io::{IsTerminal, Read, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Result, bail};
use architect_api::actions::access::CreateToken;
use architect_api::actions::secrets::SetSecret;
use architect_gateway::Context;
use architect_model::actor::{Actor, Role};

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand};

use crate::services::{self, Services};
use crate::settings::Settings;
use crate::{probes, telemetry, variables};

/// An MCP server in which agents build the tools they lack, and people approve what those tools may touch.
#[derive(Parser)]
#[command(
    name = "architect",
    version,
    after_help = "Settings come from environment variables, which `architect settings` lists."
)]
struct Arguments {
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Serve MCP on standard input and output, and the dashboard beside it. This is the default.
    Stdio,
    /// Serve the dashboard, the API and MCP over HTTP.
    Serve {
        /// One service alone, on NATS. Default: all of them.
        role: Option<services::Role>,
    },
    /// Review a tool or another request, and approve it.
    Approve(approve::Arguments),
    /// Start a real jail, check the settings, and say how to fix what does not work.
    Doctor,
    /// Ask the server with these settings whether it is ready. For a container's health check.
    Health,
    /// Bring in a data folder of the original, without changing it. Safe to run again.
    ImportData { dir: PathBuf },
    /// Write a consistent copy of all data to a new file, even while servers run.
    Backup {
        /// Or - for standard output.
        file: PathBuf,
    },
    /// Load a backup, even while servers run.
    Restore {
        /// Or - for standard input.
        file: PathBuf,
        /// Replace the data that is here, after saving a backup of it in the data folder.
        #[arg(long)]
        replace: bool,
    },
    /// Encrypt every stored secret with a new master key.
    RotateKey,
    /// Print a one-time link that signs you in to the dashboard.
    Dashboard,
    /// Print the configuration for an MCP client.
    Config,
    /// List every setting, with its meaning and its default.
    Settings,
    /// Manage bearer tokens.
    #[command(subcommand)]
    Token(TokenCommand),
    /// Manage secrets.
    #[command(subcommand)]
    Secret(SecretCommand),
    /// Print a shell's completion script.
    Completions { shell: clap_complete::Shell },
    /// Print the OpenAPI document of /api.
    Openapi,
    #[command(name = architect_compiler::npm::SUBCOMMAND, hide = true)]
    BundlePackages {
        specifiers: Vec<String>,
        #[arg(long)]
        prefer: Vec<String>,
    },
}

#[derive(Subcommand)]
enum TokenCommand {
    /// Make a token and print it. It is not shown again.
    Create {
        /// peer, viewer, agent, approver or admin.
        #[arg(long)]
        role: Role,
        /// What the audit log calls its holder.
        #[arg(long)]
        name: Option<String>,
        /// Its holder sees and runs only this persona's tools
        #[arg(long)]
        persona: Option<String>,
    },
}

#[derive(Subcommand)]
enum SecretCommand {
    /// Store a secret, typed at a hidden prompt or piped in.
    Set { name: String },
}

fn command_line() -> clap::Command {
    Arguments::command().subcommand(action::command())
}

fn tune_allocator(threads: usize) {
    // SAFETY: these have no preconditions.
    unsafe {
        // Memory that a thread has freed would otherwise stay with it, though it may never work again.
        libc::mallopt(libc::M_ARENA_MAX, threads as i32);
        // The largest buffers go back to the system at once, and room for the usual ones is kept.
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 12 << 20);
    }
}

pub fn run() -> Result<ExitCode> {
    // The catalog's subcommands take time to build, and an MCP client is waiting.
    let is_stdio = std::env::args_os().skip(1).all(|argument| argument == "stdio");
    let matches = if is_stdio { Arguments::command() } else { command_line() }.get_matches();
    let role = matches.subcommand_matches("serve").and_then(|serve| serve.get_raw("role")?.next());
    let _telemetry = telemetry::start(role.map_or("architect".into(), |role| format!("architect-{}", role.display())))?;
    // The other half is for the jails. More threads here would mostly wake each other.
    let threads = crate::settings::cores().div_ceil(2);
    tune_allocator(threads);
    let mut executor = tokio::runtime::Builder::new_multi_thread();
    // Tasks move between threads, and a jail or a browser dies with the thread that started it. So none may end.
    let executor = executor.worker_threads(threads).thread_keep_alive(Duration::MAX).enable_all().build()?;
    let outcome = executor.block_on(carry_out(&matches));
    // A thread may still be reading standard input.
    executor.shutdown_background();
    outcome
}

async fn carry_out(matches: &clap::ArgMatches) -> Result<ExitCode> {
    if let Some((action::NAME, matches)) = matches.subcommand() {
        return action::run(matches).await;
    }
    let answer = match Arguments::from_arg_matches(matches)?.command.unwrap_or(Command::Stdio) {
        Command::Stdio => return serve::stdio().await,
        Command::Serve { role } => return serve::serve(role).await,
        Command::Doctor => return doctor::run().await,
        Command::Approve(arguments) => {
            return as_operator(async |context| approve::run(context, arguments).await).await;
        }
        Command::BundlePackages { specifiers, prefer } => {
            return Ok(architect_compiler::npm::bundle_to_stdout(specifiers, prefer).map(|()| ExitCode::SUCCESS)?);
        }
        Command::Health => probes::ask(&Settings::read()?).await?,
        Command::ImportData { dir } => as_operator(async |context| data::import(context, &dir).await).await?,
        Command::Backup { file } => return data::back_up(&file).await,
        Command::Restore { file, replace } => data::restore(&file, replace).await?,
        Command::RotateKey => as_operator(async |context| Ok(context.rotate_master_key().await?)).await?,
        Command::Config => config::client_configuration(&Settings::read()?),
        Command::Settings => variables::reference(),
        Command::Openapi => format!("{:#}", architect_gateway::http::openapi_document()),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut command_line(), "architect", &mut script);
            String::from_utf8(script)?
        }
        Command::Dashboard => as_operator(async |context| Ok(context.create_sign_in_link(operator()).await?)).await?,
        Command::Token(TokenCommand::Create { role, name, persona }) => {
            as_operator(async |context| Ok(context.perform(CreateToken { role, name, persona }).await?.token)).await?
        }
        Command::Secret(SecretCommand::Set { name }) => {
            let value = read_secret(&name)?;
            as_operator(async |context| Ok(context.perform(SetSecret { name, value }).await?.message)).await?
        }
    };
    print(answer).map(|()| ExitCode::SUCCESS)
}

/// Unlike `println!`, this does not panic when the reader has gone, as `head` does.
fn print(text: impl std::fmt::Display) -> Result<()> {
    match writeln!(std::io::stdout(), "{text}") {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn read_secret(name: &str) -> Result<String> {
    if std::io::stdin().is_terminal() {
        return Ok(rpassword::prompt_password(format!("Value of {name}: "))?);
    }
    let mut value = String::new();
    if std::io::stdin().read_to_string(&mut value).is_err() {
        bail!("A secret is UTF-8 text. Save the file in that encoding, or encode binary data as base64.");
    }
    // `echo` and editors add these, and they are never part of the secret.
    Ok(value.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']).to_owned())
}

/// Whoever has a shell as the server's user can read its database and key anyway.
fn operator() -> Actor {
    Actor::new(std::env::var("USER").map_or("cli".into(), |user| format!("cli:{user}")), Role::Admin)
}

/// A command is one more replica for as long as it takes, so it works whether or not a server is up.
async fn as_operator<T>(work: impl AsyncFnOnce(&Context) -> Result<T>) -> Result<T> {
    let settings = Settings::read()?;
    use services::Role::{Browser, Gateway, Marketplace, SandboxRunner};
    let roles: &[_] =
        if settings.nats_url.is_none() { &[Gateway, SandboxRunner, Marketplace, Browser] } else { &[Gateway] };
    let services = Services::start(&settings, roles, false).await?;
    let outcome = work(&services.gateway().expect("it was asked for").context(operator())).await;
    services.stop(Duration::ZERO).await;
    outcome
}
