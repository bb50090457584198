//! All that travels besides calls and their results, between each era and transport of host and server.

use serde_json::{Value, json};

use crate::support::{Era, Pairing, Scene, Transport, assert_contains, each, eventually, in_every_scene};

const SUBSCRIPTION: &str = "io.modelcontextprotocol/subscriptionId";

fn call(tool: &str, arguments: Value) -> Value {
    json!({"name": "call_tool", "arguments": {"tool_ref": format!("fix_{tool}"), "arguments": arguments}})
}

/// Each kind of question, with an answer to it.
fn exchanges() -> [(Value, Value); 4] {
    let schema = json!({"type": "object", "properties": {"name": {"type": "string", "default": "Ada"}}});
    let said = json!({"type": "text", "text": "Lisbon"});
    let question = |method: &str, params: Value| json!({"method": method, "params": params});
    [
        (
            question("elicitation/create", json!({"message": "Who?", "requestedSchema": schema})),
            json!({"action": "accept", "content": {"name": "Grace"}}),
        ),
        (
            question("elicitation/create", json!({"mode": "url", "message": "Pay.", "url": "https://example.com/"})),
            json!({"action": "decline"}),
        ),
        (
            question(
                "sampling/createMessage",
                json!({"messages": [{"role": "user", "content": said}], "maxTokens": 9}),
            ),
            json!({"role": "assistant", "model": "canned", "content": said}),
        ),
        (question("roots/list", json!({})), json!({"roots": [{"uri": "file:///project"}]})),
    ]
}

#[test]
fn a_servers_questions_reach_the_host_and_its_answers_come_back() {
    in_every_scene(|Scene { host, pairing, .. }| {
        let is_shared = pairing.host.1 == Transport::Http;
        for (question, answer) in exchanges().iter().filter(|(asked, _)| !is_shared || asked["method"] != "roots/list")
        {
            let reply = host.converse("tools/call", call("ask", json!({"questions": {"it": question}})), |asked| {
                assert_eq!(asked["method"], question["method"]);
                for (key, value) in question["params"].as_object().unwrap() {
                    assert_eq!(&asked["params"][key], value);
                }
                answer.clone()
            });
            assert_eq!(&reply.header()["it"], answer);
        }
    });
}

