//! Follows imports from a tool's own, fetching each package when it is first needed, and writes one script.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};

use architect_model::limits::{PACKAGE_BUNDLE_BYTES, check_size};
use architect_model::version::Package;
use oxc::allocator::Allocator;
use oxc::semantic::SemanticBuilder;
use oxc::span::SourceType;
use oxc_codegen::{Codegen, CodegenOptions, CommentOptions};
use oxc_resolver::{FileSystem, ResolveError, ResolveOptions, ResolverGeneric};

use super::Linked;
use super::files::Files;
use super::registry::{Registry, Release, highest_in, satisfies};
use crate::edits::{Edits, quoted};
use crate::specifier::{Specifier, is_package_name};
use crate::survey::{Import, Survey};
use crate::{Problem, esm, source};

const MAX_PACKAGES: usize = 300;

struct Installed {
    package: Package,
    release: Release,
    /// Its files are in `node_modules` under this, by the name that it is imported by.
    root: PathBuf,
    imported_as: String,
    /// The range or tag that picked it.
    range: String,
}

struct Module {
    /// A function expression.
    factory: String,
    links: BTreeMap<String, usize>,
}

/// An import that has yet to be followed. `from` is the importing module and its file, unless it is the tool.
struct Edge {
    from: Option<(usize, PathBuf)>,
    specifier: String,
    /// Loading the tool is certain to load this, so a failure here is one of the tool.
    is_certain: bool,
}

struct Linker {
    registry: Registry,
    /// The `name@version` of the packages that an export was made with.
    preferred: Vec<String>,
    files: Files,
    /// For `require`, then for `import`. Trying them in this order for every import keeps one copy of each package.
    resolvers: [ResolverGeneric<Files>; 2],
    installed: Vec<Installed>,
    modules: Vec<Module>,
    numbers: HashMap<PathBuf, usize>,
    queue: VecDeque<Edge>,
    bytes: usize,
}

pub async fn link(specifiers: &[String], preferred: Vec<String>) -> Result<Linked, String> {
    let files = Files::default();
    let resolvers = ["require", "import"].map(|kind| {
        // A tool has fetch and no sockets, which is what packages' builds for workers and browsers expect.
        let options = ResolveOptions {
            condition_names: ["worker", "browser", kind].map(String::from).into(),
            alias_fields: vec![vec!["browser".into()]],
            main_fields: ["browser", "main", "module"].map(String::from).into(),
            extensions: [".js", ".json", ".cjs", ".mjs"].map(String::from).into(),
            symlinks: false,
            node_path: false,
            ..ResolveOptions::default()
        };
        ResolverGeneric::new_with_file_system(files.clone(), options)
    });
    let queue = specifiers
        .iter()
        .map(|specifier| Edge { from: None, specifier: specifier.clone(), is_certain: true })
        .collect();
    let mut linker = Linker {
        registry: Registry::new()?,
        preferred,
        files,
        resolvers,
        installed: Vec::new(),
        modules: Vec::new(),
        numbers: HashMap::new(),
        queue,
        bytes: 0,
    };

    // The tool's own ranges are resolved first, so that no dependency's older version comes to satisfy one.
    for specifier in specifiers {
        if let Specifier::Package { name, range, .. } = Specifier::parse(specifier)? {
            linker.install(name, range.unwrap_or("*")).await?;
        }
    }
    let mut entries = BTreeMap::new();
    while let Some(edge) = linker.queue.pop_front() {
        match (linker.follow(&edge).await, &edge.from) {
            (Ok(Some(number)), None) => drop(entries.insert(edge.specifier, number)),
            (Ok(Some(number)), Some((from, _))) => drop(linker.modules[*from].links.insert(edge.specifier, number)),
            (Err(Unlinked::Missing(reason)), Some((_, file))) if edge.is_certain => {
                return Err(format!(
                    "The package {} cannot run in a tool. {reason}",
                    linker.owner_of(file).package.name
                ));
            }
            (Err(Unlinked::Missing(reason)), None) | (Err(Unlinked::Fatal(reason)), _) => return Err(reason),
            // If the code does ask for it, it gets the error that Node gives for a missing module.
            (Ok(None) | Err(Unlinked::Missing(_)), _) => {}
        }
    }
    let json = |links: &BTreeMap<String, usize>| serde_json::json!(links).to_string();
    let modules: String =
        linker.modules.iter().map(|module| format!("[{},{}],\n", module.factory, json(&module.links))).collect();
    let mut packages: Vec<_> = linker.installed.into_iter().map(|installed| installed.package).collect();
    packages.sort();
    packages.dedup();
    Ok(Linked { source: format!("({{entries:{},modules:[\n{modules}]}})", json(&entries)), packages })
}

