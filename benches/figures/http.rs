//! HTTP on loopback: the latency that the proxy adds on either side, and many clients at once.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};

use crate::{
    measure::{Report, median, memory, timed},
    support::{Era, FIXTURE, Home, Host, Listening},
};

const CALLS: usize = 2000;
const CLIENTS: usize = 100;
const IN_FLIGHT: usize = 10;

pub fn run(report: &mut Report) {
    Era::BOTH.into_iter().for_each(|era| latency(report, era));
    many_clients(report);
}

fn home_with(server: impl FnOnce(&Home) -> Value) -> Home {
    let home = Home::empty();
    home.configure(json!({"servers": {"fix": server(&home)}, "rate_limit": {"default": "1000000/s"}}));
    home
}

/// The median milliseconds of a small call.
fn round_trip(host: Host) -> f64 {
    let (mut host, arguments) = (host.greet(json!({})), r#"{"text":"hello"}"#);
    let mut call = || {
        let (reply, ms) = timed(|| host.invoke("echo", arguments));
        assert_eq!(reply.texts(), [arguments]);
        ms
    };
    call();
    median((0..CALLS).map(|_| call()).collect())
}

/// Each way through the proxy has one HTTP leg, so a direct HTTP connection is the baseline for both.
fn latency(report: &Report, era: Era) {
    let flags = ["--era", if era == Era::Handshake { "handshake" } else { "stateless" }];
    let local = home_with(|_| json!({"command": FIXTURE, "args": flags}));
    let server = Listening::start(local.program(FIXTURE).arg("--http").args(flags));
    let remote = home_with(|_| json!({"url": server.url}));
    let proxy = local.serve(&["--mode", "native"]);

    let direct = round_trip(Host::over_http(&server, era));
    let stdio = round_trip(Host::launch(local.program(FIXTURE).args(flags), era));
    report.figure(&format!("{era:?}: direct over stdio, median"), stdio, "ms");
    report.figure(&format!("{era:?}: direct over HTTP, median"), direct, "ms");
    let through = [
        ("stdio to HTTP", Host::launch(&mut remote.command(&["start", "--mode", "native"]), era)),
        ("HTTP to stdio", Host::over_http(&proxy, era)),
    ];
    for (name, host) in through {
        report.figure(&format!("{era:?}: {name}, added to direct HTTP"), round_trip(host) - direct, "ms");
    }
}

/// Each call waits in the server until all of them have arrived, and then gives back its arguments.
fn many_clients(report: &mut Report) {
    // Every call in flight holds a connection at both ends.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).expect("a soft limit may be raised");
    let home = home_with(|home| home.server("fix", &["--full"]));
    let proxy = home.serve(&[]);
    let arguments =
        |client: usize, call: usize| json!({"calls": CLIENTS * IN_FLIGHT, "text": format!("{client}.{call}")});
    let mut hosts: Vec<Host> = (0..CLIENTS)
        .map(|client| Host::over_http(&proxy, Era::BOTH[client % 2]).named(&format!("host-{client}")).greet(json!({})))
        .collect();
    let mut calls = Vec::new();
    for (client, host) in hosts.iter_mut().enumerate() {
        calls.extend(
            (0..IN_FLIGHT).map(|call| (client, call, host.begin("fix_gather", arguments(client, call), Value::Null))),
        );
    }
    let wrong =
        calls.iter().filter(|&&(client, call, id)| hosts[client].reply(id).header() != arguments(client, call)).count();
    let stray: usize = hosts.iter().map(|host| host.unclaimed.len()).sum();
    let load = format!("{CLIENTS} clients, {IN_FLIGHT} calls each");
    report.at_most(&format!("{load}: wrong or stray replies"), (wrong + stray) as f64, "", 0.0);
    report.at_most(&format!("{load}: peak memory"), memory(proxy.pid(), "VmHWM"), "MB", 100.0);
}
