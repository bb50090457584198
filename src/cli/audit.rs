//! `slimguard log`.

use std::{
    collections::VecDeque,
    io::{self, BufRead},
    path::{Path, PathBuf},
    time::Duration,
};

use super::{
    ConfigChoice, Failure, Outcome,
    output::{self, Format},
};
use crate::{
    config::{Audit, Config},
    log,
    state::StateFolder,
    telemetry::{
        audit::Line,
        log_file::{self, Follower},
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
    let has_config = choice.config.is_some() || Config::locate(state).is_ok();
    let settings = if has_config { choice.load(state)?.audit.clone() } else { Audit::default() };
    (settings.file(state).or_else(Audit::second_file))
        .ok_or_else(|| Failure::Failed("the audit log goes to no file; set `audit.output: file`".into()))
}

/// A line that a crash cut short is passed over.
fn parse(text: &[u8]) -> Option<Line> {
    serde_json::from_slice(text).ok()
}

/// The last `limit` lines, from as many rotated files as that takes.
fn latest(follower: &mut Follower, path: &Path, limit: usize) -> io::Result<VecDeque<Line>> {
    let mut lines = last(std::iter::from_fn(|| follower.next_line().transpose()), limit)?;
    let mut history = log_file::history(path);
    while lines.len() < limit
        && let Some(file) = history.next()
    {
        let mut older = last(file?.split(b'\n'), limit - lines.len())?;
        older.append(&mut lines);
        lines = older;
    }
    Ok(lines)
}

fn last(texts: impl Iterator<Item = io::Result<Vec<u8>>>, limit: usize) -> io::Result<VecDeque<Line>> {
    let mut lines = VecDeque::new();
    for text in texts {
        lines.extend(parse(&text?));
        if lines.len() > limit {
            lines.pop_front();
        }
    }
    Ok(lines)
}

/// Columns have fixed widths, since a followed log has no widest row.
fn describe(line: &Line) -> String {
    let Line { time, client, method, outcome, duration_ms, .. } = line;
    let target: Vec<_> = [&line.server, &line.tool].into_iter().filter_map(Option::as_deref).collect();
    let (target, delivered) = (target.join("_"), output::bytes(line.delivered_bytes as u64));
    format!("{time}  {client:14}  {method:14}  {target:28}  {outcome:12}  {duration_ms:>8.1} ms  {delivered:>8}")
}
