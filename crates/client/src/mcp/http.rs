//! A server that speaks Streamable HTTP, in either revision. A POST is sent again only if the server
//! has refused it for its session. After any other failure, the first may have run.

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use anyhow::{Context, Result, ensure};
use futures_util::{Stream, StreamExt, stream};
use parking_lot::Mutex;
use reqwest::{Method, RequestBuilder, Response, StatusCode, header};
use serde_json::{Value, json};
use sse_stream::SseByteStream;
use tokio::{
    sync::{mpsc, watch},
    task::{AbortHandle, JoinHandle, JoinSet},
    time::{sleep, timeout},
};
use url::Url;

use super::{
    Upstream,
    frame::{self, INTERNAL_ERROR, key, method, protocol_version},
    headers::MirroredHeaders,
};
use crate::adapter::{lenient, variable};

const SESSION: &str = "mcp-session-id";
const RECONNECT_AFTER: Duration = Duration::from_secs(1);
/// For what has no answer to wait for.
const SHORT_WAIT: Duration = Duration::from_secs(3);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_START: Duration = Duration::from_secs(30);
/// How often in a row a stream may be resumed without bringing a new event.
const MOST_RESUMPTIONS: usize = 100;
const INITIALIZED: &str = "notifications/initialized";
const BROKE_OFF: &str = "the MCP server's answer broke off. The call may have run";

struct Server {
    http: reqwest::Client,
    url: Url,
    authorization: Option<String>,
    to_relay: mpsc::Sender<Upstream>,
    state: Mutex<ServerState>,
    /// Held while a lost session is replaced, so that calls that find it gone make only one more.
    restarting: tokio::sync::Mutex<()>,
    /// Changes whenever a session has been initialized.
    started: watch::Sender<()>,
}

#[derive(Debug)]
struct SessionLost;

impl std::fmt::Display for SessionLost {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("The call was not run. The MCP server has lost its session, and no new one could be had")
    }
}

/// A request whose answer is still being relayed.
struct InFlight {
    task: AbortHandle,
    is_stateless: bool,
}

/// Where and when to resume a stream.
struct Resumption {
    last_event: Option<String>,
    pause: Duration,
}

impl Default for Resumption {
    fn default() -> Self {
        Self { last_event: None, pause: RECONNECT_AFTER }
    }
}

#[derive(Default)]
struct ServerState {
    /// These three are from `initialize`, before 2026-07-28.
    start: Option<Value>,
    session: Option<header::HeaderValue>,
    version: Option<String>,
    mirrors: MirroredHeaders,
}

pub fn start(
    url: &Url,
    messages: mpsc::UnboundedReceiver<Value>,
    to_relay: mpsc::Sender<Upstream>,
) -> Result<JoinHandle<()>> {
    ensure!(
        matches!(url.scheme(), "http" | "https"),
        "the upstream URL must start with http:// or https://"
    );
    let authorization = variable("TWOKEY_UPSTREAM_AUTHORIZATION");
    let server = Server {
        http: twokey_outbound::http_for(url).build()?,
        url: url.clone(),
        authorization,
        to_relay,
        state: Mutex::default(),
        restarting: Default::default(),
        started: Default::default(),
    };
    Ok(tokio::spawn(Arc::new(server).dispatch(messages)))
}

impl Server {
    async fn dispatch(self: Arc<Self>, mut messages: mpsc::UnboundedReceiver<Value>) {
        let mut tasks = JoinSet::new();
        let mut streams = HashMap::<String, InFlight>::new();
        tasks.spawn(self.clone().listen_in_each_session(self.started.subscribe()));
        while let Some(message) = messages.recv().await {
            while tasks.try_join_next().is_some() {}
            streams.retain(|_, stream| !stream.task.is_finished());
            if method(&message).is_some()
                && let Some(id) = message.get("id")
            {
                let id = key(id);
                let is_stateless = protocol_version(&message).is_some();
                let task = tasks.spawn(self.clone().request(message));
                streams.insert(id, InFlight { task, is_stateless });
                continue;
            }
            if method(&message) == Some("notifications/cancelled")
                && let Some(id) = message.pointer("/params/requestId")
                && let Some(InFlight { task, is_stateless }) = streams.remove(&key(id))
            {
                task.abort();
                // From 2026-07-28 on, hanging up is the cancellation.
                if is_stateless {
                    continue;
                }
            }
            // Awaited, since `initialized` must arrive before the requests after it.
            let _ = timeout(SHORT_WAIT, self.post(&message).send()).await;
            if method(&message) == Some(INITIALIZED) {
                self.started.send_replace(());
            }
        }
        tasks.shutdown().await;
        if self.state.lock().session.is_some() {
            let _ = timeout(SHORT_WAIT, self.prepare(Method::DELETE, None).send()).await;
        }
    }

    fn prepare(&self, verb: Method, version: Option<&str>) -> RequestBuilder {
        let session = self.state.lock().session.clone();
        with_session(self.outside_session(verb, version), session.as_ref())
    }

