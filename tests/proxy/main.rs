//! The proxy as its users meet it: the real binary, between a bare host and fixture servers. It is
//! one test binary, with a module for each area, because every further one costs a link.

#![allow(clippy::unwrap_used, reason = "a helper that fails should fail its test")]

#[path = "../support/mod.rs"]
mod support;

mod audit;
mod bad_input;
mod commands;
mod config;
mod confirmation;
mod docs;
mod faults;
mod gating;
mod guards;
mod hosts;
mod http;
mod injection;
mod leaks;
mod merging;
mod metrics;
mod modes;
mod oauth;
mod operating;
mod pinning;
mod properties;
mod reading;
mod reading_laws;
mod relay;
mod remote;
mod results;
mod routes;
mod rules;
mod search;
mod search_commands;
mod setup;
mod setup_hosts;
mod setup_safety;
mod shutdown;
mod ssrf;
mod status;
mod store;
mod supervision;
mod trust;
mod wire;
