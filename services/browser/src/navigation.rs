//! Going to pages, waiting for them, and tabs.

use std::time::{Duration, Instant};

use architect_api::actions::browser::LoadState;
use architect_model::capability::Endpoint;
use serde_json::{Value, json};
use url::Url;

use crate::Result;
use crate::events::{MAX_TABS, address_matches};
use crate::gate::parse_address;
use crate::session::{Loading, Session, State, text};

/// Within the deadline of an action, so that a page that never stops loading is still reported on.
const PATIENCE: Duration = Duration::from_secs(25);
const NETWORK_IDLE: Duration = Duration::from_millis(500);
/// A navigation that a page has asked for starts within this, or never.
const STARTS_WITHIN: Duration = Duration::from_secs(2);
const POLL: Duration = Duration::from_millis(50);

fn has_reached(state: &State, wanted: LoadState) -> bool {
    let Some(tab) = state.current_tab() else { return true };
    match tab.loading {
        Loading::Requested(at) => at.elapsed() > STARTS_WITHIN,
        Loading::Started => false,
        Loading::Parsed => wanted == LoadState::DomContentLoaded,
        Loading::Done if wanted == LoadState::NetworkIdle => {
            tab.in_flight.is_empty() && tab.last_traffic.is_none_or(|at| at.elapsed() >= NETWORK_IDLE)
        }
        Loading::Done => state.downloading.is_empty(),
    }
}

impl Session {
    pub(crate) async fn whereabouts(&self) -> Result<Value> {
        let target = self.tab()?.target.clone();
        self.describe_tab(&target).await
    }

    async fn describe_tab(&self, target: &str) -> Result<Value> {
        let info = self.chromium.call(None, "Target.getTargetInfo", json!({ "targetId": target })).await?;
        Ok(json!({ "url": info["targetInfo"]["url"], "title": info["targetInfo"]["title"] }))
    }

    pub(crate) async fn allowed_address(&self, address: &str) -> Result<Url> {
        let (url, rules) = (parse_address(address)?, self.gate.rules.lock().clone());
        rules.check(&self.gate.egress, std::slice::from_ref(&url), &[]).await.map(|()| url)
    }

    pub(crate) async fn open(&self, address: &str, wait_until: Option<LoadState>) -> Result<Value> {
        let url = self.allowed_address(address).await?;
        self.gate.refusals.lock().clear();
        let went = self.call("Page.navigate", json!({ "url": url })).await?;
        if went["isDownload"] == true {
            self.until(|state| (!state.downloaded.is_empty()).then_some(())).await;
        }
        let reply = self.arrive(wait_until.unwrap_or(LoadState::Load)).await?;
        match went["errorText"]
            .as_str()
            .filter(|error| !["net::ERR_ABORTED", "net::ERR_HTTP_RESPONSE_CODE_FAILURE"].contains(error))
        {
            Some(error) => Err(format!("The page did not load: {error}.").into()),
            None => Ok(reply),
        }
    }

    /// Waits for the page, and says where it is. If it was led to a site that it may not reach, that is the answer.
    async fn arrive(&self, wanted: LoadState) -> Result<Value> {
        let has_arrived =
            tokio::time::timeout(PATIENCE, self.until(|state| has_reached(state, wanted).then_some(()))).await.is_ok();
        let Ok((asked_for, status)) = self.tab().map(|mut tab| (tab.asked_for.take(), tab.status)) else {
            return Ok(json!({ "closed": true }));
        };
        let mut reply = self.whereabouts().await?;
        if let Some(url) = asked_for.and_then(|url| Url::parse(&url).ok()) {
            let reason = Endpoint::of(&url).and_then(|site| self.gate.refusals.lock().get(&site.to_string()).cloned());
            if let Some(reason) = reason.filter(|_| status.is_none_or(|status| status >= 400)) {
                return self
                    .allowed_address(url.as_str())
                    .await
                    .and(Err(format!("The page did not load. {reason}").into()));
            }
            status.into_iter().for_each(|status| reply["status"] = status.into());
        }
        if !has_arrived {
            reply["loading"] = true.into();
        }
        Ok(reply)
    }

