//! Decides what a program's jail shows of this machine's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use architect_model::capability::FsMode;

use crate::broker::files::OwnPaths;
use crate::broker::{Result, not_granted};
use crate::jail::nsjail::{Access, Config};

/// The system's programs and libraries.
const SYSTEM_FOLDERS: [&str; 6] = ["/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64"];

pub struct View {
    /// Each mounted path and whether it is writable. Outer ones sort first, which is the order to mount them in.
    mounts: BTreeMap<PathBuf, bool>,
    links: Vec<PathBuf>,
    first_granted: Option<PathBuf>,
}

impl View {
    pub fn build(config: &mut Config, granted: &[(FsMode, PathBuf)], own: &OwnPaths) -> Self {
        let allows =
            |path: &Path, needed| granted.iter().any(|(mode, folder)| mode.covers(needed) && path.starts_with(folder));
        // The jail's root is its own, so a grant for the root is one for each thing in it.
        let top_level = || std::fs::read_dir("/").into_iter().flatten().flatten().map(|entry| entry.path()).collect();
        let granted_paths =
            granted.iter().flat_map(|(_, path)| if path.parent().is_none() { top_level() } else { vec![path.clone()] });
        // A mount cannot be write-only, so a folder that may not be read is not shown.
        let shown: Vec<PathBuf> = granted_paths
            .filter(|path| allows(path, FsMode::Read) && is_real(path) && own.check(path, false).is_ok())
            .collect();
        let first_granted =
            granted.iter().map(|(_, path)| path).find(|path| shown.contains(path) && path.is_dir()).cloned();

        let (links, system): (Vec<_>, Vec<_>) = SYSTEM_FOLDERS
            .map(PathBuf::from)
            .into_iter()
            .filter(|path| path.exists())
            .partition(|path| path.is_symlink());
        let mut mounts: BTreeMap<_, _> =
            system.into_iter().chain(shown).map(|path| (path.clone(), allows(&path, FsMode::Write))).collect();
        let is_shown = |path: &&PathBuf| path.exists() && mounts.keys().any(|mounted| path.starts_with(mounted));
        let mut hidden: Vec<&PathBuf> = own.paths().iter().filter(&is_shown).collect();
        hidden.dedup_by(|inner, outer| inner.starts_with(outer));
        // A bind takes the file systems below it along, but nsjail makes only the topmost read-only.
        let below = mount_points()
            .into_iter()
            .filter(|point| is_shown(&point) && is_real(point) && !hidden.iter().any(|own| point.starts_with(own)));
        let below: Vec<_> = below.collect();
        mounts.extend(below.into_iter().map(|point| (point.clone(), allows(&point, FsMode::Write))));
        // A mount point cannot be renamed. Were a folder above ours moved, the next jail would hide the wrong place.
        let above_hidden = hidden.iter().flat_map(|path| path.ancestors().skip(1));
        let pinned = above_hidden
            .filter(|path| path.parent().is_some() && allows(path, FsMode::Read) && allows(path, FsMode::Write));
        mounts.extend(pinned.map(|path| (path.to_owned(), true)));

        // Nothing can be mounted on a link, so its folder is made read-only instead.
        for link in hidden.extract_if(.., |path| path.is_symlink()) {
            link.parent().and_then(|folder| mounts.get_mut(folder)).into_iter().for_each(|writable| *writable = false);
        }

        links
            .iter()
            .filter_map(|link| Some((link, link.read_link().ok()?)))
            .for_each(|(link, target)| config.symlink(link, &target));
        mounts.iter().for_each(|(path, writable)| {
            config.bind(path, if *writable { Access::ReadWrite } else { Access::ReadOnly })
        });
        hidden.iter().for_each(|path| config.hide(path));
        Self { mounts, links, first_granted }
    }

    pub fn shows(&self, path: &Path) -> bool {
        self.mounts.keys().chain(&self.links).any(|shown| path.starts_with(shown))
    }

    /// By default the server's folder if it is granted, or else the first granted folder, or else the jail's `/tmp`.
    pub fn working_folder(&self, asked: Option<&Path>) -> Result<PathBuf> {
        let Some(asked) = asked else {
            let ours = std::env::current_dir().ok().filter(|folder| self.shows(folder));
            return Ok(ours.or_else(|| self.first_granted.clone()).unwrap_or_else(|| "/tmp".into()));
        };
        let folder = asked
            .canonicalize()
            .ok()
            .filter(|folder| folder.is_dir() && (self.shows(folder) || folder == Path::new("/tmp")));
        folder.ok_or_else(|| {
            not_granted(
                &format!("run a program in {}, or there is no such folder", asked.display()),
                &format!("fs:read:{}", asked.display()),
            )
        })
    }
}

/// Whether it exists, and no link is part of it.
fn is_real(path: &Path) -> bool {
    path.canonicalize().is_ok_and(|real| real == path)
}

fn mount_points() -> Vec<PathBuf> {
    let table = std::fs::read("/proc/self/mounts").unwrap_or_default();
    let unescape =
        |field: &str| field.replace("\\040", " ").replace("\\011", "\t").replace("\\012", "\n").replace("\\134", "\\");
    String::from_utf8_lossy(&table).lines().filter_map(|line| Some(unescape(line.split(' ').nth(1)?).into())).collect()
}
