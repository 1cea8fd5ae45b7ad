//! Changes one entry of a repository: by a commit where the token may push, and otherwise by a pull request.

use std::time::{Duration, Instant};

use architect_api::marketplace::EditEntry;
use architect_api::{Error, Result};
use architect_model::consent::EntryEdit;
use architect_model::time::Timestamp;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::{Method, StatusCode};
use serde_json::{Value, json};

use crate::github::GitHub;

const FORK_PATIENCE: Duration = Duration::from_secs(30);

/// A change to one file, as the contents API takes it.
struct Commit {
    method: Method,
    file: String,
    title: String,
    body: Value,
}

impl Commit {
    fn on(&self, branch: &str) -> Value {
        let mut body = self.body.clone();
        body["branch"] = branch.into();
        body
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub async fn edit_entry(wanted: &EditEntry) -> Result<String> {
    let (github, upstream) = (GitHub::new(&wanted.repository, Some(&wanted.token))?, &wanted.repository.path);
    let about = github.read(&format!("/repos/{upstream}")).await?;
    let base = text(&about["default_branch"]);
    let head = github.get(&format!("/repos/{upstream}/git/ref/heads/{base}")).await?;
    if head.status == StatusCode::CONFLICT {
        return Err(Error::conflict(format!("{} is empty. Commit a README to it first.", wanted.repository.name)));
    }
    github.check(&head)?;
    let head = text(&head.json()["object"]["sha"]).to_owned();
    let Some(commit) = prepare(&github, wanted, &head).await? else {
        return Ok(format!("{} has exactly this already.", wanted.repository.name));
    };
    let home = if about["permissions"]["push"] == true {
        let answer = github
            .try_write(commit.method.clone(), &format!("/repos/{upstream}/{}", commit.file), &commit.on(base))
            .await?;
        let said = answer.message().to_lowercase();
        if answer.status.is_success() || !["pull request", "protected"].iter().any(|words| said.contains(words)) {
            return github
                .check(&answer)
                .map(|()| format!("Committed: {}", text(&answer.json()["commit"]["html_url"])));
        }
        upstream.clone()
    } else {
        fork(&github, upstream).await?
    };
    // A fork shares its parent's commits, so the branch starts from the newest however old the fork is.
    let branch = format!("architect/{}-{}", wanted.id, Timestamp::now().0);
    github
        .write(
            Method::POST,
            &format!("/repos/{home}/git/refs"),
            &json!({ "ref": format!("refs/heads/{branch}"), "sha": head }),
        )
        .await?;
    github.write(commit.method.clone(), &format!("/repos/{home}/{}", commit.file), &commit.on(&branch)).await?;
    let owner = home.split('/').next().unwrap_or_default();
    let pull = json!({
        "title": commit.title,
        "head": format!("{owner}:{branch}"),
        "base": base,
        "body": format!("From the signer `{}`.", wanted.signer),
    });
    let opened = github.write(Method::POST, &format!("/repos/{upstream}/pulls"), &pull).await?;
    Ok(format!("Opened a pull request. It takes effect when that is merged: {}", text(&opened["html_url"])))
}

/// Gives the fork's `owner/name`. GitHub makes it in the background, or answers with the one that exists.
async fn fork(github: &GitHub<'_>, upstream: &str) -> Result<String> {
    let (fork, started) =
        (github.write(Method::POST, &format!("/repos/{upstream}/forks"), &json!({})).await?, Instant::now());
    let (name, branch) = (text(&fork["full_name"]), text(&fork["default_branch"]));
    while started.elapsed() < FORK_PATIENCE {
        let answer = github.get(&format!("/repos/{name}/git/ref/heads/{branch}")).await?;
        if !matches!(answer.status, StatusCode::NOT_FOUND | StatusCode::CONFLICT) {
            return github.check(&answer).map(|()| name.into());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Err(Error::unavailable(format!("GitHub is still making the fork {name}. Try again in a few minutes.")))
}

/// `None` if there is nothing to change.
async fn prepare(github: &GitHub<'_>, wanted: &EditEntry, head: &str) -> Result<Option<Commit>> {
    let (id, file) = (&wanted.id, format!("contents/tools/{}.json", wanted.id));
    let answer = github.get(&format!("/repos/{}/{file}?ref={head}", wanted.repository.path)).await?;
    let (mut body, mut old) = (json!({}), json!({}));
    if answer.status != StatusCode::NOT_FOUND {
        github.check(&answer)?;
        let found = answer.json();
        let bytes = BASE64_STANDARD.decode(text(&found["content"]).replace('\n', "")).unwrap_or_default();
        old = architect_exports::parse(&String::from_utf8_lossy(&bytes)).ok().filter(Value::is_object).ok_or_else(
            || {
                Error::conflict(format!(
                    "tools/{id}.json is there, but cannot be read. Ask the repository's owner to remove it."
                ))
            },
        )?;
        body["sha"] = found["sha"].clone();
        if !matches!(wanted.edit, EntryEdit::Report) {
            check_owner(github, wanted, &old).await?;
        }
    } else if !matches!(wanted.edit, EntryEdit::Publish { .. }) {
        return Err(Error::not_found(format!("{} has no entry '{id}'.", wanted.repository.name)));
    }
    let (title, new) = match &wanted.edit {
        EntryEdit::Publish { sha256, .. }
            if architect_exports::entry::read(id, &old).is_ok_and(|(listing, _)| listing.sha256 == *sha256) =>
        {
            return Ok(None);
        }
        EntryEdit::Publish { entry, .. } => (format!("Publish {id} v{}", text(&entry["version"])), Some(entry.clone())),
        EntryEdit::Remove => (format!("Remove {id}"), None),
        EntryEdit::Report => (format!("Report a failure of {id}"), Some(with_one_more_report(old))),
        EntryEdit::SetUsage(usage) => {
            old["usageStats"] = json!(usage);
            old["usageStats"]["lastPublishedAt"] = json!(Timestamp::now());
            (format!("Update the usage statistics of {id}"), Some(old))
        }
    };
    body["message"] = title.clone().into();
    new.iter().for_each(|entry| body["content"] = BASE64_STANDARD.encode(format!("{entry:#}\n")).into());
    Ok(Some(Commit { method: if new.is_some() { Method::PUT } else { Method::DELETE }, file, title, body }))
}

fn with_one_more_report(mut entry: Value) -> Value {
    let (reports, installs) =
        (entry["failureReports"].as_u64().unwrap_or(0).saturating_add(1), entry["installs"].as_u64().unwrap_or(0));
    entry["failureReports"] = reports.into();
    entry["successRate"] =
        ((100.0 * installs.saturating_sub(reports) as f64 / installs.max(1) as f64).round() as u64).into();
    entry
}

/// An entry belongs to the key that signed it. The original's are unsigned, and name a GitHub account instead.
async fn check_owner(github: &GitHub<'_>, wanted: &EditEntry, entry: &Value) -> Result<()> {
    let id_text = |id: &Value| id.as_str().map_or_else(|| id.to_string(), Into::into);
    let owner = match architect_exports::Export::read(&entry["exportedTool"]).map(|export| export.signer) {
        Ok(Some(signer)) if signer == wanted.signer => return Ok(()),
        Ok(Some(signer)) => format!("another signer, {signer}"),
        _ if !entry["exportedTool"]["signature"].is_null() => {
            "a signer who cannot be told, since its signature is broken".into()
        }
        _ if entry["owner_id"].is_null()
            || id_text(&entry["owner_id"]) == id_text(&github.read("/user").await?["id"]) =>
        {
            return Ok(());
        }
        _ => "another GitHub account".into(),
    };
    Err(Error::forbidden(format!(
        "'{}' in {} belongs to {owner}. Publish yours under another name.",
        wanted.id, wanted.repository.name
    )))
}
