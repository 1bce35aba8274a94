//! The session cookie, kept by tower-sessions in the engine's store.

use async_trait::async_trait;
use serde_json::json;
use tower_sessions::{
    Expiry, SessionManagerLayer, SessionStore,
    cookie::{
        SameSite,
        time::{Duration, OffsetDateTime},
    },
    session::{Id, Record},
    session_store::{Error, Result},
};
use twokey_api::SIGN_IN_KEY;
use twokey_engine::Engine;

/// Browsers let only this very host, over https, set a cookie with the `__Host-` prefix.
pub fn name(engine: &Engine) -> &'static str {
    if engine.settings().is_https() { "__Host-twokey" } else { "twokey" }
}

pub fn layer(engine: &Engine) -> SessionManagerLayer<SignIns> {
    // The cookie is set only at sign-in, so it lasts for the absolute limit. The engine enforces
    // that one and the idle one.
    let lifetime = Duration::seconds(engine.sign_in_lifetime().num_seconds());
    SessionManagerLayer::new(SignIns(engine.clone()))
        .with_name(name(engine))
        .with_http_only(true)
        // Not Strict: a link to a request from a chat or a mail must open signed in.
        .with_same_site(SameSite::Lax)
        .with_secure(engine.settings().is_https())
        .with_expiry(Expiry::OnInactivity(lifetime))
}

#[derive(Clone)]
pub struct SignIns(Engine);

impl std::fmt::Debug for SignIns {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SignIns")
    }
}

#[async_trait]
impl SessionStore for SignIns {
    async fn create(&self, record: &mut Record) -> Result<()> {
        let sign_in = record.data.get(SIGN_IN_KEY).cloned().unwrap_or_default();
        let sign_in =
            serde_json::from_value(sign_in).map_err(|cause| Error::Encode(cause.to_string()))?;
        self.0.start_sign_in(&record.id.to_string(), sign_in).await.map_err(backend)
    }

    /// A sign-in never changes once made, and one that has ended must not come back.
    async fn save(&self, _: &Record) -> Result<()> {
        Ok(())
    }

    async fn load(&self, id: &Id) -> Result<Option<Record>> {
        let found = self.0.find_sign_in(&id.to_string()).await.map_err(backend)?;
        Ok(found.map(|(sign_in, _)| Record {
            id: *id,
            data: [(SIGN_IN_KEY.to_owned(), json!(sign_in))].into(),
            expiry_date: OffsetDateTime::now_utc(),
        }))
    }

    async fn delete(&self, id: &Id) -> Result<()> {
        self.0.end_sign_in(&id.to_string()).await.map_err(backend)
    }
}

fn backend(error: twokey_engine::Error) -> Error {
    Error::Backend(error.into_problem().message)
}
