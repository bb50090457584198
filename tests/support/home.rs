//! A scratch folder that stands in for a user's home: its config, its state, and the journals of
//! its fixture servers.

use std::{
    fs::{self, File},
    io::{self, Seek},
    path::PathBuf,
    process::{Command, Stdio},
};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Era, Host, Listening, eventually};

pub const SLIMGUARD: &str = env!("CARGO_BIN_EXE_slimguard");
pub const FIXTURE: &str = env!("CARGO_BIN_EXE_fixture-server");

pub struct Home(TempDir);

/// A command that has ended.
#[derive(Debug)]
pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Home {
    pub fn empty() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// A home with one well-behaved server, `fix`.
    pub fn new() -> Self {
        Self::with(json!({}))
    }

    pub fn with(settings: Value) -> Self {
        let home = Self::empty();
        home.configure(settings);
        home
    }

    /// Writes the state folder's config. Unless `settings` has `servers`, there is one, `fix`.
    pub fn configure(&self, mut settings: Value) {
        if settings["servers"].is_null() {
            settings["servers"] = json!({"fix": self.server("fix", &[])});
        }
        let lines = settings.as_object().unwrap().iter().map(|(key, value)| format!("{key}: {value}\n"));
        self.write("state/config.yml", lines.collect::<String>());
    }

    /// A config entry for a fixture server whose journal goes by `name`.
    pub fn server(&self, name: &str, flags: &[&str]) -> Value {
        let journal = self.path(&format!("{name}.journal"));
        let arguments = [&["--journal", journal.to_str().unwrap()], flags].concat();
        json!({"command": FIXTURE, "args": arguments})
    }

    /// The same, with more keys.
    pub fn server_with(&self, name: &str, flags: &[&str], keys: Value) -> Value {
        let mut entry = self.server(name, flags);
        entry.as_object_mut().unwrap().extend(keys.as_object().unwrap().clone());
        entry
    }

    /// A config entry for a fixture server that lists these definitions.
    pub fn server_of(&self, name: &str, tools: &Value) -> Value {
        let file = self.write(&format!("{name}.tools.json"), tools.to_string());
        self.server(name, &["--tools", file.to_str().unwrap()])
    }

    /// The settings of a config whose one server, `fix`, lists these definitions.
    pub fn offering(&self, tools: &Value, mut settings: Value) -> Value {
        settings["servers"] = json!({"fix": self.server_of("fix", tools)});
        settings
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        path
    }

    /// Any program, in this home and with none of the developer's own variables but `PATH`.
    pub fn program(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdin(Stdio::null()).env_clear();
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", self.0.path()).env("SLIMGUARD_HOME", self.path("state"));
        command
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.program(&std::env::var("SLIMGUARD").unwrap_or_else(|_| SLIMGUARD.into()));
        command.args(arguments);
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// A handshake host before a proxy in Compact.
    pub fn start(&self) -> Host {
        self.start_in("compact", Era::Handshake)
    }

    pub fn start_in(&self, mode: &str, era: Era) -> Host {
        Host::open(&mut self.command(&["start", "--mode", mode]), era)
    }

    /// A proxy that serves HTTP on a free port.
    pub fn serve(&self, flags: &[&str]) -> Listening {
        let mut proxy = Listening::start(self.command(&["start", "--http", "127.0.0.1:0"]).args(flags));
        proxy.token = fs::read_to_string(self.path("state/http-token")).ok().map(|token| token.trim().into());
        proxy
    }

    /// A running fixture server whose journal goes by `name`. `flags` has `--http` or `--sse`.
    pub fn remote(&self, name: &str, flags: &[&str]) -> Listening {
        Listening::start(self.program(FIXTURE).arg("--journal").arg(self.path(&format!("{name}.journal"))).args(flags))
    }

    pub fn stored_refs(&self, filters: &[&str]) -> Vec<String> {
        let rows = self.run(&[&["results", "ls", "--json"], filters].concat()).json();
        rows.as_array().unwrap().iter().map(|row| row["result_ref"].as_str().unwrap().into()).collect()
    }

    /// Everything that reached a server, over all of its lives.
    pub fn journal(&self, server: &str) -> Vec<Value> {
        let text = fs::read_to_string(self.path(&format!("{server}.journal"))).unwrap_or_default();
        text.lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// The process id of each of a server's lives.
    pub fn pids(&self, server: &str) -> Vec<u32> {
        self.journal(server).iter().filter_map(|entry| Some(entry["started"].as_u64()? as u32)).collect()
    }

    /// The messages with this method that reached a server.
    pub fn received(&self, server: &str, method: &str) -> Vec<Value> {
        self.journal(server).into_iter().filter(|entry| entry["method"] == method).collect()
    }

    pub fn calls(&self, server: &str, tool: &str) -> usize {
        self.received(server, "tools/call").iter().filter(|call| call["params"]["name"] == tool).count()
    }
}

impl Run {
    /// Output goes to files, so that the wait can have a bound and a full pipe cannot block.
    pub fn of(command: &mut Command) -> Self {
        let [stdout, stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        command.stdout(stdout.try_clone().unwrap()).stderr(stderr.try_clone().unwrap());
        let mut child = command.spawn().unwrap();
        eventually("the command ends", || child.try_wait().unwrap().is_some());
        let read = |mut file: File| file.rewind().and_then(|()| io::read_to_string(file)).unwrap();
        Self { code: child.wait().unwrap().code(), stdout: read(stdout), stderr: read(stderr) }
    }

    /// Stdout, given that the command succeeded.
    #[track_caller]
    pub fn output(self) -> String {
        assert_eq!(self.code, Some(0), "{self:?}");
        self.stdout
    }

    #[track_caller]
    pub fn json(self) -> Value {
        serde_json::from_str(&self.output()).unwrap()
    }

    /// All that the command said, given that it exited with `code`.
    #[track_caller]
    pub fn report(self, code: i32) -> String {
        assert_eq!(self.code, Some(code), "{self:?}");
        self.stdout + &self.stderr
    }
}
