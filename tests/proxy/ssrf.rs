//! Which arguments count as addresses, and the settings that lift a refusal. The addresses are only
//! text: the fixture server repeats them and opens no connection.

use serde_json::{Value, json};

use crate::support::{Home, assert_contains, each};

fn is_refused(settings: Value, own_keys: Value, tool: &str, arguments: &Value) -> bool {
    let home = Home::empty();
    let schema = json!({"type": "object", "properties": {"peer": {"type": "string", "format": "hostname"}}});
    let tools = json!([
        {"name": "open", "inputSchema": schema},
        {"name": "closed", "inputSchema": schema, "annotations": {"openWorldHint": false}},
    ]);
    let mut config = home.offering(&tools, json!({"ssrf": settings}));
    config["servers"]["fix"]["ssrf"] = own_keys;
    home.configure(config);
    let reply = home.start().call(&format!("fix_{tool}"), arguments);
    let is_refused = reply.header() != *arguments;
    if is_refused {
        assert_contains(&reply.refusal("blocked").to_string(), "ssrf");
        assert!(!reply.line.contains("hunter2"), "a value is repeated in {reply:?}");
    }
    assert_eq!(home.calls("fix", tool), usize::from(!is_refused));
    is_refused
}

#[test]
fn an_address_is_found_at_any_depth_and_in_any_spelling() {
    let cases = [
        ("open", json!({"url": "http://127.0.0.1/hunter2"}), true),
        ("open", json!({"jobs": [{"next": ["ws://[::1]:9/"]}]}), true),
        ("open", json!({"a": " HTTP://0x7f.1/"}), true),
        ("open", json!({"a": "ftp://user:hunter2@2130706433/"}), true),
        ("open", json!({"a": "https://[::ffff:127.0.0.1]/"}), true),
        ("open", json!({"host": "localhost:5432"}), true),
        ("open", json!({"url": "127.0.0.1/login?next=http://localhost"}), true),
        ("open", json!({"url": "127.0.0.1/a b"}), true),
        ("open", json!({"uri": "notes://localhost/a"}), false),
        ("open", json!({"peer": "127.0.0.1"}), true),
        ("open", json!({"title": "127.0.0.1"}), false),
        ("closed", json!({"url": "http://127.0.0.1/"}), false),
    ];
    each(cases, |(tool, arguments, refused)| {
        assert_eq!(is_refused(json!({}), json!({"allow_domains": []}), tool, &arguments), refused);
    });
}

#[test]
fn settings_lift_a_refusal_only_for_what_they_name() {
    let cases: [(Value, &[&str], bool); 8] = [
        (json!({"mode": "log"}), &[], false),
        (json!({"mode": "off"}), &[], false),
        (json!({"block_private_ips": false}), &[], false),
        (json!({"block_private_ips": false, "block_domains": ["localhost"]}), &[], true),
        (json!({"allow_domains": ["localhost"]}), &[], false),
        (json!({"allow_domains": ["*"]}), &[], true),
        (json!({}), &["localhost"], false),
        (json!({}), &["*"], false),
    ];
    each(cases, |(settings, own, refused)| {
        let arguments = json!({"url": "http://localhost:3000/"});
        assert_eq!(is_refused(settings, json!({"allow_domains": own}), "open", &arguments), refused);
    });
}
