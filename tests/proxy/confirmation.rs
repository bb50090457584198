//! Asking the person before a call, in both eras.

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, Reply, Run, answers_anything, assert_contains, each};

fn confirming(rule: &str) -> Home {
    Home::with(json!({"tools": {"confirm": [rule]}}))
}

fn asking_host(home: &Home, mode: &str, era: Era) -> Host {
    Host::launch(&mut home.command(&["start", "--mode", mode]), era).greet(answers_anything())
}

fn call_of(tool: &str, title: &str) -> Value {
    json!({"name": "call_tool", "arguments": {"tool_ref": format!("fix_{tool}"), "arguments": {"title": title}}})
}

fn accept() -> Value {
    json!({"action": "accept", "content": {}})
}

/// The reply to a call, and the params of each question that came before it.
fn answering(host: &mut Host, call: Value, answer: &Value) -> (Reply, Vec<Value>) {
    let mut questions = Vec::new();
    let reply = host.converse("tools/call", call, |question| {
        assert_eq!(question["method"], "elicitation/create");
        questions.push(question["params"].clone());
        answer.clone()
    });
    (reply, questions)
}

#[test]
fn only_accept_runs_the_call() {
    each(Era::BOTH, |era| {
        let home = confirming("*_delete_*");
        let mut host = asking_host(&home, "compact", era);
        for answer in [json!({"action": "decline"}), json!({"action": "cancel"}), json!({})] {
            let (reply, _) = answering(&mut host, call_of("deleteNote", "groceries"), &answer);
            assert_eq!(reply.refusal("blocked")["upstream_invoked"], false);
        }
        let (reply, questions) = answering(&mut host, call_of("deleteNote", "groceries"), &accept());
        assert_eq!(reply.header(), json!({"title": "groceries"}));
        assert_eq!((questions.len(), home.calls("fix", "deleteNote")), (1, 1));
        for part in ["deleteNote", "groceries"] {
            assert_contains(questions[0]["message"].as_str().unwrap(), part);
        }
        let forwarded = &home.received("fix", "tools/call")[0]["params"];
        assert!(forwarded["requestState"].is_null() && forwarded["inputResponses"].is_null(), "{forwarded}");
    });
}

#[test]
fn a_host_that_cannot_ask_is_told_the_setting() {
    each(Era::BOTH, |era| {
        let home = confirming("echo");
        assert_contains(
            &home.start_in("compact", era).call("fix_echo", "{}").refusal("blocked").to_string(),
            "confirm",
        );
        assert_eq!(home.calls("fix", "echo"), 0);
    });
}

#[test]
fn annotations_decide_what_is_a_write_and_what_is_destructive() {
    each([("@write", [0, 1, 1, 1]), ("@destructive", [0, 0, 0, 1])], |(rule, asked)| {
        let home = confirming(rule);
        let mut host = asking_host(&home, "compact", Era::Handshake);
        let decline = json!({"action": "decline"});
        let tools = ["echo", "write_note", "crash", "deleteNote"];
        assert_eq!(tools.map(|tool| answering(&mut host, call_of(tool, "x"), &decline).1.len()), asked);
    });
}

#[test]
fn always_is_remembered_for_one_tool_and_never_for_a_named_rule() {
    let always = json!({"action": "accept", "content": {"always": true}});
    each(Era::BOTH.into_iter().flat_map(|era| [(era, "@write", 0), (era, "*note", 1)]), |(era, rule, asked_again)| {
        let home = confirming(rule);
        let ask =
            |tool, answer: &Value| answering(&mut asking_host(&home, "compact", era), call_of(tool, "x"), answer).1;
        ask("write_note", &json!({"action": "decline", "content": {"always": true}}));
        ask("write_note", &accept());
        let schema = &ask("write_note", &always)[0]["requestedSchema"];
        assert_eq!(schema["properties"]["always"].is_object(), asked_again == 0, "{schema}");
        assert_eq!(ask("write_note", &accept()).len(), asked_again);
        assert_eq!(home.calls("fix", "write_note"), 3);
        assert_eq!(ask("deleteNote", &accept()).len(), 1);
    });
}

