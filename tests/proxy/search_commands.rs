//! `find`, `call`, `analyze` and `benchmark`.

use std::fs::File;

use serde_json::{Value, json};

use crate::support::{Home, Run, assert_contains, eventually, is_running};

#[test]
fn find_shows_matches_with_their_parameters_and_says_how_it_searched() {
    let home = Home::with(json!({"tools": {"deny": ["deleteNote"]}}));
    let shown = home.run(&["find", "save", "a", "note"]).output();
    assert_eq!(shown.lines().next(), Some("fix_write_note(title: string, body?: string)"));
    assert_contains(&shown, "by words alone");
    assert!(!shown.contains("deleteNote"), "{shown}");
    assert_contains(&home.run(&["find", "zebra"]).output(), "No tool matches");
    assert_contains(&home.run(&["find", " "]).report(1), "needs a query");
}

#[test]
fn find_and_analyze_name_a_server_that_is_down() {
    let home = Home::empty();
    let servers = json!({"fix": home.server("fix", &[]), "bad": home.server("bad", &["--quirk", "dies-at-start"])});
    home.configure(json!({"servers": servers}));
    for arguments in [&["find", "echo"][..], &["analyze"]] {
        assert_contains(&home.run(arguments).output(), "bad is down");
    }
}

#[test]
fn call_sends_arguments_as_given_and_leaves_no_server_running() {
    let home = Home::new();
    let arguments = r#"{"text": "é",  "count": 12345678901234567890123}"#;
    assert_eq!(home.run(&["call", "fix_echo", arguments]).output(), arguments);
    assert_eq!(home.run(&["call", "echo"]).output(), "{}");
    assert_eq!(home.run(&["call", "echo", "--json"]).json()["content"][0]["text"], "{}");
    let input = File::open(home.write("arguments.json", "{\n\"text\":\"piped\"}\n")).unwrap();
    assert_eq!(Run::of(home.command(&["call", "echo", "-"]).stdin(input)).json(), json!({"text": "piped"}));
    eventually("the servers are gone", || !home.pids("fix").into_iter().any(is_running));
}

#[test]
fn call_prints_a_stored_result_in_full() {
    let home = Home::new();
    let text = "a line with \"quotes\" and 東京\r\n".repeat(20_000);
    let arguments = json!({"path": home.write("big.txt", &text)}).to_string();
    assert!(home.run(&["call", "fix_file", &arguments]).output() == text);
    assert!(home.run(&["call", "fix_file", &arguments, "--json"]).json()["content"][0]["text"] == *text);
    let refs = home.stored_refs(&[]);
    assert_eq!(refs.len(), 2);
    let mention = json!({"result_ref": refs[0]}).to_string();
    assert_eq!(home.run(&["call", "fix_echo", &mention]).output(), mention);
}

#[test]
fn call_points_to_json_for_what_is_not_text() {
    let line =
        r#"{"jsonrpc":"2.0","id":$ID,"result":{"content":[{"type":"image","data":"AA==","mimeType":"image/png"}]}}"#;
    let run = Home::new().run(&["call", "fix_verbatim", &json!({"line": line}).to_string()]);
    assert_contains(&run.report(0), "--json");
}

