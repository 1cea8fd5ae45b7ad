//! Carries one command out in a session.

use std::collections::VecDeque;
use std::time::Duration;

use architect_api::actions::browser::{Command, Direction, MouseButton};
use architect_api::browser::SessionOptions;
use serde_json::{Value, json};

use crate::Result;
use crate::session::{Session, text};
use crate::snapshot::Outline;

const PATIENCE: Duration = Duration::from_secs(30);

fn take_log(log: &mut VecDeque<Value>, clear: Option<bool>) -> Value {
    if clear == Some(true) { log.drain(..).collect() } else { log.iter().cloned().collect() }
}

impl Session {
    pub async fn act(&self, options: SessionOptions, command: Command, secret: Option<String>) -> Result<Value> {
        self.check_beside_secret(&command)?;
        let needs_no_page = matches!(
            command,
            Command::DialogAccept { .. }
                | Command::DialogDismiss {}
                | Command::ListTabs {}
                | Command::SwitchTab { .. }
                | Command::CloseTab { .. }
        );

        if let Some(dialog) = self.state.lock().open_dialog().filter(|_| !needs_no_page) {
            return Err(format!(
                "A dialog is open: {dialog}. Answer it with browser_dialog_accept or browser_dialog_dismiss."
            )
            .into());
        }
        let acting = async {
            if self.state.lock().tabs.is_empty() {
                self.new_tab(false).await?;
            }
            self.apply(options).await?;
            self.carry_out(command, secret).await
        };
        // A dialog stops the page, and with it the command that opened it.
        let outcome = tokio::select! {
            biased;
            outcome = acting => outcome,
            dialog = self.until(|state| state.open_dialog()), if !needs_no_page => Ok(json!({ "dialog": dialog })),
            () = tokio::time::sleep(PATIENCE) => Err(format!("The page did not get there within {} s. If it is \
                 stuck, use browser_tab_close or browser_close.", PATIENCE.as_secs()).into()),
        };
        let (blocked, downloads) =
            (std::mem::take(&mut *self.gate.refusals.lock()), std::mem::take(&mut self.state.lock().downloaded));
        let mut reply = outcome?;
        let news =
            [("blocked", json!(blocked), blocked.is_empty()), ("downloads", json!(downloads), downloads.is_empty())];
        news.into_iter().filter(|(_, _, is_empty)| !is_empty).for_each(|(name, value, _)| reply[name] = value);
        Ok(reply)
    }

    async fn apply(
        &self,
        SessionOptions { session_name, ignore_https_errors, user_agent, .. }: SessionOptions,
    ) -> Result<()> {
        if let Some(ignore) = ignore_https_errors {
            self.note_impersonation(ignore)?;
            self.set_everywhere("Security.setIgnoreCertificateErrors", json!({ "ignore": ignore })).await?;
        }
        if let Some(user_agent) = user_agent {
            self.set_everywhere("Emulation.setUserAgentOverride", json!({ "userAgent": user_agent })).await?;
        }
        if let Some(name) = session_name.filter(|_| self.state.lock().saved_as.is_none()) {
            if self.workspace.has_state(&name)? {
                self.load_state(&name).await?;
            }
            self.state.lock().saved_as = Some(name);
        }
        Ok(())
    }

