//! Embeds all the JavaScript that the worker runs, since it can open no file in the jail.

use std::fmt::Write;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;

fn main() {
    for input in ["js", "bundle.mjs", "package-lock.json", "deno-sources/Cargo.lock"] {
        println!("cargo::rerun-if-changed={input}");
    }
    let out_dir = PathBuf::from(env::var_os("OUT_DIR").expect("cargo sets OUT_DIR"));
    let modified = |path: &str| fs::metadata(path).and_then(|file| file.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        run(Command::new("npm").args(["ci", "--ignore-scripts"]));
    }
    let node_dir = out_dir.join("node");
    fs::remove_dir_all(&node_dir).ok();
    run(Command::new("node").arg("bundle.mjs").arg(&out_dir));

    let mut generated = String::new();
    write_table(&mut generated, "DENO_SCRIPTS", deno_scripts());
    write_table(&mut generated, "NODE_MODULES", node_modules(&node_dir, ""));
    fs::write(out_dir.join("sources.rs"), generated).expect("OUT_DIR is writable");
}

fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} did not start; is it installed? {error}"));
    assert!(output.status.success(), "{command:?} failed:\n{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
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

fn write_table(generated: &mut String, name: &str, files: Vec<(String, PathBuf)>) {
    let rows: Vec<_> = files.iter().map(|(key, path)| format!("({key:?}, include_str!({path:?}))")).collect();
    writeln!(generated, "static {name}: &[(&str, &str)] = &[{}];", rows.join(",\n")).expect("a string takes any text");
}
