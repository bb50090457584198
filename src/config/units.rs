//! Durations, sizes and rates as people write them.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;

/// Stands for `off`. It is far enough away never to come, and near enough to add to an instant.
const FOREVER: Duration = Duration::from_secs(100 * 365 * 24 * 3600);

/// `90s`, `10m`, `7d`, a number of seconds, or `off`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["string", "number"]))]
pub struct Period(pub Duration);

/// A number of bytes, or `10MB`, `4MiB`, `1GiB`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(extend("type" = ["string", "number"]))]
pub struct Size(pub u64);

/// `N/s`, `N/min` or `N/h`.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "WrittenRate")]
pub struct Rate {
    pub calls: u64,
    pub window: Duration,
}

impl Period {
    pub const OFF: Self = Self(FOREVER);

    pub const fn seconds(seconds: u64) -> Self {
        Self(Duration::from_secs(seconds))
    }
}

impl TryFrom<String> for Period {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let period = match text.parse::<f64>() {
            _ if text == "off" => Some(FOREVER),
            Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
            Err(_) => humantime::parse_duration(&text).ok(),
        };
        (period.filter(|period| !period.is_zero()).map(|period| Self(period.min(FOREVER))))
            .ok_or_else(|| format!("`{text}` is not a length of time; write one such as 30s, 10m or 7d, or off"))
    }
}

impl Size {
    pub fn bytes(self) -> usize {
        self.0.try_into().unwrap_or(usize::MAX)
    }
}

impl TryFrom<String> for Size {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        (text.parse::<bytesize::ByteSize>().ok().filter(|size| size.0 > 0).map(|size| Self(size.0)))
            .ok_or_else(|| format!("`{text}` is not a size; write a number of bytes, or one such as 10MB or 4MiB"))
    }
}

impl Rate {
    pub fn per_second(self) -> f64 {
        self.calls as f64 / self.window.as_secs_f64()
    }
}

/// MCP Slim Guard also writes a rate as a number a second, or as a window.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "a rate such as 10/s, 600/min or 1000/h")]
pub enum WrittenRate {
    Text(String),
    PerSecond(std::num::NonZero<u64>),
    Window { window_ms: std::num::NonZero<u64>, max_requests: std::num::NonZero<u64> },
}

impl TryFrom<WrittenRate> for Rate {
    type Error = String;

    fn try_from(written: WrittenRate) -> Result<Self, String> {
        let text = match written {
            WrittenRate::Text(text) => text,
            WrittenRate::PerSecond(calls) => calls.to_string(),
            WrittenRate::Window { window_ms, max_requests } => {
                return Ok(Self { calls: max_requests.get(), window: Duration::from_millis(window_ms.get()) });
            }
        };
        let (calls, unit) = text.split_once('/').unwrap_or((&text, "s"));
        let seconds = match unit.trim() {
            "s" | "sec" | "second" => Some(1),
            "m" | "min" | "minute" => Some(60),
            "h" | "hour" => Some(3600),
            _ => None,
        };
        (calls.trim().parse().ok().filter(|&calls| calls > 0).zip(seconds))
            .map(|(calls, seconds)| Self { calls, window: Duration::from_secs(seconds) })
            .ok_or_else(|| format!("`{text}` is not a rate; write one such as 10/s, 600/min or 1000/h"))
    }
}

impl std::fmt::Display for Rate {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(formatter, "{} in {}", self.calls, humantime::format_duration(self.window))
    }
}