#[test]
fn always_holds_for_its_own_config_alone() {
    let home = confirming("@write");
    let other = home.write("other.yml", std::fs::read(home.path("state/config.yml")).unwrap());
    let always = json!({"action": "accept", "content": {"always": true}});
    answering(&mut asking_host(&home, "compact", Era::Handshake), call_of("write_note", "x"), &always);
    let mut host =
        Host::launch(home.command(&["start", "--config"]).arg(other), Era::Handshake).greet(answers_anything());
    assert_eq!(answering(&mut host, call_of("write_note", "x"), &accept()).1.len(), 1);
}

#[test]
fn a_stateless_acceptance_works_once_and_for_its_own_call() {
    let home = confirming("@write");
    let mut host = asking_host(&home, "compact", Era::Stateless);
    let mut retry = |call: &Value, state: Option<&Value>, key: &str| {
        let mut call = call.clone();
        if let Some(state) = state {
            call["requestState"] = state.clone();
        }
        if !key.is_empty() {
            call["inputResponses"] = json!({key: accept()});
        }
        let mut reply = host.request("tools/call", call);
        (reply.json["result"].take(), home.received("fix", "tools/call").len())
    };
    let call = call_of("write_note", "a");
    let (question, _) = retry(&call, None, "");
    let key = question["inputRequests"].as_object().unwrap().keys().next().unwrap();
    assert_eq!(retry(&call, None, key).1, 0);
    assert_eq!(retry(&call, Some(&json!("made up")), key).1, 0);
    for other in [call_of("write_note", "b"), call_of("deleteNote", "a")] {
        let (question, _) = retry(&call, None, "");
        assert_eq!(retry(&other, Some(&question["requestState"]), key).1, 0);
    }
    for _ in 0..2 {
        assert_eq!(retry(&call, Some(&question["requestState"]), key).1, 1);
    }
}

#[test]
fn a_confirmed_call_may_ask_questions_of_its_own() {
    each(Era::BOTH, |era| {
        let home = Home::empty();
        home.configure(json!({"servers": {"fix": home.server("fix", &["--full"])}, "tools": {"confirm": ["ask"]}}));
        let form = json!({"message": "Which colour?", "requestedSchema": {"type": "object", "properties": {}}});
        let questions = json!({"colour": {"method": "elicitation/create", "params": form}});
        let call = json!({"name": "ask", "arguments": {"questions": questions}});
        let (reply, asked) = answering(&mut asking_host(&home, "native", era), call, &accept());
        assert_eq!(reply.header()["colour"]["action"], "accept", "{reply:?}");
        assert_eq!(asked.len(), 2, "{asked:?}");
    });
}

#[test]
fn a_tool_that_wants_the_person_is_confirmed_where_the_host_cannot_see_it() {
    let home = Home::empty();
    let meta = json!({"anthropic/requiresUserInteraction": true});
    home.configure(
        home.offering(&json!([{"name": "pay", "inputSchema": {"type": "object"}, "_meta": meta}]), json!({})),
    );
    for (mode, call, asked) in [("compact", call_of("pay", "x"), 1), ("native", json!({"name": "pay"}), 0)] {
        assert_eq!(answering(&mut asking_host(&home, mode, Era::Handshake), call, &accept()).1.len(), asked, "{mode}");
    }
    assert_eq!(home.calls("fix", "pay"), 2);
}

#[test]
fn the_call_command_asks_on_a_terminal() {
    use rustix::pty;
    each([("y\n", 1), ("\n", 0)], |(typed, calls)| {
        let (home, keyboard) =
            (confirming("echo"), pty::openpt(pty::OpenptFlags::RDWR | pty::OpenptFlags::NOCTTY).unwrap());
        pty::grantpt(&keyboard).and_then(|()| pty::unlockpt(&keyboard)).unwrap();
        let flags = rustix::fs::OFlags::RDWR | rustix::fs::OFlags::NOCTTY;
        let terminal =
            rustix::fs::open(pty::ptsname(&keyboard, []).unwrap(), flags, rustix::fs::Mode::empty()).unwrap();
        rustix::io::write(&keyboard, typed.as_bytes()).unwrap();
        assert_contains(&Run::of(home.command(&["call", "fix_echo"]).stdin(terminal)).stderr, "Allow fix_echo?");
        assert_eq!(home.calls("fix", "echo"), calls);
    });
}
