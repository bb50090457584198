//! Laws of the library's hand-written parts, on generated input. The seed is fixed, so a failure repeats.

use std::{
    collections::VecDeque,
    convert::Infallible,
    io,
    ops::Range,
    pin::Pin,
    task::{Context, Poll},
};

use futures_util::FutureExt;
use proptest::{collection::vec, prelude::*, sample::Index, test_runner::RngSeed};
use serde_json::{Value, json};
use slimguard::{
    config::{Pattern, Subject},
    results::{
        page::{Cursor, PageSize},
        text_map::{self, TextMap},
    },
    wire::{
        Json, Message, ToolResult, escape,
        lines::{Line, LineReader},
    },
};
use tokio::io::{AsyncRead, ReadBuf};

pub fn cases(cases: u32) -> ProptestConfig {
    // `FUZZ=100 cargo test` tries that many times the cases, from a new seed.
    let times = std::env::var("FUZZ").ok().map(|times| times.parse::<u32>().unwrap());
    let (cases, rng_seed) = times.map_or((cases, RngSeed::Fixed(1)), |times| (cases * times, RngSeed::Random));
    ProptestConfig { cases, rng_seed, failure_persistence: None, ..ProptestConfig::default() }
}

/// Text that is dense in what JSON and UTF-8 treat specially.
fn text() -> impl Strategy<Value = String> {
    r#"[a-c u0"\\/{}\[\],:\n\r\t\x00\x08\x0cé日🦀]{0,24}"#
}

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<Option<bool>>().prop_map(|flag| json!(flag)),
        any::<i64>().prop_map(Value::from),
        any::<i16>().prop_map(|quarters| json!(f64::from(quarters) / 4.0)),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(3, 24, 4, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..4).prop_map(Value::from),
            vec((text(), inner), 0..4).prop_map(Value::from_iter)
        ]
    })
}

/// The inside of a JSON string for `text`, as serde_json writes it or in ASCII alone, as Python does.
fn literal(text: &str, ascii: bool) -> String {
    let quoted = json!(text).to_string();
    let spell = |unit: u16| if unit < 128 { char::from(unit as u8).into() } else { format!("\\u{unit:04x}") };
    let inside = &quoted[1..quoted.len() - 1];
    if ascii { inside.encode_utf16().map(spell).collect() } else { inside.into() }
}

/// A value put together again from the parts that `Json` cuts out.
fn rebuild(json: &Json) -> Value {
    match json.text().as_bytes()[0] {
        b'{' => json.members().map(|(key, value)| (key.to_string(), rebuild(&value))).collect(),
        b'[' => json.items().map(|item| rebuild(&item)).collect(),
        b'"' => json.string().unwrap().to_string().into(),
        _ => json.decode().unwrap(),
    }
}

/// A stream that gives its bytes in reads of these sizes, round and round.
struct Chunked {
    bytes: VecDeque<u8>,
    sizes: VecDeque<usize>,
}

impl AsyncRead for Chunked {
    fn poll_read(mut self: Pin<&mut Self>, _: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        self.sizes.rotate_left(1);
        let size = self.sizes[0].min(self.bytes.len()).min(buffer.remaining());
        buffer.put_slice(&self.bytes.drain(..size).collect::<Vec<_>>());
        Poll::Ready(Ok(()))
    }
}

