//! Noticing that the host no longer waits for an answer, though it sent no signal.

use std::{
    fs::File,
    io::{BufRead, BufReader, Seek, SeekFrom},
    path::Path,
    time::Duration,
};

use serde_json::Value;

use super::{Host, input::Input};

const POLL: Duration = Duration::from_millis(250);

/// A host that is killed sends no signal, but its end of the pipe closes.
pub async fn host_is_gone() {
    #[cfg(unix)]
    if output_closed().await.is_ok() {
        return;
    }
    std::future::pending().await
}

#[cfg(unix)]
async fn output_closed() -> std::io::Result<()> {
    use std::{io, os::fd::AsFd};

    use tokio::{io::Interest, net::unix::pipe::Sender};
    // Unchecked, because some hosts hand over a socket. Nothing is written through this copy.
    let output = Sender::from_owned_fd_unchecked(io::stdout().as_fd().try_clone_to_owned()?)?;
    while !output.ready(Interest::WRITABLE).await?.is_write_closed() {
        // Forgets that there is room to write, so that the next wait is for a change.
        let _ = output.try_io(|| Err::<(), _>(io::ErrorKind::WouldBlock.into()));
    }
    Ok(())
}

/// On Esc, Gemini CLI leaves the hook running, and only notes the call as cancelled in its transcript.
pub async fn user_cancelled(host: Host, input: &Input) {
    let Some(transcript) = input.transcript_path.as_ref().filter(|_| host == Host::Gemini) else {
        return std::future::pending().await;
    };
    let mut offset = transcript.metadata().map_or(0, |file| file.len());
    loop {
        tokio::time::sleep(POLL).await;
        if has_cancellation(transcript, &mut offset, input).unwrap_or(false) {
            return;
        }
    }
}

/// Looks at the whole lines after `offset`, and moves it past them.
fn has_cancellation(transcript: &Path, offset: &mut u64, input: &Input) -> anyhow::Result<bool> {
    let tool = input.tool()?;
    let arguments = input.tool_input()?;
    let mut file = BufReader::new(File::open(transcript)?);
    file.seek(SeekFrom::Start(*offset))?;
    loop {
        let mut line = Vec::new();
        file.read_until(b'\n', &mut line)?;
        if !line.ends_with(b"\n") {
            return Ok(false);
        }
        *offset += line.len() as u64;
        let entry: Value = serde_json::from_slice(&line).unwrap_or_default();
        let mut calls = entry.get("toolCalls").and_then(Value::as_array).into_iter().flatten();
        let has =
            |call: &Value, name, text: &str| call.get(name).is_some_and(|value| value == text);
        if calls.any(|call| {
            has(call, "status", "cancelled")
                && has(call, "name", tool)
                && call.get("args") == Some(&arguments)
        }) {
            return Ok(true);
        }
    }
}
