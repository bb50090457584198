//! Messages on their way through: both eras on both sides, bytes unchanged, progress and cancellation.

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, assert_contains, each, eventually};

/// Runs `check` with each era of host before each era of server.
fn in_every_pairing(check: impl Fn(&Home, &mut Host, Era) + Sync) {
    let pairings = Era::BOTH.map(|host| ["handshake", "stateless", "both"].map(|server| (host, server)));
    each(pairings.concat(), |(era, server)| {
        let home = Home::empty();
        home.configure(json!({"servers": {"fix": home.server("fix", &["--era", server])}}));
        check(&home, &mut home.start_in("compact", era), era);
    });
}

#[test]
fn arguments_and_results_keep_their_bytes() {
    let arguments = r#"{"z": 1.10, "big":123456789012345678901234567890,"text":"\u00e9\/é","a":[1e3 , -0]}"#;
    let result = r#"{"resultType":"complete", "x-new":1.10,"content":[{"text":"\u00e9\/","type":"text","x":18446744073709551617},{"type":"hologram"}],"structuredContent":{"b":1e3,"a":-0}}"#;
    in_every_pairing(|_, host, _| {
        assert_eq!(host.call("fix_echo", arguments).texts(), [arguments]);
        assert_contains(&host.call_for_result(result).line, result);
    });
}

#[test]
fn a_stateless_host_gets_the_fields_that_its_revision_requires() {
    in_every_pairing(|_, host, era| {
        let (list, call) = (host.request("tools/list", "{}"), host.call_for_result(r#"{"content":[]}"#));
        if era == Era::Stateless {
            assert_eq!(call.result(), &json!({"resultType": "complete", "content": []}));
            assert!(list.result()["ttlMs"].is_number() && list.result()["cacheScope"].is_string(), "{list:?}");
        } else {
            assert_eq!(call.result(), &json!({"content": []}));
        }
    });
}

#[test]
fn a_servers_error_passes_unless_the_hosts_revision_forbids_its_code() {
    in_every_pairing(|_, host, era| {
        for (code, stateless_code) in [(-32000, -32000), (7, 7), (-32002, -32602), (-32050, -32603)] {
            let error = |code| json!({"code": code, "message": "No.", "data": {"why": [1]}});
            let reply = host.call_answered_by(&format!(r#"{{"jsonrpc":"2.0","id":$ID,"error":{}}}"#, error(code)));
            assert_eq!(reply.json["error"], error(if era == Era::Stateless { stateless_code } else { code }));
        }
    });
}

#[test]
fn progress_comes_in_order_and_before_the_reply() {
    in_every_pairing(|_, host, _| {
        let id = host.begin("fix_sleep", json!({"ms": 0, "steps": 20}), json!({"progressToken": "mine"}));
        assert_eq!(host.reply(id).texts(), ["awake"]);
        let seen: Vec<_> = host.unclaimed.iter().map(|message| message.json["params"].clone()).collect();
        let sent: Vec<_> =
            (1..=20).map(|step| json!({"progressToken": "mine", "progress": step, "total": 20})).collect();
        assert_eq!(seen, sent);
    });
}

#[test]
fn a_cancellation_reaches_the_server_and_its_call_gets_no_reply() {
    in_every_pairing(|home, host, _| {
        let sent = |method: &str| home.journal("fix").into_iter().find(|entry| entry["method"] == method);
        let id = host.begin("fix_sleep", json!({"ms": 600_000}), Value::Null);
        eventually("the call arrives", || sent("tools/call").is_some());
        host.notify("notifications/cancelled", json!({"requestId": id}));
        eventually("the cancellation arrives", || sent("notifications/cancelled").is_some());
        let upstream_id = &sent("tools/call").unwrap()["id"];
        assert_eq!(&sent("notifications/cancelled").unwrap()["params"]["requestId"], upstream_id);

        let answer = |id: &str| format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"content":[]}}}}"#);
        host.call_answered_by(&[answer(&upstream_id.to_string()), answer("$ID")].join("\n")).result();
        host.assert_reaches("fix");
        assert!(host.unclaimed.is_empty(), "{:?}", host.unclaimed);
    });
}

#[test]
fn calls_overtake_a_slow_one_and_each_gets_its_own_reply() {
    let home = Home::new();
    let mut host = home.start();
    host.begin("fix_sleep", json!({"ms": 600_000}), Value::Null);
    let ids: Vec<_> = (0..100).map(|count| host.begin("fix_echo", json!({"count": count}), Value::Null)).collect();
    for (count, id) in ids.into_iter().enumerate() {
        assert_eq!(host.reply(id).header(), json!({"count": count}));
    }
}

#[test]
fn an_id_comes_back_as_it_was_written() {
    let home = Home::new();
    let mut host = home.start_in("native", Era::Handshake);
    for id in ["0", "-7", r#""1""#, r#""é \"""#, "9007199254740993"] {
        host.write_line(format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"tools/call","params":{{"name":"echo"}}}}"#));
        let reply = host.receive(|message| message["method"].is_null());
        assert_eq!((reply.json["id"].to_string().as_str(), reply.texts()), (id, vec!["{}"]));
    }
}
