//! The `child_process` capability: one program, with no shell, in a jail of its own that ends with the call.

mod mounts;
mod proxy;

use std::collections::BTreeMap;
use std::os::fd::AsRawFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use architect_api::sandbox::{Provisions, Refusal};
use architect_model::limits::{MIB, TRANSFER_BYTES, size_text};
use architect_model::run::Verdict;
use architect_model::testing::ExecMock;
use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWriteExt};
use tokio::process::Child;
use tokio::sync::Semaphore;

use super::{Answer, Broker, Result, not_granted};
use crate::jail::nsjail::{Config, User};
use crate::jail::{Channel, explain_failure};

const SEARCH_PATH: &str = "/usr/local/bin:/usr/bin:/bin:/usr/local/sbin:/usr/sbin:/sbin";
const PROGRAMS_AT_ONCE: usize = 8;
/// For each process in the jail.
const MEMORY_BYTES: u64 = 2048 * MIB as u64;
/// How nsjail exits when it could not set the jail up.
const JAIL_FAILED: i32 = 255;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    command: String,
    args: Vec<String>,
    cwd: Option<PathBuf>,
    timeout_ms: Option<u64>,
    /// Beside those that are granted.
    #[serde(default)]
    env: BTreeMap<String, String>,
}

impl Request {
    pub fn describe(&self) -> String {
        format!("{} {}", self.command, self.args.join(" "))
    }
}

pub struct Slots(Semaphore);

impl Default for Slots {
    fn default() -> Self {
        Self(Semaphore::new(PROGRAMS_AT_ONCE))
    }
}

fn answer(code: i32, stdout: &[u8], stderr: &[u8]) -> Answer {
    Answer::with_bytes(json!({ "code": code, "stdoutLength": stdout.len() }), [stdout, stderr].concat())
}

fn coded(code: &str, message: String) -> Refusal {
    Refusal { message, verdict: Verdict::Allowed, code: Some(code.into()) }
}

impl Broker<'_> {
    pub(super) async fn exec(&self, request: Request, stdin: Bytes) -> Result<Answer> {
        let Request { command, args, .. } = &request;
        let network = self.run.grants.command_network(command).ok_or_else(|| match command.split_once(' ') {
            Some(_) => {
                Refusal::denied("There is no shell. Give the program and its arguments apart: exec(\"git\", [\"log\"])")
            }
            None => not_granted(&format!("run {command}"), &format!("child_process:{command}")),
        })?;
        let Some(provisions) = self.provisions() else {
            let mock = self.pick_mock(
                |mocks| &mocks.exec,
                |mock: &ExecMock| mock.command == *command && args.starts_with(&mock.args),
            );
            let example = || json!({ "exec": [{ "command": command, "args": args, "stdout": "", "code": 0 }] });
            let mock = mock.ok_or_else(|| Refusal::unmocked(command, example()))?;
            return Ok(answer(mock.code, mock.stdout.as_bytes(), mock.stderr.as_bytes()));
        };
        if args.iter().any(|argument| argument.contains('\0')) {
            return Err(Refusal::failed("An argument cannot hold a NUL character. Pass binary data as stdin."));
        }
        // The loader's variables would turn any approved program into any other.
        let is_unfit = |name: &str| name.starts_with("LD_") || name == "GCONV_PATH" || name.contains(['=', '\0']);
        if let Some((name, _)) = request.env.iter().find(|(name, value)| is_unfit(name) || value.contains('\0')) {
            return Err(Refusal::denied(format!("A tool cannot give a program the variable {name}.")));
        }
        let _slot = self.programs.0.acquire().await;
        let running = self.run_program(&request, network, &stdin, provisions);
        let Some(timeout_ms) = request.timeout_ms.filter(|ms| *ms > 0) else { return running.await };
        let timed_out = |_| coded("ETIMEDOUT", format!("{command} was killed after its timeout of {timeout_ms}ms."));
        tokio::time::timeout(Duration::from_millis(timeout_ms), running).await.map_err(timed_out)?
    }

    async fn run_program(
        &self,
        request: &Request,
        network: bool,
        stdin: &[u8],
        provisions: &Provisions,
    ) -> Result<Answer> {
        let (options, folders) = (&self.runner.options, self.run.grants.folders());
        let mut config = Config::for_command();
        config.run_as(if folders.is_empty() { User::Unprivileged } else { User::Server });
        config.limit(self.timeout().as_secs() + 2, MEMORY_BYTES);
        let view = mounts::View::build(&mut config, &folders, &self.own_paths(provisions));
        let working_folder = view.working_folder(request.cwd.as_deref())?;
        config.working_folder(&working_folder);
        let program = which::which_in(&request.command, Some(SEARCH_PATH), &working_folder)
            .ok()
            .filter(|program| view.shows(program));
        let program = program.ok_or_else(|| {
            coded(
                "ENOENT",
                format!(
                    "The program {} was not found in {SEARCH_PATH}, or is in a folder that is not granted.",
                    request.command
                ),
            )
        })?;

        let mut variables = self.granted_variables("")?;
        variables.extend(request.env.clone());
        variables.insert("PATH".into(), SEARCH_PATH.into());
        variables.retain(|name, _| !name.to_lowercase().ends_with("_proxy"));
        let proxy = network.then(Channel::pair).transpose().map_err(Refusal::failed)?;
        let mut start = vec!["run".to_owned()];
        if let Some((_, for_jail)) = &proxy {
            let address = format!("http://{}", architect_wire::PROXY_ADDRESS);
            variables.extend(
                ["http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"].map(|name| (name.into(), address.clone())),
            );
            config.pass(for_jail.as_raw_fd());
            start = vec!["run-with-proxy".into(), for_jail.as_raw_fd().to_string()];
        }
        start.push(program.to_string_lossy().into());
        config.worker(&options.worker, start.iter().chain(&request.args).map(String::as_str));
        variables.iter().for_each(|(name, value)| config.variable(name, value));

        let (child, _config_file) = config
            .spawn(options, |command| command.stdin(Stdio::piped()).stdout(Stdio::piped()))
            .map_err(Refusal::failed)?;
        tokio::select! {
            finished = collect(child, stdin) => finished,
            never = self.serve_proxy(proxy.map(|(channel, _)| channel), provisions) => never,
        }
    }
}

async fn collect(mut child: Child, input: &[u8]) -> Result<Answer> {
    let (mut stdin, stdout, stderr) =
        (child.stdin.take().expect("piped"), child.stdout.take().expect("piped"), child.stderr.take().expect("piped"));
    // A program need not read its input.
    let feed = async move { Ok(stdin.write_all(input).await.ok()) };
    let (_, stdout, stderr) = tokio::try_join!(feed, read_output(stdout), read_output(stderr))?;
    let status = child.wait().await.map_err(Refusal::failed)?;

    let code = status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default());
    if code == JAIL_FAILED && (stderr.starts_with(b"[E][") || stderr.starts_with(b"[F][")) {
        return Err(Refusal::failed(explain_failure(&String::from_utf8_lossy(&stderr))));
    }
    Ok(answer(code, &stdout, &stderr))
}

async fn read_output(output: impl AsyncRead + Unpin) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    output.take(TRANSFER_BYTES as u64 + 1).read_to_end(&mut bytes).await.map_err(Refusal::failed)?;
    if bytes.len() > TRANSFER_BYTES {
        let limit = size_text(TRANSFER_BYTES);
        return Err(Refusal::failed(format!(
            "The program's output is over the size limit of {limit}, so it was killed. Have it write to a file."
        )));
    }
    Ok(bytes)
}
