//! A temporary folder that stands for the whole file system in a test with mocks.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use architect_api::sandbox::Refusal;
use architect_model::capability::FsMode;
use architect_model::limits::{KIB, TRANSFER_BYTES, check_size};
use architect_model::testing::{Mocks, content_bytes};
use cap_std::fs::Dir;
use parking_lot::Mutex;
use tempfile::TempDir;

use super::locate::{below, resolve_links};
use crate::broker::Result;

/// What each call counts for beside its bytes, since even an empty file takes a block.
const BYTES_PER_CALL: usize = 4 * KIB;

#[derive(Default)]
pub struct Scratch(Mutex<Option<Made>>);

struct Made {
    root: Arc<Dir>,
    bytes_used: usize,
    _folder: TempDir,
}

impl Scratch {
    /// Nobody approved this run, so what it can put on the disk is limited.
    pub fn open(&self, mocks: &Mocks, granted: &[(FsMode, PathBuf)], bytes_to_write: usize) -> Result<Arc<Dir>> {
        let mut slot = self.0.lock();
        let made = match &mut *slot {
            Some(made) => made,
            None => slot.insert(
                make(mocks, granted)
                    .map_err(|error| Refusal::failed(format!("The mocked files could not be set up: {error}")))?,
            ),
        };
        made.bytes_used += bytes_to_write + BYTES_PER_CALL;
        check_size("This test's use of mocked files", made.bytes_used, TRANSFER_BYTES).map_err(Refusal::failed)?;
        Ok(made.root.clone())
    }
}

fn make(mocks: &Mocks, granted: &[(FsMode, PathBuf)]) -> io::Result<Made> {
    let folder = TempDir::with_prefix("architect-test-")?;
    let root = Dir::open_ambient_dir(folder.path(), cap_std::ambient_authority())?;
    let inside = |path: &Path| std::path::absolute(path).map(|path| below(&resolve_links(&path), Path::new("/")));
    for (path, content) in &mocks.files {
        let path = inside(Path::new(path))?;
        path.parent().map(|parent| root.create_dir_all(parent)).transpose()?;
        root.write(path, content_bytes(content).map_err(io::Error::other)?)?;
    }
    for (_, path) in granted {
        // A grant may name one file, which the tool then makes itself.
        let is_folder = path.is_dir() || path.extension().is_none();
        let folder = inside(path.parent().filter(|_| !is_folder).unwrap_or(path))?;
        if !root.exists(&folder) {
            root.create_dir_all(folder)?;
        }
    }
    Ok(Made { root: root.into(), bytes_used: 0, _folder: folder })
}
