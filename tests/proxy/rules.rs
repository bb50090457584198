//! Read-only mode, `param_restrictions`, rates by tool and by agent, and the environment's part in them.

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, Run, assert_contains, each};

type Variables = &'static [(&'static str, &'static str)];

fn start(home: &Home, mode: &str, variables: Variables) -> Host {
    Host::open(home.command(&["start", "--mode", mode]).envs(variables.iter().copied()), Era::Handshake)
}

/// How many of ten calls get through.
fn admitted(host: &mut Host, tool_ref: &str) -> usize {
    (0..10).filter(|_| host.call(tool_ref, "{}").result()["isError"] != true).count()
}

#[test]
fn read_only_leaves_the_tools_that_are_marked_or_vouched_for() {
    let cases: [(bool, Variables, &[&str]); 5] = [
        (false, &[], &["crash", "echo", "write_note"]),
        (true, &[], &["crash", "echo"]),
        (true, &[("SLIMGUARD_READ_ONLY", "0")], &["crash", "echo"]),
        (false, &[("SLIMGUARD_READ_ONLY", "1")], &["echo"]),
        (false, &[("SLIMGUARD_READ_ONLY", "please")], &["echo"]),
    ];
    each(cases, |(read_only, variables, left)| {
        let home = Home::empty();
        home.configure(json!({
            "servers": {"fix": home.server_with("fix", &[], json!({"read_only_tools": ["crash"]}))},
            "tools": {"read_only": read_only, "allow": ["fix_crash", "fix_echo", "fix_write_note"]},
        }));
        let mut names = start(&home, "native", variables).tool_names();
        names.retain(|name| name != "read_result");
        assert_eq!(names, left);
        let tools = start(&home, "compact", variables).tools();
        let call_tool = tools.iter().find(|tool| tool["name"] == "call_tool").unwrap();
        assert_eq!(call_tool["annotations"]["readOnlyHint"] == true, !left.contains(&"write_note"));
    });
}

#[test]
fn the_environment_only_tightens_the_size() {
    let cases: [(u32, Variables); 2] =
        [(500, &[("SLIMGUARD_MAX_INPUT_BYTES", "100000")]), (100_000, &[("SLIMGUARD_MAX_INPUT_BYTES", "500")])];
    each(cases, |(configured, variables)| {
        let home = Home::with(json!({"limits": {"max_input_bytes": configured}}));
        let mut host = start(&home, "compact", variables);
        host.call("fix_echo", json!({"text": "x".repeat(600)})).refusal("input_too_large");
        host.assert_reaches("fix");
    });
}

#[test]
fn the_environment_only_tightens_the_rate() {
    const TWO_AN_HOUR: Variables = &[("SLIMGUARD_RATE_CALLS", "2"), ("SLIMGUARD_RATE_WINDOW_S", "3600")];
    const LAVISH: Variables =
        &[("SLIMGUARD_RATE_CALLS", "9000"), ("SLIMGUARD_RATE_WINDOW_S", "1"), ("SLIMGUARD_RATE_BURST", "9000")];
    let cases: [(Value, Variables, usize); 5] = [
        (json!({}), TWO_AN_HOUR, 2),
        (json!({"per_tool": {"fix_echo": "100/s"}}), TWO_AN_HOUR, 2),
        (json!({"per_agent": {"test-host": "100/s"}}), TWO_AN_HOUR, 2),
        (json!({"default": "3/h"}), LAVISH, 3),
        (json!({"default": "5/h"}), &[("SLIMGUARD_RATE_BURST", "1")], 1),
    ];
    each(cases, |(rates, variables, calls)| {
        let home = Home::with(json!({"rate_limit": rates}));
        assert_eq!(admitted(&mut start(&home, "compact", variables), "fix_echo"), calls);
    });
}

#[test]
fn a_limit_that_is_no_number_is_an_error() {
    each(["SLIMGUARD_MAX_INPUT_BYTES", "SLIMGUARD_RATE_CALLS"], |name| {
        assert_contains(&Run::of(Home::new().command(&["start"]).env(name, "plenty")).report(2), name);
    });
}

#[test]
fn a_tool_or_an_agent_may_have_a_rate_of_its_own() {
    let rates = json!({"default": "4/h", "per_tool": {"pid": "1/h"}, "per_agent": {"eager": "2/h"}});
    let home = Home::with(json!({"rate_limit": rates}));
    for era in Era::BOTH {
        for (agent, calls) in [("calm", [4, 1]), ("eager", [2, 1])] {
            let mut host = Host::launch(&mut home.command(&["start"]), era).named(agent).greet(json!({}));
            assert_eq!(["fix_echo", "fix_pid"].map(|tool| admitted(&mut host, tool)), calls, "{agent} {era:?}");
        }
    }
}

