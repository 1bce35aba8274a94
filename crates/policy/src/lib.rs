//! Twokey's rules. Everything here is a pure function of its arguments, the time included.

mod agent;
mod allowance;
mod approval;
mod budget;
mod condition;
mod decide;
mod evidence;
mod facts;
#[cfg(test)]
mod fixture;
mod grant;
mod near_miss;
mod needs;
mod review;
mod session;
mod suggestion;
mod terms;
mod trajectory;
mod verdict;
mod voter;
mod weakening;

pub use agent::*;
pub use allowance::{AllowanceQuery, Footprint};
pub use approval::*;

pub use condition::check_condition;
pub use decide::*;
pub use evidence::rate;
pub use facts::*;
pub use grant::{check_escalation, check_grant, check_terms, uncovered_by};
pub use near_miss::{NearMiss, slips_between};
pub use needs::{Needs, leaves_sandbox};
pub use review::rule_on;
pub use session::*;
pub use suggestion::condition_for;
pub use terms::{GroupRequirement, Quorum, Terms};
pub use trajectory::*;
pub use verdict::*;
pub use voter::*;
pub use weakening::*;
