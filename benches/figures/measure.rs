//! Taking figures, and setting them against their targets.

use std::{fmt::Display, fs, process::ExitCode, time::Instant};

pub const MB: f64 = 1e6;

#[derive(Default)]
pub struct Report {
    missed: bool,
}

impl Report {
    pub fn figure(&self, name: &str, value: f64, unit: &str) {
        println!("  {name:<52}{value:>10.2} {unit}");
    }

    pub fn at_most(&mut self, name: &str, value: f64, unit: &str, target: f64) {
        let met = value <= target;
        self.missed |= !met;
        self.figure(name, value, &format!("{unit:<6} at most {target}: {}", if met { "met" } else { "MISSED" }));
    }

    pub fn exit_code(&self) -> ExitCode {
        if self.missed { ExitCode::FAILURE } else { ExitCode::SUCCESS }
    }
}

/// A job's value, and the milliseconds that it took.
pub fn timed<T>(job: impl FnOnce() -> T) -> (T, f64) {
    let start = Instant::now();
    (job(), start.elapsed().as_secs_f64() * 1e3)
}

pub fn median(mut samples: Vec<f64>) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[samples.len() / 2]
}

/// A process's memory in megabytes: `VmRSS` for now, `VmHWM` for its peak.
pub fn memory(process: u32, field: &str) -> f64 {
    proc_number(process, "status", field) * 1024.0 / MB
}

/// The CPU time of a process's living threads.
pub fn cpu_ms(process: u32) -> f64 {
    let threads = fs::read_dir(format!("/proc/{process}/task")).expect("this is Linux").flatten();
    let nanoseconds = |thread: fs::DirEntry| {
        fs::read_to_string(thread.path().join("schedstat")).ok()?.split(' ').next()?.parse::<f64>().ok()
    };
    threads.filter_map(nanoseconds).sum::<f64>() / 1e6
}

/// The bytes that this process, and the children that it has waited for, have read.
pub fn bytes_read() -> f64 {
    proc_number("self", "io", "rchar")
}

fn proc_number(process: impl Display, file: &str, field: &str) -> f64 {
    let text = fs::read_to_string(format!("/proc/{process}/{file}")).expect("this is Linux");
    let value = text.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')?.split_whitespace().next());
    value.and_then(|value| value.parse().ok()).expect("the kernel reports this field")
}
