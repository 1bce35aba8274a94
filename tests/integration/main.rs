//! Drives the real server over HTTP. The database is SQLite, or PostgreSQL when
//! `TWOKEY_TEST_POSTGRES` holds the URL of a server on which tests may create databases.

#![expect(
    clippy::unwrap_used,
    clippy::indexing_slicing,
    clippy::panic,
    reason = "tests fail by panicking"
)]

mod bad_input;
mod binary;
mod callers;
mod consume;
mod dual_control;
mod expiry;
mod gate;
mod governance;
mod harness;
mod limits;
mod log;
mod oracles;
mod sign_in;
mod web;