enum Unlinked {
    /// The import names nothing that a tool can have.
    Missing(String),
    /// Going on would give a bundle that depends on luck.
    Fatal(String),
}

impl Linker {
    fn owner_of(&self, file: &Path) -> &Installed {
        self.installed
            .iter()
            .find(|installed| file.starts_with(&installed.root))
            .expect("every file came from a package")
    }

    /// `Ok(None)` for a module that the package's `browser` field replaces with nothing.
    fn resolve(&self, folder: &Path, specifier: &str) -> Result<Option<PathBuf>, ResolveError> {
        let [for_require, for_import] = &self.resolvers;
        match for_require.resolve(folder, specifier).or_else(|_| for_import.resolve(folder, specifier)) {
            Ok(found) => Ok(Some(found.into_path_buf())),
            Err(ResolveError::Ignored(_)) => Ok(None),
            Err(error) => Err(error),
        }
    }

    /// The module's number, or `None` for one that the runtime has.
    async fn follow(&mut self, edge: &Edge) -> Result<Option<usize>, Unlinked> {
        let specifier = Specifier::parse(&edge.specifier);
        if let Ok(Specifier::Builtin(_)) = specifier {
            return Ok(None);
        }
        let importer = edge.from.as_ref().map(|(_, file)| file);
        let within_package = importer.and_then(|file| self.resolve(file.parent()?, &edge.specifier).ok());
        let file = match (within_package, specifier) {
            (Some(file), _) => file,
            (None, Ok(Specifier::Package { name, range, subpath })) => {
                let range = match importer {
                    None => range.unwrap_or("*").to_owned(),
                    Some(file) => {
                        let undeclared = || Unlinked::Missing(format!("It imports '{name}' without depending on it."));
                        self.owner_of(file).release.range_of(name).ok_or_else(undeclared)?.clone()
                    }
                };
                let root = self.install(name, &range).await.map_err(Unlinked::Fatal)?;
                self.resolve(&root, &format!("{name}{subpath}"))
                    .map_err(|_| Unlinked::Missing(format!("The package {name} has no module '{name}{subpath}'.")))?
            }
            (None, Err(_)) if importer.is_some() && edge.specifier.starts_with(['.', '/', '#']) => {
                return Err(Unlinked::Missing(format!(
                    "Its file '{}' is missing, or is not JavaScript.",
                    edge.specifier
                )));
            }
            (None, other) => return Err(Unlinked::Missing(other.err().unwrap_or_default())),
        };
        self.add_module(file.unwrap_or_default(), edge.is_certain).map(Some)
    }

