//! The command line: one file a command, each of which parses, calls the library and prints.

mod analyze;
mod approve;
mod audit;
mod benchmark;
mod call;
mod demo;
mod doctor;
mod find;
mod index;
mod init;
mod install;
mod login;
mod output;
mod reload;
mod results;
mod start;
mod status;
mod trust;
mod validate;

use std::{path::PathBuf, process::ExitCode};

use clap::{Args, Parser, Subcommand};

use crate::{
    config::{self, Config},
    log,
    state::StateFolder,
    store,
};

const EXAMPLES: &str = "\
Examples:
  slimguard demo                          See it work, with nothing to set up
  slimguard init --deny '*delete*'        Write slimguard.yml from this project's host configs
  slimguard install                       Put those servers behind slimguard; `rollback` undoes it
  slimguard doctor                        Find out why a server does not work
  slimguard status                        See the calls made and the tokens saved";

/// One MCP server for your host, with all your servers behind it.
#[derive(Parser)]
#[command(name = "slimguard", version, after_help = EXAMPLES, max_term_width = 100)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Serve a host over stdio, or many over HTTP
    #[command(
        alias = "serve",
        after_help = "Examples:\n  slimguard start --config .mcp.json\n  slimguard start --mode native --host codex\n  slimguard start --http --metrics 127.0.0.1:9464"
    )]
    Start(start::Arguments),
    /// Show a search, a big result and a crash on a built-in sample server
    Demo,
    /// Show calls, latency, refusals, restarts and the tokens saved
    #[command(alias = "profile")]
    Status(status::Arguments),
    /// Write slimguard.yml from the servers that your hosts have
    Init(init::Arguments),
    /// Show what install would change
    Plan(install::Arguments),
    /// Put a host's servers behind slimguard
    Install(install::Arguments),
    /// Undo install
    Rollback(install::Arguments),
    /// Show the audit log
    Log(audit::Arguments),
    /// Log in to a remote server with OAuth
    Login(login::Arguments),
    /// Delete the login to a remote server
    Logout(login::Choice),
    /// List, read and delete stored results
    #[command(subcommand)]
    #[command(
        after_help = "Examples:\n  slimguard results ls --since 2h\n  slimguard results show REF --query 'first error'\n  slimguard results show REF --jq 'map(.name)'"
    )]
    Results(results::Command),
    /// Search the tools, as find_tool does
    #[command(after_help = "Example:\n  slimguard find open a pull request")]
    Find(find::Arguments),
    /// Call a tool, as call_tool does, and print its result
    #[command(after_help = "Example:\n  slimguard call files_read_text_file '{\"path\": \"README.md\"}'")]
    Call(call::Arguments),
    /// Count the tokens that the tools take in each mode
    Analyze(ConfigReport),
    /// Measure search accuracy, token saving and latency
    Benchmark(benchmark::Arguments),
    /// Read every catalog, fetch the search model and embed the tools
    Index(index::Arguments),
    /// Show what a config's servers would run, and accept it
    Trust(trust::Arguments),
    /// Show and accept a tool definition that is withheld
    Approve(approve::Arguments),
    /// Check the config, and show which rule decides each tool
    Validate(ConfigReport),
    /// Try every server, and check the store, the model and the hosts' entries
    #[command(alias = "verify")]
    Doctor(ConfigReport),
    /// Make the running proxies read their configs again
    Reload(output::Format),
    /// Print a shell's completions
    #[command(after_help = "Example:\n  slimguard completions zsh > ~/.zfunc/_slimguard")]
    Completions { shell: clap_complete::Shell },
    /// Print the config's JSON Schema, for editors
    Schema,
    #[command(hide = true, name = crate::sample_server::COMMAND)]
    SampleServer,
    #[command(hide = true, name = crate::session::filter::WORKER)]
    JqWorker,
}

#[derive(Args)]
struct ConfigChoice {
    /// slimguard's YAML, or a host's own JSON file [default: slimguard.yml here, else config.yml in the state folder]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
}

/// The arguments of a command that reports on a config.
#[derive(Args)]
struct ConfigReport {
    #[command(flatten)]
    config: ConfigChoice,
    #[command(flatten)]
    format: output::Format,
}

