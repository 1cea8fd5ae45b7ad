//! Rules for the names that users choose.

const MAX_NAME_CHARS: usize = 64;
/// Clients allow 64 characters, and put `mcp__architect__` in front.
const MAX_LISTED_CHARS: usize = 48;

pub fn check_tool_name(name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '_';
    if !name.starts_with(|c: char| c.is_ascii_lowercase()) || !name.chars().all(is_allowed) {
        return Err(format!(
            "'{}' is not a valid tool name. Use lower-case letters, digits and underscores, starting with a \
             letter, as in parse_csv.",
            crate::shorten(name, 80)
        ));
    }
    if name.len() > MAX_NAME_CHARS {
        return Err(format!("A tool name has at most {MAX_NAME_CHARS} characters; this one has {}.", name.len()));
    }
    Ok(())
}

/// The name in `tools/list`. A long one gets a stable alias, whose hyphen no tool name can have.
pub fn listed_name(name: &str) -> String {
    if name.len() <= MAX_LISTED_CHARS {
        return name.to_owned();
    }
    format!("{}-{}", &name[..name.floor_char_boundary(MAX_LISTED_CHARS - 9)], &crate::sha256_hex(name)[..8])
}

/// For secrets, tokens and MCP servers: names that can stand in a capability string or a log line.
pub fn check_label(kind: &str, name: &str) -> Result<(), String> {
    let is_allowed = |c: char| c.is_alphanumeric() || "_-./ ".contains(c);
    if name.is_empty() || name.len() > 128 || name.trim() != name || !name.chars().all(is_allowed) {
        return Err(format!(
            "'{}' is not a valid {kind} name. Use up to 128 letters, digits and the signs _ - . /",
            crate::shorten(name, 80)
        ));
    }
    Ok(())
}

/// Whether an environment variable configures Architect, and so is never shown to a tool.
pub fn is_own_setting(variable: &str) -> bool {
    variable.starts_with("ARCHITECT_") || variable.starts_with("DASHBOARD_SECRET")
}
