//! `twokey exec`: runs a command once it is approved.

use std::{io::ErrorKind, process::ExitStatus, time::Duration};

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Map, Value, json};
use tokio::{process::Command, sync::watch, time::Instant};
use twokey_core::{Label, Prose, Seconds, ToolName};

use crate::{
    adapter::{
        Connection, Gate, Permit, Question, Refusal, Waiting, WorkspaceOption, hide_environment,
        mistaken, scripts,
    },
    signals::Signals,
    terminal::printable,
};

pub const EXIT_CODES: &str = "Exits with the command's own code. If it was not run: 77 denied, 75 nobody answered, \
    76 handed to a person, 69 Twokey unreachable, 78 a mistake in the settings or the call, 126 or 127 it cannot be run.";

#[derive(Args)]
pub struct ExecOptions {
    /// What the command is for, in the queue [default: the command]
    #[arg(long)]
    summary: Option<Prose>,
    /// The tool's name, for grants and rules
    #[arg(long, default_value = "exec")]
    tool: ToolName,
    /// Time to decide [default: the grant's]
    #[arg(long, value_name = "SECONDS")]
    ttl: Option<Seconds>,
    /// Groups commands, such as those of one CI job, for a risk score and allowances
    #[arg(long, env = "TWOKEY_SESSION")]
    session: Option<Label>,
    /// Leave TWOKEY_KEY in the command's environment, so that it can ask as the agent too
    #[arg(long)]
    pass_key: bool,
    #[command(flatten)]
    workspace: WorkspaceOption,
    #[arg(required = true, trailing_var_arg = true, value_name = "COMMAND")]
    command: Vec<String>,
}

pub async fn run(options: ExecOptions) -> Result<u8> {
    let mut signals = Signals::for_caller()?;
    let mut stopped_by = 0;
    let (gate, permit) = match ask(&options, async { stopped_by = signals.next().await }).await {
        Ok(granted) => granted,
        Err(refusal) => {
            eprintln!("twokey: {}", printable(&refusal.to_string()));
            return Ok(match refusal {
                Refusal::Denied(_) => 77,
                Refusal::Unanswered(_) => 75,
                Refusal::HandedToPerson(_) => 76,
                Refusal::Unreachable(_) => 69,
                Refusal::Mistaken(_) => 78,
                Refusal::GaveUp => code_of_signal(stopped_by),
            });
        }
    };
    for line in permit.note.iter().flat_map(|note| note.lines()) {
        eprintln!("twokey: {}", printable(line.trim_start_matches("Twokey: ")));
    }
    let code = match supervise(&options, signals).await {
        Ok(status) => exit_code(status),
        Err(cause) => {
            let program = options.command.first().map_or("", String::as_str);
            eprintln!("twokey: cannot run {}: {cause}", printable(program));
            if cause.kind() == ErrorKind::NotFound { 127 } else { 126 }
        }
    };
    if let Err(cause) = gate.report(permit.id, code == 0, json!({"exit_code": code})).await {
        eprintln!(
            "twokey: the command's outcome could not be recorded: {}",
            printable(&format!("{cause:#}"))
        );
    }
    Ok(code)
}

async fn ask(
    options: &ExecOptions,
    give_up: impl Future<Output = ()>,
) -> Result<(Gate, Permit), Refusal> {
    let gate = Connection::find().and_then(Gate::new).map_err(mistaken)?;
    let question = Question {
        tool: options.tool.to_string(),
        summary: options.summary.as_deref().map(str::to_owned),
        session: options.session.as_deref().map(str::to_owned),
        source: "twokey-exec".into(),
        ttl: options.ttl,
        scripts_at: Some("/scripts"),
        workspace: options.workspace.open().map_err(mistaken)?,
        ..Question::default()
    };
    let (waiting, shown) = watch::channel(None);
    let on_wait = |now: Waiting| {
        waiting.send_replace(Some(now));
    };
    let permit = tokio::select! {
        answer = gate.ask(question, || arguments(&options.command), on_wait, give_up) => answer?,
        never = count_down(shown) => match never {},
    };
    Ok((gate, permit))
}

fn arguments(command: &[String]) -> Result<Map<String, Value>> {
    let command = json!(command);
    let cwd = std::env::current_dir().context("cannot tell the working folder")?;
    let folder = cwd.to_str().context("the working folder's name is not UTF-8")?;
    let scripts = scripts(&command, &cwd)?;
    let mut arguments =
        Map::from_iter([("command".to_owned(), command), ("cwd".to_owned(), folder.into())]);
    if !scripts.is_empty() {
        arguments.insert("scripts".to_owned(), json!(scripts));
    }
    Ok(arguments)
}

/// Prints each new reason once, and on a terminal keeps the time left below it.
async fn count_down(mut waiting: watch::Receiver<Option<Waiting>>) -> std::convert::Infallible {
    let mut printed_reason = String::new();
    let mut line = None;
    loop {
        if let Some(Waiting { url, reason, until, .. }) = &*waiting.borrow_and_update() {
            let seconds =
                until.saturating_duration_since(Instant::now()).as_secs_f64().round() as u64;
            let left = format!("{}:{:02} left", seconds / 60, seconds % 60);
            if printed_reason != *reason {
                printed_reason.clone_from(reason);
                line = None;
                eprintln!("twokey: {} {left}.\n        {}", printable(reason), printable(url));
            }
            let style = || {
                ProgressStyle::with_template("        {msg}")
                    .unwrap_or(ProgressStyle::default_spinner())
            };
            line.get_or_insert_with(|| ProgressBar::new_spinner().with_style(style()))
                .set_message(left);
        }
        let _ = tokio::time::timeout(Duration::from_secs(1), waiting.changed()).await;
    }
}

async fn supervise(options: &ExecOptions, mut signals: Signals) -> std::io::Result<ExitStatus> {
    let (program, arguments) = options.command.split_first().ok_or(ErrorKind::NotFound)?;
    let mut command = Command::new(program);
    if !options.pass_key {
        command.env_remove("TWOKEY_KEY");
        hide_environment();
    }
    let mut child = command.args(arguments).spawn()?;
    loop {
        tokio::select! {
            status = child.wait() => return status,
            signal = signals.next() => {
                if let Some(id) = child.id() {
                    Signals::pass_on(signal, id);
                }
            }
        }
    }
}

fn code_of_signal(number: i32) -> u8 {
    u8::try_from(128 + number).unwrap_or(u8::MAX)
}

fn exit_code(status: ExitStatus) -> u8 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return code_of_signal(signal);
    }
    status.code().and_then(|code| code.try_into().ok()).unwrap_or(1)
}
