//! The types that go over the wire. A value that deserializes is valid, so no later layer checks a
//! length or a spelling again.

#[macro_use]
mod word;

mod agent;
mod call;
mod decision;
mod grant;
mod id;
pub mod json;
mod key;
mod list;
mod manifest;
mod name;
mod overview;
mod problem;
mod queue;
mod request;
mod rule;
mod text;
mod time;
mod user;
mod vote;

pub use agent::*;
pub use call::*;
pub use decision::*;
pub use grant::*;
pub use id::*;
pub use key::*;
pub use list::*;
pub use manifest::*;
pub use name::*;
pub use overview::*;
pub use problem::*;
pub use queue::*;
pub use request::*;
pub use rule::*;
pub use text::*;
pub use time::*;
pub use user::*;
pub use vote::*;