#[test]
fn call_meets_the_same_guards_and_exits_1_on_any_error() {
    let home = Home::with(json!({"tools": {"deny": ["deleteNote"]}, "limits": {"max_input_bytes": 200}}));
    let long = json!({"title": "x".repeat(300)}).to_string();
    let cases = [
        ("fix_deleteNote", r#"{"title":"a"}"#, "not_found"),
        ("fix_write_note", "{}", "validation_failed"),
        ("fix_write_note", r#"{"title":"a","title":"b"}"#, "invalid_input"),
        ("fix_write_note", &long, "input_too_large"),
    ];
    for (tool_ref, arguments, code) in cases {
        assert_contains(&home.run(&["call", tool_ref, arguments]).report(1), code);
    }
    assert_contains(&home.run(&["call", "fix_echo", "{text: hi}"]).report(2), "not JSON");
    assert_eq!(home.received("fix", "tools/call"), [] as [Value; 0]);
    assert_contains(&home.run(&["call", "fix_file", r#"{"path":"missing"}"#]).report(1), "No such file");
    assert_contains(&home.run(&["call", "fix_crash"]).report(1), "upstream_crashed");
}

#[test]
fn analyze_counts_what_each_mode_lists_by_server() {
    let home = Home::empty();
    let servers = json!({"one": home.server("one", &[]), "two": home.server("two", &[])});
    let (tools, gating) = (json!({"deny": ["two_*"]}), json!({"always_include": ["one_echo"]}));
    home.configure(json!({"servers": servers, "tools": tools, "gating": gating}));
    let report = home.run(&["analyze", "--json"]).json();
    let tokens = |cost: &Value| cost["tokens"].as_u64().unwrap() as usize;

    let listed = home.start().tools();
    let exact = listed.iter().map(|tool| tiktoken_rs::o200k_base_singleton().encode_ordinary(&tool.to_string()).len());
    assert_eq!(report["modes"]["compact"], json!({"tools": 4, "tokens": exact.sum::<usize>()}));
    let [one, two] = ["one", "two"].map(|name| &report["servers"][name]);
    assert_eq!(tokens(&report["modes"]["direct"]), tokens(&one["direct"]) + tokens(&two["direct"]));
    assert!(one["compact"]["tools"] == 1 && one["native"]["tools"] == one["direct"]["tools"], "{report}");
    assert!(tokens(&two["direct"]) > 0 && tokens(&two["native"]) == 0, "{report}");
    assert_contains(&home.run(&["analyze"]).output(), "o200k_base");
}

#[test]
fn the_token_model_is_an_encoding_or_a_model_and_an_unknown_one_is_named() {
    let direct = |model| {
        let report = Home::with(json!({"metrics": {"token_model": model}})).run(&["analyze", "--json"]).json();
        report["modes"]["direct"]["tokens"].as_u64().unwrap()
    };
    assert_eq!(direct("cl100k_base"), direct("gpt-4"));
    assert_ne!(direct("cl100k_base"), direct("r50k_base"));
    let home = Home::with(json!({"metrics": {"token_model": "abacus"}}));
    for command in ["analyze", "benchmark"] {
        assert_contains(&home.run(&[command]).report(2), "abacus");
    }
}

#[test]
fn benchmark_has_a_set_of_its_own_and_needs_no_config() {
    let report = Home::empty().run(&["benchmark", "--json"]).json();
    let number = |key: &str| report[key].as_f64().unwrap();
    assert!(number("tools") >= 50.0 && number("queries") >= 20.0 && report["unanswerable"] == 0, "{report}");
    assert!(report["semantic"] == false && number("token_saving") > 0.6, "{report}");
    assert!([0.1, number("first"), number("top_three"), number("top_ten")].is_sorted(), "{report}");
}

#[test]
fn benchmark_scores_a_folder_with_the_gating_of_a_config_but_not_its_servers_or_rules() {
    let home = Home::with(json!({"tools": {"allow": []}}));
    // Tools that a search cannot tell apart come in the order of their names.
    let servers: Value = ('j'..='n')
        .map(|name| (format!("shop{name}"), json!({"tools": [{"name": "weigh", "description": "Weigh a parcel."}]})))
        .collect();
    home.write("set/catalog.json", json!({"servers": servers}).to_string());
    let labels = ["shopj/weigh", "shopl/weigh", "shopn/weigh", "gone/weigh"];
    let queries = labels.map(|label| format!("{}\n", json!({"query": "parcel", "relevant": [label]})));
    home.write("set/queries.jsonl", queries.concat());
    let scores = || {
        let report = home.run(&["benchmark", "--benchmark-dir", "set", "--json"]).json();
        ["first", "top_three", "top_ten", "unanswerable"].map(|key| report[key].as_f64().unwrap())
    };
    assert_eq!(scores(), [0.25, 0.5, 0.75, 1.0]);
    home.configure(json!({"gating": {"top_k": 1}}));
    assert_eq!(scores(), [0.25, 0.25, 0.25, 1.0]);
    assert!(home.pids("fix").is_empty());
}

#[test]
fn benchmark_says_which_file_is_wrong() {
    let home = Home::empty();
    let complaint = || home.run(&["benchmark", "--benchmark-dir", "set"]).report(2);
    assert_contains(&complaint(), "catalog.json: cannot be read");
    home.write("set/queries.jsonl", "\n");
    home.write("set/catalog.json", "{}");
    assert_contains(&complaint(), "catalog.json: missing field `servers`");
    home.write("set/catalog.json", r#"{"servers": {}}"#);
    assert_contains(&complaint(), "queries.jsonl: holds no query");
    home.write("set/queries.jsonl", "{\"query\": \"a\", \"relevant\": []}\n{\"query\": \"b\"}\n");
    assert_contains(&complaint(), "missing field `relevant` at line 2");
}
