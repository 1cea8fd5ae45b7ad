use architect_model::capability::Capability;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const FIELDS: &str = "name|description|code|schema|capabilities|tags|imports|tests|cache|retry|rateLimit|rate_limit|\
    timeoutMs|timeout_ms|returnsSchema|version|packages|type|properties|items|required|domains|endpoints|input|expect";

fn unsigned(format_version: u64) -> Value {
    let tool = json!({
        "name": "greet",
        "description": "Greets",
        "category": "other",
        "code": "return 1;",
        "schema": { "type": "object" },
        "capabilities": ["env:LANG"],
        "version": 1,
    });
    json!({ "formatVersion": format_version, "tool": tool })
}

fn signed(file: &Value) -> Value {
    let key = SigningKey::from_pem(&SigningKey::generate_pem()).unwrap();
    write(&Export::read(file).unwrap().tool, &[], &key).into()
}

fn read(text: &str) -> Result<Export, String> {
    Export::read(&parse(text)?)
}

fn any_json() -> impl Strategy<Value = Value> {
    let scalar = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        any::<f64>().prop_map(Value::from),
        r"net|fs|env|object|\PC{0,6}".prop_map(Value::from),
    ];
    scalar.prop_recursive(3, 16, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::Array),
            prop::collection::vec((FIELDS, inner), 0..3).prop_map(|members| Value::Object(Map::from_iter(members))),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 256, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_signed_file_reads_the_same_however_it_is_saved(code in r"(\PC|\r|\n){0,20}", line_end in r"[ \t]?\r?\n ?") {
        let mut file = unsigned(FORMAT_VERSION);
        file["tool"]["code"] = json!(code);
        let file = signed(&file);
        let saved = read(&format!("\u{feff}{file:#}\n").replace('\n', &line_end)).unwrap();
        prop_assert!(saved.signer.is_some());
        prop_assert_eq!(saved.sha256(), Export::read(&file).unwrap().sha256());
        prop_assert_eq!(saved.tool.definition.behaviour.code, code);
    }

    #[test]
    fn an_edit_of_a_signed_file_is_refused_or_changes_nothing(
        place in any::<prop::sample::Index>(),
        removed in 0..3_usize,
        inserted in r"[ -~]{0,2}|\PC"
    ) {
        let mut text = signed(&unsigned(FORMAT_VERSION)).to_string();
        let (before, start) = (read(&text).unwrap().sha256(), place.index(text.len() - removed));
        text.replace_range(start..start + removed, &inserted);
        if let Ok(edited) = read(&text) {
            prop_assert_eq!(edited.sha256(), before);
        }
    }

    #[test]
    fn a_tool_with_any_value_in_any_field_is_refused_or_can_be_exported_again(
        format_version in 1..=FORMAT_VERSION,
        field in FIELDS,
        value in any_json()
    ) {
        let mut file = unsigned(format_version);
        file["tool"][field.as_str()] = value;
        if Export::read(&file).is_ok() {
            prop_assert_eq!(read(&signed(&file).to_string()).err(), None);
        }
    }

    #[test]
    fn the_originals_list_of_programs_never_becomes_a_wider_grant(
        programs in prop::collection::vec(r"(git|[ ,:#*]|\+net){0,3}", 1..3)
    ) {
        let mut file = unsigned(1);
        file["tool"]["capabilities"] = json!([{ "type": "child_process", "commands": programs }]);
        if let Ok(export) = Export::read(&file) {
            let commands = programs.iter().map(|program| program.trim().to_owned()).collect();
            let expected = vec![Capability::ChildProcess { commands, network: false }];
            prop_assert_eq!(export.tool.definition.behaviour.capabilities, expected);
        }
    }
}
