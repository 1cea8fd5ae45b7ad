//! Actions that make a new version.

use architect_api::actions::Done;
use architect_api::actions::tools::{CreateTool, RollbackTool, ToolChange, UpdateTool, ValidateTool};
use architect_api::{Error, Result};
use architect_model::definition::{About, Behaviour, Category, Definition, RateLimit};
use architect_model::search::stems;
use serde_json::{Value, json};

use crate::dispatch::Context;
use crate::tools::Prepared;
use crate::tools::gate::Tests;
use crate::tools::save::{Draft, check_new_name, with_real_folders};

/// 0 stands for no limit.
fn rate_limit(per_minute: Option<u32>, per_hour: Option<u32>) -> Option<RateLimit> {
    let (per_minute, per_hour) = (per_minute.filter(|calls| *calls > 0), per_hour.filter(|calls| *calls > 0));
    per_minute.or(per_hour).map(|_| RateLimit { per_minute, per_hour })
}

pub async fn create_tool(context: Context, args: CreateTool) -> Result<ToolChange> {
    let name = args.name;
    check_new_name(&name)?;
    let exists = || Error::conflict(format!("Tool '{name}' already exists. Change it with update_tool."));
    if context.store.read().find_tool(&name).await?.is_some() {
        return Err(exists());
    }
    if !args.force {
        refuse_twin(&context, &name, &args.description).await?;
    }
    let about = About {
        description: args.description,
        category: args.category.unwrap_or(Category::Other),
        tags: args.tags.unwrap_or_default(),
        author: args.author,
    };
    let behaviour = Behaviour {
        code: args.code,
        schema: args.schema.unwrap_or_default().into(),
        capabilities: with_real_folders(args.capabilities.unwrap_or_default())?,
        dependencies: args.dependencies.unwrap_or_default(),
        imports: args.imports.unwrap_or_default(),
        returns_schema: args.returns_schema.filter(|schema| !schema.is_empty()).map(Value::Object),
        timeout_ms: args.timeout_ms,
        rate_limit: rate_limit(args.rate_limit_per_minute, args.rate_limit_per_hour),
        cache: args.cache.filter(|cache| cache.ttl_seconds > 0),
        retry: args.retry.filter(|retry| retry.max_attempts > 1),
        tests: args.tests.unwrap_or_default(),
    };
    let draft = context.draft(Definition { name: name.clone(), about, behaviour }, None).await?;
    let tool = context.save(draft, None, "tool_created", json!({})).await?.ok_or_else(exists)?;
    context.admit(&tool, Tests::Run).await
}

/// A twin has the same words in its name, in any order or form, and says much the same of itself.
async fn refuse_twin(context: &Context, name: &str, description: &str) -> Result<()> {
    let (name_words, described) = (stems(name), stems(description));
    // `csv_to_json` is no twin of `json_to_csv`.
    let is_directed = name_words.contains("to") || name_words.contains("from");
    // A stem's last letters may not be the word's.
    let starts: Vec<_> =
        name_words.iter().map(|word| &word[..word.len().saturating_sub(2).max(2).min(word.len())]).collect();
    let others = if is_directed { Vec::new() } else { context.store.read().list_tool_names_with(&starts).await? };
    // The name itself is there if another caller has just taken it, which saving reports.
    for other in others.iter().filter(|other| *other != name && stems(other) == name_words) {
        let Some(twin) = context.library.find(other).await?.and_then(|entry| entry.latest.ok()) else { continue };
        let its_description = &twin.definition().about.description;
        let its_words = stems(its_description);
        if 2 * its_words.intersection(&described).count() >= its_words.union(&described).count() {
            return Err(Error::conflict(format!(
                "'{other}' seems to do this already: {its_description} Use or update it, or pass force: true."
            )));
        }
    }
    Ok(())
}

pub async fn update_tool(context: Context, args: UpdateTool) -> Result<ToolChange> {
    // If another update lands first, this one is applied again on top of it.
    loop {
        let entry = context.library.get(&args.name).await?;
        let latest = entry.latest()?;
        let definition = updated(latest.definition(), args.clone())?;
        let only_describes = definition.behaviour == *latest.behaviour()
            && definition.about != latest.definition().about
            && !args.update_packages;
        let (draft, tests) = if only_describes {
            definition.check_limits().map_err(Error::invalid)?;
            (Draft { definition, ..Draft::copy_of(latest).await? }, Tests::UnlessPassed)
        } else {
            let known_bundle = latest.version.pins.bundle.as_ref().filter(|_| !args.update_packages);
            (context.draft(definition, known_bundle).await?, Tests::Run)
        };
        if let Some(tool) = context.save(draft, Some(latest.version.number), "tool_updated", json!({})).await? {
            return context.admit(&tool, tests).await;
        }
    }
}

fn updated(definition: &Definition, args: UpdateTool) -> Result<Definition> {
    let Definition { name, about, behaviour: old } = definition.clone();
    let about = About {
        description: args.description.unwrap_or(about.description),
        category: args.category.unwrap_or(about.category),
        tags: args.tags.unwrap_or(about.tags),
        author: about.author,
    };
    let behaviour = Behaviour {
        code: args.code.unwrap_or(old.code),
        schema: args.schema.map_or(old.schema, Value::Object),
        capabilities: args.capabilities.map_or(Ok(old.capabilities), with_real_folders)?,
        dependencies: args.dependencies.unwrap_or(old.dependencies),
        imports: args.imports.unwrap_or(old.imports),
        returns_schema: args
            .returns_schema
            .map_or(old.returns_schema, |schema| (!schema.is_empty()).then(|| schema.into())),
        timeout_ms: args.timeout_ms.or(old.timeout_ms),
        rate_limit: rate_limit(
            args.rate_limit_per_minute.or(old.rate_limit.and_then(|limit| limit.per_minute)),
            args.rate_limit_per_hour.or(old.rate_limit.and_then(|limit| limit.per_hour)),
        ),
        cache: args.cache.or(old.cache).filter(|cache| cache.ttl_seconds > 0),
        retry: args.retry.or(old.retry).filter(|retry| retry.max_attempts > 1),
        tests: args.tests.unwrap_or(old.tests),
    };
    Ok(Definition { name, about, behaviour })
}

pub async fn rollback_tool(context: Context, RollbackTool { name, version }: RollbackTool) -> Result<ToolChange> {
    loop {
        let follows = context.library.find(&name).await?.map(|entry| entry.row.latest_version);
        let draft = Draft::copy_of(&*context.library.version(&name, version).await?).await?;
        if let Some(tool) = context.save(draft, follows, "version_rolled_back", json!({ "from": version })).await? {
            return context.admit(&tool, Tests::UnlessPassed).await;
        }
    }
}

pub async fn validate_tool(_: Context, ValidateTool { code }: ValidateTool) -> Result<Done> {
    let prepared =
        Prepared::of(&Behaviour { code, schema: json!({}), ..Behaviour::default() }).await.map_err(Error::invalid)?;
    let compiled = &prepared.compiled;
    let needs: Vec<_> = compiled
        .mentions
        .iter()
        .map(ToString::to_string)
        .chain(compiled.secrets.iter().map(|name| format!("secret:{name}")))
        .collect();
    let advice =
        if needs.is_empty() { String::new() } else { format!(" It will need capabilities: {}.", needs.join(", ")) };
    Ok(Done::new(format!("The code is valid.{advice}")))
}
