//! What one client is told when tools, prompts or resources change, on any replica.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{
    PromptListChangedNotification, ResourceListChangedNotification, ResourceUpdatedNotification,
    ResourceUpdatedNotificationParam, ServerNotification, ToolListChangedNotification,
};
use tokio::sync::watch;

use crate::Gateway;

#[derive(Clone)]
pub struct Changes {
    gateway: Arc<Gateway>,
    tools: watch::Receiver<i64>,
    saved: watch::Receiver<i64>,
    /// The URIs that the client has subscribed to, each with a hash of what it gave last. Clones share them.
    followed: Arc<Mutex<HashMap<String, Option<u64>>>>,
}

impl Changes {
    pub fn from_now(gateway: Arc<Gateway>) -> Self {
        let (tools, saved) = (gateway.tools_revision.subscribe(), gateway.saved_revision.subscribe());
        Self { gateway, tools, saved, followed: Arc::default() }
    }

    /// For a client that may have missed anything.
    pub fn starting_with_all(gateway: Arc<Gateway>) -> Self {
        let mut changes = Self::from_now(gateway);
        changes.tools.mark_changed();
        changes.saved.mark_changed();
        changes
    }

    /// A copy with subscriptions of its own, which are acknowledged already. To read them now could miss a change, so
    /// the first change to anything reports them all.
    pub fn following(&self, uris: Vec<String>) -> Self {
        let followed = uris.into_iter().map(|uri| (uri, None)).collect();
        Self { followed: Arc::new(Mutex::new(followed)), ..self.clone() }
    }

    pub async fn follow(&self, uri: String) {
        let hash = self.hash_of(&uri).await;
        self.followed.lock().insert(uri, Some(hash));
    }

    pub fn unfollow(&self, uri: &str) {
        self.followed.lock().remove(uri);
    }

    /// One that cannot be read counts as absent.
    async fn hash_of(&self, uri: &str) -> u64 {
        let resource = self.gateway.find_resource(uri).await.ok().flatten();
        BuildHasherDefault::<DefaultHasher>::default().hash_one(resource)
    }

    /// Waits for a change. Gives `None` once the gateway stops.
    pub async fn next_notifications(&mut self) -> Option<Vec<ServerNotification>> {
        let is_about_tools = tokio::select! {
            changed = self.tools.changed() => changed.is_ok().then_some(true),
            changed = self.saved.changed() => changed.is_ok().then_some(false),
            () = self.gateway.stopping.cancelled() => None,
        };
        if is_about_tools? {
            return Some(vec![ToolListChangedNotification::default().into()]);
        }
        let mut notifications: Vec<ServerNotification> =
            vec![PromptListChangedNotification::default().into(), ResourceListChangedNotification::default().into()];
        let uris: Vec<String> = self.followed.lock().keys().cloned().collect();
        for uri in uris {
            let hash = self.hash_of(&uri).await;
            let before = self.followed.lock().get_mut(&uri).map(|last| last.replace(hash));
            if before.is_some_and(|before| before != Some(hash)) {
                notifications.push(ResourceUpdatedNotification::new(ResourceUpdatedNotificationParam::new(uri)).into());
            }
        }
        Some(notifications)
    }
}
