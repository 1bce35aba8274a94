//! Requests from their creation to their outcome, with their sessions, batches, reviews and the queue.

pub(crate) mod allowance;
pub(crate) mod batch;
pub(crate) mod queue;
pub(crate) mod remembered;
pub(crate) mod request;
pub(crate) mod review;
pub(crate) mod session;
pub(crate) mod sweep;
