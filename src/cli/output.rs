//! Printing reports. Text from servers and files is shown, never obeyed, by a terminal.

use std::{
    fmt::Display,
    io::{IsTerminal, Write},
    time::Duration,
};

use anstyle::{AnsiColor, Style};
use clap::Args;
use comfy_table::{CellAlignment, Table, presets};
use serde::Serialize;

use super::Outcome;
use crate::{log, secrets};

#[derive(Args, Clone, Copy)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    pub json: bool,
}

/// Prints lines of a report.
pub fn say(text: impl Display) -> Outcome {
    Ok(writeln!(std::io::stdout(), "{}", log::escape_controls(&secrets::mask(&text.to_string()), &['\n']))?)
}

/// Colour shows only on a terminal, and not under `NO_COLOR`.
fn styled(style: Style, part: &str, rest: &str) -> Outcome {
    Ok(writeln!(anstream::stdout(), "{style}{}{style:#}{}", log::printable(part), log::printable(rest))?)
}

#[derive(Clone, Copy)]
pub enum Mark {
    Ok,
    Warning,
    Fail,
}

/// Prints a line behind a word that says how it went.
pub fn marked(mark: Mark, text: impl Display) -> Outcome {
    let (word, colour) = match mark {
        Mark::Ok => ("ok   ", AnsiColor::Green),
        Mark::Warning => ("warn ", AnsiColor::Yellow),
        Mark::Fail => ("FAIL ", AnsiColor::Red),
    };
    styled(colour.on_default().bold(), word, &text.to_string())
}

pub fn json(value: &impl Serialize) -> Outcome {
    let text = serde_json::to_string_pretty(value).map_err(std::io::Error::from)?;
    Ok(writeln!(std::io::stdout(), "{}", log::printable_json(&text))?)
}

/// Prints one value of a stream.
pub fn json_line(value: &impl Serialize) -> Outcome {
    let text = serde_json::to_string(value).map_err(std::io::Error::from)?;
    Ok(writeln!(std::io::stdout(), "{}", log::printable_json(&text))?)
}

/// Prints a result's content: exactly, unless a terminal would obey parts of it.
pub fn content(text: &str) -> Outcome {
    let mut stdout = std::io::stdout();
    if stdout.is_terminal() {
        writeln!(stdout, "{}", log::escape_controls(text.replace("\r\n", "\n").trim_end_matches('\n'), &['\n', '\t']))?;
    } else {
        stdout.write_all(text.as_bytes())?;
    }
    Ok(stdout.flush()?)
}

pub fn error(message: &str) {
    let style = AnsiColor::Red.on_default().bold();
    let _ = writeln!(
        anstream::stderr(),
        "{style}error:{style:#} {}",
        log::escape_controls(&secrets::mask(message), &['\n'])
    );
}

/// Prints rows under a header. A column whose name starts with `>` is aligned right.
pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Outcome {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header.map(|name| name.trim_start_matches('>')));
    table.add_rows(rows.into_iter().map(|row| row.map(|cell| log::printable(&cell))));
    for (column, name) in table.column_iter_mut().zip(header) {
        column.set_padding((0, 2));
        column.set_cell_alignment(if name.starts_with('>') { CellAlignment::Right } else { CellAlignment::Left });
    }
    let text = table.trim_fmt();
    let (header, rows) = text.split_once('\n').unwrap_or((&text, ""));
    styled(Style::new().bold(), header, "")?;
    if rows.is_empty() { Ok(()) } else { say(rows) }
}

pub fn bytes(count: u64) -> String {
    bytesize::ByteSize(count).display().si().to_string()
}

/// `1,234,567`.
pub fn count(number: impl Display) -> String {
    let text = number.to_string();
    let (sign, digits) = text.split_at(usize::from(text.starts_with('-')));
    let groups: Vec<_> = digits.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).collect();
    [sign, &groups.join(",")].concat()
}

/// `85.0%`, from a share of one.
pub fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// An age in its largest unit.
pub fn age(age: Duration) -> String {
    match age.as_secs() {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A bar on stderr. It shows only on a terminal, and only once it has advanced.
pub fn progress(template: &str) -> indicatif::ProgressBar {
    indicatif::ProgressBar::no_length()
        .with_style(indicatif::ProgressStyle::with_template(template).expect("the template is valid"))
}

pub fn advance(bar: &indicatif::ProgressBar, done: u64, total: u64) {
    bar.set_length(total);
    bar.set_position(done);
}

/// Prints the lines that differ between two texts.
pub fn diff(old: &str, new: &str) -> Outcome {
    let diff = similar::TextDiff::from_lines(old, new)
        .unified_diff()
        .context_radius(2)
        .missing_newline_hint(false)
        .to_string();
    // Masked whole, since a secret may span lines.
    secrets::mask(&diff).lines().try_for_each(|line| {
        let colour = [('+', AnsiColor::Green), ('-', AnsiColor::Red), ('@', AnsiColor::Cyan)]
            .into_iter()
            .find(|(mark, _)| line.starts_with(*mark));
        styled(Style::new().fg_color(colour.map(|(_, colour)| colour.into())), &line.replace('\t', "    "), "")
    })
}
