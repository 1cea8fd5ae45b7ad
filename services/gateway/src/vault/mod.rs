//! The stored secrets in the clear, and the redactor that is built from them.

mod sealing;

use std::collections::BTreeMap;
use std::sync::Arc;

use architect_api::{Error, Result};
use architect_keys::Keyring;
use architect_model::mcp_server::McpServer;
use architect_model::redact::Redactor;
use architect_store::entries::{Key, Sealed};
use architect_store::secrets::{mcp_server_label, secret_label};
use architect_store::{Revision, Store};
use tokio::sync::Mutex;
use url::Url;

pub use sealing::{adopt_keys, has_sealed_values, key_in_use, reseal_all};

pub struct Vault {
    store: Store,
    pub keys: Keyring,
    contents: Mutex<Arc<Contents>>,
}

#[derive(Default)]
pub struct Contents {
    revision: i64,
    pub secrets: BTreeMap<String, String>,
    pub mcp_servers: BTreeMap<String, McpServer>,
    pub redactor: Arc<Redactor>,
}

impl Vault {
    pub fn new(store: Store, keys: Keyring) -> Self {
        Self { store, keys, contents: Mutex::default() }
    }

    /// A credential of Architect's own.
    pub async fn open_own(&self, label: &str) -> Result<Option<String>> {
        let Some(Sealed { bytes, .. }) = self.store.read().find_entry(Key::named(label)).await? else {
            return Ok(None);
        };
        String::from_utf8(self.keys.open(label, &bytes).map_err(Error::unavailable)?)
            .map(Some)
            .map_err(Error::unavailable)
    }

    pub async fn current(&self) -> Result<Arc<Contents>> {
        self.at_least(self.store.read().revision(Revision::Secrets).await?).await
    }

    /// The current contents or, if the database cannot be read, the last that were seen.
    pub async fn latest(&self) -> Arc<Contents> {
        match self.current().await {
            Ok(contents) => contents,
            Err(_) => self.contents.lock().await.clone(),
        }
    }

    pub async fn at_least(&self, revision: i64) -> Result<Arc<Contents>> {
        let mut contents = self.contents.lock().await;
        if contents.revision < revision {
            *contents = Arc::new(self.load(revision, &contents).await?);
        }
        Ok(contents.clone())
    }

    async fn load(&self, revision: i64, before: &Contents) -> Result<Contents> {
        let open = |label: String, sealed: &[u8]| {
            self.keys.open(&label, sealed).inspect_err(|error| tracing::error!("{label}: {error}")).ok()
        };
        let secrets = self.store.read().list_secrets().await?.into_iter().filter_map(|row| {
            let value = String::from_utf8(open(secret_label(&row.name), &row.sealed)?).ok()?;
            Some((row.name, value))
        });
        let secrets: BTreeMap<_, _> = secrets.collect();
        let mcp_servers = self.store.read().list_mcp_servers().await?.into_iter().filter_map(|row| {
            let server: McpServer = serde_json::from_slice(&open(mcp_server_label(&row.name), &row.sealed)?).ok()?;
            Some((row.name, server))
        });
        let mcp_servers: BTreeMap<_, _> = mcp_servers.collect();
        let of_servers =
            mcp_servers.iter().flat_map(|(name, server)| server.credentials().map(|value| (name.as_str(), value)));
        let redactor = before
            .redactor
            .changed_to(secrets.iter().map(|(name, value)| (name.as_str(), value.as_str())).chain(of_servers));
        Ok(Contents { revision, secrets, mcp_servers, redactor: redactor.into() })
    }
}

impl Contents {
    /// Where a connection leads, without its password. This is what a person approves.
    pub fn sql_target(&self, connection: &str) -> String {
        let Some(value) = self.secrets.get(connection) else { return "not set".into() };
        let is_database = |url: &Url| ["postgres", "postgresql", "mysql", "mariadb", "sqlite"].contains(&url.scheme());
        let Some(mut url) = Url::parse(value.trim()).ok().filter(is_database) else {
            return "not a database URL".into();
        };
        url.set_password(None).ok();
        let options: Vec<_> = url.query_pairs().into_owned().filter(|(name, _)| name != "password").collect();
        url.set_query(None);
        if !options.is_empty() {
            url.query_pairs_mut().extend_pairs(options);
        }
        url.into()
    }
}
