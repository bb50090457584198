//! What the values of a column are like: their type, their range, and whether they repeat.

use std::fmt;

use indexmap::IndexMap;

use super::{clip, formats::table::Table};

/// A column with more values than this is no good to group by.
const FEW: usize = 60;
const LONGEST_VALUE: usize = 32;
/// How tables write that a number is missing.
const ABSENT: [&str; 7] = ["NA", "N/A", "NaN", "null", "None", "\\N", "-"];

#[derive(Default)]
pub struct Column {
    pub filled: usize,
    numbers: usize,
    /// How many cells are one of [`ABSENT`].
    absent: usize,
    /// The least and greatest number, each as written.
    range: Option<[(f64, String); 2]>,
    /// The least and greatest text, while all look like ISO dates.
    dates: Option<[String; 2]>,
    is_undated: bool,
    /// What it holds, if that is not scalars.
    containers: Option<&'static str>,
    /// How often each value occurs, until there are too many.
    values: IndexMap<String, usize>,
}

/// A number as JSON spells one. `007` is not, and must keep its zeros.
pub fn is_number(cell: &str) -> bool {
    cell.starts_with(|first: char| first.is_ascii_digit() || first == '-')
        && serde_json::from_str::<serde_json::Number>(cell).is_ok()
}

impl Column {
    /// The columns of a table, and its number of rows.
    pub fn of_table(table: &Table) -> (Vec<Self>, usize) {
        let (mut columns, mut rows) = (Vec::new(), 0);
        columns.resize_with(table.names.len(), Self::default);
        table.rows(|_, cells| {
            columns.iter_mut().zip(cells).for_each(|(column, cell)| {
                column.add(cell, is_number(cell));
                column.absent += usize::from(ABSENT.iter().any(|mark| mark.eq_ignore_ascii_case(cell)));
            });
            rows += 1;
        });
        (columns, rows)
    }

    pub fn add(&mut self, value: &str, is_number: bool) {
        if value.is_empty() {
            return;
        }
        self.filled += 1;
        if let Some(number) = is_number.then(|| value.parse::<f64>().ok()).flatten() {
            self.numbers += 1;
            let [least, greatest] = self.range.get_or_insert_with(|| [(number, value.into()), (number, value.into())]);
            [(number < least.0, least), (number > greatest.0, greatest)]
                .into_iter()
                .filter(|(beyond, _)| *beyond)
                .for_each(|(_, end)| *end = (number, value.into()));
        }
        self.is_undated |= !matches!(value.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]);
        if !self.is_undated {
            let [least, greatest] = self.dates.get_or_insert_with(|| [value.into(), value.into()]);
            [(value < least.as_str(), least), (value > greatest.as_str(), greatest)]
                .into_iter()
                .filter(|(beyond, _)| *beyond)
                .for_each(|(_, end)| value.clone_into(end));
        }
        if self.values.len() <= FEW {
            *self.values.entry(value[..value.floor_char_boundary(200)].to_owned()).or_default() += 1;
        }
    }

    pub fn add_container(&mut self, value: &str) {
        self.filled += 1;
        self.containers = Some(if value.starts_with('{') { "object" } else { "array" });
    }

    pub fn is_numeric(&self) -> bool {
        self.numbers > 0 && self.numbers + self.absent == self.filled
    }

    /// How good it is to group by: text that takes a few values, each several times. The higher the better.
    pub fn grouping(&self) -> Option<usize> {
        let (distinct, is_short) = (self.values.len(), self.values.keys().all(|value| value.len() <= LONGEST_VALUE));
        ((2..=FEW).contains(&distinct) && distinct * 2 <= self.filled && is_short && self.containers.is_none())
            .then(|| self.filled * if self.is_numeric() { 1 } else { 4 } / distinct.max(5))
    }

    /// A value that it holds.
    pub fn example(&self) -> Option<&str> {
        self.values.keys().next().map(String::as_str)
    }

    pub fn is_constant(&self) -> bool {
        self.values.len() <= 1 && self.containers.is_none()
    }
}

impl fmt::Display for Column {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let quoted = |value: &String| format!("\"{}\"", clip(value, LONGEST_VALUE));
        let first = |count: usize| self.values.keys().take(count).map(quoted).collect::<Vec<_>>().join(", ");
        match (&self.range, &self.dates, self.values.len()) {
            (_, _, 0) => formatter.write_str(self.containers.unwrap_or("empty")),
            (Some([least, greatest]), ..) if self.is_numeric() => {
                write!(formatter, "number {} to {}", clip(&least.1, LONGEST_VALUE), clip(&greatest.1, LONGEST_VALUE))
            }
            (_, Some([least, greatest]), _) if !self.is_undated => {
                write!(formatter, "date {} to {}", clip(least, LONGEST_VALUE), clip(greatest, LONGEST_VALUE))
            }
            (_, _, ..=3) => write!(formatter, "text, only {}", first(3)),
            (_, _, distinct) if self.grouping().is_some() => {
                write!(formatter, "text, {distinct} values, as {}", first(1))
            }
            _ => write!(formatter, "text like {}", first(1)),
        }
    }
}
