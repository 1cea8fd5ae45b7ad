//! One browser context: its tabs, and what is known of them.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};
use serde_json::{Value, json};
use tokio::net::TcpListener;
use tokio_util::task::AbortOnDropHandle;

use crate::Result;
use crate::chromium::Chromium;
use crate::gate::Gate;
use crate::workspace::Workspace;

const POLL: Duration = Duration::from_millis(10);
const CONNECTIONS_AT_ONCE: usize = 256;

pub struct Session {
    pub owner: String,
    pub name: String,
    pub context_id: String,
    pub chromium: Arc<Chromium>,
    pub gate: Arc<Gate>,
    pub workspace: Workspace,
    pub state: Mutex<State>,
    /// Held during an action, so that they come one at a time. It has the time at which the last one ended.
    pub turn: tokio::sync::Mutex<Instant>,
    _proxy: AbortOnDropHandle<()>,
}

#[derive(Default)]
pub struct State {
    pub tabs: Vec<Tab>,
    /// The channel of the tab that actions go to.
    pub current: String,
    /// Commands that every tab gets, by method.
    pub overrides: BTreeMap<&'static str, Value>,
    pub routes: Vec<Route>,
    pub credentials: Option<(String, String)>,
    pub console: VecDeque<Value>,
    pub errors: VecDeque<Value>,
    /// Each with Chromium's id for it.
    pub requests: VecDeque<(String, Value)>,
    /// The names of those that are going, by id.
    pub downloading: HashMap<String, String>,
    /// Since the last action.
    pub downloaded: Vec<String>,
    pub trace: Option<Trace>,
    /// By origin. It is saved again even if no tab is open there.
    pub loaded_storage: BTreeMap<String, Value>,
    /// The name under which it is saved when it ends.
    pub saved_as: Option<String>,
    /// Its owner has had a way to plant code in a page, which could read a password.
    pub is_tampered_with: bool,
    pub has_sent_secret: bool,
}

impl State {
    pub fn current_tab(&self) -> Option<&Tab> {
        self.tabs.iter().find(|tab| tab.channel == self.current)
    }

    pub fn open_dialog(&self) -> Option<Value> {
        self.current_tab()?.dialog.clone()
    }
}

pub struct Route {
    pub pattern: String,
    pub answer: RouteAnswer,
}

pub enum RouteAnswer {
    Pass,
    Abort,
    Body(String),
}

pub struct Trace {
    pub tab: String,
    pub path: Option<String>,
    /// Set once Chromium has it ready.
    pub stream: Option<String>,
}

#[derive(Default)]
pub struct Tab {
    /// Also the id of its main frame.
    pub target: String,
    /// Chromium's id for our attachment to it.
    pub channel: String,
    /// The iframe that actions go to, if any.
    pub frame: Option<String>,
    /// For each frame, the context in which the page's own scripts run.
    pub page_worlds: HashMap<String, i64>,
    pub dialog: Option<Value>,
    pub loading: Loading,
    /// The address last asked for as its document, until an action has looked at how that went.
    pub asked_for: Option<String>,
    pub status: Option<u64>,
    pub in_flight: HashSet<String>,
    pub last_traffic: Option<Instant>,
    pub challenged: HashSet<String>,
    pub holds_secret: bool,
    /// The nodes of this document that have refs, which count on from `refs_before`.
    pub refs: Vec<i64>,
    pub refs_before: usize,
    pub last_snapshot: Option<String>,
    pub mouse: Mouse,
    pub modifiers: u8,
}

#[derive(Default, Clone, Copy, PartialEq)]
pub enum Loading {
    #[default]
    Done,
    /// The page has asked to go elsewhere, and may yet not.
    Requested(Instant),
    Started,
    Parsed,
}

#[derive(Default, Clone, Copy)]
pub struct Mouse {
    pub x: f64,
    pub y: f64,
    pub held: Option<architect_api::actions::browser::MouseButton>,
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Session {
    pub async fn start(
        chromium: Arc<Chromium>,
        owner: String,
        name: String,
        gate: Gate,
        workspace: Workspace,
    ) -> Result<Arc<Self>> {
        let (listener, gate) = (TcpListener::bind("127.0.0.1:0").await?, Arc::new(gate));
        let context = json!({
            "proxyServer": format!("http://{}", listener.local_addr()?),
            "proxyBypassList": "<-loopback>",
            "disposeOnDetach": true,
        });
        let context_id =
            text(&chromium.call(None, "Target.createBrowserContext", context).await?["browserContextId"]).to_owned();
        let downloads = json!({
            "behavior": "allow",
            "browserContextId": context_id,
            "downloadPath": workspace.downloads(),
            "eventsEnabled": true,
        });
        chromium.call(None, "Browser.setDownloadBehavior", downloads).await?;
        let policy = gate.clone();
        let _proxy = AbortOnDropHandle::new(tokio::spawn(async move {
            architect_egress::proxy::serve(listener, &*policy, CONNECTIONS_AT_ONCE).await
        }));
        let session = Arc::new(Self {
            owner,
            name,
            context_id,
            chromium,
            gate,
            workspace,
            state: Mutex::default(),
            turn: Instant::now().into(),
            _proxy,
        });
        session.chromium.listen(&session);
        session.set_viewport(1280, 720).await?;
        Ok(session)
    }

    /// The current tab. Hold it only between awaits.
    pub fn tab(&self) -> Result<MappedMutexGuard<'_, Tab>> {
        let tab = MutexGuard::try_map(self.state.lock(), |State { tabs, current, .. }| {
            tabs.iter_mut().find(|tab| tab.channel == *current)
        });
        Ok(tab.map_err(|_| "The tab has closed. See browser_tab_list.")?)
    }

    /// A command to the current tab.
    pub async fn call(&self, method: &'static str, params: Value) -> Result<Value> {
        let channel = self.tab()?.channel.clone();
        self.chromium.call(Some(&channel), method, params).await
    }

    /// A command to the browser, about this context.
    pub async fn call_on_context(&self, method: &'static str, mut params: Value) -> Result<Value> {
        params["browserContextId"] = self.context_id.clone().into();
        self.chromium.call(None, method, params).await
    }

    /// Waits for something that an event brings about. The action's own deadline bounds it.
    pub async fn until<T>(&self, look: impl Fn(&mut State) -> Option<T>) -> T {
        loop {
            if let Some(found) = look(&mut self.state.lock()) {
                return found;
            }
            tokio::time::sleep(POLL).await;
        }
    }
}
