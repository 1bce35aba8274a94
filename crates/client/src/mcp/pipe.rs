//! Messages as lines: with the client, and with a server that runs as a child.

use std::process::Stdio;

use anyhow::{Context, Result};
use serde_json::Value;
use tokio::{
    io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader},
    process::Command,
    sync::mpsc,
    task::JoinHandle,
    time::{Duration, timeout},
};

use super::{Upstream, frame};

const LONGEST_LINE: u64 = 64 << 20;
const TIME_TO_EXIT: Duration = Duration::from_secs(2);

pub struct TooLong;

impl std::fmt::Display for TooLong {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "a message may have at most {} MiB", LONGEST_LINE >> 20)
    }
}

pub fn read_lines(
    from: impl AsyncRead + Unpin + Send + 'static,
) -> mpsc::Receiver<Result<Vec<u8>, TooLong>> {
    let (lines, receiver) = mpsc::channel(16);
    tokio::spawn(async move {
        let mut from = BufReader::new(from);
        let mut was_cut = false;
        loop {
            let mut line = Vec::new();
            let Ok(1..) = (&mut from).take(LONGEST_LINE).read_until(b'\n', &mut line).await else {
                return;
            };
            let is_cut = line.len() as u64 == LONGEST_LINE && !line.ends_with(b"\n");
            // The rest of a line that is too long must not pass for a message.
            let is_rest = was_cut;
            was_cut = is_cut;
            if is_rest || line.trim_ascii().is_empty() {
                continue;
            }
            line.truncate(line.trim_ascii_end().len());
            if lines.send(if is_cut { Err(TooLong) } else { Ok(line) }).await.is_err() {
                return;
            }
        }
    });
    receiver
}

/// Never makes the relay wait, so that neither side can hold up the other's cancellations.
pub fn write_lines(
    mut to: impl AsyncWrite + Unpin + Send + 'static,
) -> (mpsc::UnboundedSender<Vec<u8>>, JoinHandle<()>) {
    let (sender, mut lines) = mpsc::unbounded_channel::<Vec<u8>>();
    let writer = tokio::spawn(async move {
        while let Some(mut line) = lines.recv().await {
            line.push(b'\n');
            if to.write_all(&line).await.is_err() || to.flush().await.is_err() {
                return;
            }
        }
    });
    (sender, writer)
}

pub fn start(
    command: &[String],
    mut messages: mpsc::UnboundedReceiver<Value>,
    to_relay: mpsc::Sender<Upstream>,
) -> Result<JoinHandle<()>> {
    let (program, arguments) = command.split_first().context("name the server's command")?;
    let mut child = Command::new(program);
    child.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true);
    // Some servers have a tool that prints their environment.
    for (name, _) in
        std::env::vars_os().filter(|(name, _)| name.to_string_lossy().starts_with("TWOKEY_"))
    {
        child.env_remove(name);
    }
    crate::adapter::hide_environment();
    let mut child = child.spawn().with_context(|| format!("cannot run {program}"))?;
    let input = child.stdin.take().context("the server has no pipes")?;
    let output = child.stdout.take().context("the server has no pipes")?;
    let mut lines = read_lines(output);
    let (input, _) = write_lines(input);
    tokio::spawn(async move {
        let cause = loop {
            match lines.recv().await {
                Some(Ok(line)) => {
                    let _ = to_relay.send(Upstream::Line(line)).await;
                }
                Some(Err(too_long)) => break format!("the MCP server sent too much: {too_long}"),
                None => break "the MCP server has exited".to_owned(),
            }
        };
        let _ = to_relay.send(Upstream::Gone(cause)).await;
    });
    Ok(tokio::spawn(async move {
        while let Some(message) = messages.recv().await {
            let _ = input.send(frame::line(&message));
        }
        drop(input);
        if timeout(TIME_TO_EXIT, child.wait()).await.is_err() {
            let _ = child.kill().await;
        }
    }))
}