    /// Does something that may lead to another page or open a tab, and then waits for that.
    pub(crate) async fn then_settle(&self, action: impl Future<Output = Result<Value>>) -> Result<Value> {
        let tabs_before = self.state.lock().tabs.len();
        let mut reply = action.await?;
        // By the time this is answered the page's handlers have run, and we have heard what they started.
        self.in_page("nextTask", Value::Null).await.ok();
        if self
            .tab()
            .is_ok_and(|tab| !matches!(tab.loading, Loading::Done | Loading::Parsed) || tab.asked_for.is_some())
            || !self.state.lock().downloading.is_empty()
        {
            let arrived = self.arrive(LoadState::Load).await?;
            arrived.as_object().into_iter().flatten().for_each(|(name, value)| reply[name] = value.clone());
        }
        let tabs = self.state.lock().tabs.len();
        if tabs > tabs_before {
            reply["new_tab"] = (tabs - 1).into();
        }
        Ok(reply)
    }

    pub(crate) async fn reload(&self) -> Result<Value> {
        self.tab()?.loading = Loading::Requested(Instant::now());
        self.call("Page.reload", json!({})).await?;
        self.arrive(LoadState::Load).await
    }

    pub(crate) async fn go_in_history(&self, step: i64) -> Result<Value> {
        let history = self.call("Page.getNavigationHistory", json!({})).await?;
        let place = usize::try_from(history["currentIndex"].as_i64().unwrap_or(0) + step).ok();
        let entry =
            place.and_then(|place| history["entries"].get(place)).ok_or("There is no page in that direction.")?;
        self.tab()?.loading = Loading::Requested(Instant::now());
        self.call("Page.navigateToHistoryEntry", json!({ "entryId": entry["id"] })).await?;
        self.arrive(LoadState::Load).await
    }

    pub(crate) async fn wait(
        &self,
        selector: Option<String>,
        ms: Option<u32>,
        words: Option<String>,
        url: Option<String>,
        load: Option<LoadState>,
        condition: Option<String>,
    ) -> Result<Value> {
        if [&selector, &words, &url, &condition].iter().all(|given| given.is_none()) && ms.is_none() && load.is_none() {
            return Err("Give what to wait for: selector, ms, text, url, load or fn.".into());
        }
        let (started, pause) = (Instant::now(), Duration::from_millis(ms.unwrap_or(0).into()));
        if pause > PATIENCE {
            return Err(format!("A wait is at most {} ms.", PATIENCE.as_millis()).into());
        }
        self.note_tampering(condition.is_some())?;
        tokio::time::sleep(pause).await;
        let unmet = async || -> Result<Option<&str>> {
            Ok(Some(match () {
                () if load.is_some_and(|wanted| !has_reached(&self.state.lock(), wanted)) => "load",
                () if let Some(pattern) = &url && !address_matches(pattern, text(&self.whereabouts().await?["url"])) => "url",
                () if let Some(selector) = &selector && !self.is_visible(selector).await? => "selector",
                () if let Some(words) = &words && self.in_page("shows", json!(words)).await? != true => "text",
                () if let Some(code) = &condition && self.evaluate(&format!("Promise.resolve(({code}\n)).then((met) => typeof met === 'function' ? met() : met).then(Boolean)")).await? != true => "fn",
                () => return Ok(None),
            }))
        };
        loop {
            match (unmet().await, started.elapsed() < PATIENCE) {
                (Ok(None), _) => return self.whereabouts().await,
                (Ok(Some(what)), false) => {
                    return Err(format!("The wait for {what} timed out after {} s.", PATIENCE.as_secs()).into());
                }
                // A page that is being replaced cannot be asked.
                (Err(obstacle), has_time) if !has_time || !crate::elements::may_pass(&obstacle) => {
                    return Err(obstacle);
                }
                _ => tokio::time::sleep(POLL).await,
            }
        }
    }

