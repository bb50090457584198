//! The work behind `doctor`, `analyze` and `benchmark`. Token counts here are exact, unlike the estimates of a running
//! proxy, so they need a tokenizer that only these reports load.

mod benchmark;
mod cost;
pub mod doctor;
pub mod host_entries;
mod labelled;
mod meter;

pub use benchmark::Benchmark;
pub use cost::{Cost, Costs};
pub use labelled::LabelledSet;
pub use meter::Meter;

/// The share of `direct` that is not spent; negative if more is.
pub fn saving(direct: usize, spent: usize) -> f64 {
    if direct == 0 { 0.0 } else { 1.0 - spent as f64 / direct as f64 }
}
