//! Finding a config, and running only the server entries that the person has accepted.

use std::fs;

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, Run, assert_contains, each};

fn write_config(home: &Home, name: &str, servers: Value) {
    home.write(name, format!("servers: {servers}\n"));
}

/// Whether `start` takes the config in the current folder. With no input, it runs no server.
fn is_trusted(home: &Home) -> bool {
    let run = home.run(&["start"]);
    run.code == Some(0) || {
        assert_contains(&run.report(2), "slimguard trust");
        false
    }
}

#[test]
fn a_config_in_the_folder_runs_nothing_until_it_is_trusted() {
    let home = Home::empty();
    write_config(&home, "slimguard.yml", json!({"fix": home.server("fix", &[])}));
    assert_contains(&home.run(&["validate"]).report(2), "slimguard trust");
    assert!(!is_trusted(&home));
    assert_contains(&home.run(&["start", "--require-trust"]).report(2), "slimguard trust");
    home.run(&["start", "--config", "slimguard.yml"]).output();
    assert_contains(&home.run(&["trust"]).output(), "fix (new)");
    assert!(home.pids("fix").is_empty());
    home.start().assert_reaches("fix");
}

#[test]
fn names_are_tried_in_order() {
    let home = Home::empty();
    let names =
        ["slimguard.yml", "mcp-slim-guard.yml", "mcp-slim-guard.yaml", ".mcp-slim-guard.yml", "state/config.yml"];
    for name in names.into_iter().rev() {
        write_config(&home, name, json!({}));
        assert_eq!(is_trusted(&home), name.starts_with("state"));
        home.run(&["trust"]).output();
        let used = home.run(&["validate", "--json"]).json();
        assert!(used["config"].as_str().unwrap().ends_with(&format!("/{name}")), "{used}");
    }
}

#[test]
fn trust_covers_what_runs_and_what_it_gets_and_nothing_else() {
    let cases = [
        ("local", "command", json!("other"), false),
        ("local", "args", json!(["-x"]), false),
        ("local", "cwd", json!("sub"), false),
        ("local", "env", json!({"A": "1", "B": "3"}), false),
        ("local", "env_file", json!("more.env"), false),
        ("local", "inherit_env", json!(["*"]), false),
        ("remote", "url", json!("http://127.0.0.1:1/other"), false),
        ("remote", "headers", json!({"x-a": "1"}), false),
        ("remote", "oauth", json!({"scopes": ["admin"]}), false),
        ("added", "command", json!("true"), false),
        ("local", "env", json!({"B": "2", "A": "1"}), true),
        ("local", "args", json!([]), true),
        ("local", "call_timeout", json!("1s"), true),
        ("local", "disabled", json!(true), true),
    ];
    each(cases, |(server, key, value, stays_trusted)| {
        let home = Home::empty();
        let mut servers = json!({
            "local": {"command": "true", "env": {"A": "1", "B": "2"}},
            "remote": {"url": "http://127.0.0.1:1/mcp"},
        });
        write_config(&home, "slimguard.yml", servers.clone());
        home.run(&["trust"]).output();
        servers[server][key] = value;
        write_config(&home, "slimguard.yml", servers);
        assert_eq!(is_trusted(&home), stays_trusted);
    });
}

#[test]
fn an_env_file_counts_unless_it_lies_in_the_state_folder() {
    each([("own.env", false), ("state/own.env", true), ("state/../own.env", false)], |(file, stays_trusted)| {
        let home = Home::empty();
        home.write(file, "A=1\n");
        write_config(&home, "slimguard.yml", json!({"local": {"command": "true", "env_file": file}}));
        home.run(&["trust"]).output();
        home.write(file, "A=2\n");
        assert_eq!(is_trusted(&home), stays_trusted);
    });
}

#[test]
fn trust_does_not_pass_to_a_copy_or_a_link_in_another_folder() {
    let home = Home::empty();
    let text = "servers: {local: {command: ./run}}\n";
    let original = home.write("slimguard.yml", text);
    home.run(&["trust"]).output();
    home.write("copy/slimguard.yml", text);
    fs::create_dir(home.path("link")).unwrap();
    std::os::unix::fs::symlink(original, home.path("link/slimguard.yml")).unwrap();
    for folder in ["copy", "link"] {
        assert_contains(&Run::of(home.command(&["start"]).current_dir(home.path(folder))).report(2), "slimguard trust");
    }
}

#[test]
fn require_trust_holds_back_only_new_and_changed_servers() {
    let home = Home::empty();
    let start = || Host::open(&mut home.command(&["start", "--config", "team.yml", "--require-trust"]), Era::Handshake);
    let mut servers = json!({"same": home.server("same", &[]), "changed": home.server("changed", &[])});
    write_config(&home, "team.yml", servers.clone());
    home.run(&["trust", "team.yml"]).output();
    servers["changed"]["env"] = json!({"A": "1"});
    servers["added"] = home.server("added", &[]);
    write_config(&home, "team.yml", servers);

    let mut host = start();
    host.assert_reaches("same");
    for server in ["changed", "added"] {
        let refusal = host.call(&format!("{server}_echo"), "{}").refusal("upstream_unavailable");
        assert_contains(&refusal.to_string(), "slimguard trust");
        assert!(home.pids(server).is_empty());
    }
    let report = home.run(&["trust", "team.yml", "--json"]).json();
    assert_eq!([0, 1, 2].map(|nth| &report["servers"][nth]["was"]), ["new", "changed", "unchanged"]);
    start().assert_reaches("added");
}

#[test]
fn trust_shows_what_runs_without_secrets_or_control_characters() {
    let home = Home::empty();
    let env = json!({"API_KEY": "abc12", "GH_TOKEN": "${GH_TOKEN}"});
    write_config(&home, "slimguard.yml", json!({"a": {"command": "sh", "args": ["-c", "x\n\u{1b}[2Jy"], "env": env}}));
    let shown = Run::of(home.command(&["trust"]).env("GH_TOKEN", "from-the-shell")).output();
    assert_contains(&shown, r"args: -c 'x\n\u{1b}[2Jy'");
    assert_contains(&shown, "env: API_KEY='***' GH_TOKEN='${GH_TOKEN}'");
}

#[test]
fn a_damaged_record_trusts_nothing_and_names_its_file() {
    let home = Home::empty();
    write_config(&home, "slimguard.yml", json!({}));
    home.write("state/trust.json", "{");
    assert_contains(&home.run(&["start"]).report(2), "trust.json");
    assert_contains(&home.run(&["trust"]).report(1), "trust.json");
}