    async fn carry_out(&self, command: Command, secret: Option<String>) -> Result<Value> {
        use Command::*;
        let read = async |selector: &str, what: &str, argument: Value| {
            Ok(json!({ what: self.on(&self.element(selector).await?, what, argument).await? }))
        };
        match command {
            Open { url, wait_until, .. } => self.open(&url, wait_until).await,
            Back {} => self.go_in_history(-1).await,
            Forward {} => self.go_in_history(1).await,
            Reload {} => self.reload().await,
            Wait { selector, ms, text, url, load, r#fn } => self.wait(selector, ms, text, url, load, r#fn).await,
            Frame { selector } => self.enter_frame(selector).await,
            ListTabs {} => self.list_tabs().await,
            NewTab { url } => {
                self.new_tab(false).await?;
                self.open(url.as_deref().unwrap_or("about:blank"), None).await
            }
            NewWindow {} => {
                self.new_tab(true).await?;
                self.list_tabs().await
            }
            SwitchTab { index } => self.switch_tab(index).await,
            CloseTab { index } => self.close_tab(index).await,
            DialogAccept { text } => self.answer_dialog(true, text).await,
            DialogDismiss {} => self.answer_dialog(false, None).await,

            Click { selector, new_tab: Some(true) } => {
                let address = self.on(&self.element(&selector).await?, "link", Value::Null).await?;
                self.allowed_address(text(&address)).await?;
                self.new_tab(false).await?;
                self.open(text(&address), None).await
            }
            Click { selector, .. } => self.then_settle(self.click(&selector, 1)).await,
            DoubleClick { selector } => self.then_settle(self.click(&selector, 2)).await,
            Hover { selector } => self.then_settle(self.click(&selector, 0)).await,
            Check { selector } => self.then_settle(self.set_checked(&selector, true)).await,
            Uncheck { selector } => self.then_settle(self.set_checked(&selector, false)).await,
            Focus { selector } => read(&selector, "focused", Value::Null).await,
            ScrollIntoView { selector } => read(&selector, "scrolled", Value::Null).await,
            Highlight { selector } => read(&selector, "highlighted", Value::Null).await,
            Select { selector, value } => self.then_settle(read(&selector, "selected", value.into())).await,
            Type { selector, text } => self.then_settle(self.type_into(&selector, &text)).await,
            Fill { selector, value: Some(value), secret: None } => {
                self.then_settle(self.fill(&self.element(&selector).await?, &value)).await
            }
            Fill { selector, value: None, secret: Some(name) } => {
                self.then_settle(self.fill_secret(&selector, &name, secret)).await
            }
            Fill { .. } => Err("Give either value or secret.".into()),
            LogIn { name, username } => self.then_settle(self.log_in(&name, username, secret)).await,
            Scroll { direction, pixels, selector } => {
                let far = pixels.unwrap_or(300.0);
                let by = match direction {
                    Direction::Up => [0.0, -far],
                    Direction::Down => [0.0, far],
                    Direction::Left => [-far, 0.0],
                    Direction::Right => [far, 0.0],
                };
                read(selector.as_deref().unwrap_or(":root"), "position", json!(by)).await
            }
            Drag { source, target } => self.then_settle(self.drag(&source, &target)).await,
            Upload { selector, files } => self.then_settle(self.upload(&selector, files)).await,
            Find { by, value, action, action_value, name, exact, n } => {
                let selector =
                    self.find(json!({ "by": by, "value": value, "name": name, "exact": exact, "n": n })).await?;
                Box::pin(self.carry_out(crate::elements::command_for(action, selector, action_value)?, None)).await
            }
            Eval { code, base64 } => self.eval(code, base64 == Some(true)).await,

            Press { key } => self.then_settle(self.press(&key)).await,
            KeyDown { key } => self.then_settle(self.key(&key, true)).await,
            KeyUp { key } => self.then_settle(self.key(&key, false)).await,
            KeyboardType { text } => self.then_settle(self.type_text(&text)).await,
            InsertText { text } => self.then_settle(self.insert_text(&text)).await,
            MouseMove { x, y } => self.then_settle(self.move_mouse(x, y)).await,
            MouseDown { button } => {
                self.then_settle(self.mouse_button(button.unwrap_or(MouseButton::Left), true, 1)).await
            }
            MouseUp { button } => {
                self.then_settle(self.mouse_button(button.unwrap_or(MouseButton::Left), false, 1)).await
            }
            MouseWheel { dy, dx } => self.then_settle(self.turn_wheel(dx.unwrap_or(0.0), dy)).await,

            Snapshot { interactive, cursor, compact, depth, selector } => {
                let [interactive, cursor, compact] = [interactive, cursor, compact].map(|flag| flag == Some(true));
                let snapshot = self.snapshot(Outline { interactive, cursor, compact, depth, selector }).await?;
                Ok(json!({ "url": self.whereabouts().await?["url"], "snapshot": snapshot }))
            }
            Screenshot { path, full, annotate } => {
                self.screenshot(path, full == Some(true), annotate == Some(true)).await
            }
            Pdf { path } => self.save_pdf(&path).await,
            GetTitle {} => Ok(json!({ "title": self.whereabouts().await?["title"] })),
            GetUrl {} => Ok(json!({ "url": self.whereabouts().await?["url"] })),
            GetAttribute { selector, attribute } => {
                Ok(json!({ "value": self.on(&self.element(&selector).await?, "attribute", attribute.into()).await? }))
            }
            GetText { selector } => read(&selector, "text", Value::Null).await,
            GetHtml { selector } => read(&selector, "html", Value::Null).await,
            GetValue { selector } => read(&selector, "value", Value::Null).await,
            GetBox { selector } => read(&selector, "box", Value::Null).await,
            GetStyles { selector } => read(&selector, "styles", Value::Null).await,
            IsEnabled { selector } => read(&selector, "enabled", Value::Null).await,
            IsChecked { selector } => read(&selector, "checked", Value::Null).await,
            IsVisible { selector } => Ok(json!({ "visible": self.is_visible(&selector).await? })),
            GetCount { selector } => Ok(json!({ "count": self.count(&selector).await? })),

            SetViewport { width, height } => self.set_viewport(width, height).await,
            SetDevice { device } => self.set_device(&device).await,
            SetGeo { lat, lng } => self.set_position(lat, lng).await,
            SetOffline { enabled } => self.set_offline(enabled.unwrap_or(true)).await,
            SetHeaders { headers } => self.set_headers(headers).await,
            SetCredentials { username, password } => self.set_credentials(username, password).await,
            SetMedia { scheme } => {
                self.set_everywhere(
                    "Emulation.setEmulatedMedia",
                    json!({ "features": [{ "name": "prefers-color-scheme", "value": scheme }] }),
                )
                .await
            }
            Route { url, abort, body } => self.add_route(url, abort == Some(true), body).await,
            Unroute { url } => self.remove_routes(url.as_deref()).await,

            GetCookies {} => self.cookies().await,
            SetCookie { name, value } => self.set_cookie(name, value).await,
            ClearCookies {} => {
                self.call_on_context("Storage.clearCookies", json!({})).await.map(|_| json!({ "cleared": true }))
            }
            GetStorage { r#type, key } => self.in_page("getStorage", json!({ "area": r#type, "key": key })).await,
            SetStorage { r#type, key, value } => {
                self.in_page("setStorage", json!({ "area": r#type, "items": { key: value } })).await
            }
            ClearStorage { r#type } => self.in_page("clearStorage", json!({ "area": r#type })).await,
            SaveState { path } => self.save_state(&path).await,
            LoadSavedState { path } => self.load_state(&path).await,

            DiffSnapshot { baseline, selector, compact } => {
                self.diff_snapshot(baseline, Outline { selector, compact: compact == Some(true), ..Outline::default() })
                    .await
            }
            DiffScreenshot { baseline, output, threshold } => {
                self.diff_screenshot(self.workspace.read(&baseline)?, output, threshold).await
            }
            DiffUrl { url1, url2, screenshot, selector, wait_until } => {
                self.diff_pages([url1, url2], screenshot == Some(true), selector, wait_until).await
            }
            Console { clear } => Ok(json!({ "messages": take_log(&mut self.state.lock().console, clear) })),
            PageErrors { clear } => Ok(json!({ "errors": take_log(&mut self.state.lock().errors, clear) })),
            NetworkRequests { filter } => {
                let state = self.state.lock();
                let is_wanted = |request: &&Value| {
                    filter.as_ref().is_none_or(|pattern| crate::events::address_matches(pattern, text(&request["url"])))
                };
                Ok(json!({
                    "requests": state.requests.iter().map(|(_, request)| request).filter(is_wanted).collect::<Vec<_>>(),
                }))
            }
            StartTrace { path } => self.start_trace(path).await,
            StopTrace { path } => self.stop_trace(path).await,
            Close {} | Connect { .. } | ListSessions {} | ListStates {} | ClearStates { .. } => {
                Err("That is not done in a page.".into())
            }
        }
    }
}
