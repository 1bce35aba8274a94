//! One turn with an OpenAI-compatible server. It is sent again only if the model has not answered it.

use std::time::Duration;

use reqwest::{StatusCode, header::RETRY_AFTER};
use serde_json::{Map, Value, json};
use tokio::time::{Instant, sleep};
use twokey_core::{
    MOST_WANTED_FILES, ReviewAnswer, ReviewDecision, ReviewFault, Risk,
    json::{self, Bounds},
    shorten,
};

use crate::model::settings::reviewer::ReviewerSettings;

const LARGEST_ANSWER: usize = 2 << 20;
pub const BOUNDS: Bounds = Bounds { nesting: 32, values: 100_000 };

/// Why a review gave no verdict.
pub struct Fault {
    kind: ReviewFault,
    detail: String,
}

impl Fault {
    pub fn new(kind: ReviewFault, detail: impl Into<String>) -> Self {
        Self { kind, detail: detail.into() }
    }

    pub fn into_answer(self) -> ReviewAnswer {
        ReviewAnswer::Fault { kind: self.kind, detail: self.detail }
    }
}

pub struct Model<'a> {
    settings: &'a ReviewerSettings,
    http: reqwest::Client,
    endpoint: String,
    /// When the review's time is up.
    deadline: Instant,
    /// Some thinking models refuse to be made to call a tool.
    requires_tool: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    First,
    Last,
}

impl<'a> Model<'a> {
    pub fn new(settings: &'a ReviewerSettings, time_left: Duration) -> Result<Self, Fault> {
        let Some(url) = &settings.url else {
            return Err(Fault::new(ReviewFault::NoModel, "No reviewer model is set up."));
        };
        let http = twokey_outbound::http_for(url)
            .timeout(settings.turn_time())
            .build()
            .map_err(unreachable)?;
        let mut endpoint = url.clone();
        endpoint.set_path(&format!("{}/chat/completions", url.path().trim_end_matches('/')));
        Ok(Self {
            settings,
            http,
            endpoint: endpoint.into(),
            deadline: Instant::now() + time_left,
            requires_tool: true,
        })
    }

    pub async fn ask(&mut self, messages: &[Value], turn: Turn) -> Result<Value, Fault> {
        let mut back_off = Duration::from_secs(1);
        loop {
            let mut request = self.http.post(&self.endpoint).json(&self.body(messages, turn));
            if let Some(key) = &self.settings.key {
                request = request.bearer_auth(&key.0);
            }
            let answer = request.send().await.map_err(unreachable)?;
            let asked = answer
                .headers()
                .get(RETRY_AFTER)
                .and_then(|value| value.to_str().ok()?.parse().ok());
            let pause =
                asked.map_or(back_off, |seconds| back_off.max(Duration::from_secs(seconds)));
            match answer.status() {
                StatusCode::TOO_MANY_REQUESTS
                    if pause < self.deadline.saturating_duration_since(Instant::now()) =>
                {
                    sleep(pause).await;
                    back_off *= 2;
                }
                StatusCode::BAD_REQUEST | StatusCode::UNPROCESSABLE_ENTITY
                    if self.requires_tool =>
                {
                    self.requires_tool = false
                }
                _ => return self.read(answer).await,
            }
        }
    }

    /// Tools and no `response_format`: with both, several servers stop calling tools.
    fn body(&self, messages: &[Value], turn: Turn) -> Map<String, Value> {
        let mut tools = vec![verdict_tool()];
        if turn == Turn::First {
            tools.push(inspect_tool());
        }
        let own = [
            ("model", json!(self.settings.model)),
            ("messages", json!(messages)),
            ("tools", json!(tools)),
            ("tool_choice", json!(if self.requires_tool { "required" } else { "auto" })),
            ("stream", json!(false)),
            (self.settings.token_limit_name(), json!(self.settings.token_limit())),
        ];
        let mut body: Map<String, Value> =
            own.into_iter().map(|(name, value)| (name.to_owned(), value)).collect();
        if let Some(extra) = &self.settings.extra_body {
            body.extend(extra.clone());
        }
        body
    }

    async fn read(&self, answer: reqwest::Response) -> Result<Value, Fault> {
        let status = answer.status();
        let bytes = twokey_outbound::body_of(answer, LARGEST_ANSWER).await.map_err(unreachable)?;
        let bytes = bytes.ok_or_else(|| malformed("it is larger than 2 MiB"))?;
        let text = String::from_utf8_lossy(&bytes);
        if !status.is_success() {
            // Agents read the fault, and a server's own words may quote the key or the address.
            let said = match &self.settings.key {
                Some(key) => text.replace(&key.0, "[key]"),
                None => text.into_owned(),
            };
            tracing::warn!(%status, said = shorten(&said, 500), "the reviewer's server refused");
            return Err(Fault::new(
                ReviewFault::Refused,
                format!("The model's server answered {status}."),
            ));
        }
        json::read(&text, BOUNDS).map_err(|_| malformed("it is not JSON"))
    }
}

pub fn malformed(why: impl std::fmt::Display) -> Fault {
    Fault::new(
        ReviewFault::Malformed,
        format!("The model's answer cannot be used: {}.", why.to_string().trim_end_matches('.')),
    )
}

fn unreachable(failure: reqwest::Error) -> Fault {
    if failure.is_timeout() {
        return Fault::new(ReviewFault::TimedOut, "The model did not answer in time.");
    }
    tracing::warn!(
        cause = twokey_outbound::cause_of(failure),
        "the reviewer's server cannot be reached"
    );
    Fault::new(ReviewFault::Unreachable, "The model's server could not be reached.")
}

/// Lengths are left to the check of the answer: some servers refuse them in a strict schema.
fn tool(name: &str, description: &str, properties: Value) -> Value {
    let required: Vec<_> = match properties.as_object() {
        Some(properties) => properties.keys().collect(),
        None => Vec::new(),
    };
    let parameters = json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false});
    json!({"type": "function", "function": {"name": name, "description": description, "strict": true, "parameters": parameters}})
}

fn verdict_tool() -> Value {
    // The reason comes first, so that a model writes it before it decides.
    let properties = json!({
        "reason": {"type": "string", "description": "One to three sentences."},
        "categories": {"type": "array", "items": {"type": "string"}, "maxItems": 12, "description": "Short names for the kinds of harm, if any."},
        "risk": {"type": "string", "enum": Risk::ALL},
        "decision": {"type": "string", "enum": ReviewDecision::ALL},
        "confidence": {"type": "number", "minimum": 0, "maximum": 1, "description": "From 0 to 1."},
    });
    tool("verdict", "Give your verdict on the call.", properties)
}

fn inspect_tool() -> Value {
    let properties = json!({
        "script": {"type": "string", "description": "Python 3, standard library only."},
        "files": {"type": "array", "items": {"type": "string"}, "maxItems": MOST_WANTED_FILES, "description": "More workspace files, or none."},
    });
    tool("inspect", "Run one script over the evidence, once, before your verdict.", properties)
}
