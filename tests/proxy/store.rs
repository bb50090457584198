//! The store: shared by processes, managed from a shell, bounded, and never in a call's way.

use std::{fs, os::unix::fs::PermissionsExt};

use rustix::process::Signal;
use serde_json::json;

use crate::support::{Era, Home, Host, SLIMGUARD, assert_contains, each, eventually, kill};

#[test]
fn a_ref_works_in_every_process_and_after_its_own_is_killed() {
    let home = Home::new();
    let (mut writer, mut neighbour) = (home.start(), home.start());
    neighbour.store(50_000);
    let stored = writer.store(200_000);
    kill(writer.pid(), Signal::KILL);
    let text = neighbour.read_all(&stored);
    assert_eq!(text.len(), 200_000);
    assert!(home.start_in("native", Era::Stateless).read_all(&stored) == text);
    assert_eq!(home.calls("fix", "text"), 2);
}

#[test]
fn processes_that_write_at_once_lose_nothing() {
    let home = Home::new();
    each(0..3, |nth| {
        let mut host = home.start();
        for bytes in (30_000 + nth..).step_by(10).take(4) {
            let stored = host.store(bytes);
            assert_eq!(host.read_all(&stored).len(), bytes);
        }
    });
    assert_eq!(home.stored_refs(&[]).len(), 12);
}

#[test]
fn a_ref_is_refused_where_its_tool_is_denied() {
    let home = Home::new();
    let stored = home.start().store(50_000);
    home.configure(json!({"tools": {"deny": ["fix_text"]}}));
    home.start().invoke("read_result", json!({"result_ref": stored})).refusal("not_found");
}

#[test]
fn results_are_listed_shown_and_removed_from_a_shell() {
    let home = Home::new();
    assert!(home.stored_refs(&[]).is_empty());
    let mut host = home.start();
    let text = "née 1.10\n".repeat(10_000);
    let raw = format!(r#"{{"x": 1.10, "content":[{{"text":{},"type":"text"}}]}}"#, json!(text));
    let (verbatim, generated) = (host.call_for_result(&raw).result_ref(), host.store(50_000));
    fs::remove_file(home.path("state/config.yml")).unwrap();

    let table = home.run(&["results", "ls"]).output();
    assert_contains(&table, &verbatim);
    assert_contains(&table, "verbatim");
    for (filter, count) in
        [(["--server", "fix"], 2), (["--server", "none"], 0), (["--tool", "text"], 1), (["--since", "1h"], 2)]
    {
        assert_eq!(home.stored_refs(&filter).len(), count, "{filter:?}");
    }
    assert!(home.run(&["results", "show", &verbatim]).output() == text);
    assert!(home.run(&["results", "show", &verbatim, "--raw"]).output().trim_end() == raw);

    home.run(&["results", "rm", &verbatim]).output();
    assert_eq!(home.stored_refs(&[]), [generated]);
    host.invoke("read_result", json!({"result_ref": verbatim})).refusal("not_found");
    for command in ["show", "rm"] {
        assert_contains(&home.run(&["results", command, &verbatim]).report(1), &verbatim);
    }
    home.run(&["results", "rm", "--all"]).output();
    assert!(home.stored_refs(&[]).is_empty());
}

#[test]
fn gc_gives_space_back_while_a_proxy_runs() {
    let home = Home::new();
    let size = || fs::metadata(home.path("state/results.redb")).unwrap().len();
    let mut host = home.start();
    let (big, kept) = (host.store(8_000_000), host.store(50_000));
    let before = size();
    home.run(&["results", "rm", &big]).output();
    home.run(&["results", "gc"]).output();
    assert!(size() < before / 2, "{before} bytes became {}", size());
    assert_eq!(host.read_all(&kept).len(), 50_000);
}

#[test]
fn a_result_goes_when_it_is_older_than_keep_for() {
    let home = Home::new();
    let kept = home.start().store(50_000);
    home.configure(json!({"results": {"keep_for": "100ms"}}));
    let mut host = home.start();
    let brief = host.store(50_000);
    eventually("gc removes it", || {
        home.run(&["results", "gc"]).output();
        !home.stored_refs(&[]).contains(&brief)
    });
    host.invoke("read_result", json!({"result_ref": brief})).refusal("not_found");
    assert_eq!(home.stored_refs(&[]), [kept]);
}

#[test]
fn the_oldest_results_make_room_and_one_that_can_never_fit_passes_whole() {
    let home = Home::with(json!({"results": {"max_store_bytes": "200KB"}}));
    let mut host = home.start();
    let stored: Vec<_> = (0..8).map(|_| host.store(200_000)).collect();
    let kept = home.stored_refs(&[]);
    assert!(!kept.contains(&stored[0]) && kept.contains(&stored[7]), "{kept:?} of {stored:?}");
    assert_eq!(host.call("fix_text", json!({"bytes": 2_000_000})).texts()[0].len(), 2_000_000);
    assert_eq!(home.stored_refs(&[]), kept);
}

#[test]
fn a_damaged_store_is_set_aside_and_the_call_succeeds() {
    each(["overwritten", "cut short"], |damage| {
        let home = Home::new();
        let mut host = home.start();
        host.store(200_000);
        host.close();
        let sound = fs::read(home.path("state/results.redb")).unwrap();
        let damaged = if damage == "overwritten" { b"not a database".repeat(1000) } else { sound[..5000].to_vec() };
        home.write("state/results.redb", &damaged);

        let mut host = home.start();
        let stored = host.store(50_000);
        assert_eq!(host.read_all(&stored).len(), 50_000);
        let names =
            fs::read_dir(home.path("state")).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        let aside: Vec<_> =
            names.filter(|name| name.starts_with("results.damaged-") && name.ends_with(".redb")).collect();
        assert_eq!(aside.len(), 1, "{aside:?}");
        assert!(fs::read(home.path("state").join(&aside[0])).unwrap() == damaged);
        eventually("the user is told", || host.stderr().contains(&aside[0]));
    });
}

#[test]
fn a_state_folder_that_takes_no_writes_passes_results_whole() {
    // Permissions would not stop root, so one folder lies under a file and the other has a size limit.
    let setups = [r#"export SLIMGUARD_HOME="$HOME/state/config.yml/state""#, "trap '' XFSZ; ulimit -f 32"];
    each(setups, |setup| {
        let home = Home::new();
        let script = format!(r#"{setup}; exec "$0" start --config state/config.yml"#);
        let mut host = Host::open(home.program("sh").args(["-c", &script, SLIMGUARD]), Era::Handshake);
        for _ in 0..2 {
            assert_eq!(host.call("fix_text", json!({"bytes": 500_000})).texts()[0].len(), 500_000);
        }
        host.call("fix_text", json!({"bytes": 11_000_000})).refusal("output_too_large");
        host.close();
    });
}

#[test]
fn state_is_private_and_lives_in_the_home_folder_by_default() {
    let home = Home::new();
    let mut command = home.command(&["start", "--config", "state/config.yml"]);
    Host::open(command.env_remove("SLIMGUARD_HOME"), Era::Handshake).store(50_000);
    let mode = |name| fs::metadata(home.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(".slimguard"), mode(".slimguard/results.redb")), (0o700, 0o600));
}
