//! The mouse and the keyboard. Pages get real input events, as from a person.

use architect_api::actions::browser::MouseButton;
use chromiumoxide::keys::{KeyDefinition, USKEYBOARD_LAYOUT, get_key_definition};
use serde_json::{Value, json};

use crate::Result;
use crate::elements::{Element, patiently};
use crate::session::{Mouse, Session};

const ALT: u8 = 1;
const CONTROL: u8 = 2;
const META: u8 = 4;
const SHIFT: u8 = 8;
const DRAG_STEPS: u32 = 5;

fn done() -> Result<Value> {
    Ok(json!({ "done": true }))
}

fn key_named(name: &str) -> Option<&'static KeyDefinition> {
    let name = match name.to_lowercase().as_str() {
        "ctrl" => "Control",
        "cmd" | "command" => "Meta",
        "esc" => "Escape",
        "return" | "\n" | "\r" => "Enter",
        "\t" => "Tab",
        "space" => " ",
        _ => name,
    };
    // The layout lists the number pad first, whose keys pages tell from the others.
    let mut main_keys = USKEYBOARD_LAYOUT.iter().filter(|key| !key.code.starts_with("Numpad"));
    main_keys
        .find(|key| key.key == name || (name.len() > 1 && (key.key.eq_ignore_ascii_case(name) || key.code == name)))
        .or_else(|| get_key_definition(name))
}

impl Session {
    pub(crate) async fn key(&self, name: &str, is_down: bool) -> Result<Value> {
        let key = key_named(name).ok_or_else(|| {
            format!(
                "There is no key '{}'. Use names such as Enter, Tab, ArrowDown or Control+a.",
                architect_model::shorten(name, 40)
            )
        })?;
        let bit = match key.key {
            "Alt" => ALT,
            "Control" => CONTROL,
            "Meta" => META,
            "Shift" => SHIFT,
            _ => 0,
        };
        let modifiers = self.tab().map(|mut tab| {
            tab.modifiers = if is_down { tab.modifiers | bit } else { tab.modifiers & !bit };
            tab.modifiers
        })?;
        if is_down
            && ((key.code == "KeyV" && modifiers & (CONTROL | META) != 0)
                || (key.key == "Insert" && modifiers & SHIFT != 0)
                || key.key == "Paste")
        {
            return Err(
                "Pasting is refused, since the clipboard is not yours alone. Use browser_keyboard_insert_text.".into(),
            );
        }
        let typed = key
            .text
            .or(Some(key.key).filter(|key| key.len() == 1))
            .filter(|_| is_down && modifiers & !SHIFT == 0)
            .unwrap_or_default();
        let typed = if modifiers == SHIFT { typed.to_uppercase() } else { typed.into() };
        let kind = if !is_down {
            "keyUp"
        } else if typed.is_empty() {
            "rawKeyDown"
        } else {
            "keyDown"
        };
        let event = json!({
            "type": kind,
            "key": key.key,
            "code": key.code,
            "windowsVirtualKeyCode": key.key_code,
            "text": typed,
            "modifiers": modifiers,
        });
        self.call("Input.dispatchKeyEvent", event).await.and(done())
    }

    /// Such as `Enter` or `Control+a`.
    pub(crate) async fn press(&self, combination: &str) -> Result<Value> {
        let names: Vec<_> = combination
            .split_inclusive('+')
            .map(|name| name.strip_suffix('+').filter(|name| !name.is_empty()).unwrap_or(name))
            .collect();
        let (mut held, mut outcome) = (Vec::new(), Err("Give a key, such as Enter.".into()));
        for name in names {
            outcome = self.key(name, true).await;
            if outcome.is_err() {
                break;
            }
            held.push(name);
        }
        for name in held.into_iter().rev() {
            self.key(name, false).await.ok();
        }
        outcome
    }

    pub(crate) async fn insert_text(&self, text: &str) -> Result<Value> {
        self.call("Input.insertText", json!({ "text": text })).await.and(done())
    }

    pub(crate) async fn type_text(&self, text: &str) -> Result<Value> {
        for character in text.replace("\r\n", "\n").chars().map(String::from) {
            match key_named(&character) {
                Some(_) => self.press(&character).await?,
                None => self.insert_text(&character).await?,
            };
        }
        done()
    }

    pub(crate) async fn type_into(&self, selector: &str, text: &str) -> Result<Value> {
        self.on(&self.element(selector).await?, "prepare", json!({})).await?;
        self.type_text(text).await
    }

    pub(crate) async fn fill(&self, element: &Element, value: &str) -> Result<Value> {
        match self.on(element, "prepare", json!({ "value": value })).await? == true {
            true => done(),
            false if value.is_empty() => self.press("Delete").await,
            false => self.insert_text(value).await,
        }
    }

