//! Turns a tool's code, in any form that models write, into one script; and its npm imports into one bundle.
//!
//! It must never run any of that code, nor know who wrote it or what it may do.

mod edits;
mod entry;
mod esm;
pub mod npm;
mod positions;
mod source;
pub mod specifier;
mod survey;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use architect_model::limits::{CODE_BYTES, KIB, MIB, check_size};
use architect_model::run::Location;
use oxc::allocator::Allocator;
use oxc::parser::{ParseOptions, Parser};
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;

use crate::edits::{Edits, quoted};
use crate::positions::Positions;
use crate::specifier::Specifier;
use crate::survey::Survey;

/// The parser recurses as deep as the code nests, and in the worst case every byte nests once more.
/// The stack is only reserved: ordinary code touches little of it.
const STACK_PER_BYTE: usize = if cfg!(debug_assertions) { 16 * KIB } else { 4 * KIB };

#[derive(Debug)]
pub struct Compiled {
    /// Evaluates to a function that takes the runtime of `sandbox-image/js/run.ts`, and gives the tool.
    pub script: Arc<str>,
    /// The npm imports, as the code spells them.
    pub packages: BTreeSet<String>,
    /// Names that the code passes literally to `secrets.get`.
    pub secrets: BTreeSet<String>,
    /// Names that it passes literally to `callTool`.
    pub callees: BTreeSet<String>,
    pub computes_a_callee: bool,
    /// The kinds of capability whose globals or modules it mentions.
    pub mentions: BTreeSet<&'static str>,
    positions: Positions,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Error {
    pub message: String,
    pub location: Option<Location>,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.location {
            Some(location) => {
                write!(formatter, "Syntax Error (line {}): {}\n  {location}", location.line, self.message)
            }
            None => formatter.write_str(&self.message),
        }
    }
}

impl From<String> for Error {
    fn from(message: String) -> Self {
        Self { message, location: None }
    }
}

/// A message about the text at an offset.
struct Problem(u32, String);

impl Problem {
    fn first_of(diagnostics: &oxc::diagnostics::Diagnostics) -> Result<(), Self> {
        let Some(error) = diagnostics.errors().next() else { return Ok(()) };
        let offset = error.labels.iter().map(|label| label.offset()).max().unwrap_or_default();
        let help = error.help.as_ref().map_or_default(|help| format!(" {help}"));
        Err(Self(offset, format!("{}.{help}", error.message.trim_end_matches('.'))))
    }
}

/// `global_imports` are the packages that the code expects as globals. This blocks until it is done.
pub fn compile(code: &str, global_imports: &[String]) -> Result<Compiled, Error> {
    check_size("The code", code.len(), CODE_BYTES)?;
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(2 * MIB + code.len() * STACK_PER_BYTE);
        let compiling = thread.spawn_scoped(scope, || compile_here(code, global_imports));
        let compiling =
            compiling.map_err(|error| format!("There is not enough memory to compile this much code: {error}"))?;
        compiling
            .join()
            .unwrap_or_else(|_| Err("The compiler failed on this code. Write it another way.".to_owned().into()))
    })
}

fn compile_here(code: &str, global_imports: &[String]) -> Result<Compiled, Error> {
    let mut positions = source::to_javascript(code)?;
    let (javascript, allocator) = (positions.javascript().to_owned(), Allocator::default());
    let in_javascript = |Problem(offset, message)| Error { message, location: positions.in_javascript(offset) };
    let program = source::parse(&allocator, &javascript, SourceType::mjs()).map_err(in_javascript)?;
    let semantic = SemanticBuilder::new().build(&program).semantic;
    let survey = Survey::of(&program, semantic.scoping());

    let mut packages = BTreeSet::new();
    let mut mentions = survey.mentions.clone();
    for import in &survey.imports {
        match Specifier::parse(&import.specifier).map_err(|advice| in_javascript(Problem(import.offset, advice)))? {
            Specifier::Builtin("fs" | "fs/promises") => drop(mentions.insert("fs")),
            Specifier::Builtin("http" | "https") => drop(mentions.insert("net")),
            Specifier::Builtin(name) => mentions.extend((name == "child_process").then_some("child_process")),
            Specifier::Package { .. } => drop(packages.insert(import.specifier.clone())),
        }
    }
    let mut prelude = String::from(
        "(function(__architect){const{require}=__architect,module={exports:{}},{exports}=module,__exports={},\
 __dirname=\"/\",__filename=\"/tool.js\";",
    );
    for import in global_imports {
        let Specifier::Package { name, .. } = Specifier::parse(import)? else {
            return Err(format!(
                "'{import}' is built in. Import it in the code: import {import} from \"node:{import}\""
            )
            .into());
        };
        prelude += &format!("__architect.exposeAsGlobal({},{});", quoted(name), quoted(import));
        packages.insert(import.clone());
    }

    let mut edits = Edits::default();
    let entry = entry::find(&program, &survey, &mut edits).map_err(in_javascript)?;
    let header = esm::lower(&program, &survey, esm::Bindings::Copied, &mut edits);
    if !entry.is_module && !survey.streams_a_body {
        prelude += "const fetch=__architect.bufferedFetch;";
    }
    if survey.uses_deno {
        // A stand-in over the node: modules. Packages must not see it, or they would take this for Deno.
        prelude += "const Deno=require(\"deno\");";
    }
    let parameter = if entry.is_module { "__params" } else { "params" };
    let directive = if entry.is_module && !header.is_empty() { "\"use strict\";" } else { "" };
    let mut script = format!("{prelude}return async function({parameter}){{{directive}{header}\n");
    let copied = edits.apply(&javascript, &mut script);
    script += &format!("\n;{}}}}})", entry.footer);
    positions.set_script(copied);

    // Only now is the code in the function that it will run in, where `return`, `await` and `params` mean what they should.
    let options = ParseOptions { parse_regular_expression: true, ..ParseOptions::default() };
    let wrapped = Parser::new(&allocator, &script, SourceType::cjs()).with_options(options).parse();
    Problem::first_of(&wrapped.diagnostics)
        .and_then(|()| {
            Problem::first_of(&SemanticBuilder::new().with_check_syntax_error(true).build(&wrapped.program).diagnostics)
        })
        .map_err(|Problem(offset, message)| Error { message, location: positions.in_script(offset) })?;
    Ok(Compiled {
        script: script.as_str().into(),
        packages,
        secrets: survey.secrets,
        callees: survey.callees,
        computes_a_callee: survey.computes_a_callee,
        mentions,
        positions,
    })
}

impl Compiled {
    /// The innermost place in the author's own code that a stack trace names.
    pub fn locate(&self, stack: &str) -> Option<Location> {
        stack.lines().filter(|line| line.trim_start().starts_with("at ")).find_map(|frame| {
            let (before, position) = frame.trim_end_matches(')').rsplit_once("tool.js:")?;
            let (line, column) = position.split_once(':').filter(|_| before.ends_with([' ', '(']))?;
            let offset = positions::offset_of(
                &self.script,
                line.parse::<u32>().ok()?.checked_sub(1)?,
                column.parse::<u32>().ok()?.saturating_sub(1),
            )?;
            self.positions.in_script(offset)
        })
    }
}
