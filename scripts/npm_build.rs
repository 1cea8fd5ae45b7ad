//! What the build scripts that bundle JavaScript share. Each includes this file as a module.

use std::path::Path;
use std::process::Command;

/// Gives what the command printed, or fails the build with what it said.
pub fn run(command: &mut Command) -> Vec<u8> {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?} did not start; is it installed? {error}"));
    let [stdout, stderr] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    output.stdout
}

/// Installs the package's dependencies if they are out of date, and has cargo watch its `inputs`.
pub fn prepare(package: &str, inputs: &[&str]) {
    let package = Path::new(package);
    for input in inputs.iter().chain(&["package-lock.json"]) {
        println!("cargo::rerun-if-changed={}", package.join(input).display());
    }
    let modified = |file: &str| package.join(file).metadata().and_then(|file| file.modified()).ok();
    if modified("node_modules/.package-lock.json") < modified("package-lock.json") {
        run(Command::new("npm").args(["ci", "--include=dev", "--ignore-scripts"]).current_dir(package));
    }
}
