//! Keeps a session's state in step with what Chromium reports, and answers the events that wait for us.

use std::collections::VecDeque;
use std::time::Instant;

use architect_model::capability::wildcard_matches;
use architect_model::limits::{KIB, MIB};
use architect_model::shorten;
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::chromium::Event;
use crate::session::{Loading, RouteAnswer, Session, State, Tab, text};

pub const MAX_TABS: usize = 20;
const ENTRIES_KEPT: usize = 500;
const DOWNLOAD_BYTES: usize = 256 * MIB;

pub fn address_matches(pattern: &str, url: &str) -> bool {
    if pattern.contains('*') { wildcard_matches(pattern, url) } else { url.contains(pattern) }
}

fn keep<T>(log: &mut VecDeque<T>, entry: T) {
    log.drain(..log.len().saturating_sub(ENTRIES_KEPT - 1));
    log.push_back(entry);
}

/// Far longer than a secret, so that the gateway still recognises one.
fn cut(text: &str) -> String {
    shorten(text, 8 * KIB)
}

fn describe_value(remote: &Value) -> String {
    let member = |property: &Value| format!("{}: {}", text(&property["name"]), text(&property["value"]));
    match (remote.get("value"), remote["preview"]["properties"].as_array()) {
        (Some(Value::String(text)), _) => text.clone(),
        (Some(value), _) => value.to_string(),
        (None, Some(members)) if remote["subtype"] != "error" => {
            format!("{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
        }
        _ => remote["description"].as_str().unwrap_or(text(&remote["type"])).into(),
    }
}

impl Session {
    /// Whether the event was for this session.
    pub(crate) fn hear(&self, Event { method, session_id, params }: &Event) -> bool {
        let state = &mut *self.state.lock();
        match session_id {
            None => self.hear_from_browser(state, method, params),
            Some(channel) => {
                let place = state.tabs.iter().position(|tab| tab.channel == *channel);
                place.inspect(|place| self.hear_from_tab(state, *place, method, params)).is_some()
            }
        }
    }

    fn tell(&self, tab: Option<&str>, method: &'static str, params: Value) {
        drop(self.chromium.call(tab, method, params));
    }

    fn hear_from_browser(&self, state: &mut State, method: &str, params: &Value) -> bool {
        let (channel, download) = (text(&params["sessionId"]), text(&params["guid"]));
        match method {
            "Target.attachedToTarget" if params["targetInfo"]["browserContextId"] == self.context_id => {
                let target = text(&params["targetInfo"]["targetId"]);
                let enable = ["Page.enable", "Runtime.enable", "Network.enable"].map(|method| (method, json!({})));
                let focus = ("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
                for (method, params) in enable.into_iter().chain([focus]).chain(state.overrides.clone()) {
                    self.tell(Some(channel), method, params);
                }
                self.tell(Some(channel), "Runtime.runIfWaitingForDebugger", json!({}));
                match state.tabs.len() {
                    MAX_TABS.. => self.tell(None, "Target.closeTarget", json!({ "targetId": target })),
                    _ => state.tabs.push(Tab { target: target.into(), channel: channel.into(), ..Tab::default() }),
                }
            }
            "Target.detachedFromTarget" if state.tabs.iter().any(|tab| tab.channel == channel) => {
                state.tabs.retain(|tab| tab.channel != channel);
                state.trace.take_if(|trace| trace.tab == channel);
                if state.current == channel {
                    state.current = state.tabs.last().map_or_default(|tab| tab.channel.clone());
                }
            }
            "Browser.downloadWillBegin"
                if state.tabs.iter().any(|tab| {
                    tab.target == params["frameId"] || tab.page_worlds.contains_key(text(&params["frameId"]))
                }) =>
            {
                state.downloading.insert(download.into(), text(&params["suggestedFilename"]).into());
            }
            "Browser.downloadProgress" if state.downloading.contains_key(download) => match text(&params["state"]) {
                "inProgress" if params["receivedBytes"].as_f64() > Some(DOWNLOAD_BYTES as f64) => {
                    self.tell(
                        None,
                        "Browser.cancelDownload",
                        json!({ "guid": download, "browserContextId": self.context_id }),
                    );
                }
                "inProgress" => {}
                ended => {
                    let suggested = state.downloading.remove(download).unwrap_or_default();
                    let name =
                        params["filePath"].as_str().and_then(|path| path.rsplit('/').next()).unwrap_or(&suggested);
                    let remark = if ended == "completed" { "" } else { " (failed, or over the size limit of 256 MB)" };
                    state
                        .downloaded
                        .extend((state.downloaded.len() < ENTRIES_KEPT).then(|| format!("downloads/{name}{remark}")));
                }
            },
            _ => return false,
        }
        true
    }

    fn hear_from_tab(&self, state: &mut State, place: usize, method: &str, params: &Value) {
        let (tab, request_id) = (&mut state.tabs[place], text(&params["requestId"]));
        let is_main = params["frameId"] == tab.target;
        match method {
            "Page.frameRequestedNavigation" if is_main && params["disposition"] == "currentTab" => {
                tab.loading = Loading::Requested(Instant::now())
            }
            "Page.frameStartedLoading" if is_main => tab.loading = Loading::Started,
            "Page.domContentEventFired" if tab.loading == Loading::Started => tab.loading = Loading::Parsed,
            "Page.frameStoppedLoading" if is_main && !matches!(tab.loading, Loading::Requested(_)) => {
                tab.loading = Loading::Done
            }
            "Page.frameNavigated" if params["frame"]["id"] == tab.target => {
                tab.refs_before += std::mem::take(&mut tab.refs).len();
                (tab.holds_secret, tab.frame) = (false, None);
                tab.in_flight.clear();
                tab.challenged.clear();
            }
            "Page.frameDetached" => drop(tab.frame.take_if(|frame| params["frameId"] == *frame)),
            "Page.javascriptDialogOpening" if params["type"] == "beforeunload" => {
                self.tell(Some(&tab.channel), "Page.handleJavaScriptDialog", json!({ "accept": true }))
            }
            "Page.javascriptDialogOpening" => {
                tab.dialog = Some(json!({ "type": params["type"], "message": cut(text(&params["message"])) }))
            }
            "Page.javascriptDialogClosed" => tab.dialog = None,
            "Runtime.executionContextCreated" if params["context"]["auxData"]["isDefault"] == true => {
                tab.page_worlds.extend(
                    params["context"]["id"]
                        .as_i64()
                        .map(|id| (text(&params["context"]["auxData"]["frameId"]).into(), id)),
                );
            }
            "Runtime.executionContextDestroyed" => tab.page_worlds.retain(|_, id| params["executionContextId"] != *id),
            "Runtime.executionContextsCleared" => tab.page_worlds.clear(),
            // What a page says while it holds a password could be part of it.
            "Runtime.consoleAPICalled" if !tab.holds_secret => {
                let words: Vec<_> = params["args"].as_array().into_iter().flatten().map(describe_value).collect();
                keep(&mut state.console, json!({ "type": params["type"], "text": cut(&words.join(" ")) }));
            }
            "Runtime.exceptionThrown" if !tab.holds_secret => keep(
                &mut state.errors,
                json!({ "message": cut(&describe_value(&params["exceptionDetails"]["exception"])) }),
            ),
            "Network.requestWillBeSent" => {
                let url = text(&params["request"]["url"]);
                if is_main && params["type"] == "Document" {
                    (tab.asked_for, tab.status) = (Some(url.into()), None);
                }
                tab.in_flight.extend((params["type"] != "EventSource").then(|| request_id.to_owned()));
                tab.last_traffic = Some(Instant::now());
                let shown = if tab.holds_secret { url.split(['?', '#']).next().unwrap_or_default() } else { url };
                keep(
                    &mut state.requests,
                    (
                        request_id.into(),
                        json!({ "method": params["request"]["method"], "url": cut(shown), "type": params["type"] }),
                    ),
                );
            }
            "Network.responseReceived" | "Network.loadingFailed" | "Network.loadingFinished" => {
                let (status, error) = (&params["response"]["status"], &params["errorText"]);
                if is_main && params["type"] == "Document" {
                    tab.status = status.as_u64();
                }
                if status.is_null() {
                    tab.in_flight.remove(request_id);
                    tab.last_traffic = Some(Instant::now());
                }
                if let Some((_, request)) = state.requests.iter_mut().rev().find(|(id, _)| id == request_id) {
                    [("status", status), ("error", error)]
                        .into_iter()
                        .filter(|(_, value)| !value.is_null())
                        .for_each(|(name, value)| request[name] = value.clone());
                }
            }
            "Fetch.requestPaused" => {
                let route = state
                    .routes
                    .iter()
                    .rev()
                    .find(|route| address_matches(&route.pattern, text(&params["request"]["url"])));
                let (method, mut answer) = match route.map(|route| &route.answer) {
                    None | Some(RouteAnswer::Pass) => ("Fetch.continueRequest", json!({})),
                    Some(RouteAnswer::Abort) => ("Fetch.failRequest", json!({ "errorReason": "BlockedByClient" })),
                    Some(RouteAnswer::Body(body)) => {
                        let kind = if serde_json::from_str::<Value>(body).is_ok() {
                            "application/json"
                        } else {
                            "text/html; charset=utf-8"
                        };
                        let headers = json!([{ "name": "content-type", "value": kind }, { "name": "access-control-allow-origin", "value": "*" }]);
                        (
                            "Fetch.fulfillRequest",
                            json!({
                                "responseCode": 200,
                                "responseHeaders": headers,
                                "body": BASE64_STANDARD.encode(body),
                            }),
                        )
                    }
                };
                answer["requestId"] = request_id.into();
                self.tell(Some(&tab.channel), method, answer);
            }
            "Fetch.authRequired" => {
                // A second challenge means that they were wrong.
                let answer = match state.credentials.as_ref().filter(|_| tab.challenged.insert(request_id.into())) {
                    Some((username, password)) => {
                        json!({ "response": "ProvideCredentials", "username": username, "password": password })
                    }
                    None => json!({ "response": "CancelAuth" }),
                };
                self.tell(
                    Some(&tab.channel),
                    "Fetch.continueWithAuth",
                    json!({ "requestId": request_id, "authChallengeResponse": answer }),
                );
            }
            "Tracing.tracingComplete" => {
                state.trace.iter_mut().for_each(|trace| trace.stream = Some(text(&params["stream"]).into()))
            }
            _ => {}
        }
    }
}
