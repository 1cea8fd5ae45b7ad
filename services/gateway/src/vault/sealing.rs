//! Which master key seals the stored values, and moving them all to another.

use architect_api::{Error, Result};
use architect_keys::{Keyring, MasterKey};
use architect_store::entries::{Key, Sealed, StoredWebhook};
use architect_store::secrets::{McpServerRow, mcp_server_label, secret_label};
use architect_store::{Queries, Revision, Store};

/// Says which key sealed the stored values, so that no other seals the next.
const FINGERPRINT_SETTING: &str = "master_key_fingerprint";

pub async fn has_sealed_values(store: &Store) -> Result<bool> {
    let mut queries = store.read();
    Ok(!queries.list_secrets().await?.is_empty()
        || !queries.list_mcp_servers().await?.is_empty()
        || !queries.count_entries::<Sealed>().await?.is_empty()
        || queries.list_entries::<StoredWebhook>(None).await?.iter().any(|stored| stored.sealed_secret.is_some()))
}

pub async fn key_in_use(queries: &mut Queries, keys: &Keyring) -> Result<MasterKey> {
    keys.with_fingerprint(&queries.setting(FINGERPRINT_SETTING).await?.unwrap_or_default()).ok_or_else(|| {
        Error::unavailable(
            "The master key has been rotated, and this process lacks the new one. Restart it with that key.",
        )
    })
}

/// Whether `keys` open the stored values. While there are none, any key is taken into use.
pub async fn adopt_keys(store: &Store, keys: &Keyring) -> Result<bool> {
    let fingerprint = store.read().setting(FINGERPRINT_SETTING).await?.unwrap_or_default();
    if keys.with_fingerprint(&fingerprint).is_some() || has_sealed_values(store).await? {
        return Ok(key_in_use(&mut store.read(), keys).await.is_ok());
    }
    let mut queries = store.begin().await?;
    queries.set_setting(FINGERPRINT_SETTING, keys.newest().fingerprint()).await?;
    queries.commit().await?;
    Ok(true)
}

/// Seals every stored value under `new`, and counts them. Fails if any does not open with `old`.
pub async fn reseal_all(queries: &mut Queries, old: &Keyring, new: &MasterKey) -> Result<usize> {
    queries.advance(Revision::Secrets).await?;
    let mut count = 0;
    let mut reseal = |label: &str, sealed: &[u8]| {
        count += 1;
        let value = old.open(label, sealed).map_err(|_| {
            Error::conflict(format!("{label} does not decrypt with the master key, so nothing was changed."))
        });
        value.map(|value| new.seal(label, &value))
    };
    for row in queries.list_secrets().await? {
        queries.reseal_secret(&row.name, &reseal(&secret_label(&row.name), &row.sealed)?).await?;
    }
    for row in queries.list_mcp_servers().await? {
        queries
            .save_mcp_server(&McpServerRow { sealed: reseal(&mcp_server_label(&row.name), &row.sealed)?, ..row })
            .await?;
    }
    for Sealed { label, bytes } in queries.list_entries(None).await? {
        queries
            .put_entry(Key::named(&label), &Sealed { bytes: reseal(&label, &bytes)?, label: label.clone() }, None)
            .await?;
    }
    for listed in queries.list_entries::<StoredWebhook>(None).await? {
        let Some(mut stored) = queries.lock_entry::<StoredWebhook>(listed.key()).await? else { continue };
        stored.sealed_secret = stored.sealed_secret.map(|sealed| reseal(&stored.webhook.id, &sealed)).transpose()?;
        queries.put_entry(listed.key(), &stored, None).await?;
    }
    queries.set_setting(FINGERPRINT_SETTING, new.fingerprint()).await?;
    Ok(count)
}
