//! One client's token buckets, one for each tool.

use std::time::Instant;

use foldhash::HashMap;

use super::{Code, Refusal};
use crate::config::Rate;

/// The limit on one tool for one client, and the setting that it comes from.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub rate: Rate,
    pub burst: u64,
    pub setting: &'static str,
}

struct Bucket {
    tokens: f64,
    filled: Instant,
}

/// Only tools of the catalog get a bucket, which bounds their number.
#[derive(Default)]
pub struct Buckets(HashMap<String, Bucket>);

impl Buckets {
    pub fn take(&mut self, tool_ref: &str, allowance: Allowance, now: Instant) -> Result<(), Refusal> {
        let Allowance { rate, burst, setting } = allowance;
        let Some(bucket) = self.0.get_mut(tool_ref) else {
            self.0.insert(tool_ref.to_owned(), Bucket { tokens: burst as f64 - 1.0, filled: now });
            return Ok(());
        };
        let earned = now.saturating_duration_since(bucket.filled).as_secs_f64() * rate.per_second();
        *bucket = Bucket { tokens: (bucket.tokens + earned).min(burst as f64), filled: now };
        if bucket.tokens < 1.0 {
            let wait = (1.0 - bucket.tokens) / rate.per_second();
            return Err(limited(format!("{tool_ref} is over its limit of {rate} ({setting})."), wait));
        }
        bucket.tokens -= 1.0;
        Ok(())
    }
}

pub fn too_many_in_flight(limit: usize) -> Refusal {
    limited(format!("{limit} calls are already under way (limits.max_in_flight)."), 1.0)
}

fn limited(message: String, seconds: f64) -> Refusal {
    Refusal::new(Code::RateLimited, message, "Wait retry_after_s seconds, then call again.")
        .with("retry_after_s", &((seconds * 1000.0).ceil() / 1000.0))
}
