//! A fresh Twokey for each test, and callers for it.

mod client;
mod database;
mod process;

use std::ops::Deref;

use chrono::TimeDelta;
pub use client::{Answer, Client};
pub use database::TestDatabase;
pub use process::Process;
use serde_json::{Value, json};
use twokey::Server;
use twokey_api::Route;
use twokey_core::json::decode;
use twokey_engine::{Clock, Database, Engine, Settings};

pub const PASSWORD: &str = "correct horse battery";

/// The real router and engine in this process, with a clock that the test moves and no sweeper.
pub struct App {
    pub engine: Engine,
    pub database: TestDatabase,
    clock: Clock,
    site: Site,
}

impl App {
    pub async fn start() -> Self {
        Self::with(|_| {}).await
    }

    pub async fn with(adjust: impl FnOnce(&mut Settings)) -> Self {
        let EmptyServer { engine, database, clock, anonymous } = serve(adjust).await;
        let token = engine.setup_token().await.unwrap();
        let admin = json!({"token": token, "username": "admin", "password": PASSWORD});
        engine.set_up(decode(admin).unwrap()).await.unwrap();
        Self { engine, database, clock, site: Site::at(anonymous).await }
    }

    pub fn advance(&self, by: TimeDelta) {
        self.clock.advance(by);
    }

    pub fn advance_seconds(&self, seconds: i64) {
        self.advance(TimeDelta::seconds(seconds));
    }
}

/// A server without any account.
pub struct EmptyServer {
    pub engine: Engine,
    pub database: TestDatabase,
    pub clock: Clock,
    pub anonymous: Client,
}

pub async fn serve(adjust: impl FnOnce(&mut Settings)) -> EmptyServer {
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    let origin = format!("http://{}", listener.local_addr().unwrap());
    let mut settings = Settings::new(origin.parse().unwrap());
    adjust(&mut settings);
    let database = TestDatabase::create().await;
    let clock = Clock::stopped();
    let engine = Engine::open(&Database::from_url(&database.url).unwrap(), settings, clock.clone())
        .await
        .unwrap();
    tokio::spawn(Server::new(engine.clone(), listener).serve_until(std::future::pending()));
    EmptyServer { engine, database, clock, anonymous: Client::new(&origin) }
}

impl Deref for App {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

/// The whole log, and the key that verifies it.
pub struct Export {
    pub log: String,
    pub key: String,
}

/// A running Twokey whose `admin` is also an operator.
pub struct Site {
    pub anonymous: Client,
    pub admin: Client,
}

impl Site {
    pub async fn at(anonymous: Client) -> Self {
        Self { admin: anonymous.sign_in("admin").await, anonymous }
    }

    pub async fn person(&self, username: &str, roles: &[&str]) -> Client {
        self.admin
            .ok("users/create", json!({"username": username, "password": PASSWORD, "roles": roles}))
            .await;
        self.anonymous.sign_in(username).await
    }

    pub async fn operator(&self, username: &str) -> Client {
        self.person(username, &["operator"]).await
    }

    /// `second`, who is an operator too. From here on no admin is trusted alone.
    pub async fn second_admin(&self) -> Client {
        self.person("second", &["admin", "operator"]).await
    }

    /// Resets a person's password as `by`, and signs in with it.
    pub async fn take_over(&self, by: &Client, person: &Client) -> Client {
        let reset = json!({"user_id": person.id().await, "password": PASSWORD});
        let user = by.ok("users/reset_password", reset).await;
        self.anonymous.sign_in(text(&user["username"])).await
    }

    pub async fn export(&self) -> Export {
        let key =
            text(&self.admin.ok("audit/checkpoint", json!({})).await["verifier_key"]).to_owned();
        Export { log: self.admin.get("/downloads/log.jsonl").await.text, key }
    }

    pub async fn verify_log(&self) -> String {
        let Export { log, key } = self.export().await;
        verify(&log, &key, None).unwrap()
    }

    pub async fn group(&self, name: &str, members: &[&str]) -> Value {
        self.admin.ok("groups/create", json!({"name": name, "members": members})).await
    }

    pub async fn disable(&self, person: &Client) {
        self.admin.ok("users/disable", json!({"user_id": person.id().await})).await;
    }

    /// An agent in draft, with a key and no grant. `changes` override its definition.
    pub async fn draft(&self, changes: Value) -> Agent {
        let id = self.admin.ok("agents/create", definition(changes)).await["id"].clone();
        let key = self.admin.ok("keys/create", json!({"agent_id": id, "name": "test key"})).await;
        Agent { client: self.anonymous.with_bearer(text(&key["key"])), id, key, environment: None }
    }

    /// An active agent with one tool for each kind of approval: `free`, `single`, `dual` (which the
    /// agent then runs) and `manual`.
    pub async fn agent(&self) -> Agent {
        self.agent_with(json!({})).await
    }

    /// A new member, and their personal agent with the tools of [`Self::agent`].
    pub async fn member_with_agent(&self, username: &str) -> (Client, Agent) {
        let member = self.person(username, &["member"]).await;
        (member, self.agent_with(json!({"personal": true, "owner": username})).await)
    }

    pub async fn agent_with(&self, changes: Value) -> Agent {
        let agent = self.draft(changes).await;
        self.grant(&agent, json!({"tool": "free", "risk": "low", "requires_approval": false}))
            .await;
        self.grant(&agent, json!({"tool": "single"})).await;
        self.grant(&agent, json!({"tool": "dual", "risk": "high", "after_dual_control": "agent"}))
            .await;
        self.grant(&agent, json!({"tool": "manual", "risk": "critical"})).await;
        self.transition(&agent, "activate").await.ok();
        agent
    }