    async fn install(&mut self, imported_as: &str, range: &str) -> Result<PathBuf, String> {
        let (name, range) = match Specifier::parse(range) {
            Ok(Specifier::Package { name, range: aliased, .. }) if range.starts_with("npm:") => {
                (name, aliased.unwrap_or("*"))
            }
            _ => (imported_as, if range.is_empty() { "*" } else { range }),
        };
        if range.contains([':', '/']) || !is_package_name(name) {
            return Err(format!("{name} is required from '{range}', but packages come from the npm registry only."));
        }
        let fits = |other: &&Installed| {
            other.imported_as == imported_as
                && other.package.name == name
                && (other.range == range || satisfies(&other.package.version, range))
        };
        if let Some(installed) = self.installed.iter().filter(fits).max_by_key(|other| other.range == range) {
            return Ok(installed.root.clone());
        }
        if self.installed.len() >= MAX_PACKAGES {
            return Err(format!("These imports need more than the limit of {MAX_PACKAGES} packages."));
        }
        let versions = self.preferred.iter().filter_map(|package| package.strip_prefix(name)?.strip_prefix('@'));
        let release = self.registry.pick(name, highest_in(range, versions).unwrap_or(range)).await?;
        let (tarball, integrity) = self.registry.download(name, &release).await?;
        let root = PathBuf::from(format!("/{}", self.installed.len()));
        self.files
            .unpack(&tarball, &root.join("node_modules").join(imported_as))
            .map_err(|error| format!("{name} cannot be unpacked: {error}."))?;
        self.resolvers.iter().for_each(|resolver| resolver.clear_cache());
        let package = Package { name: name.into(), version: release.version.clone(), integrity };
        self.installed.push(Installed {
            package,
            release,
            root: root.clone(),
            imported_as: imported_as.into(),
            range: range.into(),
        });
        Ok(root)
    }

    /// An empty path stands for an empty module.
    fn add_module(&mut self, file: PathBuf, is_certain: bool) -> Result<usize, Unlinked> {
        if let Some(&number) = self.numbers.get(&file) {
            return Ok(number);
        }
        let text = self.files.read_to_string(&file).unwrap_or_default();
        let is_json = file.extension().is_some_and(|extension| extension == "json");
        let text = if is_json { format!("module.exports=JSON.parse({})", quoted(&text)) } else { text };
        let (factory, imports) = to_factory(&text).map_err(|Problem(_, reason)| {
            Unlinked::Missing(format!(
                "{} cannot be compiled: {reason}",
                file.iter().skip(3).collect::<PathBuf>().display()
            ))
        })?;
        self.bytes += factory.len();
        check_size("The code of these packages", self.bytes, PACKAGE_BUNDLE_BYTES).map_err(Unlinked::Fatal)?;

        let number = self.modules.len();
        self.modules.push(Module { factory, links: BTreeMap::new() });
        for import in imports {
            let edge = Edge {
                from: Some((number, file.clone())),
                specifier: import.specifier,
                is_certain: is_certain && import.is_certain,
            };
            // Certain imports go first, so that a module is never taken for optional when it is not.
            if edge.is_certain { self.queue.push_front(edge) } else { self.queue.push_back(edge) }
        }
        self.numbers.insert(file, number);
        Ok(number)
    }
}

/// Wraps a CommonJS or ES module in a function, without its comments and spacing.
fn to_factory(text: &str) -> Result<(String, Vec<Import>), Problem> {
    let allocator = Allocator::default();
    let program = source::parse(&allocator, text, SourceType::mjs())
        .or_else(|problem| source::parse(&allocator, text, SourceType::cjs()).or(Err(problem)))?;
    let survey = Survey::of(&program, SemanticBuilder::new().build(&program).semantic.scoping());
    let mut edits = Edits::default();
    program.hashbang.iter().for_each(|line| edits.replace(line.span, ""));
    let mut wrapped = match esm::lower(&program, &survey, esm::Bindings::Live, &mut edits) {
        header if header.is_empty() => "(function(module,exports,require,__architect){".to_owned(),
        header => format!("(function(__module,__exports,__require,__architect){{\"use strict\";{header}"),
    };
    edits.apply(text, &mut wrapped);
    wrapped += "\n})";
    let options = CodegenOptions { minify: true, comments: CommentOptions::disabled(), ..CodegenOptions::default() };
    let printed =
        Codegen::new().with_options(options).build(&source::parse(&allocator, &wrapped, SourceType::cjs())?).code;
    Ok((printed.trim_end().trim_end_matches(';').to_owned(), survey.imports))
}
