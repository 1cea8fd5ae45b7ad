//! Fills a stored secret into a page, and keeps the session's owner from reading it back.

use architect_api::actions::browser::Command;
use architect_api::browser::Obstacle;
use architect_model::capability::{Capability, Endpoint};
use architect_model::sharing::is_safe_for_tokens;
use serde_json::{Value, json};
use url::Url;

use crate::Result;
use crate::session::{Session, text};

const PASSWORD_FIELD: &str = "input[type=password]";
const LOCKED: &str = "A page of this session holds a stored secret, so scripts and whatever could read it back are \
     refused until that page is left. Submit the form, or use browser_open or browser_reload.";

/// Some pages copy a field's value into an attribute, which a selector could guess at letter by letter.
fn may_probe_values(selector: &str) -> bool {
    let selector = selector.trim().to_lowercase();
    !selector.starts_with("text=")
        && (selector.starts_with(['/', '(']) || ["xpath=", "value", "\\"].iter().any(|sign| selector.contains(sign)))
}

impl Session {
    pub(crate) fn holds_secret(&self) -> bool {
        self.state.lock().tabs.iter().any(|tab| tab.holds_secret)
    }

    /// One tab can script another of its site, so this holds for the whole session.
    pub(crate) fn check_beside_secret(&self, command: &Command) -> Result<()> {
        use Command::*;
        let selector = match command {
            _ if !self.holds_secret() => None,
            Open { .. }
            | Back {}
            | Forward {}
            | Reload {}
            | DialogAccept { .. }
            | DialogDismiss {}
            | GetTitle {}
            | GetUrl {}
            | LogIn { .. } => None,
            ListTabs {} | NewTab { .. } | SwitchTab { .. } | CloseTab { .. } => None,
            Press { key } if ["enter", "tab", "escape"].contains(&key.to_lowercase().as_str()) => None,
            Wait { selector, r#fn: None, .. }
            | Frame { selector }
            | Scroll { selector, .. }
            | Snapshot { selector, .. } => selector.as_ref(),
            Click { selector, .. }
            | Focus { selector }
            | Hover { selector }
            | Check { selector }
            | Uncheck { selector }
            | Select { selector, .. }
            | Fill { selector, .. } => Some(selector),
            GetText { selector }
            | GetCount { selector }
            | IsVisible { selector }
            | IsEnabled { selector }
            | IsChecked { selector }
            | ScrollIntoView { selector } => Some(selector),
            _ => return Err(LOCKED.into()),
        };
        if selector.is_some_and(|selector| may_probe_values(selector)) { Err(LOCKED.into()) } else { Ok(()) }
    }

    /// Called before anything that could plant code in a page.
    pub(crate) fn note_tampering(&self, tampers: bool) -> Result<()> {
        if tampers && self.holds_secret() {
            return Err(LOCKED.into());
        }
        self.state.lock().is_tampered_with |= tampers;
        Ok(())
    }

    /// Called before anything that could stand in for a site. A reload can send a password again, long after the fill.
    pub(crate) fn note_impersonation(&self, impersonates: bool) -> Result<()> {
        if impersonates && self.state.lock().has_sent_secret {
            return Err(
                "That is refused in a session that has signed in with a stored secret. Use another session.".into()
            );
        }
        self.note_tampering(impersonates)
    }

    /// `value` is absent if the owner may send that secret nowhere.
    pub(crate) async fn fill_secret(&self, selector: &str, name: &str, value: Option<String>) -> Result<Value> {
        let field = self.element(selector).await?;
        let origin = self.on(&field, "passwordSite", Value::Null).await?;
        let url = Url::parse(text(&origin))
            .ok()
            .filter(is_safe_for_tokens)
            .ok_or("A secret is filled in only on an https page.")?;
        let is_granted = self.gate.rules.lock().grants.secret_endpoints(name).any(|site| site.matches(&url));
        let Some(value) = value.filter(|_| is_granted) else {
            return Err(Obstacle::NeedsGrants(vec![Capability::Secret {
                name: name.into(),
                towards: Endpoint::of(&url),
            }]));
        };
        let is_watched = {
            let state = self.state.lock();
            state.is_tampered_with || state.trace.is_some()
        };
        if is_watched {
            return Err("This session has run your scripts, ignored HTTPS errors or is being traced, so a secret \
                 could be read from it. End it with browser_close, and sign in first."
                .into());
        }
        self.tab()?.holds_secret = true;
        self.state.lock().has_sent_secret = true;
        self.on(&field, "setPassword", json!({ "origin": origin, "value": value })).await?;
        Ok(json!({ "filled": name }))
    }

    pub(crate) async fn log_in(&self, name: &str, username: Option<String>, value: Option<String>) -> Result<Value> {
        if let Some(username) = username {
            let field =
                self.handle_from(Some(&self.element(PASSWORD_FIELD).await?), "usernameField", Value::Null).await?;
            self.fill(
                &field.ok_or("No field for a username comes before the password's. Use browser_fill.")?,
                &username,
            )
            .await?;
        }
        self.fill_secret(PASSWORD_FIELD, name, value).await?;
        self.press("Enter").await
    }
}
