//! Twokey's rules. Everything here is a pure function of its arguments, the time included.

mod agent;
mod approval;
mod condition;
mod consume;
mod decide;
mod facts;
#[cfg(test)]
mod fixture;
mod grant;
mod hosts;
mod prompt;
mod shell;
mod suggestion;
mod terms;
mod vote;

pub use agent::*;
pub use approval::*;
pub use condition::check_condition;
pub use consume::*;
pub use decide::*;
pub use facts::*;
pub use grant::{check_grant, uncovered_by};
pub use hosts::undeclared_hosts;
pub use prompt::prompt_signals;
pub use suggestion::condition_for;
pub use terms::*;
pub use vote::*;
