use std::{net::IpAddr, ops::Deref};

use twokey_core::{ErrorCode, Problem};
use twokey_engine::{Caller, Engine};

/// What the HTTP layers know of one call. Most use cases need only the engine, which it stands for.
#[derive(Clone)]
pub struct Context {
    pub engine: Engine,
    pub caller: Caller,
    /// Who is at the other end, past any trusted proxy.
    pub address: IpAddr,
    /// The one for a sign-in, as it was sent.
    pub cookie: Option<String>,
    pub cookie_change: super::CookieChange,
    pub user_agent: String,
}

impl Context {
    /// That of the page being rendered. It is gone if the render was cancelled.
    pub(crate) fn of_page() -> Result<Self, Problem> {
        leptos::prelude::use_context().ok_or_else(|| {
            ErrorCode::Unavailable.because("The request was interrupted. Try again.")
        })
    }
}

impl Deref for Context {
    type Target = Engine;

    fn deref(&self) -> &Engine {
        &self.engine
    }
}
