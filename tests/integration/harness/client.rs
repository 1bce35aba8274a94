use reqwest::{
    Method,
    header::{HeaderMap, HeaderName},
};
use serde_json::{Value, json};

use super::{PASSWORD, text};

#[derive(Clone)]
pub struct Client {
    pub origin: String,
    http: reqwest::Client,
    headers: HeaderMap,
}

#[derive(Debug)]
pub struct Answer {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Client {
    pub fn new(origin: &str) -> Self {
        let http = twokey_outbound::http_for(&origin.parse().unwrap());
        Self { origin: origin.to_owned(), http: http.build().unwrap(), headers: HeaderMap::new() }
    }

    /// The same caller, at a server that has been started again.
    pub fn at(&self, other: &Client) -> Self {
        Self { headers: self.headers.clone(), ..other.clone() }
    }

    pub fn with_header(&self, name: &'static str, value: &str) -> Self {
        let mut client = self.clone();
        client.headers.insert(HeaderName::from_static(name), value.parse().unwrap());
        client
    }

    pub fn with_bearer(&self, token: &str) -> Self {
        self.with_header("authorization", &format!("Bearer {token}"))
    }

    pub async fn try_password(&self, username: &str, password: &str) -> Answer {
        self.post("auth/login", json!({"username": username, "password": password})).await
    }

    pub async fn sign_in(&self, username: &str) -> Self {
        self.with_header("cookie", self.try_password(username, PASSWORD).await.cookie())
    }

    pub async fn open(&self, method: Method, path: &str, body: Vec<u8>) -> reqwest::Response {
        let request = self.http.request(method, format!("{}{path}", self.origin));
        request.headers(self.headers.clone()).body(body).send().await.unwrap()
    }

    pub async fn send(&self, method: Method, path: &str, body: impl Into<Vec<u8>>) -> Answer {
        let response = self.open(method, path, body.into()).await;
        let status = response.status().as_u16();
        let headers = response.headers().clone();
        Answer { status, headers, text: response.text().await.unwrap() }
    }

    pub async fn get(&self, path: &str) -> Answer {
        self.send(Method::GET, path, "").await
    }

    /// `operation` is a whole path, or a name under `/api/v1/`.
    pub async fn post_raw(&self, operation: &str, body: impl Into<Vec<u8>>) -> Answer {
        let prefix = if operation.starts_with('/') { "" } else { "/api/v1/" };
        self.send(Method::POST, &format!("{prefix}{operation}"), body).await
    }

    pub async fn post(&self, operation: &str, body: Value) -> Answer {
        self.post_raw(operation, body.to_string()).await
    }

    pub async fn ok(&self, operation: &str, body: Value) -> Value {
        self.post(operation, body).await.ok()
    }

    pub async fn id(&self) -> Value {
        self.ok("auth/me", json!({})).await["id"].clone()
    }

    /// The same person, calling with a new token. Without `scopes` it gets the default ones.
    pub async fn token(&self, scopes: &[&str]) -> Self {
        let scopes = if scopes.is_empty() { Value::Null } else { json!(scopes) };
        let created = self.ok("tokens/create", json!({"name": "script", "scopes": scopes})).await;
        Self { headers: HeaderMap::new(), ..self.clone() }.with_bearer(text(&created["token"]))
    }

    pub async fn confirm(&self, person: &Client) -> Answer {
        self.post("users/confirm", json!({"user_id": person.id().await})).await
    }

    /// Sends a change that must wait for another admin, and returns its proposal.
    pub async fn propose(&self, operation: &str, body: Value) -> Value {
        let answer = self.post(operation, body.clone()).await;
        let error = answer.json()["error"].clone();
        assert!(
            answer.status == 409 && error["code"] == "proposed",
            "{operation} {body} was not proposed: {}",
            answer.text
        );
        self.proposal(&error["proposal_id"]).await
    }

    pub async fn proposal(&self, id: &Value) -> Value {
        self.ok("proposals/get", json!({"id": id})).await
    }

    pub async fn vote_on_proposal(&self, proposal: &Value, decision: &str) -> Answer {
        let vote = json!({"id": proposal["id"], "proposal_hash": proposal["proposal_hash"], "decision": decision});
        self.post("proposals/vote", vote).await
    }

    /// The items of a list's first page.
    pub async fn items(&self, operation: &str, body: Value) -> Vec<Value> {
        self.ok(operation, body).await["items"].as_array().unwrap().clone()
    }

    pub async fn reread(&self, request: &Value) -> Value {
        self.ok("requests/get", json!({"id": request["id"]})).await
    }

    pub async fn state_of(&self, request: &Value) -> String {
        text(&self.reread(request).await["state"]).to_owned()
    }

    pub async fn vote(&self, request: &Value, decision: &str) -> Answer {
        let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": decision});
        self.post("requests/vote", vote).await
    }

    pub async fn approve(&self, request: &Value) -> Value {
        self.vote(request, "approve").await.ok()
    }

    pub async fn allow(&self, request: &Value, allow_session: Value) -> Answer {
        let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "allow_session": allow_session});
        self.post("requests/vote", vote).await
    }

    pub async fn vote_on_batch(&self, batch: &Value, decision: &str) -> Answer {
        self.post(
            "batches/vote",
            json!({"id": batch["id"], "batch_hash": batch["batch_hash"], "decision": decision}),
        )
        .await
    }

    pub async fn claim(&self, request: &Value) -> Answer {
        self.post(
            "requests/claim",
            json!({"id": request["id"], "request_hash": request["request_hash"]}),
        )
        .await
    }
}

impl Answer {
    #[track_caller]
    pub fn json(&self) -> Value {
        assert_eq!(self.header("content-type"), "application/json", "{self:?}");
        serde_json::from_str(&self.text).unwrap()
    }

    #[track_caller]
    pub fn ok(&self) -> Value {
        assert_eq!(self.status, 200, "{}", self.text);
        self.json()
    }

    /// The error, which must have this status and the API's shape.
    #[track_caller]
    pub fn refused(&self, status: u16) -> Value {
        assert_eq!(self.status, status, "{}", self.text);
        let error = self.json()["error"].clone();
        assert!(error["code"].is_string() && error["message"].is_string(), "{error}");
        error
    }

    #[track_caller]
    pub fn invalid(&self, field: &str) {
        assert_eq!(self.refused(400)["field"], field, "{}", self.text);
    }

    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn cookie(&self) -> &str {
        self.ok();
        self.header("set-cookie").split(';').next().unwrap()
    }
}
