//! The end of a proxy: what it still answers, and that it leaves no process behind.

use std::fs::File;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Era, FIXTURE, Home, Host, Reply, Run, each, eventually, is_running, kill};

const REQUESTS: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"sh","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":2,"method":"tools/call","params":{"name":"call_tool","arguments":{"tool_ref":"fix_echo"}}}"#;

#[test]
fn no_server_outlives_the_proxy_however_it_ends() {
    each([None, Some(Signal::TERM), Some(Signal::INT), Some(Signal::KILL)], |signal| {
        let home = Home::empty();
        // As with npx, the server is a grandchild. The `exit` keeps the shell from becoming it.
        let wrapped = json!({"command": "sh", "args": ["-c", r#""$0" --quirk stubborn; exit"#, FIXTURE]});
        home.configure(json!({"servers": {
            "fix": home.server("fix", &[]),
            "stubborn": home.server("stubborn", &["--quirk", "stubborn"]),
            "wrapped": wrapped,
        }}));
        let mut host = home.start();
        let servers = ["fix", "stubborn", "wrapped"].map(|server| host.server_pid(server));
        host.begin("stubborn_sleep", json!({"ms": 600_000}), Value::Null);
        match signal {
            Some(signal) => kill(host.pid(), signal),
            None => host.close_stdin(),
        }
        assert!(host.wait().success() || signal.is_some());
        eventually("the servers are gone", || !servers.into_iter().any(is_running));
    });
}

#[test]
fn lines_piped_in_are_answered_after_eof() {
    let home = Home::new();
    let mut host = Host::launch(&mut home.command(&["start"]), Era::Handshake);
    host.write_line(REQUESTS);
    host.close_stdin();
    assert_eq!(host.reply(1).result()["protocolVersion"], "2025-06-18");
    assert_eq!(host.reply(2).texts(), ["{}"]);
    host.close();
}

#[test]
fn stdin_and_stdout_may_be_files_and_the_last_line_needs_no_break() {
    let home = Home::new();
    let requests = File::open(home.write("requests", REQUESTS)).unwrap();
    let output = Run::of(home.command(&["start"]).stdin(requests)).output();
    let mut replies: Vec<_> = output.lines().map(|line| Reply::parse(line.into())).collect();
    replies.sort_by_key(|reply| reply.json["id"].as_u64());
    assert_eq!(replies.len(), 2, "{output}");
    assert_eq!(replies[1].texts(), ["{}"]);
}
