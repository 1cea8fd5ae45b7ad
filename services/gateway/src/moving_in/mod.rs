//! `import-data`: brings in a data folder of the original. What exists here stays as it is, so it can be run again.

mod saved;
mod tools;

use std::path::Path;

use architect_api::actions::secrets::SetSecret;
use architect_api::{Error, ErrorCode, Result};
use architect_exports::SigningKey;
use architect_model::actor::Actor;
use architect_model::shorten;
use architect_store::original::OriginalDatabase;
use serde_json::Value;

use crate::dispatch::Context;

/// What the audit log calls it.
const ACTOR: &str = "import-data";

/// What became of one thing.
pub struct Line {
    pub subject: String,
    pub fate: Fate,
    pub remark: String,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Imported,
    Skipped,
}

struct Move<'a> {
    context: Context,
    database: OriginalDatabase,
    report: &'a mut dyn FnMut(Line),
}

fn text<'a>(row: &'a Value, column: &str) -> &'a str {
    row[column].as_str().unwrap_or_default()
}

/// A column that holds JSON, or is NULL.
fn json_in(row: &Value, column: &str) -> Result<Value> {
    let parsed = row[column].as_str().map_or(Ok(Value::Null), serde_json::from_str);
    parsed.map_err(|error| Error::invalid(format!("Its {column} is not valid JSON: {error}.")))
}

fn exists() -> Error {
    Error::conflict("It is here already.")
}

impl Context {
    pub async fn import_original(&self, folder: &Path, report: &mut dyn FnMut(Line)) -> Result<()> {
        let file =
            [folder.join("architect.db"), folder.join("data/architect.db")].into_iter().find(|file| file.is_file());
        let file = file.ok_or_else(|| {
            Error::invalid(format!("{} has no architect.db. Give the original's data folder.", folder.display()))
        })?;
        let unreadable =
            |error| Error::invalid(format!("{} cannot be read as the original's database. {error}", file.display()));
        let database = OriginalDatabase::open(&file).await.map_err(unreadable)?;
        if !database.has_table("permissions").await.map_err(unreadable)? {
            return Err(Error::invalid(format!(
                "{} holds none of the original's tables. Its rows are often all in architect.db-wal, so copy the \
                 whole folder.",
                file.display()
            )));
        }
        let context = self.gateway.context(Actor::new(ACTOR, self.actor.role));
        let mut moving = Move { context, database, report };
        moving.secrets(&file).await?;
        moving.signing_key(&file.with_file_name(".signing.key")).await?;
        moving.tools().await?;
        moving.saved_things().await?;
        for (table, subject) in [("execution_stats", "statistics"), ("audit_log", "the audit log")] {
            if moving.database.has_table(table).await? {
                moving.note(subject, "", Err(Error::invalid("The original's history stays in its folder.")))?;
            }
        }
        Ok(())
    }
}

impl Move<'_> {
    /// One thing that cannot be imported stops no other. A database or a jail that is down stops all.
    fn note(&mut self, kind: &str, name: &str, outcome: Result<String>) -> Result<()> {
        let (fate, remark) = match outcome {
            Ok(remark) => (Fate::Imported, remark),
            Err(error) if error.code == ErrorCode::Unavailable => return Err(error),
            Err(error) => (Fate::Skipped, error.message),
        };
        (self.report)(Line { subject: format!("{kind} {}", shorten(name, 120)).trim_end().into(), fate, remark });
        Ok(())
    }

    async fn secrets(&mut self, database_file: &Path) -> Result<()> {
        // Older releases kept the key with their code.
        let places = [".secrets.key", "../dist/.secrets.key"].map(|name| database_file.with_file_name(name));
        let keys: Vec<_> = places.iter().filter_map(|file| std::fs::read_to_string(file).ok()).collect();
        for row in self.database.rows("secrets").await? {
            let name = text(&row, "name");
            let imported = async {
                if self.context.store.read().find_secret(name).await?.is_some() {
                    return Err(exists());
                }
                let value = keys.iter().find_map(|key| {
                    architect_keys::original::open_secret(key, text(&row, "iv"), text(&row, "encrypted_value"))
                });
                let problem = if keys.is_empty() {
                    "The folder has no readable .secrets.key."
                } else {
                    "It does not decrypt with this .secrets.key."
                };
                let value = value
                    .ok_or_else(|| Error::invalid(format!("{problem} Put the right key there and run this again.")))?;
                self.context.perform(SetSecret { name: name.into(), value }).await.map(|_| String::new())
            };
            self.note("secret", name, imported.await)?;
        }
        Ok(())
    }

    async fn signing_key(&mut self, file: &Path) -> Result<()> {
        let imported = async {
            let pem = std::fs::read_to_string(file)
                .map_err(|error| Error::invalid(format!("{}: {error}.", file.display())))?;
            let fingerprint = SigningKey::from_pem(&pem).map_err(Error::invalid)?.fingerprint();
            match self.context.offer_signing_key(&pem).await? {
                true => Ok(fingerprint),
                false if self.context.signing_key().await?.fingerprint() == fingerprint => Err(exists()),
                false => Err(Error::conflict(format!(
                    "This installation has signed with a key of its own. To trust the old one, use trust_signer \
                     with {fingerprint}."
                ))),
            }
        };
        if file.exists() { self.note("signing key", "", imported.await) } else { Ok(()) }
    }
}
