//! A mistake in a parsed condition.

pub struct Fault {
    /// The id of the expression at fault.
    pub id: u64,
    pub message: String,
}

impl Fault {
    pub fn new(id: u64, message: impl Into<String>) -> Self {
        Self { id, message: message.into() }
    }
}
