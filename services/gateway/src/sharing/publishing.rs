//! A write to a marketplace: what a person is shown of it, and carrying it out once they agree.

use std::sync::LazyLock;

use architect_api::actions::consent::Section;
use architect_api::marketplace::EditEntry;
use architect_api::{Error, Result};
use architect_model::consent::EntryEdit;
use architect_model::sharing::Repository;
use architect_model::text::has_hidden_characters;
use regex::Regex;
use serde_json::{Value, json};

use crate::dispatch::Context;

/// How private keys, passwords in URLs and well-known issuers' tokens start.
static CREDENTIAL: LazyLock<Regex> = LazyLock::new(|| {
    let tokens =
        r"(?-u:\b)(gh[pousr]_|github_pat_|glpat-|xox[abp]-|sk-|[sr]k_live_|AIza|npm_|architect_)[A-Za-z0-9_-]{20}";
    Regex::new(&format!(r"{tokens}|AKIA[A-Z0-9]{{16}}|-----BEGIN [A-Z ]*PRIVATE KEY|://[A-Za-z0-9_.-]+:[^\s/@$]+@"))
        .expect("a valid pattern")
});

/// The warnings, and all that would be sent.
pub fn review_edit(edit: &EntryEdit) -> (Vec<String>, Vec<Section>) {
    let mut warnings = vec![
        "Whoever can read the repository will see this under your GitHub account, and its history keeps it.".to_owned(),
    ];
    let mut sections = Vec::new();
    let mut show = |title: String, text: String| sections.push(Section { title, text });
    match edit {
        EntryEdit::Publish { entry, .. } => {
            let export = &entry["exportedTool"];
            let bundled = export["dependencies"].as_array().map_or_default(Vec::as_slice);
            warnings.extend((!bundled.is_empty()).then(|| "The tools that it calls are published with it.".into()));
            for mut tool in [&export["tool"]].into_iter().chain(bundled).filter_map(Value::as_object).cloned() {
                let (code, name) =
                    (tool.shift_remove("code").unwrap_or_default(), tool["name"].as_str().unwrap_or_default());
                show(format!("Code of {name}"), code.as_str().unwrap_or_default().into());
                show(format!("Description, schemas and tests of {name}"), format!("{:#}", json!(tool)));
            }
        }
        EntryEdit::SetUsage(usage) => show("Statistics".into(), format!("{:#}", json!(usage))),
        EntryEdit::Remove | EntryEdit::Report => {}
    }
    for Section { title, text } in &sections {
        warnings.extend(CREDENTIAL.find(text).map(|found| {
            format!(
                "{title}: line {} looks as if it holds a credential.",
                text[..found.start()].matches('\n').count() + 1
            )
        }));
        warnings.extend(
            has_hidden_characters(text)
                .then(|| format!("{title}: it holds invisible or direction-changing characters.")),
        );
    }
    (warnings, sections)
}

impl Context {
    pub(crate) async fn token_for(&self, repository: &Repository) -> Result<String> {
        let name = repository.token_name();
        self.vault.current().await?.secrets.get(&name).cloned().ok_or_else(|| {
            Error::invalid(format!(
                "Writing to {} needs a GitHub token in the secret {name}. Ask for it with request_secret.",
                repository.name
            ))
        })
    }

    pub(crate) async fn edit_entry(&self, marketplace: &str, id: String, edit: EntryEdit) -> Result<String> {
        // A secret may have been stored since the request was made.
        if let EntryEdit::Publish { entry, .. } = &edit {
            self.check_for_secrets(entry).await?;
        }
        let repository = self.repository(Some(marketplace))?.clone();
        let (token, signer) = (self.token_for(&repository).await?, self.signing_key().await?.fingerprint());
        self.ask_marketplace(&EditEntry { repository, token, id, edit, signer }).await?
    }
}
