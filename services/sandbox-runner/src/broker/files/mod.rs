//! The `fs` capability. `locate` decides whether a path may be used; this does the work on it.

mod locate;
mod own_paths;
mod scratch;

use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::time::UNIX_EPOCH;

use architect_api::sandbox::{Refusal, Rights};
use architect_model::limits::{TRANSFER_BYTES, size_text};
use bytes::Bytes;
use cap_std::fs::{FileType, MetadataExt, OpenOptions, OpenOptionsExt};
use serde::Deserialize;
use serde_json::json;

use locate::{Need, Place, Space};
pub use own_paths::OwnPaths;
pub use scratch::Scratch;

use super::{Answer, Broker, Result};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Operation {
    Read,
    Write,
    List,
    Stat,
    Mkdir,
    Rename,
    Remove,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Request {
    path: PathBuf,
    to: PathBuf,
    offset: u64,
    length: Option<usize>,
    append: bool,
    exclusive: bool,
    recursive: bool,
    no_follow: bool,
}

enum Problem {
    Refused(Refusal),
    Failed(io::Error),
}

impl From<Refusal> for Problem {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl From<io::Error> for Problem {
    fn from(error: io::Error) -> Self {
        Self::Failed(error)
    }
}

type Attempt<T> = std::result::Result<T, Problem>;

impl Broker<'_> {
    /// Relative paths start from the server's folder, as in the original. Only a tool that has folders learns it.
    pub(super) fn working_folder(&self) -> Answer {
        let folder = std::env::current_dir().ok().filter(|_| !self.run.grants.folders().is_empty());
        Answer::of(folder.unwrap_or_else(|| "/".into()).to_string_lossy())
    }

    pub(super) async fn on_files(&self, operation: Operation, request: Request, bytes: Bytes) -> Result<Answer> {
        let target = format!("{} {}", format!("{operation:?}").to_lowercase(), request.path.display());
        self.recorded("fs", target, async move {
            let _turn = self.in_order.lock().await;
            let folders = self.run.grants.folders();
            let space = match &self.run.rights {
                Rights::Real(provisions) => Space::real(folders, self.own_paths(provisions)),
                Rights::Mocked(mocks) => Space::scratch(
                    self.scratch_files.open(mocks, &folders, bytes.len())?,
                    folders,
                    !mocks.files.is_empty(),
                ),
                Rights::Withheld => Space::withheld(folders),
            };
            let work = move || {
                perform(&space, operation, &request, &bytes)
                    .map_err(|problem| space.explain(problem, operation, &request.path))
            };
            tokio::task::spawn_blocking(work).await.map_err(Refusal::failed)?
        })
        .await
    }
}

fn perform(space: &Space, operation: Operation, request: &Request, bytes: &[u8]) -> Attempt<Answer> {
    let path = &request.path;
    match operation {
        Operation::Read => read(&space.locate(path, Need::Read)?, request),
        Operation::Write => write(&space.locate(path, Need::Write)?, request, bytes),
        Operation::List => {
            let Place { parent, name, .. } = space.locate(path, Need::Read)?;
            let mut entries = Vec::new();
            for entry in parent.read_dir(name)? {
                let entry = entry?;
                entries.push((entry.file_name().to_string_lossy().into_owned(), kind_of(entry.file_type()?)));
            }
            entries.sort();
            Ok(Answer::of(entries.iter().map(|(name, kind)| json!({ "name": name, "kind": kind })).collect::<Vec<_>>()))
        }
        Operation::Stat => {
            let Place { parent, name, .. } = space.locate(path, Need::Stat { follow: !request.no_follow })?;
            let file = parent.symlink_metadata(name)?;
            let modified_ms =
                file.modified()?.into_std().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs_f64() * 1000.0;
            Ok(Answer::of(
                json!({ "kind": kind_of(file.file_type()), "size": file.len(), "mtimeMs": modified_ms, "mode": file.mode() }),
            ))
        }
        Operation::Mkdir => make_folder(space, path, request.recursive).map(Answer::of),
        Operation::Rename => {
            let to = space.locate(&request.to, Need::Replace)?;
            let from = space.locate(path, Need::Replace)?;
            if space.may_read_within(&to.path) {
                // Otherwise a file that may only be written could be moved to where it may be read.
                space.check_readable(&from.path)?;
            }
            Ok(Answer::of(from.parent.rename(from.name, &to.parent, to.name)?))
        }
        Operation::Remove => {
            let Place { parent, name, .. } = space.locate(path, Need::Replace)?;
            match (parent.symlink_metadata(&name)?.is_dir(), request.recursive) {
                (true, true) => parent.remove_dir_all(name)?,
                (true, false) => parent.remove_dir(name)?,
                (false, _) => parent.remove_file(name)?,
            }
            Ok(Answer::of(()))
        }
    }
}

fn kind_of(file_type: FileType) -> &'static str {
    let kinds = [(file_type.is_file(), "file"), (file_type.is_dir(), "directory"), (file_type.is_symlink(), "symlink")];
    kinds.into_iter().find_map(|(is, kind)| is.then_some(kind)).unwrap_or("other")
}

fn open(place: &Place, options: &mut OpenOptions) -> Attempt<cap_std::fs::File> {
    // Links were resolved when the place was checked, so one here is new. A pipe must not block the thread.
    let file = place.parent.open_with(&place.name, options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK))?;
    match file.metadata()?.file_type() {
        kind if kind.is_file() => Ok(file),
        kind if kind.is_dir() => Err(io::Error::from_raw_os_error(libc::EISDIR).into()),
        _ => Err(Refusal::denied(format!("{} is not a regular file.", place.path.display())).into()),
    }
}

fn read(place: &Place, request: &Request) -> Attempt<Answer> {
    let mut file = open(place, OpenOptions::new().read(true))?;
    let left = file.metadata()?.len().saturating_sub(request.offset) as usize;
    let length = left.min(request.length.unwrap_or(left));
    if length > TRANSFER_BYTES {
        let (path, size, limit) = (place.path.display(), size_text(length), size_text(TRANSFER_BYTES));
        let message = format!(
            "{path} is {size}, over the size limit of {limit} for reading at once. Use createReadStream from node:fs."
        );
        return Err(Refusal::failed(message).into());
    }
    let mut bytes = Vec::with_capacity(length);
    file.seek(SeekFrom::Start(request.offset))?;
    file.take(length as u64).read_to_end(&mut bytes)?;
    Ok(Answer::with_bytes((), bytes))
}

fn write(place: &Place, request: &Request, bytes: &[u8]) -> Attempt<Answer> {
    let mut options = OpenOptions::new();
    options.write(true).create(true).create_new(request.exclusive).append(request.append).truncate(!request.append);
    Ok(Answer::of(open(place, &mut options)?.write_all(bytes)?))
}

fn make_folder(space: &Space, path: &std::path::Path, recursive: bool) -> Attempt<()> {
    let place = match (space.locate(path, Need::Write), path.parent()) {
        (Err(Problem::Failed(error)), Some(parent)) if recursive && error.kind() == io::ErrorKind::NotFound => {
            make_folder(space, parent, true)?;
            space.locate(path, Need::Write)?
        }
        (located, _) => located?,
    };
    if recursive && place.parent.is_dir(&place.name) { Ok(()) } else { Ok(place.parent.create_dir(place.name)?) }
}
