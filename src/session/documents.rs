//! The stored results that were read lately, kept decoded and indexed so that the next question
//! about one is quick. They are let go when nobody has asked for a while.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use parking_lot::Mutex;

use crate::{
    results::{Document, text_map::TextMap},
    store::{self, Entry},
    work,
};

/// The newest is kept whatever its size.
const KEPT_BYTES: usize = 32 << 20;
const KEPT_FOR: Duration = Duration::from_secs(300);

#[derive(Default)]
pub struct Documents(Mutex<VecDeque<(String, Arc<Document>, Instant)>>);

impl Documents {
    /// It blocks, and must be called within the runtime.
    pub fn of(self: &Arc<Self>, entry: &Entry) -> Result<Arc<Document>, store::Error> {
        let name = &entry.record.result_ref;
        let kept = self.0.lock().iter().find(|(other, ..)| other == name).map(|(_, document, _)| document.clone());
        let document = kept.map_or_else(|| load(entry).map(Arc::new), Ok)?;
        let mut all = self.0.lock();
        if all.is_empty() {
            tokio::spawn(self.clone().let_go());
        }
        let mut bytes = document.text.len();
        all.retain(|(other, ..)| other != name);
        all.retain(|(_, document, _)| {
            bytes += document.text.len();
            bytes <= KEPT_BYTES
        });
        all.push_front((name.clone(), document.clone(), Instant::now()));
        Ok(document)
    }

    async fn let_go(self: Arc<Self>) {
        loop {
            tokio::time::sleep(KEPT_FOR / 5).await;
            let mut all = self.0.lock();
            all.retain(|(.., used)| used.elapsed() < KEPT_FOR);
            if all.is_empty() {
                return work::release_memory_soon();
            }
        }
    }
}

/// The whole text of a stored result.
pub fn load(entry: &Entry) -> Result<Document, store::Error> {
    let map = TextMap::new(&entry.map);
    Ok(Document::new(window(entry, 0..map.text_bytes())?.1, map.structure_at()))
}

/// Text that covers a range of a stored result's text, and where it starts.
pub fn window(entry: &Entry, range: std::ops::Range<usize>) -> Result<(usize, String), store::Error> {
    TextMap::new(&entry.map).window(range, |range| entry.read(range.start as u64..range.end as u64))
}
