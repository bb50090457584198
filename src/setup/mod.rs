//! Putting a host's servers behind slimguard, and taking them out again.
//!
//! `init` copies servers into a config. `plan` works out, in memory, all that `install` then writes.
//! `record` keeps what `rollback` needs.

mod carry;
mod credentials;
mod inherit;
pub mod init;
mod names;
pub mod plan;
pub mod record;
mod yaml;

use std::{
    io,
    path::{Path, PathBuf},
};

pub use credentials::masked;

use crate::{
    config::{self, Config},
    hosts::{self, Document, Host, HostServer, Level, Place},
    state::{self, StateFolder},
};

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Config(#[from] config::Error),
    #[error(transparent)]
    HostFile(#[from] hosts::Error),
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("{0}")]
    Stopped(String),
}

/// A place that has servers.
pub struct Source {
    pub place: Place,
    pub document: Document,
    pub servers: Vec<HostServer>,
}

impl Source {
    pub fn read(place: Place, document: Document, level: &Level) -> Result<Self, Error> {
        credentials::remember_all(document.at(&place.table));
        Ok(Self { servers: hosts::servers_at(&place, &document, level)?, place, document })
    }

    /// Those of `hosts`, of which there must be one.
    pub fn find(hosts: &[Host], level: &Level) -> Result<Vec<Self>, Error> {
        let mut sources = Vec::new();
        for host in hosts {
            for (place, document) in host.places(level)? {
                sources.push(Self::read(place, document, level)?);
            }
        }
        sources.retain(|source| !source.servers.is_empty());
        let whose = if let [host] = hosts { format!("{host} has no") } else { "no host has".into() };
        match level {
            _ if !sources.is_empty() => Ok(sources),
            Level::Project(_) => {
                Err(Error::Stopped(format!("{whose} MCP servers for this folder; for your own, add --user")))
            }
            Level::User => Err(Error::Stopped(format!("{whose} MCP servers in your own settings"))),
        }
    }
}

/// Where the config of a level is, or would be.
pub fn config_path(level: &Level, state: &StateFolder) -> PathBuf {
    let own = state.path("config.yml");
    let Level::Project(project) = level else { return own };
    project.join(Config::locate(state).ok().filter(|found| *found != own).unwrap_or_else(|| "slimguard.yml".into()))
}

/// The text of a config that is to be changed. All of it must be trusted, as all of it is trusted afterwards.
fn trusted_text(path: &Path, state: &StateFolder) -> Result<String, Error> {
    let text = config::read_text(path)?;
    let held = Config::find_with(Some(path), state, true)?;
    let loaded = Config::from_text(&text, &held.path)?;
    if held.servers == loaded.servers {
        return Ok(text);
    }
    let quoted = shell_words::quote(&path.to_string_lossy()).into_owned();
    let message = format!("it has servers that are not trusted yet; read it, then run `slimguard trust {quoted}`");
    Err(config::Error { path: Some(path.to_owned()), ..config::Error::new(message) }.into())
}

fn ensure_unchanged(document: &Document) -> Result<(), Error> {
    match Document::read(&document.path).is_ok_and(|now| now.text == document.text) {
        true => Ok(()),
        false => Err(document.error("it changed while slimguard was at work, so try again").into()),
    }
}

/// Replaces a host's file, unless it has changed since it was read as `old`.
fn write(old: &Document, new: &str) -> Result<(), Error> {
    ensure_unchanged(old)?;
    if old.text.as_deref() != Some(new) {
        let folder = old.path.parent().map_or(Ok(()), std::fs::create_dir_all);
        let written = folder.and_then(|()| state::replace(&old.path, new.as_bytes()));
        written.map_err(|error| old.error(format!("it cannot be written: {error}")))?;
    }
    Ok(())
}
