//! A throw-away instance whose made-up agents use the API just as real ones would.

mod client;

use std::time::Duration;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use twokey_core::{Agent, Consumption, CreatedKey, Empty, Outcome, Request, State};
use twokey_engine::{Database, random_secret};

use self::client::Client;
use crate::{Server, config::Config, serve::stop_signal};

const OPERATORS: [&str; 2] = ["operator-1", "operator-2"];

/// One agent of `cast.json`. Its parts are bodies for the API.
#[derive(Deserialize)]
struct Role {
    agent: Value,
    grants: Vec<Value>,
    errands: Vec<Errand>,
}

/// A request that an agent makes again and again.
#[derive(Deserialize)]
struct Errand {
    request: Value,
    /// Seconds before the first time, and between one's end and the next.
    first_after: u64,
    again_after: u64,
    /// What it reports once it has run the call. Without one, the outcome stays unknown.
    status: Option<String>,
}

pub async fn run(port: u16) -> Result<()> {
    let stop = stop_signal()?;
    let folder = tempfile::Builder::new().prefix("twokey-demo-").tempdir()?;
    let server = Server::open(Config {
        listen: format!("127.0.0.1:{port}"),
        database: Database::sqlite_in(folder.path())?,
        public_url: None,
        limits: Default::default(),
        sign_in: Default::default(),
    })
    .await?;
    let origin = server.engine.settings().origin();
    let token = server.engine.setup_token().await?;
    tokio::spawn(server.engine.clone().sweep_until_stopped());
    let serving = tokio::spawn(server.serve_until(stop));

    let [first, second] =
        OPERATORS.map(|name| (name, random_secret("").0.chars().take(12).collect::<String>()));
    let admin =
        Client::set_up(&origin, json!({"token": token, "username": first.0, "password": first.1}))
            .await?;
    admin
        .call::<Value>(
            "users/create",
            json!({"username": second.0, "password": second.1, "roles": ["operator"]}),
        )
        .await?;
    for role in serde_json::from_str::<Vec<Role>>(include_str!("demo/cast.json"))? {
        let agent =
            enlist(&admin, role.agent, role.grants).await.context("cannot set up the demo")?;
        for errand in role.errands {
            tokio::spawn(repeat(agent.clone(), errand));
        }
    }
    admin.call::<Value>("auth/logout", json!(Empty {})).await?;

    println!("A Twokey demo is running at {origin}\n");
    println!("    {}  {}  (also an admin)\n    {}  {}\n", first.0, first.1, second.0, second.1);
    println!("Sign in as the second operator in a private window to give a second approval.");
    println!("Press Ctrl+C to stop. Nothing is kept.");
    serving.await?
}

async fn enlist(admin: &Client, definition: Value, grants: Vec<Value>) -> Result<Client> {
    let agent: Agent = admin.call("agents/create", definition).await?;
    for mut grant in grants {
        let place = [
            ("agent_id", json!(agent.id)),
            ("domain", json!(agent.domains.first())),
            ("environment", json!(agent.environments.first())),
        ];
        grant
            .as_object_mut()
            .context("a grant is no object")?
            .extend(place.map(|(name, value)| (name.to_owned(), value)));
        admin.call::<Value>("grants/create", grant).await?;
    }
    let activate = json!({"agent_id": agent.id, "expected_version": agent.version, "action": "activate", "reason": "Demo"});
    admin.call::<Value>("agents/transition", activate).await?;
    let key: CreatedKey =
        admin.call("keys/create", json!({"agent_id": agent.id, "name": "demo"})).await?;
    Ok(admin.with_key(&key.key))
}

async fn repeat(agent: Client, errand: Errand) {
    let mut pause = errand.first_after;
    loop {
        tokio::time::sleep(Duration::from_secs(pause)).await;
        pause = errand.again_after;
        // Calls fail while the server stops, or once someone has revoked the key to see what happens.
        if let Err(cause) = ask(&agent, &errand).await {
            tracing::info!(%cause, "a demo agent's call failed");
        }
    }
}

async fn ask(agent: &Client, errand: &Errand) -> Result<()> {
    let mut request: Request = agent.call("requests/create", errand.request.clone()).await?;
    while request.state == State::PendingApproval {
        request = agent.call("requests/wait", json!({"id": request.id})).await?;
    }
    if request.state != State::Authorized {
        return Ok(());
    }
    let spent: Consumption =
        agent.call("requests/consume", json!({"id": request.id, "call": request.call})).await?;
    if let (Outcome::Granted, Some(status)) = (spent.outcome, &errand.status) {
        agent
            .call::<Request>(
                "requests/complete",
                json!({"id": request.id, "status": status, "output": "done"}),
            )
            .await?;
    }
    Ok(())
}
