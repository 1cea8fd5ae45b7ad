//! Unpacked packages, held in memory. The resolver sees these and nothing else, so no import can name a real file.

use std::collections::BTreeMap;
use std::io::{self, Read};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, RwLock};

use architect_model::limits::{MIB, size_text};
use oxc_resolver::{FileMetadata, FileSystem, ResolveError};

const UNPACKED_BYTES: usize = 256 * MIB;

#[derive(Clone, Default)]
pub struct Files(Arc<RwLock<BTreeMap<PathBuf, Vec<u8>>>>);

impl Files {
    /// Keeps the scripts and JSON files. Links, and names that leave the folder, are passed over.
    pub fn unpack(&self, tarball: &[u8], folder: &Path) -> io::Result<()> {
        let mut files = self.0.write().expect("nothing panics under this lock");
        let room = UNPACKED_BYTES.saturating_sub(files.values().map(Vec::len).sum()) as u64;
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(tarball).take(room));
        for entry in archive.entries()? {
            let mut entry = entry?;
            if entry.raw_file_position() + entry.size() > room {
                return Err(io::Error::other(format!(
                    "the packages unpack to more than {}",
                    size_text(UNPACKED_BYTES)
                )));
            }
            let path: PathBuf = entry.path()?.components().skip(1).collect();
            let is_code = path
                .extension()
                .is_some_and(|extension| ["js", "cjs", "mjs", "json"].iter().any(|known| extension == *known));
            if is_code
                && entry.header().entry_type().is_file()
                && path.components().all(|part| matches!(part, Component::Normal(_)))
            {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                files.insert(folder.join(path), content);
            }
        }
        Ok(())
    }
}

impl FileSystem for Files {
    fn new() -> Self {
        Self::default()
    }

    fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        self.0.read().expect("nothing panics under this lock").get(path).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn read_to_string(&self, path: &Path) -> io::Result<String> {
        self.read(path).map(|bytes| String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').to_owned())
    }

    fn metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        let files = self.0.read().expect("nothing panics under this lock");
        // In order of path, what is inside a folder comes right after its name.
        let (found, _) = files
            .range(path.to_owned()..)
            .next()
            .filter(|(found, _)| found.starts_with(path))
            .ok_or(io::ErrorKind::NotFound)?;
        Ok(FileMetadata::new(found == path, found != path, false))
    }

    fn symlink_metadata(&self, path: &Path) -> io::Result<FileMetadata> {
        self.metadata(path)
    }

    fn read_link(&self, _: &Path) -> Result<PathBuf, ResolveError> {
        Err(io::Error::from(io::ErrorKind::InvalidInput).into())
    }

    fn canonicalize(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(path.into())
    }
}
