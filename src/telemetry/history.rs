//! Reading the audit log back.

use std::{
    collections::VecDeque,
    io::{self, BufRead},
    path::Path,
};

use super::{
    audit::Line,
    log_file::{self, Follower},
};

/// A line that a crash cut short is passed over.
pub fn parse(text: &[u8]) -> Option<Line> {
    serde_json::from_slice(text).ok()
}

/// The last `limit` lines, from as many rotated files as that takes.
pub fn latest(follower: &mut Follower, path: &Path, limit: usize) -> io::Result<VecDeque<Line>> {
    let mut lines = last(std::iter::from_fn(|| follower.next_line().transpose()), limit)?;
    let mut history = log_file::history(path);
    while lines.len() < limit
        && let Some(file) = history.next()
    {
        let mut older = last(file?.split(b'\n'), limit - lines.len())?;
        older.append(&mut lines);
        lines = older;
    }
    Ok(lines)
}

fn last(texts: impl Iterator<Item = io::Result<Vec<u8>>>, limit: usize) -> io::Result<VecDeque<Line>> {
    let mut lines = VecDeque::new();
    for text in texts {
        lines.extend(parse(&text?));
        if lines.len() > limit {
            lines.pop_front();
        }
    }
    Ok(lines)
}
