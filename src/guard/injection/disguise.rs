//! Undoing the ways in which text is hidden from a person or a filter and still read by a model.

use unicode_normalization::UnicodeNormalization;

use crate::wire::escape;

/// The first bytes of the characters that [`remove`] changes: invisible ones, tags, odd spaces, combining marks, Greek,
/// Cyrillic, and full-width, circled and mathematical letters; and JSON's escapes for them.
pub const BYTES: &str = r"\xC2[\xA0\xAD]|[\xCC-\xD1]|\xE2\x80[\x80-\x8F\xAA-\xAF]|\xE2\x81[\x9F-\xAF]|\xE2[\x92\x93]|\xEF\xBB\xBF|\xEF\xBC[\xA1-\xBA]|\xEF\xBD[\x81-\x9A]|\xF0\x9D|\xF3\xA0|\\u[0-9a-f]{4}";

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
    let mut letters = LOOK_ALIKES.chars().skip_while(|&letter| letter != character);
    if character.is_ascii() { character } else { letters.nth(1).unwrap_or(character) }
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
    let text = if text.contains("\\u") { escape::decode(text) } else { text.into() };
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
        let is_foreign = matches!(character, '\u{200b}'..='\u{200d}' | '\u{2060}') || latin(character) != character;
        plain.had_disguised_word |= is_foreign && before.is_ascii_alphabetic();
        if !is_invisible(character) {
            plain.text.push(hidden.map_or_else(|| latin(character), |letter| letter.to_ascii_lowercase()));
        }
        before = character;
    }
    plain
}
