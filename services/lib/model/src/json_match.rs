//! Compares a result with what a test expects.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Match {
    Whole,
    /// Objects may have keys that are not expected.
    Partial,
}

/// The first place at which `actual` differs, in words. Key order does not count, and 1 equals 1.0.
pub fn first_difference(expected: &Value, actual: &Value, mode: Match) -> Option<String> {
    difference_at("result", expected, actual, mode)
}

fn difference_at(path: &str, expected: &Value, actual: &Value, mode: Match) -> Option<String> {
    let show = |value: &Value| crate::shorten(&value.to_string(), 300);
    match (expected, actual) {
        (Value::Object(expected), Value::Object(actual)) => {
            let wrong_or_missing = expected.iter().find_map(|(key, wanted)| match actual.get(key) {
                Some(found) => difference_at(&format!("{path}.{key}"), wanted, found, mode),
                None => Some(format!("{path}.{key} is missing; expected {}", show(wanted))),
            });
            wrong_or_missing.or_else(|| {
                let (key, extra) =
                    actual.iter().find(|(key, _)| mode == Match::Whole && !expected.contains_key(*key))?;
                Some(format!("{path}.{key} is {}, but was not expected (expectPartial allows more keys)", show(extra)))
            })
        }
        (Value::Array(wanted), Value::Array(found)) if wanted.len() == found.len() => {
            let mut pairs = wanted.iter().zip(found).enumerate();
            pairs.find_map(|(index, (wanted, found))| difference_at(&format!("{path}[{index}]"), wanted, found, mode))
        }
        (Value::Number(wanted), Value::Number(found)) if wanted.as_f64() == found.as_f64() => None,
        _ if expected == actual => None,
        _ => Some(format!("{path} is {}; expected {}", show(actual), show(expected))),
    }
}
