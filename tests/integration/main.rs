//! Drives the real server over HTTP. The database is SQLite, or PostgreSQL when
//! `TWOKEY_TEST_POSTGRES` holds the URL of a server on which tests may create databases.

#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "tests fail by panicking"
)]

mod allowances;
mod archive;
mod as_code;
mod audit;
mod auditing_policy;
mod backup;
mod bad_input;
mod batches;
mod binary;
mod budgets;
mod callers;
mod confirmation;
mod consume;
mod credentials;
mod device_login;
mod dual_control;
mod edits;
mod erasure;
mod expiry;
mod following;
mod gate;
mod governance;
mod groups;
mod harness;
mod judging;
mod lifecycle;
mod limits;
mod links;
mod log;
mod oracles;
mod parking;
mod people;
mod personal;
mod policy;
mod policy_changes;
mod proposals;
mod provenance;
mod push;
mod record;
mod remembered;
mod replay;
mod scopes;
mod search;
mod secrets;
mod sign_in;
mod tampering;
mod templates;
mod tools;
mod trajectory;
mod two_keys;
mod visibility;
mod warnings;
mod web;
mod what_if;
