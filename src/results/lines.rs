//! Ranges of lines.

use std::ops::Range;

/// A last line needs no line break to count.
pub fn count(text: &str) -> usize {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() + usize::from(!text.is_empty() && !text.ends_with('\n'))
}

/// Where some lines lie in a text, and their first and last numbers.
pub struct Selection {
    pub bytes: Range<usize>,
    pub first: usize,
    pub last: usize,
}

/// `120-180` (from 1, inclusive), `120`, `120-`, or `-50` for the last 50. An end past the text's stops there.
pub fn select(text: &str, wanted: &str) -> Result<Selection, String> {
    let total = count(text);
    let number = |digits: &str| digits.trim().parse::<usize>().ok().filter(|&number| number > 0);
    let bounds = match wanted.trim().split_once('-') {
        Some(("", last)) => number(last).map(|last| (total.saturating_sub(last) + 1, total)),
        Some((first, "")) => number(first).map(|first| (first, total.max(first))),
        Some((first, last)) => number(first).zip(number(last)).filter(|(first, last)| first <= last),
        None => number(wanted).map(|line| (line, line)),
    };
    let (first, last) = bounds.ok_or_else(|| format!("That is not a range of lines. They count from 1 to {total}."))?;
    if first > total {
        return Err(format!("The text ends at line {total}."));
    }
    let after = |lines: usize| {
        lines
            .checked_sub(1)
            .map_or(0, |nth| memchr::memchr_iter(b'\n', text.as_bytes()).nth(nth).map_or(text.len(), |at| at + 1))
    };
    Ok(Selection { bytes: after(first - 1)..after(last), first, last: last.min(total) })
}
