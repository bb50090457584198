//! `init`, `plan`, `install` and `rollback`, in a Claude Code project.

use std::{
    fs,
    os::unix::fs::{PermissionsExt, symlink},
    process::Command,
};

use serde_json::{Value, json};

use crate::support::{Era, FIXTURE, Home, Host, Run, assert_contains, each};

const SECRET: &str = "canary-0123456789";

/// A home with a project in it, whose name has a space and another script.
pub struct Project(pub Home);

impl Project {
    const FOLDER: &str = "my проект";

    pub fn empty() -> Self {
        let home = Home::empty();
        fs::create_dir(home.path(Self::FOLDER)).unwrap();
        Self(home)
    }

    /// With a server `fix` that has a secret.
    pub fn new() -> Self {
        let project = Self::empty();
        project.serve(json!({"fix": project.fix()}));
        project
    }

    pub fn fix(&self) -> Value {
        self.0.server_with("fix", &[], json!({"env": {"FIX_TOKEN": SECRET, "PIN_KEY": "123"}}))
    }

    pub fn serve(&self, servers: Value) {
        self.write(".mcp.json", format!("{:#}\n", json!({"mcpServers": servers})));
    }

    fn path(&self, name: &str) -> std::path::PathBuf {
        self.0.path(Self::FOLDER).join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        self.0.write(&format!("{}/{name}", Self::FOLDER), content);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        slimguard::hosts::Document::read(&self.path(name)).unwrap().value
    }

