//! Things going wrong around the proxy: a failing disk, a stuck process, a host or server that misbehaves.

use std::{
    fs,
    io::Write,
    ops::Bound,
    path::Path,
    process::Stdio,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
    time::Duration,
};

use redb::{BackendError, ConcurrencyMode, StorageBackend, TableDefinition, backends::FileBackend};
use rustix::process::Signal;
use serde_json::{Value, json};
use slimguard::{
    platform,
    state::StateFolder,
    store::{Body, Database, Description, Record, Retention, Shelf},
};

use crate::support::{Era, FIXTURE, Home, Host, SLIMGUARD, assert_contains, each, eventually, is_running, kill};

const RETENTION: Retention = Retention { keep_for: Duration::from_secs(3600), max_bytes: u64::MAX };
const STORE: &str = "state/results.redb";

/// A file whose changes fail from the nth on. The write that fails is torn.
#[derive(Debug)]
struct Failing(FileBackend, AtomicUsize);

impl Failing {
    fn allow(&self) -> Result<(), BackendError> {
        let spent = self.1.try_update(Relaxed, Relaxed, |left| left.checked_sub(1));
        spent.map(drop).map_err(|_| std::io::Error::from(std::io::ErrorKind::StorageFull).into())
    }
}

macro_rules! pass_locks {
    ($($name:ident -> $answer:ty),*) => {
        $(fn $name(&self, start: Bound<u64>, end: Bound<u64>) -> Result<$answer, BackendError> { self.0.$name(start, end) })*
    };
}

impl StorageBackend for Failing {
    fn len(&self) -> Result<u64, BackendError> {
        self.0.len()
    }
    fn read(&self, offset: u64, out: &mut [u8]) -> Result<(), BackendError> {
        self.0.read(offset, out)
    }
    fn set_len(&self, length: u64) -> Result<(), BackendError> {
        self.allow().and_then(|()| self.0.set_len(length))
    }
    fn sync_data(&self) -> Result<(), BackendError> {
        self.allow()
    }
    fn write(&self, offset: u64, data: &[u8]) -> Result<(), BackendError> {
        // A disk writes whole sectors.
        self.allow().inspect_err(|_| drop(self.0.write(offset, &data[..data.len() / 1024 * 512])))?;
        self.0.write(offset, data)
    }
    fn close(&self) -> Result<(), BackendError> {
        self.0.close()
    }
    pass_locks!(try_lock_range -> bool, try_lock_shared_range -> bool, query_lock_range -> bool);
    pass_locks!(lock_range -> (), lock_shared_range -> (), unlock_range -> ());
}

fn result(seed: u64) -> (Record, Body, Vec<u8>) {
    let mut bytes = vec![0; 6000];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    let body = Body::pack(&bytes, &[], Vec::new()).unwrap();
    (Record::new(Description::default(), &body, RETENTION), body, bytes)
}

fn stored(shelf: &Shelf, record: &Record) -> Vec<u8> {
    shelf.read(|database| database.entry(&record.result_ref)?.unwrap().read(0..record.bytes)).unwrap()
}

#[test]
fn whichever_write_fails_no_acknowledged_result_is_lost() {
    let results = [result(1), result(2), result(3)];
    let fails_after = |changes: usize| {
        let home = Home::empty();
        let state = StateFolder::at(home.path("state"));
        let file = platform::private_file().open(state.prepare("results.redb").unwrap()).unwrap();
        let acknowledged = Database::open(Failing(FileBackend::new(file), changes.into())).map_or(0, |database| {
            results[..2]
                .iter()
                .take_while(|(record, body, _)| database.put(&[(record, body)], RETENTION).is_ok())
                .count()
        });
        let (shelf, (record, body, _)) = (Shelf::new(state), &results[2]);
        shelf.write(|database| database.put(&[(record, body)], RETENTION)).unwrap();
        for (record, _, bytes) in results[..acknowledged].iter().chain(&results[2..]) {
            assert!(stored(&shelf, record) == *bytes, "after {changes} changes");
        }
        acknowledged < 2
    };
    assert!((0..).take_while(|&changes| fails_after(changes)).count() > 10);
}

fn open_as_another_process(path: &Path) -> redb::Database {
    redb::Builder::new().set_concurrency_mode(ConcurrencyMode::MultiWriter).open(path).unwrap()
}

