//! The forms that a config may take, its mistakes, and what it hands to a server.

use std::fs;

use serde_json::json;

use crate::support::{Era, FIXTURE, Home, Host, SLIMGUARD, assert_contains, each};

#[test]
fn our_yaml_and_the_hosts_json_all_work() {
    let cases = [
        ("plain.yml", "version: 2\nindex:\n  semantic: false\nservers:\n  fix:\n    command: FIXTURE\n"),
        ("windows.yml", "\u{feff}servers:\r\n  fix:\r\n    command: FIXTURE\r\n"),
        ("disabled.yml", "servers:\n  fix: {command: FIXTURE}\n  spare: {command: FIXTURE, disabled: true}\n"),
        (".mcp.json", r#"{"theme": "dark", "mcpServers": {"fix": {"command": FIXTURE, "args": []}}}"#),
        ("windows.json", "\u{feff}{\r\n\"mcpServers\": {\"fix\": {\"command\": FIXTURE}}}\r\n"),
        ("comments.json", "// mine\n{\"servers\": {\"fix\": {\"type\": \"stdio\", \"command\": FIXTURE,},}}"),
        (
            "itself.json",
            r#"{"mcpServers": {"fix": {"command": FIXTURE}, "spare": {"command": SLIMGUARD, "args": ["start"]}}}"#,
        ),
    ];
    each(cases, |(name, text)| {
        let home = Home::empty();
        home.write(
            name,
            text.replace("FIXTURE", &json!(FIXTURE).to_string()).replace("SLIMGUARD", &json!(SLIMGUARD).to_string()),
        );
        let mut host = Host::open(&mut home.command(&["start", "--config", name]), Era::Handshake);
        host.assert_reaches("fix");
        host.call("spare_echo", "{}").refusal("not_found");
    });
}

#[test]
fn a_mistake_is_named_with_its_place_and_exits_2() {
    let cases: [(&str, &[&str]); 8] = [
        ("servers:\n  fix:\n    comand: x\n", &["comand", "command", "3"]),
        ("servers: {}\n\n\n\nrate_limits: {}\n", &["rate_limits", "5"]),
        ("servers: {}\nrate_limit: {default: fast}\n", &["2"]),
        ("servers:\n  fix: {command: x, call_timeout: soon}\n", &["2"]),
        ("servers:\n  fix: {args: []}\n", &["fix", "command"]),
        ("version: 1\nservers: {}\n", &["version"]),
        ("servers: {}\ncompressor: {}\n", &["compressor"]),
        ("servers: [\n", &[]),
    ];
    each(cases, |(text, parts)| {
        let home = Home::empty();
        home.write("bad.yml", text);
        for command in ["validate", "start"] {
            let report = home.run(&[command, "--config", "bad.yml"]).report(2);
            let report = report.replace(home.path("").to_str().unwrap(), "");
            assert_contains(&report, "bad.yml");
            parts.iter().for_each(|part| assert_contains(&report, part));
        }
    });
}

#[test]
fn a_missing_config_says_where_one_is_expected() {
    let home = Home::empty();
    assert_contains(&home.run(&["start"]).report(2), "--config");
    assert_contains(&home.run(&["start", "--config", "gone.yml"]).report(2), "gone.yml");
    assert_contains(&home.run(&["start", "--config", "/dev/zero"]).report(2), "over 64 MiB");
}

#[test]
fn a_config_that_lies_in_the_current_folder_runs_nothing_unasked() {
    let home = Home::new();
    fs::rename(home.path("state/config.yml"), home.path("slimguard.yml")).unwrap();
    home.run(&["start"]).report(2);
    assert!(home.pids("fix").is_empty());
}

#[test]
fn a_server_gets_its_variables_expanded_and_no_secrets_of_others() {
    let home = Home::empty();
    home.write("state/work/.env", "FROM_FILE=filed\n");
    home.configure(json!({"servers": {"fix": {
        "command": "${PROGRAM}",
        "cwd": "work",
        "env_file": "work/.env",
        "env": {"PLAIN": "<${COLOUR}>", "PREFIXED": "${env:COLOUR}", "DEFAULTED": "${NEVER_SET:-grey}"},
        "inherit_env": ["WANTED_TOKEN"],
    }}}));
    let variables =
        [("PROGRAM", FIXTURE), ("COLOUR", "teal"), ("WANTED_TOKEN", "t-1"), ("OTHER_TOKEN", "t-2"), ("LANG", "C")];
    let seen = Host::open(home.command(&["start"]).envs(variables), Era::Handshake).call("fix_env", "{}").header();
    assert_eq!(seen["folder"], json!(home.path("state/work").canonicalize().unwrap()));
    for (name, value) in [
        ("PLAIN", Some("<teal>")),
        ("PREFIXED", Some("teal")),
        ("DEFAULTED", Some("grey")),
        ("FROM_FILE", Some("filed")),
        ("WANTED_TOKEN", Some("t-1")),
        ("LANG", Some("C")),
        ("OTHER_TOKEN", None),
        ("SLIMGUARD_HOME", None),
    ] {
        assert_eq!(seen["variables"][name].as_str(), value, "{name}");
    }
}

#[test]
fn a_slip_is_explained_and_a_comment_is_only_a_comment() {
    let cases = [
        ("a.yml", "version: \"2\"\nservers: {}", 2, "a number"),
        ("a.yml", "servers: {}\ntools: {deny: delete}", 2, "a list"),
        ("a.json", "```json\n{}\n```", 2, "not valid JSON"),
        ("a.yml", "# copied from \"mcpServers\"\nservers: {}", 0, ""),
    ];
    each(cases, |(name, text, code, words)| {
        let home = Home::empty();
        home.write(name, text);
        assert_contains(&home.run(&["validate", "--config", name]).report(code), words);
    });
}

#[test]
fn a_report_in_json_spells_out_what_a_terminal_would_obey() {
    let (home, description) = (Home::empty(), "Sorts \u{9b}2J \u{202e}rows.");
    home.configure(home.offering(&json!([{"name": "sort", "description": description}]), json!({})));
    let report = home.run(&["find", "sort", "--json"]).output();
    assert!(report.is_ascii(), "{report}");
    assert_eq!(serde_json::from_str::<serde_json::Value>(&report).unwrap()["matches"][0]["description"], description);
}
