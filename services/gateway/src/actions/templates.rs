//! Ready-made tools. Each is `templates/ID.js`, with the rest of `create_tool`'s arguments in `templates/ID.json`.

use architect_api::actions::tools::{
    CreateFromTemplate, CreateTool, ListTemplates, TemplateList, TemplateSummary, ToolChange,
};
use architect_api::{Error, Result};
use architect_model::definition::Category;
use architect_model::suggest::did_you_mean;
use serde_json::Value;

use crate::dispatch::Context;

#[derive(rust_embed::Embed)]
#[folder = "templates"]
struct Files;

fn ids() -> Vec<String> {
    let mut ids: Vec<_> = Files::iter().filter_map(|file| file.strip_suffix(".json").map(str::to_owned)).collect();
    ids.sort();
    ids
}

fn template(id: &str) -> CreateTool {
    let file = |extension| Files::get(&format!("{id}.{extension}")).expect("a template has both files").data;
    let mut args: Value = serde_json::from_slice(&file("json")).expect("a template is JSON");
    (args["name"], args["code"]) = (id.into(), String::from_utf8_lossy(&file("js")).into());
    serde_json::from_value(args).expect("a template holds create_tool's arguments")
}

pub async fn list_templates(_: Context, ListTemplates { category }: ListTemplates) -> Result<TemplateList> {
    let templates = ids().into_iter().map(|id| template(&id)).map(|template| TemplateSummary {
        id: template.name,
        description: template.description,
        category: template.category.unwrap_or(Category::Other),
        capabilities: template.capabilities.unwrap_or_default(),
    });
    Ok(TemplateList {
        templates: templates.filter(|template| category.is_none_or(|wanted| template.category == wanted)).collect(),
    })
}

pub async fn create_from_template(
    context: Context,
    CreateFromTemplate { template_id, name, customize }: CreateFromTemplate,
) -> Result<ToolChange> {
    let ids = ids();
    if !ids.contains(&template_id) {
        let suggestion = did_you_mean(&template_id, ids.iter().map(String::as_str));
        return Err(Error::not_found(format!("There is no such template.{suggestion} See list_templates.")));
    }
    let (template, customize) = (template(&template_id), customize.unwrap_or_default());
    // A template's tests use example hosts and paths, which narrower capabilities would refuse.
    let tests =
        template.tests.filter(|_| customize.capabilities.is_none() || customize.capabilities == template.capabilities);
    let (description, capabilities) =
        (customize.description.unwrap_or(template.description), customize.capabilities.or(template.capabilities));
    super::authoring::create_tool(
        context,
        CreateTool { name, description, capabilities, tests, force: true, ..template },
    )
    .await
}
