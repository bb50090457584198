//! From a file to checked settings. Nothing here starts anything.

mod audit;
mod foreign;
pub mod guards;
mod parse;
pub mod pattern;
mod remote;
mod server;
pub mod settings;
pub mod trust;
mod units;
mod variables;

use std::{
    collections::BTreeSet,
    fmt, io,
    ops::Deref,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use audit::{Audit, AuditOutput};
pub use pattern::{Pattern, Subject};
pub use remote::{OAuth, Remote, Transport};
pub use server::{Program, Server, ServerEntry, Start, Target, read_env_file};
pub use settings::Settings;
pub use units::{Period, Rate, Size};

use crate::state::StateFolder;
use variables::Variables;
pub use variables::{from_home, named_by as variables_named_by};

/// No real config comes near this, and it keeps a wrong `--config` from being read whole.
const LARGEST_FILE: u64 = 64 << 20;
/// What a config in the current folder may be called, in the order in which they are tried.
const NAMES: [&str; 4] = ["slimguard.yml", "mcp-slim-guard.yml", "mcp-slim-guard.yaml", ".mcp-slim-guard.yml"];

#[derive(Debug)]
pub struct Config {
    pub path: PathBuf,
    /// The servers that are not disabled, by name.
    pub servers: Vec<Arc<Server>>,
    /// What was in the file and has no effect.
    pub notes: Vec<String>,
    trust: trust::Requirement,
    settings: Settings,
}

#[derive(Debug, thiserror::Error)]
pub struct Error {
    pub path: Option<PathBuf>,
    pub line: Option<u64>,
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match (&self.path, self.line) {
            (Some(path), Some(line)) => write!(formatter, "{}:{line}: ", path.display())?,
            (Some(path), None) => write!(formatter, "{}: ", path.display())?,
            (None, _) => {}
        }
        formatter.write_str(&self.message)
    }
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { path: None, line: None, message: message.into() }
    }
}

impl Deref for Config {
    type Target = Settings;

    fn deref(&self) -> &Settings {
        &self.settings
    }
}

impl Config {
    /// The config that `--config` names, else the one that [`Self::locate`] finds.
    pub fn find(chosen: Option<&Path>, state: &StateFolder) -> Result<Self, Error> {
        Self::find_with(chosen, state, false)
    }

    /// The same. With `require_trust`, each server that is new or changed is held back.
    pub fn find_with(chosen: Option<&Path>, state: &StateFolder, require_trust: bool) -> Result<Self, Error> {
        let path = chosen.map_or_else(|| Self::locate(state), |path| Ok(path.to_owned()))?;
        let was_found = chosen.is_none() && NAMES.iter().any(|name| path == Path::new(name));
        Self::load_trusted(&path, trust::Requirement { was_found, holds_back: require_trust }, state)
    }

    /// The config in the current folder, trusted or not, else the one in the state folder.
    pub fn locate(state: &StateFolder) -> Result<PathBuf, Error> {
        let own = state.path("config.yml");
        NAMES.iter().map(PathBuf::from).chain([own.clone()]).find(|path| path.is_file()).ok_or_else(|| {
            Error::new(format!(
                "there is no config. Name one with --config (your host's .mcp.json will do), or write slimguard.yml or {}",
                own.display()
            ))
        })
    }

    /// The same file as it is now, under the same need for trust.
    pub fn reload(&self, state: &StateFolder) -> Result<Self, Error> {
        Self::load_trusted(&self.path, self.trust, state)
    }

    fn load_trusted(path: &Path, trust: trust::Requirement, state: &StateFolder) -> Result<Self, Error> {
        let mut config = Self { trust, ..Self::load(path)? };
        trust::enforce(&mut config, state)?;
        Ok(config)
    }

    /// Takes from `other` all that shapes a search and its measuring, and the folder that its paths start at.
    pub fn search_like(&mut self, other: &Self) {
        self.path.clone_from(&other.path);
        self.settings.index.clone_from(&other.index);
        self.settings.gating.clone_from(&other.gating);
        self.settings.metrics.clone_from(&other.metrics);
    }

    /// A path in the config, which starts at the config's folder.
    pub fn path_of(&self, text: &str) -> PathBuf {
        self.path.parent().unwrap_or(Path::new("/")).join(from_home(text.to_owned()))
    }

    pub fn load(path: &Path) -> Result<Self, Error> {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        let text = read_text(&path).map_err(|error| Error::new(format!("cannot be read: {error}")));
        text.and_then(|text| Self::from_text(&text, &path)).map_err(|error| Error { path: Some(path), ..error })
    }

    pub fn from_text(text: &str, path: &Path) -> Result<Self, Error> {
        let (mut settings, mut notes) = parse::settings(text, path)?;
        let variables = Variables::of_process(path.parent().unwrap_or(Path::new("/")));
        foreign::adopt(&mut settings, &mut notes)?;
        if !(0.0..=10.0).contains(&settings.gating.session_boost) {
            return Err(Error::new("gating.session_boost must be from 0 to 10; 0.15 favours a tool by 15%"));
        }
        settings.audit.resolve(&variables, &mut notes)?;
        guards::tighten(&mut settings, &variables).map_err(Error::new)?;
        let handed_out: BTreeSet<&str> = settings.servers.values().flat_map(variables::named_by).collect();
        let mut servers = Vec::new();
        for (name, entry) in settings.servers.iter().filter(|(_, entry)| !entry.disabled) {
            entry.check().map_err(|problem| Error::new(format!("the server `{name}` {problem}")))?;
            servers.push(Arc::new(Server::new(name, entry, &variables, &handed_out)));
        }
        servers.sort_by(|one, other| one.name.cmp(&other.name));
        Ok(Self { path: path.to_owned(), servers, notes, trust: trust::Requirement::default(), settings })
    }
}

/// A text file, in UTF-8 or whatever its byte order mark says.
pub fn read_text(path: &Path) -> io::Result<String> {
    let mut file = io::Read::take(std::fs::File::open(path)?, LARGEST_FILE + 1);
    let text = io::read_to_string(
        encoding_rs_io::DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(&mut file),
    );
    if file.limit() == 0 { Err(io::Error::other("it is over 64 MiB; check that it is the right file")) } else { text }
}
