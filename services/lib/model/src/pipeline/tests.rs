use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

fn filled(text: &str, input: &Value) -> Option<Value> {
    resolve(&json!(text), &|root: &str, path: &[&str]| follow(input, path).filter(|_| root == "input"))
}

fn checked(text: &str) -> Result<(), String> {
    check(&[serde_json::from_value(json!({ "tool": "echo", "params": { "value": text } })).unwrap()])
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 500, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_reference_finds_what_lies_at_its_path(
        path in prop::collection::vec(("[a-zé_ -]{1,4}", 0..3_usize, 0..3_u8), 0..6)
    ) {
        let (mut input, mut text) = (json!("found"), String::new());
        for (name, index, form) in path {
            let part = match form {
                0 => format!(".{name}"),
                1 => format!(".{index}"),
                _ => format!("[{index}]"),
            };
            input = match form {
                0 => Value::Object(Map::from_iter([(name, input)])),
                _ => Value::Array([vec![json!("other"); index], vec![input]].concat()),
            };
            text.insert_str(0, &part);
        }
        let text = format!("$input{text}");
        prop_assert_eq!(checked(&text), Ok(()));
        prop_assert_eq!(filled(&text, &input), Some(json!("found")));
        prop_assert_eq!(filled(&format!("{text}.missing"), &input), None);
    }

    #[test]
    fn any_text_can_be_passed_as_it_is(text in r"\$?\$?(input)?\PC{0,8}") {
        let written = if text.starts_with('$') { format!("${text}") } else { text.clone() };
        prop_assert_eq!(checked(&written), Ok(()));
        prop_assert_eq!(filled(&written, &Value::Null), Some(json!(text)));
    }

    #[test]
    fn what_passes_the_check_refers_only_to_what_is_in_scope(
        text in r#"\$(input|prev|state|item|other|é)?([.\[\]$'"0é -]|result|length){0,6}"#
    ) {
        if let (Ok(()), Some(parts)) = (checked(&text), reference(&text)) {
            prop_assert!(ALWAYS_IN_SCOPE.contains(&parts[0]));
            prop_assert!(!parts.iter().any(|part| part.starts_with(QUOTES)));
        }
    }
}
