//! Finds elements, and runs `page.js` and callers' scripts in the page.

use std::time::{Duration, Instant};

use architect_api::actions::browser::{Command, FindAction};
use architect_api::browser::Obstacle;
use architect_model::shorten;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Result;
use crate::session::{Session, text};

/// It runs in a world of its own, where the page's scripts can neither see it nor change what it calls.
const PAGE_SCRIPT: &str = include_str!("page.js");
pub const ELEMENT_PATIENCE: Duration = Duration::from_secs(5);
const POLL: Duration = Duration::from_millis(50);
const SCRIPT_PATIENCE_MS: u32 = 25_000;

/// Chromium's handle on an element.
pub type Element = String;

/// Whether the page was between two documents, so that trying again may work.
pub fn may_pass(obstacle: &Obstacle) -> bool {
    let signs = ["context", "navigated", "frame for given id", "not attached"];
    matches!(obstacle, Obstacle::Failed(message) if signs.iter().any(|words| message.contains(words)))
}

/// Repeats `attempt` while it gives `Err(reason)` inside `Ok`, for as long as an element is waited for.
pub async fn patiently<T, Attempt: Future<Output = Result<std::result::Result<T, String>>>>(
    attempt: impl Fn() -> Attempt,
) -> Result<T> {
    let started = Instant::now();
    loop {
        let obstacle = match attempt().await {
            Ok(Ok(found)) => return Ok(found),
            Ok(Err(reason)) => reason.into(),
            Err(obstacle) if may_pass(&obstacle) => obstacle,
            Err(obstacle) => return Err(obstacle),
        };
        if started.elapsed() > ELEMENT_PATIENCE {
            return Err(obstacle);
        }
        tokio::time::sleep(POLL).await;
    }
}

pub fn command_for(action: FindAction, selector: String, value: Option<String>) -> Result<Command> {
    let value = value.ok_or("That action needs action_value.");
    Ok(match action {
        FindAction::Click => Command::Click { selector, new_tab: None },
        FindAction::Fill => Command::Fill { selector, value: Some(value?), secret: None },
        FindAction::Type => Command::Type { selector, text: value? },
        FindAction::Hover => Command::Hover { selector },
        FindAction::Focus => Command::Focus { selector },
        FindAction::Check => Command::Check { selector },
        FindAction::Uncheck => Command::Uncheck { selector },
        FindAction::Text => Command::GetText { selector },
    })
}

fn ref_number(selector: &str) -> Option<usize> {
    let selector = selector.trim();
    selector.strip_prefix(['@']).or(selector.strip_prefix("ref=")).unwrap_or(selector).strip_prefix('e')?.parse().ok()
}

/// The remote object that a script gave, or what it threw.
fn result_of(mut evaluated: Value) -> Result<Value> {
    let thrown = &evaluated["exceptionDetails"]["exception"];
    match thrown["description"].as_str().map(Into::into).or(thrown.get("value").map(Value::to_string)) {
        Some::<String>(message) => {
            Err(message.split("\n    at ").next().unwrap_or_default().trim_start_matches("Error: ").into())
        }
        None => Ok(evaluated["result"].take()),
    }
}

impl Session {
    pub(crate) fn frame_id(&self) -> Result<String> {
        let tab = self.tab()?;
        Ok(tab.frame.clone().unwrap_or_else(|| tab.target.clone()))
    }

    async fn own_world(&self) -> Result<Value> {
        Ok(self
            .call("Page.createIsolatedWorld", json!({ "frameId": self.frame_id()?, "worldName": "architect" }))
            .await?["executionContextId"]
            .take())
    }

    async fn run_page_script(
        &self,
        element: Option<&Element>,
        operation: &str,
        argument: Value,
        by_value: bool,
    ) -> Result<Value> {
        let mut call = json!({
            "functionDeclaration": PAGE_SCRIPT,
            "arguments": [{ "value": operation }, { "value": argument }],
            "returnByValue": by_value,
            "awaitPromise": true,
        });
        match element {
            Some(element) => call["objectId"] = json!(element),
            None => call["executionContextId"] = self.own_world().await?,
        }
        result_of(self.call("Runtime.callFunctionOn", call).await?)
    }

    /// An operation of `page.js` on the document.
    pub(crate) async fn in_page(&self, operation: &str, argument: Value) -> Result<Value> {
        Ok(self.run_page_script(None, operation, argument, true).await?["value"].take())
    }

    /// An operation of `page.js` on an element.
    pub(crate) async fn on(&self, element: &Element, operation: &str, argument: Value) -> Result<Value> {
        Ok(self.run_page_script(Some(element), operation, argument, true).await?["value"].take())
    }

    /// An operation of `page.js` that gives an element, a list of them, or nothing.
    pub(crate) async fn handle_from(
        &self,
        element: Option<&Element>,
        operation: &str,
        argument: Value,
    ) -> Result<Option<Element>> {
        Ok(self.run_page_script(element, operation, argument, false).await?["objectId"].as_str().map(Into::into))
    }

