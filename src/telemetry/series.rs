//! The Prometheus series, and how each event moves them.

use metrics::{counter, describe_counter, describe_gauge, describe_histogram, gauge, histogram, with_local_recorder};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};

use super::{Event, OWN_SERVER, Record, TokenKind, Tokens};

const CALLS: &str = "slimguard_tool_calls_total";
const DURATION: &str = "slimguard_tool_call_duration_seconds";
const OVERHEAD: &str = "slimguard_overhead_seconds";
const RATE_LIMITED: &str = "slimguard_rate_limited_total";
const FINDINGS: &str = "slimguard_guard_findings_total";
const RESTARTS: &str = "slimguard_upstream_restarts_total";
const UP: &str = "slimguard_upstream_up";
const STORE_BYTES: &str = "slimguard_store_bytes";
const TOKENS: &str = "slimguard_tokens_total";

/// OpenTelemetry's buckets for MCP operations, with three more for local servers that answer sooner.
const DURATION_BUCKETS: [f64; 17] =
    [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];
const OVERHEAD_BUCKETS: [f64; 12] = [1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.01, 0.05, 0.25, 1.0];
const GUARDS: [&str; 6] = ["schema", "param_restrictions", "ssrf", "injection", "pinning", "confirmation"];

pub struct Series(PrometheusRecorder);

impl Series {
    pub fn new() -> Self {
        let recorder = (PrometheusBuilder::new().set_buckets(&DURATION_BUCKETS))
            .and_then(|builder| builder.set_buckets_for_metric(Matcher::Full(OVERHEAD.into()), &OVERHEAD_BUCKETS))
            .expect("the buckets are not empty")
            .build_recorder();
        with_local_recorder(&recorder, || {
            describe_counter!(CALLS, "Tool calls, by how they ended.");
            describe_histogram!(DURATION, "Time from a tool call's arrival to its reply.");
            describe_histogram!(OVERHEAD, "The part of a tool call's time that slimguard itself took.");
            describe_counter!(RATE_LIMITED, "Calls refused by a rate or in-flight limit.");
            describe_counter!(FINDINGS, "Calls and results that a guard objected to.");
            describe_counter!(RESTARTS, "Times that a server was started again after it died.");
            describe_gauge!(UP, "Whether a server is running and ready.");
            describe_gauge!(STORE_BYTES, "The size of the result store on disk.");
            describe_counter!(TOKENS, "Estimated tokens that servers sent and that the host was given.");
            // Series that are known ahead start at zero, so that rate() sees their first step.
            let _ = histogram!(OVERHEAD);
            GUARDS.into_iter().for_each(|guard| counter!(FINDINGS, "guard" => guard).increment(0));
            [TokenKind::Catalog, TokenKind::Result]
                .into_iter()
                .for_each(|kind| tokens(&Tokens { kind, ..Tokens::default() }));
        });
        Self(recorder)
    }

    pub fn count(&self, events: &[Event]) {
        with_local_recorder(&self.0, || {
            for event in events {
                match event {
                    Event::Request(record) => request(record),
                    Event::Tokens(count) => tokens(count),
                    Event::Finding { guard } => counter!(FINDINGS, "guard" => *guard).increment(1),
                    Event::Restart { server } => counter!(RESTARTS, "server" => label(server)).increment(1),
                    Event::Up { server, up } => {
                        gauge!(UP, "server" => label(server)).set(u8::from(*up));
                        counter!(RESTARTS, "server" => label(server)).increment(0);
                    }
                }
            }
        });
        self.0.handle().run_upkeep();
    }

    pub fn render(&self, store_bytes: u64) -> String {
        with_local_recorder(&self.0, || gauge!(STORE_BYTES).set(store_bytes as f64));
        self.0.handle().render()
    }
}

/// The exporter takes a backslash for the start of an escape, so none may reach it.
fn label(name: &str) -> String {
    name.replace(|character: char| character == '\\' || character.is_control(), "_")
}

fn request(record: &Record) {
    tokens(&record.tokens);
    if record.method != "tools/call" {
        return;
    }
    let server = ("server", label(record.server.as_deref().unwrap_or(OWN_SERVER)));
    let tool = [server.clone(), ("tool", label(record.tool.as_deref().unwrap_or("unknown")))];
    counter!(CALLS, &[tool[0].clone(), tool[1].clone(), ("outcome", record.outcome.to_owned())]).increment(1);
    counter!(RATE_LIMITED, &tool).increment((record.outcome == "rate_limited").into());
    histogram!(DURATION, &[server]).record(record.duration);
    histogram!(OVERHEAD).record(record.duration.saturating_sub(record.waited));
}

fn tokens(count: &Tokens) {
    let kind = if count.kind == TokenKind::Catalog { "catalog" } else { "result" };
    counter!(TOKENS, "kind" => kind, "stage" => "upstream").increment(count.upstream as u64);
    counter!(TOKENS, "kind" => kind, "stage" => "delivered").increment(count.delivered as u64);
}