impl ConfigChoice {
    fn load(&self, state: &StateFolder) -> Result<Config, Failure> {
        Ok(Config::find(self.config.as_deref(), state)?)
    }

    /// For a command that can do without a config.
    fn load_if_any(&self, state: &StateFolder) -> Result<Option<Config>, Failure> {
        (self.config.is_some() || Config::locate(state).is_ok()).then(|| self.load(state)).transpose()
    }
}

/// How a command can fail, by exit code.
enum Failure {
    /// Exit 1.
    Failed(String),
    /// Exit 2.
    Usage(String),
    /// Whoever read our output has what they wanted.
    PipeClosed,
}

type Outcome = Result<(), Failure>;

impl From<config::Error> for Failure {
    fn from(error: config::Error) -> Self {
        Self::Usage(error.to_string())
    }
}

impl From<store::Error> for Failure {
    fn from(error: store::Error) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<crate::wire::RpcError> for Failure {
    fn from(error: crate::wire::RpcError) -> Self {
        Self::Failed(error.to_string())
    }
}

impl From<crate::guard::Refusal> for Failure {
    fn from(refusal: crate::guard::Refusal) -> Self {
        Self::Failed(format!("{}\n{}", refusal.message, refusal.hint))
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == std::io::ErrorKind::BrokenPipe { Self::PipeClosed } else { Self::Failed(error.to_string()) }
    }
}

pub fn main() -> ExitCode {
    let state = StateFolder::locate();
    let outcome = match Cli::parse().command {
        Command::Start(arguments) => run(start::run(arguments, state)),
        Command::Demo => run(demo::run()),
        Command::Status(arguments) => status::run(arguments, &state),
        Command::Init(arguments) => run(init::run(arguments, state)),
        Command::Plan(arguments) => run(install::plan(arguments, state)),
        Command::Install(arguments) => run(install::install(arguments, state)),
        Command::Rollback(arguments) => install::rollback(&arguments, &state),
        Command::Log(arguments) => audit::run(arguments, &state),
        Command::Login(arguments) => run(login::login(arguments, state)),
        Command::Logout(choice) => run(login::logout(choice, state)),
        Command::Results(command) => results::run(command, state),
        Command::Find(arguments) => run(find::run(arguments, state)),
        Command::Call(arguments) => run(call::run(arguments, state)),
        Command::Analyze(arguments) => run(analyze::run(arguments, state)),
        Command::Benchmark(arguments) => run(benchmark::run(arguments, state)),
        Command::Index(arguments) => run(index::run(arguments, state)),
        Command::Trust(arguments) => trust::run(arguments, &state),
        Command::Approve(arguments) => run(approve::run(arguments, state)),
        Command::Doctor(arguments) => run(doctor::run(arguments, state)),
        Command::Reload(format) => run(reload::run(format, state)),
        Command::Completions { shell } => completions(shell),
        Command::Schema => output::content(&format!("{:#}\n", schemars::schema_for!(config::Settings).as_value())),
        Command::Validate(arguments) => run(validate::run(arguments, state)),
        Command::SampleServer => run(async { Ok(crate::sample_server::run().await?) }),
        Command::JqWorker => crate::session::filter::work(),
    };
    let (code, message) = match outcome {
        Ok(()) | Err(Failure::PipeClosed) => (0, None),
        Err(Failure::Failed(message)) => (1, Some(message)),
        Err(Failure::Usage(message)) => (2, Some(message)),
    };
    log::flush();
    message.as_deref().into_iter().for_each(output::error);
    ExitCode::from(code)
}

fn completions(shell: clap_complete::Shell) -> Outcome {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut <Cli as clap::CommandFactory>::command(), "slimguard", &mut script);
    output::content(&String::from_utf8_lossy_owned(script))
}

/// One thread carries every call: handing a call between threads costs more than handling it.
fn run(command: impl Future<Output = Outcome>) -> Outcome {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = runtime.block_on(command);
    runtime.block_on(crate::work::finish());
    // A thread may be stuck on a terminal, or on another process's lock.
    runtime.shutdown_background();
    outcome
}
