//! `twokey hook`: answers a coding agent that is about to use a tool.
//!
//! The hosts run the tool if a hook crashes or runs out of time. So this keeps a shorter deadline
//! of its own, and every way out other than a pass ends in the one denial that they all accept:
//! exit code 2, plain text on standard error, and nothing on standard output.

mod call;
mod host;
mod input;
pub mod install;
mod outcome;
mod paths;
mod running;
pub mod settings;

use std::{
    io::Write,
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering::Relaxed},
    time::Duration,
};

use anyhow::{Context, Result};
use clap::Args;
pub use host::Host;
use serde_json::json;
use tokio::time::{Instant, sleep_until};
use twokey_core::Seconds;

use self::{host::Moment, input::Input, install::Saved, running::Running};
use crate::{
    adapter::{Connection, Gate, Question, Refusal, WorkspaceOption, mistaken},
    signals::Signals,
};

/// Before the host's time-out, these are left for withdrawing the request, and then for exiting.
const LEAST_MARGIN: Duration = Duration::from_secs(2);
const LAST_MOMENT: Duration = Duration::from_millis(700);

/// After a tool has run, exit code 2 would replace its result, and nothing is left to stop.
static HAS_NOTHING_TO_STOP: AtomicBool = AtomicBool::new(false);

#[derive(Args)]
pub struct HookOptions {
    /// The time-out that the host has for this hook [default: the host's own default]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<Seconds>,
    /// The file that `hook install` saved the URL and key in [default: TWOKEY_URL and TWOKEY_KEY]
    #[arg(long, value_name = "FILE")]
    connection: Option<PathBuf>,
    #[command(flatten)]
    workspace: WorkspaceOption,
}

fn refuse(reason: &dyn std::fmt::Display) -> ! {
    // Led by a word, since Gemini CLI would obey text that reads as JSON.
    let _ = writeln!(std::io::stderr(), "Twokey: {reason}");
    std::process::exit(2)
}

/// Says that the call was not run only where that is so.
fn fail(cause: anyhow::Error) -> ! {
    if !HAS_NOTHING_TO_STOP.load(Relaxed) {
        refuse(&mistaken(cause));
    }
    let _ = writeln!(std::io::stderr(), "Twokey: {cause:#}");
    std::process::exit(1)
}

pub fn run(host: Host, options: HookOptions) -> ! {
    std::panic::set_hook(Box::new(|panic| fail(anyhow::anyhow!("the hook failed ({panic})"))));
    let (started, allowed) = (
        Instant::now(),
        Duration::from_secs(options.timeout.unwrap_or(host.usual_timeout()).get().into()),
    );
    std::thread::spawn(move || {
        std::thread::sleep(allowed.saturating_sub(LAST_MOMENT));
        match HAS_NOTHING_TO_STOP.load(Relaxed) {
            true => {
                fail(anyhow::anyhow!("the hook ran out of time before it could tell the server"))
            }
            false => refuse(&Refusal::GaveUp),
        }
    });
    let margin = (allowed / 60).max(LEAST_MARGIN).min(allowed / 2);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.unwrap_or_else(|cause| fail(cause.into()));
    match runtime.block_on(answer(host, &options, started + allowed - margin)) {
        Ok(output) => match std::io::stdout()
            .write_all(output.as_bytes())
            .and_then(|()| std::io::stdout().flush())
        {
            Ok(()) => std::process::exit(0),
            Err(cause) => fail(cause.into()),
        },
        Err(cause) => fail(cause),
    }
}

async fn answer(host: Host, options: &HookOptions, deadline: Instant) -> Result<String> {
    let mut signals = Signals::of_a_caller()?;
    let input = Input::read(std::io::stdin().lock())?;
    let moment = input.moment()?;
    HAS_NOTHING_TO_STOP.store(moment != Moment::BeforeTool, Relaxed);
    let gate = Gate::new(connection(options)?)?;
    let (session, running) = (input.session_id.as_deref(), Running::of(host, &input));
    match moment {
        Moment::BeforeTool => {
            let tool = input.tool()?;
            // A second short, so that it is the server that says "nobody answered".
            let seconds = deadline
                .saturating_duration_since(Instant::now())
                .as_secs()
                .saturating_sub(1)
                .max(1);
            let question = Question {
                tool: tool.to_owned(),
                session: session.map(str::to_owned),
                resume: true,
                turn: input.turn_id.clone().or(input.prompt_id.clone()),
                source: format!("twokey-hook/{host}"),
                configuration: json!([options.timeout, options.connection]),
                ttl: seconds.cast_signed().try_into().ok(),
                ttl_is_final: true,
                scripts_at: Some("/twokey/scripts"),
                workspace: options.workspace.open()?,
                ..Question::default()
            };
            let give_up = async {
                tokio::select! {
                    () = sleep_until(deadline) => {}
                    _ = signals.next() => {}
                    () = host_is_gone() => {}
                }
            };
            let permit = gate
                .ask(question, || call::arguments(host, &input), drop, give_up)
                .await
                .unwrap_or_else(|refusal| refuse(&refusal));
            running.note(&permit);
            return Ok(host.permission(tool, permit.note));
        }
        Moment::HostWouldAsk if running.was_approved_by_a_person() => {
            return Ok(host::PROMPT_ANSWER.into());
        }
        Moment::AfterTool { failed } => {
            if let Some(id) = running.take() {
                let output = input.output();
                let succeeded =
                    !failed && !outcome::is_failure(input.tool().unwrap_or_default(), &output);
                let note = gate
                    .report(id, succeeded, output)
                    .await
                    .context("the call has run, but its outcome could not be recorded")?;
                return Ok(host.after_tool(note));
            }
        }
        // A host that crashed never said that the session ended, so resuming it says so too.
        Moment::SessionEnd | Moment::SessionResumed => {
            running.forget_session();
            if let Some(session) = session {
                gate.end_session(session).await.context("the session could not be ended")?;
            }
        }
        Moment::HostWouldAsk | Moment::Other => {}
    }
    Ok(String::new())
}

/// A host that is killed sends no signal, but its end of the pipe closes.
async fn host_is_gone() {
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

fn connection(options: &HookOptions) -> Result<Connection> {
    match &options.connection {
        Some(file) => Ok(Saved::read(file)?.connection),
        None => Connection::from_environment(),
    }
}
