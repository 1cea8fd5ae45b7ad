//! Embeds all the JavaScript that the worker runs, since it can open no file in the jail.

#[path = "../scripts/npm_build.rs"]
mod npm_build;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use npm_build::run;
use serde_json::Value;

fn main() {
    npm_build::prepare(".", &["js", "bundle.mjs", "deno-sources/Cargo.lock"]);
    // Lets the kernel map the program's code in huge pages, which the runner asks it to.
    println!("cargo::rustc-link-arg-bins=-Wl,-z,max-page-size=0x200000,-z,separate-code");
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let node_dir = out_dir.join("node");
    fs::remove_dir_all(&node_dir).ok();
    run(Command::new("node").arg("bundle.mjs").arg(&out_dir));

    let deno_scripts = deno_scripts().into_iter().map(|(specifier, path)| {
        let wrapped = out_dir.join(specifier.replace([':', '/'], "_"));
        fs::write(&wrapped, as_function_body(&specifier, &path)).expect("OUT_DIR is writable");
        format!("ExtensionFileSource::new({specifier:?}, deno_core::ascii_str_include!({wrapped:?}))")
    });
    let node_modules =
        node_modules(&node_dir, "").into_iter().map(|(name, path)| format!("({name:?}, include_str!({path:?}))"));
    let generated = format!(
        "const DENO_SCRIPTS: &[ExtensionFileSource] = &[{}];\nconst NODE_MODULES: &[(&str, &str)] = &[{}];",
        deno_scripts.collect::<Vec<_>>().join(",\n"),
        node_modules.collect::<Vec<_>>().join(",\n"),
    );
    fs::write(out_dir.join("sources.rs"), generated).expect("OUT_DIR is writable");
}

/// In this form deno_core hands the text to the engine where it lies, and no copy weighs on each fork.
fn as_function_body(specifier: &str, path: &Path) -> String {
    let script = match specifier {
        // `Request` imports this for an option that only Deno's own `fetch` has.
        "ext:deno_fetch/22_http_client.js" => "{ HttpClientPrototype: {} }".to_owned(),
        _ => fs::read_to_string(path).expect("cargo has unpacked the crate"),
    };
    format!("\"use strict\"; return ({}\n);", script.trim_end().trim_end_matches(';'))
}

fn entries(folder: &Path) -> Vec<(String, PathBuf)> {
    let entries = fs::read_dir(folder).unwrap_or_else(|error| panic!("{}: {error}", folder.display())).flatten();
    let mut entries: Vec<_> =
        entries.map(|entry| (entry.file_name().to_string_lossy().into_owned(), entry.path())).collect();
    entries.sort();
    entries
}

/// Each script of Deno's Web crates, under the specifier by which the others load it.
fn deno_scripts() -> Vec<(String, PathBuf)> {
    let mut cargo = Command::new(env::var_os("CARGO").expect("cargo sets CARGO"));
    cargo.args([
        "metadata",
        "--locked",
        "--format-version=1",
        "--manifest-path=deno-sources/Cargo.toml",
        "--filter-platform",
    ]);
    let metadata: Value =
        serde_json::from_slice(&run(cargo.arg(env::var("TARGET").expect("cargo sets TARGET")))).expect("JSON");
    let packages = metadata["packages"].as_array().expect("a list of packages");
    let scripts_of = |name: &'static str| {
        let package = packages.iter().find(|package| package["name"] == name).expect("a dependency of deno-sources");
        let folder = Path::new(package["manifest_path"].as_str().expect("a path")).with_file_name("");
        let scripts = entries(&folder)
            .into_iter()
            .filter(|(file, _)| file.ends_with(".js") && file.starts_with(char::is_numeric));
        scripts.map(move |(file, path)| (format!("ext:{name}/{file}"), path))
    };
    ["deno_webidl", "deno_web", "deno_crypto", "deno_fetch"].into_iter().flat_map(scripts_of).collect()
}

fn node_modules(folder: &Path, prefix: &str) -> Vec<(String, PathBuf)> {
    let expand = |(file, path): (String, PathBuf)| match file.strip_suffix(".js") {
        Some(name) => vec![(format!("{prefix}{name}"), path)],
        None => node_modules(&path, &format!("{prefix}{file}/")),
    };
    entries(folder).into_iter().flat_map(expand).collect()
}