#[test]
fn a_process_stuck_in_a_write_stops_no_call_no_read_and_no_exit() {
    let home = Home::new();
    let mut early = home.start();
    let result_ref = early.store(100_000);
    let other = open_as_another_process(&home.path(STORE));
    let stuck = other.begin_write().unwrap();
    let mut late = home.start();
    for host in [&mut early, &mut late] {
        assert_eq!(host.call("fix_text", json!({"bytes": 100_000})).texts()[0].len(), 100_000);
        assert_eq!(host.read_all(&result_ref).len(), 100_000);
    }
    assert_eq!(home.stored_refs(&[]), [result_ref]);
    early.close();
    drop(stuck);
    late.store(100_000);
}

/// A cap on the size of files stands in for a full disk: either way, writes fail and reads work.
#[test]
fn a_full_disk_fails_no_call_and_loses_no_result() {
    let home = Home::new();
    let mut host = home.start();
    let before = host.store(100_000);
    host.close();
    let mut capped = home.program("sh");
    capped.args(["-c", "trap '' XFSZ; ulimit -f 1; exec \"$0\" start", SLIMGUARD]);
    // The server's journal would meet the cap too.
    home.configure(json!({"servers": {"fix": {"command": FIXTURE}}}));
    let mut host = Host::open(&mut capped, Era::Handshake);
    for _ in 0..3 {
        assert_eq!(host.call("fix_text", json!({"bytes": 200_000})).texts()[0].len(), 200_000);
    }
    assert_eq!(host.read_all(&before).len(), 100_000);
    host.close();
    let mut host = home.start();
    let after = host.store(200_000);
    assert_eq!([&before, &after].map(|result_ref| host.read_all(result_ref).len()), [100_000, 200_000]);
}

#[test]
fn a_store_of_a_newer_format_is_left_untouched() {
    let home = Home::new();
    let mut host = home.start();
    host.store(100_000);
    host.close();
    let newer = open_as_another_process(&home.path(STORE));
    let transaction = newer.begin_write().unwrap();
    transaction.open_table(TableDefinition::<&str, u64>::new("meta")).unwrap().insert("format", 2).unwrap();
    transaction.commit().unwrap();
    drop(newer);
    let before = fs::read(home.path(STORE)).unwrap();
    assert_eq!(home.start().call("fix_text", json!({"bytes": 100_000})).texts()[0].len(), 100_000);
    each([&["results", "ls"][..], &["results", "gc"]], |command| {
        assert_contains(&home.run(command).report(1), "upgrade slimguard")
    });
    assert!(fs::read(home.path(STORE)).unwrap() == before);
}

#[test]
fn results_from_a_clock_that_has_since_gone_back_are_kept() {
    let home = Home::new();
    let (shelf, (mut record, body, bytes)) = (Shelf::new(StateFolder::at(home.path("state"))), result(1));
    (record.created_ms, record.expires_ms) = (record.created_ms * 2, record.expires_ms * 2);
    shelf.write(|database| database.put(&[(&record, &body)], RETENTION)).unwrap();
    home.start().store(100_000);
    home.run(&["results", "gc", "--config", "state/config.yml"]).output();
    assert_eq!(home.stored_refs(&["--since", "1h"]).len(), 2);
    assert!(stored(&shelf, &record) == bytes);
}

#[test]
fn a_host_that_stops_reading_is_not_read_either_and_can_still_end_the_proxy() {
    let home = Home::with(json!({"rate_limit": {"default": "1000000/s"}}));
    let mut proxy =
        home.command(&["start", "--mode", "native"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (mut input, sent) = (proxy.stdin.take().unwrap(), AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let call = |id| json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": {"name": "text", "arguments": {"bytes": 2000}}});
            while writeln!(input, "{}", call(sent.fetch_add(1, Relaxed))).is_ok() && sent.load(Relaxed) < 50_000 {}
        });
        eventually("the host's writes stall", || {
            let before = sent.load(Relaxed);
            std::thread::sleep(Duration::from_millis(300));
            before > 1000 && sent.load(Relaxed) == before
        });
        kill(proxy.id(), Signal::TERM);
    });
    assert!(sent.into_inner() < 10_000);
    assert!(proxy.wait().unwrap().success());
}

