//! The master keys that a process knows. There are two while one is taking over from the other.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, RwLock};

use tempfile::NamedTempFile;

use crate::{Error, MasterKey};

#[derive(Clone)]
pub struct Keyring {
    /// Newest first, and never empty.
    keys: Arc<RwLock<Vec<MasterKey>>>,
    /// Read again when a key is missing, since another process may have added it.
    file: Option<PathBuf>,
}

fn parse(text: &str) -> Result<Vec<MasterKey>, Error> {
    let words = text.trim_start_matches('\u{feff}').split([',', ' ', '\t', '\r', '\n']).filter(|word| !word.is_empty());
    Some(words.map(MasterKey::from_hex).collect::<Result<Vec<_>, _>>()?)
        .filter(|keys| !keys.is_empty())
        .ok_or(Error::Malformed)
}

/// The file appears whole, with mode 0600, and is on disk when this returns.
fn write_file(path: &Path, keys: &[MasterKey], replace: bool) -> io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    let mut file = NamedTempFile::new_in(folder)?;
    file.write_all(keys.iter().map(MasterKey::to_hex).collect::<Vec<_>>().join("\n").as_bytes())?;
    file.as_file().sync_all()?;
    if replace { file.persist(path) } else { file.persist_noclobber(path) }?;
    std::fs::File::open(folder)?.sync_all()
}

impl Keyring {
    /// Keys in hex, newest first, between commas or on lines of their own.
    pub fn from_text(text: &str) -> Result<Self, Error> {
        Ok(Self { keys: Arc::new(parse(text)?.into()), file: None })
    }

    /// When several processes start together, all end up with the key of the one that wrote first.
    pub fn read_or_create(path: &Path) -> Result<Self, Error> {
        match if path.exists() { Ok(()) } else { write_file(path, &[MasterKey::generate()], false) } {
            Err(source) if source.kind() != io::ErrorKind::AlreadyExists => Err(source.into()),
            _ => Ok(Self { file: Some(path.into()), ..Self::from_text(&std::fs::read_to_string(path)?)? }),
        }
    }

    pub fn is_in_file(&self) -> bool {
        self.file.is_some()
    }

    pub fn newest(&self) -> MasterKey {
        self.keys.read().expect("no holder of this lock panics")[0].clone()
    }

    pub fn with_fingerprint(&self, fingerprint: &str) -> Option<MasterKey> {
        self.first(|key| (key.fingerprint() == fingerprint).then(|| key.clone()))
    }

    pub fn open(&self, label: &str, sealed: &[u8]) -> Result<Vec<u8>, Error> {
        self.first(|key| key.open(label, sealed).ok()).ok_or(Error::WrongKey)
    }

    fn first<T>(&self, attempt: impl Fn(&MasterKey) -> Option<T>) -> Option<T> {
        let found = self.keys.read().expect("no holder of this lock panics").iter().find_map(&attempt);
        found.or_else(|| {
            let in_file = parse(&std::fs::read_to_string(self.file.as_ref()?).ok()?).ok()?;
            let found = in_file.iter().find_map(&attempt)?;
            *self.keys.write().expect("no holder of this lock panics") = in_file;
            Some(found)
        })
    }

    /// Puts a new key in front of those in the file. Without a file, the operator has done that.
    pub fn add_new_key(&self) -> Result<(), Error> {
        self.edit_file(|keys| keys.insert(0, MasterKey::generate()))
    }

    pub fn drop_older_keys(&self) -> Result<(), Error> {
        self.edit_file(|keys| keys.truncate(1))
    }

    fn edit_file(&self, edit: impl FnOnce(&mut Vec<MasterKey>)) -> Result<(), Error> {
        let Some(path) = &self.file else { return Ok(()) };
        let mut keys = parse(&std::fs::read_to_string(path)?)?;
        edit(&mut keys);
        write_file(path, &keys, true)?;
        *self.keys.write().expect("no holder of this lock panics") = keys;
        Ok(())
    }
}
