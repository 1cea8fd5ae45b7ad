//! Cookies, and the saved state in which a sign-in outlasts its session.

use serde_json::{Map, Value, json};

use crate::Result;
use crate::session::{Route, RouteAnswer, Session, text};

const COOKIE_FIELDS: [&str; 8] = ["name", "value", "domain", "path", "expires", "httpOnly", "secure", "sameSite"];

fn plain_cookies(cookies: &Value) -> Vec<Value> {
    let is_set = |(name, value): &(&str, Value)| !value.is_null() && (*name != "expires" || value.as_f64() > Some(0.0));
    let plain =
        |cookie: &Value| COOKIE_FIELDS.into_iter().map(|name| (name, cookie[name].clone())).filter(is_set).collect();
    cookies.as_array().into_iter().flatten().map(plain).collect()
}

impl Session {
    pub(crate) async fn cookies(&self) -> Result<Value> {
        Ok(json!({
            "cookies": plain_cookies(&self.call_on_context("Storage.getCookies", json!({})).await?["cookies"]),
        }))
    }

    pub(crate) async fn set_cookie(&self, name: String, value: String) -> Result<Value> {
        let url = Some(self.whereabouts().await?["url"].take())
            .filter(|url| text(url).starts_with("http"))
            .ok_or("Open the cookie's site first.")?;
        self.call_on_context(
            "Storage.setCookies",
            json!({ "cookies": [{ "name": name, "value": value, "url": url, "path": "/" }] }),
        )
        .await?;
        Ok(json!({ "set": true }))
    }

    /// In the format of Playwright's `storageState`.
    pub(crate) async fn save_state(&self, name: &str) -> Result<Value> {
        let (mut state, mut origins) = (self.cookies().await?, self.state.lock().loaded_storage.clone());
        let is_readable = |tab: &&crate::session::Tab| tab.dialog.is_none();
        let (current, tabs): (_, Vec<_>) = {
            let state = self.state.lock();
            (state.current.clone(), state.tabs.iter().filter(is_readable).map(|tab| tab.channel.clone()).collect())
        };
        for tab in tabs {
            self.state.lock().current = tab;
            // A blank page, or one that failed to load, has none.
            let Ok(stored) = self.in_page("getStorage", json!({})).await else { continue };
            let items = stored["data"]
                .as_object()
                .into_iter()
                .flatten()
                .map(|(name, value)| json!({ "name": name, "value": value }));
            origins.insert(text(&stored["origin"]).into(), items.collect());
        }
        self.state.lock().current = current;
        state["origins"] =
            origins.into_iter().map(|(origin, items)| json!({ "origin": origin, "localStorage": items })).collect();
        Ok(json!({ "path": self.workspace.write_state(name, &format!("{state:#}"))? }))
    }

    pub(crate) async fn load_state(&self, name: &str) -> Result<Value> {
        let state: Value = serde_json::from_str(self.workspace.read_state(name)?.trim_start_matches('\u{feff}'))
            .map_err(|error| format!("That state is not valid JSON: {error}."))?;
        let (cookies, origins) =
            (plain_cookies(&state["cookies"]), state["origins"].as_array().cloned().unwrap_or_default());
        self.call_on_context("Storage.setCookies", json!({ "cookies": cookies })).await?;
        let current = self.state.lock().current.clone();
        self.new_tab(false).await?;
        let mut loaded = Ok(());
        for origin in &origins {
            loaded = loaded.and(self.load_storage(text(&origin["origin"]), &origin["localStorage"]).await);
        }
        self.close_tab(None).await?;
        self.state.lock().current = current;
        loaded.map(|()| json!({ "cookies": cookies.len(), "origins": origins.len() }))
    }

    /// A site's storage is reached through a page of that site, so it gets an empty one that asks the network nothing.
    async fn load_storage(&self, origin: &str, items: &Value) -> Result<()> {
        let url = crate::gate::parse_address(origin)?.join("/.architect-storage")?.to_string();
        self.route(Route { pattern: url.clone(), answer: RouteAnswer::Body("<link rel=icon href=data:,>".into()) })
            .await?;
        let went = self.call("Page.navigate", json!({ "url": url })).await;
        self.remove_routes(Some(&url)).await.and(went)?;
        let by_name: Map<_, _> = items
            .as_array()
            .into_iter()
            .flatten()
            .map(|item| (text(&item["name"]).into(), item["value"].clone()))
            .collect();
        let setting = || async { Ok(Ok(self.in_page("setStorage", json!({ "items": by_name })).await?)) };
        crate::elements::patiently(setting).await?;
        self.state.lock().loaded_storage.insert(origin.into(), items.clone());
        Ok(())
    }
}
