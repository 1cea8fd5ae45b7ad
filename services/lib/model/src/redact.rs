//! Hides secret values, in the forms in which programs commonly pass them on.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::iter::repeat;
use std::ops::Range;
use std::sync::Arc;

use aho_corasick::AhoCorasick;
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

/// Shorter values occur in ordinary text all the time, so hiding them would only corrupt results.
pub const MIN_SECRET_BYTES: usize = 4;
/// The same, for the part of a longer base64 text that a value determines.
const MIN_FRAGMENT_BYTES: usize = 8;

/// What RFC 3986 encoders escape.
pub const URL_RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
/// What `encodeURIComponent` escapes.
const URI_COMPONENT: &AsciiSet = &URL_RESERVED.remove(b'!').remove(b'*').remove(b'\'').remove(b'(').remove(b')');

/// A part takes in the next one once that is an eighth of its size, so there are few, and large ones are seldom built.
const PART_RATIO: usize = 8;

/// A value, and what stands in for it.
type Pair = (String, String);

#[derive(Default)]
pub struct Redactor {
    /// Largest first.
    parts: Vec<Arc<Part>>,
}

struct Part {
    pairs: Vec<Pair>,
    searcher: AhoCorasick,
    /// For each pattern of the searcher, its place in `pairs`.
    owners: Vec<usize>,
}

impl Part {
    fn new(pairs: Vec<Pair>) -> Arc<Self> {
        let forms =
            pairs.iter().enumerate().flat_map(|(owner, (value, _))| forms_of(value).into_iter().zip(repeat(owner)));
        let (patterns, owners): (Vec<_>, _) = forms.unzip();
        Arc::new(Self { searcher: AhoCorasick::new(patterns).expect("secrets are limited in size"), pairs, owners })
    }
}

