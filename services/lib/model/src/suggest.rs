//! "Did you mean" for mistyped names.

/// The candidate that `typed` most likely stands for.
pub fn closest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let letters =
        |name: &str| name.chars().filter(|c| c.is_alphanumeric()).take(128).collect::<String>().to_lowercase();
    let typed = letters(typed);
    let likeness = |candidate: &str| {
        let candidate = letters(candidate);
        let contains = match typed.len().min(candidate.len()) {
            0..=2 => false,
            3 => typed.starts_with(&candidate),
            _ => typed.contains(&candidate) || candidate.contains(&typed),
        };
        let edit_likeness = strsim::normalized_damerau_levenshtein(&typed, &candidate);
        if contains { 0.6 + 0.4 * edit_likeness } else { edit_likeness }
    };
    candidates
        .into_iter()
        .map(|candidate| (likeness(candidate), candidate))
        .filter(|(score, _)| *score >= 0.6)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map(|(_, candidate)| candidate)
}

/// A sentence to append to an error, or nothing.
pub fn did_you_mean<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> String {
    closest(typed, candidates).map_or_default(|meant| format!(" Did you mean '{meant}'?"))
}
