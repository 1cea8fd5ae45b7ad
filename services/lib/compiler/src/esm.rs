//! Rewrites `import` and `export` as calls on `__architect`, an `Importer` of `sandbox-image/js/modules.ts`.
//!
//! A module can then be the body of a function, which is quicker to start than the engine's own modules.

use std::collections::HashMap;

use oxc::ast::ast::{
    Declaration, ExportDefaultDeclarationKind, ImportDeclaration, ImportDeclarationSpecifier, ModuleDeclaration,
    Program,
};
use oxc::semantic::SymbolId;
use oxc::span::{GetSpan, Span};

use crate::edits::{Edits, quoted};
use crate::survey::{Survey, specifier};

#[derive(Clone, Copy, PartialEq)]
pub enum Bindings {
    /// Imports become constants, so that the code and its error messages keep their names. For a tool.
    Copied,
    /// Each use reads the other module again, as modules that import each other need. For a package.
    Live,
}

#[derive(Default)]
struct Lowering<'a> {
    loads: String,
    /// For live bindings: what to write for each imported name.
    imported: HashMap<SymbolId, (&'a str, String)>,
    /// Each exported name, with the expression that gives it.
    exported: Vec<(String, String)>,
}

/// Gives the code to put in front of the program. Exports are defined on `__exports`.
pub fn lower(program: &Program<'_>, survey: &Survey, bindings: Bindings, edits: &mut Edits) -> String {
    let mut lowering = Lowering::default();
    let declarations = || program.body.iter().filter_map(|statement| statement.as_module_declaration());
    for (number, declaration) in declarations().enumerate() {
        lowering.lower_declaration(declaration, &format!("__module{number}"), bindings, edits);
    }
    for (symbol, span) in &survey.uses {
        match lowering.imported.get(symbol) {
            Some((name, access)) if survey.shorthands.contains(span) => {
                edits.replace(*span, format!("{name}:{access}"))
            }
            Some((_, access)) => edits.replace(*span, access),
            None => {}
        }
    }
    for span in &survey.dynamic_imports {
        edits.replace(Span::sized(span.start, "import".len() as u32), "__architect.importLater");
    }
    for span in &survey.import_metas {
        edits.replace(*span, "Object({url:\"file:///tool.js\"})");
    }
    if declarations().next().is_none() {
        return String::new();
    }
    let accesses: HashMap<&str, &String> = lowering.imported.values().map(|(name, access)| (*name, access)).collect();
    let getter = |(name, local): &(String, String)| {
        format!("[{}]:()=>{},", quoted(name), accesses.get(local.as_str()).unwrap_or(&local))
    };
    // Exports come first, so that a module that imports this one in turn finds them.
    format!(
        "__architect.exportNames(__exports,{{{}}});{}",
        lowering.exported.iter().map(getter).collect::<String>(),
        lowering.loads
    )
}

/// The names that `export <declaration>` exports.
pub fn declared_names<'a>(declaration: &Declaration<'a>) -> Vec<&'a str> {
    match declaration {
        Declaration::VariableDeclaration(variables) => variables
            .declarations
            .iter()
            .flat_map(|variable| variable.id.get_binding_identifiers())
            .map(|name| name.name.as_str())
            .collect(),
        other => other.id().map(|name| name.name.as_str()).into_iter().collect(),
    }
}

impl<'a> Lowering<'a> {
    fn load(&mut self, variable: &str, specifier: &str) {
        self.loads += &format!("const {variable}=__architect.importNames({});", quoted(specifier));
    }

    fn lower_declaration(
        &mut self,
        declaration: &ModuleDeclaration<'a>,
        variable: &str,
        bindings: Bindings,
        edits: &mut Edits,
    ) {
        let whole = declaration.span();
        let mut removed = whole;
        match declaration {
            ModuleDeclaration::ImportDeclaration(import) => self.lower_import(import, variable, bindings),
            ModuleDeclaration::ExportDeclaration(export) => {
                removed.end = export.declaration.span().start;
                self.exported
                    .extend(declared_names(&export.declaration).into_iter().map(|name| (name.into(), name.into())));
            }
            ModuleDeclaration::ExportNamedDeclaration(export) => {
                self.exported.extend(
                    export.specifiers.iter().map(|each| (each.exported.name().into(), each.local.name().into())),
                );
            }
            ModuleDeclaration::ExportFromDeclaration(export) => {
                self.load(variable, &specifier(&export.source));
                let access = |name: &str| format!("{variable}[{}]", quoted(name));
                self.exported.extend(
                    export.specifiers.iter().map(|each| (each.exported.name().into(), access(&each.local.name()))),
                );
            }
            ModuleDeclaration::ExportAllDeclaration(export) => match &export.exported {
                Some(name) => {
                    self.load(variable, &specifier(&export.source));
                    self.exported.push((name.name().into(), variable.into()));
                }
                None => {
                    self.loads += &format!("__architect.exportAll(__exports,{});", quoted(&specifier(&export.source)))
                }
            },
            ModuleDeclaration::ExportDefaultDeclaration(export) => {
                removed.end = export.declaration.span().start;
                let name = match &export.declaration {
                    ExportDefaultDeclarationKind::FunctionDeclaration(function) => function.name(),
                    ExportDefaultDeclarationKind::ClassDeclaration(class) => class.name(),
                    _ => None,
                };
                self.exported.push(("default".into(), name.map_or("__default", |name| name.as_str()).into()));
                if name.is_none() {
                    edits.insert(removed.end, "const __default=");
                    edits.insert(whole.end, ";");
                }
            }
            ModuleDeclaration::TSExportAssignment(_) | ModuleDeclaration::TSNamespaceExportDeclaration(_) => {}
        }
        // The statement before may have relied on this one to end it.
        edits.replace(removed, ";");
    }

    fn lower_import(&mut self, import: &ImportDeclaration<'a>, variable: &str, bindings: Bindings) {
        // A large package's namespace takes longer to build than most calls take.
        if let Some([ImportDeclarationSpecifier::ImportDefaultSpecifier(only)]) =
            import.specifiers.as_deref().map(|all| &all[..])
            && bindings == Bindings::Copied
        {
            self.loads += &format!(
                "const {}=__architect.importDefault({});",
                only.local.name,
                quoted(&specifier(&import.source))
            );
            return;
        }
        let mut names = Vec::new();
        let mut constants = String::new();
        for specifier in import.specifiers.iter().flatten() {
            let access = match specifier {
                ImportDeclarationSpecifier::ImportNamespaceSpecifier(_) => variable.to_owned(),
                ImportDeclarationSpecifier::ImportDefaultSpecifier(_) => format!("{variable}.default"),
                ImportDeclarationSpecifier::ImportSpecifier(named) => {
                    names.push(quoted(&named.imported.name()));
                    format!("{variable}[{}]", quoted(&named.imported.name()))
                }
            };
            let local = specifier.local();
            match bindings {
                Bindings::Copied => constants += &format!(",{}={access}", local.name),
                Bindings::Live => drop(self.imported.insert(local.symbol_id(), (local.name.as_str(), access))),
            }
        }
        // A module in a cycle may not have all its names yet.
        let checked = if bindings == Bindings::Copied { names.join(",") } else { String::new() };
        self.loads += &format!(
            "const {variable}=__architect.importNames({},[{checked}]){constants};",
            quoted(&specifier(&import.source))
        );
    }
}
