//! A server that speaks Streamable HTTP, in either revision. No POST is ever sent twice: the
//! first may have run.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use eventsource_stream::Eventsource;
use futures_util::{StreamExt, stream};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinHandle, JoinSet},
    time::{sleep, timeout},
};
use url::Url;

use super::{
    Upstream,
    frame::{self, INTERNAL_ERROR, key, method, protocol_version},
    headers::Mirrors,
};
use crate::adapter::variable;

const SESSION: &str = "mcp-session-id";
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// For what has no answer to wait for.
const SHORT_WAIT: Duration = Duration::from_secs(3);
const MOST_RESUMPTIONS: usize = 100;

struct Server {
    http: reqwest::Client,
    url: Url,
    authorization: Option<String>,
    says: mpsc::Sender<Upstream>,
    learnt: Mutex<Learnt>,
}

#[derive(Default)]
struct Learnt {
    /// These two are from `initialize`, before 2026-07-28.
    session: Option<header::HeaderValue>,
    version: Option<String>,
    mirrors: Mirrors,
}

pub fn start(
    url: &Url,
    messages: mpsc::UnboundedReceiver<Value>,
    says: mpsc::Sender<Upstream>,
) -> Result<JoinHandle<()>> {
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "the upstream URL must start with http:// or https://"
    );
    let authorization = variable("TWOKEY_UPSTREAM_AUTHORIZATION");
    let server = Server {
        http: twokey_engine::http_for(url).build()?,
        url: url.clone(),
        authorization,
        says,
        learnt: Mutex::default(),
    };
    Ok(tokio::spawn(Arc::new(server).dispatch(messages)))
}

impl Server {
    async fn dispatch(self: Arc<Self>, mut messages: mpsc::UnboundedReceiver<Value>) {
        let (mut tasks, mut streams) =
            (JoinSet::new(), HashMap::<String, (AbortHandle, bool)>::new());
        while let Some(message) = messages.recv().await {
            while tasks.try_join_next().is_some() {}
            streams.retain(|_, (task, _)| !task.is_finished());
            if let Some(id) = message.get("id").filter(|_| method(&message).is_some()) {
                let (id, is_stateless) = (key(id), protocol_version(&message).is_some());
                streams.insert(id, (tasks.spawn(self.clone().request(message)), is_stateless));
                continue;
            }
            let cancelled = message
                .pointer("/params/requestId")
                .filter(|_| method(&message) == Some("notifications/cancelled"));
            if let Some((task, is_stateless)) = cancelled.and_then(|id| streams.remove(&key(id))) {
                task.abort();
                // From 2026-07-28 on, hanging up is the cancellation.
                if is_stateless {
                    continue;
                }
            }
            // Awaited, since `initialized` must arrive before the requests after it.
            let _ = timeout(SHORT_WAIT, self.post(&message).send()).await;
            if method(&message) == Some("notifications/initialized") {
                tasks.spawn(self.clone().listen());
            }
        }
        tasks.shutdown().await;
        if self.learnt.lock().session.is_some() {
            let _ = timeout(SHORT_WAIT, self.prepare(Method::DELETE, None).send()).await;
        }
    }

    fn prepare(&self, verb: Method, version: Option<&str>) -> RequestBuilder {
        let learnt = self.learnt.lock();
        let mut request = self
            .http
            .request(verb, self.url.clone())
            .header(header::ACCEPT, "application/json, text/event-stream");
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        if let Some(version) = version.or(learnt.version.as_deref()) {
            request = request.header("mcp-protocol-version", version);
        }
        learnt.session.iter().fold(request, |request, session| request.header(SESSION, session))
    }

    fn post(&self, message: &Value) -> RequestBuilder {
        let version = protocol_version(message);
        let mirrored =
            version.map(|_| self.learnt.lock().mirrors.headers(message)).unwrap_or_default();
        let request = self
            .prepare(Method::POST, version)
            .header(header::CONTENT_TYPE, "application/json")
            .body(frame::line(message));
        mirrored.into_iter().fold(request, |request, (name, value)| request.header(name, value))
    }

    async fn request(self: Arc<Self>, message: Value) {
        let id = message.get("id").cloned().unwrap_or_default();
        if let Err(cause) = self.exchange(&message, &id).await {
            let error = json!({"code": INTERNAL_ERROR, "message": format!("Twokey: {cause:#}"), "data": {"twokey": "upstream"}});
            let _ = self.says.send(Upstream::Restarted).await;
            self.say(&json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string()).await;
        }
    }

