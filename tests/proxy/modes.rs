//! What each mode lists, and how a tool is found and named.

use serde_json::{Value, json};

use crate::support::{Era, Home, assert_contains, each, eventually};

fn two_servers() -> Home {
    let home = Home::empty();
    let tools = json!([{"name": "echo", "inputSchema": {"type": "object"}}, forecast()]);
    home.configure(json!({"servers": {"fix": home.server("fix", &[]), "sky": home.server_of("sky", &tools)}}));
    home
}

fn forecast() -> Value {
    json!({
        "name": "getForecast",
        "description": "Tell tomorrow's weather in a city.",
        "inputSchema": {"type": "object", "properties": {"city": {"type": "string", "x-vendor": 1}}},
        "outputSchema": {"type": "object"},
        "annotations": {"readOnlyHint": true},
    })
}

#[test]
fn compact_lists_three_truthful_tools() {
    let home = two_servers();
    let mut host = home.start();
    assert_eq!(host.tool_names(), ["call_tool", "find_tool", "read_result"]);
    for tool in host.tools() {
        assert_eq!(tool["annotations"]["readOnlyHint"] == true, tool["name"] != "call_tool", "{tool}");
        assert_eq!(tool["inputSchema"]["type"], "object");
    }
    let first_line = host.greeting["instructions"].as_str().unwrap().lines().next().unwrap();
    assert_contains(first_line, "fix");
    assert_contains(first_line, "sky");
}

#[test]
fn native_lists_each_tool_as_its_server_does_and_renames_only_clashes() {
    let home = two_servers();
    let mut host = home.start_in("native", Era::Handshake);
    let names = host.tool_names();
    assert!(names.is_sorted(), "{names:?}");
    for (name, listed) in [
        ("read_result", true),
        ("pid", true),
        ("fix_echo", true),
        ("sky_echo", true),
        ("echo", false),
        ("call_tool", false),
    ] {
        assert_eq!(names.contains(&name.into()), listed, "{name} in {names:?}");
    }
    let mut expected = forecast();
    expected.as_object_mut().unwrap().remove("outputSchema");
    assert_eq!(host.tools().into_iter().find(|tool| tool["name"] == "getForecast"), Some(expected));

    assert_eq!(host.invoke("sky_echo", "{}").texts(), ["{}"]);
    assert_eq!((home.calls("sky", "echo"), home.calls("fix", "echo")), (1, 0));
    assert_eq!(host.invoke("no_such_tool", "{}").error_code(), Some(-32602));
}

#[test]
fn a_list_is_the_same_bytes_from_a_live_catalog_and_a_cached_one() {
    each(["native", "compact"], |mode| {
        let home = two_servers();
        let [live, cached] = [(); 2].map(|()| {
            let mut host = home.start_in(mode, Era::Handshake);
            let list = host.request("tools/list", "{}");
            host.close();
            list.line
        });
        assert_eq!(live, cached);
    });
}

#[test]
fn find_tool_puts_the_best_tool_first() {
    let home = two_servers();
    let mut host = home.start();
    let mut find = |query: &str| host.invoke("find_tool", json!({"query": query})).header();
    for (query, best) in [
        ("what will the weather be", "sky_getForecast"),
        ("forecasts", "sky_getForecast"),
        ("removing notes", "fix_deleteNote"),
        ("write_note", "fix_write_note"),
        ("sky_echo", "sky_echo"),
    ] {
        let found = find(query);
        assert_eq!(found["matches"][0]["tool_ref"], best, "{query}: {found}");
        assert!(found["matches"].as_array().unwrap().len() <= 3, "{found}");
    }
    assert_eq!(find("getForecast")["matches"][0]["input_schema"], forecast()["inputSchema"]);
}

#[test]
fn call_tool_takes_a_ref_or_an_unambiguous_name() {
    let home = two_servers();
    let mut host = home.start();
    assert_eq!(host.call("getForecast", r#"{"city":"Oslo"}"#).texts(), [r#"{"city":"Oslo"}"#]);
    assert_eq!(host.invoke("call_tool", json!({"tool_ref": "sky_echo"})).texts(), ["{}"]);
    assert_eq!(host.call("echo", "{}").refusal("ambiguous_id")["candidates"], json!(["fix_echo", "sky_echo"]));
    assert_eq!(host.call("sky_getForcast", "{}").refusal("not_found")["candidates"][0], "sky_getForecast");
}

#[test]
fn a_tool_that_a_server_adds_joins_the_list() {
    each(["handshake", "stateless"], |era| {
        let home = Home::empty();
        home.configure(json!({"servers": {"fix": home.server("fix", &["--era", era])}}));
        let mut host = home.start_in("native", Era::Handshake);
        assert_eq!(host.invoke("add_tool", json!({"name": "newcomer"})).texts(), ["added"]);
        eventually("the new tool is listed", || host.tool_names().contains(&"newcomer".into()));
        assert_eq!(host.invoke("newcomer", "{}").texts(), ["{}"]);
    });
}
