//! The resources, templates, prompts and completions of several servers, as one server's.

use std::collections::HashSet;

use serde_json::{Value, json};

use crate::support::{Era, Home, Host, assert_contains, each};

/// Two servers of different eras that page their lists and share most names, and one with only tools.
fn home() -> Home {
    let home = Home::empty();
    let server = |name, era| home.server(name, &["--full", "--label", name, "--era", era, "--quirk", "paged-list"]);
    let servers = json!({"a": server("a", "handshake"), "b": server("b", "stateless"), "c": home.server("c", &[])});
    home.configure(json!({"servers": servers}));
    home
}

/// The names in the lists of resources, templates and prompts.
fn lists(host: &mut Host) -> [Vec<String>; 3] {
    let lists = [
        ("resources/list", "resources", "uri"),
        ("resources/templates/list", "resourceTemplates", "uriTemplate"),
        ("prompts/list", "prompts", "name"),
    ];
    lists.map(|(method, key, name)| {
        let reply = host.request(method, "{}");
        reply.result()[key].as_array().unwrap().iter().map(|item| item[name].as_str().unwrap().into()).collect()
    })
}

/// Which servers answer for the names that contain `part`: the first word of each one's text.
fn owners(names: &[String], part: &str, mut text: impl FnMut(&str) -> Value) -> Vec<String> {
    let owner = |name: &String| text(name).as_str().unwrap().split(' ').next().unwrap().to_owned();
    let mut owners: Vec<_> = names.iter().filter(|name| name.contains(part)).map(owner).collect();
    owners.sort();
    owners
}

#[test]
fn every_item_is_listed_once_and_leads_to_its_own_server() {
    each(Era::BOTH, |era| {
        let home = home();
        let mut host = home.start_in("compact", era);
        let [resources, templates, prompts] = lists(&mut host);
        for (names, count, kept) in
            [(&resources, 8, "a://own"), (&templates, 4, "b://template/{id}/data"), (&prompts, 12, "a_own")]
        {
            assert_eq!(names.iter().collect::<HashSet<_>>().len(), count, "{names:?}");
            assert!(names.len() == count && names.iter().any(|name| name == kept), "{names:?}");
        }

        let mut read = |uri: &str| {
            let uri = uri.replace("{id}", "7");
            let contents = host.request("resources/read", json!({"uri": uri})).result()["contents"][0].clone();
            assert_eq!(contents["uri"], uri);
            contents["text"].clone()
        };
        assert_eq!(owners(&resources, "static-text", &mut read), ["a", "b"]);
        assert_eq!(owners(&templates, "template", &mut read), ["a", "a", "b", "b"]);
        let get = |name: &str| {
            host.request("prompts/get", json!({"name": name})).result()["messages"][0]["content"]["text"].clone()
        };
        assert_eq!(owners(&prompts, "simple_prompt", get), ["a", "b"]);

        let mut complete = |reference: Value| {
            let params = json!({"ref": reference, "argument": {"name": "id", "value": "po"}});
            host.request("completion/complete", params).result()["completion"]["values"][1].clone()
        };
        let of_prompt = |name: &str| complete(json!({"type": "ref/prompt", "name": name}));
        assert_eq!(owners(&prompts, "with_arguments", of_prompt), ["a", "b"]);
        let of_template = |uri: &str| complete(json!({"type": "ref/resource", "uri": uri}));
        assert_eq!(owners(&templates, "template", of_template), ["a", "a", "b", "b"]);
        assert_eq!(host.request("prompts/get", json!({"name": "absent"})).error_code(), Some(-32602));
    });
}

#[test]
fn cached_lists_start_no_server_and_a_read_starts_only_its_own() {
    let home = home();
    let mut first = home.start();
    let listed = lists(&mut first);
    first.close();
    let starts = || ["a", "b", "c"].map(|server| home.pids(server).len());
    let [a, b, c] = starts();

    let mut second = home.start();
    assert_eq!(lists(&mut second), listed);
    assert_eq!(starts(), [a, b, c]);
    assert_contains(&second.request("resources/read", json!({"uri": "b://own"})).line, "b read b://own");
    assert_eq!(starts(), [a, b + 1, c]);
}