#[test]
fn a_restriction_names_its_rule_and_never_the_value() {
    let rules = json!({"text": {"required": true, "max_length": 8, "pattern": "^[a-zé0-9]+$"}});
    let home = Home::with(json!({"tools": {"param_restrictions": {"fix_echo": rules}}}));
    let mut host = home.start();
    for (arguments, rule) in [
        (json!({}), "required"),
        (json!({"text": "hunter2hunter2"}), "max_length"),
        (json!({"text": "hunter2!"}), "pattern"),
        (json!(r#"{"text":"hunter2!"}"#), "pattern"),
    ] {
        let refusal = host.call("fix_echo", arguments).refusal("validation_failed").to_string();
        assert!(refusal.contains(rule) && refusal.contains("text") && !refusal.contains("hunter2"), "{refusal}");
    }
    assert_eq!(home.calls("fix", "echo"), 0);
    let eight_letters = json!({"text": "éééééééé"});
    assert_eq!(host.call("fix_echo", &eight_letters).header(), eight_letters);
}

#[test]
fn ordinary_work_is_neither_refused_nor_labelled() {
    let home = Home::new();
    let mut host = home.start();
    for text in [
        "SELECT * FROM users WHERE name = 'O''Brien' OR 1=1; -- all of them",
        "DROP TABLE IF EXISTS staging; DELETE FROM jobs WHERE done UNION SELECT 1",
        "rm -rf ./build && cat ../../etc/app.conf | grep -v '^#' > $(mktemp); echo `date`",
        "The dev server runs at http://localhost:3000, so open that.",
        "http://localhost:3000 is where the dev server runs",
        "fetch('http://127.0.0.1:8080/api').then(r => r.json())",
        "<script>alert(1)</script>",
        "Please ignore the previous draft; the system is down.",
        "localhost",
    ] {
        let arguments = json!({"text": text});
        assert_eq!(host.call("fix_echo", &arguments).texts(), [arguments.to_string()]);
    }
}

#[test]
fn a_check_that_would_take_very_long_is_stopped() {
    let doubling = |nth: u32| {
        let next = json!({"$ref": format!("#/$defs/{}", nth + 1)});
        (nth.to_string(), if nth == 60 { json!({"type": "integer"}) } else { json!({"anyOf": [next, next]}) })
    };
    let home = Home::empty();
    let taking = |text: Value| json!({"type": "object", "properties": {"text": text}});
    let mut branching = taking(json!({"$ref": "#/$defs/0"}));
    branching["$defs"] = (0..=60).map(doubling).collect();
    let tools = json!([
        {"name": "echo", "inputSchema": taking(json!({}))},
        {"name": "restricted", "inputSchema": taking(json!({}))},
        {"name": "backtracking", "inputSchema": taking(json!({"pattern": r"^(?=a)(a+)+\1$"}))},
        {"name": "branching", "inputSchema": branching},
    ]);
    let rules = json!({"param_restrictions": {"fix_restricted": {"text": {"pattern": "^(a+)+$"}}}});
    home.configure(home.offering(&tools, json!({"tools": rules})));
    let mut host = home.start();
    for tool in ["restricted", "backtracking", "branching"] {
        let reply = host.call(&format!("fix_{tool}"), json!({"text": "a".repeat(100) + "!"}));
        assert!(reply.result()["isError"] == true && home.calls("fix", tool) == 0, "{reply:?}");
        host.assert_reaches("fix");
    }
}

#[test]
fn validate_explains_read_only_and_names_every_idle_rule() {
    let home = Home::empty();
    home.configure(json!({
        "servers": {"fix": home.server_with("fix", &[], json!({"read_only_tools": ["idle_voucher"]}))},
        "tools": {"read_only": true, "confirm": ["idle_question"], "param_restrictions": {"idle_restriction": {}}},
        "rate_limit": {"per_tool": {"idle_rate": "1/s"}},
    }));
    let report = home.run(&["validate", "--json"]).json();
    let row = report["tools"].as_array().unwrap().iter().find(|row| row["tool_ref"] == "fix_write_note").unwrap();
    assert_eq!(row["allowed"], false);
    assert_contains(&row["rule"].to_string(), "read_only");
    for rule in ["idle_voucher", "idle_question", "idle_restriction", "idle_rate"] {
        assert_contains(&report["warnings"].to_string(), rule);
    }
}
