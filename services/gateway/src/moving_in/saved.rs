//! The original's automation, and the small things that it saved by name.

use architect_api::actions::composition::{CreateAlias, CreatePipeline};
use architect_api::actions::saved::{CreatePersona, CreatePrompt, CreateResource, SetMemory};
use architect_api::catalog::Action;
use architect_api::{Error, Result, arguments};
use architect_model::automation::{Missed, Overlap, Runnable, Schedule};
use architect_model::pipeline::Pipeline;
use architect_model::saved::{Alias, Memory, Persona, Prompt, Resource};
use architect_model::time::Timestamp;
use architect_store::entries::{Key, LocalEntry, Stored, StoredWebhook};
use serde_json::{Value, json};

use super::{Move, exists, json_in, text};
use crate::actions::{schedules, webhooks};

fn time_in(row: &Value, column: &str) -> Option<Timestamp> {
    serde_json::from_value(row[column].clone()).ok()
}

impl Move<'_> {
    pub(super) async fn saved_things(&mut self) -> Result<()> {
        self.by_action::<Pipeline, CreatePipeline>("pipelines", "name", &["steps"]).await?;
        self.by_action::<Alias, CreateAlias>("aliases", "alias", &["preset_params"]).await?;
        self.by_action::<Persona, CreatePersona>("personas", "name", &["tools"]).await?;
        self.by_action::<Resource, CreateResource>("resources", "uri", &[]).await?;
        self.by_action::<Prompt, CreatePrompt>("prompts", "name", &["arguments"]).await?;
        // The original added one of these at each shutdown.
        let is_junk = |row: &Value| row["key"] == "sessions" && row["value"] == "last_session";
        let (junk, memory): (Vec<_>, Vec<_>) = self.database.rows("memory").await?.into_iter().partition(is_junk);
        for row in memory {
            self.note("memory", text(&row, "store_key"), self.memory(&row).await)?;
        }
        if !junk.is_empty() {
            self.note(
                "memory",
                "sessions",
                Err(Error::invalid(format!("Rows that the original wrote at shutdown: {}.", junk.len()))),
            )?;
        }
        for row in self.database.rows("schedules").await? {
            self.note("schedule", text(&row, "id"), self.schedule(&row).await)?;
        }
        for row in self.database.rows("webhooks").await? {
            self.note(
                "webhook",
                &format!("{} {}", text(&row, "method"), text(&row, "path")),
                self.webhook(&row).await,
            )?;
        }
        for row in self.database.rows("marketplace_local").await? {
            self.note("marketplace entry", text(&row, "id"), self.local_entry(&row).await)?;
        }
        for row in self.database.rows("marketplace_peers").await? {
            self.note(
                "peer",
                text(&row, "url"),
                Err(Error::invalid("An agent may have added it. If you want it, use add_marketplace_peer.")),
            )?;
        }
        Ok(())
    }

    async fn check_absent<T: Stored>(&self, key: Key<'_>) -> Result<()> {
        self.context.store.read().find_entry::<T>(key).await?.map_or(Ok(()), |_| Err(exists()))
    }

    /// For a table whose columns are the arguments of the action that makes such a thing.
    async fn by_action<T: Stored, A: Action>(
        &mut self,
        table: &'static str,
        key: &str,
        json_columns: &[&str],
    ) -> Result<()> {
        for row in self.database.rows(table).await? {
            let imported = async {
                self.check_absent::<T>(Key::named(text(&row, key))).await?;
                let mut args = row.clone();
                (args["created_at"], args["updated_at"]) = (Value::Null, Value::Null);
                for column in json_columns {
                    args[column] = json_in(&row, column)?;
                }
                self.context.perform(arguments::parse::<A>(args)?).await.map(|_| String::new())
            };
            self.note(T::KIND, text(&row, key), imported.await)?;
        }
        Ok(())
    }

    async fn memory(&self, row: &Value) -> Result<String> {
        let (namespace, key) = (text(row, "namespace"), text(row, "key"));
        self.check_absent::<Memory>(Key { group: namespace, name: key }).await?;
        let seconds_left = time_in(row, "expires_at").map(|end| (end.0 - Timestamp::now().0) / 1000);
        if seconds_left.is_some_and(|seconds| seconds <= 0) {
            return Err(Error::invalid("It has expired."));
        }
        let ttl_seconds = seconds_left.map(|seconds| seconds.try_into().unwrap_or(u32::MAX));
        let memory = SetMemory {
            key: key.into(),
            value: text(row, "value").into(),
            namespace: Some(namespace.into()),
            ttl_seconds,
        };
        self.context.perform(memory).await.map(|_| String::new())
    }

    async fn schedule(&self, row: &Value) -> Result<String> {
        self.check_absent::<Schedule>(Key::named(text(row, "id"))).await?;
        let schedule = Schedule {
            id: text(row, "id").into(),
            target: Runnable::Tool(text(row, "tool_name").into()),
            cron: text(row, "cron").trim().into(),
            timezone: schedules::zone_or_ours(None),
            params: json_in(row, "params")?.as_object().cloned().unwrap_or_default(),
            missed: Missed::CatchUp,
            overlap: Overlap::Skip,
            enabled: row["enabled"] != 0,
            owner: self.context.actor.clone(),
            created_at: time_in(row, "created_at").unwrap_or_else(Timestamp::now),
        };
        let saved = schedules::save(&self.context, schedule, None, "schedule_created").await?.schedule;
        Ok(format!(
            "{} at {} in {}{}.",
            saved.target.run_name(),
            saved.cron,
            saved.timezone,
            if saved.enabled { "" } else { ", paused" }
        ))
    }

    async fn webhook(&self, row: &Value) -> Result<String> {
        self.check_absent::<StoredWebhook>(Key {
            group: text(row, "method"),
            name: &webhooks::normal_path(text(row, "path"))?,
        })
        .await?;
        let args = json!({
            "tool_name": row["tool_name"],
            "path": row["path"],
            "method": row["method"],
            "secret": row["secret"],
        });
        let saved =
            webhooks::save(&self.context, arguments::parse(args)?, text(row, "id").into(), row["enabled"] != 0).await?;
        Ok(saved
            .secret
            .map_or_default(|secret| format!("It had no secret. Its senders must now give X-Webhook-Secret: {secret}")))
    }

    async fn local_entry(&self, row: &Value) -> Result<String> {
        let (key, entry) = (Key::named(text(row, "id")), json_in(row, "exported_tool")?);
        self.check_absent::<LocalEntry>(key).await?;
        let (listing, _) = architect_exports::entry::read(key.name, &entry).map_err(Error::invalid)?;
        let mut change = self.context.begin().await?;
        change.put(key, &LocalEntry { listing, entry }).await?;
        change.commit().await.map(|()| String::new())
    }
}
