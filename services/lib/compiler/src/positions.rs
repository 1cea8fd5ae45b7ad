//! Leads from a place in the compiled script back to the author's own line and column.
//!
//! Lines and columns here start at 0, and columns count UTF-16 units, as engines and source maps do.

use architect_model::run::Location;

use crate::edits::Copied;

const SHOWN_CHARS: usize = 160;

type LineAndColumn = (u32, u32);

#[derive(Debug)]
pub struct Positions {
    /// The author's code, once unwrapped. Each line stands where it did, after `added_lines`.
    source: String,
    added_lines: u32,
    /// For TypeScript: the JavaScript that it became, and where each token of that came from.
    transpiled: Option<(String, Vec<(LineAndColumn, LineAndColumn)>)>,
    copied: Vec<Copied>,
}

/// Each line with its offset, split where JavaScript splits them.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends_line = |&(at, character): &(usize, char)| match character {
        '\r' => !text[at..].starts_with("\r\n"),
        other => matches!(other, '\n' | '\u{2028}' | '\u{2029}'),
    };
    let ends =
        text.char_indices().filter(ends_line).map(|(at, character)| at + character.len_utf8()).chain([text.len()]);
    ends.scan(0, |start, end| Some((*start, &text[std::mem::replace(start, end)..end])))
}

pub fn offset_of(text: &str, line: u32, column: u32) -> Option<u32> {
    let (start, line) = lines(text).nth(line as usize)?;
    let mut units = 0;
    let before = line.chars().take_while(|character| {
        units += character.len_utf16();
        units <= column as usize
    });
    Some((start + before.map(char::len_utf8).sum::<usize>()) as u32)
}

fn line_and_column(text: &str, offset: u32) -> LineAndColumn {
    let (number, (_, line)) =
        lines(&text[..text.floor_char_boundary(offset as usize)]).enumerate().last().unwrap_or_default();
    (number as u32, line.encode_utf16().count() as u32)
}

impl Positions {
    pub fn new(source: String, added_lines: u32) -> Self {
        Self { source, added_lines, transpiled: None, copied: Vec::new() }
    }

    pub fn set_transpiled(&mut self, javascript: String, tokens: Vec<(LineAndColumn, LineAndColumn)>) {
        self.transpiled = Some((javascript, tokens));
    }

    pub fn set_script(&mut self, copied: Vec<Copied>) {
        self.copied = copied;
    }

    pub fn javascript(&self) -> &str {
        self.transpiled.as_ref().map_or(&self.source, |(javascript, _)| javascript)
    }

    /// `None` for a place in the wrapper.
    pub fn in_script(&self, offset: u32) -> Option<Location> {
        let stretch = self.copied.iter().rfind(|stretch| stretch.output_start <= offset)?;
        let within = offset - stretch.output_start;
        // QuickJS names the token after an expression, which for the last one is the semicolon that we add.
        let is_footer = within > stretch.source.size() + 2 && stretch.source.end as usize == self.javascript().len();
        self.in_javascript(stretch.source.start + within.min(stretch.source.size())).filter(|_| !is_footer)
    }

    pub fn in_javascript(&self, offset: u32) -> Option<Location> {
        let mut place = line_and_column(self.javascript(), offset);
        if let Some((_, tokens)) = &self.transpiled {
            place = tokens.iter().rfind(|(generated, _)| *generated <= place)?.1;
        }
        let (line, column) = place;
        let text = lines(&self.source).nth(line as usize)?.1.trim_end();
        // Of a long line, the part round the column.
        let skipped = if text.len() > SHOWN_CHARS { (column as usize).saturating_sub(SHOWN_CHARS / 2) } else { 0 };
        let source_line = text.chars().skip(skipped).take(SHOWN_CHARS).collect::<String>().trim().to_owned();
        Some(Location { line: line.checked_sub(self.added_lines)? + 1, column: column + 1, source_line })
    }
}
