//! Outlines, and reading a stored result by query, lines and jq.

use serde_json::{Value, json};
use slimguard::results::tokens;

use crate::support::{
    Era, Home, Host, Reply, assert_contains, each,
    samples::{NEEDLE, SAMPLES, Sample},
};

const BYTES: usize = 60_000;

struct Reader {
    host: Host,
    home: Home,
    result_ref: String,
}

impl Reader {
    fn new(mode: &str, results: Value) -> Self {
        let home = Home::with(json!({"results": results, "index": {"semantic": false}}));
        Self { host: home.start_in(mode, Era::Handshake), home, result_ref: String::new() }
    }

    fn of(text: &str) -> Self {
        let mut reader = Self::new("compact", json!({}));
        reader.store(text);
        reader
    }

    fn call(&mut self, text: &str) -> Reply {
        self.host.call("fix_file", json!({"path": self.home.write("sample", text)}))
    }

    fn store(&mut self, text: &str) -> Reply {
        let reply = self.call(text);
        self.result_ref = reply.result_ref();
        reply
    }

    fn ask(&mut self, mut arguments: Value) -> Reply {
        arguments["result_ref"] = self.result_ref.clone().into();
        self.host.invoke("read_result", arguments)
    }

    #[track_caller]
    fn body(&mut self, arguments: Value) -> String {
        let reply = self.ask(arguments.clone());
        assert!(reply.result()["isError"] != true && reply.header()["matching"] != 0, "{arguments}: {reply:?}");
        reply.texts()[1].to_owned()
    }

    #[track_caller]
    fn assert_suggestions_work(&mut self, outline: &Reply) {
        let (_, calls) = outline.texts()[1].rsplit_once("All else is withheld.").unwrap();
        assert!(calls.lines().count() > 1, "{outline:?}");
        for call in calls.lines().skip(1) {
            assert!(!self.body(serde_json::from_str(call).unwrap()).trim().is_empty(), "{call}");
        }
    }
}

#[test]
fn each_kind_is_named_outlined_within_budget_and_searched() {
    each([("compact", 450), ("extreme", 230)], |(mode, budget)| {
        let mut reader = Reader::new(mode, json!({}));
        for sample in SAMPLES {
            let outline = reader.store(&sample.text(BYTES));
            assert_eq!(outline.header()["kind"], sample.kind, "{sample:?}");
            assert!(tokens::estimate(&outline.texts().concat()) <= budget, "{outline:?}");
            reader.assert_suggestions_work(&outline);
            assert_contains(&reader.body(json!({"query": NEEDLE})), NEEDLE);
        }
    });
}

