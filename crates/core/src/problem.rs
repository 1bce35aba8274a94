use serde::{Deserialize, Serialize};

words! {
    /// The kind of an error. Each has one HTTP status.
    ErrorCode {
        Invalid = "invalid",
        Unauthenticated = "unauthenticated",
        Forbidden = "forbidden",
        NotFound = "not_found",
        MethodNotAllowed = "method_not_allowed",
        Conflict = "conflict",
        Stale = "stale",
        /// The change was not made. It waits for another admin, as the proposal in `proposal_id`.
        Proposed = "proposed",
        TooLarge = "too_large",
        RateLimited = "rate_limited",
        Unavailable = "unavailable",
    }
}

impl ErrorCode {
    pub fn status(self) -> u16 {
        match self {
            Self::Invalid => 400,
            Self::Unauthenticated => 401,
            Self::Forbidden => 403,
            Self::NotFound => 404,
            Self::MethodNotAllowed => 405,
            Self::Conflict | Self::Stale | Self::Proposed => 409,
            Self::TooLarge => 413,
            Self::RateLimited => 429,
            Self::Unavailable => 503,
        }
    }

    pub fn because(self, message: impl Into<String>) -> Problem {
        Problem {
            code: self,
            message: message.into(),
            field: None,
            retry_after_seconds: None,
            proposal_id: None,
        }
    }
}

/// Why an operation was refused.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Problem {
    pub code: ErrorCode,
    pub message: String,
    /// The path of the input at fault, such as `call.arguments.items[2]`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<String>,
    /// The same as the `Retry-After` header.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_seconds: Option<u64>,
    /// With the code `proposed`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub proposal_id: Option<crate::ProposalId>,
}

impl Problem {
    pub fn invalid(field: &str, rule: impl std::fmt::Display) -> Self {
        ErrorCode::Invalid.because(format!("{field}: {rule}")).at(field)
    }

    pub fn not_found(what: &str) -> Self {
        ErrorCode::NotFound.because(format!("There is no such {what}."))
    }

    pub fn unauthenticated() -> Self {
        ErrorCode::Unauthenticated
            .because("Sign in, or send a key as `Authorization: Bearer <key>`.")
    }

    pub fn at(self, field: &str) -> Self {
        Self { field: Some(field.to_owned()), ..self }
    }

    /// What is wrong, without the field's name in front.
    pub fn rule(&self) -> Option<&str> {
        self.message.strip_prefix(self.field.as_deref()?)?.strip_prefix(": ")
    }

    /// The same problem, about a field of another name.
    pub fn renamed(self, field: &str) -> Self {
        let message = self.rule().map_or(self.message.clone(), |rule| format!("{field}: {rule}"));
        Self { message, ..self }.at(field)
    }

    /// The same problem, where its input is a part of a larger one.
    pub fn within(self, place: &str) -> Self {
        let field =
            self.field.as_ref().map_or(place.to_owned(), |field| format!("{place}.{field}"));
        self.renamed(&field)
    }

    pub fn retry_after(self, seconds: u64) -> Self {
        Self { retry_after_seconds: Some(seconds.max(1)), ..self }
    }
}

impl std::fmt::Display for Problem {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Problem {}
