//! Estimates of o200k_base token counts. An exact tokenizer costs 50 MB and bytes per token run from
//! 1.5 to 5.5, so each byte is priced by its class and the class of the byte before it. The prices
//! are a least-squares fit to exact counts on JSON, tables, logs, code, and prose in 18 languages.

/// A longer text is judged by evenly spaced samples.
const SAMPLES: usize = 128;
const SAMPLE_BYTES: usize = 512;
/// Even a run of one character takes a token for about this many bytes.
pub const MOST_BYTES_PER_TOKEN: usize = 8;

#[derive(Clone, Copy)]
enum Class {
    Vowel,
    Consonant,
    Capital,
    Digit,
    Space,
    Break,
    /// Punctuation that merges with the word after it, or into a ruled line.
    Joiner,
    Mark,
    /// The later bytes of a character outside ASCII.
    Trail,
    /// The first byte of such a character, with the character's price.
    Lead(u8),
}

const fn class(byte: u8) -> Class {
    match byte {
        b'a' | b'e' | b'i' | b'o' | b'u' | b'y' => Class::Vowel,
        b'a'..=b'z' => Class::Consonant,
        b'A'..=b'Z' => Class::Capital,
        b'0'..=b'9' => Class::Digit,
        b' ' | b'\t' => Class::Space,
        b'\r' | b'\n' => Class::Break,
        b'-' | b'=' | b'_' | b'*' | b'#' | b'.' | b'/' => Class::Joiner,
        ..0x80 => Class::Mark,
        0x80..0xc0 => Class::Trail,
        0xc0..0xce | 0xe1 => Class::Lead(18),   // accented Latin
        0xce..0xe0 => Class::Lead(31),          // Greek, Cyrillic, Hebrew, Arabic
        0xe0 => Class::Lead(38),                // Indic scripts, Thai
        0xe2 | 0xee | 0xef => Class::Lead(140), // symbols
        0xe3 => Class::Lead(63),                // kana
        0xe4..0xea => Class::Lead(75),          // Chinese characters
        0xea..0xee => Class::Lead(71),          // Hangul
        0xf0.. => Class::Lead(194),             // emoji
    }
}

/// What a byte adds, in hundredths of a token.
const fn price(before: Class, byte: Class) -> u8 {
    use Class::*;
    match (before, byte) {
        (_, Lead(price)) => price,
        (Lead(_), _) | (_, Trail) => 0,
        (Vowel, Vowel) => 30,
        (Consonant, Consonant) | (Capital, Vowel | Consonant) => 0,
        (Vowel | Consonant, Vowel | Consonant) => 24,
        (Capital, Capital) => 42,
        (Vowel | Consonant, Capital) => 170,
        (Space, Vowel | Consonant) => 9,
        (Space, Capital) => 50,
        (Digit, Vowel | Consonant | Capital) => 94,
        (Mark, Vowel | Consonant | Capital) => 39,
        (Joiner, Vowel | Consonant | Capital) => 65,
        (Break, Vowel | Consonant | Capital) => 53,
        (Trail, Vowel | Consonant | Capital) => 135,
        (Digit, Digit) => 31,
        (Space, Digit) => 194,
        (Vowel | Consonant | Capital, Digit) => 89,
        (_, Digit) => 75,
        (Space, Space) => 1,
        (Break, Space) => 104,
        (_, Space) => 14,
        (Joiner | Mark | Break, Break) => 0,
        (_, Break) => 203,
        (Joiner, Joiner) => 5,
        (Joiner | Mark, Joiner | Mark) => 7,
        (Space | Break, Joiner | Mark) => 74,
        (Digit, Joiner | Mark) => 108,
        (_, Mark) => 85,
        (_, Joiner) => 0,
    }
}

/// One byte of each class that can come before another.
const BEFORE: [u8; 10] = [b'a', b'b', b'A', b'0', b' ', b'\n', b'-', b'!', 0x80, 0xc0];

/// `price`, worked out ahead: the row for each byte that can come before, and the rows.
static ROW: [u8; 256] = {
    let (mut rows, mut byte) = ([0; 256], 0);
    while byte < 256 {
        rows[byte] = match class(byte as u8) {
            Class::Vowel => 0,
            Class::Consonant => 1,
            Class::Capital => 2,
            Class::Digit => 3,
            Class::Space => 4,
            Class::Break => 5,
            Class::Joiner => 6,
            Class::Mark => 7,
            Class::Trail => 8,
            Class::Lead(_) => 9,
        };
        byte += 1;
    }
    rows
};
static PRICES: [[u8; 256]; BEFORE.len()] = {
    let (mut prices, mut cell) = ([[0; 256]; BEFORE.len()], 0);
    while cell < 256 * BEFORE.len() {
        prices[cell / 256][cell % 256] = price(class(BEFORE[cell / 256]), class(cell as u8));
        cell += 1;
    }
    prices
};

fn prices(bytes: &[u8]) -> impl Iterator<Item = usize> {
    bytes.array_windows().map(|&[before, byte]| PRICES[usize::from(ROW[usize::from(before)])][usize::from(byte)].into())
}

pub fn estimate(text: &str) -> usize {
    let bytes = text.as_bytes();
    let hundredths = if bytes.len() <= SAMPLES * SAMPLE_BYTES {
        prices(bytes).sum()
    } else {
        let sample = |nth: usize| &bytes[nth * (bytes.len() - SAMPLE_BYTES) / (SAMPLES - 1)..][..SAMPLE_BYTES];
        let sampled: usize = (0..SAMPLES).map(|nth| prices(sample(nth)).sum::<usize>()).sum();
        sampled * bytes.len() / (SAMPLES * (SAMPLE_BYTES - 1))
    };
    hundredths.div_ceil(100).max(bytes.len().div_ceil(MOST_BYTES_PER_TOKEN))
}

/// The longest start of `text` that fits `budget` tokens, and at least one character.
pub fn head(text: &str, budget: usize) -> &str {
    let longest = text.len().min(budget.saturating_mul(MOST_BYTES_PER_TOKEN));
    let mut spent = 0;
    let over = prices(&text.as_bytes()[..longest]).position(|price| {
        spent += price;
        spent > budget.saturating_mul(100)
    });
    &text[..text.floor_char_boundary(over.map_or(longest, |at| at + 1)).max(text.ceil_char_boundary(1))]
}

/// `text` without its last, unfinished line, unless that is most of it.
pub fn whole_lines(text: &str) -> &str {
    text.rfind('\n').filter(|&at| at >= text.len() / 2).map_or(text, |at| &text[..=at])
}
