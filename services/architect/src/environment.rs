//! Reads one setting from the environment, or from the file that `NAME_FILE` names.

use std::env::VarError;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, anyhow, bail};
use architect_model::name::is_own_setting;

const FILE_SUFFIX: &str = "_FILE";

/// Files of settings often have a stray space or carriage return, or an empty value for "not set".
fn tidy(value: &str) -> Option<String> {
    Some(value.trim_start_matches('\u{feff}').trim().to_owned()).filter(|value| !value.is_empty())
}

/// A shell removes quotes, but `docker run --env-file` and MCP clients pass them on. The value may be a secret.
fn refuse_quotes(name: &str, value: String) -> Result<String> {
    if ['"', '\''].into_iter().any(|quote| value.starts_with(quote) && value.ends_with(quote)) {
        bail!("The value of {name} is in quotes, which would count as part of it. Remove them.");
    }
    Ok(value)
}

pub fn variable(name: &str) -> Result<Option<String>> {
    match std::env::var(name) {
        Ok(value) => tidy(&value).map(|value| refuse_quotes(name, value)).transpose(),
        Err(VarError::NotPresent) => Ok(None),
        Err(VarError::NotUnicode(_)) => bail!("The value of {name} is not UTF-8. Save your settings in that encoding."),
    }
}

pub fn text(name: &str) -> Result<Option<String>> {
    let from_file = |file: String| {
        let content = std::fs::read_to_string(path(&file)?)
            .map_err(|error| anyhow!("{name}{FILE_SUFFIX}: cannot read {file}: {error}."))?;
        // Going on without it could mean another database, or a new key.
        refuse_quotes(name, tidy(&content).ok_or_else(|| anyhow!("{name}{FILE_SUFFIX}: {file} is empty."))?)
    };
    match (variable(name)?, variable(&format!("{name}{FILE_SUFFIX}"))?) {
        (Some(_), Some(_)) => bail!("Set {name} or {name}{FILE_SUFFIX}, not both."),
        (None, Some(file)) => from_file(file).map(Some),
        (value, None) => Ok(value),
    }
}

pub fn setting_files() -> Vec<PathBuf> {
    let names = std::env::vars_os().filter_map(|(name, _)| name.into_string().ok());
    let files = names
        .filter(|name| is_own_setting(name) && name.ends_with(FILE_SUFFIX))
        .filter_map(|name| variable(&name).ok().flatten());
    // Kubernetes mounts a secret as links into `..data`, whose target it replaces when the secret changes.
    let place = |file: String| match Path::new(&file).parent().filter(|folder| folder.join("..data").is_symlink()) {
        Some(folder) => path(folder.to_str()?).ok(),
        None => path(&file).ok(),
    };
    files.filter_map(place).collect()
}

pub fn list(name: &str) -> Result<Option<Vec<String>>> {
    Ok(text(name)?.map(|items| items.split([',', '\r', '\n']).filter_map(tidy).collect()))
}

pub fn parsed<T: FromStr>(name: &str, expected: &str) -> Result<Option<T>> {
    text(name)?
        .map(|value| value.parse().map_err(|_| anyhow!("{name} is '{value}', but must be {expected}.")))
        .transpose()
}

pub fn number<T: FromStr + PartialOrd + std::fmt::Display>(name: &str, range: RangeInclusive<T>) -> Result<Option<T>> {
    let expected = format!("a whole number from {} to {}", range.start(), range.end());
    match parsed(name, &expected)? {
        Some(value) if !range.contains(&value) => bail!("{name} is {value}, but must be {expected}."),
        value => Ok(value),
    }
}

/// MCP clients pass their settings on with no shell to expand `~` or `$HOME`.
pub fn path(text: &str) -> Result<PathBuf> {
    if text.starts_with('$') {
        bail!("The path {text} starts with a variable, which no shell has filled in. Write it in full, or with ~/.");
    }
    let in_home = Path::new(text).strip_prefix("~").ok().and_then(|rest| Some(std::env::home_dir()?.join(rest)));
    let absolute = std::path::absolute(in_home.unwrap_or_else(|| text.into()))?;
    Ok(architect_model::path::resolve_links(&absolute, std::path::Path::canonicalize))
}
