//! The types that go over the wire. A value that deserializes is valid, so no later layer checks a
//! length or a spelling again.

#[macro_use]
mod word;

mod agent;
mod allowance;
mod audit;
mod batch;
mod call;
mod channel;
mod count;
mod decision;
mod grant;
mod group;
mod id;
pub mod json;
mod key;
mod list;
mod manifest;
mod name;
mod overview;
mod preview;
mod problem;
mod queue;
mod receipt;
mod request;
mod review;
mod rule;
mod session;
mod sign_in;
mod text;
mod time;
mod user;
mod vote;
mod what_if;

pub use agent::*;
pub use allowance::*;
pub use audit::*;
pub use batch::*;
pub use call::*;
pub use channel::*;
pub use count::*;
pub use decision::*;
pub use grant::*;
pub use group::*;
pub use id::*;
pub use key::*;
pub use list::*;
pub use manifest::*;
pub use name::*;
pub use overview::*;
pub use preview::*;
pub use problem::*;
pub use queue::*;
pub use receipt::*;
pub use request::*;
pub use review::*;
pub use rule::*;
pub use session::*;
pub use sign_in::*;
pub use text::*;
pub use time::*;
pub use user::*;
pub use vote::*;
pub use what_if::*;
