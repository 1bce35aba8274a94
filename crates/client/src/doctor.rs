//! `twokey doctor`: what stands between this machine's agents and Twokey, and how to mend it.

mod claude_code;
mod codex;
mod gemini;
mod hooks;

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, anyhow};
use serde_json::{Value, json};
use twokey_core::{Agent, AgentStatus, Empty, ErrorCode, GrantReport, List, Problem};

use crate::{
    adapter::{Connection, variable},
    client::{Client, DEFAULT_URL},
    hook::Host,
    terminal::printable,
};

const LONGEST_CHECK: Duration = Duration::from_secs(10);

/// Why a host is not protected, and what to do.
struct Flaw {
    finding: String,
    remedy: String,
}

impl Flaw {
    fn new(finding: impl Into<String>, remedy: impl Into<String>) -> Self {
        Self { finding: finding.into(), remedy: remedy.into() }
    }
}

#[derive(Default)]
struct Report {
    faults: usize,
}

impl Report {
    fn fine(&self, finding: impl AsRef<str>) {
        println!("ok    {}", printable(finding.as_ref()));
    }

    fn note(&self, finding: impl AsRef<str>) {
        println!("      {}", printable(finding.as_ref()));
    }

    fn fault(&mut self, finding: impl AsRef<str>, remedy: impl AsRef<str>) {
        self.faults += 1;
        println!("FIX   {}\n      {}", printable(finding.as_ref()), printable(remedy.as_ref()));
    }
}

pub async fn run() -> Result<u8> {
    let mut report = Report::default();
    let mut has_hooks = false;
    for host in Host::ALL {
        has_hooks |= hooks::check(host, &mut report).await;
    }
    match Connection::find() {
        Ok(connection) => check_connection(&connection, &mut report).await,
        Err(_) if has_hooks && variable("TWOKEY_KEY").is_none() => {
            report.note("TWOKEY_KEY is not set. Only `exec`, `mcp` and the Python package need it.")
        }
        Err(cause) => {
            check_server(&variable("TWOKEY_URL").unwrap_or(DEFAULT_URL.into()), &mut report).await;
            report.fault("The environment names no usable agent.", format!("{cause:#}."));
        }
    }
    match report.faults {
        0 => println!("All is well."),
        faults => println!("To fix: {faults}."),
    }
    Ok(u8::from(report.faults > 0))
}

async fn with_timeout<T>(check: impl Future<Output = Result<T>>) -> Result<T> {
    tokio::time::timeout(LONGEST_CHECK, check)
        .await
        .unwrap_or_else(|_| Err(anyhow!("no answer in {LONGEST_CHECK:?}")))
}

async fn check_server(url: &str, report: &mut Report) -> bool {
    let ready =
        with_timeout(async { Ok(Client::new(url)?.get("/readyz").await?.json::<Value>().await?) })
            .await;
    match &ready {
        Ok(_) => report.fine(format!("Twokey answers at {url}.")),
        Err(cause) => report.fault(
            format!("Twokey is not ready at {url}: {cause:#}"),
            "Start it with `twokey`, or set TWOKEY_URL to where it runs.",
        ),
    }
    ready.is_ok()
}

async fn check_connection(connection: &Connection, report: &mut Report) {
    if !check_server(&connection.url, report).await {
        return;
    }
    let Ok(client) = connection.client() else { return };
    let agent = match with_timeout(client.call::<Agent>("agents/get", Empty {})).await {
        Ok(agent) => agent,
        Err(failure) => {
            report_bad_key(&failure, report);
            return;
        }
    };
    let code = &agent.code;
    let page = format!("{}/agents/{}", client.origin, agent.id);
    match agent.status {
        AgentStatus::Active => report.fine(format!("The key is of {code}, which is active.")),
        status => report.fault(
            format!("{code} is not active ({status}), so all its calls are denied."),
            format!("Activate it at {page}"),
        ),
    }
    let query = json!({"agent_id": agent.id, "limit": 500});
    let grants = match with_timeout(client.call::<List<GrantReport>>("grants/list", query)).await {
        Ok(grants) => grants,
        Err(failure) => {
            report.fault(
                format!("The grants could not be checked: {failure:#}"),
                "Try again, and look at the server's log.",
            );
            return;
        }
    };
    let live =
        grants.items.iter().map(|item| &item.grant).filter(|grant| grant.revoked_at.is_none());
    let tools = BTreeSet::from_iter(live.map(|grant| grant.tool.as_str()));
    if grants.next_cursor.is_none() && !tools.contains("*") {
        let tools = Vec::from_iter(tools).join(", ");
        if tools.is_empty() {
            report.fault(
                format!("{code} has no grant, so all its calls are denied."),
                format!("Add one at {page}"),
            );
        } else {
            report.note(format!(
                "It has grants only for {tools}. `twokey exec` needs one for exec, and a hook the template coding-agent."
            ));
        }
    }
    check_choice("TWOKEY_DOMAIN", connection.domain.as_ref(), &agent.domains, report);
    check_choice(
        "TWOKEY_ENVIRONMENT",
        connection.environment.as_ref(),
        &agent.environments,
        report,
    );
}

fn report_bad_key(failure: &anyhow::Error, report: &mut Report) {
    match failure.downcast_ref::<Problem>().map(|problem| problem.code) {
        Some(ErrorCode::Unauthenticated) => report.fault(
            "The key is unknown, expired or revoked.",
            "Run `twokey login` again, or make a new one on the agent's page.",
        ),
        Some(ErrorCode::Invalid) => report
            .fault("The key is a person's token.", "Use an agent's key, made on the agent's page."),
        _ => report.fault(
            format!("The key could not be checked: {failure:#}"),
            "Try again, and look at the server's log.",
        ),
    }
}

fn check_choice<T: PartialEq + ToString>(
    name: &str,
    chosen: Option<&T>,
    choices: &[T],
    report: &mut Report,
) {
    let is_valid = match chosen {
        Some(chosen) => choices.contains(chosen),
        None => choices.len() == 1,
    };
    if !is_valid {
        let choices: Vec<_> = choices.iter().map(T::to_string).collect();
        report.fault(
            format!("{name} does not name one of the agent's."),
            format!("Set it to one of: {}. Install any hook again.", choices.join(", ")),
        );
    }
}
