//! When to start a dead server again: at once, then with jittered backoff, and past its budget only now and then.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

pub const BUDGET: usize = 5;
const WINDOW: Duration = Duration::from_secs(60);
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const FIRST_RETRY: Duration = Duration::from_secs(15);
const LONGEST_RETRY: Duration = Duration::from_secs(600);

#[derive(Debug, PartialEq)]
pub enum Next {
    /// Calls wait for this restart.
    Restart(Duration),
    /// Calls fail fast until this retry works.
    Retry(Duration),
}

#[derive(Default)]
pub struct Policy {
    crashes: VecDeque<Instant>,
    retries: u32,
}

impl Policy {
    pub fn crashed(&mut self, now: Instant) -> Next {
        self.crashes.retain(|&crash| now.duration_since(crash) < WINDOW);
        self.crashes.push_back(now);
        match self.crashes.len() {
            1 => Next::Restart(Duration::ZERO),
            count @ ..BUDGET => Next::Restart(jittered(FIRST_BACKOFF * (1 << (count - 2)))),
            _ => self.cannot_start(),
        }
    }

    pub fn cannot_start(&mut self) -> Next {
        self.retries += 1;
        Next::Retry(jittered(FIRST_RETRY.saturating_mul(2_u32.saturating_pow(self.retries - 1)).min(LONGEST_RETRY)))
    }
}

fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(0.75 + fastrand::f64() / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_crashes_within_a_minute_spend_the_budget() {
        for (gap, over_budget) in [(1, true), (20, false)] {
            let (mut policy, start) = (Policy::default(), Instant::now());
            let steps: Vec<Next> = (0..5).map(|nth| policy.crashed(start + Duration::from_secs(gap * nth))).collect();
            assert_eq!(steps[0], Next::Restart(Duration::ZERO));
            assert!(matches!(steps[3], Next::Restart(delay) if !delay.is_zero()));
            assert_eq!(matches!(steps[4], Next::Retry(_)), over_budget);
        }
    }
}
