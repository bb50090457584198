//! Setting up in each host's own format.

use serde_json::{Value, json};

use crate::{
    setup::Project,
    support::{FIXTURE, Home, Run, assert_contains, each},
};

/// A host's file with a byte order mark, CRLF, comments and trailing commas.
fn as_saved(host: &str) -> String {
    let text = match host {
        "codex" => "# mine\nmodel = 'x'\n\n[mcp_servers.fix]\ncommand = COMMAND\n\n[other]\nkey = [1,]\n",
        "opencode" => {
            "{\n  // mine\n  \"mcp\": {\n    \"fix\": {\"type\": \"local\", \"command\": [COMMAND]},\n  },\n}\n"
        }
        "vscode" => {
            "{\n  // mine\n  \"servers\": {\n    \"fix\": {\"type\": \"stdio\", \"command\": COMMAND},\n  },\n}\n"
        }
        _ => "{\n  // mine\n  \"mcpServers\": {\n    \"fix\": {\"command\": COMMAND},\n  },\n}\n",
    };
    format!("\u{feff}{}", text.replace("COMMAND", &json!(FIXTURE).to_string()).replace('\n', "\r\n"))
}

fn launcher(file: &Value) -> &Value {
    ["mcpServers", "servers", "mcp", "mcp_servers"].iter().find_map(|table| file[table].get("slimguard")).unwrap()
}

#[test]
fn every_host_is_installed_and_rolled_back_at_each_level() {
    let applications = if cfg!(target_os = "macos") { "../Library/Application Support" } else { "../.config" };
    let desktop = format!("{applications}/Claude/claude_desktop_config.json");
    let vscode = format!("{applications}/Code/User/mcp.json");
    let cases = [
        ("claude-code", "compact", &[".mcp.json", "../.claude.json"][..]),
        ("codex", "native", &[".codex/config.toml", "../.codex/config.toml"]),
        ("claude-desktop", "native", &[&desktop]),
        ("cursor", "compact", &[".cursor/mcp.json", "../.cursor/mcp.json"]),
        ("vscode", "compact", &[".vscode/mcp.json", &vscode]),
        ("gemini", "native", &[".gemini/settings.json", "../.gemini/settings.json"]),
        ("opencode", "native", &["opencode.jsonc", "../.config/opencode/opencode.json"]),
    ];
    each(cases, |(host, mode, files)| {
        for file in files {
            let (project, before) = (Project::empty(), as_saved(host));
            let flags: &[&str] = if file.starts_with("..") { &["--user"] } else { &[] };
            project.write(file, &before);
            assert_contains(&project.set_up(flags), &format!("{host} ({mode})"));
            let after = project.read(file);
            assert!(after.starts_with('\u{feff}') && after.contains(" mine\r\n"), "{after}");
            assert!(!after.replace("\r\n", "").contains('\n') && !after.contains(FIXTURE), "{after}");
            let tools = project.launch(launcher(&project.json(file))).tool_names();
            assert!(tools.contains(&if mode == "native" { "echo" } else { "call_tool" }.into()), "{tools:?}");
            project.run(&[&["rollback"], flags].concat()).output();
            assert_eq!(project.read(file), before);
        }
    });
}

#[test]
fn codex_keeps_its_variables_approvals_and_choice_of_tools() {
    let (project, file) = (Project::empty(), ".codex/config.toml");
    let entry = format!(
        "# About this file.\n[mcp_servers.fix]\ncommand = '{FIXTURE}'\nenv_vars = ['FIX_TOKEN']\ntool_timeout_sec = 900\n\
         enabled_tools = ['echo', 'pid', 'crash']\ndisabled_tools = ['crash']\n\
         [mcp_servers.fix.tools.echo]\napproval_mode = 'approve'\n"
    );
    project.write(file, entry);
    let before = project.json(file);
    project.set_up(&[]);
    assert!(project.read(file).starts_with("# About this file.\n"));
    let after = project.json(file);
    let ours = launcher(&after);
    assert_eq!(
        [&ours["required"], &ours["env_vars"], &ours["tool_timeout_sec"]],
        [&json!(true), &json!(["FIX_TOKEN"]), &json!(900)]
    );
    assert_eq!(ours["tools"], json!({"echo": {"approval_mode": "approve"}}));
    let mut tools = project.launch(ours).tool_names();
    tools.sort();
    assert_eq!(tools, ["echo", "pid", "read_result"]);
    project.write(file, project.read(file) + "# later\n");
    project.run(&["rollback"]).output();
    assert_eq!(project.json(file), before);
    assert_contains(&project.read(file), "# later");
}

#[test]
fn each_hosts_variables_become_slimguards() {
    let cases = [
        (".gemini/settings.json", json!({"mcpServers": {"fix": {"command": FIXTURE, "env": {"SEEN": "a-$GIVEN"}}}})),
        (
            ".vscode/mcp.json",
            json!({"servers": {"fix": {"command": FIXTURE, "env": {"SEEN": "a-${env:GIVEN}", "N": 1, "O": null}}}}),
        ),
        (
            "opencode.json",
            json!({"mcp": {"servers": {"fix": {"command": [FIXTURE], "environment": {"SEEN": "a-{env:GIVEN}"}}}}}),
        ),
    ];
    each(cases, |(file, content)| {
        let project = Project::empty();
        project.write(file, content.to_string());
        project.run(&["init", "--from", file]).output();
        assert_contains(&Run::of(project.command(&["call", "fix_env"]).env("GIVEN", "b")).output(), r#""SEEN":"a-b""#);
    });
}

#[test]
fn a_host_that_cannot_ask_keeps_a_server_that_needs_asking() {
    let project = Project::empty();
    let server = json!({"type": "local", "command": [FIXTURE]});
    let permission = json!({"*": "ask", "one_echo": "deny", "two_echo": "ask"});
    project
        .write("opencode.json", json!({"mcp": {"one": server, "two": server}, "permission": permission}).to_string());
    assert_contains(&project.set_up(&[]), "two stays direct");
    let tools = project.launch(launcher(&project.json("opencode.json"))).tool_names();
    assert!(tools.contains(&"pid".into()) && !tools.contains(&"echo".into()), "{tools:?}");
}

#[test]
fn a_hosts_file_as_the_config_keeps_its_choice_of_tools() {
    let home = Home::empty();
    let servers = json!({"one": {"command": FIXTURE, "includeTools": ["pid"]}, "two": {"command": FIXTURE}});
    home.write("settings.json", json!({"mcpServers": servers}).to_string());
    let code = |tool_ref| home.run(&["call", tool_ref, "--config", "settings.json"]).code;
    assert_eq!(["one_pid", "one_echo", "two_echo"].map(code), [Some(0), Some(1), Some(0)]);
}
