//! Twokey's rules. Everything here is a pure function of its arguments, the time included.

mod agent;
mod allowance;
mod approval;
mod condition;
mod consume;
mod decide;
mod escalation;
mod evidence;
mod facts;
#[cfg(test)]
mod fixture;
mod grant;
mod needs;
mod panel;
mod review;
mod session;
mod suggestion;
mod terms;
mod trajectory;
mod vote;

pub use agent::*;
pub use allowance::{Asking, Footprint};
pub use approval::*;
pub use condition::check_condition;
pub use consume::*;
pub use decide::*;
pub use evidence::rate;
pub use facts::*;
pub use grant::{check_escalation, check_grant, uncovered_by};
pub use needs::{Needs, leaves_sandbox};
pub use panel::GroupRequirement;
pub use review::rule_on;
pub use session::*;
pub use suggestion::condition_for;
pub use terms::*;
pub use trajectory::*;
pub use vote::*;
