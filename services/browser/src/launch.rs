//! Starts Chromium.
//!
//! A debugging port would let any process on this machine, or a tool with a loopback grant, drive the browser. So
//! Chromium gets a pipe, which also makes it exit when we do. chromiumoxide speaks only WebSocket, so the pipe is
//! offered to it at a secret address that takes one connection.

use std::io;
use std::process::Stdio;

use async_tungstenite::tungstenite::Message;
use async_tungstenite::tungstenite::handshake::server::{ErrorResponse, Request, Response};
use futures_util::StreamExt;
use tempfile::TempDir;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::process::{Child, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;

use crate::{Options, Result};

const FLAGS: [&str; 17] = [
    "--remote-debugging-pipe",
    // Each session sets a proxy of its own. Whatever belongs to none goes nowhere, and looks no name up.
    "--proxy-server=http://nowhere.invalid:1",
    "--proxy-bypass-list=<-loopback>",
    "--host-resolver-rules=MAP * ~NOTFOUND , EXCLUDE 127.0.0.1",
    // UDP would go round the proxy.
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    // A page and its frames are one target. Sessions never share a process.
    "--disable-site-isolation-trials",
    // Going back must not bring a filled password back. Upgrades and prefetches would ask for other addresses.
    // The address bar's hidden pages would take three times as long to load as a session does.
    "--disable-features=AutofillServerCommunication,BackForwardCache,HttpsUpgrades,IsolateSandboxedIframes,MediaRouter,\
     PreconnectToSearch,Prerender2,Translate,WebUIOmniboxAimPopup,WebUIOmniboxPopup",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-dev-shm-usage",
    "--disable-extensions",
    "--disable-sync",
    "--no-first-run",
    "--no-startup-window",
    "--password-store=basic",
];
/// What it needs of our environment in order to start, and to show a window.
const VARIABLES: [&str; 7] = ["PATH", "LANG", "TZ", "DISPLAY", "WAYLAND_DISPLAY", "XAUTHORITY", "XDG_RUNTIME_DIR"];

pub struct Process {
    child: Child,
    /// The start of what it printed, once it has ended.
    complaints: JoinHandle<String>,
    _profile: TempDir,
}

impl Process {
    /// Waits for it to end, as it does once its pipe is closed, and gives what it printed.
    pub async fn end(mut self) -> String {
        let ending = async { (self.child.wait().await.ok(), self.complaints.await.ok()).1 };
        tokio::time::timeout(std::time::Duration::from_secs(3), ending).await.ok().flatten().unwrap_or_default()
    }
}

/// Gives the address at which it is driven.
pub async fn launch(options: &Options) -> Result<(String, Process)> {
    let program = options.chromium.as_ref().filter(|program| program.is_file()).ok_or(
        "Chromium was not found, and only the browser needs it. Install it (on Debian: apt install chromium), or \
         set ARCHITECT_CHROMIUM to its path. Then restart Architect.",
    )?;
    let (profile, mut command) =
        (tempfile::Builder::new().prefix("architect-chromium-").tempdir()?, Command::new("/bin/sh"));
    // It reads descriptor 3 and writes 4.
    command.args(["-c", r#"exec "$0" "$@" 3<&0 4>&1 </dev/null >/dev/null"#]).arg(program).args(FLAGS);
    command
        .arg(format!("--user-data-dir={}", profile.path().display()))
        .args((!options.headed).then_some("--headless"));
    // It refuses to start its own sandbox as root.
    command.args(rustix::process::geteuid().is_root().then_some("--no-sandbox")).args(&options.flags);
    command
        .env_clear()
        .envs(VARIABLES.iter().filter_map(|name| Some((name, std::env::var_os(name)?))))
        .env("HOME", profile.path());
    // In the C locale it would drop the names of downloads that are not ASCII.
    command.env("LC_CTYPE", "C.UTF-8");
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true).spawn()?;
    let ((input, output), mut errors) =
        child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take()).expect("all are piped");
    let complaints = tokio::spawn(async move {
        let mut start = Vec::new();
        (&mut errors).take(4096).read_to_end(&mut start).await.ok();
        tokio::io::copy(&mut errors, &mut tokio::io::sink()).await.ok();
        String::from_utf8_lossy_owned(start)
    });
    let (listener, path) = (TcpListener::bind("127.0.0.1:0").await?, format!("/{}", uuid::Uuid::new_v4().simple()));
    let address = format!("ws://{}{path}", listener.local_addr()?);
    tokio::spawn(relay(listener, path, input, output));
    Ok((address, Process { child, complaints, _profile: profile }))
}

async fn relay(listener: TcpListener, path: String, mut input: ChildStdin, output: ChildStdout) -> io::Result<()> {
    let (stream, _) = listener.accept().await?;
    drop(listener);
    stream.set_nodelay(true)?;

    let check = |request: &Request, response: Response| {
        if request.uri() == path.as_str() { Ok(response) } else { Err(ErrorResponse::new(None)) }
    };
    let (mut sender, mut receiver) =
        async_tungstenite::tokio::accept_hdr_async(stream, check).await.map_err(io::Error::other)?.split();
    let commands = async {
        while let Some(Ok(Message::Text(command))) = receiver.next().await {
            input.write_all(&[command.as_bytes(), b"\0"].concat()).await?;
        }
        Ok(())
    };
    let answers = async {
        let mut messages = BufReader::new(output).split(0);
        while let Some(message) = messages.next_segment().await? {
            sender.send(Message::text(String::from_utf8_lossy_owned(message))).await.map_err(io::Error::other)?;
        }
        Ok(())
    };
    tokio::select! {
        ended = commands => ended,
        ended = answers => ended,
    }
}
