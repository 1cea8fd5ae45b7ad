//! What an operator does to the data as a whole, while servers run: back it up, restore it, and change its key.

use std::path::{Path, PathBuf};

use architect_api::{Error, Result};
use architect_keys::Keyring;
use architect_model::time::Timestamp;
use architect_store::copy::Backup;
use architect_store::{Error as StoreError, Revision, Trouble};
use serde_json::json;

use crate::dispatch::Context;
use crate::vault::{key_in_use, reseal_all};

fn file_error(path: &Path) -> impl Fn(std::io::Error) -> Error {
    move |error| Error::invalid(format!("{}: {error}.", path.display()))
}

impl Context {
    /// Says what the operator should know of the file.
    pub async fn back_up(&self, file: &Path) -> Result<&'static str> {
        let file = std::path::absolute(file).map_err(file_error(file))?;
        if file.symlink_metadata().is_ok() {
            return Err(Error::conflict(format!(
                "{} exists, and a backup never overwrites. Choose another name.",
                file.display()
            )));
        }
        if !self.store.read().has_content().await? {
            let folder = self.options.data_dir.display();
            return Err(Error::invalid(format!(
                "There is nothing to back up. Check ARCHITECT_DATABASE_URL, and that {folder} is the data folder."
            )));
        }
        let folder = file.parent().unwrap_or(&file);
        let scratch = tempfile::tempdir_in(folder).map_err(file_error(folder))?;
        let (unfinished, mut snapshot) = (scratch.path().join("backup.db"), self.store.snapshot().await?);
        // An operator who keeps the key away from the data wants it away from backups too.
        let key = self.vault.keys.is_in_file().then_some(key_in_use(&mut snapshot, &self.vault.keys).await?.to_hex());
        Backup::open(&unfinished).await?.fill(&mut snapshot, key.as_deref()).await?;
        std::fs::rename(unfinished, &file)
            .and_then(|()| std::fs::File::open(folder)?.sync_all())
            .map_err(file_error(&file))?;
        Ok(match key {
            Some(_) => "It holds the master key, so keep it as safe as your secrets.",
            None => "It does not hold ARCHITECT_MASTER_KEY, which restoring it needs.",
        })
    }

    /// `copy` is written to.
    pub async fn restore(&self, copy: &Path, replace: bool) -> Result<String> {
        let not_a_backup = |cause: &str| {
            Error::invalid(
                format!("This is not a whole backup from `architect backup`, so nothing was changed. {cause}").trim(),
            )
        };
        let backup = Backup::open(copy).await.map_err(|error| match (&error, error.trouble()) {
            (StoreError::NewerRelease, _) | (_, Some(Trouble::DiskFull)) => Error::from(error),
            _ => not_a_backup(&error.to_string()),
        })?;
        let label = backup.label().await.ok().flatten().ok_or_else(|| not_a_backup(""))?;
        let its_keys = label
            .master_key
            .map_or(Ok(self.vault.keys.clone()), |key| Keyring::from_text(&key))
            .map_err(Error::invalid)?;

        let mut saved = None::<PathBuf>;
        if self.store.read().has_content().await? {
            if !replace {
                return Err(Error::conflict(
                    "This installation has data of its own. To replace that with the backup, add --replace.",
                ));
            }
            self.back_up(saved.insert(self.options.data_dir.join(format!("before-restore-{}.db", Timestamp::now().0))))
                .await?;
        }
        let mut queries = backup.begin_restore(&self.store).await?;
        let our_key = key_in_use(&mut queries, &self.vault.keys).await?;
        backup.restore_into(&mut queries).await?;
        reseal_all(&mut queries, &its_keys, &our_key).await.map_err(|error| {
            Error::conflict(format!(
                "{error} Set ARCHITECT_MASTER_KEY to the backup's key, after any of your own and a comma."
            ))
        })?;
        queries.commit().await?;
        self.begin().await?.commit_as("backup_restored", None, json!({ "taken_at": label.taken_at })).await?;
        let earlier = saved.map(|saved| format!(" What was here before is in {}.", saved.display()));
        Ok(format!("Restored the backup of {}.{}", label.taken_at, earlier.unwrap_or_default()))
    }

    /// The new key is on disk before anything is sealed with it, and the old one stays until nothing is.
    pub async fn rotate_master_key(&self) -> Result<String> {
        let (keys, lock_path) = (&self.vault.keys, self.options.data_dir.join("rotation.lock"));
        let lock = || std::fs::File::create(&lock_path).and_then(|file| file.lock().map(|()| file));
        let _alone = keys.is_in_file().then(lock).transpose().map_err(file_error(&lock_path))?;
        keys.add_new_key().map_err(Error::unavailable)?;
        let mut change = self.begin().await?;
        change.advance(Revision::Secrets).await?;
        if key_in_use(&mut change, keys).await?.fingerprint() == keys.newest().fingerprint() {
            return Err(Error::invalid(
                "The first key of ARCHITECT_MASTER_KEY is in use already. Set it to NEW,OLD on every replica, and \
                 run this again. Make NEW with: openssl rand -hex 32",
            ));
        }
        let count = reseal_all(&mut change, keys, &keys.newest()).await?;
        change.commit_as("master_key_rotated", None, json!({ "values": count })).await?;
        keys.drop_older_keys().map_err(Error::unavailable)?;
        let next = if keys.is_in_file() {
            "The old one is gone from master.key."
        } else {
            "Now remove the old one from ARCHITECT_MASTER_KEY."
        };
        Ok(format!("Stored values sealed with the new key: {count}. {next}"))
    }
}
