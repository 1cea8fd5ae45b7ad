//! Works out what in a tool's code gives its result. Code that only defines functions never silently returns nothing.

use oxc::ast::ast::{
    BindingIdentifier, Declaration, Expression, FormalParameters, ModuleDeclaration, Program, Statement,
};
use oxc::span::{GetSpan, Span};

use crate::Problem;
use crate::edits::Edits;
use crate::esm::declared_names;
use crate::survey::Survey;

/// `enter` in `sandbox-image/js/run.ts` knows the same names.
const ENTRY_NAMES: [&str; 5] = ["default", "main", "handler", "run", "execute"];
const ADVICE: &str = "Write: export default async function (params) { ... }";

pub struct Entry {
    pub is_module: bool,
    /// What to run after the code.
    pub footer: String,
}

/// A function that is declared at the top level.
struct Defined<'p, 'a> {
    name: &'p BindingIdentifier<'a>,
    parameters: &'p FormalParameters<'a>,
    span: Span,
}

pub fn find(program: &Program<'_>, survey: &Survey, edits: &mut Edits) -> Result<Entry, Problem> {
    let body = |footer: String| Ok(Entry { is_module: false, footer });
    let exports = exported_names(program);
    if let Some((_, offset)) = exports.first() {
        let declarations = program.body.iter().filter_map(|statement| match statement {
            Statement::ExportDeclaration(export) => Some(&export.declaration),
            _ => None,
        });
        if declarations.flat_map(functions_in).count() > 1
            && !exports.iter().any(|(name, _)| ENTRY_NAMES.contains(name))
        {
            return Err(Problem(
                *offset,
                format!("The code exports several functions, and none is the default. {ADVICE}"),
            ));
        }
        return Ok(Entry { is_module: true, footer: "return __architect.enter(__exports,__params)".into() });
    }
    if survey.returns_at_top {
        return body(String::new());
    }
    if survey.uses_module_exports {
        return Ok(Entry { is_module: true, footer: "return __architect.enter(module.exports,__params)".into() });
    }

    let statements: Vec<_> = program
        .body
        .iter()
        .filter(|each| !each.is_module_declaration() && !matches!(each, Statement::EmptyStatement(_)))
        .collect();
    let functions: Vec<_> =
        statements.iter().filter_map(|statement| statement.as_declaration()).flat_map(functions_in).collect();
    let is_used = |function: &Defined<'_, '_>| {
        survey
            .uses
            .iter()
            .any(|(symbol, span)| *symbol == function.name.symbol_id() && !function.span.contains_inclusive(*span))
    };
    let unused: Vec<_> = functions.iter().filter(|function| !is_used(function)).collect();
    if let Some(Statement::ExpressionStatement(last)) = statements.last()
        && is_result(&last.expression, &functions, unused.is_empty())
    {
        edits.insert(last.span.start, ";return ");
        return body(String::new());
    }

    let call = |function: &Defined<'_, '_>| body(format!("return {}(params)", function.name.name));
    if let Some(function) = unused.iter().find(|function| ENTRY_NAMES.contains(&function.name.name.as_str())) {
        return call(function);
    }
    // A body may be there for its effects alone, and may have a helper that it does not use.
    let only_declares = statements.iter().all(|statement| statement.is_declaration());
    let only_defines =
        if unused.is_empty() { only_declares && !survey.works_at_top } else { only_declares || !survey.works_at_top };
    match unused[..] {
        _ if !only_defines => body(String::new()),
        [only] if only.parameters.items.len() <= 1 => call(only),
        [only] => Err(Problem(
            only.span.start,
            format!("{} takes several parameters, but a tool gets one object. {ADVICE}", only.name.name),
        )),
        _ => {
            let start = statements.first().map_or(0, |first| first.span().start);
            Err(Problem(start, format!("The code only defines things, and it is not clear which to call. {ADVICE}")))
        }
    }
}

fn exported_names<'a>(program: &Program<'a>) -> Vec<(&'a str, u32)> {
    let names_in = |declaration: &ModuleDeclaration<'a>| {
        let names = match declaration {
            ModuleDeclaration::ExportDefaultDeclaration(_) => vec!["default"],
            ModuleDeclaration::ExportDeclaration(export) => declared_names(&export.declaration),
            ModuleDeclaration::ExportNamedDeclaration(export) => {
                export.specifiers.iter().map(|each| each.exported.name().as_str()).collect()
            }
            ModuleDeclaration::ExportFromDeclaration(export) => {
                export.specifiers.iter().map(|each| each.exported.name().as_str()).collect()
            }
            _ => Vec::new(),
        };
        let offset = declaration.span().start;
        names.into_iter().map(move |name| (name, offset))
    };
    program.body.iter().filter_map(Statement::as_module_declaration).flat_map(names_in).collect()
}

fn functions_in<'p, 'a>(declaration: &'p Declaration<'a>) -> Vec<Defined<'p, 'a>> {
    match declaration {
        Declaration::FunctionDeclaration(function) => {
            function.id.iter().map(|name| Defined { name, parameters: &function.params, span: function.span }).collect()
        }
        Declaration::VariableDeclaration(variables) => {
            let defined = variables.declarations.iter().filter_map(|variable| {
                let parameters = match variable.init.as_ref()?.without_parentheses() {
                    Expression::ArrowFunctionExpression(arrow) => &arrow.params,
                    Expression::FunctionExpression(function) => &function.params,
                    _ => return None,
                };
                Some(Defined { name: variable.id.get_binding_identifier()?, parameters, span: variable.span })
            });
            defined.collect()
        }
        _ => Vec::new(),
    }
}

/// Whether the last statement is there for its value rather than its effect. If that is a function, it is called.
fn is_result(expression: &Expression<'_>, functions: &[Defined<'_, '_>], uses_all_it_defines: bool) -> bool {
    match expression.without_parentheses() {
        Expression::AssignmentExpression(_) | Expression::UpdateExpression(_) | Expression::UnaryExpression(_) => false,
        Expression::AwaitExpression(_) => calls_own_function(expression, functions),
        Expression::CallExpression(call)
            if ["fetch", "setTimeout", "setInterval"].into_iter().any(|name| call.callee.is_specific_id(name)) =>
        {
            false
        }
        Expression::CallExpression(_) => uses_all_it_defines || calls_own_function(expression, functions),
        other => uses_all_it_defines || other.is_function(),
    }
}

/// As in `main(params)`, `await (async () => { … })()` and `main().catch(…)`.
fn calls_own_function(expression: &Expression<'_>, functions: &[Defined<'_, '_>]) -> bool {
    match expression.without_parentheses() {
        Expression::AwaitExpression(awaited) => calls_own_function(&awaited.argument, functions),
        Expression::CallExpression(call) => calls_own_function(&call.callee, functions),
        Expression::StaticMemberExpression(member) => calls_own_function(&member.object, functions),
        Expression::Identifier(name) => {
            name.name == "callTool" || functions.iter().any(|function| function.name.name == name.name)
        }
        other => other.is_function(),
    }
}
