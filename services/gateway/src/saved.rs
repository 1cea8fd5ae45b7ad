//! What the handlers of everything that is saved by name have in common.

use architect_api::actions::Done;
use architect_api::{Error, Result};
use architect_model::limits::{KIB, SAVED_BYTES, check_size};
use architect_model::saved::{Prompt, Resource};
use architect_model::suggest::did_you_mean;
use architect_store::Revision;
use architect_store::entries::{Key, Stored};
use serde_json::{Value, json};

use crate::Gateway;
use crate::change::Change;
use crate::dispatch::Context;

fn strings_in(value: &Value) -> Box<dyn Iterator<Item = &str> + '_> {
    match value {
        Value::String(text) => Box::new([text.as_str()].into_iter()),
        Value::Array(items) => Box::new(items.iter().flat_map(strings_in)),
        Value::Object(members) => Box::new(members.values().flat_map(strings_in)),
        _ => Box::new(std::iter::empty()),
    }
}

impl Gateway {
    /// The one saved under `uri`, or else what the first template that it fits gives.
    pub(crate) async fn find_resource(&self, uri: &str) -> Result<Option<Resource>> {
        if let Some(resource) = self.store.read().find_entry(Key::named(uri)).await? {
            return Ok(Some(resource));
        }
        let resources = self.store.read().list_entries::<Resource>(None).await?;
        let mut templates = resources.iter().filter(|resource| resource.is_template());
        templates.find_map(|template| template.filled_for(uri)).transpose().map_err(Error::invalid)
    }
}

impl Context {
    pub(crate) async fn prompt_named(&self, name: &str) -> Result<Prompt> {
        self.entry_or_suggest(Key::named(name), "Prompt", |prompt: &Prompt| &prompt.name).await
    }

    async fn begin_on_kind(&self, kind: &str) -> Result<Change<'_>> {
        if kind == Prompt::KIND || kind == Resource::KIND {
            return self.begin_on(Revision::Saved, &self.saved_revision).await;
        }
        self.begin().await
    }

    /// `what` is the kind's name as an error starts with it.
    pub(crate) async fn entry_or_suggest<T: Stored>(
        &self,
        key: Key<'_>,
        what: &str,
        name_of: fn(&T) -> &String,
    ) -> Result<T> {
        if let Some(entry) = self.store.read().find_entry(key).await? {
            return Ok(entry);
        }
        let others = self.store.read().list_entries::<T>(Some(key.group)).await?;
        let suggestion = did_you_mean(key.name, others.iter().map(|other| name_of(other).as_str()));
        Err(Error::not_found(format!("{what} '{}' not found.{suggestion}", architect_model::shorten(key.name, 80))))
    }

    /// Saves an entry, and audits that as `KIND_created`.
    pub(crate) async fn save_entry<T: Stored>(&self, name: &str, value: &T) -> Result<Done> {
        let mut change = self.begin_on_kind(T::KIND).await?;
        change.put(Key::named(name), value).await?;
        change.commit_as(&format!("{}_created", T::KIND), None, json!({ "name": name })).await?;
        Ok(Done::new(format!("The {} '{name}' is saved.", T::KIND)))
    }

    pub(crate) async fn remove_entry<T: Stored>(&self, name: &str) -> Result<Done> {
        self.begin_on_kind(T::KIND).await?.remove::<T>(name).await
    }
}

impl Change<'_> {
    /// Entries are not encrypted, and redacting one would give back something else than was saved.
    pub fn check_storable(&self, key: Key<'_>, value: &impl serde::Serialize) -> Result<()> {
        if key.name.trim().is_empty()
            || [key.group, key.name].iter().any(|part| part.len() > KIB || part.contains(char::is_control))
        {
            return Err(Error::invalid("A name or a key is one line, of 1 to 1,024 bytes."));
        }
        let value = json!(value);
        check_size("This", value.to_string().len(), SAVED_BYTES).map_err(Error::invalid)?;
        if strings_in(&value).any(|text| self.holds_a_secret(text)) {
            return Err(Error::invalid(
                "This holds the value of a stored secret, which is kept nowhere else. Have the tool read it from secrets.",
            ));
        }
        Ok(())
    }

    pub async fn put<T: Stored>(&mut self, key: Key<'_>, value: &T) -> Result<()> {
        self.check_storable(key, value)?;
        Ok(self.put_entry(key, value, None).await?)
    }

    /// Deletes an entry, audits that as `KIND_deleted`, and commits.
    pub async fn remove<T: Stored>(mut self, name: &str) -> Result<Done> {
        if !self.delete_entry::<T>(Key::named(name)).await? {
            return Err(Error::not_found(format!("There is no {} '{}'.", T::KIND, architect_model::shorten(name, 80))));
        }
        self.commit_as(&format!("{}_deleted", T::KIND), None, json!({ "name": name })).await?;
        Ok(Done::new(format!("The {} '{name}' is deleted.", T::KIND)))
    }
}
