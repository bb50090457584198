//! `slimguard status`.

use std::cmp::Reverse;

use super::{
    Failure, Outcome,
    output::{self, Format},
};
use crate::{
    log,
    state::StateFolder,
    telemetry::usage::{Figures, Saving, Usage},
};

/// With these widths, a table's longest possible row takes 80 columns.
const SERVER_WIDTH: usize = 16;
const TOOL_WIDTH: usize = 26;
const BAR_WIDTH: usize = 6;

const EXAMPLES: &str = "\
Examples:
  slimguard status                            Everything, with the ten busiest servers and tools
  slimguard status --server github -n 50      One server's tools";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// Show this server only
    #[arg(long, value_name = "NAME")]
    server: Option<String>,
    /// How many of the busiest servers and tools to show [default: 10, or all with --json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    #[command(flatten)]
    format: Format,
}

pub fn run(arguments: Arguments, state: &StateFolder) -> Outcome {
    let read = |server| {
        let unreadable = |error| format!("the metrics in {} cannot be read: {error}", state.root().display());
        Usage::read(state, server).map_err(unreadable).map_err(Failure::Failed)
    };
    let mut usage = read(arguments.server.as_deref())?;
    if let Some(name) = arguments.server.as_ref().filter(|_| usage.servers.is_empty()) {
        let known: Vec<String> = read(None)?.servers.into_iter().map(|row| row.server).collect();
        let choices = if known.is_empty() { String::new() } else { format!("; choose from {}", known.join(", ")) };
        return Err(Failure::Failed(format!("nothing is counted for a server `{name}`{choices}")));
    }
    let limit = arguments.limit.unwrap_or(if arguments.format.json { usize::MAX } else { 10 });
    let rows = usage.servers.len().max(usage.tools.len());
    usage.servers.truncate(limit);
    usage.tools.truncate(limit);
    if arguments.format.json {
        return output::json(&usage);
    }
    if rows == 0 && usage.total.tokens.delivered == 0 {
        return output::say("Nothing is counted yet. Use a host with slimguard, or try `slimguard call`.");
    }
    summary(&usage)?;
    servers(&usage)?;
    tools(&usage, arguments.server.is_some())?;
    refusals(&usage.total)?;
    if rows > limit {
        output::say(format_args!("\nOnly the busiest are shown; --limit {rows} shows all."))?;
    }
    Ok(())
}

fn summary(usage: &Usage) -> Outcome {
    let total = &usage.total;
    let counts =
        [(total.calls, "call"), (total.errors, "error"), (total.refused, "refusal"), (usage.restarts, "restart")];
    let counts =
        counts.map(|(count, noun)| format!("{} {noun}{}", output::count(count), if count == 1 { "" } else { "s" }));
    output::say(counts.join(", "))?;
    if total.calls > 0 {
        let [p50, p95, p99] = [50, 95, 99].map(|percent| latency(total, percent));
        output::say(format_args!("Latency: p50 {p50}, p95 {p95}, p99 {p99}"))?;
    }
    let savings = match usage.catalog_tokens.zip(usage.result_tokens) {
        Some((catalog, results)) => {
            vec![("Tool lists and find_tool", catalog), ("Results and read_result", results), ("Net", total.tokens)]
        }
        None => vec![("Results, before read_result", total.tokens)],
    };
    let row = |(name, Saving { upstream, delivered, saved }): (&str, Saving)| {
        let share = if upstream == 0 { String::new() } else { output::percent(saved as f64 / upstream as f64) };
        [name.into(), output::count(upstream), output::count(delivered), output::count(saved), share]
    };
    section(["TOKENS (ESTIMATED)", ">UPSTREAM", ">DELIVERED", ">SAVED", ">"], savings.into_iter().map(row))
}

fn servers(usage: &Usage) -> Outcome {
    let most = usage.servers.first().map_or(0, |row| row.figures.calls);
    let rows = usage.servers.iter().map(|row| {
        let [name, calls, bar, errors, refused, p50, p95, saved] =
            cells(fit(&row.server, SERVER_WIDTH), &row.figures, most);
        [name, calls, bar, errors, refused, brief(row.restarts), p50, p95, saved]
    });
    section(["SERVER", ">CALLS", "", ">ERRORS", ">REFUSED", ">RESTARTS", ">P50", ">P95", ">SAVED"], rows)
}

