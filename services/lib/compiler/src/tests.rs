//! What compiled code does is tested through the real worker, in `tests/`. These cover what needs no engine.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

fn error_of(code: &str) -> Error {
    compile(code, &[]).unwrap_err()
}

#[test]
fn syntax_errors_point_at_the_authors_line_and_column() {
    for (code, line, column) in [
        ("const a = 1;\nconst b = ;", 2, 11),
        ("const a = 1;\r\n\r\nconst é😀 = 2;", 3, 8),
        ("```js\nreturn (;\n```", 2, 9),
        ("async function (params) {\n  return +;\n}", 2, 11),
        ("const n: number = 1;\nconst b = ;", 2, 11),
        ("interface A {}\n\nlet n: number = 1;\nlet n = 2;\nreturn n;", 4, 5),
        ("\nconst params = 1;\nreturn params;", 2, 7),
        ("import a from 'node:path';\nimport b from 'node:dgram';", 2, 15),
    ] {
        let location = error_of(code).location.unwrap();
        assert_eq!((location.line, location.column), (line, column), "{code}");
    }
}

#[test]
fn code_that_nests_without_end_does_not_overflow_the_stack() {
    for unit in ["(", "[", "{", "!", "`${", "a=>", "[{a:"] {
        assert!(error_of(&unit.repeat(20_000)).location.is_some(), "{unit}");
    }
    assert!(compile(&format!("return {}1", "!".repeat(20_000)), &[]).is_ok());
}

#[test]
fn only_literal_names_on_the_real_globals_are_inferred() {
    let code = r#"
        await secrets.get("A"); await secrets.get(`B`); await secrets.get(params.name); await secrets.handle("C");
        // secrets.get("IN_A_COMMENT")
        { const secrets = new Map(); secrets.get("SHADOWED"); }
        return callTool("other", {});
    "#;
    let compiled = compile(code, &[]).unwrap();
    assert_eq!(Vec::from_iter(compiled.secrets), ["A", "B"]);
    assert_eq!(Vec::from_iter(compiled.callees), ["other"]);
}

#[test]
fn specifiers_split_into_name_range_and_subpath() {
    for (text, name, range, subpath) in [
        ("lodash", "lodash", None, ""),
        ("npm:lodash@^4.17/fp/map", "lodash", Some("^4.17"), "/fp/map"),
        ("npm:@scope/name@1", "@scope/name", Some("1"), ""),
        ("@scope/name/sub", "@scope/name", None, "/sub"),
    ] {
        assert_eq!(Specifier::parse(text), Ok(Specifier::Package { name, range, subpath }));
    }
    for text in ["", "@", "npm:../x", "npm:@a/..", "https://example.test/x.js", "jsr:@std/csv", "./x.js", "node:dgram"]
    {
        assert!(Specifier::parse(text).is_err(), "{text}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_specifier_splits_into_the_parts_that_it_was_made_of(
        name in "(@[a-c]{1,3}/)?[a-c][a-c0-2._-]{0,4}",
        range in prop::option::of(r"[~^]?[0-9](\.[0-9x]){0,2}|latest"),
        subpath in r"(/[a-cé@]{1,3}(\.js)?){0,3}",
        prefix in "(npm:)?"
    ) {
        let version = range.as_ref().map_or_default(|range| format!("@{range}"));
        let text = format!("{prefix}{name}{version}{subpath}");
        let expected = Specifier::Package { name: &name, range: range.as_deref(), subpath: &subpath };
        prop_assert_eq!(Specifier::parse(&text), Ok(expected));
    }

    #[test]
    fn no_specifier_leads_out_of_its_package(text in r"(npm:|node:|jsr:)?(a|@a/a|@|/|/\.\.|\.|\PC){0,7}") {
        if let Ok(Specifier::Package { name, subpath, .. }) = Specifier::parse(&text) {
            prop_assert!(name.chars().all(|c| c.is_ascii_alphanumeric() || "@/._-".contains(c)));
            prop_assert_eq!(name.matches('/').count(), usize::from(name.starts_with('@')));
            prop_assert!(name.split('/').chain(subpath.split('/')).all(|part| part != ".."));
        }
    }
}
