//! Makes each difference by the same steps as the API would, so every check and event is the same.

mod agents;
mod groups;
mod rules;
mod templates;

use std::{collections::HashSet, sync::Arc};

use twokey_core::{
    Agent, AgentId, AgentStatus, Applied, Apply, Change, ChangeKind, Manifest, Problem, Role,
    ToolName,
};

use crate::{
    Caller, Engine, Error,
    agents::{rule, template, what_if::Versions},
    guard::Baseline,
    model::{caller::Person, proposal::ProposedChange},
    store::{Keep, Transaction},
};

impl Engine {
    pub async fn apply_policy(&self, caller: Caller, input: Apply) -> Result<Applied, Error> {
        let governance = self.governance().await?;
        let admin = caller.with_role(Role::Admin, &governance)?;
        let caller = caller.clone();
        let manifest = &input.manifest;
        // Parsed here, so that the writer finds them ready. The writer reports any mistake, with its field.
        let in_grants = manifest
            .agents
            .iter()
            .flat_map(|agent| &agent.grants)
            .filter_map(|grant| grant.when.as_ref());
        for when in in_grants.chain(manifest.rules.iter().flatten().map(|rule| &rule.when)) {
            let _ = rule::require_valid(when);
        }
        for listed in manifest.templates.iter().flatten() {
            template::prepare_conditions(listed);
        }
        let days = input.days;
        let keep = if input.dry_run == Some(true) { Keep::Nothing } else { Keep::Changes };
        let Outcome { mut applied, changed, versions } = match keep {
            Keep::Nothing => self.write(move |tx| Box::pin(dry_run(tx, caller, input))).await?,
            Keep::Changes => {
                let change = ProposedChange::ApplyPolicy(input.clone());
                self.write_or_propose(caller.clone(), change, move |tx| {
                    Box::pin(apply(tx, caller, input))
                })
                .await?
            }
        };
        let after = &versions.draft;
        for record in self.hold_to_policy(&changed, after, keep).await? {
            applied.notes.push(ending_note(after.agent(record.agent_id)?, &record.scope.tool));
        }
        if keep == Keep::Nothing {
            applied.what_if = Some(self.compare(versions, days, admin).await?);
        }
        Ok(applied)
    }
}

pub(crate) struct Outcome {
    applied: Applied,
    changed: HashSet<AgentId>,
    versions: Versions,
}

pub(crate) async fn apply(
    tx: &mut Transaction,
    caller: Caller,
    input: Apply,
) -> Result<Outcome, Error> {
    let governance = tx.governance();
    let admin = caller.with_role(Role::Admin, &governance)?;
    if let Some(reason) = &input.reason {
        tx.give_reason(Some(reason.to_string()));
    }
    let mut run = Run {
        tx,
        admin,
        reason: input.reason.as_deref().unwrap_or("Applied from a file"),
        prunes: input.prune == Some(true),
        confirmed: input.remove.into_iter().flatten().collect(),
        applied: Applied::default(),
        changed: HashSet::new(),
    };
    run.apply(input.manifest).await.map_err(within("manifest".into()))?;
    let Run { applied, changed, .. } = run;
    Ok(Outcome {
        applied,
        changed,
        versions: Versions { current: Arc::clone(&governance), draft: tx.governance() },
    })
}

async fn dry_run(tx: &mut Transaction, caller: Caller, input: Apply) -> Result<Outcome, Error> {
    tx.keep(Keep::Nothing);
    let baseline = Baseline::of(tx);
    let mut outcome = apply(tx, caller.clone(), input).await?;
    let admin = caller.person(&baseline.governance)?;
    if !baseline.trusts(admin) {
        let reasons = baseline.effects(tx, admin.user.id).await?.reasons;
        let notes = reasons
            .iter()
            .map(|reason| format!("This would need another admin's approval. {reason}"));
        outcome.applied.notes.extend(notes);
    }
    Ok(outcome)
}

fn ending_note(agent: &Agent, tool: &ToolName) -> String {
    format!("An open request of {} for {tool} ends.", agent.code)
}

fn within(path: String) -> impl FnOnce(Error) -> Error {
    move |failure| failure.map_problem(|problem| problem.within(&path))
}

struct Run<'a> {
    tx: &'a mut Transaction,
    admin: Person<'a>,
    reason: &'a str,
    prunes: bool,
    /// What is to be removed even without pruning.
    confirmed: HashSet<String>,
    applied: Applied,
    /// The active agents whose open requests must be held to a new definition or new grants.
    changed: HashSet<AgentId>,
}

impl Run<'_> {
    async fn apply(&mut self, manifest: Manifest) -> Result<(), Error> {
        if let Some(tools) = &manifest.prohibited_tools {
            self.lift_prohibitions(tools).await?;
        }
        if let Some(groups) = &manifest.groups {
            self.groups(groups).await?;
        }
        if let Some(templates) = &manifest.templates {
            self.templates(templates).await?;
        }
        let mut listed = HashSet::new();
        for (index, agent) in manifest.agents.into_iter().enumerate() {
            let done = if listed.insert(agent.code.clone()) {
                self.agent(agent).await
            } else {
                Err(Problem::invalid("code", "is listed twice").into())
            };
            done.map_err(within(format!("agents[{index}]")))?;
        }
        let governance = self.tx.governance();
        // Personal agents are mostly made by `twokey login`, and not meant to be in a file.
        for agent in governance.agents().filter(|agent| {
            agent.status != AgentStatus::Retired && !agent.personal && !listed.contains(&agent.code)
        }) {
            self.applied.notes.push(format!("{} is not listed, and stays as it is.", agent.code));
        }
        if let Some(rules) = manifest.rules {
            self.rules(rules).await?;
        }
        // After the grants, since an export can hold a grant for a tool that was prohibited later.
        if let Some(tools) = &manifest.prohibited_tools {
            self.add_prohibitions(tools).await?;
        }
        // Last, once nothing that the file has changed names them.
        if let Some(templates) = &manifest.templates {
            self.delete_templates(templates).await?;
        }
        if let Some(groups) = &manifest.groups {
            self.delete_groups(groups).await?;
        }
        Ok(())
    }

    /// Notes something that the file does not list, and returns whether to remove it.
    fn removes(&mut self, what: String) -> bool {
        let removes = self.prunes || self.confirmed.contains(&what);
        if removes {
            self.note_change(ChangeKind::Remove, what);
        } else {
            self.applied.unlisted.push(what);
        }
        removes
    }

    fn note_change(&mut self, kind: ChangeKind, what: String) {
        self.applied.changes.push(Change { kind, what });
    }
}
