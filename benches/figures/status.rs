//! `status` takes no longer after many calls than after few, and the proxy's memory stays flat over them.

use serde_json::{Value, json};

use crate::{
    measure::{Report, median, memory, timed},
    support::Home,
};

const FEW: usize = 1_000;
const MANY: usize = 1_000_000;
const CALLS_AT_ONCE: usize = 25;
const SAMPLES: usize = 50;

pub fn run(report: &mut Report) {
    let homes = [FEW, MANY].map(|calls| after_calls(report, calls));
    let mut samples = [const { Vec::new() }; 2];
    // Taking turns spreads any noise evenly.
    for _ in 0..SAMPLES {
        for (home, samples) in homes.iter().zip(&mut samples) {
            // `Home::run` polls for the exit, in steps longer than the command takes.
            let (output, took) = timed(|| home.command(&["status"]).output());
            assert!(output.is_ok_and(|output| output.status.success()));
            samples.push(took);
        }
    }
    let [few, many] = samples.map(median);
    report.figure("status after a thousand calls, median", few, "ms");
    report.figure("status after a million calls, median", many, "ms");
    report.at_most("the second against the first", many / few, "times", 2.0);
}

fn after_calls(report: &mut Report, calls: usize) -> Home {
    let home = Home::with(json!({
        "servers": {"fix": {"command": crate::support::FIXTURE}},
        "rate_limit": {"default": "1000000/s"},
    }));
    let mut host = home.start();
    let (rounds, mut early) = (calls / CALLS_AT_ONCE, 0.0);
    for round in 0..rounds {
        if round == rounds / 10 {
            early = memory(host.pid(), "VmRSS");
        }
        for id in [(); CALLS_AT_ONCE].map(|()| host.begin("fix_echo", "{}", Value::Null)) {
            host.reply(id);
        }
    }
    if calls == MANY {
        report.at_most(
            "memory after a million calls, against after a tenth",
            memory(host.pid(), "VmRSS") / early,
            "times",
            1.25,
        );
    }
    host.close();
    let total = &home.run(&["status", "--json"]).json()["total"];
    assert_eq!((&total["calls"], &total["refused"]), (&json!(calls), &json!(0)));
    home
}
