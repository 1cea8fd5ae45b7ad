//! One owner's folder: all that the browser reads or writes for it. No path or link leads out of it.

use std::io::{self, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use architect_api::browser::Obstacle;
use architect_model::limits::{TRANSFER_BYTES, check_size};
use architect_model::{sha256_hex, shorten};
use cap_std::fs::Dir;
use serde_json::{Value, json};

use crate::Result;

const STATES: &str = "state";
const DOWNLOADS: &str = "downloads";
const LISTED_FILES: usize = 500;

pub struct Workspace {
    path: PathBuf,
    folder: Dir,
}

impl Workspace {
    pub fn open(all: &Path, owner: &str) -> Result<Self> {
        let readable: String =
            owner.chars().map(|c| if c.is_ascii_alphanumeric() || c == '_' { c } else { '-' }).take(60).collect();
        let path = all.join(format!("{readable}-{}", &sha256_hex(owner)[..12]));
        let opening = || {
            std::fs::DirBuilder::new().recursive(true).mode(0o700).create(path.join(STATES))?;
            Dir::open_ambient_dir(&path, cap_std::ambient_authority())
        };
        let folder = opening().map_err(|error| {
            format!("Cannot use {}: {error}. Set ARCHITECT_BROWSER_DIR to a writable folder.", path.display())
        })?;
        Ok(Self { path, folder })
    }

    pub fn downloads(&self) -> PathBuf {
        self.path.join(DOWNLOADS)
    }

    /// A path as we gave it out works too.
    fn inside<'a>(&self, name: &'a str) -> &'a Path {
        Path::new(name).strip_prefix(&self.path).unwrap_or(Path::new(name))
    }

    fn explain(&self, name: &str) -> impl Fn(io::Error) -> Obstacle {
        move |error| {
            format!(
                "{}: {error}. The browser's files stay in your workspace, {}. Give a name such as page.png.",
                shorten(name, 200),
                self.path.display()
            )
            .into()
        }
    }

    pub fn real_path(&self, name: &str) -> Result<PathBuf> {
        let inside = self.folder.canonicalize(self.inside(name)).map_err(self.explain(name))?;
        Ok(self.folder.is_file(&inside).then(|| self.path.join(inside)).ok_or("That is not a file.")?)
    }

    pub fn read(&self, name: &str) -> Result<Vec<u8>> {
        check_size(
            "The file",
            self.folder.metadata(self.inside(name)).map_err(self.explain(name))?.len() as usize,
            TRANSFER_BYTES,
        )?;
        self.folder.read(self.inside(name)).map_err(self.explain(name))
    }

    /// Gives the full path. The file that was there stays whole until the new one is.
    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<String> {
        let (inside, unfinished) = (self.inside(name), format!(".{}", uuid::Uuid::new_v4().simple()));
        let writing = || {
            self.folder.create_dir_all(inside.parent().unwrap_or(inside))?;
            self.folder.create(&unfinished)?.write_all(bytes)?;
            self.folder.rename(&unfinished, &self.folder, inside)
        };
        writing().inspect_err(|_| drop(self.folder.remove_file(&unfinished))).map_err(self.explain(name))?;
        Ok(self.path.join(inside).display().to_string())
    }

    fn state_file(&self, name: &str) -> Result<String> {
        let inside = self.inside(name).to_string_lossy();
        let name = inside.trim_start_matches("./").trim_start_matches("state/").trim_end_matches(".json");
        if name.is_empty() || name.contains('/') {
            return Err("A saved state stays in your workspace, so give it a plain name, such as shop.".into());
        }
        Ok(format!("{STATES}/{name}.json"))
    }

    pub fn has_state(&self, name: &str) -> Result<bool> {
        Ok(self.folder.is_file(self.state_file(name)?))
    }

    pub fn read_state(&self, name: &str) -> Result<String> {
        if !self.has_state(name)? {
            return Err("There is no saved state of that name. See browser_state_list.".into());
        }
        Ok(String::from_utf8(self.read(&self.state_file(name)?)?)?)
    }

    pub fn write_state(&self, name: &str, json: &str) -> Result<String> {
        self.write(&self.state_file(name)?, json.as_bytes())
    }

    fn files_in(&self, folder: &str) -> Vec<String> {
        let files = self
            .folder
            .read_dir(folder)
            .into_iter()
            .flatten()
            .flatten()
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_file()));
        let mut names: Vec<_> = files.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        names.sort();
        names
    }

    pub fn list(&self) -> Result<Value> {
        let downloads = self.files_in(DOWNLOADS).into_iter().map(|name| format!("{DOWNLOADS}/{name}"));
        let files: Vec<_> = self.files_in(".").into_iter().chain(downloads).take(LISTED_FILES).collect();
        Ok(json!({ "workspace": self.path, "states": self.files_in(STATES), "files": files }))
    }

    pub fn clear_states(&self, name: Option<&str>, all: bool) -> Result<Value> {
        let names = match name {
            None if all => self.files_in(STATES),
            Some(name) if !all => vec![name.into()],
            _ => return Err("Give either name, or all: true.".into()),
        };
        for name in &names {
            self.folder.remove_file(self.state_file(name)?).map_err(self.explain(name))?;
        }
        Ok(json!({ "cleared": names.len() }))
    }
}
