//! `slimguard results`.

use std::{path::PathBuf, time::Duration};

use serde_json::json;

use super::{
    Failure, Outcome,
    output::{self, Format},
};
use crate::{
    catalog::Finder,
    config::Config,
    results::page::PageSize,
    session::{
        documents,
        read::{self, Question},
    },
    state::StateFolder,
    store::{Database, Record, Shelf},
};

#[derive(clap::Subcommand)]
pub enum Command {
    /// List stored results, newest first
    #[command(alias = "list")]
    Ls {
        /// Only this server's
        #[arg(long)]
        server: Option<String>,
        /// Only this tool's, by name or tool_ref
        #[arg(long)]
        tool: Option<String>,
        /// Only those newer than this, such as 2h or 3d
        #[arg(long, value_name = "AGE", value_parser = humantime::parse_duration)]
        since: Option<Duration>,
        #[command(flatten)]
        format: Format,
    },
    /// Print a result's text
    Show {
        #[arg(value_name = "REF")]
        result_ref: String,
        /// Print the server's result as it came, byte for byte
        #[arg(long, group = "way")]
        raw: bool,
        /// Print the fragments that best match these words
        #[arg(long, group = "way")]
        query: Option<String>,
        /// Print these lines, such as 120-180, or -50 for the last 50
        #[arg(long, group = "way", allow_hyphen_values = true, value_name = "RANGE")]
        lines: Option<String>,
        /// Print the outputs of this jq filter
        #[arg(long, group = "way", allow_hyphen_values = true, value_name = "FILTER")]
        jq: Option<String>,
    },
    /// Delete results
    Rm {
        #[arg(value_name = "REF", required_unless_present = "all")]
        refs: Vec<String>,
        /// Delete every result
        #[arg(long, conflicts_with = "refs")]
        all: bool,
    },
    /// Remove expired results and give free space back to the disk
    Gc {
        /// Also apply this config's keep_for and max_store_bytes
        #[arg(long, short, value_name = "FILE")]
        config: Option<PathBuf>,
        #[command(flatten)]
        format: Format,
    },
}

pub fn run(command: Command, state: StateFolder) -> Outcome {
    let shelf = Shelf::new(state.clone());
    match command {
        Command::Ls { server, tool, since, format } => {
            let mut records = shelf.read(Database::records)?;
            records.retain(|record| {
                let about = &record.description;
                server.as_ref().is_none_or(|server| *server == about.server)
                    && tool
                        .as_ref()
                        .is_none_or(|tool| *tool == about.tool || *tool == format!("{}_{}", about.server, about.tool))
                    && since.is_none_or(|since| record.age() <= since)
            });
            list(&records, format)
        }
        Command::Show { result_ref, raw, query, lines, jq } => {
            let entry = shelf.read(|database| database.entry(&result_ref))?.ok_or_else(|| unknown(&[&result_ref]))?;
            if raw {
                return output::content(&String::from_utf8_lossy(&entry.read(0..entry.record.bytes)?));
            }
            let document = documents::load(&entry)?;
            let size =
                PageSize { tokens: if query.is_some() { read::QUERY_TOKENS } else { usize::MAX }, bytes: usize::MAX };
            let Some(question) = query.map(Question::Query).or(lines.map(Question::Lines)).or(jq.map(Question::Jq))
            else {
                return output::content(&document.text);
            };
            // It needs no config, so the model is the one of the state folder's, or else the default.
            let config = Config::load(&state.path("config.yml"))
                .or_else(|_| Config::from_text("servers: {}", &state.path("config.yml")));
            let finder = config.ok().map(|config| Finder::new(&config, state));
            super::run(async {
                output::content(&read::ask(document.into(), &result_ref, question, size, finder).await?.1)
            })
        }
        Command::Rm { refs, all } => {
            let refs = if all { refs_of(shelf.read(Database::records)?) } else { refs };
            let missing = shelf.prune(|database| database.remove(&refs).map(Some))?;
            let missing = missing.unwrap_or_else(|| refs.iter().map(String::as_str).collect());
            output::say(format_args!("Deleted {} of {}.", refs.len() - missing.len(), refs.len()))?;
            if missing.is_empty() || all { Ok(()) } else { Err(unknown(&missing)) }
        }
        Command::Gc { config, format } => {
            collect(&shelf, &state, config.as_deref().map(Config::load).transpose()?, format)
        }
    }
}

fn refs_of(records: impl IntoIterator<Item = Record>) -> Vec<String> {
    records.into_iter().map(|record| record.result_ref).collect()
}

fn unknown(refs: &[&str]) -> Failure {
    Failure::Failed(format!("no stored result is called {}; `slimguard results ls` lists them", refs.join(", ")))
}

fn list(records: &[Record], format: Format) -> Outcome {
    if format.json {
        return output::json(&records);
    }
    if records.is_empty() {
        return output::say("No stored results.");
    }
    let row = |record: &Record| {
        let (about, sizes) = (&record.description, [record.bytes, record.stored_bytes].map(output::bytes));
        let [size, stored] = sizes;
        [
            record.result_ref.clone(),
            about.server.clone(),
            about.tool.clone(),
            output::age(record.age()),
            size,
            stored,
            output::count(about.tokens),
        ]
    };
    output::table(["REF", "SERVER", "TOOL", ">AGE", ">SIZE", ">STORED", ">TOKENS"], records.iter().map(row))
}

fn collect(shelf: &Shelf, state: &StateFolder, config: Option<Config>, format: Format) -> Outcome {
    let before = Shelf::file_bytes(state);
    let removed = shelf.prune(|database| match &config {
        Some(config) => database.apply(crate::session::retention(config)),
        None => database.sweep(u64::MAX),
    })?;
    if before > 0 {
        shelf.compact()?;
    }
    let after = Shelf::file_bytes(state);
    if format.json {
        return output::json(&json!({"removed": removed, "bytes_before": before, "bytes_after": after}));
    }
    output::say(format_args!(
        "Removed {removed}. The store went from {} to {}.",
        output::bytes(before),
        output::bytes(after)
    ))
}
