//! `twokey export` and `twokey apply`: the policy as a TOML file.

use std::{
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, anyhow, bail};
use twokey_client::{Client, ask, is_interactive, printable};
use twokey_core::{
    Applied, Apply, Change, ChangeKind, Days, Empty, ErrorCode, Export, Problem, Proposal,
    ProposalId, ProposalQuery, ProposalState, Reason, WhatIf,
};

use super::policy_files::PolicyFiles;

pub async fn export(client: &Client, out: Option<&Path>) -> Result<()> {
    let manifest: Export = client.call("policy/export", Empty {}).await?;
    let text = toml::to_string(&manifest)?;
    match out {
        Some(path) => {
            std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
        }
        None => Ok(std::io::stdout().write_all(text.as_bytes())?),
    }
}

/// The exit code for changes that wait for another admin.
const PROPOSED: u8 = 3;
const PAUSE: Duration = Duration::from_secs(1);

pub struct ApplyOptions {
    pub prune: bool,
    pub dry_run: bool,
    pub days: Option<Days>,
    pub wait: bool,
    pub reason: Option<Reason>,
}

/// Returns the exit code.
pub async fn apply(client: &Client, paths: &[PathBuf], options: ApplyOptions) -> Result<u8> {
    let ApplyOptions { prune, dry_run, days, wait, reason } = options;
    let files = PolicyFiles::read(paths)?;
    let located = |failure: anyhow::Error| match failure.downcast_ref::<Problem>() {
        Some(problem) if problem.field.is_some() => {
            anyhow!("{}\nNothing was changed.", files.locate(problem))
        }
        _ => failure,
    };
    let mut input = Apply {
        manifest: files.manifest(),
        dry_run: Some(dry_run),
        prune: Some(prune),
        remove: None,
        days,
        reason,
    };
    if !prune && !dry_run && is_interactive() {
        input.remove = confirm_removals(client, &input).await.map_err(located)?;
    }
    let answer = client.call("policy/apply", input).await;
    if let Err(failure) = &answer
        && let Some(Problem { proposal_id: Some(id), .. }) = failure.downcast_ref()
    {
        return follow_proposal(client, *id, wait).await;
    }
    let Applied { changes, notes, unlisted, what_if } = answer.map_err(located)?;

    let mut out = std::io::stdout().lock();
    print_changes(&mut out, &changes)?;
    for note in notes {
        writeln!(out, "Note: {}", printable(&note))?;
    }
    for what in unlisted {
        writeln!(
            out,
            "Note: The {} is not listed, and stays. --prune would remove it.",
            printable(&what)
        )?;
    }
    if let Some(what_if) = what_if.filter(|what_if| what_if.examined > 0 && !changes.is_empty()) {
        print_what_if(&mut out, &what_if)?;
    }
    let counted = format!("{} change{}", changes.len(), if changes.len() == 1 { "" } else { "s" });
    if changes.is_empty() {
        writeln!(out, "No changes.")?;
    } else if dry_run {
        writeln!(out, "{counted} would be made. This was a dry run.")?;
    } else {
        writeln!(out, "{counted} made.")?;
    }
    Ok(0)
}

/// Asks whether to remove what the files do not list, and returns it if so.
async fn confirm_removals(client: &Client, input: &Apply) -> Result<Option<Vec<String>>> {
    let trial = Apply { dry_run: Some(true), days: 1.try_into().ok(), ..input.clone() };
    let Applied { unlisted, .. } = client.call("policy/apply", trial).await?;
    if unlisted.is_empty() {
        return Ok(None);
    }
    println!("The server has these, and the files do not list them:");
    for what in &unlisted {
        println!("  {}", printable(what));
    }
    Ok(ask("Remove them?", false)?.then_some(unlisted))
}

async fn follow_proposal(client: &Client, id: ProposalId, wait: bool) -> Result<u8> {
    let read =
        || client.call::<Proposal>("proposals/get", ProposalQuery { id, what_if: Some(false) });
    let mut proposal = read().await?;
    let mut out = std::io::stdout();
    print_changes(&mut out, &proposal.changes)?;
    for reason in &proposal.reasons {
        writeln!(out, "Why: {}", printable(reason))?;
    }
    writeln!(
        out,
        "Nothing has been changed yet. Another admin must approve this proposal:\n\n    {}\n",
        proposal.url
    )?;
    if !wait {
        return Ok(PROPOSED);
    }
    while proposal.state == ProposalState::Pending {
        tokio::time::sleep(PAUSE).await;
        match read().await {
            Ok(latest) => proposal = latest,
            Err(failure) if is_refusal(&failure) => return Err(failure),
            // The server may be restarting, and the wait can last for days.
            Err(_) => {}
        }
    }
    let by = proposal.decided_by.map(|name| format!(" by {name}")).unwrap_or_default();
    let comment = proposal
        .comment
        .map(|comment| format!(" They wrote: {}", printable(&comment)))
        .unwrap_or_default();
    if proposal.state != ProposalState::Applied {
        bail!("the proposal is {}{by}, so nothing was changed.{comment}", proposal.state);
    }
    writeln!(out, "Approved{by}, and applied.{comment}")?;
    Ok(0)
}

fn is_refusal(failure: &anyhow::Error) -> bool {
    failure.downcast_ref::<Problem>().is_some_and(|problem| problem.code != ErrorCode::Unavailable)
}

fn print_changes(out: &mut impl Write, changes: &[Change]) -> std::io::Result<()> {
    for change in changes {
        let sign = match change.kind {
            ChangeKind::Add => '+',
            ChangeKind::Alter => '~',
            ChangeKind::Remove => '-',
        };
        writeln!(out, "{sign} {}", printable(&change.what))?;
    }
    Ok(())
}

fn print_what_if(out: &mut impl Write, what_if: &WhatIf) -> std::io::Result<()> {
    writeln!(out, "\n{}. {}", what_if.headline(), what_if.basis())?;
    for shift in &what_if.shifts {
        let change = format!(
            "{} → {}",
            shift.before.in_words(shift.approvals_before),
            shift.after.in_words(shift.approvals_after)
        );
        writeln!(
            out,
            "  {:?}  {}  {}  {change}  {}",
            shift.created_at,
            shift.agent_code,
            shift.tool,
            printable(&shift.summary)
        )?;
    }
    match what_if.unlisted() {
        0 => writeln!(out),
        more => writeln!(out, "  and {more} more\n"),
    }
}
