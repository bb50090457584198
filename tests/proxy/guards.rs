//! The checks on a call: allow and deny, the tool's schema, the rate and the limits.

use serde_json::{Value, json};

use crate::support::{Era, Home, assert_contains, each};

#[test]
fn a_tool_that_the_rules_exclude_does_not_exist() {
    let cases: [(Value, &[&str]); 7] = [
        (json!({}), &["deleteNote", "echo", "write_note"]),
        (json!({"allow": []}), &[]),
        (json!({"allow": ["fix_e*"]}), &["echo"]),
        (json!({"allow": ["echo"]}), &[]),
        (json!({"deny": ["echo"]}), &["deleteNote", "write_note"]),
        (json!({"deny": ["*_delete_*"]}), &["echo", "write_note"]),
        (json!({"allow": ["fix_echo", "fix_write_note"], "deny": ["FIX_WRITE*"]}), &["echo"]),
    ];
    each(cases, |(rules, allowed)| {
        let home = Home::with(json!({"tools": rules}));
        let listed = home.start_in("native", Era::Handshake).tool_names();
        let mut host = home.start();
        for tool in ["deleteNote", "echo", "write_note"] {
            let (tool_ref, exists) = (format!("fix_{tool}"), allowed.contains(&tool));
            assert_eq!(listed.contains(&tool.into()), exists, "{tool}");
            let found = host.invoke("find_tool", json!({"query": tool})).header();
            assert_eq!(found.to_string().contains(&tool_ref), exists, "{found}");
            let reply = host.call(&tool_ref, json!({"title": "x"}));
            assert_eq!(home.calls("fix", tool), usize::from(exists), "{reply:?}");
            if !exists {
                assert!(!reply.refusal("not_found")["candidates"].to_string().contains(&tool_ref), "{reply:?}");
            }
        }
    });
}

#[test]
fn arguments_that_break_the_schema_never_reach_the_server() {
    let home = Home::new();
    let mut host = home.start();
    for (tool, arguments, code, cause) in [
        ("write_note", r#"{"body":"hunter2"}"#, "validation_failed", "title"),
        ("echo", r#"{"count":"hunter2"}"#, "validation_failed", "count"),
        ("echo", r#"{"count":"5"}"#, "validation_failed", "count"),
        ("echo", r#"{"options":"{hunter2"}"#, "validation_failed", "options"),
        ("echo", r#"{"options":"[\"hunter2\"]"}"#, "validation_failed", "options"),
        ("echo", r#"{"count":"hunter2","count":1}"#, "invalid_input", ""),
        ("echo", r#"{"options":{"a":"hunter2","\u0061":1}}"#, "invalid_input", ""),
    ] {
        let reply = host.call(&format!("fix_{tool}"), arguments);
        assert_eq!(reply.refusal(code)["upstream_invoked"], false);
        assert_contains(&reply.line, cause);
        assert!(!reply.line.contains("hunter2"), "a value is repeated in {reply:?}");
        assert_eq!(home.calls("fix", tool), 0);
    }
}

#[test]
fn json_in_a_string_is_decoded_only_where_the_schema_wants_it() {
    let home = Home::new();
    let mut host = home.start();
    for (sent, received) in [
        (r#"{"options":"{\"n\":12345678901234567890123}"}"#, r#"{"options":{"n":12345678901234567890123}}"#),
        (r#"{"items":"[1.10]","text":"[2]","x":1.10}"#, r#"{"items":[1.10],"text":"[2]","x":1.10}"#),
        (r#""{\"count\":1}""#, r#"{"count":1}"#),
        (r#"{"text":"{\"a\":1}"}"#, r#"{"text":"{\"a\":1}"}"#),
    ] {
        assert_eq!(host.call("fix_echo", sent).texts(), [received]);
    }
}

#[test]
fn sloppy_schemas_are_enforced_as_they_were_meant() {
    let cases = [
        (json!({"type": "array", "items": [{"type": "string"}]}), json!(["a", 1]), json!([1])),
        (json!({"type": "number", "minimum": 0, "exclusiveMinimum": true}), json!(1), json!(0)),
        (json!({"type": "string", "nullable": true}), json!(null), json!(1)),
        (json!({"type": "string", "pattern": "(", "maxLength": 2}), json!("ab"), json!("abc")),
        (json!({"type": "string", "format": "email"}), json!("no address"), json!(1)),
    ];
    each(cases, |(schema, good, bad)| {
        let home = Home::empty();
        let tools = json!([{"name": "take", "inputSchema": {"type": "object", "properties": {"value": schema}}}]);
        home.configure(json!({"servers": {"fix": home.server_of("fix", &tools)}}));
        let mut host = home.start();
        assert_eq!(host.call("fix_take", json!({"value": good})).header(), json!({"value": good}));
        host.call("fix_take", json!({"value": bad})).refusal("validation_failed");
    });
}

#[test]
fn each_client_has_a_bucket_for_each_tool() {
    let home = Home::with(json!({"rate_limit": {"default": "2/h"}}));
    let mut host = home.start();
    host.assert_reaches("fix");
    host.assert_reaches("fix");
    for name in ["fix_echo", "echo"] {
        let refusal = host.call(name, "{}").refusal("rate_limited");
        assert!(refusal["retry_after_s"].as_f64().unwrap() > 0.0, "{refusal}");
    }
    assert_eq!(home.calls("fix", "echo"), 2);
    assert!(home.pids("fix").contains(&host.server_pid("fix")));
    home.start().assert_reaches("fix");
}

#[test]
fn a_call_over_a_limit_is_refused_and_the_next_is_not() {
    let home =
        Home::with(json!({"limits": {"max_input_bytes": 1000, "max_output_bytes": "100KB", "max_in_flight": 2}}));
    let mut host = home.start();
    for bytes in [2_000, 6_000_000] {
        host.call("fix_echo", json!({"text": "x".repeat(bytes)})).refusal("input_too_large");
    }
    for bytes in [101_000, 2_000_000] {
        assert_eq!(
            host.call("fix_text", json!({"bytes": bytes})).refusal("output_too_large")["upstream_invoked"],
            true
        );
    }
    host.assert_reaches("fix");
    for _ in 0..2 {
        host.begin("fix_sleep", json!({"ms": 600_000}), Value::Null);
    }
    host.call("fix_echo", "{}").refusal("rate_limited");
}
