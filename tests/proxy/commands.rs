//! `validate`, `demo`, and the command line's own manners.

use std::fs;

use serde_json::json;

use crate::support::{Era, Home, Run, assert_contains};

#[test]
fn validate_shows_the_rule_for_each_tool_and_rules_that_match_none() {
    let home = Home::with(json!({"tools": {"deny": ["*_delete_*", "fix_tpyo"]}}));
    let mut host = home.start_in("native", Era::Handshake);
    host.tools();
    host.close();
    let report = home.run(&["validate"]).report(0);
    assert_contains(report.lines().find(|line| line.contains("fix_deleteNote")).unwrap_or(&report), "*_delete_*");
    assert_contains(&report, "fix_echo");
    assert_contains(&report, "fix_tpyo");
    assert_contains(&home.run(&["validate", "--json"]).json().to_string(), "fix_deleteNote");
}

#[test]
fn demo_needs_only_the_binary_and_leaves_no_state() {
    let home = Home::empty();
    let shown = Run::of(home.command(&["demo"]).env("PATH", "")).output();
    for part in ["find_tool", "read_result", "upstream_crashed", "tokens"] {
        assert_contains(&shown, part);
    }
    assert_eq!(fs::read_dir(home.path("")).unwrap().count(), 0);
}

#[test]
fn bad_usage_exits_2_and_keeps_stdout_clean() {
    let home = Home::new();
    let cases: [&[&str]; 5] = [
        &["no-such-command"],
        &["start", "--mode", "tiny"],
        &["start", "--metrics", "no address"],
        &["results", "rm"],
        &["results", "ls", "--since", "soon"],
    ];
    for arguments in cases {
        let run = home.run(arguments);
        assert!(run.code == Some(2) && run.stdout.is_empty() && !run.stderr.is_empty(), "{arguments:?}: {run:?}");
    }
    assert_contains(&home.run(&["--version"]).output(), env!("CARGO_PKG_VERSION"));
}
