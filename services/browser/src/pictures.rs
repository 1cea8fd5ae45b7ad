//! What is captured of a page: screenshots, PDFs and traces.

use std::io::Cursor;

use architect_model::limits::{TRANSFER_BYTES, check_size};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::Result;
use crate::session::{Session, Trace, text};

/// Models take no picture that is longer.
const MAX_SIDE: f64 = 8000.0;

struct Picture {
    size: (u32, u32),
    pixels: Vec<[u8; 3]>,
}

fn decode(png: &[u8]) -> Result<Picture> {
    let mut decoder = png::Decoder::new(Cursor::new(png));
    decoder.set_transformations(png::Transformations::normalize_to_color8());
    let mut reader = decoder.read_info().map_err(|_| "The baseline is not a PNG. Save one with browser_screenshot.")?;
    let mut bytes = vec![
        0;
        reader
            .output_buffer_size()
            .filter(|size| *size <= 4 * TRANSFER_BYTES)
            .ok_or("The picture is too large.")?
    ];
    let info = reader.next_frame(&mut bytes)?;
    let pixel = |samples: &[u8]| samples.first_chunk().copied().unwrap_or([samples[0]; 3]);
    Ok(Picture {
        size: (info.width, info.height),
        pixels: bytes.chunks(info.color_type.samples()).map(pixel).collect(),
    })
}

/// With a picture in which what differs is red, and the rest is faded.
fn compare(before: &[u8], after: &[u8], threshold: f64) -> Result<(Value, Vec<u8>)> {
    let (before, Picture { size: (width, height), pixels }) = (decode(before)?, decode(after)?);
    if before.size != (width, height) {
        return Err(format!(
            "The baseline is {}x{}, and the page {width}x{height}. Use the same viewport.",
            before.size.0, before.size.1
        )
        .into());
    }
    let differs = |(old, new): (&[u8; 3], &[u8; 3])| {
        (0..3).any(|colour| f64::from(old[colour].abs_diff(new[colour])) > 255.0 * threshold)
    };
    let marks: Vec<bool> = before.pixels.iter().zip(&pixels).map(differs).collect();
    let marked: Vec<u8> = marks
        .iter()
        .zip(&pixels)
        .flat_map(|(differs, pixel)| if *differs { [255, 0, 0] } else { pixel.map(|colour| 192 + colour / 4) })
        .collect();
    let mut png = Vec::new();
    let mut encoder = png::Encoder::new(&mut png, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.set_compression(png::Compression::Fast);
    encoder.write_header()?.write_image_data(&marked)?;
    let count = marks.iter().filter(|differs| **differs).count();
    Ok((json!({ "changed": count > 0, "different_pixels": count, "total_pixels": marks.len() }), png))
}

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
