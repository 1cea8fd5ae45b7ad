//! What an import names: one of the runtime's `node:` modules, or an npm package.

/// Those in `sandbox-image/js/node` that a tool may import, and `module`. A test holds the two together.
pub const BUILTINS: [&str; 30] = [
    "assert",
    "assert/strict",
    "buffer",
    "child_process",
    "crypto",
    "events",
    "fs",
    "fs/promises",
    "http",
    "https",
    "module",
    "os",
    "path",
    "path/posix",
    "perf_hooks",
    "process",
    "querystring",
    "readline",
    "readline/promises",
    "sqlite",
    "stream",
    "stream/consumers",
    "stream/promises",
    "stream/web",
    "string_decoder",
    "timers",
    "timers/promises",
    "url",
    "util",
    "zlib",
];

/// The parts of Deno's standard library that are there too.
const DENO_STANDARD: [&str; 5] =
    ["std/encoding", "std/encoding/base64", "std/encoding/base64url", "std/encoding/hex", "std/path"];

/// Modules that a tool cannot have, each with what to use instead.
const UNAVAILABLE: [(&[&str], &str); 5] = [
    (&["http2", "node-fetch", "undici"], "Use the global fetch, with a net capability."),
    (
        &["pg", "mysql", "mysql2", "sqlite", "sqlite3", "better-sqlite3"],
        "Use sql(connection, text, params), with an sql capability; or node:sqlite, in memory.",
    ),
    (&["net", "tls", "dgram", "dns"], "Tools have no sockets. Use fetch for HTTP, or sql() for databases."),
    (&["tty", "repl"], "Tools have no terminal. Take input from params."),
    (
        &[
            "async_hooks",
            "cluster",
            "constants",
            "diagnostics_channel",
            "domain",
            "inspector",
            "v8",
            "vm",
            "wasi",
            "worker_threads",
        ],
        "Use callTool to run other code.",
    ),
];

#[derive(Debug, PartialEq)]
pub enum Specifier<'a> {
    Builtin(&'a str),
    /// `subpath` is empty or starts with a slash.
    Package {
        name: &'a str,
        range: Option<&'a str>,
        subpath: &'a str,
    },
}

impl<'a> Specifier<'a> {
    /// The error says what to use instead.
    pub fn parse(text: &'a str) -> Result<Self, String> {
        let unavailable =
            |advice: &str| Err(format!("'{}' cannot be imported. {advice}", architect_model::shorten(text, 200)));
        let bare = text.trim_prefix("node:");
        if BUILTINS.contains(&bare) {
            return Ok(Self::Builtin(bare));
        }
        let package = text.strip_prefix("npm:").or(text.strip_prefix("jsr:")).unwrap_or(bare);
        let scope_length = if package.starts_with('@') { package.find('/').map_or(0, |slash| slash + 1) } else { 0 };
        let (versioned, subpath) =
            package.split_at(package[scope_length..].find('/').map_or(package.len(), |slash| scope_length + slash));
        let (name, range) = match versioned[scope_length..].split_once('@') {
            Some((name, range)) => (&versioned[..scope_length + name.len()], Some(range)),
            None => (versioned, None),
        };
        if text.starts_with("jsr:") || name.starts_with("@std/") {
            let built_in = DENO_STANDARD.iter().find(|known| format!("@{known}") == format!("{name}{subpath}"));
            let advice = || {
                unavailable(&format!(
                    "Of JSR, there are @{}. Take the rest from node: or npm.",
                    DENO_STANDARD.join(", @")
                ))
            };
            return built_in.map_or_else(advice, |known| Ok(Self::Builtin(known)));
        }
        match UNAVAILABLE.iter().find(|(names, _)| names.contains(&name)) {
            Some((_, advice)) => unavailable(advice),
            None if text.starts_with("node:") => {
                unavailable(&format!("The node: modules are {}.", BUILTINS.join(", ")))
            }
            None if text.starts_with(['.', '/']) => {
                unavailable("A tool is one file. Put that code in this one, or in a tool of its own for callTool.")
            }
            None if !is_package_name(name) => {
                unavailable("Import packages from npm, as in: import x from \"npm:name@1\"")
            }
            None if subpath.split('/').any(|part| part == "..") => {
                unavailable("Name a module inside the package, without '..'.")
            }
            None => Ok(Self::Package { name, range, subpath }),
        }
    }
}

/// Such a name is safe in a URL and in a path.
pub fn is_package_name(name: &str) -> bool {
    let is_part = |part: &str| {
        !part.is_empty()
            && !part.starts_with('.')
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
    };
    name.len() <= 214
        && name
            .strip_prefix('@')
            .and_then(|scoped| scoped.split_once('/'))
            .map_or(is_part(name), |(scope, name)| is_part(scope) && is_part(name))
}
