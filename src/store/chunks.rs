//! A body as zstd chunks, so that reading a part costs the same anywhere in it.

use std::{cell::RefCell, io, ops::Range};

use foldhash::fast::RandomState;
use indexmap::IndexSet;
use rayon::prelude::*;
use zstd::{bulk::Compressor, zstd_safe::CParameter};

const CHUNK_BYTES: usize = 128 * 1024;
const LEVEL: i32 = 1;

/// A stretch of a body: where it ends, and which chunk holds it.
pub(super) type Stretch = (u64, u32);

/// Compressed bytes, ready for a transaction, with a map that the store keeps but does not read.
pub struct Body {
    pub(super) stretches: Vec<Stretch>,
    pub(super) chunks: Vec<Vec<u8>>,
    pub(super) map: Vec<u8>,
}

impl Body {
    /// A chunk starts at each of `cuts`, and equal chunks are kept once. So cutting around text
    /// that the body holds twice makes the second copy free.
    pub fn pack(bytes: &[u8], cuts: &[usize], map: Vec<u8>) -> io::Result<Self> {
        let mut edges = [&[0, bytes.len()], cuts].concat();
        edges.sort_unstable();
        let (mut distinct, mut stretches, mut end) = (IndexSet::<_, RandomState>::default(), Vec::new(), 0);
        for piece in edges.array_windows().flat_map(|&[from, to]| bytes[from..to].chunks(CHUNK_BYTES)) {
            end += piece.len() as u64;
            stretches.push((end, distinct.insert_full(piece).0 as u32));
        }
        let chunks: io::Result<_> = Vec::from_iter(distinct).into_par_iter().map(compress).collect();
        Ok(Self { stretches, chunks: chunks?, map })
    }

    pub fn size(&self) -> u64 {
        self.stretches.last().map_or(0, |&(end, _)| end)
    }

    pub fn stored_size(&self) -> u64 {
        self.chunks.iter().map(|chunk| chunk.len() as u64).sum()
    }

    /// About what it takes on disk: redb gives a value a page whose size is a power of two.
    pub(super) fn footprint(&self) -> u64 {
        const BOOKKEEPING: usize = 512;
        let pages: usize = self.chunks.iter().map(|chunk| chunk.len().next_power_of_two()).sum();
        (pages + self.map.len() + BOOKKEEPING) as u64
    }
}

fn compress(piece: &[u8]) -> io::Result<Vec<u8>> {
    thread_local! {
        /// Kept, since a new one's tables must be paged in.
        static COMPRESSOR: RefCell<Compressor<'static>> = RefCell::default();
    }
    let mut compressed = COMPRESSOR.with_borrow_mut(|compressor| {
        compressor.set_compression_level(LEVEL)?;
        compressor.set_parameter(CParameter::ChecksumFlag(true))?;
        compressor.compress(piece)
    })?;
    compressed.shrink_to_fit();
    Ok(compressed)
}

/// The bytes in `range`, from the chunks that `fetch` unpacks: it gets a chunk's number and its unpacked size.
pub(super) fn read<E>(
    stretches: &[Stretch],
    range: Range<u64>,
    mut fetch: impl FnMut(u32, usize) -> Result<Vec<u8>, E>,
) -> Result<Vec<u8>, E> {
    let first = stretches.partition_point(|&(end, _)| end <= range.start);
    let mut start = first.checked_sub(1).map_or(0, |before| stretches[before].0);
    let mut bytes = Vec::with_capacity((range.end - range.start) as usize);
    for &(end, chunk) in &stretches[first..] {
        if start >= range.end {
            break;
        }
        let wanted = (range.start.max(start) - start) as usize..(range.end.min(end) - start) as usize;
        bytes.extend_from_slice(&fetch(chunk, (end - start) as usize)?[wanted]);
        start = end;
    }
    Ok(bytes)
}