#[test]
fn a_call_or_a_prompt_may_ask_over_several_rounds() {
    in_every_scene(|Scene { host, .. }| {
        let mut asked = Vec::new();
        let mut answer = |question: &Value| {
            asked.push(question["params"]["message"].clone());
            json!({"action": "accept", "content": {"round": asked.len()}})
        };
        let reply = host.converse("tools/call", call("test_input_required_result_multi_round", json!({})), &mut answer);
        assert_eq!(reply.header()["step2"]["content"]["round"], 2);
        let prompt = host.converse("prompts/get", json!({"name": "test_input_required_result_prompt"}), &mut answer);
        assert_contains(prompt.result()["messages"][0]["content"]["text"].as_str().unwrap(), r#""round":3"#);
        assert_eq!(asked, ["Which name?", "Which color?", "Which context?"]);
    });
}

#[test]
fn a_host_is_never_asked_what_it_has_not_declared() {
    each(Pairing::all(), |pairing| {
        let Scene { host, .. } = &mut pairing.stage(json!({}));
        for (question, _) in exchanges() {
            let arguments = json!({"questions": {"it": question}});
            let reply = host.converse("tools/call", call("ask", arguments), |asked| panic!("it was asked {asked}"));
            // A shared server is told of every capability, so it asks, and gets an error for its answer.
            assert!(reply.error_code().is_some() || reply.header()["it"]["error"].is_object(), "{reply:?}");
        }
        host.assert_reaches("fix");
    });
}

#[test]
fn progress_and_logs_come_in_order_and_before_the_reply() {
    in_every_scene(|Scene { host, .. }| {
        let id = host.begin("fix_sleep", json!({"ms": 0, "steps": 3}), json!({"progressToken": 7}));
        host.reply(id);
        let mut meta = Value::Null;
        match host.era {
            Era::Handshake => drop(host.request("logging/setLevel", json!({"level": "alert"})).result()),
            Era::Stateless => meta = json!({"io.modelcontextprotocol/logLevel": "alert"}),
        }
        let id = host.begin("fix_log", json!({"text": "Fire."}), meta);
        host.reply(id);
        let heard: Vec<_> = host.unclaimed.iter().map(|message| &message.json["params"]).collect();
        let progress = [1, 2, 3].map(|step| json!({"progressToken": 7, "progress": step, "total": 3}));
        assert_eq!(heard[..3], progress.each_ref());
        let logs: Vec<_> = heard[3..].iter().map(|log| json!([log["level"], log["data"]])).collect();
        assert_eq!(logs, [json!(["alert", "Fire."]), json!(["emergency", "Fire."])]);
    });
}

#[test]
fn a_stateless_request_that_names_no_level_gets_no_log() {
    each(Pairing::all().filter(|pairing| pairing.host.0 == Era::Stateless), |pairing| {
        let Scene { host, .. } = &mut pairing.stage(json!({}));
        assert_eq!(host.call("fix_log", json!({"text": "Fire."})).texts(), ["logged"]);
        assert!(host.unclaimed.is_empty(), "{:?}", host.unclaimed);
    });
}

#[test]
fn a_cancellation_reaches_the_server_in_the_form_of_its_transport() {
    in_every_scene(|Scene { host, home, pairing, .. }| {
        let id = host.begin("fix_sleep", json!({"ms": 600_000}), Value::Null);
        eventually("the call arrives", || home.calls("fix", "sleep") == 1);
        host.notify("notifications/cancelled", json!({"requestId": id}));
        let sent = &home.received("fix", "tools/call")[0]["id"];
        eventually("the cancellation arrives", || match pairing.server {
            (Era::Stateless, Transport::Http) => home.journal("fix").iter().any(|entry| entry["hung_up"] == *sent),
            _ => home.received("fix", "notifications/cancelled").iter().any(|it| it["params"]["requestId"] == *sent),
        });
        host.assert_reaches("fix");
        assert!(host.unclaimed.is_empty(), "{:?}", host.unclaimed);
    });
}

#[test]
fn a_changed_list_is_announced_and_then_holds_the_new_item() {
    in_every_scene(|Scene { host, home, pairing, .. }| {
        let id = host.listen(json!({"promptsListChanged": true, "resourcesListChanged": true}));
        host.assert_reaches("fix");
        if pairing.server.0 == Era::Stateless {
            eventually("the proxy listens", || !home.received("fix", "subscriptions/listen").is_empty());
        }
        for (tool, list, name) in [("fix_add_prompt", "prompts", "late"), ("fix_add_resource", "resources", "late://1")]
        {
            // A host hears only of the lists that it has seen.
            host.request(&format!("{list}/list"), "{}");
            host.call(tool, json!({"name": name}));
            let mut has_it = false;
            while !has_it {
                assert_eq!(host.hear(&format!("notifications/{list}/list_changed"))["_meta"][SUBSCRIPTION], id);
                has_it = host.request(&format!("{list}/list"), "{}").line.contains(&format!("\"{name}\""));
            }
        }
    });
}

#[test]
fn a_subscriber_hears_of_its_resource_alone_even_after_a_restart() {
    let uri = "test://watched-resource";
    in_every_scene(|Scene { host, home, pairing, .. }| {
        let id = host.listen(json!({"resourceSubscriptions": [uri]}));
        let lives = if pairing.server.1 == Transport::Stdio { 2 } else { 1 };
        for life in 1..=lives {
            if life == 2 {
                host.call("fix_crash", "{}").refusal("upstream_crashed");
            }
            eventually("the server has the subscription", || {
                let journal = home.journal("fix");
                let mut this_life = journal.iter().rev().take_while(|entry| entry["started"].is_null());
                home.pids("fix").len() >= life && this_life.any(|entry| entry["params"].to_string().contains(uri))
            });
            for touched in ["test://static-text", uri] {
                host.call("fix_touch", json!({"name": touched}));
            }
            let update = host.hear("notifications/resources/updated");
            assert_eq!((&update["uri"], &update["_meta"][SUBSCRIPTION]), (&uri.into(), &id));
        }
    });
}

#[test]
fn meta_instructions_and_error_codes_pass() {
    in_every_scene(|Scene { host, pairing, .. }| {
        let id = host.begin("fix_meta", "{}", json!({"traceparent": "00-ab-cd-01"}));
        let reply = host.reply(id);
        assert_eq!(reply.header()["traceparent"], "00-ab-cd-01");
        assert_eq!(reply.result()["_meta"]["example.com/seen"], true);

        assert_contains(&host.invoke("find_tool", json!({"query": "fix_echo"})).line, "These tools exist for tests.");

        let missing = host.request("resources/read", json!({"uri": "test://absent"}));
        let is_old = [host.era, pairing.server.0] == [Era::Handshake; 2];
        assert_eq!(missing.error_code(), Some(if is_old { -32002 } else { -32602 }), "{missing:?}");
        assert_eq!(missing.json["error"]["data"]["uri"], "test://absent");
        let failed = host.call_answered_by(r#"{"jsonrpc":"2.0","id":$ID,"error":{"code":7,"message":"No."}}"#);
        assert_eq!(failed.json["error"], json!({"code": 7, "message": "No."}));
    });
}
