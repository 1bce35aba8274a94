use std::{path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use twokey_core::{Count, Label, Prose, Secret};
use url::Url;

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReviewerSettings {
    /// An OpenAI-compatible endpoint, up to and including its `/v1`.
    #[serde(skip_serializing)]
    pub url: Option<Url>,
    pub model: Option<Label>,
    #[serde(skip_serializing)]
    pub key: Option<Secret>,
    pub guidance: Option<Prose>,
    pub turn_seconds: Option<Count<600>>,
    /// From the request to its ruling, the wait for a free slot included.
    pub total_seconds: Option<Count<3600>>,
    pub output_tokens: Option<Count<100_000>>,
    pub token_limit_field: TokenLimitField,
    /// More fields for each request's body, such as `reasoning_effort`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_body: Option<Map<String, Value>>,
    pub concurrency: Option<Count<256>>,
    /// How much of the call and its files is put before the model.
    pub shown_bytes: Option<Count<{ 16 << 20 }>>,
    #[serde(skip_serializing)]
    pub bubblewrap: Option<PathBuf>,
    #[serde(skip_serializing)]
    pub python: Option<PathBuf>,
}

/// OpenAI's reasoning models refuse the first name, and some other servers ignore the second.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TokenLimitField {
    #[default]
    MaxTokens,
    MaxCompletionTokens,
}

impl ReviewerSettings {
    pub fn check(&self) -> Result<(), &'static str> {
        let mut extra = self.extra_body.iter().flat_map(Map::keys);
        if extra.any(|field| ["model", "messages", "tools", "stream"].contains(&field.as_str())) {
            return Err("reviewer.extra_body cannot set model, messages, tools or stream");
        }
        match (&self.url, &self.model) {
            (Some(url), _) if !matches!(url.scheme(), "http" | "https") => {
                Err("the reviewer's URL must look like https://api.example.com/v1")
            }
            (Some(_), None) => {
                Err("the reviewer has a URL but no model; set TWOKEY_REVIEWER_MODEL")
            }
            (None, Some(_)) => Err("the reviewer has a model but no URL; set TWOKEY_REVIEWER_URL"),
            _ => Ok(()),
        }
    }

    pub(crate) fn turn_time(&self) -> Duration {
        Duration::from_secs(self.turn_seconds.map_or(60, Count::get).into())
    }

    pub(crate) fn total_time(&self) -> Duration {
        Duration::from_secs(self.total_seconds.map_or(150, Count::get).into())
    }

    pub(crate) fn token_limit_name(&self) -> &'static str {
        match self.token_limit_field {
            TokenLimitField::MaxTokens => "max_tokens",
            TokenLimitField::MaxCompletionTokens => "max_completion_tokens",
        }
    }

    pub(crate) fn token_limit(&self) -> u32 {
        self.output_tokens.map_or(4096, Count::get)
    }

    pub(crate) fn max_concurrent(&self) -> usize {
        self.concurrency.map_or(4, Count::get) as usize
    }

    pub(crate) fn max_shown_bytes(&self) -> usize {
        self.shown_bytes.map_or(64 << 10, Count::get) as usize
    }
}
