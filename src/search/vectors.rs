//! A cache of vectors, one file for each model, by the hash of the text that each stands for.

use std::io;

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::Vector;
use crate::state::{self, StateFolder};

/// The oldest make way beyond this.
const MOST_VECTORS: usize = 10_000;

pub type Key = [u8; 16];

pub fn key(text: &str) -> Key {
    Sha256::digest(text).as_chunks().0[0]
}

fn file(model: &str) -> String {
    format!("vectors/{model}.bin")
}

/// The file is the vectors' width as a `u32`, then for each its key and its `f32`s, all little-endian.
/// One that cannot be read is an empty cache.
pub fn read(state: &StateFolder, model: &str) -> IndexMap<Key, Vector> {
    let bytes = std::fs::read(state.path(file(model))).unwrap_or_default();
    let Some((width, records)) = bytes.split_first_chunk() else { return IndexMap::new() };
    let record = |bytes: &[u8]| {
        let (key, values) = bytes.split_first_chunk()?;
        Some((*key, Vector(values.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())))
    };
    records.chunks_exact(size_of::<Key>() + 4 * u32::from_le_bytes(*width) as usize).filter_map(record).collect()
}

/// Adds vectors to whatever other processes have cached meanwhile.
pub fn add(state: &StateFolder, model: &str, fresh: &[(Key, Vector)]) -> io::Result<()> {
    let Some(width) = fresh.iter().map(|(_, vector)| vector.0.len()).max() else { return Ok(()) };
    let _only_one = state.lock("vectors")?;
    let mut all = read(state, model);
    all.extend(fresh.iter().cloned());
    let mut bytes = (width as u32).to_le_bytes().to_vec();
    for (key, vector) in
        all.iter().skip(all.len().saturating_sub(MOST_VECTORS)).filter(|(_, vector)| vector.0.len() == width)
    {
        bytes.extend(key.iter().copied().chain(vector.0.iter().flat_map(|value| value.to_le_bytes())));
    }
    state::replace(&state.prepare(file(model))?, &bytes)
}
