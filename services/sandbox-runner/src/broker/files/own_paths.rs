//! The files that stay out of reach under any grant: Architect's own, and the kernel's.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use architect_api::sandbox::Refusal;

use super::locate::resolve_links;

const KERNEL_FOLDERS: [&str; 3] = ["/proc", "/sys", "/dev"];

pub struct OwnPaths(Vec<PathBuf>);

/// The same for a file under any of its names, hard links and bind mounts included.
fn identity(path: &Path) -> Option<(u64, u64)> {
    std::fs::symlink_metadata(path).ok().map(|file| (file.dev(), file.ino()))
}

impl OwnPaths {
    pub fn new<'a>(own: impl Iterator<Item = &'a Path>) -> Self {
        let mut paths: Vec<_> = own.map(Path::to_owned).chain(KERNEL_FOLDERS.map(PathBuf::from)).collect();
        paths.sort();
        paths.dedup();
        Self(paths)
    }

    /// Outer ones first.
    pub fn paths(&self) -> &[PathBuf] {
        &self.0
    }

    /// `path` has no link in it. Moving or removing it is refused for a folder above one of ours, too.
    pub fn check(&self, path: &Path, to_replace: bool) -> Result<(), Refusal> {
        let in_our_folders = self.0.iter().filter(|own| !KERNEL_FOLDERS.iter().any(|folder| own.as_path() == *folder));
        let our_files =
            in_our_folders.filter_map(|own| own.read_dir().ok()).flatten().flatten().map(|entry| entry.path());
        let ours: Vec<_> = self.0.iter().cloned().chain(our_files).filter_map(|own| identity(&own)).collect();
        let is_ours = self.0.iter().any(|own| path.starts_with(own) || (to_replace && own.starts_with(path)))
            || path.ancestors().filter_map(identity).any(|found| ours.contains(&found));
        if is_ours {
            return Err(Refusal::denied(format!(
                "{} is or holds files of Architect or of the kernel, which no tool may reach.",
                path.display()
            )));
        }
        Ok(())
    }

    /// The same for a path that may have links in it. Gives where it leads.
    pub fn resolve(&self, path: &Path) -> Result<PathBuf, Refusal> {
        let resolved = resolve_links(path);
        self.check(&resolved, false).map(|()| resolved)
    }
}
