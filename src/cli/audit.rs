//! `slimguard log`.

use std::{path::PathBuf, time::Duration};

use super::{
    ConfigChoice, Failure, Outcome,
    output::{self, Format},
};
use crate::{
    config::Audit,
    log,
    state::StateFolder,
    telemetry::{
        audit::Line,
        history::{latest, parse},
        log_file::Follower,
    },
};

const POLL: Duration = Duration::from_millis(100);

#[derive(clap::Args)]
pub struct Arguments {
    #[command(flatten)]
    config: ConfigChoice,
    /// Go on printing lines as they are added
    #[arg(long, short = 'f')]
    tail: bool,
    /// How many of the latest lines to print
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
    #[command(flatten)]
    format: Format,
}

pub fn run(arguments: Arguments, state: &StateFolder) -> Outcome {
    let path = choose_file(&arguments.config, state)?;
    let unreadable = |error| Failure::Failed(format!("the audit log {} cannot be read: {error}", path.display()));
    let mut follower = Follower::new(path.clone());
    let lines = latest(&mut follower, &path, arguments.limit).map_err(unreadable)?;
    if !arguments.tail && arguments.format.json {
        return output::json(&lines);
    }
    if !arguments.tail && lines.is_empty() && arguments.limit > 0 {
        return output::say(format_args!("No requests are logged in {}.", path.display()));
    }
    let print = |line: &Line| match arguments.format.json {
        true => output::json_line(line),
        false => output::say(log::printable(&describe(line))),
    };
    lines.iter().try_for_each(print)?;
    if !arguments.tail {
        return Ok(());
    }
    loop {
        match follower.next_line().map_err(unreadable)? {
            Some(text) => parse(&text).iter().try_for_each(print)?,
            None => std::thread::sleep(POLL),
        }
    }
}

fn choose_file(choice: &ConfigChoice, state: &StateFolder) -> Result<PathBuf, Failure> {
    let settings = choice.load_if_any(state)?.map(|config| config.audit.clone()).unwrap_or_default();
    (settings.file(state).or_else(Audit::second_file))
        .ok_or_else(|| Failure::Failed("the audit log goes to no file; set `audit.output: file`".into()))
}

/// Columns have fixed widths, since a followed log has no widest row.
fn describe(line: &Line) -> String {
    let Line { time, client, method, outcome, duration_ms, .. } = line;
    let target: Vec<_> = [&line.server, &line.tool].into_iter().filter_map(Option::as_deref).collect();
    let (target, delivered) = (target.join("_"), output::bytes(line.delivered_bytes as u64));
    format!("{time}  {client:14}  {method:14}  {target:28}  {outcome:12}  {duration_ms:>8.1} ms  {delivered:>8}")
}
