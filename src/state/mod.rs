//! The state folder and its small files. Each is replaced atomically and read without a lock, so
//! they outlive a damaged store and no other process can keep a reader waiting.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
};

use serde::{Serialize, de::DeserializeOwned};

use crate::platform;

#[derive(Clone, Debug)]
pub struct StateFolder(PathBuf);

impl StateFolder {
    /// `$SLIMGUARD_HOME`, else `~/.slimguard`. XDG variables play no part: Codex strips them, and
    /// a shell would then see another store than the proxy.
    pub fn locate() -> Self {
        let chosen = std::env::var_os("SLIMGUARD_HOME").filter(|path| !path.is_empty()).map(PathBuf::from);
        Self::at(chosen.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(".slimguard")))
    }

    pub fn at(path: PathBuf) -> Self {
        Self(std::path::absolute(&path).unwrap_or(path))
    }

    pub fn root(&self) -> &Path {
        &self.0
    }

    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.join(name)
    }

    /// The path of `name`, once the folder that holds it exists.
    pub fn prepare(&self, name: impl AsRef<Path>) -> io::Result<PathBuf> {
        let path = self.path(name);
        platform::create_private_folder(path.parent().unwrap_or(&self.0))?;
        Ok(path)
    }

    /// A JSON file's value; `None` if there is no such file.
    pub fn read<T: DeserializeOwned>(&self, name: &str) -> io::Result<Option<T>> {
        match fs::read_to_string(self.path(name)).and_then(|text| Ok(serde_json::from_str(&text)?)) {
            Ok(value) => Ok(Some(value)),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) => Ok(None),
            Err(error) => {
                let path = self.path(name);
                Err(io::Error::new(
                    error.kind(),
                    format!("{} cannot be read ({error}); mend or delete it", path.display()),
                ))
            }
        }
    }

    pub fn write(&self, name: &str, value: &impl Serialize) -> io::Result<()> {
        replace(&self.prepare(name)?, &serde_json::to_vec(value)?)
    }

    /// Changes a JSON file that processes share, so that none loses another's change. A missing
    /// file counts as the default value; a damaged one is an error, and stays as it is. It blocks.
    pub fn update<T: Default + Serialize + DeserializeOwned, R>(
        &self,
        name: &str,
        change: impl FnOnce(&mut T) -> R,
    ) -> io::Result<R> {
        let _lock = self.lock(name)?;
        let mut value = self.read(name)?.unwrap_or_default();
        let outcome = change(&mut value);
        self.write(name, &value)?;
        Ok(outcome)
    }

    /// Waits for a lock that all processes share. It is held until the file is dropped.
    pub fn lock(&self, name: &str) -> io::Result<File> {
        let file = platform::private_file().open(self.prepare(format!("locks/{name}"))?)?;
        file.lock()?;
        Ok(file)
    }
}

/// Replaces a file so that a reader, or a crash, finds either the old content or the new. A link
/// is followed, an old file's permissions are kept, and a new file is private.
pub fn replace(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.to_owned());
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(Path::new(".")))?;
    file.write_all(content)?;
    if let Ok(old) = fs::metadata(&path) {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}

/// How long ago a file was last written.
pub fn age(path: &Path) -> Option<std::time::Duration> {
    path.metadata().ok()?.modified().ok()?.elapsed().ok()
}
