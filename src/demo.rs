//! A throw-away instance whose made-up agents use the API just as real ones would.

mod mailroom;
mod story;

use std::{collections::BTreeMap, time::Duration};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};
use twokey_client::Client;
use twokey_core::{
    Agent, AgentCode, Consumption, CreatedKey, Empty, List, Outcome, Request, State,
};
use twokey_engine::random_secret;

use crate::server::{Server, config::Config, stop_signal};

const OPERATORS: [&str; 2] = ["operator-1", "operator-2"];

struct Operator {
    username: &'static str,
    password: String,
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
    let server = Server::open(Config::on_loopback(port, folder.path())?).await?;
    let origin = server.engine.settings().origin();
    let token = server.engine.setup_token().await?;
    tokio::spawn(server.engine.clone().sweep_until_stopped());
    let serving = tokio::spawn(server.serve_until(stop));

    let [first, second] = OPERATORS.map(|username| Operator {
        username,
        password: random_secret("").0.chars().take(12).collect(),
    });
    let admin = Client::new(&origin)?
        .set_up(json!({"token": token, "username": first.username, "password": first.password}))
        .await?;
    admin
        .call::<Value>(
            "users/create",
            json!({"username": second.username, "password": second.password, "roles": ["operator"]}),
        )
        .await?;
    start_agents(&admin).await.context("cannot set up the demo")?;
    admin.call::<Value>("auth/logout", Empty {}).await?;

    println!("A Twokey demo is running at {origin}\n");
    println!(
        "    {}  {}  (also an admin)\n    {}  {}\n",
        first.username, first.password, second.username, second.password
    );
    println!("Sign in as the second operator in a private window to give a second approval.");
    println!("Press Ctrl+C to stop. Nothing is kept.");
    serving.await?
}

async fn start_agents(admin: &Client) -> Result<()> {
    let manifest: Value = toml::from_str(include_str!("demo/policy.toml"))?;
    admin
        .call::<Value>(
            "policy/apply",
            json!({"manifest": manifest, "reason": "Ready for the demo"}),
        )
        .await?;
    let mut errands: BTreeMap<AgentCode, Vec<Errand>> =
        serde_json::from_str(include_str!("demo/errands.json"))?;
    for agent in admin.call::<List<Agent>>("agents/list", Empty {}).await?.items {
        let key: CreatedKey =
            admin.call("keys/create", json!({"agent_id": agent.id, "name": "demo"})).await?;
        if agent.code.as_str() == story::AGENT {
            tokio::spawn(story::repeat(admin.with_bearer(&key.key)));
        }
        if agent.code.as_str() == mailroom::AGENT {
            tokio::spawn(mailroom::repeat(admin.with_bearer(&key.key)));
        }
        for errand in errands.remove(&agent.code).unwrap_or_default() {
            tokio::spawn(repeat(admin.with_bearer(&key.key), errand));
        }
    }
    Ok(())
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
    let request = agent.call("requests/create", &errand.request).await?;
    wait_and_complete(agent, request, errand.status.as_deref(), "done").await
}

async fn wait_and_complete(
    agent: &Client,
    mut request: Request,
    status: Option<&str>,
    output: &str,
) -> Result<()> {
    while request.state.is_undecided() {
        request = agent.call("requests/wait", json!({"id": request.id})).await?;
    }
    if request.state != State::Authorized {
        return Ok(());
    }
    let spent: Consumption =
        agent.call("requests/consume", json!({"id": request.id, "call": request.call})).await?;
    if spent.outcome == Outcome::Granted
        && let Some(status) = status
    {
        agent
            .call::<Request>(
                "requests/complete",
                json!({"id": request.id, "status": status, "output": output}),
            )
            .await?;
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whom a call is for cannot be one of its two approvers, and the demo has no third.
    #[test]
    fn no_errand_is_on_behalf_of_an_operator() {
        let errands: BTreeMap<AgentCode, Vec<Errand>> =
            serde_json::from_str(include_str!("demo/errands.json")).unwrap();
        assert!(
            errands.values().flatten().all(|errand| errand.request.get("on_behalf_of").is_none())
        );
    }
}
