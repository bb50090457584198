//! The Prometheus series, and how each event moves them.

use metrics::{counter, gauge, histogram, with_local_recorder};
use metrics_exporter_prometheus::{Matcher, PrometheusBuilder, PrometheusRecorder};
use parking_lot::Mutex;

use super::{Event, OWN_SERVER, Record, TokenKind, Tokens, samples::Samples};

pub const CALLS: &str = "slimguard_tool_calls_total";
const DURATION: &str = "slimguard_tool_call_duration_seconds";
const OVERHEAD: &str = "slimguard_overhead_seconds";
const RATE_LIMITED: &str = "slimguard_rate_limited_total";
const FINDINGS: &str = "slimguard_guard_findings_total";
pub const RESTARTS: &str = "slimguard_upstream_restarts_total";
pub const UP: &str = "slimguard_upstream_up";
pub const STORE_BYTES: &str = "slimguard_store_bytes";
pub const TOKENS: &str = "slimguard_tokens_total";
pub const TOOL_DURATION: &str = "slimguard_tool_duration_seconds";
pub const TOOL_TOKENS: &str = "slimguard_tool_tokens_total";

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Counter,
    Gauge,
    Histogram,
}

impl Kind {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Counter => "counter",
            Self::Gauge => "gauge",
            Self::Histogram => "histogram",
        }
    }
}

pub struct Family {
    pub name: &'static str,
    pub kind: Kind,
    pub help: &'static str,
}

pub const FAMILIES: [Family; 11] = [
    Family { name: CALLS, kind: Kind::Counter, help: "Tool calls, by how they ended." },
    Family { name: DURATION, kind: Kind::Histogram, help: "Time from a tool call's arrival to its reply." },
    Family { name: TOOL_DURATION, kind: Kind::Histogram, help: "Time from a call's arrival to its reply, by tool." },
    Family { name: OVERHEAD, kind: Kind::Histogram, help: "The part of a call's time that slimguard itself took." },
    Family { name: RATE_LIMITED, kind: Kind::Counter, help: "Calls refused by a rate or in-flight limit." },
    Family { name: FINDINGS, kind: Kind::Counter, help: "Calls and results that a guard objected to." },
    Family { name: RESTARTS, kind: Kind::Counter, help: "Times that a server was started again after it died." },
    Family { name: UP, kind: Kind::Gauge, help: "Whether a server is running and ready." },
    Family { name: STORE_BYTES, kind: Kind::Gauge, help: "The size of the result store on disk." },
    Family { name: TOKENS, kind: Kind::Counter, help: "Estimated tokens that servers sent and that the host got." },
    Family { name: TOOL_TOKENS, kind: Kind::Counter, help: "Estimated tokens of replies to calls, by tool." },
];

/// OpenTelemetry's buckets for MCP operations, with three more for local servers that answer sooner.
pub const DURATION_BUCKETS: [f64; 17] =
    [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1.0, 2.0, 5.0, 10.0, 30.0, 60.0, 120.0, 300.0];
const OVERHEAD_BUCKETS: [f64; 12] = [1e-5, 2.5e-5, 5e-5, 1e-4, 2.5e-4, 5e-4, 0.001, 0.0025, 0.01, 0.05, 0.25, 1.0];
const GUARDS: [&str; 6] = ["schema", "param_restrictions", "ssrf", "injection", "pinning", "confirmation"];

/// The lock keeps samples from showing half of a call.
pub struct Series(Mutex<PrometheusRecorder>);

impl Series {
    pub fn new() -> Self {
        let recorder = (PrometheusBuilder::new().set_buckets(&DURATION_BUCKETS))
            .and_then(|builder| builder.set_buckets_for_metric(Matcher::Full(OVERHEAD.into()), &OVERHEAD_BUCKETS))
            .expect("the buckets are not empty")
            .build_recorder();
        with_local_recorder(&recorder, || {
            // Series that are known ahead start at zero, so that rate() sees their first step.
            let _ = histogram!(OVERHEAD);
            GUARDS.into_iter().for_each(|guard| counter!(FINDINGS, "guard" => guard).increment(0));
            [TokenKind::Catalog, TokenKind::Result]
                .into_iter()
                .for_each(|kind| tokens(&Tokens { kind, ..Tokens::default() }));
        });
        Self(Mutex::new(recorder))
    }

    pub fn count(&self, events: &[Event]) {
        let recorder = self.0.lock();
        with_local_recorder(&*recorder, || {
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
        recorder.handle().run_upkeep();
    }

    pub fn samples(&self) -> Samples {
        Samples::parse(&self.0.lock().handle().render())
    }
}

/// Whether an event moves any series. A greeting or a ping does not.
pub fn is_moved_by(event: &Event) -> bool {
    match event {
        Event::Request(record) => is_call(record) || record.tokens.delivered > 0,
        _ => true,
    }
}

fn is_call(record: &Record) -> bool {
    record.method == "tools/call"
}

/// The exporter takes a backslash for the start of an escape, so none may reach it.
fn label(name: &str) -> String {
    name.replace(|character: char| character == '\\' || character.is_control(), "_")
}

fn request(record: &Record) {
    tokens(&record.tokens);
    if !is_call(record) {
        return;
    }
    let server = ("server", label(record.server.as_deref().unwrap_or(OWN_SERVER)));
    let tool = [server.clone(), ("tool", label(record.tool.as_deref().unwrap_or("unknown")))];
    counter!(CALLS, &[tool[0].clone(), tool[1].clone(), ("outcome", record.outcome.to_owned())]).increment(1);
    counter!(RATE_LIMITED, &tool).increment((record.outcome == "rate_limited").into());
    histogram!(DURATION, &[server]).record(record.duration);
    histogram!(TOOL_DURATION, &tool).record(record.duration);
    // A cancelled call never learns how much of its time was waiting.
    if record.outcome != "cancelled" {
        histogram!(OVERHEAD).record(record.duration.saturating_sub(record.waited));
    }
    for (stage, count) in record.tokens.by_stage() {
        counter!(TOOL_TOKENS, &[tool[0].clone(), tool[1].clone(), ("stage", stage.to_owned())]).increment(count);
    }
}

fn tokens(count: &Tokens) {
    let kind = if count.kind == TokenKind::Catalog { "catalog" } else { "result" };
    for (stage, count) in count.by_stage() {
        counter!(TOKENS, "kind" => kind, "stage" => stage).increment(count);
    }
}
