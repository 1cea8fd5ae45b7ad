//! Changes to source text that leave the rest of it as it was written.

use oxc::span::Span;

#[derive(Default)]
pub struct Edits(Vec<(Span, String)>);

/// A stretch of the source that stands unchanged in the output.
#[derive(Debug, Clone, Copy)]
pub struct Copied {
    pub source: Span,
    pub output_start: u32,
}

/// `text` as a JavaScript string literal.
pub fn quoted(text: &str) -> String {
    serde_json::Value::from(text).to_string()
}

impl Edits {
    pub fn replace(&mut self, span: Span, text: impl Into<String>) {
        self.0.push((span, text.into()));
    }

    pub fn insert(&mut self, offset: u32, text: impl Into<String>) {
        self.replace(Span::empty(offset), text);
    }

    /// Appends the edited source to `output`. An edit inside replaced text is dropped.
    pub fn apply(mut self, source: &str, output: &mut String) -> Vec<Copied> {
        self.insert(source.len() as u32, "");
        self.0.sort_by_key(|(span, _)| (span.start, span.end));
        let (mut copied, mut position) = (Vec::new(), 0);
        for (span, text) in &self.0 {
            if span.start < position {
                continue;
            }
            let unchanged = Span::new(position, span.start);
            copied.push(Copied { source: unchanged, output_start: output.len() as u32 });
            output.extend([unchanged.source_text(source), text]);
            position = span.end;
        }
        copied
    }
}