proptest! {
    #![proptest_config(cases(200))]

    #[test]
    fn lines_are_the_same_however_the_bytes_arrive(
        lines in vec(vec(11..=u8::MAX, 0..900), 1..6),
        sizes in vec(prop_oneof![1..4_usize, 1..3000_usize], 1..5),
        limit in 0..1200_usize,
        ends_with_break: bool,
    ) {
        let mut bytes = lines.join(&b'\n');
        if ends_with_break || lines[lines.len() - 1].is_empty() {
            bytes.push(b'\n');
        }
        let mut reader = LineReader::new(Chunked { bytes: bytes.into(), sizes: sizes.into() }, limit);
        let mut next = || reader.next().now_or_never().unwrap();
        for line in lines {
            match next().unwrap() {
                Line::Whole(read) => prop_assert!(line.len() <= limit && read == line),
                Line::TooLong(ends) => {
                    let (head, tail) = ends.split_at(ends.len() / 2);
                    prop_assert!(line.len() > limit && line.starts_with(head) && line.ends_with(tail));
                }
            }
        }
        prop_assert_eq!(next(), None);
    }

    #[test]
    fn the_parts_of_json_agree_with_serde_json(value in value(), spaced: bool) {
        let text = if spaced { format!("\t{value:#}\r\n").replace("\": ", "\" :\t") } else { value.to_string() };
        // The spacing may have fallen inside a string, so the text decides what is expected.
        let Ok(expected) = serde_json::from_str::<Value>(&text) else {
            prop_assert!(Json::parse(text).is_err());
            return Ok(());
        };
        let json = Json::parse(text).unwrap();
        prop_assert!(!json.text().contains(['\n', '\r']));
        prop_assert_eq!(rebuild(&json), expected);
    }

    #[test]
    fn a_string_decodes_the_same_wherever_it_is_cut(text in text(), ascii: bool, near: Index) {
        let literal = literal(&text, ascii);
        let (before, after) = literal.split_at(escape::cut_point(&literal, near.index(literal.len() + 1)));
        prop_assert_eq!(&escape::decode(&literal), &text);
        prop_assert_eq!(escape::decode(before) + escape::decode(after), text);
    }

    #[test]
    fn a_message_is_written_as_it_was_read(id in text(), method in text(), payload in value()) {
        for message in [
            json!({"jsonrpc": "2.0", "id": id, "method": method, "params": {&method: payload}}),
            json!({"jsonrpc": "2.0", "method": method}),
            json!({"jsonrpc": "2.0", "id": 1, "result": {"value": payload}}),
            json!({"jsonrpc": "2.0", "id": id, "error": {"code": -1, "data": payload}}),
        ] {
            prop_assert_eq!(Message::parse(message.to_string()).unwrap().to_string(), message.to_string());
        }
    }

    #[test]
    fn a_pattern_of_stars_agrees_with_a_regex(glob in "[ab_*]{0,6}", name in "[ab_]{0,6}") {
        let regex = regex::Regex::new(&format!("^{}$", glob.replace('*', ".*"))).unwrap();
        prop_assert_eq!(Pattern::try_from(glob).unwrap().matches_text(&name), regex.is_match(&name));
    }

    #[test]
    fn a_rule_that_restricts_finds_its_word_in_any_style(words in vec("[a-z]{2,6}", 1..4), which: Index) {
        let capitals: Vec<_> = words.iter().map(|word| word[..1].to_uppercase() + &word[1..]).collect();
        let rule = |word: &str| Pattern::try_from(format!("*_{word}_*")).unwrap();
        for name in [words.join("_"), words.join("-"), words.join("_").to_uppercase(), capitals.concat()] {
            let tool = Subject::new("server", &name);
            prop_assert!(rule(which.get::<String>(&words)).matches_loosely(&tool), "{}", name);
            prop_assert!(!rule("unrelated").matches_loosely(&tool), "{}", name);
        }
    }

    #[test]
    fn a_cursor_works_for_its_own_result_alone(start in 0..1_usize << 32, length in 0..1_usize << 32) {
        let cursor = Cursor(start..start + length);
        let text = cursor.encode("mine");
        prop_assert_eq!(Cursor::decode(&text, "mine"), Some(cursor));
        prop_assert_eq!(Cursor::decode(&text, "other"), None);
        prop_assert_eq!(Cursor::decode(&format!("1{text}"), "mine"), None);
    }
}

proptest! {
    #![proptest_config(cases(40))]

    #[test]
    fn pages_join_to_the_text(
        blocks in vec((text(), prop_oneof![0..4_usize, 500..1500_usize], any::<bool>()), 1..4),
        tokens in 1..4000_usize,
        bytes in 1..20_000_usize,
    ) {
        let block = |(unit, times, ascii): &(String, usize, bool)| {
            format!(r#"{{"type":"text","text":"{}"}}"#, literal(unit, *ascii).repeat(*times))
        };
        let content: Vec<_> = blocks.iter().map(block).collect();
        let raw = Json::parse(format!(r#"{{"content":[{}],"structuredContent":{{"é":1}}}}"#, content.join(","))).unwrap();
        let expected: String = blocks.iter().map(|(unit, times, _)| unit.repeat(*times) + "\n").collect();
        let expected = expected + r#"{"é":1}"#;

        let (text, map) = text_map::build(raw.text(), &ToolResult::read(raw.clone()).unwrap().sources());
        prop_assert_eq!(&text, &expected);
        let (map, size) = (TextMap::new(&map), PageSize { tokens, bytes });
        let (mut next, mut joined) = (Some(Cursor(0..map.text_bytes())), String::new());
        while let Some(cursor) = next {
            let fetch = |range: Range<usize>| Ok::<_, Infallible>(raw.text().as_bytes()[range].to_vec());
            let Ok((offset, window)) = map.window(cursor.reach(size), fetch);
            let (page, after) = cursor.page(offset, &window, size).unwrap();
            prop_assert!(page.len() <= bytes || page.chars().count() == 1);
            joined.push_str(page);
            next = after;
        }
        prop_assert_eq!(joined, expected);
    }
}
