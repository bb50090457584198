//! One server: its entry as written, and what that comes to once variables are filled in.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::{Period, variables::Variables};
use crate::{digest, secrets};

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ServerEntry {
    /// The program that is the server.
    pub command: Option<String>,
    pub args: Vec<String>,
    pub env: IndexMap<String, Option<String>>,
    /// A file of NAME=value lines, from the config's folder.
    pub env_file: Option<String>,
    /// Where the server runs, from the config's folder. By default, where slimguard does.
    pub cwd: Option<String>,
    /// Secret-looking variables to pass on all the same. Globs work.
    pub inherit_env: Vec<super::Pattern>,
    pub disabled: bool,
    pub start: Start,
    pub startup_timeout: Period,
    /// How long a call may be silent. Progress resets it, and it waits while the person is asked.
    pub call_timeout: Period,
    /// How long after its last call the server is stopped.
    pub idle_stop: Period,
}

impl Default for ServerEntry {
    fn default() -> Self {
        Self {
            command: None,
            args: Vec::new(),
            env: IndexMap::new(),
            env_file: None,
            cwd: None,
            inherit_env: Vec::new(),
            disabled: false,
            start: Start::Lazy,
            startup_timeout: Period::seconds(120),
            call_timeout: Period::seconds(600),
            idle_stop: Period::OFF,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Start {
    /// At its first call.
    Lazy,
    /// With slimguard.
    Eager,
}

#[derive(Debug, PartialEq)]
pub struct Server {
    pub name: String,
    pub entry: ServerEntry,
    /// How to reach it, or why it cannot be reached. That fails this server and no other.
    pub target: Result<Target, String>,
}

#[derive(Debug, PartialEq, Serialize)]
pub enum Target {
    Program(Program),
}

#[derive(PartialEq, Serialize)]
pub struct Program {
    pub command: String,
    pub args: Vec<String>,
    pub folder: PathBuf,
    pub env: IndexMap<String, String>,
    /// Variables of slimguard's own that the server must not see.
    #[serde(skip)]
    pub withheld: Vec<String>,
}

impl std::fmt::Debug for Program {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.debug_struct("Program").field("command", &self.command).finish_non_exhaustive()
    }
}

impl ServerEntry {
    /// What is wrong with the entry whatever the environment.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        match &self.command {
            Some(command) if !command.trim().is_empty() => Ok(()),
            _ => Err("needs a `command`"),
        }
    }

    /// Every text in which variables are filled in.
    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        [&self.command, &self.env_file, &self.cwd].into_iter().chain(self.env.values()).flatten().chain(&self.args)
    }
}

impl Server {
    /// `handed_out` are the variables that the config gives to some server by name.
    pub(super) fn new(name: &str, entry: &ServerEntry, variables: &Variables, handed_out: &BTreeSet<&str>) -> Self {
        Self {
            name: name.to_owned(),
            entry: entry.clone(),
            target: program(entry, variables, handed_out).map(Target::Program),
        }
    }

    /// A name for all that shapes the server's catalog.
    pub fn catalog_key(&self) -> Option<String> {
        Some(digest::short(serde_json::to_vec(self.target.as_ref().ok()?).ok()?, 32))
    }
}

fn program(entry: &ServerEntry, variables: &Variables, handed_out: &BTreeSet<&str>) -> Result<Program, String> {
    let mut env = match &entry.env_file {
        Some(file) => read_env_file(&variables.path(file)?)?,
        None => IndexMap::new(),
    };
    let from_file = env.clone();
    let expand = |text: &String| variables.expand(text, &from_file);
    for (name, value) in &entry.env {
        env.extend(value.as_ref().map(expand).transpose()?.map(|value| (name.clone(), value)));
    }
    env.iter().for_each(|(name, value)| secrets::remember_variable(name, value));
    let args = entry.args.iter().map(expand).collect::<Result<Vec<_>, _>>()?;
    for (before, argument) in std::iter::once(&String::new()).chain(&args).zip(&args) {
        let flag = argument.split_once('=').or(before.starts_with("--").then_some((before, argument)));
        secrets::remember_variable(flag.map_or("", |(name, _)| name), flag.map_or(argument, |(_, value)| value));
    }
    let folder = match &entry.cwd {
        Some(folder) => variables.path(folder)?,
        None => std::env::current_dir().unwrap_or_else(|_| "/".into()),
    };
    let command = super::variables::from_home(expand(entry.command.as_ref().ok_or("it has no command")?)?);
    Ok(Program { command, args, folder, env, withheld: variables.withheld(entry, handed_out) })
}

fn read_env_file(path: &Path) -> Result<IndexMap<String, String>, String> {
    let problem = |cause: &dyn std::fmt::Display| format!("its env_file {} {cause}", path.display());
    let text = super::read_text(path).map_err(|error| problem(&format_args!("cannot be read: {error}")))?;
    // The parser's own message would repeat the line, which may hold a secret.
    (dotenvy::from_read_iter(text.as_bytes()).enumerate())
        .map(|(nth, pair)| {
            pair.map_err(|_| problem(&format_args!("is not NAME=value at entry {}; quote values with spaces", nth + 1)))
        })
        .collect()
}
