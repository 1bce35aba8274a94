use twokey_core::ErrorCode;

use super::error::Error;

/// Keeps work that grows with the call off the threads that serve requests.
pub async fn run_blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, Error> + Send + 'static,
) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await;
    done.map_err(|_| ErrorCode::Unavailable.because("The call could not be decided."))?
}
