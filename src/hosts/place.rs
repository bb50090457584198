//! Where each host keeps its servers.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{Document, Error, Host};
use crate::platform;

/// The list, beside Claude Code's private servers for a project, of the servers that it leaves off there.
pub const SWITCHED_OFF: &str = "disabledMcpServers";

#[derive(Clone, Debug, PartialEq)]
pub enum Level {
    Project(PathBuf),
    User,
}

/// One table of servers in one file.
#[derive(Clone, Debug, PartialEq)]
pub struct Place {
    pub host: Host,
    pub path: PathBuf,
    /// The keys that lead to the table.
    pub table: Vec<String>,
}

pub(super) fn home() -> PathBuf {
    env::home_dir().unwrap_or_default()
}

/// The folder that `variable` names, else `default` in the home folder.
pub(super) fn folder(variable: &str, default: &str) -> PathBuf {
    env::var_os(variable).filter(|path| !path.is_empty()).map_or_else(|| home().join(default), PathBuf::from)
}

fn applications() -> PathBuf {
    platform::APPLICATION_SETTINGS.map_or_else(|| folder("XDG_CONFIG_HOME", ".config"), |path| home().join(path))
}

impl Host {
    /// Its files at one level, whether they exist or not.
    pub(super) fn files(self, level: &Level) -> Vec<PathBuf> {
        let opencode = |folder: &Path| ["opencode.json", "opencode.jsonc"].map(|name| folder.join(name));
        let Level::Project(project) = level else {
            return vec![match self {
                Self::ClaudeCode => folder("CLAUDE_CONFIG_DIR", "").join(".claude.json"),
                Self::Codex => folder("CODEX_HOME", ".codex").join("config.toml"),
                Self::ClaudeDesktop => applications().join("Claude/claude_desktop_config.json"),
                Self::Cursor => home().join(".cursor/mcp.json"),
                Self::Vscode => applications().join("Code/User/mcp.json"),
                Self::Gemini => folder("GEMINI_CLI_HOME", "").join(".gemini/settings.json"),
                Self::Opencode => return opencode(&folder("XDG_CONFIG_HOME", ".config").join("opencode")).into(),
            }];
        };
        let file = project.join(match self {
            Self::ClaudeCode => ".mcp.json",
            Self::Codex => ".codex/config.toml",
            Self::ClaudeDesktop => return Vec::new(),
            Self::Cursor => ".cursor/mcp.json",
            Self::Vscode => ".vscode/mcp.json",
            Self::Gemini => ".gemini/settings.json",
            Self::Opencode => return [opencode(project), opencode(&project.join(".opencode"))].concat(),
        });
        // In the home folder, what looks like a project's file is the user's.
        if self.files(&Level::User).contains(&file) { Vec::new() } else { vec![file] }
    }

    /// Its places at one level, each with its file as it is now.
    pub fn places(self, level: &Level) -> Result<Vec<(Place, Document)>, Error> {
        let mut places = Vec::new();
        for path in self.files(level) {
            let document = Document::read(&path)?;
            places.push((self.place_in(&document), document));
        }
        if let Some(place) = self.private_place(level) {
            let document = Document::read(&place.path)?;
            places.push((place, document));
        }
        Ok(places)
    }

    /// Where it keeps a person's own servers for one project, outside that project.
    pub fn private_place(self, level: &Level) -> Option<Place> {
        let (Self::ClaudeCode, Level::Project(project)) = (self, level) else { return None };
        // Claude Code files a project under the root of its repository.
        let root = project.ancestors().find(|folder| folder.join(".git").exists()).unwrap_or(project);
        let table = ["projects", &root.to_string_lossy(), "mcpServers"].map(String::from).into();
        Some(Place { host: self, path: self.files(&Level::User).pop()?, table })
    }

    fn place_in(self, document: &Document) -> Place {
        let is_nested = |servers: &Value| servers.is_object() && !servers["type"].is_string();
        let table: &[&str] = match self {
            Self::Codex => &["mcp_servers"],
            Self::Vscode => &["servers"],
            Self::Opencode if is_nested(&document.value["mcp"]["servers"]) => &["mcp", "servers"],
            Self::Opencode => &["mcp"],
            _ => &["mcpServers"],
        };
        Place { host: self, path: document.path.clone(), table: table.iter().map(|&key| key.into()).collect() }
    }
}

impl Place {
    /// The place in a file of any name, whose host is told by its shape and its folder.
    pub fn guess(document: &Document) -> Self {
        let is_in = |name: &str| document.path.parent().is_some_and(|folder| folder.ends_with(name));
        let has = |key: &str| document.value.get(key).is_some();
        let hosts = [
            (Host::Codex, document.is_toml()),
            (Host::Gemini, is_in(".gemini")),
            (Host::Cursor, is_in(".cursor")),
            (Host::ClaudeDesktop, document.path.ends_with("claude_desktop_config.json")),
            (Host::ClaudeCode, has("mcpServers")),
            (Host::Vscode, has("servers")),
        ];
        hosts.into_iter().find(|(_, fits)| *fits).map_or(Host::Opencode, |(host, _)| host).place_in(document)
    }

    /// The keys of the object that holds the table.
    pub fn parent(&self) -> &[String] {
        self.table.split_last().map_or(&[], |(_, parent)| parent)
    }
}
