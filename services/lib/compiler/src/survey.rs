//! One walk over a program, noting all that the other steps need to know of it.

use std::collections::{BTreeSet, HashSet};

use oxc::ast::AstKind;
use oxc::ast::ast::{Argument, CallExpression, Expression, Program, StaticMemberExpression, StringLiteral};
use oxc::ast_visit::Visit;
use oxc::semantic::{Scoping, SymbolId};
use oxc::span::Span;

/// What code does with a `body` that it expects to be a stream.
const STREAM_METHODS: [&str; 6] = ["getReader", "pipeThrough", "pipeTo", "tee", "cancel", "pipe"];
const STREAM_TAKERS: [&str; 3] = ["fromWeb", "pipeline", "Response"];

#[derive(Default)]
pub struct Survey {
    pub imports: Vec<Import>,
    /// Each use of a name that is declared at the top level.
    pub uses: Vec<(SymbolId, Span)>,
    /// Names that stand for a whole property, as in `{ name }`.
    pub shorthands: HashSet<Span>,
    pub dynamic_imports: Vec<Span>,
    pub import_metas: Vec<Span>,
    pub secrets: BTreeSet<String>,
    pub callees: BTreeSet<String>,
    pub mentions: BTreeSet<&'static str>,
    /// It may call a tool whose name is not in the code.
    pub computes_a_callee: bool,
    pub returns_at_top: bool,
    /// Outside any function, it awaits something or reads `params`.
    pub works_at_top: bool,
    pub uses_module_exports: bool,
    pub streams_a_body: bool,
    /// It uses `Deno.something`, other than the engine's own `Deno.core`.
    pub uses_deno: bool,
}

pub struct Import {
    pub specifier: String,
    pub offset: u32,
    /// It is loaded whenever the program is: no function, `try` or condition stands round it.
    pub is_certain: bool,
}

struct Walk<'s> {
    survey: Survey,
    scoping: &'s Scoping,
    functions_deep: usize,
    guards_deep: usize,
    /// Its `require` is its own, made by `node:module`.
    creates_require: bool,
    /// Uses of `callTool`, less the calls with a literal name.
    call_tool_uses: isize,
}

impl Survey {
    pub fn of(program: &Program<'_>, scoping: &Scoping) -> Self {
        let creates_require = program.source_text.contains("createRequire(");
        let mut walk = Walk {
            survey: Self::default(),
            scoping,
            functions_deep: 0,
            guards_deep: 0,
            creates_require,
            call_tool_uses: 0,
        };
        walk.visit_program(program);
        Self { computes_a_callee: walk.call_tool_uses > 0, ..walk.survey }
    }
}

/// Half of a surrogate pair comes out as an escape, which no module's name can hold.
pub fn specifier(source: &StringLiteral<'_>) -> String {
    source.value.display().to_string()
}

fn literal<'a>(expression: &Expression<'a>) -> Option<&'a str> {
    match expression.without_parentheses() {
        Expression::StringLiteral(text) => text.value.as_str(),
        Expression::TemplateLiteral(template) => template.single_quasi()?.as_str(),
        _ => None,
    }
}

fn member<'e, 'a>(expression: &'e Expression<'a>) -> Option<&'e StaticMemberExpression<'a>> {
    match expression.without_parentheses() {
        Expression::StaticMemberExpression(member) => Some(member),
        _ => None,
    }
}

fn is_body(expression: &Expression<'_>) -> bool {
    member(expression).is_some_and(|member| member.property.name == "body") || expression.is_specific_id("body")
}

fn is_function(kind: AstKind<'_>) -> bool {
    matches!(kind, AstKind::Function(_) | AstKind::ArrowFunctionExpression(_))
}

fn is_guard(kind: AstKind<'_>) -> bool {
    use AstKind::*;
    matches!(
        kind,
        TryStatement(_) | IfStatement(_) | SwitchStatement(_) | ConditionalExpression(_) | LogicalExpression(_)
    )
}

