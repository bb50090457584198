//! `start --http`: who may come in, how much they may send, and that clients stay apart.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, answers_anything, each, eventually};

const HELLO: &str = r#"{"jsonrpc":"2.0","id":1,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"test","version":"1"}}}"#;

#[test]
fn a_request_needs_the_token_and_a_local_host_and_origin() {
    let home = Home::new();
    let proxy = home.serve(&[]);
    let bearer = format!("Bearer {}", proxy.token.as_ref().unwrap());
    let longer = format!("{bearer}0");
    let cases = [
        (("x-other", "1"), 200),
        (("origin", "http://localhost:5173"), 200),
        (("authorization", ""), 401),
        (("authorization", &bearer[..bearer.len() - 1]), 401),
        (("authorization", &longer), 401),
        (("host", "other.example"), 403),
        (("host", "localhost.other.example"), 403),
        (("origin", "http://other.example"), 403),
        (("origin", "null"), 403),
    ];
    for (header, status) in cases {
        assert_eq!(proxy.post(&[("authorization", &bearer), header], HELLO).status, status, "{header:?}");
    }
    assert_eq!(proxy.post(&[], HELLO).status, 401);
    assert_eq!(fs::metadata(home.path("state/http-token")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn without_a_token_bad_requests_are_still_refused() {
    let home = Home::with(json!({"limits": {"max_input_bytes": 1000}}));
    let proxy = home.serve(&["--no-auth"]);
    let ping = r#"{"jsonrpc":"2.0","id":1,"method":"ping"}"#;
    let cases = [
        (("origin", "http://other.example"), HELLO, 403),
        (("mcp-session-id", "unknown"), ping, 404),
        (("x-other", "1"), "{", 400),
        // The body never comes, so the answer cannot have waited for it.
        (("content-length", "100000000000"), "", 413),
        (("x-other", "1"), HELLO, 200),
    ];
    for (header, body, status) in cases {
        assert_eq!(proxy.post(&[header], body).status, status, "{header:?} {body}");
    }
}

#[test]
fn clients_share_a_server_and_hear_only_of_their_own_calls() {
    each(["handshake", "stateless"], |server| {
        let home = Home::empty();
        home.configure(json!({"servers": {"fix": home.server("fix", &["--full", "--era", server])}}));
        let proxy = home.serve(&[]);
        let eras = [Era::BOTH, Era::BOTH].concat();
        let mut hosts: Vec<_> = eras.iter().map(|&era| Host::over_http(&proxy, era).greet(json!({}))).collect();
        // Every client uses the same ids and the same progress token, and its own number of steps.
        let begin = |(number, host): (usize, &mut Host)| {
            let sleep = host.begin("fix_sleep", json!({"ms": 200, "steps": number + 1}), json!({"progressToken": 1}));
            let level = json!({"io.modelcontextprotocol/logLevel": "debug"});
            [sleep, host.begin("fix_log", json!({"text": number.to_string()}), level)]
        };
        let ids: Vec<_> = hosts.iter_mut().enumerate().map(begin).collect();
        for (number, (host, [sleep, log])) in hosts.iter_mut().zip(ids).enumerate() {
            assert_eq!([host.reply(sleep).texts(), host.reply(log).texts()], [["awake"], ["logged"]]);
            host.assert_reaches("fix");
            let heard = host.unclaimed.iter().map(|message| &message.json["params"]);
            let (progress, logs): (Vec<_>, Vec<_>) = heard.partition(|params| params["progressToken"] == 1);
            assert_eq!(
                progress.iter().map(|it| &it["total"]).collect::<Vec<_>>(),
                vec![&json!(number + 1); number + 1]
            );
            assert!(logs.iter().all(|log| log["data"] == json!(number.to_string())), "{number} heard {logs:?}");
        }
        assert_eq!(home.pids("fix").len(), 1);
    });
}

#[test]
fn a_question_that_fits_two_clients_calls_reaches_neither() {
    let home = Home::empty();
    home.configure(json!({"servers": {"fix": home.server("fix", &["--full", "--era", "handshake"])}}));
    let proxy = home.serve(&[]);
    let [mut sleeper, mut asker] = [(); 2].map(|()| Host::over_http(&proxy, Era::Handshake).greet(answers_anything()));
    sleeper.begin("fix_sleep", json!({"ms": 600_000}), Value::Null);
    eventually("the call arrives", || home.calls("fix", "sleep") == 1);

    let params = json!({"name": "call_tool", "arguments": {"tool_ref": "fix_test_elicitation"}});
    let answer = asker.converse("tools/call", params, |asked| panic!("it was asked {asked}")).header();
    assert!(answer["user_name"]["action"] == "decline" || answer["user_name"]["error"].is_object(), "{answer}");
    sleeper.assert_reaches("fix");
    assert!(sleeper.unclaimed.is_empty(), "{:?}", sleeper.unclaimed);
}

#[test]
fn each_client_that_used_a_server_learns_once_of_its_death() {
    let home = Home::new();
    let proxy = home.serve(&[]);
    let [mut crasher, mut one, mut other, mut newcomer] =
        [(); 4].map(|()| Host::over_http(&proxy, Era::Handshake).greet(json!({})));
    [&mut crasher, &mut one, &mut other].into_iter().for_each(|host| host.assert_reaches("fix"));
    crasher.call("fix_crash", "{}").refusal("upstream_crashed");
    let is_told = |host: &mut Host| host.call("fix_echo", "{}").line.contains("server_restarted");
    assert_eq!([&mut crasher, &mut one, &mut other, &mut newcomer].map(is_told), [false, true, true, false]);
    assert!(!is_told(&mut one));
}

#[test]
fn past_a_thousand_sessions_the_longest_idle_one_ends() {
    let home = Home::new();
    let proxy = home.serve(&["--no-auth"]);
    let sessions: Vec<_> = (0..1001).map(|_| proxy.post(&[], HELLO).headers["mcp-session-id"].clone()).collect();
    let ping =
        |session: &String| proxy.post(&[("mcp-session-id", session)], r#"{"jsonrpc":"2.0","id":2,"method":"ping"}"#);
    assert_eq!([0, 1, 1000].map(|nth| ping(&sessions[nth]).status), [404, 200, 200]);
}

#[test]
fn a_client_that_vanishes_during_a_question_leaves_its_server_free() {
    let home = Home::empty();
    home.configure(json!({"servers": {"fix": home.server("fix", &["--full", "--era", "handshake"])}}));
    let proxy = home.serve(&["--no-auth"]);
    let hello = HELLO.replace(r#""capabilities":{}"#, r#""capabilities":{"elicitation":{}}"#);
    let session = proxy.post(&[], &hello).headers["mcp-session-id"].clone();
    let params = json!({"name": "call_tool", "arguments": {"tool_ref": "fix_test_elicitation"}});
    let call = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": params});
    // The response begins when the question is put.
    drop(proxy.post(&[("mcp-session-id", &session)], &call.to_string()));
    eventually("the server's question is declined", || {
        home.journal("fix").iter().any(|entry| entry["error"].is_object())
    });
}
