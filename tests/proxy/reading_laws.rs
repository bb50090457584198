//! Laws of outlines, fragments and line ranges, on whole and mangled text of each kind.

use proptest::{
    collection::vec,
    prelude::*,
    sample::{Index, select},
};
use slimguard::results::{
    Document, jq, lines, outline,
    page::{Cursor, PageSize},
    tokens,
};

use crate::{properties::cases, support::samples::SAMPLES};

/// What formats treat specially, and characters of several bytes.
const NOISE: &str = r#"[-a1 "'\\{}\[\]()<>,;:|#`@+\n\r\t\x00\u{a0}\u{feff}é日🦀]"#;

/// A sample with some stretches replaced by noise, or noise alone.
fn text() -> impl Strategy<Value = String> {
    let noise = |most: usize| proptest::string::string_regex(&format!("{NOISE}{{0,{most}}}")).unwrap();
    let edits = vec((any::<Index>(), prop_oneof![5 => 0..9_usize, 1 => 0..3000_usize], noise(5)), 0..5);
    let mangled = (select(SAMPLES), 0..3000_usize, edits).prop_map(|(sample, bytes, edits)| {
        let mut text = sample.text(bytes);
        for (place, length, noise) in edits {
            let start = text.floor_char_boundary(place.index(text.len() + 1));
            text.replace_range(start..text.floor_char_boundary(start + length), &noise);
        }
        text
    });
    prop_oneof![6 => mangled, 1 => noise(200)]
}

proptest! {
    #![proptest_config(cases(1500))]

    #[test]
    fn any_text_is_outlined_within_budget_and_can_be_filtered(text in text(), budget in 180..400_usize) {
        let document = Document::new(text, None);
        let outline = outline(&document, budget);
        prop_assert!(!outline.contains("could not be outlined") && tokens::estimate(&outline) <= budget, "{outline}");
        prop_assert!(jq::input(&document).is_ok());
    }

    #[test]
    fn fragments_are_verbatim_and_within_budget(text in text(), tokens in 1..700_usize) {
        let document = Document::new(text, None);
        let found = document.query("harbour red paint 1", PageSize { tokens, bytes: usize::MAX }, || None).text;
        prop_assert!(tokens::estimate(&found) <= tokens + 1, "{found}");
        // A budget may be so small that it ends within a label.
        let is_label = |line: &str| ["[line", "[header]"].iter().any(|label| line.starts_with(label) || label.starts_with(line));
        for fragment in found.split_inclusive('\n').collect::<Vec<_>>().split(|line| is_label(line)) {
            prop_assert!(document.text.contains(fragment.concat().trim_end()), "{found}");
        }
    }

    #[test]
    fn line_ranges_and_their_pages_join_to_the_text(text in text(), step in 1..40_usize, tokens in 1..200_usize) {
        let mut joined = String::new();
        for first in (1..=lines::count(&text)).step_by(step) {
            let mut cursor = Some(Cursor(lines::select(&text, &format!("{first}-{}", first + step - 1)).unwrap().bytes));
            while let Some((page, next)) = cursor.and_then(|at| at.page(0, &text, PageSize { tokens, bytes: 500 })) {
                joined += page;
                cursor = next;
            }
        }
        prop_assert_eq!(joined, text);
    }
}
