use chrono::{DateTime, TimeDelta, Utc};
use serde::{Deserialize, Serialize};

pub type Time = DateTime<Utc>;

/// A span from one second to seven days.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[cfg_attr(feature = "schema", schemars(extend("minimum" = 1, "maximum" = Seconds::WEEK.0)))]
#[serde(try_from = "i64")]
pub struct Seconds(u32);

impl Seconds {
    pub const MINUTE: Self = Self(60);
    pub const FIVE_MINUTES: Self = Self(300);
    pub const TEN_MINUTES: Self = Self(600);
    pub const HOUR: Self = Self(3600);
    pub const DAY: Self = Self(86_400);
    pub const WEEK: Self = Self(7 * 86_400);

    pub const fn get(self) -> u32 {
        self.0
    }

    pub fn after(self, start: Time) -> Time {
        start + TimeDelta::seconds(self.0.into())
    }
}

impl TryFrom<i64> for Seconds {
    type Error = &'static str;

    fn try_from(seconds: i64) -> Result<Self, Self::Error> {
        u32::try_from(seconds)
            .ok()
            .filter(|seconds| (1..=Self::WEEK.0).contains(seconds))
            .map(Self)
            .ok_or("must be from 1 to 604800 seconds (seven days)")
    }
}

impl std::str::FromStr for Seconds {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse().unwrap_or(0).try_into()
    }
}

/// Exactly, such as `1 hour` or `90 minutes`.
pub fn span_in_words(seconds: u32) -> String {
    let units = [(86_400, "day"), (3600, "hour"), (60, "minute")];
    let (length, unit) = units
        .into_iter()
        .find(|(length, _)| seconds.is_multiple_of(*length))
        .unwrap_or((1, "second"));
    let count = seconds / length;
    format!("{count} {unit}{}", if count == 1 { "" } else { "s" })
}
