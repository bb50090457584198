//! Processes and ports that a test has started or is about to.

use std::{
    fs,
    net::{SocketAddr, TcpListener},
};

use rustix::process::{Pid, Signal, kill_process, test_kill_process};

fn pid(number: u32) -> Pid {
    Pid::from_raw(number.cast_signed()).unwrap()
}

pub fn kill(process: u32, signal: Signal) {
    kill_process(pid(process), signal).unwrap();
}

/// A zombie counts as gone, since a container may have nothing that reaps orphans.
pub fn is_running(process: u32) -> bool {
    let is_zombie = fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| stat.contains(") Z "));
    !is_zombie && test_kill_process(pid(process)).is_ok()
}

pub fn free_address() -> SocketAddr {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap()
}
