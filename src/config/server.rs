//! One server: its entry as written, and what that comes to once variables are filled in.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{OAuth, Period, Remote, Transport, variables::Variables};
use crate::{digest, hosts, secrets};

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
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
    /// Where a remote server is, instead of `command`.
    pub url: Option<String>,
    pub headers: IndexMap<String, String>,
    #[serde(rename = "type")]
    pub transport: Option<Transport>,
    pub oauth: OAuth,
    /// Tools that you vouch for as read-only, where the server gives no annotations.
    pub read_only_tools: Vec<super::Pattern>,
    pub ssrf: Option<super::guards::ServerSsrf>,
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
            url: None,
            headers: IndexMap::new(),
            transport: None,
            oauth: OAuth::default(),
            read_only_tools: Vec::new(),
            ssrf: None,
            disabled: false,
            start: Start::Lazy,
            startup_timeout: Period::seconds(hosts::STARTUP_SECONDS),
            call_timeout: Period::seconds(hosts::CALL_SECONDS),
            idle_stop: Period::OFF,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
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
    Remote(Box<Remote>),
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
        let is_given = |text: &Option<String>| text.as_ref().is_some_and(|text| !text.trim().is_empty());
        match (is_given(&self.command), self.url.is_some(), self.transport) {
            (true, true, _) => Err("has both a `command` and a `url`; keep one"),
            (false, false, _) => Err("needs a `command` or a `url`"),
            (true, _, Some(Transport::Http | Transport::Sse)) => Err("has a `type` that needs a `url`"),
            (_, true, Some(Transport::Stdio)) => Err("has a `type` that needs a `command`"),
            _ if self.oauth.client_secret.is_some() && self.oauth.client_id.is_none() => {
                Err("has an `oauth.client_secret` without a `client_id`")
            }
            _ => Ok(()),
        }
    }

    /// Every text in which variables are filled in.
    pub(super) fn texts(&self) -> impl Iterator<Item = &String> {
        let OAuth { client_id, client_secret, .. } = &self.oauth;
        let single = [&self.command, &self.env_file, &self.cwd, &self.url, client_id, client_secret];
        single.into_iter().chain(self.env.values()).flatten().chain(&self.args).chain(self.headers.values())
    }
}

impl Server {
    /// `handed_out` are the variables that the config gives to some server by name.
    pub(super) fn new(name: &str, entry: &ServerEntry, variables: &Variables, handed_out: &BTreeSet<&str>) -> Self {
        Self { name: name.to_owned(), entry: entry.clone(), target: target(entry, variables, handed_out) }
    }

    /// A name for the server's command or URL, under which what the person has accepted of it is kept.
    pub fn identity(&self) -> String {
        let parts = match &self.target {
            Ok(Target::Program(program)) => [&program.command].into_iter().chain(&program.args).cloned().collect(),
            Ok(Target::Remote(remote)) => vec![remote.url.to_string()],
            Err(_) => vec![self.name.clone()],
        };
        digest::short(parts.join("\0"), 32)
    }

    /// A name for all that shapes the server's catalog.
    pub fn catalog_key(&self, login: Option<String>) -> Option<String> {
        Some(digest::short(serde_json::to_vec(&(self.target.as_ref().ok()?, login)).ok()?, 32))
    }
}

fn target(entry: &ServerEntry, variables: &Variables, handed_out: &BTreeSet<&str>) -> Result<Target, String> {
    let mut env = match &entry.env_file {
        Some(file) => read_env_file(&variables.path(file)?)?,
        None => IndexMap::new(),
    };
    let from_file = env.clone();
    let expand = |text: &String| variables.expand(text, &from_file);
    if let Some(url) = &entry.url {
        return Ok(Target::Remote(Box::new(Remote::new(url, entry, |text| variables.expand(text, &from_file))?)));
    }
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
    Ok(Target::Program(Program { command, args, folder, env, withheld: variables.withheld(entry, handed_out) }))
}

pub fn read_env_file(path: &Path) -> Result<IndexMap<String, String>, String> {
    let problem = |cause: &dyn std::fmt::Display| format!("its env_file {} {cause}", path.display());
    let text = super::read_text(path).map_err(|error| problem(&format_args!("cannot be read: {error}")))?;
    // The parser would take the `$word` in a password for a variable, and drop it. No value can hold a NUL.
    let text = crate::pattern!(r"(?<kept>\\\\|\\\$|\$\{)|\$")
        .replace_all(&text, |found: &regex::Captures| found.name("kept").map_or("\0", |kept| kept.as_str()).to_owned());
    // Its own message would repeat the line, which may hold a secret.
    (dotenvy::from_read_iter(text.as_bytes()).enumerate())
        .map(|(nth, pair)| {
            pair.map(|(name, value)| (name, value.replace('\0', "$")))
                .map_err(|_| problem(&format_args!("is not NAME=value at entry {}; quote values with spaces", nth + 1)))
        })
        .collect()
}
