//! What the proxy adds over stdio with every guard on, how soon it starts, and what it costs when idle.

use std::{thread::sleep, time::Duration};

use serde_json::{Map, Value, json};

use crate::{
    measure::{Report, cpu_ms, median, memory, timed},
    support::{Era, FIXTURE, Home, Host},
};

const SERVERS: usize = 14;
const ROUNDS: usize = 9;
const IDLE: Duration = Duration::from_secs(5);
const SLOW_START_MS: f64 = 1000.0;

pub fn run(report: &mut Report) {
    latency(report);
    start_and_idle(report);
    slow_servers(report);
}

fn latency(report: &Report) {
    let home = Home::with(json!({"servers": {"fix": {"command": FIXTURE}}, "rate_limit": {"default": "1000000/s"}}));
    let mut hosts = [Host::open(&mut home.program(FIXTURE), Era::Handshake), home.start_in("native", Era::Handshake)];
    for (name, tool, arguments, calls) in [
        ("a small call", "echo", json!({"text": "hello"}), 200),
        ("a 4 KB result", "text", json!({"bytes": 4000}), 100),
        ("a 100 KB argument", "text", json!({"bytes": 1, "note": "a line of a file\n".repeat(5900)}), 20),
        ("a 1 MB result, stored", "text", json!({"bytes": 1_000_000, "structured": true}), 2),
    ] {
        let arguments = arguments.to_string();
        let mut round = || {
            let [direct, proxied] = hosts
                .each_mut()
                .map(|host| median((0..calls).map(|_| timed(|| host.invoke(tool, &arguments)).1).collect()));
            proxied - direct
        };
        report.figure(&format!("added to {name}, median"), median((0..ROUNDS).map(|_| round()).collect()), "ms");
    }
}

fn home_of(server: impl Fn(usize) -> Value) -> Home {
    Home::with(json!({"servers": (0..SERVERS).map(|nth| (format!("server{nth}"), server(nth))).collect::<Map<_, _>>()}))
}

fn start_and_idle(report: &mut Report) {
    let home = home_of(|nth| json!({"command": FIXTURE, "env": {"NTH": nth}}));
    let start = || {
        timed(|| {
            let mut host = home.start_in("native", Era::Handshake);
            host.tools();
            host
        })
    };
    start().0.close();
    report.figure(
        "from launch to the tool list, 14 servers cached",
        median((0..ROUNDS).map(|_| start().1).collect()),
        "ms",
    );
    let (host, _) = start();
    sleep(Duration::from_secs(2));
    let before = cpu_ms(host.pid());
    sleep(IDLE);
    report.figure("memory when idle", memory(host.pid(), "VmRSS"), "MB");
    report.at_most("CPU time in 5 idle seconds", cpu_ms(host.pid()) - before, "ms", 1.0);
}

fn slow_servers(report: &mut Report) {
    let home =
        home_of(|nth| json!({"command": "sh", "args": ["-c", "sleep 1; exec \"$0\"", FIXTURE], "env": {"NTH": nth}}));
    let (_, took) = timed(|| home.run(&["doctor"]).output());
    report.at_most("doctor, 14 servers that take 1 s each", took, "ms", 2.0 * SLOW_START_MS);
}
