use leptos_router::location::Url;
use twokey_core::{AuditFilter, Problem};

use crate::query_string::query_value;

pub const FILTERS: [&str; 13] = [
    "exceptions",
    "exception",
    "search",
    "agent_id",
    "person",
    "kind",
    "state",
    "tool",
    "session",
    "correlation_id",
    "request_id",
    "from",
    "until",
];

/// The Audit page's query, which is all of its state.
#[derive(Clone, Default, PartialEq)]
pub struct Address(Vec<(String, String)>);

impl Address {
    pub fn of(query: &str) -> Self {
        let mut address = Self::default();
        for name in FILTERS.into_iter().chain(["cursor"]) {
            address = address.with(name, &query_value(query, name).unwrap_or_default());
        }
        address
    }

    pub fn get(&self, wanted: &str) -> &str {
        self.0.iter().find(|(name, _)| name == wanted).map_or("", |(_, value)| value)
    }

    /// Any change leads back to the first page. An empty value is no filter.
    pub fn with(mut self, changed: &str, value: &str) -> Self {
        self.0.retain(|(name, _)| name != changed && name != "cursor");
        if !value.is_empty() {
            self.0.push((changed.to_owned(), value.to_owned()));
        }
        self
    }

    pub fn has_exceptions_only(&self) -> bool {
        self.get("exceptions") == "true" || !self.get("exception").is_empty()
    }

    pub fn is_filtered(&self) -> bool {
        self.0.iter().any(|(name, _)| name != "cursor" && name != "exceptions")
    }

    pub fn filter(&self) -> Result<AuditFilter, Problem> {
        AuditFilter::from_pairs(self.0.iter().cloned())
    }

    pub fn query(&self) -> String {
        self.0
            .iter()
            .map(|(name, value)| format!("{name}={}", Url::escape(value)))
            .collect::<Vec<_>>()
            .join("&")
    }

    pub fn href(&self) -> String {
        format!("/audit?{}", self.query()).trim_end_matches('?').to_owned()
    }
}
