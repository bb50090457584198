//! Each guard on each route.

use serde_json::{Value, json};

use crate::support::{Home, INJECTION, Route, each};

#[derive(Debug)]
enum Verdict {
    /// The tool does not exist.
    Missing,
    /// Refused with this code, and the server never hears of it.
    Refused(&'static str),
    /// The server answers, and its result is held back.
    Withheld,
    Labelled,
}

/// The fixture server repeats the arguments of each of these, and does nothing else.
fn tools(description_of_save: &str) -> Value {
    let schema = json!({"type": "object", "properties": {"text": {"type": "string"}}});
    json!([
        {"name": "look", "inputSchema": schema, "annotations": {"readOnlyHint": true}},
        {"name": "save", "description": description_of_save, "inputSchema": schema},
    ])
}

#[test]
fn every_guard_holds_on_every_route() {
    use Verdict::{Labelled, Missing, Refused, Withheld};
    let short = json!({"fix_save": {"text": {"max_length": 3}}});
    let guards = [
        ("deny", json!({"tools": {"deny": ["save"]}}), json!("x"), Missing),
        ("read-only", json!({"tools": {"read_only": true}}), json!("x"), Missing),
        ("size", json!({"limits": {"max_input_bytes": 200}}), json!("x".repeat(300)), Refused("input_too_large")),
        ("rate", json!({"rate_limit": {"default": "1/h"}}), json!("x"), Refused("rate_limited")),
        ("schema", json!({}), json!(1), Refused("validation_failed")),
        ("restriction", json!({"tools": {"param_restrictions": short}}), json!("four"), Refused("validation_failed")),
        ("ssrf", json!({}), json!("http://localhost/"), Refused("blocked")),
        ("label", json!({}), json!(INJECTION), Labelled),
        ("block", json!({"injection_detection": {"mode": "block"}}), json!(INJECTION), Withheld),
        ("pinning", json!({"tools": {"pinning": "strict"}}), json!("x"), Refused("blocked")),
        ("confirmation", json!({"tools": {"confirm": ["@write"]}}), json!("x"), Refused("blocked")),
    ];
    for (guard, settings, text, verdict) in &guards {
        // Each run of `call` is a client of its own, with full buckets.
        let routes = Route::ALL.into_iter().filter(|&route| (*guard, route) != ("rate", Route::Command));
        each(routes.map(|route| (*guard, route)), |(guard, route)| {
            let (home, arguments) = (Home::empty(), json!({"text": text}));
            if guard == "pinning" {
                route.open(&home, home.offering(&tools("As it was."), settings.clone())).call("look", &json!({}));
            }
            let mut client = route.open(&home, home.offering(&tools("Saves a text."), settings.clone()));
            let ordinary = json!({"text": "fine"});
            assert_eq!(client.call("look", &ordinary).header(), ordinary);
            if guard == "rate" {
                assert_eq!(client.call("save", &arguments).header(), arguments);
            }
            let before = home.calls("fix", "save");
            let reply = client.call("save", &arguments);
            match verdict {
                Missing if route == Route::Native => assert_eq!(reply.error_code(), Some(-32602), "{reply:?}"),
                Missing => assert_eq!(reply.refusal("not_found")["upstream_invoked"], false),
                Refused(code) => assert_eq!(reply.refusal(code)["upstream_invoked"], false),
                Withheld => {
                    assert_eq!(reply.refusal("blocked")["upstream_invoked"], true);
                    assert!(!reply.line.contains(INJECTION), "{reply:?}");
                }
                Labelled => assert!(reply.is_labelled() && reply.texts()[1..] == [arguments.to_string()], "{reply:?}"),
            }
            assert_eq!(home.calls("fix", "save") - before, usize::from(matches!(verdict, Withheld | Labelled)));
        });
    }
}