impl Redactor {
    /// Replaces each value with `[REDACTED:NAME]`.
    pub fn new<'a>(secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        Self::default().changed_to(secrets)
    }

    /// The same as [`Redactor::new`], but keeps what it can of the work that went into this one.
    pub fn changed_to<'a>(&self, secrets: impl IntoIterator<Item = (&'a str, &'a str)>) -> Self {
        let pairs = secrets.into_iter().map(|(name, value)| (value.to_owned(), format!("[REDACTED:{name}]")));
        let (mut new, mut parts): (BTreeSet<Pair>, _) = (pairs.collect(), Vec::new());
        for part in &self.parts {
            let kept: Vec<_> = part.pairs.iter().filter_map(|pair| new.take(pair)).collect();
            match kept.len() {
                0 => {}
                all if all == part.pairs.len() => parts.push(part.clone()),
                _ => parts.push(Part::new(kept)),
            }
        }
        while let Some(small) = parts.pop_if(|part| part.pairs.len() < PART_RATIO * new.len()) {
            new.extend(small.pairs.iter().cloned());
        }
        parts.extend((!new.is_empty()).then(|| Part::new(new.into_iter().collect())));
        Self { parts }
    }

    /// Replaces each value with the text beside it.
    pub fn replacing<'a>(pairs: impl IntoIterator<Item = (&'a str, String)>) -> Self {
        let pairs: Vec<_> = pairs.into_iter().map(|(value, replacement)| (value.to_owned(), replacement)).collect();
        Self { parts: Vec::from_iter((!pairs.is_empty()).then(|| Part::new(pairs))) }
    }

    pub fn finds_any(&self, bytes: impl AsRef<[u8]>) -> bool {
        self.parts.iter().any(|part| part.searcher.is_match(bytes.as_ref()))
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let matches = self.matches(text.as_bytes());
        if matches.is_empty() {
            return Cow::Borrowed(text);
        }
        String::from_utf8(self.replace(text.as_bytes(), &matches)).expect("text matches whole characters").into()
    }

    pub fn in_place(&self, text: &mut String) {
        if let Cow::Owned(redacted) = self.text(text) {
            *text = redacted;
        }
    }

    /// Redacts compact JSON text so that it stays JSON.
    pub fn json_text(&self, json: String) -> String {
        if !self.finds_any(&json) {
            return json;
        }
        match serde_json::from_str(&json) {
            Ok(mut value) => {
                self.json(&mut value);
                value.to_string()
            }
            Err(_) => Value::from(self.text(&json)).to_string(),
        }
    }

    pub fn json(&self, value: &mut Value) {
        if self.parts.is_empty() {
            return;
        }
        match value {
            Value::String(text) => self.in_place(text),
            Value::Number(number) => {
                if let Cow::Owned(redacted) = self.text(&number.to_string()) {
                    *value = redacted.into();
                }
            }
            Value::Array(items) => items.iter_mut().for_each(|item| self.json(item)),
            Value::Object(object) => {
                object.values_mut().for_each(|item| self.json(item));
                if object.keys().any(|key| matches!(self.text(key), Cow::Owned(_))) {
                    *object = std::mem::take(object)
                        .into_iter()
                        .map(|(key, item)| (self.text(&key).into_owned(), item))
                        .collect();
                }
            }
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// Redacts the front of a stream. What could be the start of a value stays in `pending` until more has come.
    pub fn drain_stream(&self, pending: &mut Vec<u8>, at_end: bool) -> Vec<u8> {
        let Some(longest) = self.parts.iter().map(|part| part.searcher.max_pattern_len()).max() else {
            return std::mem::take(pending);
        };
        let mut matches = self.matches(pending);
        let mut cut = if at_end { pending.len() } else { pending.len().saturating_sub(longest) };
        while let Some((range, _)) = matches.pop_if(|(range, _)| range.end > cut) {
            cut = cut.min(range.start);
        }
        let redacted = self.replace(&pending[..cut], &matches);
        pending.drain(..cut);
        redacted
    }

    /// Every match in order, with overlapping ones merged so that no part of either is left.
    fn matches(&self, bytes: &[u8]) -> Vec<(Range<usize>, &str)> {
        let mut found = Vec::new();
        for part in &self.parts {
            let hits = part.searcher.find_overlapping_iter(bytes);
            found.extend(hits.map(|hit| (hit.range(), part.pairs[part.owners[hit.pattern()]].1.as_str())));
        }
        found.sort_by_key(|(range, replacement)| (range.start, std::cmp::Reverse(range.end), *replacement));
        found.dedup_by(|(next, _), (kept, _)| {
            let overlaps = next.start < kept.end;
            if overlaps {
                kept.end = kept.end.max(next.end);
            }
            overlaps
        });
        found
    }

    fn replace(&self, bytes: &[u8], matches: &[(Range<usize>, &str)]) -> Vec<u8> {
        let mut output = Vec::with_capacity(bytes.len());
        let mut copied = 0;
        for (range, replacement) in matches {
            output.extend_from_slice(&bytes[copied..range.start]);
            output.extend_from_slice(replacement.as_bytes());
            copied = range.end;
        }
        output.extend_from_slice(&bytes[copied..]);
        output
    }
}

/// `text` as it stands inside a JSON string.
pub fn json_escaped(text: &str) -> String {
    let quoted = Value::from(text).to_string();
    quoted[1..quoted.len() - 1].to_owned()
}

fn forms_of(value: &str) -> Vec<String> {
    // A value that was pasted with a line break is usually used without it.
    let values = [value, value.trim()].into_iter().filter(|value| value.len() >= MIN_SECRET_BYTES);
    let mut forms: Vec<String> = values.flat_map(encodings_of).collect();
    // Results are searched as JSON text, in which each of these is escaped once more.
    forms.extend(forms.iter().map(|form| json_escaped(form)).collect::<Vec<_>>());
    forms.sort();
    forms.dedup();
    forms
}

fn encodings_of(value: &str) -> Vec<String> {
    let json = json_escaped(value);
    // As `console.log` writes a string that has a double quote in it.
    let in_single_quotes = value.split('"').map(json_escaped).collect::<Vec<_>>().join("\"");
    let mut forms = vec![
        value.to_owned(),
        json.replace('/', "\\/"),
        in_single_quotes,
        json,
        hex::encode(value),
        hex::encode_upper(value),
    ];
    forms.extend([URL_RESERVED, URI_COMPONENT].map(|set| utf8_percent_encode(value, set).to_string()));
    forms.push(url::form_urlencoded::byte_serialize(value.as_bytes()).collect());
    let mut url = url::Url::parse("http://host").expect("a valid URL");
    url.set_query(Some(value));
    forms.extend(url.query().filter(|query| query.len() >= value.len()).map(str::to_owned));

    let mut base64 = vec![BASE64_STANDARD.encode(value), BASE64_STANDARD_NO_PAD.encode(value)];
    // Inside a longer text, such as `user:value`, the value may start at any of three offsets in a group.
    for offset in 0..3_usize {
        let encoded = BASE64_STANDARD_NO_PAD.encode([&[0; 2][..offset], value.as_bytes()].concat());
        let fragment = &encoded[(offset * 8).div_ceil(6)..(offset + value.len()) * 8 / 6];
        base64.extend((fragment.len() >= MIN_FRAGMENT_BYTES).then(|| fragment.to_owned()));
    }
    for form in base64 {
        forms.push(form.replace('+', "-").replace('/', "_"));
        forms.push(utf8_percent_encode(&form, URL_RESERVED).to_string());
        forms.push(form);
    }
    forms
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    #[test]
    fn overlapping_secrets_leave_no_part() {
        let redactor = Redactor::new([("A", "abcdefgh"), ("B", "efghijkl")]);
        assert_eq!(redactor.text("<abcdefghijkl> efghijkl"), "<[REDACTED:A]> [REDACTED:B]");
    }

    #[test]
    fn json_stays_json() {
        let redactor = Redactor::new([("PIN", "12345678"), ("QUOTED", "a\"b\nc")]);
        let json = r#"{"12345678":12345678,"nested":"{\"x\":\"a\\\"b\\nc\"}"}"#;
        let expected = r#"{"[REDACTED:PIN]":"[REDACTED:PIN]","nested":"{\"x\":\"[REDACTED:QUOTED]\"}"}"#;
        assert_eq!(redactor.json_text(json.into()), expected);
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn base64_is_found_at_any_offset(secret in "[!-~]{8,24}", before in "[a-z]{0,5}", after in "[a-z]{0,5}") {
            let encoded = BASE64_STANDARD.encode(format!("{before}{secret}{after}"));
            prop_assert!(Redactor::new([("S", secret.as_str())]).text(&encoded).contains("[REDACTED:S]"));
        }

        #[test]
        fn a_changed_redactor_hides_what_a_new_one_would(changes in prop::collection::vec((0..40_u8, prop::option::weighted(0.9, "[ab]{4,7}")), 1..40), text in "[ab ]{0,60}") {
            let (mut secrets, mut redactor) = (std::collections::BTreeMap::new(), Redactor::default());
            for (name, value) in changes {
                secrets.insert(name.to_string(), value);
                redactor = redactor.changed_to(secrets.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?))));
            }
            let fresh = Redactor::new(secrets.iter().filter_map(|(name, value)| Some((name.as_str(), value.as_deref()?))));
            prop_assert_eq!(redactor.text(&text), fresh.text(&text));
        }

        #[test]
        fn a_stream_is_redacted_as_if_it_came_whole(text in "(secret-value|secret-|x{1,40}){0,12}", chunk_size in 1..40_usize) {
            let redactor = Redactor::new([("S", "secret-value")]);
            let (mut pending, mut output) = (Vec::new(), Vec::new());
            for chunk in text.as_bytes().chunks(chunk_size) {
                pending.extend(chunk);
                output.extend(redactor.drain_stream(&mut pending, false));
            }
            output.extend(redactor.drain_stream(&mut pending, true));
            prop_assert_eq!(String::from_utf8(output).unwrap(), redactor.text(&text));
        }
    }
}
