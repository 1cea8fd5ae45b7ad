//! The one way to the browser service, for agents and for tools.

use std::time::Duration;

use architect_api::actions::browser::Command;
use architect_api::browser::{Act, Obstacle, SessionOptions};
use architect_api::{Error, Result};
use architect_model::capability::{Capability, Grants};
use architect_model::schema::{Unstring, unstring};
use architect_model::shorten;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::Gateway;

const PATIENCE: Duration = Duration::from_secs(600);
/// They would take the browser outside the rules.
const OPERATORS_OPTIONS: [&str; 5] = ["cdp", "headed", "profile", "provider", "proxy"];

/// An action, as it was asked for.
pub struct Request {
    command: Command,
    options: Options,
}

/// What every action takes beside its own arguments.
#[derive(Default, Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Options {
    session: Option<String>,
    session_name: Option<String>,
    allowed_domains: Option<Value>,
    ignore_https_errors: Option<bool>,
    user_agent: Option<String>,
    content_boundaries: bool,
    max_output: Option<usize>,
}

pub struct Visitor {
    pub owner: String,
    pub workspace: String,
    pub grants: Grants,
}

pub enum Outcome {
    Done(Value),
    Failed(String),
    NeedsGrants(Vec<Capability>),
}

fn operators_choice(what: &str) -> Error {
    Error::forbidden(format!(
        "{what} would take the browser outside its rules, so it is not yours to choose. Which browser runs, and \
         how, are the operator's settings: see docs/browser.md."
    ))
}

impl Request {
    pub fn parse(action: &str, mut args: Value) -> Result<Self> {
        let schema = schemars::schema_for!(Options).to_value();
        unstring(&mut args, &schema, Unstring::NumbersAndFlagsToo);
        let mut shared = Map::new();
        if let Some(given) = args.as_object_mut() {
            given.retain(|_, value| !value.is_null());
            if let Some(option) =
                OPERATORS_OPTIONS.into_iter().find(|name| given.shift_remove(*name).is_some_and(|value| value != false))
            {
                return Err(operators_choice(&format!("The option '{option}'")));
            }
            shared.extend(
                schema["properties"]
                    .as_object()
                    .into_iter()
                    .flat_map(Map::keys)
                    .filter_map(|name| given.shift_remove_entry(name)),
            );
        }
        let options = serde_path_to_error::deserialize(Value::Object(shared)).map_err(|error| {
            Error::invalid(format!("Invalid args for '{action}': {}.", shorten(&error.to_string(), 300)))
        })?;
        match Command::parse(action, args)? {
            Command::Connect { .. } => Err(operators_choice("Connecting to another browser")),
            command => Ok(Self { command, options }),
        }
    }

    /// When it is stopped for want of a grant.
    pub fn may_have_left_the_page(&self) -> bool {
        !matches!(
            self.command,
            Command::Open { .. } | Command::NewTab { .. } | Command::DiffUrl { .. } | Command::Fill { .. }
        )
    }

    fn session(&self) -> Result<SessionOptions> {
        let Options { session, session_name, allowed_domains, ignore_https_errors, user_agent, .. } = &self.options;
        let allowed_domains = allowed_domains.as_ref().map(|sites| {
            let text = sites.as_str().map_or_else(|| sites.to_string(), Into::into);
            let list = serde_json::from_str::<Vec<String>>(&text).map_or(text, |sites| sites.join(","));
            format!("browser:{list}").parse().map_err(Error::invalid)
        });
        session
            .iter()
            .chain(session_name)
            .try_for_each(|name| architect_model::name::check_label("session", name))
            .map_err(Error::invalid)?;
        Ok(SessionOptions {
            session: session.clone().or(session_name.clone()),
            session_name: session_name.clone(),
            allowed_domains: allowed_domains.transpose()?,
            ignore_https_errors: *ignore_https_errors,
            user_agent: user_agent.clone(),
        })
    }

    /// Cuts, and marks as the page's own, the texts that a page wrote.
    fn present(&self, result: &mut Value) {
        for name in ["snapshot", "text", "html", "value", "result", "diff"] {
            let Some(Value::String(text)) = result.get_mut(name) else { continue };
            if let Some((at, _)) = self.options.max_output.and_then(|most| text.char_indices().nth(most)) {
                *text = format!("{}… {} more characters", &text[..at], text[at..].chars().count());
            }
            if self.options.content_boundaries {
                let nonce = architect_keys::random_hex::<8>();
                *text = format!("--- PAGE CONTENT {nonce} ---\n{text}\n--- END OF PAGE CONTENT {nonce} ---");
            }
        }
    }
}

impl Gateway {
    /// All that it gives is redacted, so a filled secret never enters a jail either.
    pub(crate) async fn browse(
        &self,
        Visitor { owner, workspace, grants }: Visitor,
        request: &Request,
    ) -> Result<Outcome> {
        let (secrets, mut secret) = (self.vault.current().await?, None);
        if let Some(name) = request.command.secret_name() {
            let value = secrets.secrets.get(name).ok_or_else(|| {
                Error::not_found(format!(
                    "The secret {} is not set. Ask a person for it with request_secret.",
                    shorten(name, 80)
                ))
            })?;
            secret = grants.secret_endpoints(name).next().map(|_| value.clone());
        }
        let own_services = self.options.off_limits.services.clone();
        let act = Act {
            owner,
            workspace,
            session: request.session()?,
            command: request.command.clone(),
            grants,
            secret,
            own_services,
        };
        let reply = self.bus.request_watched(None, &act, PATIENCE).await.map_err(|error| match error {
            architect_bus::Error::NoResponder(_) => Error::unavailable(
                "The browser service is not running. Start \
                 one: architect serve browser. With compose, add --profile browser.",
            ),
            other => Error::unavailable(format!("The browser service failed: {other}.")),
        })?;
        Ok(match reply {
            Ok(mut result) => {
                secrets.redactor.json(&mut result);
                request.present(&mut result);
                Outcome::Done(result)
            }
            Err(Obstacle::Failed(message)) => Outcome::Failed(secrets.redactor.text(&message).into()),
            Err(Obstacle::NeedsGrants(capabilities)) if secrets.redactor.finds_any(json!(capabilities).to_string()) => {
                Outcome::Failed("That site's name holds a stored secret.".into())
            }
            Err(Obstacle::NeedsGrants(capabilities)) => Outcome::NeedsGrants(capabilities),
        })
    }
}
