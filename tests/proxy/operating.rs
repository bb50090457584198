//! Reloading, `doctor`, other tools' configs, and the manners of the command line.

use std::process::Stdio;

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, assert_contains, eventually, is_running, kill};

#[test]
fn a_reload_restarts_only_what_changed_and_only_when_asked() {
    let home = Home::empty();
    let servers = |edited: &[&str], last: &str| json!({"kept": home.server("kept", &[]), "edited": home.server("edited", edited), last: home.server(last, &[])});
    home.configure(json!({"servers": servers(&[], "gone")}));
    let mut host = home.start();
    let [kept, edited, gone] = ["kept", "edited", "gone"].map(|server| host.server_pid(server));
    home.configure(json!({"servers": servers(&["--quirk", "banner"], "added"), "tools": {"deny": ["kept_echo"]}}));
    host.call("added_pid", "{}").refusal("not_found");

    let reports = home.run(&["reload", "--json"]).json();
    assert_eq!(reports[0]["pid"], host.pid());
    assert_eq!(reports[0]["changes"], json!(["added added", "changed edited", "removed gone", "new tools"]));
    assert_eq!(host.server_pid("kept"), kept);
    assert_ne!(host.server_pid("edited"), edited);
    host.assert_reaches("added");
    host.call("kept_echo", "{}").refusal("not_found");
    eventually("the old servers have ended", || !is_running(gone) && !is_running(edited));
}

#[test]
fn a_subscription_outlives_a_reload_of_its_server() {
    let (home, uri) = (Home::empty(), "test://static-text");
    let configure = |label| {
        let server = home.server("fix", &["--full", "--era", "handshake", "--label", label]);
        home.configure(json!({"servers": {"fix": server}}));
    };
    configure("old");
    let mut host = home.start();
    host.listen(json!({"resourceSubscriptions": [uri]}));
    configure("new");
    home.run(&["reload"]).output();
    eventually("it subscribes again", || home.received("fix", "resources/subscribe").len() == 2);
    host.call("fix_touch", json!({"name": uri}));
    assert_eq!(host.hear("notifications/resources/updated")["uri"], uri);
}

#[test]
fn a_bad_edit_changes_nothing_and_sighup_reloads_too() {
    let home = Home::new();
    let mut host = home.start_in("native", Era::Handshake);
    assert!(host.tool_names().contains(&"crash".to_owned()));
    home.configure(json!({"tools": {"denny": ["crash"]}}));
    let refused = home.run(&["reload"]);
    assert_eq!(refused.code, Some(1));
    assert_contains(&refused.stdout, "nearest known key is `deny`");

    home.configure(json!({"tools": {"deny": ["crash"]}}));
    kill(host.pid(), rustix::process::Signal::HUP);
    host.hear("notifications/tools/list_changed");
    assert!(!host.tool_names().contains(&"crash".to_owned()));
    host.close();
    assert_contains(&home.run(&["reload"]).output(), "No proxy is running");
}

#[test]
fn doctor_gives_each_failure_a_cause_and_a_next_step() {
    let home = Home::empty();
    home.configure(json!({"servers": {
        "fine": home.server("fine", &[]),
        "dying": home.server("dying", &["--quirk", "dies-at-start"]),
        "missing": {"command": "no-such-command"},
        "unset": {"command": "${NO_SUCH_VARIABLE}"},
    }}));
    home.write(".mcp.json", json!({"mcpServers": {"slimguard": {"command": "/moved/slimguard"}}}).to_string());
    let run = home.run(&["verify", "--json"]);
    assert_eq!(run.code, Some(1));
    let findings: Vec<Value> = serde_json::from_str(&run.stdout).unwrap();
    for (subject, health, words) in [
        ("fine", "ok", "tools"),
        ("dying", "failed", "exit status"),
        ("missing", "failed", "not found"),
        ("unset", "failed", "NO_SUCH_VARIABLE"),
        ("claude-code", "failed", "/moved/slimguard"),
        ("store", "ok", "0 results"),
        ("search", "warning", "lexical"),
    ] {
        let finding = findings.iter().find(|finding| finding["subject"] == subject).unwrap();
        assert_eq!(
            (&finding["health"], finding["next_step"].is_string()),
            (&json!(health), health != "ok"),
            "{finding}"
        );
        assert_contains(finding["summary"].as_str().unwrap(), words);
    }
}

#[test]
fn other_tools_configs_run_unchanged() {
    let home = Home::empty();
    let (entry, mut named) = (home.server("fix", &[]), home.server("fix", &[]));
    named["name"] = "fix".into();
    let toolgate = format!(
        "upstream_servers: [{named}]\nindex: {{similarity_metric: dot}}\nmetrics: {{enabled: true, db_path: x.db}}"
    );
    let slim_guard = format!(
        "version: 2\nservers: {{fix: {entry}}}\ncache: {{enabled: true, ttl: 9}}\naudit: {{output: stdout}}\n\
         rate_limit: {{default: 50, per_agent: {{a: 5/hour, b: {{window_ms: 500, max_requests: 2}}}}}}"
    );
    for (text, idle_key) in [(toolgate, "index.similarity_metric"), (slim_guard, "cache")] {
        home.write("other.yml", text);
        Host::open(&mut home.command(&["serve", "--config", "other.yml"]), Era::Handshake).assert_reaches("fix");
        assert_contains(
            &home.run(&["validate", "--config", "other.yml"]).output(),
            &format!("`{idle_key}` has no effect"),
        );
    }
}

#[test]
fn the_schema_takes_the_documented_config_and_refuses_a_wrong_key() {
    let schema = jsonschema::validator_for(&Home::empty().run(&["schema"]).json()).unwrap();
    let documented =
        include_str!("../../docs/config.md").split("```yaml\n").nth(1).unwrap().split("```").next().unwrap();
    let strict = serde_saphyr::options! { strict_booleans: true };
    schema.validate(&serde_saphyr::from_str_with_options::<Value>(documented, strict).unwrap()).unwrap();
    assert!(!schema.is_valid(&json!({"servers": {}, "tools": {"denny": []}})));
}

#[test]
fn reports_are_plain_in_a_pipe_and_quiet_when_it_closes() {
    let home = Home::new();
    assert!(!home.run(&["doctor"]).output().contains('\x1b'));
    assert_contains(&home.run(&["completions", "bash"]).output(), "doctor");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let ended = home.command(&["schema"]).stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((ended.status.code(), ended.stderr), (Some(0), Vec::new()));
}
