//! The audit log: what a line holds, that none is lost, and `log`.

use std::{
    fs::{self, File},
    os::unix::fs::PermissionsExt,
};

use rustix::process::Signal;
use serde_json::{Value, json};
use slimguard::digest::sha256;

use crate::support::{Era, Home, Host, assert_contains, each, eventually, kill};

fn parse(text: &str) -> Vec<Value> {
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn read(home: &Home, name: &str) -> String {
    fs::read_to_string(home.path(name)).unwrap_or_default()
}

fn calls(lines: Vec<Value>) -> Vec<Value> {
    lines.into_iter().filter(|line| line["method"] == "tools/call").collect()
}

fn logged_calls(home: &Home) -> Vec<Value> {
    calls(serde_json::from_value(home.run(&["log", "--json", "--limit", "10000"]).json()).unwrap())
}

fn numbered(number: usize) -> String {
    format!(r#"{{"text":"{number}"}}"#)
}

fn call_once(mut host: Host) {
    host.assert_reaches("fix");
    host.close();
}

#[test]
fn a_line_holds_a_hash_and_sizes_but_no_content() {
    let home = Home::new();
    let mut host = home.start();
    let arguments = r#"{ "text" : "between us" }"#;
    host.call("fix_echo", arguments);
    host.call("fix_unheard_of", "{}").refusal("not_found");
    let result_ref = host.store(100_000);
    host.invoke("read_result", json!({"result_ref": result_ref}));
    host.close();

    let text = read(&home, "state/audit.log");
    assert!(["between us", "unheard_of", &result_ref].iter().all(|part| !text.contains(part)), "{text}");
    let [echo, missing, stored, page] = <[Value; 4]>::try_from(calls(parse(&text))).unwrap();
    assert_eq!([&echo["server"], &echo["tool"], &echo["outcome"]], ["fix", "echo", "ok"]);
    assert_eq!((&echo["args_sha256"], &echo["args_bytes"]), (&json!(sha256(arguments)), &json!(arguments.len())));
    assert!(humantime::parse_rfc3339(echo["time"].as_str().unwrap()).is_ok() && echo["duration_ms"].is_f64());
    assert_eq!([&missing["outcome"], &page["tool"]], ["not_found", "read_result"]);
    assert!(stored["result_bytes"].as_u64() > stored["delivered_bytes"].as_u64());
    assert_eq!(fs::metadata(home.path("state/audit.log")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn names_that_a_client_chooses_are_masked_escaped_and_cut() {
    let home = Home::new();
    let name = format!("\u{1b}[2J\u{202e}not-for-logs{}", "é".repeat(5000));
    let mut command = home.command(&["start"]);
    let mut host = Host::launch(command.env("MY_TOKEN", "not-for-logs"), Era::Handshake).named(&name).greet(json!({}));
    host.request(&"m".repeat(5000), "{}");
    host.close();
    let line = parse(&read(&home, "state/audit.log")).pop().unwrap();
    let client = line["client"].as_str().unwrap();
    assert!(client.starts_with(r"\u{1b}[2J\u{202e}***é") && client.len() <= 200, "{client}");
    assert_eq!(line["method"], "m".repeat(200));
}

#[test]
fn an_exit_logs_the_requests_that_it_cuts_short() {
    each(
        [(None, false), (Some(Signal::TERM), false), (Some(Signal::INT), false), (Some(Signal::TERM), true)],
        |(signal, http)| {
            let home = Home::new();
            let proxy = http.then(|| home.serve(&[]));
            let over_http = |proxy| Host::over_http(proxy, Era::Stateless).greet(json!({}));
            let mut host = proxy.as_ref().map_or_else(|| home.start(), over_http);
            host.begin("fix_sleep", json!({"ms": 600_000}), Value::Null);
            eventually("the call is under way", || home.calls("fix", "sleep") == 1);
            host.assert_reaches("fix");
            let pid = proxy.as_ref().map_or_else(|| host.pid(), |proxy| proxy.pid());
            match signal {
                Some(signal) => kill(pid, signal),
                None => host.close_stdin(),
            }
            eventually("the proxy exits", || !crate::support::is_running(pid));
            let outcomes: Vec<_> =
                logged_calls(&home).iter().map(|line| json!([line["tool"], line["outcome"]])).collect();
            assert_eq!(outcomes, [json!(["echo", "ok"]), json!(["sleep", "cancelled"])]);
        },
    );
}

#[test]
fn processes_that_share_a_rotating_log_lose_no_line() {
    each([(false, "state/audit.log.2"), (true, "state/audit.log.2.gz")], |(compress, rotated)| {
        let home = Home::with(json!({"audit": {"maxSize": 2000, "maxFiles": 500, "compress": compress}}));
        each(0..4, |process| {
            let mut host = home.start();
            (0..40).for_each(|call| drop(host.call("fix_echo", numbered(process * 40 + call))));
            host.close();
        });
        let mut logged: Vec<_> = logged_calls(&home).iter().map(|line| line["args_sha256"].to_string()).collect();
        let mut sent: Vec<_> = (0..160).map(|number| json!(sha256(numbered(number))).to_string()).collect();
        logged.sort();
        sent.sort();
        assert_eq!(logged, sent);
        let file = fs::metadata(home.path(rotated)).unwrap();
        assert!(file.len() <= 2000 && file.permissions().mode() & 0o777 == 0o600, "{file:?}");
    });
}

#[test]
fn only_the_newest_files_are_kept_and_the_second_place_keeps_all() {
    let home = Home::with(json!({"audit": {"filePath": "logs/a.log", "maxSize": 1, "maxFiles": 2}}));
    let mut host = Host::open(home.command(&["start"]).env("SLIMGUARD_AUDIT_PATH", "second.log"), Era::Handshake);
    (0..8).for_each(|number| drop(host.call("fix_echo", numbered(number))));
    host.close();
    let kept: Vec<_> = logged_calls(&home).iter().map(|line| line["args_sha256"].clone()).collect();
    assert_eq!(kept, [5, 6, 7].map(|number| sha256(numbered(number))));
    assert_eq!(fs::read_dir(home.path("state/logs")).unwrap().count(), 3);
    assert_eq!(calls(parse(&read(&home, "second.log"))).len(), 8);
    let latest = home.run(&["log", "--limit", "2"]).output();
    assert_eq!((latest.lines().count(), latest.matches("fix_echo").count()), (2, 2));
}

#[test]
fn each_output_and_the_second_place_get_a_line_once() {
    let cases = [
        ("file", "second.log", [1, 0, 1]),
        ("file", "state/audit.log", [1, 0, 1]),
        ("stderr", "second.log", [0, 1, 1]),
        ("stdout", "second.log", [0, 1, 1]),
        ("off", "second.log", [0, 0, 1]),
    ];
    each(cases, |(output, second, expected)| {
        let home = Home::with(json!({"audit": {"output": output}}));
        let mut host = Host::open(home.command(&["start"]).env("SLIMGUARD_AUDIT_PATH", second), Era::Handshake);
        host.assert_reaches("fix");
        host.close_stdin();
        host.wait();
        let places = [read(&home, "state/audit.log"), host.stderr(), read(&home, second)];
        assert_eq!(places.map(|text| text.matches(r#""method":"tools/call""#).count()), expected);
    });
}

#[test]
fn a_log_that_cannot_be_written_fails_no_call_and_is_told_once() {
    each(["notes.txt", "notes.txt/audit.log", "."], |path| {
        let home = Home::with(json!({"audit": {"filePath": path, "maxSize": 1, "maxFiles": 0}}));
        home.write("state/notes.txt", "mine\n");
        let mut host = home.start();
        eventually("the failure is told", || host.stderr().contains("the audit log"));
        host.assert_reaches("fix");
        host.close_stdin();
        assert!(host.wait().success());
        assert_eq!(host.stderr().matches("the audit log").count(), 1);
        assert_eq!(read(&home, "state/notes.txt"), "mine\n");
    });
}

#[test]
fn a_line_that_was_cut_short_does_not_spoil_the_next() {
    let home = Home::new();
    home.write("state/audit.log", r#"{"time":"20"#);
    call_once(home.start());
    let lines = home.run(&["log", "--json"]).json();
    assert_eq!([&lines[0]["method"], &lines[1]["method"]], ["initialize", "tools/call"]);
}

#[test]
fn log_needs_no_config_and_creates_nothing() {
    let home = Home::empty();
    assert_contains(&home.run(&["log"]).output(), "No requests");
    assert_eq!(home.run(&["log", "--json"]).json(), json!([]));
    assert!(!home.path("state").exists());
}

#[test]
fn tail_follows_across_rotation() {
    each([false, true], |compress| {
        let home = Home::with(json!({"audit": {"maxSize": 700, "compress": compress}}));
        let mut command = home.command(&["log", "--tail", "--json"]);
        let tail = command.stdout(File::create(home.path("followed")).unwrap()).spawn().unwrap();
        let _tail = scopeguard::guard(tail, |mut tail| drop(tail.kill().and_then(|()| tail.wait())));
        let mut host = home.start();
        for number in 0..7 {
            host.call("fix_echo", numbered(number));
            eventually("the call is printed", || read(&home, "followed").contains(&sha256(numbered(number))));
        }
        assert_eq!(read(&home, "followed").matches("tools/call").count(), 7);
    });
}
