//! Whose session is whose, how many there may be, and when they end.

use std::sync::Arc;
use std::time::{Duration, Instant};

use architect_api::actions::browser::Command;
use architect_api::browser::Act;
use architect_egress::{Egress, OwnService};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use tokio::time::timeout;

use crate::chromium::Chromium;
use crate::gate::{Gate, Rules, parse_address};
use crate::session::Session;
use crate::workspace::Workspace;
use crate::{Options, Result};

const SESSIONS_PER_OWNER: usize = 4;
const START_PATIENCE: Duration = Duration::from_secs(60);
const ENDING_PATIENCE: Duration = Duration::from_secs(5);

pub struct Sessions {
    options: Options,
    egress: Arc<Egress>,
    open: Mutex<Open>,
}

#[derive(Default)]
struct Open {
    /// It runs only while there are sessions.
    chromium: Option<Arc<Chromium>>,
    sessions: Vec<Arc<Session>>,
}

impl Sessions {
    pub fn new(options: Options) -> Self {
        Self { options, egress: Arc::new(Egress::new(architect_egress::system_resolver())), open: Mutex::default() }
    }

    pub async fn act(
        self: Arc<Self>,
        Act { owner, workspace, session: options, command, grants, secret, own_services }: Act,
    ) -> Result<Value> {
        let name = options.session.clone().unwrap_or_else(|| "default".into());
        let is_it = |session: &Session| session.owner == owner && session.name == name;
        // Its pages may still hold connections to a site that is no longer granted.
        self.end_where(|session| {
            !session.chromium.is_alive()
                || (session.owner == owner
                    && session.gate.rules.lock().grants.0.iter().any(|had| !grants.0.contains(had)))
        })
        .await;
        match &command {
            Command::Close {} => {
                self.end_where(is_it).await;
                return Ok(json!({ "closed": true }));
            }
            Command::ListSessions {} => {
                let open = self.open.lock().await;
                return Ok(json!({
                    "sessions": open.sessions.iter().filter(|session| session.owner == owner).map(|session| &session.name).collect::<Vec<_>>(),
                }));
            }
            Command::ListStates {} => return Workspace::open(&self.options.folder, &workspace)?.list(),
            Command::ClearStates { name, all } => {
                return Workspace::open(&self.options.folder, &workspace)?
                    .clear_states(name.as_deref(), *all == Some(true));
            }
            _ => {}
        }

        let existing = self.open.lock().await.sessions.iter().find(|session| is_it(session)).cloned();
        let narrowed_to =
            options.allowed_domains.clone().or_else(|| existing.as_ref()?.gate.rules.lock().narrowed_to.clone());
        let own_services = own_services
            .into_iter()
            .chain(self.options.own_services.clone())
            .map(|(host, port)| OwnService { host, port });
        let rules = Rules { grants, narrowed_to, own_services: own_services.collect() };
        let (addresses, sites) = match &command {
            Command::Open { url, also, .. } => (vec![url], also.as_deref().unwrap_or_default()),
            Command::NewTab { url } => (url.iter().collect(), &[][..]),
            Command::DiffUrl { url1, url2, .. } => (vec![url1, url2], &[][..]),
            _ => Default::default(),
        };
        rules
            .check(
                &self.egress,
                &addresses.into_iter().map(|url| parse_address(url)).collect::<Result<Vec<_>>>()?,
                sites,
            )
            .await?;

        let session = match existing {
            Some(session) => session,
            None => timeout(START_PATIENCE, self.start(owner, name, &workspace))
                .await
                .map_err(|_| "Chromium did not start in time.")??,
        };
        let mut last_used = session.turn.lock().await;
        *session.gate.rules.lock() = rules;
        let outcome = session.act(options, command, secret).await;
        *last_used = Instant::now();
        outcome
    }

    async fn start(&self, owner: String, name: String, workspace: &str) -> Result<Arc<Session>> {
        let mut open = self.open.lock().await;
        let own: Vec<_> = open.sessions.iter().filter(|session| session.owner == owner).collect();
        if let Some(started) = own.iter().find(|session| session.name == name) {
            return Ok(Arc::clone(started));
        }
        if own.len() >= SESSIONS_PER_OWNER {
            return Err(format!(
                "You have {SESSIONS_PER_OWNER} browser sessions, which is the limit. End one with browser_close."
            )
            .into());
        }
        if open.sessions.len() >= self.options.max_sessions {
            return Err(format!(
                "The browser has {} sessions, which is the limit. Try again later, or raise \
                 ARCHITECT_BROWSER_SESSIONS.",
                open.sessions.len()
            )
            .into());
        }
        let workspace = Workspace::open(&self.options.folder, workspace)?;
        let chromium = match open.chromium.clone().filter(|chromium| chromium.is_alive()) {
            Some(chromium) => chromium,
            None => open.chromium.insert(Arc::new(Chromium::start(&self.options).await?)).clone(),
        };
        let gate = Gate { egress: self.egress.clone(), rules: Default::default(), refusals: Default::default() };
        let session = Session::start(chromium, owner, name, gate, workspace).await?;
        open.sessions.push(session.clone());
        Ok(session)
    }

    pub async fn end_where(&self, is_over: impl Fn(&Session) -> bool) {
        let mut open = self.open.lock().await;
        let ended: Vec<_> = open.sessions.extract_if(.., |session| is_over(session)).collect();
        for session in ended {
            session.gate.rules.lock().grants.0.clear();
            let saved_as = session.state.lock().saved_as.clone();
            if let Some(name) = saved_as
                && !matches!(timeout(ENDING_PATIENCE, session.save_state(&name)).await, Ok(Ok(_)))
            {
                tracing::warn!("The browser session '{name}' was not saved.");
            }
            timeout(ENDING_PATIENCE, session.call_on_context("Target.disposeBrowserContext", json!({}))).await.ok();
        }
    }

    /// Also ends Chromium, once it has been without a session for a while.
    pub async fn expire_idle(self: Arc<Self>) {
        let idle_after = self.options.idle_after;
        loop {
            let was_unused = self.open.lock().await.sessions.is_empty();
            tokio::time::sleep(idle_after / 10).await;
            self.end_where(|session| session.turn.try_lock().is_ok_and(|last_used| last_used.elapsed() >= idle_after))
                .await;
            if was_unused {
                self.end_chromium_if_unused().await;
            }
        }
    }

    pub async fn end_chromium_if_unused(&self) {
        let mut open = self.open.lock().await;
        if open.sessions.is_empty()
            && let Some(chromium) = open.chromium.take().and_then(Arc::into_inner)
        {
            chromium.end().await;
        }
    }
}
