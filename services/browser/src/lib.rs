//! Drives Chromium for agents and tools. Each session's traffic goes through a proxy that applies its owner's grants.
//!
//! It must never reach Architect's database or keys, nor grant anything: a message holds all that its owner may do.

mod acting;
mod chromium;
mod elements;
mod emulation;
mod events;
mod gate;
mod input;
mod launch;
mod navigation;
mod passwords;
mod pictures;
mod pixels;
mod session;
mod sessions;
mod snapshot;
mod storage;
mod workspace;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use architect_api::browser::{EndSessions, Obstacle};
use architect_bus::{Bus, Delivery, Subscription};
use tokio_util::task::AbortOnDropHandle;

use crate::sessions::Sessions;

type Result<T> = std::result::Result<T, Obstacle>;

#[derive(Debug, Clone)]
pub struct Options {
    /// `None` if it was not found, which is reported when an action needs it.
    pub chromium: Option<PathBuf>,
    pub flags: Vec<String>,
    pub headed: bool,
    /// A Chromium on this machine to use, instead of starting one.
    pub cdp_url: Option<String>,
    /// Holds each owner's workspace.
    pub folder: PathBuf,
    pub max_sessions: usize,
    pub idle_after: Duration,
    /// This process's own services, beside those that each gateway names.
    pub own_services: Vec<(String, u16)>,
}

/// Answers on the bus until it is dropped.
pub struct Service {
    sessions: Arc<Sessions>,
    actions: Subscription,
    _endings: Subscription,
    _expiring: AbortOnDropHandle<()>,
}

impl Service {
    pub async fn start(options: Options, bus: Bus) -> std::result::Result<Self, architect_bus::Error> {
        let sessions = Arc::new(Sessions::new(options));
        let [for_actions, for_endings, for_expiry] = std::array::from_fn(|_| sessions.clone());
        let end = move |EndSessions { owner }| {
            let sessions = for_endings.clone();
            async move { sessions.end_where(|session| session.owner == owner).await }
        };
        Ok(Self {
            actions: bus.serve(None, Delivery::OneOf, move |act| for_actions.clone().act(act)).await?,
            _endings: bus.serve(None, Delivery::Everyone, end).await?,
            _expiring: AbortOnDropHandle::new(tokio::spawn(for_expiry.expire_idle())),
            sessions,
        })
    }

    /// Finishes the actions in hand, and saves the sessions that have a name.
    pub async fn finish(self) {
        self.actions.drain().await;
        self.sessions.end_where(|_| true).await;
        self.sessions.end_chromium_if_unused().await;
    }
}
