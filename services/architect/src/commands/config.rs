//! `architect config`: what an MCP client needs in order to start this installation.

use serde_json::json;

use crate::settings::Settings;

pub fn client_configuration(settings: &Settings) -> String {
    let mut env = json!({ "ARCHITECT_DATA_DIR": settings.data_dir, "ARCHITECT_PORT": settings.port.to_string() });
    // Without the rest of the server's settings, the client's process could open another, empty database.
    for (name, value) in
        std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
    {
        let is_credential =
            name.ends_with("_KEY") || name.ends_with("_SECRET") || value.contains('@') || value.contains("password=");
        if architect_model::name::is_own_setting(&name) && env.get(&name).is_none() && !value.trim().is_empty() {
            env[&name] = if is_credential { format!("<the server's {name}>") } else { value }.into();
        }
    }
    if let Some(nsjail) = &settings.nsjail {
        env["ARCHITECT_NSJAIL"] = json!(nsjail);
    }
    format!(
        "{:#}",
        json!({ "mcpServers": { "architect": { "command": settings.executable, "args": ["stdio"], "env": env } } })
    )
}
