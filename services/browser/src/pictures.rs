//! What is captured of a page: screenshots, PDFs and traces.

use architect_model::limits::{TRANSFER_BYTES, check_size};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Result;
use crate::pixels::compare;
use crate::session::{Session, Trace, text};

/// Models take no picture that is longer.
const MAX_SIDE: f64 = 8000.0;

impl Session {
    pub(crate) async fn capture(&self, whole_page: bool) -> Result<Vec<u8>> {
        let mut wanted = json!({ "format": "png", "captureBeyondViewport": whole_page });
        if whole_page {
            let metrics = self.call("Page.getLayoutMetrics", json!({})).await?;
            let side = |name: &str| metrics["cssContentSize"][name].as_f64().unwrap_or(1.0).clamp(1.0, MAX_SIDE);
            wanted["clip"] = json!({ "x": 0, "y": 0, "width": side("width"), "height": side("height"), "scale": 1 });
        }
        self.call("Page.bringToFront", json!({})).await?;
        Ok(BASE64_STANDARD.decode(text(&self.call("Page.captureScreenshot", wanted).await?["data"]))?)
    }

    pub(crate) async fn screenshot(&self, path: Option<String>, whole_page: bool, annotate: bool) -> Result<Value> {
        let labels = if annotate { self.labels().await? } else { Vec::new() };
        // Places are in the main frame's terms, so the labels go there.
        let frame = self.tab()?.frame.take();
        let captured = async {
            if annotate {
                self.in_page("showLabels", json!(labels)).await?;
            }
            self.capture(whole_page).await
        };
        let (png, _) = (captured.await, self.in_page("hideLabels", Value::Null).await);
        self.tab()?.frame = frame;
        let png = png?;
        let mut reply = json!({ "type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(&png) });
        if let Some(path) = path {
            reply["path"] = self.workspace.write(&path, &png)?.into();
        }
        if annotate {
            reply["labels"] = labels.into();
        }
        Ok(reply)
    }

    pub(crate) async fn diff_screenshot(
        &self,
        baseline: Vec<u8>,
        output: Option<String>,
        threshold: Option<f64>,
    ) -> Result<Value> {
        let now = self.capture(false).await?;
        let (mut reply, marked) =
            tokio::task::spawn_blocking(move || compare(&baseline, &now, threshold.unwrap_or(0.1))).await??;
        if let Some(path) = output {
            reply["path"] = self.workspace.write(&path, &marked)?.into();
        }
        Ok(reply)
    }

    pub(crate) async fn save_pdf(&self, path: &str) -> Result<Value> {
        let channel = self.tab()?.channel.clone();
        let printed =
            self.call("Page.printToPDF", json!({ "printBackground": true, "transferMode": "ReturnAsStream" })).await?;
        self.save_stream(&channel, text(&printed["stream"]), path).await
    }

    pub(crate) async fn start_trace(&self, path: Option<String>) -> Result<Value> {
        // Other categories would take in what the browser does for other sessions.
        let categories = json!({
            "includedCategories": ["devtools.timeline", "blink.user_timing"],
            "excludedCategories": ["*"],
            "traceBufferSizeInKb": 16_384,
        });
        self.call("Tracing.start", json!({ "traceConfig": categories, "transferMode": "ReturnAsStream" })).await?;
        let tab = self.tab()?.channel.clone();
        self.state.lock().trace = Some(Trace { tab, path, stream: None });
        Ok(json!({ "tracing": true }))
    }

    pub(crate) async fn stop_trace(&self, path: Option<String>) -> Result<Value> {
        let tab = self
            .state
            .lock()
            .trace
            .as_ref()
            .ok_or("No trace is going. Start one with browser_trace_start.")?
            .tab
            .clone();
        self.chromium.call(Some(&tab), "Tracing.end", json!({})).await?;
        let trace = self.until(|state| state.trace.take_if(|trace| trace.stream.is_some())).await;
        self.save_stream(
            &tab,
            &trace.stream.unwrap_or_default(),
            path.or(trace.path).as_deref().unwrap_or("trace.json"),
        )
        .await
    }

    async fn save_stream(&self, tab: &str, stream: &str, path: &str) -> Result<Value> {
        let mut bytes = Vec::new();
        loop {
            let piece = self.chromium.call(Some(tab), "IO.read", json!({ "handle": stream, "size": 1 << 20 })).await?;
            bytes.extend(if piece["base64Encoded"] == true {
                BASE64_STANDARD.decode(text(&piece["data"]))?
            } else {
                text(&piece["data"]).into()
            });
            if piece["eof"] == true || bytes.len() > TRANSFER_BYTES {
                break;
            }
        }
        self.chromium.call(Some(tab), "IO.close", json!({ "handle": stream })).await?;
        check_size("The file", bytes.len(), TRANSFER_BYTES)?;
        Ok(json!({ "path": self.workspace.write(path, &bytes)?, "bytes": bytes.len() }))
    }
}
