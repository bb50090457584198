//! Search under bad input, and without a usable model. The hub here is a loopback server.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    net::TcpListener,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    thread,
};

use serde_json::json;

use crate::support::{Era, Home, Host, Run, assert_contains, each};

const MODEL: &str = "models/sentence-transformers--all-MiniLM-L6-v2";

/// Gives every request the same bytes, and hangs up.
struct Hub {
    url: String,
    requests: Arc<AtomicUsize>,
}

impl Hub {
    fn answering(response: &'static str) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let hub = Self { url: format!("http://{}", listener.local_addr().unwrap()), requests: Arc::default() };
        let requests = hub.requests.clone();
        thread::spawn(move || {
            for mut connection in listener.incoming().flatten() {
                requests.fetch_add(1, Relaxed);
                BufReader::new(&connection).lines().map_while(Result::ok).find(String::is_empty);
                let _ = connection.write_all(response.as_bytes());
            }
        });
        hub
    }

    fn run(&self, home: &Home, arguments: &[&str]) -> Run {
        Run::of(home.command(arguments).env("HF_ENDPOINT", &self.url))
    }
}

fn home() -> Home {
    let home = Home::empty();
    home.configure(json!({"index": {"cache_dir": home.path("models")}}));
    home
}

#[track_caller]
fn assert_searches_by_words(home: &Home) -> String {
    let run = home.run(&["find", "download a page", "--json"]);
    let (warnings, reply) = (run.stderr.clone(), run.json());
    assert!(reply["matches"][0]["tool_ref"] == "fix_fetch_page" && reply["semantic"] == false, "{reply}");
    warnings
}

#[test]
fn an_empty_query_is_refused_and_an_odd_one_gets_an_answer() {
    let home = home();
    let mut host = home.start();
    for arguments in [json!({}), json!({"query": ""}), json!({"query": " \n"}), json!({"query": null})] {
        host.invoke("find_tool", arguments).refusal("invalid_input");
    }
    assert_eq!(host.find(&format!("download a page {}", "é ".repeat(500_000)))[0], "fix_fetch_page");
    for query in ["?!", "🚚", "\u{0}", "найти погоду", &"z".repeat(100_000)] {
        let reply = host.invoke("find_tool", json!({"query": query})).header();
        assert_eq!(reply["matches"], json!([]));
        assert_contains(reply["hint"].as_str().unwrap(), "fix");
    }
}

#[test]
fn tools_are_found_in_other_languages_without_a_description_and_through_a_typo() {
    let home = Home::empty();
    let tools = json!([
        {"name": "a", "description": "查询城市的天气预报"},
        {"name": "b", "description": "Отправить письмо коллеге"},
        {"name": "rotateCredentials"},
        {"name": "list_invoices", "description": null},
    ]);
    home.configure(json!({"servers": {"s": home.server_of("s", &tools)}}));
    let mut host = home.start();
    let cases = [
        ("明天的天气", "s_a"),
        ("отправить письмо", "s_b"),
        ("rotate the credentials", "s_rotateCredentials"),
        ("lsit_invocies", "s_list_invoices"),
    ];
    for (query, tool_ref) in cases {
        assert_eq!(host.find(query).first().map(String::as_str), Some(tool_ref), "{query}");
    }
}

#[test]
fn only_index_asks_the_hub() {
    let (home, hub) = (home(), Hub::answering(""));
    let mut host = Host::open(home.command(&["start"]).env("HF_ENDPOINT", &hub.url), Era::Handshake);
    assert_eq!(host.find("download a page")[0], "fix_fetch_page");
    let result_ref = host.store(100_000);
    host.invoke("read_result", json!({"result_ref": result_ref, "query": "what went wrong?"})).result();
    host.close();
    for arguments in [&["find", "page"][..], &["benchmark"], &["index", "--dry-run"]] {
        hub.run(&home, arguments).output();
    }
    let offline = Run::of(home.command(&["index"]).env("HF_ENDPOINT", &hub.url).env("HF_HUB_OFFLINE", "1"));
    assert_contains(&offline.report(1), "HF_HUB_OFFLINE");
    home.configure(json!({"index": {"semantic": false}}));
    hub.run(&home, &["index"]).output();
    assert_eq!(hub.requests.load(Relaxed), 0);
}

#[test]
fn a_failing_hub_is_named_and_leaves_no_model_behind() {
    let cases = [
        ("", "cannot be reached"),
        ("HTTP/1.1 503 Service Unavailable\r\ncontent-length: 0\r\n\r\n", "503"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 5\r\n\r\nwrong", "hash"),
        ("HTTP/1.1 200 OK\r\ncontent-length: 5000\r\n\r\nhalf", "cut short"),
        ("HTTP/1.1 302 Found\r\nlocation: /again\r\nconnection: close\r\ncontent-length: 0\r\n\r\n", "redirects"),
    ];
    each(cases, |(response, cause)| {
        let home = home();
        assert_contains(&Hub::answering(response).run(&home, &["index"]).report(1), cause);
        assert!(["model.onnx", "tokenizer.json"].iter().all(|file| !home.path(MODEL).join(file).exists()));
        assert_searches_by_words(&home);
    });
}

#[test]
fn a_damaged_model_is_reported_once_and_search_goes_on_by_words() {
    let home = home();
    for file in ["model.onnx", "tokenizer.json"] {
        home.write(&format!("{MODEL}/{file}"), "not a model");
    }
    let warnings = assert_searches_by_words(&home);
    assert_eq!(warnings.matches("damaged").count(), 1, "{warnings}");
    assert_contains(&warnings, "slimguard index");
}

#[test]
fn a_folder_that_holds_no_model_is_named() {
    let home = Home::empty();
    let folder = home.write("own/tokenizer.json", "{}").parent().unwrap().to_owned();
    home.configure(json!({"index": {"model_name": folder}}));
    let hub = Hub::answering("");
    assert_contains(&hub.run(&home, &["index"]).report(1), folder.to_str().unwrap());
    fs::write(folder.join("model.onnx"), "not a model").unwrap();
    assert_contains(&hub.run(&home, &["index"]).report(1), folder.to_str().unwrap());
    assert_searches_by_words(&home);
    assert_eq!(hub.requests.load(Relaxed), 0);
}
