//! Builds the dashboard, which the gateway embeds.

#[path = "../../scripts/npm_build.rs"]
mod npm_build;

const DASHBOARD: &str = "../../dashboard";

fn main() {
    println!("cargo::rerun-if-changed=templates");
    npm_build::prepare(DASHBOARD, &["src", "index.html", "openapi.json", "vite.config.ts"]);
    npm_build::run(std::process::Command::new("npm").args(["run", "build"]).current_dir(DASHBOARD));
}
