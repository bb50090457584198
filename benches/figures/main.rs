//! Measures the real binary against its targets, and exits 1 if it misses one.
//!
//! `cargo bench` runs every topic, and `cargo bench -- store` runs one. Memory and I/O figures come
//! from `/proc`, so this needs Linux. Only a release build counts: in a debug one, redb reads every
//! page when it opens the file. `$SLIMGUARD` names another binary to measure.

#![expect(clippy::print_stdout, clippy::print_stderr, reason = "the figures are the output")]

#[path = "../../tests/support/mod.rs"]
mod support;

mod http;
mod measure;
mod reading;
mod search;
mod speed;
mod status;
mod store;

use std::process::ExitCode;

use measure::Report;

type Topic = (&'static str, fn(&mut Report));

const TOPICS: &[Topic] = &[
    ("http", http::run),
    ("reading", reading::run),
    ("search", search::run),
    ("speed", speed::run),
    ("status", status::run),
    ("store", store::run),
];

fn main() -> ExitCode {
    // Cargo adds `--bench`.
    let wanted: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let names: Vec<&str> = TOPICS.iter().map(|(name, _)| *name).collect();
    if let Some(unknown) = wanted.iter().find(|name| !names.contains(&name.as_str())) {
        eprintln!("There is no topic {unknown}. Choose from: {}.", names.join(", "));
        return ExitCode::from(2);
    }
    let mut report = Report::default();
    for (name, run) in TOPICS.iter().filter(|(name, _)| wanted.is_empty() || wanted.iter().any(|one| one == name)) {
        println!("{name}");
        run(&mut report);
    }
    report.exit_code()
}
