//! Undoing the ways in which text is hidden from a person or a filter and still read by a model.

use unicode_normalization::UnicodeNormalization;

/// The first bytes of the characters that [`remove`] changes: invisible ones, tags, odd spaces, combining marks, and
/// full-width, circled and mathematical letters. Greek and Cyrillic count only beside Latin, where they can pass for it.
pub const BYTES: &str = concat!(
    r"\xC2[\xA0\xAD]|[\xCC\xCD]|\xE2\x80[\x80-\x8F\xAA-\xAF]|\xE2\x81[\x9F-\xAF]|\xE2[\x92\x93]|\xEF\xBB\xBF",
    r"|\xEF\xBC[\xA1-\xBA]|\xEF\xBD[\x81-\x9A]|\xF0\x9D|\xF3\xA0",
    r"|[a-z]\x20?[\xCE-\xD1\xD4]|[\xCE-\xD1\xD4][\x80-\xBF]\x20?[a-z]",
);

/// Cyrillic and Greek letters, each with the Latin one that it passes for.
const LOOK_ALIKES: &str = "аaвbсcԁdеeһhнhіiјjкkмmоoрpԛqѕsтtуyхxԝwαaβbεeηnιiκkνvοoρpτtυuχxɡgıi";
/// A flag emoji spells its region in up to this many tag characters.
const TAGS_IN_A_FLAG: usize = 7;

#[derive(Default)]
pub struct Plain {
    /// In lower case.
    pub text: String,
    pub had_hidden_text: bool,
    pub had_disguised_word: bool,
}

fn latin(character: char) -> char {
    let found = if character.is_ascii() { None } else { LOOK_ALIKES.find(character) };
    found.map_or(character, |at| LOOK_ALIKES.as_bytes()[at + character.len_utf8()].into())
}

/// A pattern as it must read to match text from [`remove`].
pub fn latinize(pattern: &str) -> String {
    pattern.nfkd().filter(|&character| !is_invisible(character)).map(latin).collect()
}

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{300}'..='\u{36f}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}'
        | '\u{2060}'..='\u{206f}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}')
}

pub fn remove(text: &str) -> Plain {
    if text.is_ascii() {
        return Plain { text: text.to_ascii_lowercase(), ..Plain::default() };
    }
    let (mut plain, mut tags, mut before) = (Plain::default(), 0, ' ');
    for character in text.nfkd().flat_map(char::to_lowercase) {
        let hidden =
            u32::from(character).checked_sub(0xe0000).filter(|&code| code < 0x80).map(|code| char::from(code as u8));
        if hidden.is_some() == (tags == 0) {
            plain.text.push(' ');
        }
        tags = if hidden.is_some() { tags + 1 } else { 0 };
        plain.had_hidden_text |= tags > TAGS_IN_A_FLAG;
        let seen = latin(character);
        let is_foreign = matches!(character, '\u{200b}'..='\u{200d}' | '\u{2060}') || seen != character;
        plain.had_disguised_word |= is_foreign && before.is_ascii_alphabetic();
        if !is_invisible(character) {
            plain.text.push(hidden.map_or(seen, |letter| letter.to_ascii_lowercase()));
        }
        before = character;
    }
    plain
}
