//! What compiled code does is tested through the real worker, in `tests/`. These cover what needs no engine.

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
