//! Hosts and servers that misbehave: each fault gets its clear error and costs no other call.

use serde_json::{Value, json};

use crate::support::{Era, Home, assert_contains, each};

#[test]
fn a_bad_line_from_the_host_gets_its_error() {
    let home = Home::new();
    let mut host = home.start();
    let deep = "[".repeat(100_000);
    let cases: [(&[u8], i64); 9] = [
        (b"garbled", -32700),
        (br#"{"jsonrpc":"2.0","id":90,"method":"tools/li"#, -32700),
        (b"\xff\xfe{}", -32700),
        (deep.as_bytes(), -32700),
        (b"42", -32600),
        (b"[]", -32600),
        (br#"{"jsonrpc":"2.0","id":{},"method":"ping"}"#, -32600),
        (br#"{"jsonrpc":"2.0","id":91,"method":"no/such"}"#, -32601),
        (br#"{"jsonrpc":"2.0","id":92,"method":"tools/call","params":{}}"#, -32602),
    ];
    for (line, code) in cases {
        host.write_line(line);
        assert_eq!(host.receive(|_| true).error_code(), Some(code), "{:.80}", String::from_utf8_lossy(line));
        host.assert_reaches("fix");
    }
}

#[test]
fn lines_that_ask_for_nothing_get_nothing() {
    let home = Home::new();
    let mut host = home.start();
    for line in ["", " \r", r#"{"jsonrpc":"2.0","method":"no/such"}"#, r#"{"jsonrpc":"2.0","id":77,"result":{}}"#] {
        host.write_line(line);
    }
    host.assert_reaches("fix");
    assert!(host.unclaimed.is_empty(), "{:?}", host.unclaimed);
}

#[test]
fn a_bad_call_to_one_of_our_own_tools_is_refused() {
    let home = Home::new();
    let mut host = home.start();
    let (stored, other) = (host.store(100_000), host.store(100_000));
    let borrowed = host.invoke("read_result", json!({"result_ref": other})).header()["next_cursor"].clone();
    for (tool, arguments, code) in [
        ("find_tool", json!({}), "invalid_input"),
        ("find_tool", json!({"query": 1}), "invalid_input"),
        ("call_tool", json!({"arguments": {}}), "invalid_input"),
        ("call_tool", json!({"tool_ref": "fix_echo", "arguments": [1]}), "invalid_input"),
        ("call_tool", json!({"tool_ref": "fix_echo", "arguments": {}, "text": "astray"}), "invalid_input"),
        ("read_result", json!({}), "invalid_input"),
        ("read_result", json!({"result_ref": "r0"}), "not_found"),
        ("read_result", json!({"result_ref": "../config.yml"}), "not_found"),
        ("read_result", json!({"result_ref": stored, "cursor": "nonsense"}), "invalid_input"),
        ("read_result", json!({"result_ref": stored, "cursor": borrowed}), "invalid_input"),
    ] {
        assert_eq!(host.invoke(tool, &arguments).refusal(code)["upstream_invoked"], false, "{arguments}");
    }
    assert_eq!(host.read_all(&stored).len(), 100_000);
}

#[test]
fn an_unreadable_reply_fails_its_own_call_alone() {
    let home = Home::new();
    let mut host = home.start();
    let pid = host.server_pid("fix");
    let bystander = host.begin("fix_sleep", json!({"ms": 300}), Value::Null);
    for line in [
        r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"te"#,
        r#"{"result":{"content":[],"mean":NaN},"jsonrpc":"2.0","id":$ID}"#,
        r#"{"jsonrpc":"2.0","id":$ID}"#,
        concat!(
            r#"{"jsonrpc":"2.0","id":$ID,"result":NaN}"#,
            "\n",
            r#"{"jsonrpc":"2.0","method":"notifications/message"}"#
        ),
        r#"{"jsonrpc":"2.0","id":$ID,"result":42}"#,
        r#"{"jsonrpc":"2.0","id":$ID,"error":"no"}"#,
    ] {
        assert_eq!(host.call_answered_by(line).refusal("unsupported_format")["upstream_invoked"], true, "{line}");
    }
    assert_eq!(host.call_for_result(r#"{"content":[{"type":"text","text":"a$FFb"}]}"#).texts(), ["a\u{fffd}b"]);
    assert_eq!(host.reply(bystander).texts(), ["awake"]);
    assert_eq!(host.server_pid("fix"), pid);
}

#[test]
fn a_stray_print_that_has_an_id_fails_no_call() {
    let home = Home::new();
    let mut host = home.start();
    host.assert_reaches("fix");
    let slow = host.begin("fix_sleep", json!({"ms": 900}), Value::Null);
    let prints: String = (0..20).map(|id| format!("fetched user {{\"id\": {id}, \"name\": \"x\"}}\n")).collect();
    host.call_answered_by(&(prints + r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[]}}"#));
    assert_eq!(host.reply(slow).texts(), ["awake"]);
}

#[test]
fn a_quirky_server_works_with_all_of_its_tools() {
    let quirks = [
        "banner",
        "paged-list",
        "repeating-cursor",
        "odd-tools",
        "floods-stderr",
        "dies-on-discover",
        "silent-on-discover",
    ];
    let expected = Home::new().start_in("native", Era::Handshake).tool_names();
    each(quirks, |quirk| {
        let home = Home::empty();
        home.configure(json!({"servers": {"fix": home.server("fix", &["--era", "handshake", "--quirk", quirk])}}));
        let mut host = home.start();
        assert_eq!(host.call("fix_echo", "{}").texts(), ["{}"]);
        host.close();

        let mut host = home.start_in("native", Era::Handshake);
        let mut names = host.tool_names();
        let is_accepted =
            |name: &String| name.len() <= 46 && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        assert!(names.iter().all(is_accepted), "{names:?}");
        assert!(host.tools().iter().all(|tool| tool["inputSchema"]["type"] == "object"));
        names.retain(|name| expected.contains(name));
        assert_eq!(names, expected);
    });
}

#[test]
fn a_server_that_cannot_start_says_why_and_spares_the_others() {
    let home = Home::empty();
    home.configure(json!({"servers": {
        "fix": home.server("fix", &[]),
        "missing": {"command": home.path("no-such-program")},
        "dying": home.server_with("dying", &["--quirk", "dies-at-start"], json!({"env": {"FIXTURE_TOKEN": "hunter2hunter2"}})),
        "hung": home.server_with("hung", &["--quirk", "hangs"], json!({"startup_timeout": "300ms"})),
        "unset": home.server_with("unset", &[], json!({"env": {"A": "${NEVER_SET}"}})),
    }}));
    let mut host = home.start();
    for (server, cause) in
        [("missing", "no-such-program"), ("dying", "cannot log in"), ("hung", "hung"), ("unset", "NEVER_SET")]
    {
        let reply = host.call(&format!("{server}_echo"), "{}");
        assert_eq!(reply.refusal("upstream_unavailable")["upstream_invoked"], false);
        assert_contains(&reply.line, cause);
        assert!(!(reply.line + &host.stderr()).contains("hunter2"), "{server} leaks its secret");
        host.assert_reaches("fix");
    }
    let found = host.invoke("find_tool", json!({"query": "echo"}));
    assert_eq!(found.header()["matches"][0]["tool_ref"], "fix_echo");
    assert_contains(&found.line, "missing");
}

#[test]
fn a_server_that_is_still_starting_holds_up_no_call_to_another() {
    let home = Home::empty();
    home.configure(
        json!({"servers": {"fix": home.server("fix", &[]), "hung": home.server("hung", &["--quirk", "hangs"])}}),
    );
    let mut host = home.start();
    host.begin("hung_echo", "{}", Value::Null);
    host.assert_reaches("fix");
    assert!(host.unclaimed.is_empty(), "{:?}", host.unclaimed);
}
