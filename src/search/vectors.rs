//! A cache of vectors, one file for each model, by the hash of the text that each stands for.

use std::io::{self, Read};

use indexmap::IndexMap;
use sha2::{Digest, Sha256};

use super::{Meaning, Vector};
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

/// Each entry of the file is its key, the byte lengths of its vector and its signs as `u32`s, and
/// then those, all little-endian. A file that cannot be read is an empty cache.
pub fn read(state: &StateFolder, model: &str) -> IndexMap<Key, Meaning> {
    let Ok(mut file) = std::fs::File::open(state.path(file(model))).map(io::BufReader::new) else {
        return IndexMap::new();
    };
    let mut take = |length: u32| {
        let mut bytes = Vec::new();
        file.by_ref()
            .take(length.into())
            .read_to_end(&mut bytes)
            .is_ok_and(|read| read == length as usize)
            .then_some(bytes)
    };
    let entry = || {
        let head = take(size_of::<Key>() as u32 + 8)?;
        let (key, lengths) = head.split_first_chunk()?;
        let [values, signs] = [0, 1].map(|nth| take(u32::from_le_bytes(lengths.as_chunks().0[nth])));
        let vector = Vector(values?.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect());
        Some((*key, Meaning { vector, signs: signs?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect() }))
    };
    std::iter::from_fn(entry).collect()
}

/// Adds entries to whatever other processes have cached meanwhile.
pub fn add(state: &StateFolder, model: &str, fresh: &[(Key, Meaning)]) -> io::Result<()> {
    let _only_one = state.lock("vectors")?;
    let (mut all, mut bytes) = (read(state, model), Vec::new());
    all.extend(fresh.iter().cloned());
    for (key, Meaning { vector, signs }) in all.iter().skip(all.len().saturating_sub(MOST_VECTORS)) {
        bytes.extend(key);
        bytes.extend(
            [size_of_val(&*vector.0), size_of_val(&**signs)]
                .into_iter()
                .flat_map(|length| (length as u32).to_le_bytes()),
        );
        bytes.extend(
            vector
                .0
                .iter()
                .flat_map(|value| value.to_le_bytes())
                .chain(signs.iter().flat_map(|bits| bits.to_le_bytes())),
        );
    }
    state::replace(&state.prepare(file(model))?, &bytes)
}
