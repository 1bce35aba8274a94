//! Accounts, groups, tokens and signing in.

pub(crate) mod account;
pub(crate) mod bearer;
pub(crate) mod confirmation;
pub(crate) mod group;
pub(crate) mod password;
pub(crate) mod sign_in;
pub(crate) mod token;
pub(crate) mod user;
