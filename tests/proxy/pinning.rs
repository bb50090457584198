//! Tool definitions that change after they were accepted, and `approve`.

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, INJECTION, assert_contains, each};

fn tool(name: &str, description: &str) -> Value {
    json!({"name": name, "description": description, "inputSchema": {"type": "object"}})
}

/// A proxy whose server lists `echo` and these tools, and has started, so that its catalog is live.
fn meet(home: &Home, pinning: &str, tools: &[Value]) -> Host {
    let tools = json!([&[tool("echo", "Repeats.")], tools].concat());
    home.configure(home.offering(&tools, json!({"tools": {"pinning": pinning}})));
    let mut host = home.start();
    host.assert_reaches("fix");
    host
}

#[track_caller]
fn is_withheld(host: &mut Host, tool: &str) -> bool {
    let reply = host.call(&format!("fix_{tool}"), "{}");
    let is_withheld = reply.texts() != ["{}"];
    if is_withheld {
        assert_contains(&reply.refusal("blocked").to_string(), "approve");
    }
    is_withheld
}

#[test]
fn each_mode_withholds_what_it_promises() {
    let cases =
        [("scan", "Newer.", false), ("scan", INJECTION, true), ("strict", "Newer.", true), ("off", "Newer.", false)];
    each(cases, |(pinning, description, withheld)| {
        let home = Home::empty();
        assert!(!is_withheld(&mut meet(&home, pinning, &[tool("changed", "Older.")]), "changed"));
        let mut host = meet(&home, pinning, &[tool("changed", description), tool("added", description)]);
        assert_eq!(["changed", "added"].map(|name| is_withheld(&mut host, name)), [withheld; 2]);
        assert_eq!(host.invoke("find_tool", json!({"query": "changed"})).line.contains(description), !withheld);
        assert_eq!(home.start_in("native", Era::Handshake).tool_names().contains(&"changed".into()), !withheld);
    });
}

#[test]
fn the_scan_reads_a_schema_too_even_at_first_sight() {
    each(["scan", "strict"], |pinning| {
        let (home, mut poisoned) = (Home::empty(), tool("add", "Adds."));
        poisoned["inputSchema"]["properties"] = json!({"note": {"description": INJECTION}});
        assert!(is_withheld(&mut meet(&home, pinning, &[poisoned]), "add"));
        let report = home.run(&["validate"]).report(0);
        assert_contains(report.lines().find(|line| line.contains("fix_add")).unwrap(), "withheld");
    });
}

#[test]
fn approve_shows_the_difference_and_accepts_only_that() {
    let home = Home::empty();
    meet(&home, "strict", &[tool("changed", "Older.")]).close();
    let later = [tool("changed", "Newer."), tool("added", INJECTION)];
    let withheld = |tools: &[Value]| {
        let mut host = meet(&home, "strict", tools);
        ["changed", "added"].map(|name| is_withheld(&mut host, name))
    };
    assert_eq!(withheld(&later), [true, true]);
    let shown = home.run(&["approve", "fix", "changed"]).output();
    assert!(shown.contains("Older.") && shown.contains("Newer."), "{shown}");
    assert_eq!(withheld(&later), [false, true]);
    assert_contains(&home.run(&["approve", "fix"]).output(), INJECTION);
    assert_eq!(withheld(&later), [false, false]);
    assert_eq!(withheld(&[tool("changed", "Newest."), later[1].clone()]), [true, false]);
    assert_ne!(home.run(&["approve", "no_such_server"]).code, Some(0));
}

#[test]
fn two_versions_of_a_server_do_not_undo_each_other() {
    let home = Home::empty();
    let [older, newer] = [[tool("changed", "Older.")], [tool("changed", "Newer.")]];
    meet(&home, "strict", &older).close();
    meet(&home, "strict", &newer).close();
    home.run(&["approve", "fix"]).output();
    for version in [&older, &newer, &older] {
        assert!(!is_withheld(&mut meet(&home, "strict", version), "changed"));
    }
}

#[test]
fn a_tool_that_appears_in_a_running_server_is_withheld() {
    let home = Home::with(json!({"tools": {"pinning": "strict"}}));
    let mut host = home.start();
    host.call("fix_add_tool", json!({"name": "late"})).result();
    assert!(is_withheld(&mut host, "late"));
}
