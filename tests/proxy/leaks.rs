//! What must not get out: a server's secrets, and its control characters.

use serde_json::json;

use crate::support::{Era, Home, Host, INJECTION, Run, assert_contains};

#[test]
fn a_variable_handed_to_one_server_is_kept_from_the_others() {
    let home = Home::empty();
    home.configure(json!({"servers": {
        "owner": home.server_with("owner", &[], json!({"env": {"ACCOUNT": "${TENANT}"}})),
        "other": home.server("other", &[]),
    }}));
    let variables = [("TENANT", "tenant-seven"), ("DATABASE_URL", "postgres://app:hunter2hunter2@db/main")];
    let mut host = Host::open(home.command(&["start"]).envs(variables), Era::Handshake);
    assert_eq!(host.call("owner_env", "{}").header()["variables"]["ACCOUNT"], "tenant-seven");
    let seen = host.call("other_env", "{}").line;
    assert!(!seen.contains("tenant-seven") && !seen.contains("hunter2"), "{seen}");
}

#[test]
fn reports_mask_a_secret_that_a_server_repeats() {
    let home = Home::empty();
    let keys = json!({"env": {"FIXTURE_TOKEN": "${GIVEN}"}});
    home.configure(json!({"servers": {"fix": home.server_with("fix", &["--quirk", "dies-at-start"], keys)}}));
    for (command, code) in [(&["validate"][..], 0), (&["validate", "--json"], 0), (&["call", "fix_echo"], 1)] {
        let report = Run::of(home.command(command).env("GIVEN", "hunter2hunter2")).report(code);
        assert!(!report.contains("hunter2"), "{report}");
        assert_contains(&report, "fix");
    }
}

#[test]
fn control_characters_of_a_server_never_reach_the_terminal() {
    const CONTROLS: [char; 4] = ['\x1b', '\x07', '\u{9b}', '\u{202e}'];
    let (home, noise) = (Home::empty(), String::from_iter(CONTROLS));
    let description = format!("{noise} {INJECTION}");
    let tool = json!({"name": format!("odd{noise}"), "description": description, "inputSchema": {"type": "object"}});
    home.configure(home.offering(&json!([tool]), json!({})));
    for command in [&["validate"][..], &["approve", "fix"]] {
        let report = home.run(command).report(0);
        assert!(report.contains("odd") && !report.contains(CONTROLS), "{report:?}");
    }
}
