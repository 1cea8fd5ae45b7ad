//! Paths in their plain form, in which a grant and a request can be compared.

use std::path::{Component, Path, PathBuf};

/// Where `path` really leads, as far as it exists. The rest is taken as written.
/// `canonicalize` is the caller's way to look at the disk.
pub fn resolve_links(path: &Path, canonicalize: fn(&Path) -> std::io::Result<PathBuf>) -> PathBuf {
    let resolved = path
        .ancestors()
        .find_map(|existing| Some(canonicalize(existing).ok()?.join(path.strip_prefix(existing).ok()?)));
    without_dots(&resolved.unwrap_or_else(|| path.into()))
}

pub fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::ParentDir => drop(plain.pop()),
            other => plain.push(other),
        }
    }
    plain
}
