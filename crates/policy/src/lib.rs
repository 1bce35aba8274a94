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
mod hosts;
mod needs;
mod panel;
mod prompt;
mod review;
mod secrets;
mod session;
mod shell;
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
pub use hosts::{destinations, undeclared_hosts};
pub use needs::{Needs, leaves_sandbox};
pub use panel::GroupRequirement;
pub use prompt::{output_signals, prompt_signals};
pub use review::rule_on;
pub use secrets::{is_secrets_file, is_secrets_path};
pub use session::*;
pub use shell::{
    Origin as CodeOrigin, SCRIPT_EXTENSIONS, origins as code_origins, read as read_command,
    sound_tree as shell_tree,
};
pub use suggestion::condition_for;
pub use terms::*;
pub use trajectory::*;
pub use vote::*;
