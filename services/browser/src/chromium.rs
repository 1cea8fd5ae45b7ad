//! The connection to Chromium: commands out, and answers and events back to whoever they are for.
//!
//! It uses chromiumoxide's connection but not its pages, which wait 30 s on an address that is a download and set a
//! popup up only after it has started to load.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use chromiumoxide::Connection;
use chromiumoxide::error::CdpError;
use chromiumoxide::types::{EventMessage, Message, Method, MethodId};
use futures_util::StreamExt;
use parking_lot::Mutex;
use regex::{Captures, Regex};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use crate::launch::{Process, launch};
use crate::session::Session;
use crate::{Options, Result};

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    pub method: String,
    /// Names the tab that it comes from.
    pub session_id: Option<String>,
    #[serde(default)]
    pub params: Value,
}

impl Method for Event {
    fn identifier(&self) -> MethodId {
        self.method.clone().into()
    }
}

impl EventMessage for Event {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_deref()
    }
}

struct Call {
    tab: Option<String>,
    method: &'static str,
    params: Value,
    answer: oneshot::Sender<Result<Value>>,
}

type Listeners = Arc<Mutex<Vec<Weak<Session>>>>;

/// Chromium exits when this is dropped.
pub struct Chromium {
    calls: mpsc::UnboundedSender<Call>,
    listeners: Listeners,
    /// Gives what Chromium printed, once it has ended.
    pumping: JoinHandle<String>,
    _stop: DropGuard,
}

impl Chromium {
    pub async fn start(options: &Options) -> Result<Self> {
        let (address, process) = match &options.cdp_url {
            Some(address) => (address.clone(), None),
            None => launch(options).await.map(|(address, process)| (address, Some(process)))?,
        };
        let connection =
            Connection::connect(address).await.map_err(|error| format!("The browser cannot be reached: {error}."))?;
        let ((calls, queue), listeners, stop) =
            (mpsc::unbounded_channel(), Listeners::default(), CancellationToken::new());
        let pumping = tokio::spawn(pump(connection, process, queue, listeners.clone(), stop.clone()));
        let chromium = Self { calls, listeners, pumping, _stop: stop.drop_guard() };
        // A new tab waits until its session has set it up.
        let attach = json!({
            "autoAttach": true,
            "waitForDebuggerOnStart": true,
            "flatten": true,
            "filter": [{ "type": "page" }],
        });
        if chromium.call(None, "Target.setAutoAttach", attach).await.is_err() {
            let said = chromium.end().await;
            let cause =
                said.lines().find(|line| line.contains("FATAL") || line.contains("sandbox")).unwrap_or(said.trim());
            return Err(format!(
                "Chromium did not start. See docs/browser.md. It said: {}",
                architect_model::shorten(cause, 600)
            )
            .into());
        }
        Ok(chromium)
    }

    pub async fn end(self) -> String {
        drop(self._stop);
        self.pumping.await.unwrap_or_default()
    }

    pub fn is_alive(&self) -> bool {
        !self.calls.is_closed()
    }

    pub fn listen(&self, session: &Arc<Session>) {
        let mut listeners = self.listeners.lock();
        listeners.retain(|other| other.strong_count() > 0);
        listeners.push(Arc::downgrade(session));
    }

    /// The command is sent at once, and in order, whether or not the answer is awaited.
    pub fn call(
        &self,
        tab: Option<&str>,
        method: &'static str,
        params: Value,
    ) -> impl Future<Output = Result<Value>> + use<> {
        let (answer, answered) = oneshot::channel();
        self.calls.send(Call { tab: tab.map(Into::into), method, params, answer }).ok();
        async { answered.await.map_err(|_| "The tab or the browser has closed. Open the page again.")? }
    }
}

async fn pump(
    mut connection: Connection<Event>,
    process: Option<Process>,
    mut queue: mpsc::UnboundedReceiver<Call>,
    listeners: Listeners,
    stop: CancellationToken,
) -> String {
    let mut unanswered = HashMap::new();
    loop {
        let message = tokio::select! {
            () = stop.cancelled() => break,
            Some(Call { tab, method, params, answer }) = queue.recv() => {
                let sent = connection.submit_command(method.into(), tab.clone().map(Into::into), params);
                unanswered.extend(sent.ok().map(|id| (id, (tab, answer))));
                continue;
            }
            message = connection.next() => match message {
                Some(Ok(message)) => Some(message),
                Some(Err(CdpError::InvalidMessage(text, _))) => serde_json::from_str(&well_formed(&text)).ok(),
                _ => break,
            },
        };
        match message {
            Some(Message::Response(response)) => {
                let result =
                    response.error.map_or(Ok(response.result.unwrap_or_default()), |error| Err(error.message.into()));
                unanswered.remove(&response.id).map(|(_, answer)| answer.send(result));
            }
            Some(Message::Event(event)) => {
                if event.method == "Target.detachedFromTarget" {
                    unanswered.retain(|_, (tab, _)| tab.as_deref() != event.params["sessionId"].as_str());
                }
                let sessions: Vec<_> = listeners.lock().iter().filter_map(Weak::upgrade).collect();
                if !sessions.iter().any(|session| session.hear(&event)) && event.method == "Target.attachedToTarget" {
                    // It is the operator's own tab.
                    let tab = event.params["sessionId"].as_str().map(|tab| tab.to_owned().into());
                    connection.submit_command("Runtime.runIfWaitingForDebugger".into(), tab, json!({})).ok();
                }
            }
            None => tracing::debug!("A message from Chromium could not be read."),
        }
    }
    drop((connection, queue, unanswered));
    match process {
        Some(process) => process.end().await,
        None => String::new(),
    }
}

/// A page's strings may hold half a surrogate pair, which Chromium passes on and our parser refuses.
fn well_formed(json: &str) -> String {
    static ESCAPE: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?i)\\\\|\\ud[89ab]..\\ud[c-f]..|(\\ud[89a-f]..)").expect("a valid pattern"));
    ESCAPE.replace_all(json, |found: &Captures<'_>| found.get(1).map_or(&found[0], |_| "\u{fffd}").to_owned()).into()
}
