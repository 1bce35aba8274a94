//! `twokey hook`: answers a coding agent that is about to use a tool.
//!
//! The hosts run the tool if a hook crashes or runs out of time. So this keeps a shorter deadline
//! of its own, and every way out other than a pass ends in the one denial that they all accept:
//! exit code 2, and plain text on standard error.

mod abandoned;
mod call;
pub mod command;
mod host;
mod input;
pub mod install;
mod outcome;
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
use serde_json::{Value, json};
use tokio::time::{Instant, sleep_until};
use twokey_core::{HOOK_SOURCE, Seconds};

use self::{host::HookEvent, input::Input, install::installed_connection, running::Running};
use crate::{
    adapter::{
        Connection, Gate, Permit, Question, Refusal, WorkspaceOption, fingerprint, mistaken,
    },
    signals::Signals,
};

/// Time reserved before the host's time-out: to withdraw the request, and then to exit.
const LEAST_MARGIN: Duration = Duration::from_secs(2);
const EXIT_MARGIN: Duration = Duration::from_millis(700);

/// After a tool has run, exit code 2 would replace its result, and nothing is left to stop.
static HAS_NOTHING_TO_STOP: AtomicBool = AtomicBool::new(false);

#[derive(Args)]
pub struct HookOptions {
    /// The time-out that the host has for this hook [default: the host's own default]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<Seconds>,
    /// The file that `hook install` saved the URL and key in [default: TWOKEY_URL and TWOKEY_KEY, or the login]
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
    let started = Instant::now();
    let allowed = Duration::from_secs(options.timeout.unwrap_or(host.usual_timeout()).get().into());
    std::thread::spawn(move || {
        std::thread::sleep(allowed.saturating_sub(EXIT_MARGIN));
        if HAS_NOTHING_TO_STOP.load(Relaxed) {
            fail(anyhow::anyhow!("the hook ran out of time before it could tell the server"));
        }
        refuse(&Refusal::GaveUp)
    });
    let margin = (allowed / 60).max(LEAST_MARGIN).min(allowed / 2);
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let runtime = runtime.unwrap_or_else(|cause| fail(cause.into()));
    let output = match runtime.block_on(answer(host, &options, started + allowed - margin)) {
        Ok(output) => output,
        Err(cause) => fail(cause),
    };
    if let Err(cause) = print_answer(&output) {
        fail(cause.into());
    }
    std::process::exit(0)
}

fn print_answer(output: &str) -> std::io::Result<()> {
    let mut stdout = std::io::stdout();
    stdout.write_all(output.as_bytes())?;
    stdout.flush()
}

async fn answer(host: Host, options: &HookOptions, deadline: Instant) -> Result<String> {
    let signals = Signals::for_caller()?;
    let input = Input::read(std::io::stdin().lock())?;
    let event = input.event()?;
    HAS_NOTHING_TO_STOP.store(event != HookEvent::BeforeTool, Relaxed);
    let gate = Gate::new(connection(options)?)?;
    let session = input.session_id.as_deref();
    let running = Running::of(host, &input);
    match event {
        HookEvent::BeforeTool => {
            let call_id =
                json!(input.tool_use_id.clone().map(Value::from).or(input.timestamp.clone()));
            let asking = Asking { host, options, input: &input, gate: &gate, deadline };
            let permit = match asking.ask(call_id, signals).await? {
                Ok(permit) => permit,
                Err(refusal) => {
                    // The exit code denies it even if something else spoils this output.
                    if is_an_answer(&refusal)
                        && let Some(denial) = host.denial(&format!("Twokey: {refusal}"))
                    {
                        let _ = writeln!(std::io::stdout(), "{denial}");
                    }
                    refuse(&refusal)
                }
            };
            running.record(&permit);
            return Ok(host.permission(input.tool()?, permit.note));
        }
        // An MCP tool is in no sandbox, so this prompt only repeats what a person may have approved already.
        HookEvent::HostWouldAsk if input.tool()?.starts_with("mcp__") => {
            return Ok(if running.was_approved_by_a_person() {
                host::prompt_answer(None)
            } else {
                String::new()
            });
        }
        // Codex does not say whether a yes would take the call out of the sandbox, so assume that it would.
        HookEvent::HostWouldAsk => {
            let asking = Asking { host, options, input: &input, gate: &gate, deadline };
            match asking.ask(json!(running.request()), signals).await? {
                Ok(permit) => {
                    let _ = gate
                        .report(
                            permit.id,
                            true,
                            json!("Codex was told that the call may leave its sandbox."),
                        )
                        .await;
                    return Ok(host::prompt_answer(None));
                }
                Err(refusal @ (Refusal::Denied(_) | Refusal::HandedToPerson(_))) => {
                    return Ok(host::prompt_answer(Some(&format!("Twokey: {refusal}"))));
                }
                // Codex then asks its own user.
                Err(_) => {}
            }
        }
        HookEvent::AfterTool { failed } => {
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
        HookEvent::UserMessage => {
            if let Some((session, text)) = session.zip(input.user_message()) {
                gate.report_message(session, &text)
                    .await
                    .context("the message could not be noted, so calls with its values may ask")?;
            }
        }
        // A host that crashed never said that the session ended, so resuming it says so too.
        HookEvent::SessionEnd | HookEvent::SessionResumed => {
            running.forget_session();
            if let Some(session) = session {
                gate.end_session(session).await.context("the session could not be ended")?;
            }
        }
        HookEvent::Other => {}
    }
    Ok(String::new())
}

fn is_an_answer(refusal: &Refusal) -> bool {
    matches!(refusal, Refusal::Denied(_) | Refusal::HandedToPerson(_) | Refusal::Unanswered(_))
}

struct Asking<'a> {
    host: Host,
    options: &'a HookOptions,
    input: &'a Input,
    gate: &'a Gate,
    deadline: Instant,
}

impl Asking<'_> {
    /// `call_id` tells this call from others like it, or is null.
    async fn ask(self, call_id: Value, mut signals: Signals) -> Result<Result<Permit, Refusal>> {
        let Self { host, options, input, gate, deadline } = self;
        // A second short, so that it is the server that says "nobody answered".
        let seconds =
            deadline.saturating_duration_since(Instant::now()).as_secs().saturating_sub(1).max(1);
        let is_shared = !call_id.is_null() && install::is_installed_twice(host);
        let identity = json!([input.session_id, call_id, input.tool()?, input.tool_input()?]);
        let question = Question {
            tool: input.tool()?.to_owned(),
            session: input.session_id.clone(),
            resume: true,
            turn: input.turn_id.clone().or(input.prompt_id.clone()),
            source: format!("{HOOK_SOURCE}{host}"),
            // Either of two hooks may be the one that makes the request.
            configuration: json!([
                options.timeout,
                options.connection.as_ref().filter(|_| !is_shared)
            ]),
            ttl: seconds.cast_signed().try_into().ok(),
            ttl_is_final: true,
            scripts_at: Some("/twokey/scripts"),
            workspace: options.workspace.open()?,
            shared_id: is_shared.then(|| fingerprint(&identity)),
            ..Question::default()
        };
        let give_up = async {
            tokio::select! {
                () = sleep_until(deadline) => {}
                _ = signals.next() => {}
                () = abandoned::host_is_gone() => {}
                () = abandoned::user_cancelled(host, input) => {}
            }
        };
        Ok(gate.ask(question, || call::arguments(host, input), |_| {}, give_up).await)
    }
}

fn connection(options: &HookOptions) -> Result<Connection> {
    match &options.connection {
        Some(file) => installed_connection(file),
        None => Connection::find(),
    }
}
