//! Carries a trace from one service, or one moment, to another, as a W3C `traceparent`.

use std::collections::HashMap;

use opentelemetry::global::get_text_map_propagator;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

pub const HEADER: &str = "traceparent";
/// The target of every span that is exported. No log filter turns it on, so without a collector spans cost nothing.
pub const TARGET: &str = "span";

/// `None` outside a trace.
pub fn current() -> Option<String> {
    let (span, mut fields) = (Some(Span::current()).filter(|span| !span.is_disabled())?, HashMap::new());
    get_text_map_propagator(|propagator| propagator.inject_context(&span.context(), &mut fields));
    fields.remove(HEADER)
}

/// A span that goes on from `traceparent`, or else from the current span.
pub fn span(name: &str, traceparent: Option<&str>) -> Span {
    let span = tracing::trace_span!(target: TARGET, "span", otel.name = name);
    if let Some(parent) = traceparent.filter(|_| !span.is_disabled()) {
        let fields = HashMap::from([(HEADER.to_owned(), parent.to_owned())]);
        span.set_parent(get_text_map_propagator(|propagator| propagator.extract(&fields))).ok();
    }
    span
}

/// Adds to what the current span says.
pub fn note(key: &'static str, value: &str) {
    let span = Span::current();
    if !span.is_disabled() {
        span.set_attribute(key, value.to_owned());
    }
}
