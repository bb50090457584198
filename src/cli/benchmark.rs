//! `slimguard benchmark`.

use std::path::PathBuf;

use super::{
    ConfigChoice, Outcome, find,
    output::{self, Format, count, percent, say},
};
use crate::{
    reports::{Benchmark, LabelledSet},
    state::StateFolder,
    work,
};

#[derive(clap::Args)]
pub struct Arguments {
    /// A folder with catalog.json and queries.jsonl [default: a built-in set]
    #[arg(long, value_name = "DIR")]
    benchmark_dir: Option<PathBuf>,
    #[command(flatten)]
    config: ConfigChoice,
    #[command(flatten)]
    format: Format,
}

pub async fn run(arguments: Arguments, state: StateFolder) -> Outcome {
    let config = arguments.config.load_if_any(&state)?;
    let set = arguments.benchmark_dir.as_deref().map_or_else(|| Ok(LabelledSet::built_in()), LabelledSet::load)?;
    let report = work::blocking(move || Benchmark::run(&set, config.as_ref(), state, find::prepare)).await?;
    if arguments.format.json {
        return output::json(&report);
    }
    let source = arguments
        .benchmark_dir
        .map_or("The built-in, model-labelled set".into(), |folder| folder.display().to_string());
    say(format_args!("{source}: {} tools, {} queries.", count(report.tools), count(report.queries)))?;
    say(format_args!("{}\n", find::manner(report.semantic)))?;
    let rows = [
        ("Right tool first", percent(report.first)),
        ("In the top three", percent(report.top_three)),
        ("In the top ten", percent(report.top_ten)),
        ("Tokens of every definition", count(report.direct_tokens)),
        ("Tokens of Compact and one search", count(report.compact_tokens)),
        ("Tokens saved", percent(report.token_saving)),
        ("Median search", format!("{:.2} ms", report.median_ms)),
        ("95th percentile", format!("{:.2} ms", report.p95_ms)),
    ];
    output::table(["MEASURE", ">VALUE"], rows.map(|(name, value)| [name.to_owned(), value]))?;
    say(format_args!("\nTokens are {}. A search names up to {} tools.", report.token_model, report.top_k))?;
    if report.unanswerable > 0 {
        say(format_args!(
            "warning: queries that name no SERVER/TOOL of the catalog, and so miss: {}",
            report.unanswerable
        ))?;
    }
    Ok(())
}
