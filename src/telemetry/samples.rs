//! The values of every series, in a form that can be saved, added up and shown to Prometheus.

use std::fmt::Write;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::series::{FAMILIES, Kind};

const NANOS: f64 = 1e9;

/// Each series as Prometheus spells it, with its value. A histogram's sum is in whole nanoseconds,
/// because floats added in another order can come out a hair lower, which reads as a reset.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Samples(IndexMap<String, u64>);

pub struct Sample<'a> {
    pub name: &'a str,
    labels: &'a str,
    pub value: u64,
}

impl<'a> Sample<'a> {
    fn new(series: &'a str, value: u64) -> Self {
        let (name, labels) = series.split_once('{').unwrap_or((series, ""));
        Self { name, labels, value }
    }

    pub fn label(&self, wanted: &str) -> Option<String> {
        let mut rest = self.labels;
        loop {
            let (key, after) = rest.split_once("=\"")?;
            // No value holds a backslash of its own, so one before a quote always escapes it.
            let (end, _) = after.match_indices('"').find(|&(at, _)| !after[..at].ends_with('\\'))?;
            if key == wanted {
                return Some(after[..end].replace("\\\"", "\""));
            }
            rest = after[end + 1..].trim_start_matches(',');
        }
    }

    fn is_gauge(&self) -> bool {
        FAMILIES.iter().any(|family| family.kind == Kind::Gauge && family.name == self.name)
    }

    fn is_nanos(&self) -> bool {
        self.name.ends_with("_seconds_sum")
    }
}

impl Samples {
    /// Reads what the exporter renders.
    pub fn parse(page: &str) -> Self {
        let samples = page.lines().filter(|line| !line.starts_with('#')).filter_map(|line| {
            let (series, value) = line.rsplit_once(' ')?;
            let scale = if Sample::new(series, 0).is_nanos() { NANOS } else { 1.0 };
            Some((series.to_owned(), (value.parse::<f64>().ok()? * scale).round() as u64))
        });
        Self(samples.collect())
    }

    pub fn iter(&self) -> impl Iterator<Item = Sample<'_>> {
        self.0.iter().map(|(series, &value)| Sample::new(series, value))
    }

    pub fn set(&mut self, series: &str, value: u64) {
        self.0.insert(series.into(), value);
    }

    /// Adds another process's counts. Of two gauges, the greater stands.
    pub fn add(&mut self, other: Self) {
        for (series, value) in other.0 {
            let combine = if Sample::new(&series, value).is_gauge() { u64::max } else { u64::saturating_add };
            self.0.entry(series).and_modify(|sum| *sum = combine(*sum, value)).or_insert(value);
        }
    }

    /// What outlives a process.
    pub fn without_gauges(mut self) -> Self {
        self.0.retain(|series, value| !Sample::new(series, *value).is_gauge());
        self
    }

    pub fn has_counts(&self) -> bool {
        self.iter().any(|sample| sample.value > 0 && !sample.is_gauge())
    }

    /// Prometheus's text format.
    pub fn render(&self) -> String {
        let mut page = String::new();
        for family in &FAMILIES {
            let (name, kind) = (family.name, family.kind.as_str());
            let _ = writeln!(page, "# HELP {name} {}\n# TYPE {name} {kind}", family.help);
            for (series, sample) in self.0.keys().zip(self.iter()) {
                let _ = match sample.name.strip_prefix(name) {
                    Some("_sum") => writeln!(page, "{series} {}", sample.value as f64 / NANOS),
                    Some("" | "_bucket" | "_count") => writeln!(page, "{series} {}", sample.value),
                    _ => Ok(()),
                };
            }
        }
        page
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_may_look_like_the_syntax_around_it() {
        let sample = Sample::new(r#"name{server="a,tool=",tool="say \"hi\", {x} 1",le=""}"#, 0);
        let labels = ["server", "tool", "le", "other"].map(|key| sample.label(key));
        assert_eq!(labels, [Some("a,tool=".into()), Some(r#"say "hi", {x} 1"#.into()), Some(String::new()), None]);
    }

    #[test]
    fn a_sum_of_seconds_is_the_same_in_any_order() {
        for order in [[0.1, 0.2, 0.3], [0.3, 0.2, 0.1]] {
            let mut total = Samples::default();
            for seconds in order {
                total.add(Samples::parse(&format!("slimguard_overhead_seconds_sum {seconds}")));
            }
            assert!(total.render().contains("slimguard_overhead_seconds_sum 0.6\n"));
        }
    }
}
