//! The browser's actions. A selector is CSS, `text=…`, `xpath=…`, or a ref such as `@e3` from a snapshot.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::JsonObject;
use super::runs::RunOutcome;
use crate::{Error, Result, arguments};

/// Starts the name of each of these actions.
pub const NAME_START: &str = "browser_";

/// Declares the actions, and the [`Command`] as which each reaches the browser service.
macro_rules! commands {
    ($($(#[doc = $doc:literal])+ $name:ident: $args:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? })+) => {
        actions! {
            $($(#[doc = $doc])+ $name in Browser for Agent: $args { $($(#[$meta])* $field: $type,)* } -> RunOutcome;)+
        }

        #[derive(Debug, Clone, Serialize, Deserialize)]
        pub enum Command {
            $($args { $($field: $type),* },)+
        }

        impl Command {
            pub fn parse(action: &str, args: Value) -> Result<Self> {
                match action {
                    $(stringify!($name) => arguments::parse::<$args>(args).map(|$args { $($field),* }| Self::$args { $($field),* }),)+
                    _ => Err(Error::not_found("The browser has no such action.")),
                }
            }
        }
    };
}

macro_rules! choices {
    ($($name:ident { $($variant:ident),+ })+) => {$(
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        pub enum $name { $($variant),+ }
    )+};
}

choices! {
    LoadState { Load, DomContentLoaded, NetworkIdle }
    Direction { Up, Down, Left, Right }
    MouseButton { Left, Right, Middle }
    FindBy { Role, Text, Label, Placeholder, Alt, Title, TestId, First, Last, Nth }
    FindAction { Click, Fill, Type, Hover, Focus, Check, Uncheck, Text }
    StorageArea { Local, Session }
    ColorScheme { Light, Dark }
}

commands! {
    /// Go to an address. A site that you have no grant for is put to a person first.
    browser_open: Open {
        url: String,
        wait_until: Option<LoadState>,
        /// Sites that the page needs too, such as "*.example.com", to ask for in the same request
        also: Option<Vec<String>>,
    }
    /// Go back.
    browser_back: Back {}
    /// Go forward.
    browser_forward: Forward {}
    /// Load the page again.
    browser_reload: Reload {}
    /// End the session, with its tabs and cookies.
    browser_close: Close {}
    /// Refused: only the operator chooses the browser.
    browser_connect: Connect { port: Option<Value> }
    /// Wait for all that is given, up to 25 s.
    browser_wait: Wait {
        selector: Option<String>,
        ms: Option<u32>,
        text: Option<String>,
        /// Part of the address, or a pattern with *
        url: Option<String>,
        load: Option<LoadState>,
        /// A JavaScript expression that becomes true
        r#fn: Option<String>,
    }
    /// Act inside an iframe, or without a selector in the page again.
    browser_frame: Frame { selector: Option<String> }

    /// Click an element.
    browser_click: Click { selector: String, new_tab: Option<bool> }
    /// Double-click an element.
    browser_dblclick: DoubleClick { selector: String }
    /// Focus an element.
    browser_focus: Focus { selector: String }
    /// Move the mouse over an element.
    browser_hover: Hover { selector: String }
    /// Tick a box.
    browser_check: Check { selector: String }
    /// Untick a box.
    browser_uncheck: Uncheck { selector: String }
    /// Scroll to an element.
    browser_scroll_into_view: ScrollIntoView { selector: String }
    /// Outline an element.
    browser_highlight: Highlight { selector: String }
    /// Type key by key after what a field holds.
    browser_type: Type { selector: String, text: String }
    /// Replace what a field holds, with a value or, in a password field, with a stored secret that you never see.
    browser_fill: Fill { selector: String, value: Option<String>, secret: Option<String> }
    /// Choose an option by its value or its label.
    browser_select: Select { selector: String, value: String }
    /// Scroll the page, or an element.
    browser_scroll: Scroll { direction: Direction, pixels: Option<f64>, selector: Option<String> }
    /// Drag one element to another.
    browser_drag: Drag { source: String, target: String }
    /// Give files of your workspace to a file input.
    browser_upload: Upload {
        selector: String,
        /// A name, or a list of names
        files: Value,
    }
    /// Find an element as a person would, and act on it.
    browser_find: Find {
        by: FindBy,
        value: String,
        action: FindAction,
        action_value: Option<String>,
        /// With role: its accessible name
        name: Option<String>,
        exact: Option<bool>,
        /// With nth, from 0
        n: Option<usize>,
    }
    /// Run JavaScript in the page, and give its value.
    browser_eval: Eval { code: String, base64: Option<bool> }
    /// Accept the open dialog.
    browser_dialog_accept: DialogAccept { text: Option<String> }
    /// Dismiss the open dialog.
    browser_dialog_dismiss: DialogDismiss {}

    /// Press a key, such as Enter or Control+a.
    browser_press: Press { key: String }
    /// Hold a key down.
    browser_keydown: KeyDown { key: String }
    /// Let a key go.
    browser_keyup: KeyUp { key: String }
    /// Type key by key where the focus is.
    browser_keyboard_type: KeyboardType { text: String }
    /// Insert text where the focus is, with no key events.
    browser_keyboard_insert_text: InsertText { text: String }
    /// Move the mouse.
    browser_mouse_move: MouseMove { x: f64, y: f64 }
    /// Press a mouse button.
    browser_mouse_down: MouseDown { button: Option<MouseButton> }
    /// Let a mouse button go.
    browser_mouse_up: MouseUp { button: Option<MouseButton> }
    /// Turn the mouse wheel.
    browser_mouse_wheel: MouseWheel { dy: f64, dx: Option<f64> }

    /// Outline the page, with a ref for each element that you can act on.
    browser_snapshot: Snapshot {
        /// Only those elements
        interactive: Option<bool>,
        /// Add elements that only look clickable
        cursor: Option<bool>,
        /// Leave out containers that have no name
        compact: Option<bool>,
        depth: Option<usize>,
        selector: Option<String>,
    }
    /// Take a picture of the page.
    browser_screenshot: Screenshot {
        /// Also save it in your workspace
        path: Option<String>,
        full: Option<bool>,
        /// Label elements with their refs
        annotate: Option<bool>,
    }
    /// Save the page as a PDF in your workspace.
    browser_pdf: Pdf { path: String }
    /// Give the page's title.
    browser_get_title: GetTitle {}
    /// Give the page's address.
    browser_get_url: GetUrl {}
    /// Give an element's attribute.
    browser_get_attr: GetAttribute { selector: String, attribute: String }
    /// Give an element's text.
    browser_get_text: GetText { selector: String }
    /// Give an element's inner HTML.
    browser_get_html: GetHtml { selector: String }
    /// Give a field's value.
    browser_get_value: GetValue { selector: String }
    /// Count the elements that match.
    browser_get_count: GetCount { selector: String }
    /// Give an element's place and size.
    browser_get_box: GetBox { selector: String }
    /// Give an element's computed styles.
    browser_get_styles: GetStyles { selector: String }
    /// Say whether an element is shown.
    browser_is_visible: IsVisible { selector: String }
    /// Say whether an element is enabled.
    browser_is_enabled: IsEnabled { selector: String }
    /// Say whether a box is ticked.
    browser_is_checked: IsChecked { selector: String }

    /// Set the size of the window.
    browser_set_viewport: SetViewport { width: u16, height: u16 }
    /// Pass for a phone or a tablet, such as "iPhone 15".
    browser_set_device: SetDevice { device: String }
    /// Set the position that pages are given.
    browser_set_geo: SetGeo { lat: f64, lng: f64 }
    /// Cut the network off, or bring it back.
    browser_set_offline: SetOffline { enabled: Option<bool> }
    /// Send these headers with every request.
    browser_set_headers: SetHeaders { headers: JsonObject }
    /// Answer HTTP authentication with these.
    browser_set_credentials: SetCredentials { username: String, password: String }
    /// Set the colour scheme.
    browser_set_media: SetMedia { scheme: ColorScheme }

    /// List the session's cookies.
    browser_cookies_get: GetCookies {}
    /// Set a cookie for the open site.
    browser_cookies_set: SetCookie { name: String, value: String }
    /// Delete all cookies.
    browser_cookies_clear: ClearCookies {}
    /// Read the open site's storage.
    browser_storage_get: GetStorage { r#type: Option<StorageArea>, key: Option<String> }
    /// Write to the open site's storage.
    browser_storage_set: SetStorage { r#type: Option<StorageArea>, key: String, value: String }
    /// Empty the open site's storage.
    browser_storage_clear: ClearStorage { r#type: Option<StorageArea> }
    /// Save cookies, and the open sites' local storage, under a name.
    browser_state_save: SaveState { path: String }
    /// Load a saved state.
    browser_state_load: LoadSavedState { path: String }
    /// List saved states, and the files of your workspace.
    browser_state_list: ListStates {}
    /// Delete one saved state, or all.
    browser_state_clear: ClearStates { name: Option<String>, all: Option<bool> }
    /// List your sessions.
    browser_session_list: ListSessions {}
    /// Sign in on the open page with a stored secret as the password.
    browser_auth_login: LogIn {
        /// The secret's
        name: String,
        username: Option<String>,
    }

    /// Block requests, or answer them with a body.
    browser_network_route: Route {
        /// Part of the address, or a pattern with *
        url: String,
        abort: Option<bool>,
        body: Option<Value>,
    }
    /// Remove one route, or all.
    browser_network_unroute: Unroute { url: Option<String> }
    /// List the latest requests.
    browser_network_requests: NetworkRequests { filter: Option<String> }
    /// List tabs.
    browser_tab_list: ListTabs {}
    /// Open a tab.
    browser_tab_new: NewTab { url: Option<String> }
    /// Go to a tab, counted from 0.
    browser_tab_switch: SwitchTab { index: usize }
    /// Close a tab.
    browser_tab_close: CloseTab { index: Option<usize> }
    /// Open a tab in a window of its own.
    browser_window_new: NewWindow {}

    /// Compare the page with its last snapshot, or with one in a file.
    browser_diff_snapshot: DiffSnapshot { baseline: Option<String>, selector: Option<String>, compact: Option<bool> }
    /// Compare the page with a saved screenshot.
    browser_diff_screenshot: DiffScreenshot {
        baseline: String,
        /// Save a picture of the differences
        output: Option<String>,
        /// How far colours may differ, from 0 to 1. Default 0.1
        threshold: Option<f64>,
    }
    /// Compare two pages.
    browser_diff_url: DiffUrl {
        url1: String,
        url2: String,
        screenshot: Option<bool>,
        selector: Option<String>,
        wait_until: Option<LoadState>,
    }
    /// Give what pages have logged.
    browser_console: Console { clear: Option<bool> }
    /// Give the errors that pages have thrown.
    browser_page_errors: PageErrors { clear: Option<bool> }
    /// Start a performance trace.
    browser_trace_start: StartTrace { path: Option<String> }
    /// Save the trace in your workspace.
    browser_trace_stop: StopTrace { path: Option<String> }
}

impl Command {
    /// The stored secret that it would fill in.
    pub fn secret_name(&self) -> Option<&str> {
        match self {
            Self::Fill { secret, .. } => secret.as_deref(),
            Self::LogIn { name, .. } => Some(name),
            _ => None,
        }
    }
}
