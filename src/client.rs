//! Calls a running Twokey's API.

use std::time::Duration;

use anyhow::{Context, Result};
use reqwest::{RequestBuilder, Response, header};
use serde::{Serialize, de::DeserializeOwned};
use twokey_app::api::ApiError;
use twokey_core::Secret;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    origin: String,
    proof: (header::HeaderName, String),
}

impl Client {
    /// Signed in as nobody yet.
    pub fn new(origin: &str) -> Result<Self> {
        // Fails only if a provider is in place already.
        #[allow(
            deprecated,
            reason = "sqlx brings ring already, and a second provider is a long build"
        )]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let url: url::Url = origin.parse().with_context(|| format!("{origin:?} is not a URL"))?;
        let mut http = reqwest::Client::builder()
            .redirect(reqwest::redirect::Policy::none())
            .connect_timeout(Duration::from_secs(10))
            .read_timeout(Duration::from_secs(90));
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            http = http.no_proxy();
        }
        Ok(Self {
            http: http.build()?,
            origin: origin.trim_end_matches('/').to_owned(),
            proof: (header::COOKIE, String::new()),
        })
    }

    pub fn with_bearer(&self, token: &Secret) -> Self {
        Self {
            proof: (header::AUTHORIZATION, format!("Bearer {}", token.0.trim())),
            ..self.clone()
        }
    }

    /// Creates the first account, and is signed in to it.
    pub async fn set_up(&self, first_user: impl Serialize) -> Result<Self> {
        let answer = self.post("console/setup", first_user).await?;
        let cookie =
            answer.headers().get(header::SET_COOKIE).context("set-up gave no cookie")?.to_str()?;
        Ok(Self {
            proof: (header::COOKIE, cookie.split(';').next().unwrap_or_default().to_owned()),
            ..self.clone()
        })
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

    pub async fn download(&self, name: &str) -> Result<Response> {
        self.send(self.http.get(format!("{}/downloads/{name}", self.origin))).await
    }

    async fn post(&self, path: &str, input: impl Serialize) -> Result<Response> {
        self.send(self.http.post(format!("{}/api/{path}", self.origin)).json(&input)).await
    }

    async fn send(&self, request: RequestBuilder) -> Result<Response> {
        let answer = request
            .header(&self.proof.0, &self.proof.1)
            .send()
            .await
            .with_context(|| format!("cannot reach Twokey at {}", self.origin))?;
        match answer.status() {
            status if status.is_success() => Ok(answer),
            status => Err(answer
                .json::<ApiError>()
                .await
                .with_context(|| format!("{} answered {status}", self.origin))?
                .error
                .into()),
        }
    }
}