    fn outside_session(&self, verb: Method, version: Option<&str>) -> RequestBuilder {
        let state = self.state.lock();
        let mut request = self
            .http
            .request(verb, self.url.clone())
            .header(header::ACCEPT, "application/json, text/event-stream");
        if let Some(authorization) = &self.authorization {
            request = request.header(header::AUTHORIZATION, authorization);
        }
        if let Some(version) = version.or(state.version.as_deref()) {
            request = request.header("mcp-protocol-version", version);
        }
        request
    }

    fn post(&self, message: &Value) -> RequestBuilder {
        let version = protocol_version(message);
        let mut request = self
            .prepare(Method::POST, version)
            .header(header::CONTENT_TYPE, "application/json")
            .body(frame::line(message));
        if version.is_some() {
            let mirrored = self.state.lock().mirrors.headers(message);
            for (name, value) in mirrored {
                request = request.header(name, value);
            }
        }
        request
    }

    async fn request(self: Arc<Self>, message: Value) {
        let id = message.get("id").cloned().unwrap_or_default();
        if let Err(cause) = self.exchange(&message, &id).await {
            // The mark tells the relay that the call's outcome is unknown.
            let mark = (!cause.is::<SessionLost>()).then(|| json!({"twokey": "upstream"}));
            let error = json!({"code": INTERNAL_ERROR, "message": format!("Twokey: {cause:#}"), "data": mark});
            self.report_restart().await;
            self.relay_message(&json!({"jsonrpc": "2.0", "id": id, "error": error}).to_string())
                .await;
        }
    }

    async fn exchange(&self, message: &Value, id: &Value) -> Result<()> {
        let is_start = method(message) == Some("initialize");
        if is_start {
            *self.state.lock() =
                ServerState { start: Some(message.clone()), ..ServerState::default() };
            self.report_restart().await;
        }
        let session = self.state.lock().session.clone();
        let mut response = send(self.post(message)).await?;
        if let Some(session) = session
            && self.says_session_is_lost(&response, &session).await
        {
            let restarted = timeout(LONGEST_START, self.reinitialize(&session))
                .await
                .context("it does not answer")
                .flatten();
            restarted.context(SessionLost)?;
            response = send(self.post(message)).await?;
        }
        let status = response.status();
        if is_start {
            self.state.lock().session = response.headers().get(SESSION).cloned();
        }
        if is_stream(&response) {
            return self.follow(response, id).await;
        }
        let text = response.text().await.map_err(reqwest::Error::without_url).context(BROKE_OFF)?;
        let mut answer = lenient::read(text.as_bytes()).unwrap_or_default();
        let is_an_answer =
            answer.get("result").is_some() || answer.pointer("/error/code").is_some();
        let members = answer
            .as_object_mut()
            .filter(|_| is_an_answer)
            .with_context(|| format!("the MCP server answered {status}"))?;
        // A refusal by the transport has no id, and the client must know which request it ends.
        let is_addressed = members.insert("id".into(), id.clone()).as_ref() == Some(id);
        if status.is_client_error() && self.state.lock().session.is_some() {
            self.report_restart().await;
        }
        self.relay_message(&if is_addressed { text } else { answer.to_string() }).await;
        Ok(())
    }

    /// The specification asks for 404. Many servers answer 400, and then refuse a ping too.
    async fn says_session_is_lost(
        &self,
        response: &Response,
        session: &header::HeaderValue,
    ) -> bool {
        match response.status() {
            StatusCode::NOT_FOUND => true,
            StatusCode::BAD_REQUEST => {
                let ping = self.post(&json!({"jsonrpc": "2.0", "id": own_id(), "method": "ping"}));
                let ping = ping.headers(header::HeaderMap::from_iter([(
                    header::HeaderName::from_static(SESSION),
                    session.clone(),
                )]));
                let answer = send(ping.timeout(SHORT_WAIT)).await;
                answer.is_ok_and(|answer| {
                    matches!(answer.status(), StatusCode::BAD_REQUEST | StatusCode::NOT_FOUND)
                })
            }
            _ => false,
        }
    }

    /// Initializes again in the client's name. The client hears nothing of it.
    async fn reinitialize(&self, lost: &header::HeaderValue) -> Result<()> {
        let _guard = self.restarting.lock().await;
        let params = match &*self.state.lock() {
            ServerState { session, .. } if session.as_ref() != Some(lost) => return Ok(()),
            ServerState { start, .. } => {
                start.as_ref().and_then(|start| start.get("params")).cloned()
            }
        };
        self.report_restart().await;
        let start =
            json!({"jsonrpc": "2.0", "id": own_id(), "method": "initialize", "params": params});
        let response = send(self.outside_session(Method::POST, None).json(&start)).await?;
        let status = response.status();
        let session = response.headers().get(SESSION).cloned();
        let is_answer = |message: &Value| {
            message.get("id") == start.get("id") && message.get("result").is_some()
        };
        let is_accepted = if is_stream(&response) {
            let messages =
                events_of(response).filter_map(async |event| lenient::read(event.data?.as_bytes()));
            messages.any(|message| std::future::ready(is_answer(&message))).await
        } else {
            let body = response.bytes().await.unwrap_or_default();
            lenient::read(&body).as_ref().is_some_and(is_answer)
        };
        ensure!(is_accepted, "it answered {status} to initialize, without a result");
        let initialized = self
            .outside_session(Method::POST, None)
            .json(&json!({"jsonrpc": "2.0", "method": INITIALIZED}));
        send(with_session(initialized, session.as_ref())).await?;
        self.state.lock().session = session;
        self.started.send_replace(());
        Ok(())
    }