    async fn exchange(&self, message: &Value, id: &Value) -> Result<()> {
        let is_start = method(message) == Some("initialize");
        if is_start {
            *self.learnt.lock() = Learnt::default();
            let _ = self.says.send(Upstream::Restarted).await;
        }
        // Without the URL, which may hold a secret.
        let response = self
            .post(message)
            .send()
            .await
            .map_err(reqwest::Error::without_url)
            .context("cannot reach the MCP server")?;
        let status = response.status();
        if is_start {
            self.learnt.lock().session = response.headers().get(SESSION).cloned();
        }
        if is_stream(&response) {
            return self.follow(response, id).await;
        }
        let text = response.text().await.map_err(reqwest::Error::without_url).context(BROKE_OFF)?;
        let mut answer = frame::skim(text.as_bytes()).unwrap_or_default();
        let is_an_answer =
            answer.get("result").is_some() || answer.pointer("/error/code").is_some();
        let members = answer
            .as_object_mut()
            .filter(|_| is_an_answer)
            .with_context(|| format!("the MCP server answered {status}"))?;
        // A refusal by the transport has no id, and the client must know which request it ends.
        let is_addressed = members.insert("id".into(), id.clone()).as_ref() == Some(id);
        if status.is_client_error() && self.learnt.lock().session.is_some() {
            let _ = self.says.send(Upstream::Restarted).await;
        }
        self.say(&if is_addressed { text } else { answer.to_string() }).await;
        Ok(())
    }

    /// Relays a request's stream up to its answer, taking it up again where the server lets it.
    async fn follow(&self, mut response: Response, id: &Value) -> Result<()> {
        let mut last_event = None;
        for _ in 0..MOST_RESUMPTIONS {
            if self.relay_stream(response, Some(id), &mut last_event).await {
                return Ok(());
            }
            sleep(RECONNECT_AFTER).await;
            match last_event.is_some() {
                true => {
                    response = self
                        .open_stream(last_event.as_deref())
                        .await
                        .ok()
                        .filter(is_stream)
                        .context(BROKE_OFF)?
                }
                false => break,
            }
        }
        anyhow::bail!(BROKE_OFF)
    }

    /// What the server sends of its own accord, before 2026-07-28.
    async fn listen(self: Arc<Self>) {
        let (mut last_event, session) = (None, self.learnt.lock().session.clone());
        while self.learnt.lock().session == session {
            match self.open_stream(last_event.as_deref()).await {
                Ok(response) if is_stream(&response) => {
                    self.relay_stream(response, None, &mut last_event).await;
                }
                Ok(response) if response.status() == StatusCode::METHOD_NOT_ALLOWED => return,
                Ok(_) => return drop(self.says.send(Upstream::Restarted).await),
                Err(_) => drop(self.says.send(Upstream::Restarted).await),
            }
            sleep(RECONNECT_AFTER).await;
        }
    }

    async fn open_stream(&self, last_event: Option<&str>) -> reqwest::Result<Response> {
        last_event
            .iter()
            .fold(self.prepare(Method::GET, None), |request, id| {
                request.header("last-event-id", *id)
            })
            .send()
            .await
    }

    /// Returns whether the answer to `id` came.
    async fn relay_stream(
        &self,
        response: Response,
        id: Option<&Value>,
        last_event: &mut Option<String>,
    ) -> bool {
        let chunks = stream::try_unfold(response, |mut response| async {
            Ok::<_, reqwest::Error>(response.chunk().await?.map(|chunk| (chunk, response)))
        });
        let mut events = pin!(chunks.eventsource());
        while let Some(Ok(event)) = events.next().await {
            *last_event = Some(event.id).filter(|id| !id.is_empty()).or(last_event.take());
            let answered = self.say(&event.data).await;
            if answered.is_some() && answered.as_ref() == id {
                return true;
            }
        }
        false
    }

    /// Returns the id of the request that the message answers.
    async fn say(&self, text: &str) -> Option<Value> {
        let message = frame::skim(text.as_bytes())?;
        {
            let mut learnt = self.learnt.lock();
            learnt.mirrors.learn(&message);
            if let Some(version) =
                message.pointer("/result/protocolVersion").and_then(Value::as_str)
            {
                learnt.version.get_or_insert(version.to_owned());
            }
        }
        // Between JSON's tokens a line break is white space, and inside its strings there is none.
        let _ = self.says.send(Upstream::Line(text.replace(['\r', '\n'], " ").into_bytes())).await;
        message.get("id").filter(|_| method(&message).is_none()).cloned()
    }
}

const BROKE_OFF: &str = "the MCP server's answer broke off. The call may have run";

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    response.status().is_success() && kind.is_some_and(|kind| kind.starts_with("text/event-stream"))
}
