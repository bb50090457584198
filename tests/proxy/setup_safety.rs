//! An install never gives a host more than it had, or another server than the one it ran.

use serde_json::json;

use crate::{
    setup::Project,
    support::{FIXTURE, assert_contains, each},
};

fn codex_server(name: &str, keys: &str) -> String {
    format!("[mcp_servers.{name}]\ncommand = '{FIXTURE}'\n{keys}\n")
}

fn works(project: &Project, tool_ref: &str) -> bool {
    project.run(&["call", tool_ref]).code == Some(0)
}

#[test]
fn a_server_added_after_a_list_of_tools_keeps_its_own() {
    let (project, file) = (Project::empty(), ".codex/config.toml");
    project.write(file, codex_server("one", "enabled_tools = ['echo']\ntool_timeout_sec = 3600"));
    project.set_up(&[]);
    project.write(file, project.read(file) + &codex_server("two", ""));
    project.set_up(&[]);
    assert_eq!(["one_echo", "one_pid", "two_pid"].map(|tool_ref| works(&project, tool_ref)), [true, false, true]);
    assert_contains(&project.read("slimguard.yml"), "call_timeout: \"3600s\"");
}

#[test]
fn a_server_whose_variable_or_secret_has_changed_is_another_server() {
    each(["DATABASE", "DB_TOKEN"], |name| {
        let project = Project::empty();
        let serve = |value: &str| project.serve(json!({"fix": {"command": FIXTURE, "env": {name: value}}}));
        serve("production");
        project.run(&["init"]).output();
        serve("staging");
        assert_contains(&project.run(&["install"]).output(), "fix stays direct");
        project.set_up(&[]);
        assert_contains(project.host().call("env", "{}").texts()[0], &format!(r#""{name}":"staging""#));
    });
}

#[test]
fn an_edit_to_the_config_holds_and_a_rotated_secret_keeps_the_name() {
    let project = Project::empty();
    let serve =
        |token: &str| project.serve(json!({"fix": {"command": FIXTURE, "env": {"DB": "main", "A_TOKEN": token}}}));
    for token in ["first-token", "second-token", "third-token"] {
        serve(token);
        project.run(&["init"]).output();
    }
    project.write("slimguard.yml", project.read("slimguard.yml").replace("DB: main", "DB: replica"));
    project.run(&["trust"]).output();
    project.set_up(&[]);
    let seen = project.host().call("fix_env", "{}").header();
    assert_eq!([&seen["variables"]["DB"], &seen["variables"]["A_TOKEN"]], ["replica", "third-token"]);
}

#[test]
fn one_host_neither_lifts_anothers_hook_nor_gets_back_what_it_switched_off() {
    let project = Project::empty();
    let entry = |token: &str| json!({"command": FIXTURE, "env": {"A_TOKEN": token}});
    project.serve(json!({"fix": project.fix(), "hooked": entry("shared-token"), "off": entry("first-token")}));
    project.write(".claude/settings.json", json!({"hooks": {"PreToolUse": [{"matcher": "mcp__hook.*"}]}}).to_string());
    let mut off = entry("other-token");
    off["disabled"] = true.into();
    let servers = json!({"fix": project.fix(), "hooked": entry("shared-token"), "off": off});
    project.write(".cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    project.set_up(&[]);
    assert_eq!(["fix_pid", "hooked_pid", "off_pid"].map(|tool_ref| works(&project, tool_ref)), [true, false, false]);
}

#[test]
fn another_hosts_server_comes_with_its_rules() {
    let project = Project::new();
    project.write(".codex/config.toml", codex_server("other", "disabled_tools = ['pid']"));
    project.run(&["init"]).output();
    project.run(&["install", "--host", "claude-code"]).output();
    project.host().call("other_pid", "{}").refusal("not_found");
}

#[test]
fn a_server_that_one_host_denies_does_not_reach_it_through_another() {
    let prepare = || {
        let (project, entry) = (Project::empty(), json!({"command": FIXTURE}));
        project.serve(json!({"fix": project.fix(), "denied": entry}));
        project.write(".claude/settings.json", json!({"permissions": {"deny": ["mcp__denied"]}}).to_string());
        project.write(".cursor/mcp.json", json!({"mcpServers": {"denied": entry}}).to_string());
        project.run(&["init"]).output();
        project
    };
    let project = prepare();
    for flags in [&[][..], &["--host", "cursor"]] {
        assert_contains(&project.run(&[&["install"], flags].concat()).output(), "denied stays direct");
        project.host().call("denied_pid", "{}").refusal("not_found");
    }
    let project = prepare();
    project.run(&["install", "--host", "cursor"]).output();
    assert_contains(
        &project.run(&["install", "--host", "claude-code"]).report(1),
        "claude-code has denied switched off",
    );
}

#[test]
fn an_entry_that_hides_another_stays_direct() {
    let project = Project::new();
    project.0.write(".claude.json", json!({"mcpServers": {"fix": {"command": "production"}}}).to_string());
    assert_contains(&project.set_up(&[]), "hides a server of the same name");
    assert_eq!(project.names(), ["fix"]);
}

#[test]
fn a_hook_that_would_stop_matching_keeps_its_server_direct() {
    each([("mcp__.*__write.*", "fix"), ("mcp__.*", "slimguard"), ("Edit|write", "slimguard")], |(matcher, left)| {
        let project = Project::new();
        project.write(".claude/settings.json", json!({"hooks": {"PreToolUse": [{"matcher": matcher}]}}).to_string());
        project.set_up(&[]);
        assert_eq!(project.names(), [left]);
    });
}

#[test]
fn a_later_install_keeps_the_mode_and_spares_a_host_that_cannot_ask() {
    let project = Project::new();
    project.run(&["init"]).output();
    project.run(&["install", "--mode", "native"]).output();
    assert_contains(&project.run(&["install"]).output(), "Nothing has changed");

    let project = Project::new();
    project.write(".gemini/settings.json", project.read(".mcp.json"));
    project.set_up(&["--host", "gemini"]);
    assert_contains(&project.set_up(&["--host", "claude-code"]), "claude-code (native)");
    assert!(!project.read("slimguard.yml").contains("@write"));
}

#[test]
fn a_file_that_git_cannot_judge_is_left_as_it_is() {
    let project = Project::new();
    project.write(".git", "gitdir: nowhere");
    project.run(&["init"]).output();
    assert_contains(&project.run(&["install"]).report(1), "git cannot say");
    assert_eq!(project.names(), ["fix"]);
}

#[test]
fn a_default_password_does_not_mask_the_server_of_its_name() {
    let project = Project::empty();
    let entry = json!({"command": FIXTURE, "env": {"DATABASE_URL": "postgres://postgres:postgres@localhost/app"}});
    project.serve(json!({"postgres": entry}));
    project.run(&["init"]).output();
    assert_contains(&project.run(&["find", "echo", "--json"]).output(), "postgres_echo");
}
