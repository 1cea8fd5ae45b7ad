//! Gets from what the author sent to plain JavaScript: unwraps it, and strips its types if it has any.

use std::path::Path;

use oxc::allocator::Allocator;
use oxc::ast::ast::{Program, TSTypeParameterInstantiation};
use oxc::ast_visit::Visit;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc::transformer::{TransformOptions, Transformer};
use oxc_codegen::{Codegen, CodegenOptions};

use crate::positions::Positions;
use crate::{Error, Problem};

/// Allows `return` and `await` at the top, since the code may be a function's body.
pub fn parse<'a>(allocator: &'a Allocator, text: &'a str, language: SourceType) -> Result<Program<'a>, Problem> {
    let options = ParseOptions { allow_return_outside_function: true, ..ParseOptions::default() };
    let parsed = Parser::new(allocator, text, language).with_options(options).parse();
    Problem::first_of(&parsed.diagnostics).map(|()| parsed.program)
}

pub fn to_javascript(code: &str) -> Result<Positions, Error> {
    let (source, added_lines) = unwrap(code);
    if source.trim().is_empty() {
        return Err("The code is empty. Write a function body, such as: return params.a + params.b;".to_owned().into());
    }
    let (allocator, mut positions) = (Allocator::default(), Positions::new(source.clone(), added_lines));
    let as_javascript = parse(&allocator, &source, SourceType::mjs()).map(drop);
    // `f<T>(x)` is valid JavaScript too, but nobody who writes it means two comparisons.
    if as_javascript.is_ok() && !source.contains(">(") {
        return Ok(positions);
    }
    let problem = match (as_javascript, parse(&allocator, &source, SourceType::ts().with_module(true))) {
        (Ok(()), Err(_)) => return Ok(positions),
        (Ok(()), Ok(program)) if !has_type_arguments(&program) => return Ok(positions),
        (_, Ok(program)) => match strip_types(&allocator, program, &mut positions) {
            Ok(()) => return Ok(positions),
            Err(problem) => problem,
        },
        // The language in which the parser got further is the one that was meant.
        (Err(javascript), Err(typescript)) => {
            std::cmp::max_by_key(typescript, javascript, |Problem(offset, _)| *offset)
        }
    };
    let is_escaped_twice = !code.contains('\n')
        && source.get(problem.0 as usize..).is_some_and(|rest| rest.starts_with(['\\', 'n']))
        && code.contains("\\n");
    let hint = if is_escaped_twice { " The code has \\n where line breaks belong; it was escaped twice." } else { "" };
    Err(Error { message: problem.1 + hint, location: positions.in_javascript(problem.0) })
}

/// The code without a byte-order mark, shebang or Markdown fence, and how many lines were put in front of it.
fn unwrap(code: &str) -> (String, u32) {
    let mut lines: Vec<&str> = code.trim_start_matches('\u{feff}').split('\n').collect();
    let has_text = |line: &&str| !line.trim().is_empty();
    if let Some((first, last)) = lines.iter().position(has_text).zip(lines.iter().rposition(has_text)) {
        if lines[first].trim_start().starts_with("```") && lines[last].trim() == "```" {
            (lines[first], lines[last]) = ("", "");
        }
        if let Some(shebang) = lines.iter_mut().find(|line| has_text(line)).filter(|line| line.starts_with("#!")) {
            *shebang = "";
        }
    }
    let source = lines.join("\n");
    let mut start = source.trim_start();
    while let Some((_, rest)) =
        [("//", "\n"), ("/*", "*/")].iter().find_map(|(open, close)| start.strip_prefix(open)?.split_once(close))
    {
        start = rest.trim_start();
    }
    let after_keyword = start.trim_prefix("async").trim_start().strip_prefix("function");
    // A function with no name is not a statement.
    if after_keyword.is_some_and(|rest| rest.trim_start().starts_with('(')) {
        (format!("export default\n{source}"), 1)
    } else {
        (source, 0)
    }
}

fn has_type_arguments(program: &Program<'_>) -> bool {
    struct Finder(bool);
    impl<'a> Visit<'a> for Finder {
        fn visit_ts_type_parameter_instantiation(&mut self, _: &TSTypeParameterInstantiation<'a>) {
            self.0 = true;
        }
    }
    let mut finder = Finder(false);
    finder.visit_program(program);
    finder.0
}

fn strip_types<'a>(
    allocator: &'a Allocator,
    mut program: Program<'a>,
    positions: &mut Positions,
) -> Result<(), Problem> {
    let path = Path::new("tool.ts");
    let scoping = SemanticBuilder::new().with_enum_eval(true).build(&program).semantic.into_scoping();
    let transformed =
        Transformer::new(allocator, path, &TransformOptions::default()).build_with_scoping(scoping, &mut program);
    Problem::first_of(&transformed.diagnostics)?;
    let printed = Codegen::new()
        .with_options(CodegenOptions { source_map_path: Some(path.into()), ..CodegenOptions::default() })
        .build(&program);
    let tokens = printed.map.iter().flat_map(|map| map.get_tokens());
    let tokens = tokens
        .map(|token| ((token.get_dst_line(), token.get_dst_col()), (token.get_src_line(), token.get_src_col())))
        .collect();
    positions.set_transpiled(printed.code, tokens);
    Ok(())
}
