//! Requests from their creation to their outcome, with their sessions, batches, reviews and the queue.

pub(crate) mod allowance;
mod assessment;
pub(crate) mod batch;
pub(crate) mod budget;
pub(crate) mod close;
mod large_calls;
pub(crate) mod lookup;
mod provenance;
pub(crate) mod queue;
pub(crate) mod quota;
pub(crate) mod recheck;
pub(crate) mod remembered;
pub(crate) mod request;
pub(crate) mod review;
mod schema;
pub(crate) mod session;
pub(crate) mod sweep;
mod timer;
