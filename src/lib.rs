//! slimguard is an MCP proxy: one server for a host to launch, with all of a person's servers behind it.
//!
//! `docs/architecture.md` is the map. To follow one call from the host to a server and back, read
//! `session/call.rs`.

pub mod catalog;
pub mod cli;
pub mod config;
pub mod digest;
pub mod fault;
pub mod guard;
pub mod hosts;
pub mod log;
pub mod oauth;
pub mod platform;
pub mod reports;
pub mod results;
pub mod sample_server;
pub mod search;
pub mod secrets;
pub mod session;
pub mod setup;
pub mod state;
pub mod store;
pub mod supervisor;
pub mod telemetry;
pub mod upstream;
pub mod wire;
pub mod work;

/// A regex that is compiled at its first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> =
            std::sync::LazyLock::new(|| regex::Regex::new($source).expect("the pattern is valid"));
        &*PATTERN
    }};
}
pub(crate) use pattern;
