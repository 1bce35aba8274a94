//! Limits on how much a grant lets through without a person.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::Number;

use crate::{Condition, GrantId, span_in_words};

/// A call that would take the total in the rolling window past `max` needs a person.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Budget {
    pub max: Amount,
    /// From one second to 366 days.
    pub window_seconds: u32,
    /// An expression for a call's amount, such as `args.amount`. Without it, each call counts as 1.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub sum: Option<Condition>,
    /// An expression for a key, such as `args.customer`. Each key has the whole budget to itself.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub per: Option<Condition>,
}

impl Budget {
    pub const LONGEST_WINDOW: u32 = 366 * 86_400;
}

impl fmt::Display for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.sum {
            Some(sum) => write!(f, "{} of {sum}", self.max)?,
            None if self.max == Amount::ONE => write!(f, "1 call")?,
            None => write!(f, "{} calls", self.max)?,
        }
        write!(f, " in {}", span_in_words(self.window_seconds))?;
        match &self.per {
            Some(per) => write!(f, " for each {per}"),
            None => Ok(()),
        }
    }
}

/// A number from 0 to 10¹², kept to six decimal places so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "f64", into = "Number")]
pub struct Amount(i64);

impl Amount {
    pub const ONE: Self = Self(Self::SCALE);
    pub const SCALE: i64 = 1_000_000;
    const LARGEST: i64 = 1_000_000_000_000;

    pub fn millionths(self) -> i64 {
        self.0
    }

    /// A total past the largest amount is given as that, which is past or at every budget.
    pub fn total(whole: i64, millionths: i64) -> Self {
        let total = whole.saturating_mul(Self::SCALE).saturating_add(millionths);
        Self(total.clamp(0, Self::LARGEST * Self::SCALE))
    }

    /// Whether it fits beside `used` without passing `max`.
    pub fn fits(self, used: Self, max: Self) -> bool {
        self.0 + used.0 <= max.0
    }

    pub fn as_f64(self) -> f64 {
        (self.0 / Self::SCALE) as f64 + (self.0 % Self::SCALE) as f64 / Self::SCALE as f64
    }
}

impl TryFrom<f64> for Amount {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if !(0.0..=Self::LARGEST as f64).contains(&number) {
            return Err("must be a number from 0 to 1,000,000,000,000");
        }
        let amount =
            Self::total(number as i64, (number.fract() * Self::SCALE as f64).round() as i64);
        // However small, it must not be free.
        Ok(amount.max(Self((number > 0.0).into())))
    }
}

impl From<Amount> for Number {
    fn from(amount: Amount) -> Self {
        amount.to_string().parse().unwrap_or_else(|_| 0.into())
    }
}

impl fmt::Display for Amount {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let decimals = format!(".{:06}", self.0 % Self::SCALE);
        write!(
            f,
            "{}{}",
            self.0 / Self::SCALE,
            decimals.trim_end_matches('0').trim_end_matches('.')
        )
    }
}

/// How a request stood to one budget when it was decided.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct BudgetUse {
    pub grant_id: GrantId,
    pub budget: Budget,
    /// What `per` came to.
    pub key: Option<String>,
    /// What other requests had taken.
    pub used: Amount,
    /// What this one takes.
    pub amount: Amount,
}

impl BudgetUse {
    pub fn is_over(&self) -> bool {
        !self.amount.fits(self.used, self.budget.max)
    }
}

/// How much of a grant's budget is taken now, by one key if it has keys.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct BudgetStanding {
    pub grant_id: GrantId,
    /// `None` also if it has been erased.
    pub key: Option<String>,
    pub used: Amount,
}