    pub(crate) async fn upload(&self, selector: &str, files: Value) -> Result<Value> {
        let files =
            files.as_str().and_then(|text| serde_json::from_str(text).ok()).filter(Value::is_array).unwrap_or(files);
        let names: Vec<String> = serde_json::from_value(if files.is_string() { json!([files]) } else { files })
            .map_err(|_| "files is a name, or a list of names.")?;
        let paths = names.iter().map(|name| self.workspace.real_path(name)).collect::<Result<Vec<_>>>()?;
        self.call("DOM.setFileInputFiles", json!({ "objectId": self.element(selector).await?, "files": paths }))
            .await?;
        Ok(json!({ "uploaded": names }))
    }

    async fn mouse_event(&self, kind: &str, button: Option<MouseButton>, more: Value) -> Result<Value> {
        let (Mouse { x, y, held }, modifiers) = self.tab().map(|tab| (tab.mouse, tab.modifiers))?;
        let buttons = match held {
            None => 0,
            Some(MouseButton::Left) => 1,
            Some(MouseButton::Right) => 2,
            Some(MouseButton::Middle) => 4,
        };
        let mut event = json!({
            "type": kind,
            "x": x,
            "y": y,
            "modifiers": modifiers,
            "buttons": buttons,
            "button": button.or(held).map_or(json!("none"), |button| json!(button)),
        });
        more.as_object().into_iter().flatten().for_each(|(name, value)| event[name] = value.clone());
        self.call("Input.dispatchMouseEvent", event).await.and(done())
    }

    pub(crate) async fn move_mouse(&self, x: f64, y: f64) -> Result<Value> {
        self.tab().map(|mut tab| (tab.mouse.x, tab.mouse.y) = (x, y))?;
        self.mouse_event("mouseMoved", None, Value::Null).await
    }

    pub(crate) async fn mouse_button(&self, button: MouseButton, is_down: bool, click_count: u8) -> Result<Value> {
        self.tab()?.mouse.held = is_down.then_some(button);
        self.mouse_event(
            if is_down { "mousePressed" } else { "mouseReleased" },
            Some(button),
            json!({ "clickCount": click_count }),
        )
        .await
    }

    pub(crate) async fn turn_wheel(&self, dx: f64, dy: f64) -> Result<Value> {
        self.mouse_event("mouseWheel", None, json!({ "deltaX": dx, "deltaY": dy })).await
    }

    /// The corners of a node's first box that has an area, in the main frame's viewport.
    pub(crate) async fn corners_of(&self, node: Value) -> Result<[f64; 8]> {
        let quads: Vec<[f64; 8]> =
            serde_json::from_value(self.call("DOM.getContentQuads", node).await?["quads"].take())?;
        Ok(quads.into_iter().find(|quad| quad[0] != quad[4] && quad[1] != quad[5]).ok_or("It is not visible.")?)
    }

    /// Waits until the mouse can reach the element, and gives its middle.
    async fn middle_of(&self, selector: &str, presses: bool) -> Result<(f64, f64)> {
        let element = patiently(|| async {
            let element = self.element(selector).await?;
            self.call("DOM.scrollIntoViewIfNeeded", json!({ "objectId": element })).await.ok();
            let obstacle = self.on(&element, "obstacle", json!({ "presses": presses })).await?;
            Ok(obstacle
                .as_str()
                .map_or(Ok(element), |obstacle| Err(format!("The mouse cannot reach that element. {obstacle}"))))
        });
        let quad = self.corners_of(json!({ "objectId": element.await? })).await?;
        Ok(((quad[0] + quad[4]) / 2.0, (quad[1] + quad[5]) / 2.0))
    }

    /// No click at all is a hover.
    pub(crate) async fn click(&self, selector: &str, times: u8) -> Result<Value> {
        let (x, y) = self.middle_of(selector, times > 0).await?;
        self.move_mouse(x, y).await?;
        for count in 1..=times {
            self.mouse_button(MouseButton::Left, true, count).await?;
            // The click may close its own tab.
            self.mouse_button(MouseButton::Left, false, count).await.ok();
        }
        done()
    }

    pub(crate) async fn set_checked(&self, selector: &str, wanted: bool) -> Result<Value> {
        let element = self.element(selector).await?;
        if self.on(&element, "checked", Value::Null).await? != wanted {
            self.click(selector, 1).await?;
            if self.on(&element, "checked", Value::Null).await.is_ok_and(|now| now != wanted) {
                return Err("Clicking it did not change it. A radio button is unticked by ticking another.".into());
            }
        }
        Ok(json!({ "checked": wanted }))
    }

    pub(crate) async fn drag(&self, source: &str, target: &str) -> Result<Value> {
        self.element(target).await?;
        let (from_x, from_y) = self.middle_of(source, false).await?;
        self.move_mouse(from_x, from_y).await?;
        self.mouse_button(MouseButton::Left, true, 1).await?;
        let dragging = async {
            let (x, y) = self.middle_of(target, false).await?;
            // The last step comes twice, since a page takes a drop only after a move over its target.
            for part in (1..=DRAG_STEPS).chain([DRAG_STEPS]).map(|step| f64::from(step) / f64::from(DRAG_STEPS)) {
                self.move_mouse(from_x + (x - from_x) * part, from_y + (y - from_y) * part).await?;
            }
            done()
        };
        dragging.await.and(self.mouse_button(MouseButton::Left, false, 1).await)
    }
}
