//! Readers for the formats that results come in. Each gives places in the text, never a changed copy
//! of it, so that what is shown stays verbatim.

pub mod markup;
pub mod python;
pub mod table;
pub mod tree;

use std::ops::Range;

/// Where `part`, a slice of `whole`, lies in it.
pub fn range_in(whole: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - whole.as_ptr().addr();
    start..start + part.len()
}
