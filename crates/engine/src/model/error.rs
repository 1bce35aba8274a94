use twokey_core::{ErrorCode, Problem, RequestId, Time};

/// Any of these undoes all that its command wrote.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The answer is no.
    #[error(transparent)]
    Refused(#[from] Problem),
    /// Something broke.
    #[error(transparent)]
    Store(#[from] StoreError),
    /// Policy has changed since a call was judged, which is too slow to do again inside the writer.
    /// The command runs again once this request, or else its own input, is judged anew.
    #[error("policy has changed meanwhile")]
    Outdated(Option<RequestId>),
}

impl Error {
    pub(crate) fn map_problem(self, change: impl FnOnce(Problem) -> Problem) -> Self {
        match self {
            Self::Refused(problem) => Self::Refused(change(problem)),
            failure => failure,
        }
    }

    /// What the caller may know. A failure's cause goes to the log only.
    pub fn into_problem(self) -> Problem {
        match self {
            Self::Refused(problem) => problem,
            Self::Outdated(_) => ErrorCode::Unavailable
                .because("Policy is changing just now. Try again shortly.")
                .retry_after(1),
            Self::Store(cause) => {
                tracing::error!(%cause, "the store failed");
                let message = "Twokey cannot use its database just now. Try again shortly.";
                ErrorCode::Unavailable.because(message).retry_after(1)
            }
        }
    }
}

/// The result of a command that may refuse after it has logged something that must stay, such as
/// the expiry that a late vote uncovers. Being a value and no [`Error`], this refusal is committed.
#[must_use]
pub enum Answer<T> {
    Done(T),
    Refused(Problem),
}

impl<T> Answer<T> {
    /// For a last step that refuses only before it has written anything that needs undoing.
    pub fn of(step: Result<T, Error>) -> Result<Self, Error> {
        match step {
            Ok(value) => Ok(Self::Done(value)),
            Err(Error::Refused(problem)) => Ok(Self::Refused(problem)),
            Err(failure) => Err(failure),
        }
    }

    pub fn into_result(self) -> Result<T, Error> {
        match self {
            Self::Done(value) => Ok(value),
            Self::Refused(problem) => Err(problem.into()),
        }
    }
}

pub(crate) fn forbidden(message: &str) -> Problem {
    ErrorCode::Forbidden.because(message)
}

pub(crate) fn conflict(message: impl Into<String>) -> Problem {
    ErrorCode::Conflict.because(message)
}

pub(crate) fn require_future(expires_at: Option<Time>, now: Time) -> Result<(), Problem> {
    match expires_at {
        Some(end) if end <= now => Err(Problem::invalid("expires_at", "must be in the future")),
        _ => Ok(()),
    }
}

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{0}")]
    Database(#[from] sqlx::Error),
    #[error("migrating the database failed: {0}")]
    Migration(sqlx::migrate::MigrateError),
    #[error(
        "a newer Twokey has upgraded it, to schema {0}, which this version does not know. Run that version or a later one"
    )]
    Newer(i64),
    #[error("{0}")]
    Location(String),
    /// Names what is wrong and never quotes it, since it may hold secrets.
    #[error("a stored {0} is missing or unreadable")]
    Corrupt(&'static str),
    #[error("the database refused a row: {0}")]
    HeldBackRow(String),
    #[error("the write was not confirmed")]
    NotCommitted,
}