    pub async fn grant(&self, agent: &Agent, changes: Value) -> Value {
        self.admin.ok("grants/create", agent.grant_body(changes)).await
    }

    /// The body that revokes the agent's oldest live grant for `tool`.
    pub async fn revocation(&self, agent: &Agent, tool: &str) -> Value {
        let grants = self.admin.items("grants/list", json!({"agent_id": agent.id})).await;
        let grant =
            grants.iter().find(|grant| grant["tool"] == tool && grant["revoked_at"].is_null());
        json!({"grant_id": grant.unwrap()["id"]})
    }

    pub async fn version(&self, agent: &Agent) -> Value {
        self.admin.ok("agents/get", json!({"agent_id": agent.id})).await["version"].clone()
    }

    /// The body that revises the agent as it is now, and leaves it active.
    pub async fn revision(&self, agent: &Agent, changes: Value) -> Value {
        let version = self.version(agent).await;
        let usual = json!({"agent_id": agent.id, "expected_version": version, "change_reason": "test", "activate": true});
        merged(usual, changes)
    }

    pub async fn transition(&self, agent: &Agent, action: &str) -> Answer {
        let version = self.version(agent).await;
        let body = json!({"agent_id": agent.id, "expected_version": version, "action": action, "reason": "test"});
        self.admin.post("agents/transition", body).await
    }
}

pub fn definition(changes: Value) -> Value {
    let usual = json!({
        "code": format!("BOT_{}", uuid::Uuid::now_v7().simple()), "name": "Bot", "purpose": "Testing",
        "autonomy": "low_risk_automatic", "environments": ["test"], "domains": ["shop"],
    });
    merged(usual, changes)
}

#[derive(Clone)]
pub struct Agent {
    pub id: Value,
    pub key: Value,
    pub client: Client,
    /// What its calls name, which they must if it has several.
    pub environment: Option<&'static str>,
}

impl Deref for Agent {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Agent {
    pub fn grant_body(&self, changes: Value) -> Value {
        let usual = json!({
            "agent_id": self.id, "interface": "api", "tool": "other", "action": "execute", "domain": "shop",
            "environment": "test", "risk": "medium", "requires_approval": true,
        });
        merged(usual, changes)
    }

    /// The same agent, calling with a short-lived credential.
    pub async fn credential(&self, body: Value) -> Self {
        let issued = self.ok("credentials/issue", body).await;
        Self { client: self.with_bearer(text(&issued["token"])), ..self.clone() }
    }

    fn placed(&self, call: Value) -> Value {
        merged(
            call,
            self.environment.map_or(json!({}), |environment| json!({"environment": environment})),
        )
    }

    pub async fn ask(&self, tool: &str) -> Value {
        self.ask_with(tool, json!({})).await
    }

    pub async fn ask_with(&self, tool: &str, beside: Value) -> Value {
        self.ok(
            "requests/create",
            merged(
                json!({"call": self.placed(json!({"tool": tool, "arguments": {"cents": 100}}))}),
                beside,
            ),
        )
        .await
    }

    pub async fn ask_in(&self, session: &str, tool: &str) -> Value {
        self.ask_with(
            tool,
            json!({"session": session, "sources": [{"id": "hook", "generation": 1}]}),
        )
        .await
    }

    pub async fn signal(&self, session: &str, kind: &str, severity: &str) -> Value {
        self.ok("sessions/signal", json!({"session": session, "kind": kind, "severity": severity}))
            .await
    }

    pub async fn escalate(&self, session: &str) {
        assert_eq!(self.signal(session, "prompt_injection", "medium").await["band"], "escalate");
    }

    pub async fn session(&self, session: &str) -> Value {
        self.ok("sessions/get", json!({"session": session})).await
    }

    pub async fn batch(&self, session: &str, tools: &[&str]) -> Value {
        let requests: Vec<_> =
            tools.iter().map(|tool| json!({"call": self.placed(json!({"tool": tool}))})).collect();
        self.ok("requests/batch", json!({"session": session, "requests": requests})).await
    }

    /// The outcome of consuming a request with its own call.
    pub async fn consume(&self, request: &Value) -> String {
        self.consume_with(request, json!({})).await
    }

    pub async fn consume_with(&self, request: &Value, changes: Value) -> String {
        let body = merged(json!({"id": request["id"], "call": request["call"]}), changes);
        text(&self.ok("requests/consume", body).await["outcome"]).to_owned()
    }
}

/// The report, or what is wrong.
pub fn verify(file: &str, key: &str, saved: Option<&str>) -> Result<String, String> {
    let keys = twokey_engine::VerifierKeys::new(&[key.to_owned()]).unwrap();
    twokey_engine::verify(file.as_bytes(), &keys, saved, twokey_engine::Extent::Whole)
        .map(|report| report.join("\n"))
        .map_err(|breach| breach.to_string())
}

/// The name under which [`Client::post`] reaches a route.
pub fn operation_of(route: Route) -> &'static str {
    route.path.trim_start_matches("/api/v1/")
}

/// The token of a one-time link.
pub fn token_in(link: &Value) -> &str {
    text(&link["url"]).split_once("token=").unwrap().1
}

pub fn merged(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("not text: {value}"))
}

/// Asserts that `actual` has each of `expected`'s fields, with the same value.
#[track_caller]
pub fn assert_has(actual: &Value, expected: Value) {
    for (name, value) in expected.as_object().unwrap() {
        assert_eq!(&actual[name], value, "field {name} of {actual}");
    }
}

pub fn seconds_between(earlier: &Value, later: &Value) -> i64 {
    let time = |value| chrono::DateTime::parse_from_rfc3339(text(value)).unwrap();
    (time(later) - time(earlier)).num_seconds()
}
