//! Tables: CSV with any usual delimiter, Markdown's and psql's, and columns lined up with spaces.

use std::ops::{ControlFlow, Range};

use foldhash::HashMap;

use super::range_in;
use crate::results::{kind::log_line, pattern};

const SAMPLE_ROWS: usize = 60;
const SAMPLE_BYTES: usize = 256 * 1024;
/// How many rows of a title or notes may stand above the header.
const TITLE_ROWS: usize = 8;
const LONGEST_NAME: usize = 80;

#[derive(Clone, Copy, PartialEq)]
enum Separator {
    /// With CSV's quoting.
    Byte(u8),
    Bar,
    Spaces,
}

pub struct Table<'a> {
    text: &'a str,
    separator: Separator,
    /// Distinct, and none empty.
    pub names: Vec<String>,
    /// Empty if the table has no header.
    pub header: Range<usize>,
}

impl<'a> Table<'a> {
    pub fn find(text: &'a str) -> Option<Self> {
        let separators =
            [Separator::Byte(b','), Separator::Byte(b';'), Separator::Byte(b'\t'), Separator::Bar, Separator::Spaces];
        separators.into_iter().filter_map(|separator| Self::with(text, separator)).max_by_key(|table| table.names.len())
    }

    fn with(text: &'a str, separator: Separator) -> Option<Self> {
        let mut rows: Vec<(Range<usize>, Vec<String>)> = Vec::new();
        scan(&text[..text.floor_char_boundary(SAMPLE_BYTES)], separator, &mut |range, cells| {
            rows.push((range, cells.iter().map(|&cell| cell.to_owned()).collect()));
            if rows.len() < SAMPLE_ROWS { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        });
        let mut widths = HashMap::<usize, usize>::default();
        rows.iter().for_each(|(_, cells)| *widths.entry(cells.len()).or_default() += 1);
        let (count, usual) = widths.iter().map(|(&width, &count)| (count, width)).max()?;
        let is_split = rows.iter().filter(|(_, cells)| cells.len() > 1).count() * 10 >= rows.len() * 8;
        // Prose and code have commas too, but not as many on each line; short tables must be regular.
        let is_regular = usual > 1 && count * 10 >= rows.len() * if usual > 2 { 5 } else { 9 };
        // Rows may be as ragged as they like under a row of single words.
        let is_word = |cell: &String| pattern!(r"^[[:alpha:]_][[:word:].-]*$").is_match(cell);
        let ragged = rows
            .iter()
            .take(TITLE_ROWS)
            .find(|(_, cells)| cells.len() > 2)
            .filter(|(_, cells)| cells.iter().all(is_word));
        let usual = if is_regular { usual } else { ragged?.1.len() };
        if rows.len() < 4 || !is_split {
            return None;
        }
        let filled = |cells: &[String]| cells.iter().filter(|cell| !cell.is_empty()).count();
        let (range, cells) =
            rows.iter().take(TITLE_ROWS).find(|(_, cells)| cells.len() >= usual && filled(cells) * 2 > usual)?;
        let numbers = cells.iter().filter(|cell| cell.parse::<f64>().is_ok()).count();
        let is_name = |cell: &String| {
            cell.len() <= LONGEST_NAME && !cell.ends_with(['.', ';', '{', '(']) && !cell.starts_with(['{', '['])
        };
        let is_shouted = || !text[range.clone()].contains(char::is_lowercase);
        let is_underlined = || pattern!(r"\A[ \r]*\n *--+ +--").is_match(&text[range.end..]);
        let is_sentence = matches!(separator, Separator::Byte(b',' | b';'))
            && pattern!("[,;] ").find_iter(&text[range.clone()]).count() + 1 >= cells.len()
            && cells.iter().map(|cell| cell.split(' ').count()).sum::<usize>() > cells.len() * 5 / 2;
        let is_header =
            cells.iter().all(is_name) && cells[0].parse::<f64>().is_err() && !log_line().is_match(&text[range.clone()]);
        match separator {
            _ if is_sentence => None,
            Separator::Spaces if !(is_header && usual > 2 && (is_shouted() || is_underlined())) => None,
            _ if is_header => Some(Self { text, separator, names: distinct(cells), header: range.clone() }),
            _ if usual > 2 && numbers > 0 => Some(Self {
                text,
                separator,
                names: (0..usual).map(unnamed).collect(),
                header: range.start..range.start,
            }),
            _ => None,
        }
    }

    /// Calls `visit` with each row under the header: where it lies, and its cells, which may be fewer or more than the names.
    pub fn rows(&self, mut visit: impl FnMut(Range<usize>, &[&str])) {
        let start = self.header.end;
        let names = match self.separator {
            Separator::Spaces => self.places(self.header.start, &split_at_gaps(&self.text[self.header.clone()])),
            _ => Vec::new(),
        };
        scan(&self.text[start..self.footer_at()], self.separator, &mut |range, cells| {
            let range = start + range.start..start + range.end;
            if cells.len() < names.len() {
                visit(range.clone(), &self.align(range.start, cells, &names));
            } else {
                visit(range, cells);
            }
            ControlFlow::Continue(())
        });
    }

    /// Where the notes under the last row begin, such as "Showing 200 rows."
    pub fn footer_at(&self) -> usize {
        let is_note = |above: &str, line: &str| match self.separator {
            Separator::Bar => !line.contains('|'),
            // A row may be short too, so a note must also stand apart or be one sentence.
            _ => {
                let mut cells = 0;
                scan(line, self.separator, &mut |_, row| {
                    cells = row.len();
                    ControlFlow::Break(())
                });
                let is_apart = above.trim_end_matches('\r').ends_with('\n');
                let is_sentence = cells == 1 && line.trim_end().ends_with(['.', ')', ']', '…']);
                cells < self.names.len() && line.contains(' ') && !line.contains('"') && (is_apart || is_sentence)
            }
        };
        let mut rest = self.text[self.header.end..].trim_end_matches(['\r', '\n']);
        for _ in 0..TITLE_ROWS {
            match rest.rsplit_once('\n') {
                Some((above, line)) if line.trim().is_empty() || is_note(above, line) => rest = above,
                _ => break,
            }
        }
        self.header.end + rest.len()
    }

    /// Where each of a row's cells starts and ends on its line, in characters. They are slices of the text.
    fn places(&self, row: usize, cells: &[&str]) -> Vec<Range<usize>> {
        let (mut at, mut place) = (self.text[..row].rfind('\n').map_or(0, |at| at + 1), 0);
        let mut reach = |to: usize| {
            place += self.text[std::mem::replace(&mut at, to)..to].chars().count();
            place
        };
        cells.iter().map(|cell| range_in(self.text, cell)).map(|cell| reach(cell.start)..reach(cell.end)).collect()
    }

    /// Between spaces an empty cell leaves no mark, so each cell goes under the name that it stands beneath.
    fn align<'b>(&self, row: usize, cells: &[&'b str], names: &[Range<usize>]) -> Vec<&'b str> {
        let mut aligned = Vec::new();
        for (nth, (cell, place)) in cells.iter().zip(self.places(row, cells)).enumerate() {
            let column = names.partition_point(|name| name.end <= place.start).min(names.len() - (cells.len() - nth));
            aligned.resize(column.max(aligned.len()), "");
            aligned.push(cell);
        }
        aligned
    }

    pub fn name(&self, column: usize) -> String {
        self.names.get(column).cloned().unwrap_or_else(|| unnamed(column))
    }
}