#[test]
fn a_flood_of_notifications_costs_no_call() {
    let home = Home::empty();
    let note = json!({"jsonrpc": "2.0", "method": "notifications/tools/list_changed"});
    let flooding = home.server("flood", &[]);
    // One write a line keeps the flood from landing inside the server's own messages.
    let script = format!("(while echo '{note}'; do :; done) & exec \"$0\" \"$@\"");
    let arguments =
        [&[json!("-c"), json!(script), flooding["command"].clone()], flooding["args"].as_array().unwrap().as_slice()]
            .concat();
    let tools = home.write("tools.json", json!([{"name": "pid", "inputSchema": {"type": "object"}}]).to_string());
    let arguments = [arguments, vec![json!("--tools"), json!(tools)]].concat();
    home.configure(json!({"servers": {"flood": {"command": "sh", "args": arguments}, "fix": home.server("fix", &[])}}));
    let mut host = home.start();
    for _ in 0..20 {
        assert!(host.call("flood_pid", "{}").result()["isError"].is_null());
        host.assert_reaches("fix");
    }
    assert!(host.unclaimed.is_empty());
}

#[test]
fn proxies_that_share_a_store_lose_nothing_while_they_and_their_servers_are_killed() {
    let home = Home::with(json!({"rate_limit": {"default": "1000000/s"}}));
    each(0..3, |seed| {
        let (mut random, mut host, mut refs) = (fastrand::Rng::with_seed(seed), home.start(), Vec::new());
        for round in 0..8 {
            let server = host.call("fix_pid", "{}").texts()[0].parse().ok();
            let sizes = [(); 4].map(|()| random.usize(30_000..60_000));
            let calls = sizes.map(|bytes| (bytes, host.begin("fix_text", json!({"bytes": bytes}), Value::Null)));
            server.filter(|_| round % 3 == 1).into_iter().for_each(|server| kill(server, Signal::KILL));
            for &(bytes, id) in &calls[..if round % 3 == 2 { 2 } else { 4 }] {
                let reply = host.reply(id);
                match reply.texts()[0] {
                    whole if whole.len() == bytes => {}
                    header if header.contains("result_ref") => refs.push((reply.result_ref(), bytes)),
                    _ => assert_eq!((round % 3, &reply.header()["error"]), (1, &json!("upstream_crashed"))),
                }
            }
            if round % 3 == 2 {
                kill(host.pid(), Signal::KILL);
                host = home.start();
            }
        }
        assert!(refs.len() >= 8);
        refs.iter().for_each(|(result_ref, bytes)| assert_eq!(host.read_all(result_ref).len(), *bytes));
    });
    eventually("no server is left", || !home.pids("fix").into_iter().any(is_running));
}

/// A server in shell that answers the handshake, and runs `script` for each line of the other kinds.
fn scripted(script: &str) -> Home {
    let program = format!(
        r#"reply() {{ printf '{{"jsonrpc":"2.0","id":%s,"result":%s}}\n' "$id" "$1"; }}
        while read -r line; do
            id=${{line#*\"id\":}}; id=${{id%%,*}}
            case $line in
                *'"initialize"'*) reply '{{"protocolVersion":"2025-11-25","capabilities":{{"tools":{{}}}},"serverInfo":{{"name":"s","version":"1"}}}}' ;;
                *tools/list*) reply '{{"tools":[{{"name":"run"}}]}}' ;;
                {script}
            esac
        done"#
    );
    Home::with(json!({"servers": {"sh": {"command": "sh", "args": ["-c", program], "call_timeout": "1s"}}}))
}

#[test]
fn an_error_about_a_notification_is_not_taken_for_a_reply() {
    let home = scripted(
        r#"*tools/call*) reply '{"content":[{"type":"text","text":"ran"}]}' ;;
        *) echo '{"jsonrpc":"2.0","id":null,"error":{"code":-32601,"message":"Method not found"}}' ;;"#,
    );
    assert_eq!(home.start().call("sh_run", "{}").texts(), ["ran"]);
}

#[test]
fn log_lines_do_not_keep_a_hung_call_alive() {
    let note =
        json!({"jsonrpc": "2.0", "method": "notifications/message", "params": {"level": "info", "data": "busy"}});
    let home = scripted(&format!("*tools/call*) while echo '{note}'; do sleep 0.1; done ;;"));
    home.start().call("sh_run", "{}").refusal("upstream_timeout");
}
