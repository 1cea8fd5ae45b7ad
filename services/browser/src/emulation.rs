//! What every tab of a session is told about its device and its network.

use architect_api::actions::JsonObject;
use futures_util::future::try_join_all;
use serde_json::{Value, json};

use crate::Result;
use crate::session::{Route, RouteAnswer, Session};

const MAX_SIDE: u16 = 8000;
const MAX_ROUTES: usize = 100;
const IPHONE: &str = "Mozilla/5.0 (iPhone; CPU iPhone OS 18_0 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like \
     Gecko) Version/18.0 Mobile/15E148 Safari/604.1";
const IPAD: &str = "Mozilla/5.0 (iPad; CPU OS 18_0 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) \
     Version/18.0 Mobile/15E148 Safari/604.1";
const ANDROID: &str =
    "Mozilla/5.0 (Linux; Android 10; K) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/140.0.0.0 Mobile Safari/537.36";
/// Name, width, height, pixel ratio and user agent. An empty one is Chromium's own.
const DEVICES: [(&str, u16, u16, f64, &str); 13] = [
    ("iPhone SE", 375, 667, 2.0, IPHONE),
    ("iPhone 12", 390, 844, 3.0, IPHONE),
    ("iPhone 13", 390, 844, 3.0, IPHONE),
    ("iPhone 14", 390, 844, 3.0, IPHONE),
    ("iPhone 15", 393, 852, 3.0, IPHONE),
    ("iPhone 16", 393, 852, 3.0, IPHONE),
    ("iPad", 820, 1180, 2.0, IPAD),
    ("iPad Pro", 1024, 1366, 2.0, IPAD),
    ("Pixel 5", 393, 851, 2.75, ANDROID),
    ("Pixel 7", 412, 915, 2.625, ANDROID),
    ("Pixel 9", 412, 923, 2.625, ANDROID),
    ("Galaxy S24", 360, 780, 3.0, ANDROID),
    ("Desktop", 1280, 720, 1.0, ""),
];

impl Session {
    /// Sends a command to every tab, and to those that open later.
    pub(crate) async fn set_everywhere(&self, method: &'static str, params: Value) -> Result<Value> {
        let send = |tab: &crate::session::Tab| {
            let answer = self.chromium.call(Some(&tab.channel), method, params.clone());
            // A tab that shows a dialog answers only once that has closed.
            tab.dialog.is_none().then_some(answer)
        };
        let sent: Vec<_> = self.state.lock().tabs.iter().filter_map(send).collect();
        try_join_all(sent).await?;
        self.state.lock().overrides.insert(method, params);
        Ok(json!({ "set": true }))
    }

    async fn set_screen(&self, width: u16, height: u16, ratio: f64, is_mobile: bool) -> Result<Value> {
        self.set_everywhere(
            "Emulation.setDeviceMetricsOverride",
            json!({ "width": width, "height": height, "deviceScaleFactor": ratio, "mobile": is_mobile }),
        )
        .await?;
        Ok(json!({ "width": width, "height": height }))
    }

    pub(crate) async fn set_viewport(&self, width: u16, height: u16) -> Result<Value> {
        if ![width, height].iter().all(|side| (1..=MAX_SIDE).contains(side)) {
            return Err(format!("A viewport's sides are 1 to {MAX_SIDE} pixels.").into());
        }
        self.set_screen(width, height, 1.0, false).await
    }

    pub(crate) async fn set_device(&self, wanted: &str) -> Result<Value> {
        let device = DEVICES.into_iter().find(|(name, ..)| name.eq_ignore_ascii_case(wanted.trim()));
        let (_, width, height, ratio, user_agent) = device.ok_or_else(|| {
            format!(
                "The devices are: {}. For another, use browser_set_viewport.",
                DEVICES.map(|(name, ..)| name).join(", ")
            )
        })?;
        self.set_everywhere("Emulation.setUserAgentOverride", json!({ "userAgent": user_agent })).await?;
        self.set_everywhere("Emulation.setTouchEmulationEnabled", json!({ "enabled": !user_agent.is_empty() })).await?;
        self.set_screen(width, height, ratio, !user_agent.is_empty()).await
    }

    pub(crate) async fn set_position(&self, latitude: f64, longitude: f64) -> Result<Value> {
        self.call_on_context("Browser.grantPermissions", json!({ "permissions": ["geolocation"] })).await?;
        self.set_everywhere(
            "Emulation.setGeolocationOverride",
            json!({ "latitude": latitude, "longitude": longitude, "accuracy": 1 }),
        )
        .await
    }

    pub(crate) async fn set_offline(&self, offline: bool) -> Result<Value> {
        self.set_everywhere(
            "Network.emulateNetworkConditions",
            json!({ "offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1 }),
        )
        .await
    }

    pub(crate) async fn set_headers(&self, mut headers: JsonObject) -> Result<Value> {
        // With another Host, a granted address would serve a site that has no grant.
        if headers
            .keys()
            .any(|name| name.trim().parse::<http::HeaderName>().ok().is_none_or(|name| name == http::header::HOST))
        {
            return Err("Each header needs a valid name, and Host cannot be set.".into());
        }
        headers.values_mut().filter(|value| !value.is_string()).for_each(|value| *value = value.to_string().into());
        self.set_everywhere("Network.setExtraHTTPHeaders", json!({ "headers": headers })).await
    }

    pub(crate) async fn set_credentials(&self, username: String, password: String) -> Result<Value> {
        self.state.lock().credentials = Some((username, password));
        self.intercept().await
    }

    pub(crate) async fn add_route(&self, pattern: String, abort: bool, body: Option<Value>) -> Result<Value> {
        self.note_impersonation(body.is_some())?;
        let answer = match body {
            _ if abort => RouteAnswer::Abort,
            Some(Value::String(text)) => RouteAnswer::Body(text),
            Some(json) => RouteAnswer::Body(json.to_string()),
            None => RouteAnswer::Pass,
        };
        self.route(Route { pattern, answer }).await
    }

    pub(crate) async fn route(&self, route: Route) -> Result<Value> {
        if self.state.lock().routes.len() >= MAX_ROUTES {
            return Err(format!(
                "A session has at most {MAX_ROUTES} routes. Remove some with browser_network_unroute."
            )
            .into());
        }
        self.state.lock().routes.push(route);
        self.intercept().await
    }

    pub(crate) async fn remove_routes(&self, pattern: Option<&str>) -> Result<Value> {
        let removed = self
            .state
            .lock()
            .routes
            .extract_if(.., |route| pattern.is_none_or(|pattern| route.pattern == pattern))
            .count();
        Ok(json!({ "removed": removed }))
    }

    async fn intercept(&self) -> Result<Value> {
        self.set_everywhere("Network.setCacheDisabled", json!({ "cacheDisabled": true })).await?;
        self.set_everywhere("Fetch.enable", json!({ "handleAuthRequests": true })).await
    }
}