fn unnamed(column: usize) -> String {
    format!("column{}", column + 1)
}

fn distinct(cells: &[String]) -> Vec<String> {
    let mut seen = foldhash::HashSet::default();
    let name = |(column, cell): (usize, &String)| match cell.as_str() {
        "" => unnamed(column),
        _ if seen.insert(cell.clone()) => cell.clone(),
        _ => format!("{cell}_{}", column + 1),
    };
    cells.iter().enumerate().map(name).collect()
}

type Visitor<'a> = dyn FnMut(Range<usize>, &[&str]) -> ControlFlow<()> + 'a;

fn scan(text: &str, separator: Separator, visit: &mut Visitor) {
    let Separator::Byte(delimiter) = separator else {
        let is_rule = |line: &str| pattern!(r"^(?:[-=+|: ]*|\(\d+ rows?\)|```\w*)$").is_match(line);
        let _ = text.lines().map(str::trim).filter(|line| !is_rule(line)).try_for_each(|line| {
            let inside = line.strip_prefix('|').map_or(line, |rest| rest.strip_suffix('|').unwrap_or(rest));
            let cells: Vec<&str> = match separator {
                Separator::Bar => split_at_bars(inside),
                _ => split_at_gaps(line),
            };
            visit(range_in(text, line), &cells)
        });
        return;
    };
    let mut start = 0;
    while let Some(stray) = scan_quoted(text, start, delimiter, visit) {
        let line = text[stray..].lines().next().unwrap_or_default();
        let cells: Vec<&str> = line.split(char::from(delimiter)).map(str::trim).collect();
        start = stray + line.len();
        if visit(stray..start, &cells).is_break() {
            return;
        }
    }
}

/// Reads rows from `from`. It stops at one whose quote is a stray, which would swallow the rows after it, and gives its start.
fn scan_quoted(text: &str, from: usize, delimiter: u8, visit: &mut Visitor) -> Option<usize> {
    let mut builder = csv::ReaderBuilder::new();
    let mut reader =
        builder.has_headers(false).flexible(true).delimiter(delimiter).from_reader(&text.as_bytes()[from..]);
    let (mut record, mut start) = (csv::StringRecord::new(), from);
    while reader.read_record(&mut record).unwrap_or(false) {
        let end = from + reader.position().byte() as usize;
        let row = range_in(text, text[std::mem::replace(&mut start, end)..end].trim_matches(['\r', '\n']));
        let is_quoted = |cell: &str| text[row.clone()].contains(&format!("\"{}\"", cell.replace('"', "\"\"")));
        if record.as_slice().contains('\n') && record.iter().any(|cell| cell.contains('\n') && !is_quoted(cell)) {
            return Some(row.start);
        }
        let cells: Vec<&str> = record.iter().map(str::trim).collect();
        let is_blank = cells.iter().all(|cell| cell.is_empty()) || text[row.clone()].starts_with("```");
        if !is_blank && visit(row, &cells).is_break() {
            break;
        }
    }
    None
}

fn split_at_gaps(line: &str) -> Vec<&str> {
    line.split("  ").map(str::trim).filter(|cell| !cell.is_empty()).collect()
}

/// In Markdown a bar within a cell is written `\|`.
fn split_at_bars(line: &str) -> Vec<&str> {
    let mut before = ' ';
    line.split(|character| std::mem::replace(&mut before, character) != '\\' && character == '|')
        .map(str::trim)
        .collect()
}