impl Walk<'_> {
    fn is_global(&self, expression: &Expression<'_>, name: &str) -> bool {
        matches!(expression, Expression::Identifier(identifier) if identifier.name == name && !self.scoping.has_binding(identifier.reference_id()))
    }

    fn note_import(&mut self, specifier: &str, span: Span, is_certain: bool) {
        self.survey.imports.push(Import { specifier: specifier.into(), offset: span.start, is_certain });
    }

    fn note_static_import(&mut self, source: &StringLiteral<'_>) {
        self.note_import(&specifier(source), source.span, true);
    }

    fn note_stream_taker(&mut self, callee: &Expression<'_>, arguments: &[Argument<'_>]) {
        let takes_stream = STREAM_TAKERS.iter().any(|&name| {
            callee.is_specific_id(name) || member(callee).is_some_and(|member| member.property.name == name)
        });
        self.survey.streams_a_body |= takes_stream
            && arguments
                .first()
                .and_then(Argument::as_expression)
                .and_then(member)
                .is_some_and(|first| first.property.name == "body");
    }

    fn note_call(&mut self, call: &CallExpression<'_>) {
        self.note_stream_taker(&call.callee, &call.arguments);
        let Some(name) = call.arguments.first().and_then(Argument::as_expression).and_then(literal) else { return };
        if self.is_global(&call.callee, "require") || (self.creates_require && call.callee.is_specific_id("require")) {
            self.note_import(name, call.span, self.functions_deep + self.guards_deep == 0);
        } else if self.is_global(&call.callee, "callTool") {
            self.survey.callees.insert(name.into());
            self.call_tool_uses -= 1;
        } else if member(&call.callee)
            .is_some_and(|member| member.property.name == "get" && self.is_global(&member.object, "secrets"))
        {
            self.survey.secrets.insert(name.into());
        }
    }

    fn note_global(&mut self, name: &str) {
        let kind = match name {
            "fetch" => Some("net"),
            "exec" => Some("child_process"),
            other => ["fs", "env", "sql", "mcp", "browser"].into_iter().find(|kind| *kind == other),
        };
        self.survey.mentions.extend(kind);
        self.call_tool_uses += isize::from(name == "callTool");
        self.survey.works_at_top |= name == "params" && self.functions_deep == 0;
    }
}

impl<'a> Visit<'a> for Walk<'_> {
    fn enter_node(&mut self, kind: AstKind<'a>) {
        self.functions_deep += usize::from(is_function(kind));
        self.guards_deep += usize::from(is_guard(kind));
        match kind {
            AstKind::ImportDeclaration(declaration) => self.note_static_import(&declaration.source),
            AstKind::ExportFromDeclaration(declaration) => self.note_static_import(&declaration.source),
            AstKind::ExportAllDeclaration(declaration) => self.note_static_import(&declaration.source),
            AstKind::ImportExpression(import) => {
                self.survey.dynamic_imports.push(import.span);
                if let Some(specifier) = literal(&import.source) {
                    self.note_import(specifier, import.span, false);
                }
            }
            AstKind::ImportMeta(meta) => self.survey.import_metas.push(meta.span),
            AstKind::CallExpression(call) => self.note_call(call),
            AstKind::NewExpression(new) => self.note_stream_taker(&new.callee, &new.arguments),
            AstKind::AwaitExpression(_) => self.survey.works_at_top |= self.functions_deep == 0,
            AstKind::ReturnStatement(_) => self.survey.returns_at_top |= self.functions_deep == 0,
            AstKind::ForOfStatement(each) => self.survey.streams_a_body |= each.r#await && is_body(&each.right),
            AstKind::ObjectProperty(property) if property.shorthand => {
                self.survey.shorthands.insert(property.span);
            }
            AstKind::StaticMemberExpression(member) => {
                let property = member.property.name.as_str();
                self.survey.uses_deno |=
                    self.is_global(&member.object, "Deno") && !["core", "internal"].contains(&property);
                self.survey.streams_a_body |= STREAM_METHODS.contains(&property) && is_body(&member.object);
                self.survey.uses_module_exports |= self.is_global(&member.object, "exports")
                    || (property == "exports" && self.is_global(&member.object, "module"));
                self.survey
                    .mentions
                    .extend((property == "env" && self.is_global(&member.object, "process")).then_some("env"));
            }
            AstKind::IdentifierReference(identifier) => {
                match self.scoping.get_reference(identifier.reference_id()).symbol_id() {
                    None => self.note_global(&identifier.name),
                    Some(symbol) if self.scoping.symbol_scope_id(symbol) == self.scoping.root_scope_id() => {
                        self.survey.uses.push((symbol, identifier.span))
                    }
                    Some(_) => {}
                }
            }
            _ => {}
        }
    }

    fn leave_node(&mut self, kind: AstKind<'a>) {
        self.functions_deep -= usize::from(is_function(kind));
        self.guards_deep -= usize::from(is_guard(kind));
    }
}
