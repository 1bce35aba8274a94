//! The stream that tells a console that the log has grown, and what time it is.

use std::{convert::Infallible, time::Duration};

use axum::{
    extract::State,
    http::request::Parts,
    response::{IntoResponse, Sse, sse::Event},
};
use futures_util::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout};
use twokey_api::{ApiError, Context};
use twokey_engine::{Engine, Presence};

use super::{
    identify::{bearer_token, identify},
    origin::SameOrigin,
};

/// Beats keep proxies from closing the stream, and let the page notice when one has.
const LONGEST_GAP: Duration = Duration::from_secs(5);
/// A burst of commits becomes one beat.
const SHORTEST_GAP: Duration = Duration::from_millis(25);

pub async fn stream(
    State(engine): State<Engine>,
    _: SameOrigin,
    head: Parts,
) -> Result<impl IntoResponse, ApiError> {
    let Context { engine, caller, cookie, .. } =
        identify(engine, &head, Presence::Background).await?;
    let log = Box::pin(engine.follow_log(caller).await?);
    let cookie = cookie.unwrap_or_default();
    let token = bearer_token(&head.headers).map(str::to_owned);
    let beats = stream::unfold((log, 0, Instant::now()), move |(mut log, last_seq, not_before)| {
        let engine = engine.clone();
        let cookie = cookie.clone();
        let token = token.clone();
        async move {
            sleep_until(not_before).await;
            let seq = timeout(LONGEST_GAP, log.next()).await.unwrap_or(Some(last_seq))?;
            // The stream ends with the sign-in or the token, and when the database does not answer.
            let caller = match token {
                Some(token) => engine.bearer(&token).await.ok()?,
                None => engine.resume_sign_in(&cookie, Presence::Background).await.ok()?,
            };
            if caller.is_anonymous() {
                return None;
            }
            let beat = Event::default()
                .data(json!({"seq": seq, "now": engine.now().timestamp_millis()}).to_string());
            Some((Ok::<_, Infallible>(beat), (log, seq, Instant::now() + SHORTEST_GAP)))
        }
    });
    // Tells nginx not to hold beats back.
    Ok(([("x-accel-buffering", "no")], Sse::new(beats)))
}