    async fn element_now(&self, selector: &str) -> Result<Option<Element>> {
        let Some(number) = ref_number(selector) else { return self.handle_from(None, "first", selector.into()).await };
        let node = self.tab().map(|tab| tab.refs.get(number.checked_sub(tab.refs_before + 1)?).copied())?;
        let stale = || format!("@e{number} is not on this page any more. Take a new snapshot.");
        let wanted = json!({ "backendNodeId": node.ok_or_else(stale)?, "executionContextId": self.own_world().await? });
        Ok(self.call("DOM.resolveNode", wanted).await.map_err(|_| stale())?["object"]["objectId"]
            .as_str()
            .map(Into::into))
    }

    /// Of several that match, the first that is shown.
    pub(crate) async fn element(&self, selector: &str) -> Result<Element> {
        patiently(|| async {
            Ok(self
                .element_now(selector)
                .await?
                .ok_or_else(|| format!("No element matches {}. See browser_snapshot.", shorten(selector, 200))))
        })
        .await
    }

    pub(crate) async fn is_visible(&self, selector: &str) -> Result<bool> {
        match self.element_now(selector).await? {
            Some(element) => Ok(self.on(&element, "visible", Value::Null).await? == true),
            None => Ok(false),
        }
    }

    pub(crate) async fn count(&self, selector: &str) -> Result<Value> {
        match ref_number(selector) {
            Some(_) => Ok(self.element_now(selector).await?.iter().len().into()),
            None => self.in_page("count", selector.into()).await,
        }
    }

    pub(crate) async fn node_of(&self, element: &Element) -> Result<i64> {
        Ok(self.call("DOM.describeNode", json!({ "objectId": element })).await?["node"]["backendNodeId"]
            .as_i64()
            .ok_or("The element has gone.")?)
    }

    /// A node keeps its ref for as long as its document lasts.
    pub(crate) fn ref_for(&self, node: i64) -> Result<usize> {
        let mut tab = self.tab()?;
        let place = tab.refs.iter().rposition(|known| *known == node).unwrap_or(tab.refs.len());
        if place == tab.refs.len() {
            tab.refs.push(node);
        }
        Ok(tab.refs_before + place + 1)
    }

    /// Gives the element's ref.
    pub(crate) async fn find(&self, query: Value) -> Result<String> {
        let node = patiently(|| async {
            let node = match query["by"] == "role" {
                true => {
                    self.node_with_role(text(&query["value"]), query["name"].as_str(), query["exact"] == true).await?
                }
                false => match self.handle_from(None, "find", query.clone()).await? {
                    Some(element) => Some(self.node_of(&element).await?),
                    None => None,
                },
            };
            Ok(node.ok_or_else(|| format!("No element has that {}. See browser_snapshot.", text(&query["by"]))))
        });
        Ok(format!("@e{}", self.ref_for(node.await?)?))
    }

    pub(crate) async fn eval(&self, code: String, is_base64: bool) -> Result<Value> {
        self.note_tampering(true)?;
        let decoded = || String::from_utf8(BASE64_STANDARD.decode(code.trim()).ok()?).ok();
        let code = if is_base64 { decoded().ok_or("The code is not base64 of UTF-8 text.")? } else { code };
        self.then_settle(async { Ok(json!({ "result": self.evaluate(&code).await? })) }).await
    }

    /// Takes what a console takes, and also the body of an async function.
    pub(crate) async fn evaluate(&self, code: &str) -> Result<Value> {
        let world = patiently(|| async {
            let frame = self.frame_id()?;
            Ok(self
                .tab()?
                .page_worlds
                .get(&frame)
                .copied()
                .ok_or_else(|| "The page has no context for scripts yet.".into()))
        })
        .await?;
        let evaluate = async |code: String| {
            let script = json!({
                "expression": code,
                "contextId": world,
                "replMode": true,
                "awaitPromise": true,
                "userGesture": true,
                "timeout": SCRIPT_PATIENCE_MS,
            });
            result_of(self.call("Runtime.evaluate", script).await?)
        };
        let mut result = match evaluate(code.into()).await {
            Err(Obstacle::Failed(message)) if message.starts_with("SyntaxError: Illegal return") => {
                evaluate(format!("(async () => {{{code}\n}})()")).await?
            }
            other => other?,
        };
        if let Some(object) = result["objectId"].as_str() {
            let settle = "async function () { const value = await this; return value instanceof Element ? \
                 value.outerHTML : JSON.parse(JSON.stringify(value) ?? 'null') }";
            let call = json!({
                "objectId": object,
                "functionDeclaration": settle,
                "returnByValue": true,
                "awaitPromise": true,
            });
            result = result_of(self.call("Runtime.callFunctionOn", call).await?)?;
        }
        Ok(result.get("value").or(result.get("unserializableValue")).cloned().unwrap_or_default())
    }
}