    pub fn names(&self) -> Vec<String> {
        self.json(".mcp.json")["mcpServers"].as_object().unwrap().keys().cloned().collect()
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = self.0.command(arguments);
        command.current_dir(self.path("")).env("HF_HUB_OFFLINE", "1");
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    /// Gives the report of `install`.
    pub fn set_up(&self, flags: &[&str]) -> String {
        self.run(&[&["init"], flags].concat()).output();
        self.run(&[&["install"], flags].concat()).output()
    }

    /// Launches an entry as a host would.
    pub fn launch(&self, entry: &Value) -> Host {
        let words = [&entry["command"], &entry["args"]].into_iter();
        let words = words.flat_map(|part| part.as_str().into_iter().chain(slimguard::hosts::strings(part)));
        let words: Vec<_> = words.collect();
        Host::open(self.0.program(words[0]).args(&words[1..]), Era::Handshake)
    }

    pub fn host(&self) -> Host {
        self.launch(&self.json(".mcp.json")["mcpServers"]["slimguard"])
    }

    pub fn track(&self, name: &str) {
        for arguments in [&["init", "-q"][..], &["add", name]] {
            Run::of(self.0.program("git").args(arguments).current_dir(self.path(""))).output();
        }
    }
}

#[test]
fn a_secret_reaches_its_server_and_no_report_or_config() {
    let project = Project::new();
    let before = project.read(".mcp.json");
    let said = [&["init"][..], &["plan"], &["plan", "--json"]].map(|words| project.run(words).report(0)).concat();
    assert_contains(&said, "\"FIX_TOKEN\": \"***\"");
    assert_contains(&said, "\"PIN_KEY\": \"***\"");
    assert_eq!(project.read(".mcp.json"), before);
    let said = said + &project.run(&["install"]).report(0) + &project.read("slimguard.yml");
    assert!(!said.contains(SECRET), "{said}");
    assert_contains(project.host().call("fix_env", json!({})).texts()[0], SECRET);
    for file in
        ["state/env", "state/installs"].into_iter().flat_map(|folder| fs::read_dir(project.0.path(folder)).unwrap())
    {
        assert_eq!(file.unwrap().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn init_names_what_it_skips_withholds_and_leaves_without_tools() {
    let project = Project::empty();
    let bare = project.0.server_of("bare", &json!([{"name": "run", "inputSchema": {"type": "object"}}]));
    project.serve(json!({"aws": project.fix(), "bare": bare, "off": {"command": "off"}}));
    project.write(".claude/settings.local.json", r#"{"disabledMcpjsonServers": ["off"]}"#);
    let said = Run::of(project.command(&["init", "--read-only"]).env("OTHER_TOKEN", SECRET)).output();
    for part in [FIXTURE, "Skipped off", "OTHER_TOKEN", "bare is left without tools"] {
        assert_contains(&said, part);
    }
    assert_contains(&project.read("slimguard.yml"), "inherit_env: [\"AWS_*\"]");
}

#[test]
fn different_servers_of_one_name_both_stay_and_a_second_init_adds_nothing() {
    let project = Project::new();
    project.write(".vscode/mcp.json", json!({"servers": {"fix": project.fix()}}).to_string());
    project.write(".cursor/mcp.json", json!({"mcpServers": {"fix": project.0.server("other", &[])}}).to_string());
    let report = project.run(&["init", "--json"]).json();
    let names: Vec<_> = report["servers"].as_array().unwrap().iter().map(|server| &server["name"]).collect();
    assert_eq!(names, ["fix", "fix-cursor", "fix"]);
    let config = project.read("slimguard.yml");
    project.run(&["init"]).output();
    assert_eq!(project.read("slimguard.yml"), config);
    assert_eq!(project.run(&["install"]).output().matches("fix moves").count(), 3);
}

#[test]
fn the_hosts_rules_hold_behind_slimguard_and_comments_stay() {
    let project = Project::new();
    let rules = json!({"deny": ["mcp__fix__pid"], "ask": ["mcp__fix__echo"], "allow": ["mcp__fix__write_note"]});
    project.run(&["init"]).output();
    project.write(".claude/settings.json", json!({"permissions": rules}).to_string());
    project.write("slimguard.yml", project.read("slimguard.yml") + "tools:\n  deny:\n    - fix_crash # mine\n");
    project.run(&["install"]).output();
    assert_contains(&project.read("slimguard.yml"), "    - fix_crash # mine\n    - fix_pid\n");
    let mut host = project.host();
    host.call("fix_pid", json!({})).refusal("not_found");
    host.call("fix_echo", json!({})).refusal("blocked");
    host.call("fix_deleteNote", json!({"title": "a"})).refusal("blocked");
    host.call("fix_write_note", json!({"title": "a"}));
    assert_eq!(project.0.calls("fix", "write_note"), 1);
}

#[test]
fn a_failing_server_stays_direct_until_it_works_and_the_first_backup_stays() {
    let project = Project::empty();
    project.serve(json!({"fix": project.fix(), "late": {"command": project.path("late")}}));
    let before = project.read(".mcp.json");
    assert_contains(&project.set_up(&[]), "late stays direct");
    assert_eq!(project.names(), ["late", "slimguard"]);
    assert_contains(&project.read("slimguard.yml"), "disabled: true");
    assert_contains(&project.run(&["install"]).output(), "Nothing has changed");
    symlink(FIXTURE, project.path("late")).unwrap();
    project.run(&["install"]).output();
    assert_eq!(project.names(), ["slimguard"]);
    project.host().assert_reaches("late");
    project.run(&["rollback"]).output();
    assert_eq!(project.read(".mcp.json"), before);
}

#[test]
fn a_server_with_a_hook_stays_direct_and_one_switched_off_stays_off() {
    let project = Project::empty();
    project.serve(json!({"fix": project.fix(), "hooked": project.fix(), "off": project.fix()}));
    project.run(&["init"]).output();
    let hooks = json!({"PreToolUse": [{"matcher": "mcp__hooked__.*"}]});
    project.write(".claude/settings.json", json!({"hooks": hooks, "permissions": {"deny": ["mcp__off"]}}).to_string());
    assert_contains(&project.run(&["install"]).output(), "a hook names its tools");
    assert_eq!(project.names(), ["hooked", "off", "slimguard"]);
    project.host().call("off_pid", json!({})).refusal("not_found");
}

#[test]
fn rollback_keeps_later_edits_unless_a_name_is_taken() {
    let project = Project::new();
    project.set_up(&[]);
    let ours = project.json(".mcp.json")["mcpServers"]["slimguard"].clone();
    project.serve(json!({"slimguard": ours, "fix": {"command": "another"}}));
    let clashing = project.read(".mcp.json");
    assert_contains(&project.run(&["rollback"]).report(1), "`fix` is taken");
    assert_eq!(project.read(".mcp.json"), clashing);
    project.serve(json!({"slimguard": ours, "later": {"command": "another"}}));
    project.run(&["install"]).output();
    project.run(&["rollback"]).output();
    assert_eq!(project.json(".mcp.json")["mcpServers"], json!({"later": {"command": "another"}, "fix": project.fix()}));
}

#[test]
fn a_tracked_file_is_edited_only_with_shared() {
    let project = Project::new();
    project.track(".mcp.json");
    let before = project.read(".mcp.json");
    project.set_up(&[]);
    assert_eq!(project.read(".mcp.json"), before);
    let own = project.json("../.claude.json");
    let own = own["projects"].as_object().unwrap().values().next().unwrap();
    assert_eq!(own["disabledMcpServers"], json!(["fix"]));
    assert_contains(&project.run(&["install"]).output(), "Nothing has changed");
    project.launch(&own["mcpServers"]["slimguard"]).assert_reaches("fix");
    project.run(&["rollback"]).output();
    assert!(!project.0.path(".claude.json").exists());

    project.write(".cursor/mcp.json", &before);
    project.track(".cursor/mcp.json");
    assert_contains(&project.run(&["install", "--host", "cursor"]).report(1), "--shared");
    project.run(&["install", "--host", "claude-code", "--shared"]).output();
    assert_eq!(project.names(), ["slimguard"]);
    assert!(!project.read(".mcp.json").contains('/'));
}

#[test]
fn a_link_and_its_permissions_stay() {
    let project = Project::new();
    fs::rename(project.path(".mcp.json"), project.path("real.json")).unwrap();
    symlink("real.json", project.path(".mcp.json")).unwrap();
    fs::set_permissions(project.path("real.json"), fs::Permissions::from_mode(0o640)).unwrap();
    project.set_up(&[]);
    assert!(project.path(".mcp.json").is_symlink());
    assert_eq!(project.names(), ["slimguard"]);
    assert_eq!(fs::metadata(project.path("real.json")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn install_needs_a_config_that_is_trusted() {
    let project = Project::new();
    assert_contains(&project.run(&["install"]).report(2), "slimguard init");
    project.write("slimguard.yml", format!("servers: {}", json!({"fix": project.fix()})));
    for command in ["init", "plan", "install"] {
        assert_contains(&project.run(&[command]).report(2), "slimguard trust");
    }
    assert!(project.0.pids("fix").is_empty());
}

#[test]
fn a_file_that_does_not_parse_is_left_as_it_is() {
    let cases: [(&str, &[u8], &str); 5] = [
        (".mcp.json", b"{\n\"a\": 1 \"b\": 2}", "line 2"),
        (".mcp.json", b"\xff\xfe{\0}\0", "UTF-8"),
        (".mcp.json", b"[]", "object"),
        (".mcp.json", br#"{"mcpServers": []}"#, "`mcpServers` is not an object"),
        (".codex/config.toml", b"a = 1\n[mcp_servers", "line 2"),
    ];
    each(cases, |(name, content, cause)| {
        let project = Project::new();
        project.run(&["init"]).output();
        project.write(name, content);
        assert_contains(&project.run(&["install"]).report(1), cause);
        assert_eq!(fs::read(project.path(name)).unwrap(), content);
    });
}

#[test]
fn a_file_that_changes_during_install_is_left_as_it_is() {
    let project = Project::empty();
    project.serve(json!({"fix": {"command": "sh", "args": ["-c", "echo >> .mcp.json; exec \"$0\"", FIXTURE]}}));
    project.run(&["init"]).output();
    let config = project.read("slimguard.yml");
    assert_contains(&project.run(&["install"]).report(1), "changed while");
    assert_eq!((project.names(), project.read("slimguard.yml")), (vec!["fix".to_owned()], config));
}
