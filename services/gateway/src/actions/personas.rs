//! Personas. A caller is held to the one that a person bound it to, and to the one that it activated itself.

use std::collections::HashSet;

use architect_api::actions::Done;
use architect_api::actions::saved::{
    ActivatePersona, ActivePersona, CreatePersona, DeletePersona, ListPersonas, PersonaList, UpdatePersona,
};
use architect_api::{Error, Result};
use architect_model::name::check_label;
use architect_model::saved::Persona;
use architect_store::entries::Key;
use serde_json::json;

use crate::change::Change;
use crate::dispatch::Context;

/// The tools that a caller may see and run.
pub struct Reach(Option<HashSet<String>>);

impl Reach {
    pub fn includes(&self, tool_name: &str) -> bool {
        self.0.as_ref().is_none_or(|tools| tools.contains(tool_name))
    }
}

impl Context {
    /// A persona that has been deleted has no tools.
    pub(crate) async fn reach(&self) -> Result<Reach> {
        let mut reach = Reach(None);
        for name in &self.actor.personas {
            let tools = self
                .store
                .read()
                .find_entry::<Persona>(Key::named(name))
                .await?
                .map_or_default(|persona| persona.tools);
            reach = Reach(Some(tools.into_iter().filter(|tool| reach.includes(tool)).collect()));
        }
        Ok(reach)
    }

    pub(crate) async fn check_persona(&self, tool_name: &str) -> Result<()> {
        if self.reach().await?.includes(tool_name) {
            return Ok(());
        }
        Err(Error::forbidden(format!(
            "'{tool_name}' is not among the tools of your persona ({}).",
            self.actor.personas.join(", ")
        )))
    }

    /// From then on only a person may change it.
    pub async fn bind_persona(&self, name: &str) -> Result<()> {
        if find(self, name).await?.bound {
            return Ok(());
        }
        let (mut change, key) = (self.begin().await?, Key::named(name));
        if let Some(persona) = change.lock_entry::<Persona>(key).await? {
            change.put_entry(key, &Persona { bound: true, ..persona }, None).await?;
        }
        change.commit_as("persona_bound", None, json!({ "name": name })).await
    }
}

async fn find(context: &Context, name: &str) -> Result<Persona> {
    context.entry_or_suggest(Key::named(name), "Persona", |persona: &Persona| &persona.name).await
}

/// With whether the persona is bound. This moves the tools' revision, so that clients list their tools again.
async fn begin_on_persona<'a>(context: &'a Context, name: &str) -> Result<(Change<'a>, bool)> {
    let mut change = context.begin_on_tools().await?;
    // A token stays tied to the name even when its persona has been deleted.
    let has_tokens = change.list_tokens().await?.iter().any(|token| token.persona.as_deref() == Some(name));
    let bound =
        has_tokens || change.lock_entry::<Persona>(Key::named(name)).await?.is_some_and(|persona| persona.bound);
    let is_own = context.options.stdio_persona.as_deref() == Some(name);
    if (bound || is_own) && !context.actor.is_person() {
        return Err(Error::forbidden(format!(
            "Only a person can change the persona '{name}', since a token or a client is tied to it."
        )));
    }
    Ok((change, bound))
}

async fn save(context: &Context, persona: Persona, action: &str) -> Result<Done> {
    check_label("persona", &persona.name).map_err(Error::invalid)?;
    let (mut change, bound) = begin_on_persona(context, &persona.name).await?;
    let persona = Persona { bound, ..persona };
    change.put(Key::named(&persona.name), &persona).await?;
    let existing = change.list_tool_names().await?;
    change.commit_as(action, None, json!({ "name": persona.name, "tools": persona.tools })).await?;
    let unknown: Vec<_> = persona.tools.iter().filter(|tool| !existing.contains(tool)).map(String::as_str).collect();
    let remark =
        if unknown.is_empty() { String::new() } else { format!(" These are not tools yet: {}.", unknown.join(", ")) };
    Ok(Done::new(format!("The persona '{}' is saved.{remark}", persona.name)))
}

pub async fn create_persona(
    context: Context,
    CreatePersona { name, description, tools, system_prompt }: CreatePersona,
) -> Result<Done> {
    save(&context, Persona { name, description, tools, system_prompt, bound: false }, "persona_created").await
}

pub async fn update_persona(
    context: Context,
    UpdatePersona { name, description, tools, system_prompt }: UpdatePersona,
) -> Result<Done> {
    let old = find(&context, &name).await?;
    let (description, tools) = (description.unwrap_or(old.description), tools.unwrap_or(old.tools));
    save(
        &context,
        Persona { description, tools, system_prompt: system_prompt.or(old.system_prompt), ..old },
        "persona_updated",
    )
    .await
}

pub async fn activate_persona(context: Context, ActivatePersona { name }: ActivatePersona) -> Result<ActivePersona> {
    let persona = match &name {
        Some(name) => Some(find(&context, name).await?),
        None => None,
    };
    let mut change = context.begin_on_tools().await?;
    match context.actor.name.split_once(':').unwrap_or((&context.actor.name, "")) {
        ("token", token) => change.set_active_persona(token, name.as_deref()).await?,
        ("stdio", _) => *context.active_stdio_persona.lock() = name.clone(),
        _ => return Err(Error::invalid("A persona narrows a token or a stdio client, and you are neither.")),
    }
    change.commit_as("persona_activated", None, json!({ "name": name })).await?;
    let message = name.map_or("No persona of your own choosing is active now.".into(), |name| {
        format!("You now have only the tools of '{name}'.")
    });
    Ok(ActivePersona { message, persona })
}

pub async fn list_personas(context: Context, _: ListPersonas) -> Result<PersonaList> {
    Ok(PersonaList { personas: context.store.read().list_entries(None).await? })
}

pub async fn delete_persona(context: Context, DeletePersona { name }: DeletePersona) -> Result<Done> {
    begin_on_persona(&context, &name).await?.0.remove::<Persona>(&name).await
}
