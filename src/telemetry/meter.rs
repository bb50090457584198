//! This process's counts: kept in memory, saved when they have changed, and added to the others'.

use std::{io, sync::LazyLock};

use parking_lot::Mutex;

use super::{Event, ledger::Ledger, samples::Samples, series::Series};
use crate::{log, state::StateFolder};

pub struct Meter {
    /// Made at first use, since the exporter spends up to 0.2 s calibrating its clock, which a start cannot spare.
    series: LazyLock<Series>,
    saver: Mutex<Saver>,
}

struct Saver {
    ledger: Ledger,
    /// What the file holds, or at first the zeros that need no file.
    saved: Option<Samples>,
    has_warned: bool,
}

impl Meter {
    pub fn new(state: &StateFolder) -> Self {
        let saver = Saver { ledger: Ledger::new(state), saved: None, has_warned: false };
        Self { series: LazyLock::new(Series::new), saver: Mutex::new(saver) }
    }

    pub fn warm_up(&self) {
        LazyLock::force(&self.series);
    }

    pub fn count(&self, events: &[Event]) {
        self.series.count(events);
    }

    pub fn save(&self) {
        self.saver.lock().save(&self.series);
    }

    /// Saves for an exit, after which gauges mean nothing.
    pub fn save_counts(&self) {
        if LazyLock::get(&self.series).is_some_and(|series| series.samples().has_counts()) {
            self.save();
        }
    }

    /// The sum over every process. Ours are saved before they are shown, so that a kill cannot take them back.
    pub fn total(&self) -> io::Result<Samples> {
        let mut saver = self.saver.lock();
        let own = saver.save(&self.series);
        saver.fold();
        let mut total = saver.ledger.others()?;
        total.add(own);
        Ok(total)
    }
}

impl Saver {
    /// Takes the samples under the saver's lock, so that older ones never replace newer.
    fn save(&mut self, series: &Series) -> Samples {
        let samples = series.samples();
        if *self.saved.get_or_insert_with(|| Series::new().samples()) == samples {
            return samples;
        }
        let is_first = !self.ledger.has_saved();
        match self.ledger.save(&samples) {
            Ok(()) => self.saved = Some(samples.clone()),
            Err(error) => self.warn(&error),
        }
        // Each process that adds a file clears away those before it.
        if is_first {
            self.fold();
        }
        samples
    }

    fn fold(&mut self) {
        if let Err(error) = self.ledger.fold() {
            self.warn(&error);
        }
    }

    fn warn(&mut self, error: &io::Error) {
        if !std::mem::replace(&mut self.has_warned, true) {
            log::warn(format_args!("metrics cannot be saved in the state folder, so `status` may miss some: {error}"));
        }
    }
}
