//! Calls a running Twokey's API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use reqwest::{RequestBuilder, Response, header};
use serde::{Serialize, de::DeserializeOwned};

use twokey_core::{ErrorCode, Problem, Secret};
use twokey_outbound::http_for;

pub const DEFAULT_URL: &str = "http://127.0.0.1:7420";

/// The body of every answer that is not a 200.
#[derive(serde::Deserialize)]
struct ApiError {
    error: Problem,
}

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    pub origin: String,
    auth: AuthHeader,
}

#[derive(Clone)]
struct AuthHeader {
    name: header::HeaderName,
    value: String,
}

impl Client {
    /// Signed in as nobody yet.
    pub fn new(origin: &str) -> Result<Self> {
        let url =
            url::Url::parse(origin).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.with_context(|| {
            format!("{origin:?} is not a URL such as {DEFAULT_URL}. Correct TWOKEY_URL")
        })?;
        Ok(Self {
            http: http_for(&url).read_timeout(Duration::from_secs(90)).build()?,
            origin: origin.trim_end_matches('/').to_owned(),
            auth: AuthHeader { name: header::COOKIE, value: String::new() },
        })
    }

    pub fn with_bearer(&self, token: &Secret) -> Self {
        let value = format!("Bearer {}", token.0.trim());
        Self { auth: AuthHeader { name: header::AUTHORIZATION, value }, ..self.clone() }
    }

    /// Creates the first account, and is signed in to it.
    pub async fn set_up(&self, first_user: impl Serialize) -> Result<Self> {
        let answer = self.post("console/setup", first_user).await?;
        let cookie =
            answer.headers().get(header::SET_COOKIE).context("set-up gave no cookie")?.to_str()?;
        let value = cookie.split(';').next().unwrap_or_default().to_owned();
        Ok(Self { auth: AuthHeader { name: header::COOKIE, value }, ..self.clone() })
    }

    /// A refusal is a [`twokey_core::Problem`].
    pub async fn call<T: DeserializeOwned>(
        &self,
        operation: &str,
        input: impl Serialize,
    ) -> Result<T> {
        let answer = self.post(&format!("v1/{operation}"), input).await?;
        answer
            .json()
            .await
            .with_context(|| format!("{} did not answer as Twokey would", self.origin))
    }

    pub async fn get(&self, path: &str) -> Result<Response> {
        self.send(self.http.get(format!("{}{path}", self.origin))).await
    }

    async fn post(&self, path: &str, input: impl Serialize) -> Result<Response> {
        self.send(self.http.post(format!("{}/api/{path}", self.origin)).json(&input)).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let answer = request.header(&self.auth.name, &self.auth.value).send().await;
        let answer = answer.map_err(|failure| {
            anyhow!(
                "cannot reach Twokey at {}: {}",
                self.origin,
                anyhow::Error::from(failure).root_cause()
            )
        })?;
        let status = answer.status();
        if status.is_success() {
            return Ok(answer);
        }
        // A proxy's own refusal may say how long to wait, too.
        let retry_after = answer
            .headers()
            .get(header::RETRY_AFTER)
            .and_then(|value| value.to_str().ok()?.parse().ok());
        let problem = match answer.json::<ApiError>().await {
            Ok(refusal) => refusal.error,
            Err(_) => {
                let code = if status.is_server_error() || status == 429 {
                    ErrorCode::Unavailable
                } else {
                    ErrorCode::Invalid
                };
                code.because(format!("{} answered {status}, and not as Twokey would. TWOKEY_URL must be its address, without a page's path.", self.origin))
            }
        };
        let retry_after_seconds = retry_after.or(problem.retry_after_seconds);
        Err(Problem { retry_after_seconds, ..problem }.into())
    }
}
