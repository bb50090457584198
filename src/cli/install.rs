//! `slimguard plan`, `install` and `rollback`.

use std::path::{Path, PathBuf};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::{
    Failure, Outcome, index,
    output::{self, Format},
};
use crate::{
    hosts::{Host, Level},
    secrets,
    session::{Mode, Options, Proxy},
    setup::{
        self, Source,
        plan::{Change, Plan, Request},
        record,
    },
    state::StateFolder,
};

const EXAMPLES: &str = "\
Examples:
  slimguard plan                          Show what would change, in every host found
  slimguard install --host claude-code    Change one host
  slimguard install --user                Change your own settings, after `init --user`
  slimguard rollback                      Undo it";

#[derive(clap::Args)]
pub struct Scope {
    /// Only this host [default: every host found]
    #[arg(long, value_name = "NAME")]
    host: Option<Host>,
    /// Use your own settings, not the project's
    #[arg(long)]
    user: bool,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    scope: Scope,
    /// How tools are shown [default: compact; native for Codex and for hosts that cannot ask you]
    #[arg(long)]
    mode: Option<Mode>,
    /// Edit a file that git tracks, with no absolute path
    #[arg(long, conflicts_with = "user")]
    shared: bool,
    /// The config [default: slimguard.yml here; with --user, config.yml in the state folder]
    #[arg(long, short, value_name = "FILE")]
    config: Option<PathBuf>,
    #[command(flatten)]
    format: Format,
}

impl Scope {
    pub fn hosts(&self) -> Vec<Host> {
        self.host.map_or_else(|| Host::value_variants().into(), |host| vec![host])
    }

    /// Claude Desktop has no projects.
    pub fn level(&self) -> Result<Level, Failure> {
        let is_user = self.user || self.host == Some(Host::ClaudeDesktop);
        Ok(if is_user { Level::User } else { Level::Project(std::env::current_dir()?) })
    }
}

impl From<setup::Error> for Failure {
    fn from(error: setup::Error) -> Self {
        match error {
            setup::Error::Config(error) => error.into(),
            other => Self::Failed(other.to_string()),
        }
    }
}

fn begin(arguments: &Arguments, state: &StateFolder) -> Result<Plan, Failure> {
    let level = arguments.scope.level()?;
    let path = arguments.config.as_ref().map_or_else(|| Ok(setup::config_path(&level, state)), std::path::absolute)?;
    let sources = Source::find(&arguments.scope.hosts(), &level)?;
    Ok(Plan::begin(&path, sources, Request { level, mode: arguments.mode, is_shared: arguments.shared }, state)?)
}

pub async fn plan(arguments: Arguments, state: StateFolder) -> Outcome {
    let mut plan = begin(&arguments, &state)?;
    let proxy = Proxy::start(plan.trial()?, state.clone(), Options::default()).await;
    let (view, outages) = proxy.survey().await;
    proxy.shut_down().await;
    plan.decide(&view, &outages, &state)?;
    let edits = edits(&plan);
    for (path, old, new) in edits.iter().filter(|_| !arguments.format.json) {
        output::say(format_args!("--- {}", path.display()))?;
        output::diff(old, new)?;
        output::say("")?;
    }
    let next = if edits.is_empty() { "There is nothing to change." } else { "`slimguard install` makes this change." };
    report(&plan, &edits, arguments.format, next)
}

pub async fn install(arguments: Arguments, state: StateFolder) -> Outcome {
    let mut plan = begin(&arguments, &state)?;
    let proxy = Proxy::start(plan.trial()?, state.clone(), Options::default()).await;
    let ((view, outages), fetched) = tokio::join!(proxy.survey(), index::fetch_model(&proxy.finder));
    proxy.shut_down().await;
    plan.decide(&view, &outages, &state)?;
    plan.apply(&state)?;
    plan.notes.extend(if fetched.is_ok() { index::embed(&proxy, &view).await } else { fetched }.err());
    let flag = if arguments.scope.level()? == Level::User { " --user" } else { "" };
    let edits = edits(&plan);
    let next = match edits.first() {
        Some(_) => format!("Installed. Restart your host to use it; `slimguard rollback{flag}` undoes it."),
        None => "Nothing has changed.".into(),
    };
    report(&plan, &edits, arguments.format, &next)
}

/// A file that changes, with its old and its new text as they may be shown.
type Edit<'a> = (&'a Path, String, String);

fn edits(plan: &Plan) -> Vec<Edit<'_>> {
    let hosts =
        plan.changes.iter().map(|change| (&*change.place.path, setup::masked(&change.old), setup::masked(&change.new)));
    let config = (&*plan.config.path, plan.old_config.clone(), plan.new_config().to_owned());
    hosts.chain([config]).filter(|(_, old, new)| old != new).collect()
}

fn report(plan: &Plan, edits: &[Edit], format: Format, last_line: &str) -> Outcome {
    if format.json {
        let host = |change: &Change| {
            let (host, file) = (change.place.host.to_string(), change.place.path.to_string_lossy());
            json!({"host": host, "file": file, "mode": change.mode_name(), "servers": change.verdicts})
        };
        let diff = |(path, old, new): &Edit| {
            let diff = similar::TextDiff::from_lines(old, new).unified_diff().to_string();
            json!({"file": path.to_string_lossy(), "diff": secrets::mask(&diff)})
        };
        let (hosts, diffs): (Value, Value) =
            (plan.changes.iter().map(host).collect(), edits.iter().map(diff).collect());
        return output::json(
            &json!({"config": plan.config.path.to_string_lossy(), "hosts": hosts, "changes": diffs, "notes": plan.notes}),
        );
    }
    for change in &plan.changes {
        output::say(format_args!("{} ({}): {}", change.place.host, change.mode_name(), change.place.path.display()))?;
        for verdict in &change.verdicts {
            match &verdict.stays_direct {
                None => output::say(format_args!("  {} moves behind slimguard", verdict.server))?,
                Some(cause) => output::say(format_args!("  {} stays direct: {cause}", verdict.server))?,
            }
        }
    }
    plan.notes.iter().try_for_each(|note| output::say(format_args!("note: {note}")))?;
    output::say(format_args!("\n{last_line}"))
}

/// It takes the flags of `install`, so that one word in a command undoes it.
pub fn rollback(arguments: &Arguments, state: &StateFolder) -> Outcome {
    let level = arguments.scope.level()?;
    let mut places = Vec::new();
    for host in arguments.scope.hosts() {
        places.extend(host.places(&level).map_err(setup::Error::from)?.into_iter().map(|(place, _)| place));
    }
    let undone = record::roll_back(places, state)?;
    if arguments.format.json {
        let places = undone.iter().map(|(place, restored)| {
            json!({"host": place.host.to_string(), "file": place.path.to_string_lossy(), "exact": restored.is_exact, "servers": restored.servers})
        });
        return output::json(&json!({"restored": places.collect::<Value>()}));
    }
    for (place, restored) in &undone {
        let how = if restored.is_exact { "exactly as it was" } else { "with your later edits" };
        output::say(format_args!("Restored {} {how}: {}", place.path.display(), restored.servers.join(", ")))?;
    }
    match level {
        _ if !undone.is_empty() => Ok(()),
        Level::Project(_) => output::say("Nothing is installed for this folder. For your own settings, add --user."),
        Level::User => output::say("Nothing is installed in your own settings."),
    }
}
