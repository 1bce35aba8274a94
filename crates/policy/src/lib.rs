//! Twokey's rules. Everything here is a pure function of its arguments, the time included.

mod agent;
mod approval;
mod consume;
mod decide;
mod grant;
mod terms;
mod vote;

pub use agent::*;
pub use approval::*;
pub use consume::*;
pub use decide::*;
pub use grant::*;
pub use terms::*;
pub use vote::*;

#[cfg(test)]
mod tests;
