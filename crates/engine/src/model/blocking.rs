use std::panic::{AssertUnwindSafe, catch_unwind};

use twokey_core::ErrorCode;

use super::error::Error;

/// A call of up to this size takes less time to judge than to hand to another thread.
pub const SMALL_CALL_BYTES: usize = 4 << 10;

fn undecided() -> Error {
    ErrorCode::Unavailable.because("The call could not be decided.").into()
}

/// For work that grows with `bytes` of input. An unknown size counts as large.
pub async fn run_sized<T: Send + 'static>(
    bytes: Option<usize>,
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    match bytes {
        Some(..=SMALL_CALL_BYTES) => {
            catch_unwind(AssertUnwindSafe(work)).map_err(|_| undecided())?
        }
        _ => run_blocking(work).await,
    }
}

/// Keeps work that grows with the call off the threads that serve requests.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| undecided())?
}
