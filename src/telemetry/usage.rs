//! The saved series as a report: in all, by server and by tool.

use std::{cmp::Reverse, collections::BTreeMap, io};

use serde::{Serialize, Serializer};

use super::{
    ledger::Ledger,
    samples::{Sample, Samples},
    series::{CALLS, DURATION_BUCKETS, RESTARTS, TOKENS, TOOL_DURATION, TOOL_TOKENS, UP},
};
use crate::state::StateFolder;

#[derive(Default, Serialize)]
pub struct Usage {
    /// Its tokens are those of the calls and of the tool lists.
    pub total: Figures,
    pub restarts: u64,
    /// Tool lists and `find_tool`. These two belong to no one server, so a report on one has neither.
    pub catalog_tokens: Option<Saving>,
    /// Results, refusals and `read_result`.
    pub result_tokens: Option<Saving>,
    /// The busiest first, as are the tools.
    pub servers: Vec<ServerUsage>,
    pub tools: Vec<ToolUsage>,
}

#[derive(Default, Serialize)]
pub struct ServerUsage {
    pub server: String,
    pub up: bool,
    pub restarts: u64,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Serialize)]
pub struct ToolUsage {
    pub server: String,
    pub tool: String,
    #[serde(flatten)]
    pub figures: Figures,
}

#[derive(Default, Serialize)]
pub struct Figures {
    pub calls: u64,
    /// Calls that were answered with an error.
    pub errors: u64,
    pub refused: u64,
    /// The refused calls, by code.
    pub refusals: BTreeMap<String, u64>,
    pub latency_ms: Latency,
    pub tokens: Saving,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Saving {
    pub upstream: u64,
    pub delivered: u64,
    /// Negative when slimguard cost more than it saved.
    pub saved: i64,
}

/// How many calls took at most each bucket's bound. The last bucket has no bound.
#[derive(Default)]
pub struct Latency([u64; DURATION_BUCKETS.len() + 1]);

impl Usage {
    /// What every process of the state folder has saved, or the part that concerns one server.
    pub fn read(state: &StateFolder, server: Option<&str>) -> io::Result<Self> {
        Ok(Self::of(&Ledger::new(state).others()?, server))
    }

    fn of(samples: &Samples, only: Option<&str>) -> Self {
        let mut usage = Self::default();
        let mut servers = BTreeMap::<String, ServerUsage>::new();
        let mut tools = BTreeMap::<(String, String), Figures>::new();
        let [mut catalog, mut results, mut all] = [Saving::default(); 3];
        for sample in samples.iter() {
            if sample.name == TOKENS {
                if sample.label("kind").is_some_and(|kind| kind == "catalog") { &mut catalog } else { &mut results }
                    .add(&sample);
                all.add(&sample);
            }
            let Some(name) = sample.label("server").filter(|name| only.is_none_or(|only| only == name)) else {
                continue;
            };
            let server = servers.entry(name.clone()).or_default();
            match (sample.name, sample.label("tool")) {
                (UP, _) => server.up = sample.value > 0,
                (RESTARTS, _) => server.restarts = sample.value,
                (_, Some(tool)) => [&mut usage.total, &mut server.figures, tools.entry((name, tool)).or_default()]
                    .into_iter()
                    .for_each(|figures| figures.add(&sample)),
                _ => {}
            }
        }
        if only.is_none() {
            (usage.catalog_tokens, usage.result_tokens, usage.total.tokens) = (Some(catalog), Some(results), all);
        }
        usage.restarts = servers.values().map(|server| server.restarts).sum();
        usage.servers = servers.into_iter().map(|(server, usage)| ServerUsage { server, ..usage }).collect();
        usage.tools = tools.into_iter().map(|((server, tool), figures)| ToolUsage { server, tool, figures }).collect();
        usage.servers.sort_by_key(|server| Reverse(server.figures.calls));
        usage.tools.sort_by_key(|tool| Reverse(tool.figures.calls));
        usage
    }
}

impl Figures {
    fn add(&mut self, sample: &Sample) {
        match sample.name {
            CALLS => self.add_calls(sample.label("outcome").unwrap_or_default(), sample.value),
            TOOL_TOKENS => self.tokens.add(sample),
            name if name.strip_suffix("_bucket") == Some(TOOL_DURATION) => self.latency_ms.add(sample),
            _ => {}
        }
    }

    fn add_calls(&mut self, outcome: String, count: u64) {
        self.calls += count;
        match &*outcome {
            "ok" | "input_required" | "cancelled" => {}
            "tool_error" | "protocol_error" => self.errors += count,
            _ => {
                self.refused += count;
                *self.refusals.entry(outcome).or_default() += count;
            }
        }
    }
}

impl Saving {
    fn add(&mut self, sample: &Sample) {
        match sample.label("stage").as_deref() {
            Some("upstream") => self.upstream += sample.value,
            _ => self.delivered += sample.value,
        }
        self.saved = self.upstream.cast_signed() - self.delivered.cast_signed();
    }
}

impl Latency {
    fn add(&mut self, bucket: &Sample) {
        let bound = bucket.label("le").and_then(|bound| bound.parse::<f64>().ok());
        let mut bounds = DURATION_BUCKETS.into_iter().chain([f64::INFINITY]);
        if let Some(index) = bounds.position(|known| Some(known) == bound) {
            self.0[index] += bucket.value;
        }
    }

    /// Milliseconds, estimated within a bucket as Prometheus's `histogram_quantile` does it.
    pub fn percentile(&self, percent: u8) -> Option<f64> {
        let rank = *self.0.last().filter(|&&calls| calls > 0)? as f64 * f64::from(percent) / 100.0;
        let (mut lower, mut below) = (0.0, 0.0);
        for (upper, within) in DURATION_BUCKETS.into_iter().zip(self.0.map(|calls| calls as f64)) {
            if within >= rank {
                return Some(1e3 * (lower + (upper - lower) * (rank - below) / (within - below)));
            }
            (lower, below) = (upper, within);
        }
        Some(1e3 * lower)
    }
}

impl Serialize for Latency {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let rounded = |percent| self.percentile(percent).map(|millis| (millis * 100.0).round() / 100.0);
        serializer.collect_map([50, 95, 99].map(|percent| (format!("p{percent}"), rounded(percent))))
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use serde_json::json;

    use super::*;
    use crate::telemetry::{Event, Record, series::Series};

    #[test]
    fn percentiles_come_from_the_buckets_and_stop_at_the_last_bound() {
        let call = |millis| {
            let duration = Duration::from_millis(millis);
            Event::Request(Box::new(Record { method: "tools/call".into(), duration, ..Record::default() }))
        };
        let times = [[15; 80].as_slice(), &[700; 18], &[900_000; 2]].concat();
        let series = Series::new();
        series.count(&times.into_iter().map(call).collect::<Vec<_>>());
        let latency = Usage::of(&series.samples(), None).total.latency_ms;
        assert_eq!(json!(latency), json!({"p50": 16.25, "p95": 916.67, "p99": 300_000.0}));
        assert_eq!(Latency::default().percentile(50), None);
    }
}
