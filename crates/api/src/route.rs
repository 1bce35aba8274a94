//! How the HTTP layers treat an operation. Each declares this beside its use case.

use twokey_core::TokenScope;

/// What an operation can do. Each must say, and the tests hold it to that.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    Reads,
    /// It changes something, and cannot weaken a demand for people or a denial.
    Changes,
    /// It could weaken one, and so goes through `write_or_propose`.
    Loosens,
    /// It manages other people's accounts.
    Accounts,
}

#[derive(Clone, Copy)]
pub struct Route {
    pub path: &'static str,
    pub access: Access,
    /// A caller without a key or a sign-in may use it, and so its body must be small.
    pub is_open: bool,
    /// Pages call it by themselves, so it does not keep a sign-in from going idle.
    pub is_refresh: bool,
    /// It can wait for a minute, which is too long to hold a large body's turn.
    pub is_long_poll: bool,
    /// Room beyond the limit on a body's size, for what the operation wraps around a call.
    pub extra_bytes: usize,
    /// The same for the limit on JSON values.
    pub extra_values: usize,
}

impl Route {
    pub const fn new(path: &'static str, access: Access) -> Self {
        Self {
            path,
            access,
            is_open: false,
            is_refresh: false,
            is_long_poll: false,
            extra_bytes: 0,
            extra_values: 0,
        }
    }

    /// One that only the pages use.
    pub const fn console(path: &'static str, access: Access) -> Self {
        Self::new(path, access).refresh()
    }

    /// What a personal token needs for it.
    pub fn scope(self) -> TokenScope {
        match self.access {
            _ if self.is_open => TokenScope::Read,
            // `write_or_propose` asks for the scope itself, so that a dry run needs none.
            Access::Reads | Access::Loosens => TokenScope::Read,
            Access::Changes => TokenScope::Policy,
            Access::Accounts => TokenScope::Accounts,
        }
    }

    pub const fn open(self) -> Self {
        Self { is_open: true, ..self }
    }

    pub const fn refresh(self) -> Self {
        Self { is_refresh: true, ..self }
    }

    pub const fn long_poll(self) -> Self {
        Self { is_long_poll: true, ..self }
    }

    /// A call that fitted into a create must fit here too, with two ids added.
    pub const fn repeats_a_call(self) -> Self {
        Self { extra_bytes: 8 << 10, extra_values: 2, ..self }
    }
}