    pub(crate) async fn enter_frame(&self, selector: Option<String>) -> Result<Value> {
        let frame = match selector.filter(|selector| selector != "main") {
            Some(selector) => {
                let node = self.call("DOM.describeNode", json!({ "objectId": self.element(&selector).await? })).await?;
                Some(node["node"]["frameId"].as_str().ok_or("That element is not an iframe.")?.to_owned())
            }
            None => None,
        };
        self.tab()?.frame = frame;
        Ok(json!({ "frame": self.in_page("address", Value::Null).await? }))
    }

    pub(crate) async fn answer_dialog(&self, accept: bool, text: Option<String>) -> Result<Value> {
        let dialog = self.tab()?.dialog.take().ok_or("No dialog is open.")?;
        self.call("Page.handleJavaScriptDialog", json!({ "accept": accept, "promptText": text.unwrap_or_default() }))
            .await?;
        tokio::select! {
            settled = self.then_settle(async { Ok(json!({ "answered": dialog })) }) => settled,
            next = self.until(|state| state.open_dialog()) => Ok(json!({ "dialog": next })),
        }
    }

    pub(crate) async fn new_tab(&self, in_new_window: bool) -> Result<()> {
        if self.state.lock().tabs.len() >= MAX_TABS {
            return Err(format!("A session has at most {MAX_TABS} tabs. Close one with browser_tab_close.").into());
        }
        let mut wanted = json!({ "url": "about:blank" });
        if in_new_window || self.state.lock().tabs.is_empty() {
            wanted["newWindow"] = true.into();
        }
        let created = self.call_on_context("Target.createTarget", wanted).await?;
        let channel = self
            .until(|state| Some(state.tabs.iter().find(|tab| created["targetId"] == tab.target)?.channel.clone()))
            .await;
        self.state.lock().current = channel;
        // Its set-up has been sent, and is done by the time this is answered.
        self.in_page("nextTask", Value::Null).await.ok();
        self.tab()?.loading = Loading::Done;
        Ok(())
    }

    pub(crate) async fn list_tabs(&self) -> Result<Value> {
        let (current, mut tabs) = (self.state.lock().current.clone(), Vec::new());
        let known: Vec<_> =
            self.state.lock().tabs.iter().map(|tab| (tab.target.clone(), tab.channel == current)).collect();
        for (index, (target, is_current)) in known.into_iter().enumerate() {
            let tab = self.describe_tab(&target).await.unwrap_or_default();
            tabs.push(json!({ "index": index, "url": tab["url"], "title": tab["title"], "active": is_current }));
        }
        Ok(json!({ "tabs": tabs }))
    }

    fn tab_at(&self, index: usize) -> Result<(String, String)> {
        let state = self.state.lock();
        let tab = state
            .tabs
            .get(index)
            .ok_or_else(|| format!("There is no tab {index}. There are {}, counted from 0.", state.tabs.len()))?;
        Ok((tab.target.clone(), tab.channel.clone()))
    }

    pub(crate) async fn switch_tab(&self, index: usize) -> Result<Value> {
        let (_, channel) = self.tab_at(index)?;
        self.state.lock().current = channel;
        if self.tab()?.dialog.is_some() {
            return self.whereabouts().await;
        }
        self.call("Page.bringToFront", json!({})).await?;
        self.arrive(LoadState::DomContentLoaded).await
    }

    pub(crate) async fn close_tab(&self, index: Option<usize>) -> Result<Value> {
        let target = match index {
            Some(index) => self.tab_at(index)?.0,
            None => self.tab()?.target.clone(),
        };
        self.chromium.call(None, "Target.closeTarget", json!({ "targetId": target })).await?;
        self.until(|state| state.tabs.iter().all(|tab| tab.target != target).then_some(())).await;
        self.list_tabs().await
    }
}
