//! Turns a path into an open folder and a name in it, if the tool's grants cover where the path really leads.

use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use architect_api::sandbox::Refusal;
use architect_model::capability::FsMode;
use architect_model::path::without_dots;
use architect_model::run::Verdict;
use cap_std::fs::Dir;
use serde_json::json;

use super::{Attempt, Operation, OwnPaths, Problem};
use crate::broker::not_granted;

const MAX_PATH_BYTES: usize = 4096;

#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    Read,
    Write,
    /// Either kind of grant will do.
    Stat {
        follow: bool,
    },
    /// To remove or rename the entry itself, even if it is a link.
    Replace,
}

impl Need {
    fn mode(self) -> FsMode {
        if matches!(self, Self::Write | Self::Replace) { FsMode::Write } else { FsMode::Read }
    }
}

pub struct Place {
    pub parent: Dir,
    pub name: PathBuf,
    /// With no link or `..` left in it.
    pub path: PathBuf,
}

/// The files that a run can see.
pub struct Space {
    folders: Vec<(FsMode, PathBuf)>,
    backing: Backing,
}

enum Backing {
    Real(OwnPaths),
    Scratch { root: Arc<Dir>, has_mocks: bool },
    Withheld,
}

impl Space {
    pub fn real(folders: Vec<(FsMode, PathBuf)>, own: OwnPaths) -> Self {
        Self { folders, backing: Backing::Real(own) }
    }

    pub fn scratch(root: Arc<Dir>, folders: Vec<(FsMode, PathBuf)>, has_mocks: bool) -> Self {
        Self { folders, backing: Backing::Scratch { root, has_mocks } }
    }

    pub fn withheld(folders: Vec<(FsMode, PathBuf)>) -> Self {
        Self { folders, backing: Backing::Withheld }
    }

    /// A granted folder is taken as written. If a link replaces it, the grant covers nothing.
    fn granted_folder(&self, path: &Path, need: Need) -> Result<&Path, Refusal> {
        let needed = need.mode();
        let covers = |mode: FsMode| mode.covers(needed) || matches!(need, Need::Stat { .. });
        let granted = self.folders.iter().find(|(mode, folder)| covers(*mode) && path.starts_with(folder));
        granted.map(|(_, folder)| folder.as_path()).ok_or_else(|| refusal(path, needed))
    }

    /// Whether `path`, or anything below it, may be read.
    pub fn may_read_within(&self, path: &Path) -> bool {
        self.folders
            .iter()
            .any(|(mode, folder)| mode.covers(FsMode::Read) && (path.starts_with(folder) || folder.starts_with(path)))
    }

    pub fn check_readable(&self, path: &Path) -> Result<(), Refusal> {
        self.granted_folder(path, Need::Read).map(drop)
    }

    pub(super) fn locate(&self, asked: &Path, need: Need) -> Attempt<Place> {
        if asked.as_os_str().is_empty() || asked.as_os_str().len() > MAX_PATH_BYTES || asked.starts_with("~") {
            return Err(
                Refusal::failed(format!("Give a full path, without ~, of at most {MAX_PATH_BYTES} bytes.")).into()
            );
        }
        let asked = std::path::absolute(asked)?;
        let follow = !matches!(need, Need::Replace | Need::Stat { follow: false });
        let path = match (asked.parent(), asked.file_name()) {
            (Some(parent), Some(name)) if !follow => resolve_links(parent).join(name),
            _ => resolve_links(&asked),
        };
        // A refusal names the path as it was asked for: where a link leads is not the tool's to learn.
        let folder =
            self.granted_folder(&path, need).map_err(|_| match self.granted_folder(&without_dots(&asked), need) {
                Ok(_) => {
                    Refusal::denied(format!("{} is a link that leads out of the granted folders.", asked.display()))
                }
                Err(_) => refusal(&without_dots(&asked), need.mode()),
            })?;
        let (parent_path, name) = path
            .parent()
            .zip(path.file_name())
            .map_or((path.as_path(), ".".into()), |(parent, name)| (parent, name.into()));
        let parent = match &self.backing {
            Backing::Withheld => return Err(unmocked(&asked).into()),
            Backing::Scratch { root, .. } => root.open_dir(below(parent_path, Path::new("/")))?,
            Backing::Real(own) => {
                // Before anything is opened: closing a descriptor of our database would drop its locks.
                own.check(&path, need == Need::Replace)?;
                let root = if parent_path.starts_with(folder) { folder } else { parent_path };
                let parent =
                    Dir::open_ambient_dir(root, cap_std::ambient_authority())?.open_dir(below(parent_path, root))?;
                if std::fs::read_link(format!("/proc/self/fd/{}", parent.as_raw_fd()))? != parent_path {
                    return Err(
                        Refusal::denied(format!("{} was moved while it was being opened.", asked.display())).into()
                    );
                }
                parent
            }
        };
        Ok(Place { parent, name, path })
    }

    /// Node's codes and wording, which is what code and models look for.
    pub(super) fn explain(&self, problem: Problem, operation: Operation, path: &Path) -> Refusal {
        use io::ErrorKind::*;
        let error = match problem {
            Problem::Refused(refusal) => return refusal,
            Problem::Failed(error) => error,
        };
        let reads = matches!(operation, Operation::Read | Operation::List);
        let code = match error.kind() {
            NotFound if reads && matches!(self.backing, Backing::Scratch { has_mocks: false, .. }) => {
                return unmocked(path);
            }
            NotFound => "ENOENT",
            AlreadyExists => "EEXIST",
            PermissionDenied => "EACCES",
            IsADirectory => "EISDIR",
            NotADirectory => "ENOTDIR",
            DirectoryNotEmpty => "ENOTEMPTY",
            ReadOnlyFilesystem => "EROFS",
            StorageFull => "ENOSPC",
            CrossesDevices => "EXDEV",
            _ => "EIO",
        };
        let reason = error.to_string().to_lowercase();
        let message =
            format!("{code}: {}, '{}'", reason.split(" (os error").next().unwrap_or_default(), path.display());
        Refusal { message, verdict: Verdict::Allowed, code: Some(code.into()) }
    }
}

fn refusal(path: &Path, needed: FsMode) -> Refusal {
    let folder = path.parent().filter(|_| path.extension().is_some()).unwrap_or(path);
    not_granted(&format!("{needed} {}", path.display()), &format!("fs:{needed}:{}", folder.display()))
}

fn unmocked(path: &Path) -> Refusal {
    let path = path.display().to_string();
    Refusal::unmocked(&path, json!({ "files": { &path: "content" } }))
}

pub fn resolve_links(path: &Path) -> PathBuf {
    architect_model::path::resolve_links(path, Path::canonicalize)
}

pub fn below(path: &Path, root: &Path) -> PathBuf {
    Path::new(".").join(path.strip_prefix(root).unwrap_or(path))
}