fn tools(usage: &Usage, of_one_server: bool) -> Outcome {
    let most = usage.tools.first().map_or(0, |row| row.figures.calls);
    let rows = usage.tools.iter().map(|row| {
        let name = if of_one_server { row.tool.clone() } else { format!("{}/{}", row.server, row.tool) };
        cells(fit(&name, TOOL_WIDTH), &row.figures, most)
    });
    section(["TOOL", ">CALLS", "", ">ERRORS", ">REFUSED", ">P50", ">P95", ">SAVED"], rows)
}

fn refusals(total: &Figures) -> Outcome {
    let mut codes: Vec<_> = total.refusals.iter().collect();
    codes.sort_by_key(|&(_, count)| Reverse(count));
    let most = codes.first().map_or(0, |(_, count)| **count);
    let rows = codes.into_iter().map(|(code, &count)| [code.clone(), brief(count), bar(count, most)]);
    section(["REFUSAL", ">CALLS", ""], rows)
}

fn section<const N: usize>(header: [&str; N], rows: impl ExactSizeIterator<Item = [String; N]>) -> Outcome {
    if rows.len() == 0 {
        return Ok(());
    }
    output::say("")?;
    output::table(header, rows)
}

fn cells(name: String, figures: &Figures, most_calls: u64) -> [String; 8] {
    let Figures { calls, errors, refused, tokens: Saving { saved, .. }, .. } = *figures;
    let saved = format!("{}{}", if saved < 0 { "-" } else { "" }, brief(saved.unsigned_abs()));
    let [p50, p95] = [50, 95].map(|percent| latency(figures, percent));
    [name, brief(calls), bar(calls, most_calls), brief(errors), brief(refused), p50, p95, saved]
}

/// In eighths of a column, and never nothing for something.
fn bar(value: u64, most: u64) -> String {
    let eighths = (value as f64 / most.max(1) as f64 * (8 * BAR_WIDTH) as f64).ceil() as usize;
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// At most five characters: `9,999`, `12.3k`, `456M`.
fn brief(count: u64) -> String {
    if count < 10_000 {
        return output::count(count);
    }
    let mut scaled = count as f64;
    let unit = "kMGTPE".chars().find(|_| {
        scaled /= 1e3;
        scaled < 999.5
    });
    format!("{scaled:.*}{}", usize::from(scaled < 99.95), unit.unwrap_or_default())
}

fn latency(figures: &Figures, percent: u8) -> String {
    match figures.latency_ms.percentile(percent) {
        None => "-".into(),
        Some(..1.0) => "<1ms".into(),
        Some(millis @ ..999.5) => format!("{millis:.0}ms"),
        Some(millis @ ..9950.0) => format!("{:.1}s", millis / 1e3),
        Some(millis) => format!("{:.0}s", millis / 1e3),
    }
}

/// A name within `width` columns. It loses its middle, since names tend to differ at their ends.
fn fit(name: &str, width: usize) -> String {
    // Wide characters begin at Hangul. Taking a later, narrow one for wide only cuts a name sooner.
    let columns = |character: &char| if *character < '\u{1100}' { 1 } else { 2 };
    let mut name: Vec<char> = log::printable(name).chars().collect();
    let mut taken: usize = name.iter().map(columns).sum();
    if taken > width {
        let cut = width / 5;
        let end = name[cut..].iter().take_while(|character| {
            let is_too_long = taken >= width;
            taken -= columns(character);
            is_too_long
        });
        let end = cut + end.count();
        name.splice(cut..end, ['…']);
    }
    name.into_iter().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn counts_and_names_keep_to_their_columns() {
        let counts = [9_999, 10_000, 99_960, 999_499, 999_500, u64::MAX].map(brief);
        assert_eq!(counts, ["9,999", "10.0k", "100k", "999k", "1.0M", "18.4E"]);
        let names = ["abcdefghij", "abcdefghijk", "東京都の天気予報"].map(|name| fit(name, 10));
        assert_eq!(names, ["abcdefghij", "ab…efghijk", "東京…予報"]);
    }
}
