//! Which results are shortened, what is delivered instead, and that the pages are the text.

use serde_json::json;

use crate::support::{Era, Home, each};

#[test]
fn a_result_over_the_threshold_is_shortened_in_every_mode() {
    let cases = [
        ("native", json!({}), 5_000, 50_000),
        ("compact", json!({}), 5_000, 50_000),
        ("compact", json!({"threshold_tokens": 30_000}), 50_000, 200_000),
    ];
    each(cases, |(mode, results, whole, shortened)| {
        let home = Home::with(json!({"results": results}));
        let mut host = home.start_in(mode, Era::Handshake);
        let mut text = |bytes: usize| match mode {
            "native" => host.invoke("text", json!({"bytes": bytes})),
            _ => host.call("fix_text", json!({"bytes": bytes})),
        };
        assert_eq!(text(whole).texts()[0].len(), whole);
        let reply = text(shortened);
        assert!(reply.header()["kind"].is_string() && reply.header()["tokens"].is_u64(), "{reply:?}");
        assert!(reply.line.len() < shortened / 2, "{reply:?}");
        assert_eq!(host.read_all(&reply.result_ref()).len(), shortened);
    });
}

#[test]
fn pages_join_to_the_text_whatever_it_holds() {
    let home = Home::new();
    let mut host = home.start();
    for unit in ["a line\r\n", "日本語🦀e\u{301}", "\"\\\t\u{0}\u{2028}", "x", "\n"] {
        let text = unit.repeat(120_000 / unit.len());
        let stored = host.call("fix_file", json!({"path": home.write("big.txt", &text)})).result_ref();
        let pages: Vec<_> = host.pages(&stored).into_iter().map(|(_, page)| page).collect();
        assert!(pages.len() > 1 && pages.concat() == text, "{unit:?}");
    }
}

#[test]
fn the_text_is_every_text_block_then_a_structure_that_is_no_copy() {
    let home = Home::new();
    let mut host = home.start();
    let long = "many words ".repeat(5_000);
    let record = json!({"rows": [long], "more": false});
    let block = |text: &str| json!({"type": "text", "text": text});
    let resource = json!({"type": "resource", "resource": {"uri": "note:1", "text": "embedded"}});
    for (result, text) in [
        (json!({"content": [block(&long), resource, block("end")]}), format!("{long}\nembedded\nend")),
        (json!({"content": [block(&long)], "structuredContent": {"content": long}}), long.clone()),
        (json!({"content": [block(&format!("{record:#}"))], "structuredContent": record}), format!("{record:#}")),
        (json!({"content": [block("summary")], "structuredContent": record}), format!("summary\n{record}")),
        (json!({"content": [], "structuredContent": record}), record.to_string()),
    ] {
        let reply = host.call_for_result(&result);
        assert!(reply.result()["structuredContent"].is_null(), "{reply:?}");
        assert!(host.read_all(&reply.result_ref()) == text, "{:.200}", result.to_string());
    }
}

#[test]
fn images_meta_and_the_error_flag_always_pass() {
    let home = Home::new();
    let mut host = home.start();
    let image = json!({"type": "image", "mimeType": "image/png", "data": "AAAA".repeat(50_000)});
    let only_image = json!({"content": [image]});
    assert!(host.call_for_result(&only_image).result() == &only_image);

    let text = json!({"type": "text", "text": "it failed ".repeat(10_000)});
    let reply = host.call_for_result(json!({"content": [text, image], "isError": true, "_meta": {"trace": 1}}));
    assert_eq!(home.stored_refs(&[]), [reply.result_ref()]);
    assert!(reply.result()["content"].as_array().unwrap().contains(&image));
    assert_eq!((&reply.result()["isError"], &reply.result()["_meta"]["trace"]), (&json!(true), &json!(1)));
}
