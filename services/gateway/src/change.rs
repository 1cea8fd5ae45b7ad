//! A transaction that changes something, with its entry in the audit log.

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use architect_api::Result;
use architect_model::time::Timestamp;
use architect_store::audit::AuditRow;
use architect_store::entries::Sealed;
use architect_store::{Queries, Revision};
use serde_json::Value;
use tokio::sync::watch;

use crate::dispatch::Context;
use crate::housekeeping::note_revision;
use crate::vault::{Contents, key_in_use};

/// While one is open, query only through it: other queries could wait for the connection that it holds.
pub struct Change<'a> {
    queries: Queries,
    context: &'a Context,
    secrets: Arc<Contents>,
    /// What clients hear of once it is committed.
    news: Option<(Revision, &'a watch::Sender<i64>)>,
}

impl Deref for Change<'_> {
    type Target = Queries;

    fn deref(&self) -> &Queries {
        &self.queries
    }
}

impl DerefMut for Change<'_> {
    fn deref_mut(&mut self) -> &mut Queries {
        &mut self.queries
    }
}

impl Context {
    pub async fn begin(&self) -> Result<Change<'_>> {
        let secrets = self.vault.current().await?;
        Ok(Change { queries: self.store.begin().await?, context: self, secrets, news: None })
    }

    /// Such changes happen one at a time, across all replicas.
    pub async fn begin_on_tools(&self) -> Result<Change<'_>> {
        self.begin_on(Revision::Tools, &self.tools_revision).await
    }

    pub(crate) async fn begin_on<'a>(
        &'a self,
        subject: Revision,
        last_seen: &'a watch::Sender<i64>,
    ) -> Result<Change<'a>> {
        let mut change = Change { news: Some((subject, last_seen)), ..self.begin().await? };
        change.advance(subject).await?;
        Ok(change)
    }
}

impl Change<'_> {
    pub async fn audit(&mut self, action: &str, tool_name: Option<&str>, mut details: Value) -> Result<()> {
        self.secrets.redactor.json(&mut details);
        let actor = self.context.actor.name.clone();
        let entry = AuditRow {
            at: Timestamp::now(),
            actor,
            action: action.into(),
            tool_name: tool_name.map(Into::into),
            details,
        };
        Ok(self.queries.append_audit(&entry, self.context.options.audit_max_rows).await?)
    }

    /// No rotation can come between this and the commit, so the value is never left under an old key.
    pub async fn seal(&mut self, label: &str, value: &str) -> Result<Vec<u8>> {
        self.advance(Revision::Secrets).await?;
        Ok(key_in_use(&mut self.queries, &self.context.vault.keys).await?.seal(label, value.as_bytes()))
    }

    pub async fn seal_own(&mut self, label: &str, value: &str) -> Result<Sealed> {
        Ok(Sealed { label: label.into(), bytes: self.seal(label, value).await? })
    }

    pub fn holds_a_secret(&self, text: &str) -> bool {
        self.secrets.redactor.text(text) != text
    }

    /// Free text from a user, made fit to be stored.
    pub fn clean(&self, text: Option<&str>) -> Option<String> {
        text.map(str::trim)
            .filter(|text| !text.is_empty())
            .map(|text| architect_model::shorten(&self.secrets.redactor.text(text), 4096))
    }

    pub async fn commit(mut self) -> Result<()> {
        let news = match self.news {
            Some((subject, last_seen)) => Some((last_seen, self.queries.revision(subject).await?)),
            None => None,
        };
        self.queries.commit().await?;
        news.into_iter().for_each(|(last_seen, revision)| note_revision(last_seen, revision));
        Ok(())
    }

    pub async fn commit_as(mut self, action: &str, tool_name: Option<&str>, details: Value) -> Result<()> {
        self.audit(action, tool_name, details).await?;
        self.commit().await
    }
}
