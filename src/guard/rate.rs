//! One client's token buckets, one for each tool.

use std::time::Instant;

use foldhash::HashMap;

use super::{Code, Refusal};
use crate::config::{Rate, Subject, guards::RateLimit};

/// The limit on one tool for one client, and the setting that it comes from.
#[derive(Clone, Copy, Debug)]
pub struct Allowance {
    pub rate: Rate,
    pub burst: u64,
    pub setting: &'static str,
}

impl Allowance {
    pub fn of(limits: &RateLimit, client: &str, server: &str, tool: &str) -> Self {
        let lower = |one: &(Rate, &str), other: &(Rate, &str)| one.0.per_second().total_cmp(&other.0.per_second());
        let for_tool = limits
            .per_tool
            .iter()
            .filter(|(rule, _)| rule.matches(&Subject::new(server, tool)))
            .map(|(_, &rate)| (rate, "rate_limit.per_tool"));
        let for_agent = limits
            .per_agent
            .iter()
            .filter(|(rule, _)| rule.matches_text(client))
            .map(|(_, &rate)| (rate, "rate_limit.per_agent"));
        let (configured, burst) = match for_tool.chain(for_agent).min_by(lower) {
            // A burst that suits the default must not swamp a lower limit.
            Some(special) => (special, limits.burst.map_or(special.0.calls, |burst| burst.get().min(special.0.calls))),
            None => ((limits.default, "rate_limit.default"), limits.burst.map_or(limits.default.calls, Into::into)),
        };
        let (ceiling, most_at_once) = limits.ceiling;
        let (rate, setting) = ceiling
            .map_or(configured, |ceiling| std::cmp::min_by(configured, (ceiling, "SLIMGUARD_RATE_CALLS"), lower));
        Self {
            rate,
            burst: ceiling.map(|ceiling| ceiling.calls).into_iter().chain(most_at_once).fold(burst, u64::min),
            setting,
        }
    }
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