    /// Relays a request's stream up to its answer, resuming it where the server lets it.
    async fn follow(&self, mut response: Response, id: &Value) -> Result<()> {
        let mut resumption = Resumption::default();
        let mut empty_resumptions = 0;
        loop {
            let before = resumption.last_event.clone();
            if self.relay_stream(response, Some(id), &mut resumption).await {
                return Ok(());
            }
            empty_resumptions =
                if resumption.last_event == before { empty_resumptions + 1 } else { 0 };
            ensure!(
                resumption.last_event.is_some() && empty_resumptions < MOST_RESUMPTIONS,
                BROKE_OFF
            );
            sleep(resumption.pause).await;
            response = self
                .open_stream(resumption.last_event.as_deref())
                .await
                .ok()
                .filter(is_stream)
                .context(BROKE_OFF)?;
        }
    }

    async fn listen_in_each_session(self: Arc<Self>, mut started: watch::Receiver<()>) {
        let mut is_due = false;
        loop {
            is_due = tokio::select! {
                _ = started.changed() => true,
                () = self.listen(), if is_due => false,
            };
        }
    }

    /// What the server sends of its own accord, before 2026-07-28.
    async fn listen(&self) {
        let mut resumption = Resumption::default();
        loop {
            match self.open_stream(resumption.last_event.as_deref()).await {
                Ok(response) if is_stream(&response) => {
                    self.relay_stream(response, None, &mut resumption).await;
                }
                Ok(response) if response.status() == StatusCode::METHOD_NOT_ALLOWED => return,
                Ok(_) => {
                    self.report_restart().await;
                    return;
                }
                Err(_) => self.report_restart().await,
            }
            sleep(resumption.pause).await;
        }
    }

    async fn open_stream(&self, last_event: Option<&str>) -> reqwest::Result<Response> {
        let mut request = self.prepare(Method::GET, None);
        if let Some(id) = last_event {
            request = request.header("last-event-id", id);
        }
        request.send().await
    }

    /// Returns whether the answer to `id` came.
    async fn relay_stream(
        &self,
        response: Response,
        id: Option<&Value>,
        resumption: &mut Resumption,
    ) -> bool {
        let mut events = pin!(events_of(response));
        while let Some(event) = events.next().await {
            resumption.last_event =
                event.id.filter(|id| !id.is_empty()).or(resumption.last_event.take());
            resumption.pause =
                event.retry.map_or(resumption.pause, Duration::from_millis).max(SHORTEST_PAUSE);
            let answered = self.relay_message(&event.data.unwrap_or_default()).await;
            if answered.is_some() && answered.as_ref() == id {
                return true;
            }
        }
        false
    }

    async fn report_restart(&self) {
        let _ = self.to_relay.send(Upstream::Restarted).await;
    }

    /// Returns the id of the request that the message answers.
    async fn relay_message(&self, text: &str) -> Option<Value> {
        let message = lenient::read(text.as_bytes())?;
        {
            let mut state = self.state.lock();
            state.mirrors.learn(&message);
            if let Some(version) =
                message.pointer("/result/protocolVersion").and_then(Value::as_str)
            {
                state.version.get_or_insert(version.to_owned());
            }
        }
        // Between JSON's tokens a line break is white space, and inside its strings there is none.
        let _ =
            self.to_relay.send(Upstream::Line(text.replace(['\r', '\n'], " ").into_bytes())).await;
        message.get("id").filter(|_| method(&message).is_none()).cloned()
    }
}

fn with_session(request: RequestBuilder, session: Option<&header::HeaderValue>) -> RequestBuilder {
    match session {
        Some(session) => request.header(SESSION, session),
        None => request,
    }
}

async fn send(request: RequestBuilder) -> Result<Response> {
    // Without the URL, which may hold a secret.
    request.send().await.map_err(reqwest::Error::without_url).context("cannot reach the MCP server")
}

/// For a request of the gateway's own, which none of the client's can be taken for.
fn own_id() -> String {
    format!("twokey-{}", crate::adapter::random_id())
}

/// Up to the stream's end, or to where it breaks.
fn events_of(response: Response) -> impl Stream<Item = sse_stream::Sse> {
    let chunks = stream::try_unfold(response, |mut response| async {
        Ok::<_, reqwest::Error>(response.chunk().await?.map(|chunk| (chunk, response)))
    });
    SseByteStream::new(chunks).scan((), |(), event| std::future::ready(event.ok()))
}

fn is_stream(response: &Response) -> bool {
    let kind = response.headers().get(header::CONTENT_TYPE).and_then(|kind| kind.to_str().ok());
    response.status().is_success() && kind.is_some_and(|kind| kind.starts_with("text/event-stream"))
}
