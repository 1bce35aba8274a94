use http::request::Parts;
use leptos::prelude::{use_context, with_context};
use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Engine};

/// Context can be gone when a render was cancelled, so its absence is an error and no panic.
fn lost() -> Problem {
    ErrorCode::Unavailable.because("The request was interrupted. Try again.")
}

pub fn engine() -> Result<Engine, Problem> {
    use_context().ok_or_else(lost)
}

/// Something that the HTTP layers attached to the request.
pub fn extension<T: Clone + Send + Sync + 'static>() -> Result<T, Problem> {
    with_context(|parts: &Parts| parts.extensions.get().cloned()).flatten().ok_or_else(lost)
}

pub fn engine_and_caller() -> Result<(Engine, Caller), Problem> {
    Ok((engine()?, extension()?))
}

/// Who is at the other end, past any trusted proxy.
#[derive(Clone, Copy)]
pub struct ClientAddress(pub std::net::IpAddr);
