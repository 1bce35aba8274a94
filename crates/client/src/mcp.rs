//! `twokey mcp`: an MCP server on standard input and output that relays everything to the real one,
//! and holds each `tools/call` at the gate.

mod catalog;
mod client;
mod frame;
mod headers;
mod hold;
mod http;
mod outcome;
mod pipe;
mod relay;

use std::time::Duration;

use anyhow::{Context, Result};
use clap::{ArgGroup, Args};
use futures_util::future::OptionFuture;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    time::{sleep_until, timeout},
};
use twokey_core::{Label, Seconds, ToolName};

use self::relay::{Relay, Setup};
use crate::{
    adapter::{Connection, Gate, WorkspaceOption},
    signals::Signals,
};

/// For the server to answer what it was sent, and then for it to exit.
const GRACE: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(group = ArgGroup::new("server").required(true))]
pub struct McpOptions {
    /// The URL of a server that speaks Streamable HTTP. TWOKEY_UPSTREAM_AUTHORIZATION is sent to it as its Authorization header
    #[arg(long, value_name = "URL", group = "server")]
    upstream: Option<url::Url>,
    /// Goes before each tool's name, with a dot, to tell servers apart in grants and rules
    #[arg(long)]
    prefix: Option<ToolName>,
    /// Time to decide [default: the grant's]
    #[arg(long, value_name = "SECONDS")]
    ttl: Option<Seconds>,
    /// Keep each call open until it is decided. Only for a client that cancels every call that it gives up on
    #[arg(long)]
    hold: bool,
    /// The session to ask in [default: a new one, which ends with this process]
    #[arg(long, env = "TWOKEY_SESSION")]
    session: Option<Label>,
    #[command(flatten)]
    workspace: WorkspaceOption,
    /// The server's command
    #[arg(trailing_var_arg = true, value_name = "COMMAND", group = "server")]
    command: Vec<String>,
}

/// What the real server's side of the relay reports.
enum Upstream {
    Line(Vec<u8>),
    /// It has lost its session with us, as after a restart.
    Restarted,
    Gone(String),
}

pub async fn run(options: McpOptions) -> Result<u8> {
    let mut signals = Signals::for_caller()?;
    let gate = Gate::new(Connection::find()?)?;
    let workspace = options.workspace.open()?;
    let (to_server, for_server) = mpsc::unbounded_channel::<Value>();
    let (to_relay, mut from_server) = mpsc::channel(16);
    let name = match &options.upstream {
        Some(url) => url.host_str().unwrap_or_default().to_owned(),
        None => {
            let program = options.command.first().context("name the server's command")?;
            program.rsplit('/').next().unwrap_or_default().to_owned()
        }
    };
    let server = match &options.upstream {
        Some(url) => http::start(url, for_server, to_relay)?,
        None => pipe::start(&options.command, for_server, to_relay)?,
    };
    let mut from_client = pipe::read_lines(tokio::io::stdin());
    let (to_client, writer) = pipe::write_lines(tokio::io::stdout());
    let session: String = match options.session.as_deref() {
        Some(session) => session.to_owned(),
        None => format!("mcp-{}", crate::adapter::random_id()).chars().take(20).collect(),
    };
    let setup = Setup {
        gate: gate.clone(),
        session: session.clone(),
        source: format!(
            "twokey-mcp/{}",
            options.prefix.as_ref().map_or(name.as_str(), ToolName::as_str)
        ),
        // Each start counts as a new generation of the source, whatever its settings.
        instance_id: json!(crate::adapter::random_id()),
        prefix: options.prefix,
        ttl: options.ttl,
        always_holds: options.hold,
        workspace,
    };
    let mut relay = Relay::new(setup, to_server, to_client);

    let mut failure = None;
    while failure.is_none() {
        // The client comes first, so that a cancellation that has arrived beats an approval.
        tokio::select! {
            biased;
            line = from_client.recv() => match line {
                Some(line) => relay.on_client_line(line),
                None => break,
            },
            _ = signals.next() => break,
            Some(()) = OptionFuture::from(relay.next_deadline().map(sleep_until)) => relay.answer_overdue(),
            Some(decided) = relay.decided() => relay.release(decided),
            event = from_server.recv() => failure = relay.on_server_event(event),
        }
    }
    relay.withdraw_all(failure.as_deref()).await;
    let drain = async {
        while failure.is_none() && relay.awaits_answers() {
            failure = relay.on_server_event(from_server.recv().await);
        }
    };
    let _ = timeout(GRACE, drain).await;
    relay.close(failure.as_deref()).await;
    drop(from_server);
    if options.session.is_none() {
        let _ = timeout(GRACE, gate.end_session(&session)).await;
    }
    let _ = timeout(GRACE, async { tokio::join!(server, writer) }).await;
    match failure {
        Some(cause) => Err(anyhow::anyhow!(cause)),
        None => Ok(0),
    }
}
