use anyhow::{Context, Result};
use reqwest::{Response, header};
use serde::de::DeserializeOwned;
use serde_json::Value;
use twokey_app::api::ApiError;
use twokey_core::Secret;

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    origin: String,
    proof: (header::HeaderName, String),
}

impl Client {
    /// Creates the first account, and is signed in to it.
    pub async fn set_up(origin: &str, first_user: Value) -> Result<Self> {
        let http = reqwest::Client::builder().no_proxy().build()?;
        let answer = succeeded(
            http.post(format!("{origin}/api/console/setup")).json(&first_user).send().await?,
        )
        .await?;
        let cookie =
            answer.headers().get(header::SET_COOKIE).context("set-up gave no cookie")?.to_str()?;
        let cookie = cookie.split(';').next().unwrap_or_default().to_owned();
        Ok(Self { http, origin: origin.to_owned(), proof: (header::COOKIE, cookie) })
    }

    pub fn with_key(&self, key: &Secret) -> Self {
        Self { proof: (header::AUTHORIZATION, format!("Bearer {}", key.0)), ..self.clone() }
    }

    pub async fn call<T: DeserializeOwned>(&self, operation: &str, input: Value) -> Result<T> {
        let request = self.http.post(format!("{}/api/v1/{operation}", self.origin));
        let answer = request.header(&self.proof.0, &self.proof.1).json(&input).send().await?;
        Ok(succeeded(answer).await?.json().await?)
    }
}

async fn succeeded(answer: Response) -> Result<Response> {
    match answer.status().is_success() {
        true => Ok(answer),
        false => Err(answer.json::<ApiError>().await?.error.into()),
    }
}