#[test]
fn outlines_say_what_matters_in_each_kind() {
    let mut reader = Reader::new("compact", json!({}));
    for (name, said) in [
        ("json", r#".colour: text, only "red", "green", "blue""#),
        ("json in a string", ".body is JSON inside a string"),
        ("json after a sentence", ".id: number 0 to "),
        ("fenced json", ".id: number 0 to "),
        ("cut-off json", "JSON that is cut off"),
        ("python tuples", ".[4]: date 2020-01-02T03:04:00"),
        ("spreadsheet csv", "Above the header:\nStock list"),
        ("log", "2: ERROR no red paint (×"),
        ("markdown", "3: ## Step 0"),
        ("html", "## Step 1"),
        ("snapshot", "button ×"),
        ("diff", "1: part0.rs +1 -1"),
        ("git log", "by 3 authors"),
        ("c", "2: static int step_0("),
        ("javascript", "1: export const step0"),
        ("files", "under /srv/site/"),
    ] {
        assert_contains(reader.store(&Sample::named(name).text(BYTES)).texts()[1], said);
    }
}

#[test]
fn long_markdown_keeps_every_heading_and_takes_none_from_its_code() {
    let (steps, code) = (Sample::named("markdown").text(300_000), "# a comment\n".repeat(30_000));
    let outline = Reader::new("compact", json!({})).store(&format!("{steps}```sh\n{code}```\n{steps}"));
    assert_contains(outline.texts()[1], &format!("with {} headings", 2 * (1 + steps.matches("## ").count())));
}

#[test]
fn jq_gets_rows_from_every_table_and_lines_from_text() {
    let row = r#"{"id":0,"name":"harbour","colour":"red"}"#;
    let mut reader = Reader::new("compact", json!({}));
    for (name, first) in [
        ("tsv", row),
        ("spreadsheet csv", row),
        ("markdown table", row),
        ("psql", row),
        ("fenced csv", r#"{"id":null,"name":"x","colour":"red"}"#),
        ("csv", r#"{"id":0,"name":"harbour, é","colour":"red"}"#),
        ("ragged csv", r#"{"id":0,"name":"harbour","colour":"red","note":null}"#),
        ("aligned", r#"{"IMAGE":"nginx","PORTS":"","NAME":"harbour-0"}"#),
        ("json blocks", r#"{"id":0,"name":"harbour"}"#),
        ("python dicts", r#"{"id":0,"name":"harbour","tags":["red"],"state":"<State.ON: 1>"}"#),
        ("python tuples", r#"[0,"harbour","red",1.50,"2020-01-02T03:04:00",null]"#),
        ("files", "/srv/site/red/harbour/part0.txt"),
    ] {
        reader.store(&Sample::named(name).text(BYTES));
        assert_eq!(reader.body(json!({"jq": ".[0]"})).trim_end(), first, "{name}");
    }
}

#[test]
fn common_jq_idioms_work() {
    let mut reader = Reader::of(&format!(r#"{{"big": 12345678901234567890123, "pad": "{}"}}"#, "word ".repeat(9000)));
    for (filter, output) in [
        (".big, .big + 1", "12345678901234567890123\n12345678901234567890124"),
        (r#"[1, "a\"b", null] | @csv"#, r#"1,"a""b","#),
        (r#"[1, "a\tb", null] | @tsv"#, "1\ta\\tb\t"),
        (r#"[1, null, "a"], [] | join("-")"#, "1--a\n"),
        ("2 | IN(1, 2)", "true"),
        ("[paths], (to_entries | map(.key))", "[[\"big\"],[\"pad\"]]\n[\"big\",\"pad\"]"),
        (r#"[{name: "a", value: false}, {Key: "b", Value: 2}] | from_entries"#, r#"{"a":false,"b":2}"#),
        (r#"null | setpath(["a", 1]; 2)"#, r#"{"a":[null,2]}"#),
        ("{a: [1]} | [tostream]", r#"[[["a",0],1],[["a",0]],[["a"]]]"#),
        ("env", "{}"),
    ] {
        assert_eq!(reader.body(json!({"jq": filter})), format!("{output}\n"), "{filter}");
    }
}

#[test]
fn a_reading_that_cannot_be_done_says_what_to_try() {
    let mut reader = Reader::of(&"one line\r\n".repeat(5000));
    for (arguments, said) in [
        (json!({"lines": "5001-5002"}), "ends at line 5000"),
        (json!({"lines": "9-3"}), "from 1 to 5000"),
        (json!({"lines": "1", "jq": "."}), "only one way"),
        (json!({"jq": ".[0"}), "does not parse"),
        (json!({"jq": "nope"}), "`nope` does not exist"),
        (json!({"jq": ".name"}), "an array of the text's lines"),
        (json!({"jq": "last(repeat(1))"}), "was stopped"),
    ] {
        let refusal = reader.ask(arguments).refusal("invalid_input").to_string();
        assert!(refusal.contains(said) && refusal.len() < 800, "{refusal}");
    }
    assert_contains(reader.ask(json!({"query": NEEDLE})).texts()[1], "Nothing in this result matches");
    assert_eq!(reader.body(json!({"lines": "4999-6000"})), "one line\r\n".repeat(2));
}

#[test]
fn a_long_output_of_jq_is_a_result_of_its_own() {
    let text = Sample::named("prose").text(BYTES);
    let mut reader = Reader::of(&text);
    let output = reader.ask(json!({"jq": ".[]"})).result_ref();
    assert!(output != reader.result_ref && reader.host.read_all(&output) == text);
}

#[test]
fn the_command_line_reads_as_the_tool_does() {
    let mut reader = Reader::of(&Sample::named("csv").text(BYTES));
    for (way, value) in [("query", NEEDLE), ("lines", "-3"), ("jq", "length")] {
        let shown = reader.home.run(&["results", "show", &reader.result_ref, &format!("--{way}"), value]).output();
        assert_eq!(shown, reader.body(json!({way: value})));
    }
}

#[test]
fn jq_gets_a_structure_that_is_no_copy() {
    let mut reader = Reader::new("compact", json!({}));
    let long = Sample::named("prose").text(BYTES);
    for (text, note, said) in
        [(&long[..], "short", "ends with structuredContent"), ("Done.", &long, "before it:\nDone.")]
    {
        let result = json!({"content": [{"type": "text", "text": text}], "structuredContent": {"n": 7, "note": note}});
        let outline = reader.host.call_for_result(result);
        reader.result_ref = outline.result_ref();
        assert_contains(outline.texts()[1], said);
        reader.assert_suggestions_work(&outline);
        assert_eq!(reader.body(json!({"jq": ".n"})), "7\n");
    }
}

#[test]
fn endless_nesting_and_endless_lines_are_outlined_and_read() {
    let nested = |open: &str, close: &str| format!("{}\"{NEEDLE}\"{}", open.repeat(100_000), close.repeat(100_000));
    let mut reader = Reader::new("compact", json!({}));
    for text in [
        nested("[", "]"),
        nested("{\"a\":", "}"),
        nested("(", ",)"),
        format!("<html>{}", nested("<div>", "</div>")),
        format!("# One\n## Two\n{}", nested("- ", "")),
        format!("{} {NEEDLE}", "🦀".repeat(500_000)),
    ] {
        let outline = reader.store(&text);
        reader.assert_suggestions_work(&outline);
        assert_contains(&reader.body(json!({"query": NEEDLE})), NEEDLE);
    }
}

#[test]
fn source_and_exempt_tools_pass_whole_where_other_results_do_not() {
    let cases = [
        ("compact", json!({}), "rust", 6000, true),
        ("compact", json!({}), "diff", 6000, true),
        ("compact", json!({}), "rust", 9000, false),
        ("compact", json!({}), "markdown", 6000, false),
        ("compact", json!({}), "cut-off json lines", 6000, false),
        ("extreme", json!({}), "rust", 800, false),
        ("extreme", json!({}), "prose", 500, true),
        ("extreme", json!({"exempt": ["fix_file"]}), "prose", 9000, true),
        ("extreme", json!({"exempt": ["fix_echo"]}), "prose", 9000, false),
    ];
    each(cases, |(mode, results, name, size, is_whole)| {
        let text = Sample::named(name).text(BYTES);
        let text = tokens::head(&text, size);
        assert_eq!(Reader::new(mode, results).call(text).texts()[0] == text, is_whole);
    });
}

#[test]
fn a_footer_is_no_row_and_a_stray_quote_costs_none() {
    let table = |separator: &str, odd: &str| {
        let row = |id| format!("{id}{separator}{}{separator}red\n", if id % 700 == 0 { odd } else { "harbour" });
        format!("id{separator}name{separator}colour\n") + &(1..=2000).map(row).collect::<String>()
    };
    let texts = [
        table(" | ", "quay") + "Showing 2000 zebras\n",
        table(",", "quay") + "\nShowing 2,000 zebras\n",
        table(",", "quay").replace("2000,harbour,red", "2000,Acme zebras Inc."),
        table("\t", "quay").replace("2000\tharbour\tred", "2000\tAcme zebras Inc.\t"),
        table("\t", "\"6 inch") + "(2000 zebras)",
        table(",", "\"two\nlines \"\"quoted\"\"\"") + "No more zebras.",
    ];
    each(0..texts.len(), |nth| {
        let mut reader = Reader::of(&texts[nth]);
        assert_eq!(reader.body(json!({"jq": "[length, (map(select(.id > 1500)) | length)]"})).trim_end(), "[2000,500]");
        assert_contains(&reader.body(json!({"query": "zebras"})), "zebras");
    });
}
