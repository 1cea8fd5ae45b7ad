//! Builds the services from the settings. This is the one place where the transport and the database are chosen.

use std::os::unix::fs::DirBuilderExt;
use std::time::Duration;

use anyhow::{Result, anyhow, bail};
use architect_api::sandbox::OffLimits;
use architect_bus::Bus;
use architect_gateway::{adopt_keys, has_sealed_values};
use architect_keys::Keyring;
use architect_store::{Error as StoreError, Location, Store};

use crate::settings::Settings;

pub async fn connect_bus(settings: &Settings) -> Result<Bus> {
    match &settings.nats_url {
        Some(url) => Bus::connect(url)
            .await
            .map_err(|error| anyhow!("{error}. Check ARCHITECT_NATS_URL, and that the server is up.")),
        None => Ok(Bus::in_process()),
    }
}

pub fn runner_options(settings: &Settings) -> architect_sandbox_runner::Options {
    architect_sandbox_runner::Options {
        nsjail: settings.nsjail.clone(),
        worker: settings.worker(),
        pool: settings.sandbox_pool,
        runs_per_jail: settings.sandbox_max_exec,
        memory_mb: settings.sandbox_memory_mb,
        own_paths: settings.own_paths(),
        own_services: settings.own_services(),
    }
}

pub fn browser_options(settings: &Settings) -> architect_browser::Options {
    architect_browser::Options { own_services: settings.own_services(), ..settings.browser.clone() }
}

pub fn gateway_options(settings: &Settings, takes_work: bool) -> architect_gateway::Options {
    architect_gateway::Options {
        oidc: settings.oidc.clone(),
        marketplaces: settings.marketplaces.clone(),
        public_url: settings.public_url.clone(),
        allowed_hosts: settings.allowed_hosts.clone(),
        dashboard_secret: settings.dashboard_secret.clone(),
        audit_max_rows: settings.audit_max_rows,
        run_retention: Duration::from_secs(settings.run_retention_days * 24 * 60 * 60),
        webhook_url: settings.webhook_url.clone(),
        reply_within: Duration::from_secs(settings.reply_within_seconds),
        stdio_persona: settings.persona.clone(),
        takes_work,
        checks_triggers: settings.nats_url.is_some(),
        executable: settings.executable.clone(),
        data_dir: settings.data_dir.clone(),
        off_limits: OffLimits { services: settings.own_services(), paths: settings.own_paths() },
    }
}

pub fn create_data_folder(settings: &Settings) -> Result<()> {
    let folder = &settings.data_dir;
    let created = std::fs::DirBuilder::new().recursive(true).mode(0o700).create(folder);
    created.map_err(|error| {
        anyhow!(
            "Cannot create the data folder {}: {error}. Set ARCHITECT_DATA_DIR to a writable one.",
            folder.display()
        )
    })
}

pub async fn open_store(settings: &Settings) -> Result<Store> {
    if matches!(settings.database, Location::Sqlite(_)) {
        create_data_folder(settings)?;
    }
    Store::open(&settings.database).await.map_err(|error| match (&error, &settings.database) {
        (StoreError::Database(_), Location::Postgres { .. }) => {
            anyhow!("{error}. Check ARCHITECT_DATABASE_URL, and that the server is up.")
        }
        (StoreError::Database(_) | StoreError::Migration(_), Location::Sqlite(file)) => {
            anyhow!("{}: {}", file.display(), error.with_remedy())
        }
        _ => anyhow!("{}", error.with_remedy()),
    })
}

/// Refuses another key than the one that sealed the stored secrets.
pub async fn open_keys(settings: &Settings, store: &Store) -> Result<Keyring> {
    // Read first: whoever stored a secret had written the key and its fingerprint before that.
    let (is_key_in_use, key_file) = (has_sealed_values(store).await?, settings.data_dir.join("master.key"));
    let advice =
        format!("Restore {} from your backup, or set ARCHITECT_MASTER_KEY to its content.", key_file.display());
    let keys = match &settings.master_key {
        Some(text) => Keyring::from_text(text).map_err(|error| anyhow!("ARCHITECT_MASTER_KEY: {error}"))?,
        None if is_key_in_use && !key_file.exists() => {
            bail!("The database holds secrets, but their key is missing. {advice}")
        }
        None => {
            create_data_folder(settings)?;
            Keyring::read_or_create(&key_file).map_err(|error| anyhow!("{}: {error}", key_file.display()))?
        }
    };
    if !adopt_keys(store, &keys).await? {
        bail!("This is not the key with which the stored secrets were encrypted. {advice}");
    }
    Ok(keys)
}
