//! The audit log: one JSON line for each finished request, with sizes and a hash but no content.

use std::{collections::BTreeSet, path::PathBuf, time::SystemTime};

use serde::{Deserialize, Serialize};

use super::{Record, log_file::LogFile};
use crate::{
    config::{Audit, AuditOutput},
    digest, log, platform,
    state::StateFolder,
};

/// The most bytes of a name that a line holds. A client chooses its own name, and its methods.
const LONGEST_NAME: usize = 200;
/// Lines go to stderr's queue in groups, so that a burst does not overrun it.
const LINES_A_GROUP: usize = 64;

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Line {
    pub time: String,
    pub session: String,
    pub client: String,
    pub method: String,
    pub server: Option<String>,
    pub tool: Option<String>,
    pub outcome: String,
    pub duration_ms: f64,
    pub args_sha256: Option<String>,
    pub args_bytes: usize,
    pub result_bytes: usize,
    pub delivered_bytes: usize,
}

/// What the log keeps of a call's arguments.
#[derive(Clone, Debug, Default)]
pub struct Summary {
    sha256: Option<String>,
    bytes: usize,
}

impl Record {
    fn summarize(&self) -> Summary {
        let Some(arguments) = &self.arguments else { return self.summary.clone() };
        Summary { sha256: Some(digest::sha256(arguments.text())), bytes: arguments.text().len() }
    }

    /// Lets go of the request's message, which these parts share and so keep in memory.
    pub(super) fn release_request(&mut self) {
        self.summary = self.summarize();
        self.arguments = None;
        (self.client, self.method) = (name(&self.client).into(), name(&self.method).into());
    }

    fn to_line(&self) -> String {
        let Summary { sha256, bytes } = self.summarize();
        let line = Line {
            time: humantime::format_rfc3339_millis(self.ended.unwrap_or_else(SystemTime::now)).to_string(),
            session: self.session.to_string(),
            client: name(&self.client),
            method: name(&self.method),
            server: self.server.as_deref().map(name),
            tool: self.tool.as_deref().map(name),
            outcome: self.outcome.into(),
            duration_ms: self.duration.as_micros() as f64 / 1000.0,
            args_sha256: sha256,
            args_bytes: bytes,
            result_bytes: self.result_bytes,
            delivered_bytes: self.delivered_bytes,
        };
        serde_json::to_string(&line).expect("a line has string keys") + "\n"
    }
}

/// A name, masked before it is cut, since half a secret would not be recognized.
fn name(text: &str) -> String {
    let masked = crate::secrets::mask(text);
    let mut name = log::escape_controls(&masked[..masked.floor_char_boundary(LONGEST_NAME)], &[]);
    name.truncate(name.floor_char_boundary(LONGEST_NAME));
    name
}

#[derive(Default)]
pub struct Writer {
    /// The files whose failure the person has been told of.
    failing: BTreeSet<PathBuf>,
}

impl Writer {
    /// Writes a line for each record to each place. It blocks.
    pub fn write<'a>(&mut self, records: impl Iterator<Item = &'a Record>, settings: &Audit, state: &StateFolder) {
        let files = files(settings, state);
        if files.is_empty() && settings.output == AuditOutput::Off {
            return;
        }
        let lines: Vec<String> = records.map(Record::to_line).collect();
        if lines.is_empty() {
            return;
        }
        if settings.output == AuditOutput::Stderr {
            lines.chunks(LINES_A_GROUP).for_each(|group| log::line(group.concat().trim_end().into()));
        }
        let mut written = None;
        for file in files {
            if written.is_some() && written == platform::file_identity(&file.path) {
                continue;
            }
            match file.append(&lines) {
                Ok(()) => _ = self.failing.remove(&file.path),
                Err(error) if self.failing.insert(file.path.clone()) => {
                    log::warn(format_args!("the audit log {} fails, and calls go on: {error}", file.path.display()))
                }
                Err(_) => {}
            }
            written = platform::file_identity(&file.path);
        }
    }
}

/// The environment's file comes first, so that its limits hold if both name the same one.
fn files(settings: &Audit, state: &StateFolder) -> Vec<LogFile> {
    let file = |path, least: &Audit| LogFile {
        path,
        max_size: settings.max_size.0.max(least.max_size.0),
        max_files: settings.max_files.max(least.max_files),
        compress: settings.compress,
    };
    // A config must not be able to rotate away the copy that the environment asks for.
    let second = Audit::second_file().map(|path| file(path, &Audit::default()));
    second.into_iter().chain(settings.file(state).map(|path| file(path, settings))).collect()
}
