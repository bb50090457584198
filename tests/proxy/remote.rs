//! Remote servers that fail.

use serde_json::{Value, json};

use crate::support::{Home, Host, Listening, assert_contains, each, eventually};

/// A host before a remote server `far` with these flags, and a local one, `fix`.
fn before_remote(home: &Home, flags: &[&str]) -> (Host, Listening) {
    let server = home.remote("far", &[&["--http"], flags].concat());
    let entry = json!({"url": server.url, "headers": {"Authorization": "Bearer hush-hush", "X-Api-Key": "hush-hush"}});
    home.configure(json!({"servers": {"far": entry, "fix": home.server("fix", &[])}}));
    (home.start(), server)
}

/// How often a call was posted, whether or not the server took it.
fn posted_calls(home: &Home) -> usize {
    home.journal("far").iter().filter(|entry| entry["for"] == "tools/call").count()
}

#[track_caller]
fn assert_refused(host: &mut Host, status: &str) {
    let reply = host.call("far_echo", "{}");
    let refusal = reply.refusal(reply.header()["error"].as_str().unwrap_or_default());
    assert_contains(refusal["message"].as_str().unwrap(), "far");
    assert_contains(&reply.line, status);
    assert!(!reply.line.contains("hush-hush"), "{reply:?}");
}

const FAULTS: [(&str, &str); 6] = [
    ("html", "text/html"),
    ("wrong-type", "application/octet-stream"),
    ("cut-stream", ""),
    ("unauthorized", "401"),
    ("busy", "429"),
    ("broken", "502"),
];

#[test]
fn a_failed_call_is_refused_by_name_and_status_and_is_not_sent_again() {
    let cases = ["handshake", "stateless"].map(|era| FAULTS.map(|(fault, status)| (era, fault, status)));
    each(cases.concat(), |(era, fault, status)| {
        let home = Home::empty();
        let (mut host, _server) = before_remote(&home, &["--era", era, "--fault", fault, "--fault-on", "tools/call"]);
        assert_refused(&mut host, status);
        assert_eq!(posted_calls(&home), 1);
        eventually("it works again", || host.call("far_echo", "{}").texts()[0] == "{}");
        assert_eq!(home.calls("far", "echo"), 1);
    });
}

#[test]
fn a_server_that_always_fails_is_refused_and_holds_up_no_other() {
    each(FAULTS, |(fault, status)| {
        let home = Home::empty();
        let (mut host, _server) = before_remote(&home, &["--fault", fault]);
        assert_refused(&mut host, status);
        host.assert_reaches("fix");
    });
}

#[test]
fn a_forgotten_session_is_replaced_and_no_call_runs_twice() {
    let home = Home::empty();
    let flags = ["--era", "handshake", "--fault", "forgets-session", "--fault-on", "tools/call"];
    let (mut host, _server) = before_remote(&home, &flags);
    let worked = host.call("far_echo", "{}").result()["isError"] != true;
    host.assert_reaches("far");
    assert_eq!(home.calls("far", "echo"), 1 + usize::from(worked));
    assert_eq!(home.received("far", "initialize").len(), 2);
}

#[test]
fn headers_reach_their_server_and_never_follow_a_redirect_to_another_origin() {
    let home = Home::empty();
    let other = home.remote("other", &["--http"]);
    let (mut host, _server) = before_remote(&home, &["--fault", "redirects", "--redirect-to", &other.url]);
    host.call("far_echo", "{}");
    let has_secret = |entry: &Value| entry.to_string().contains("hush-hush");
    assert!(home.journal("far").iter().any(has_secret));
    assert!(!home.journal("other").iter().any(has_secret));
}

#[test]
fn a_tools_error_that_speaks_of_a_session_is_not_sent_again() {
    let home = Home::empty();
    let flags = ["--era", "handshake", "--fault", "tool-error", "--fault-on", "tools/call"];
    let (mut host, _server) = before_remote(&home, &flags);
    assert_contains(&host.call("far_echo", "{}").line, "browser's session expired");
    assert_eq!(posted_calls(&home), 1);
    host.assert_reaches("far");
}
