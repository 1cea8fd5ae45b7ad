//! Characters that can make text look other than it is, to a person who is reviewing it.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// Controls, format characters, line separators and whatever Unicode says to draw as nothing.
/// Tabs and line ends are left out, as are the two marks that choose between an emoji and its plain form.
static HIDDEN: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\r\n|[[\p{Cc}\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}]--[\t\n\u{fe0e}\u{fe0f}]]")
        .expect("a valid pattern")
});

pub fn has_hidden_characters(text: &str) -> bool {
    HIDDEN.find_iter(text).any(|found| found.as_str() != "\r\n")
}

/// Spells each of them out, as in `<U+202E>`. The outcome is safe to print at a terminal.
pub fn reveal_hidden_characters(text: &str) -> String {
    let spell = |found: &Captures<'_>| match &found[0] {
        "\r\n" => "\n".to_owned(),
        hidden => hidden.chars().map(|character| format!("<U+{:04X}>", u32::from(character))).collect(),
    };
    HIDDEN.replace_all(text, spell).into_owned()
}
