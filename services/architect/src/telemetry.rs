//! Where logs and traces go.

use std::io::IsTerminal;

use anyhow::{Result, anyhow, bail};
use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::SdkTracerProvider;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;
use tracing_subscriber::{EnvFilter, fmt};

use crate::environment::variable;
use crate::variables::*;

/// Sends the spans that are left when it is dropped.
pub struct Telemetry(Option<SdkTracerProvider>);

impl Drop for Telemetry {
    fn drop(&mut self) {
        self.0.iter().for_each(|traces| drop(traces.shutdown()));
    }
}

/// Call it outside the async runtime: the exporter has a thread of its own.
pub fn start(service_name: String) -> Result<Telemetry> {
    // Standard output is the MCP channel.
    let lines = fmt::layer().with_writer(std::io::stderr);
    let lines = match ARCHITECT_LOG_FORMAT.variable()?.as_str() {
        "text" => lines.with_ansi(std::io::stderr().is_terminal()).with_target(false).boxed(),
        "json" => lines.json().flatten_event(true).boxed(),
        other => bail!("ARCHITECT_LOG_FORMAT is '{other}', but must be text or json."),
    };
    let log_filter = EnvFilter::try_new(ARCHITECT_LOG.variable()?)
        .map_err(|error| anyhow!("ARCHITECT_LOG must be a filter such as warn,architect=debug: {error}."))?;
    let has_collector =
        variable(OTEL_EXPORTER_OTLP_ENDPOINT.name)?.or(variable(OTEL_EXPORTER_OTLP_TRACES_ENDPOINT.name)?).is_some();
    let traces = has_collector.then(|| export_traces(service_name)).transpose()?;
    let spans = traces.as_ref().map(|traces| {
        let layer = tracing_opentelemetry::layer()
            .with_tracer(traces.tracer("architect"))
            .with_location(false)
            .with_threads(false);
        layer.with_filter(Targets::new().with_target(architect_bus::trace::TARGET, tracing::Level::TRACE))
    });
    tracing_subscriber::registry().with(lines.with_filter(log_filter)).with(spans).init();
    Ok(Telemetry(traces))
}

fn export_traces(service_name: String) -> Result<SdkTracerProvider> {
    let protocol = match OTEL_EXPORTER_OTLP_PROTOCOL.variable()?.as_str() {
        "http/protobuf" => Protocol::HttpBinary,
        "http/json" => Protocol::HttpJson,
        other => bail!("OTEL_EXPORTER_OTLP_PROTOCOL is '{other}', but must be http/protobuf or http/json."),
    };
    let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build();
    let exporter =
        exporter.map_err(|error| anyhow!("Traces cannot be exported: {error}. Check OTEL_EXPORTER_OTLP_ENDPOINT."))?;
    opentelemetry::global::set_text_map_propagator(TraceContextPropagator::new());
    let resource =
        Resource::builder().with_service_name(variable(OTEL_SERVICE_NAME.name)?.unwrap_or(service_name)).build();
    Ok(SdkTracerProvider::builder().with_resource(resource).with_batch_exporter(exporter).build())
}
