//! Makes each difference by the same steps as the API would, so every check and event is the same.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use serde::Serialize;
use serde_json::{Value, json};
use twokey_core::{
    Agent, AgentId, AgentStatus, Applied, Apply, Change, ChangeKind, Grant, Manifest,
    ManifestAgent, ManifestGrant, ManifestRule, NewAgent, NewRule, Problem, Role, Rule, ToolName,
    ToolPattern, Transition,
};

use super::{describe_grant, grant_input};
use crate::{
    Caller, Engine, Error,
    agents::{
        agent, grant, rule,
        what_if::{Calls, Versions},
    },
    guard::Baseline,
    model::{caller::Person, grant::draft_grant, proposal::ProposedChange},
    store::{Keep, Transaction},
};

impl Engine {
    pub async fn apply_policy(&self, caller: Caller, input: Apply) -> Result<Applied, Error> {
        caller.with_role(Role::Admin, &*self.governance().await?)?;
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
            applied.what_if = Some(self.compare(versions, days, Calls::Exact).await?);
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
        applied: Applied { changes: Vec::new(), notes: Vec::new(), what_if: None },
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
    applied: Applied,
    /// The active agents whose open requests must be held to a new definition or new grants.
    changed: HashSet<AgentId>,
}

impl Run<'_> {
    async fn apply(&mut self, manifest: Manifest) -> Result<(), Error> {
        if let Some(tools) = &manifest.prohibited_tools {
            self.prohibitions(tools).await?;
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
        for agent in governance
            .agents()
            .filter(|agent| agent.status != AgentStatus::Retired && !listed.contains(&agent.code))
        {
            self.applied.notes.push(format!("{} is not listed, and stays as it is.", agent.code));
        }
        match manifest.rules {
            Some(rules) => self.rules(rules).await?,
            None if governance.live_rules().next().is_some() => {
                self.applied.notes.push("No rules are listed, so they stay as they are. To remove all, write `rules = []`.".into());
            }
            None => {}
        }
        Ok(())
    }

    async fn prohibitions(&mut self, tools: &[ToolPattern]) -> Result<(), Error> {
        let governance = self.tx.governance();
        let wanted = BTreeSet::from_iter(tools);
        let mut known = BTreeSet::new();
        for prohibition in governance.live_prohibitions() {
            known.insert(&prohibition.tool);
            if !wanted.contains(&prohibition.tool) {
                self.note_change(
                    ChangeKind::Remove,
                    format!("prohibited tool {}", prohibition.tool),
                );
                rule::lift(self.tx, self.admin, prohibition.clone()).await?;
            }
        }
        for tool in tools {
            if known.insert(tool) {
                self.note_change(ChangeKind::Add, format!("prohibited tool {tool}"));
                rule::prohibit(self.tx, self.admin, tool.clone()).await?;
            }
        }
        Ok(())
    }

    async fn agent(&mut self, mut wanted: ManifestAgent) -> Result<(), Error> {
        let grants = std::mem::take(&mut wanted.grants);
        let status = wanted.status;
        let before = self.tx.governance().agent_coded(&wanted.code).cloned();
        let changes_before = self.applied.changes.len();
        let agent = match before.clone() {
            Some(agent)
                if agent.status == AgentStatus::Retired && status == Some(AgentStatus::Retired) =>
            {
                return Ok(());
            }
            Some(agent) => self.redefine(agent, wanted).await?,
            None => self.create(wanted).await?,
        };
        let has_grants = self.grants(&agent, grants).await?;
        let has_changed = before.is_some() && self.applied.changes.len() > changes_before;
        if has_changed {
            let ended = agent::cancel_if_inactive(self.tx, self.admin, &agent).await?;
            self.applied.notes.extend(ended.iter().map(|tool| ending_note(&agent, tool)));
        }
        let status = match status {
            Some(status) => status,
            None if before.is_none() && has_grants => AgentStatus::Active,
            None => agent.status,
        };
        if has_changed && status == AgentStatus::Active {
            self.changed.insert(agent.id);
        }
        let moved = self.move_to(agent, status).await;
        moved.map_err(|failure| failure.map_problem(|problem| problem.at("status")))
    }

    async fn create(&mut self, wanted: ManifestAgent) -> Result<Agent, Error> {
        let ManifestAgent {
            code,
            name,
            purpose,
            owner,
            autonomy,
            environments,
            domains,
            machine_subject,
            prompt_policy,
            ..
        } = wanted;
        self.note_change(ChangeKind::Add, format!("agent {code}"));
        let input = NewAgent {
            code,
            name,
            purpose,
            autonomy,
            environments,
            domains,
            owner,
            machine_subject,
            prompt_policy,
        };
        agent::create(self.tx, self.admin, input).await
    }

    async fn redefine(&mut self, before: Agent, wanted: ManifestAgent) -> Result<Agent, Error> {
        crate::model::grant::require_not_retired(&before)?;
        let status = match wanted.status {
            Some(AgentStatus::Draft) => AgentStatus::Draft,
            _ => before.status,
        };
        let machine_subject = match wanted.machine_subject {
            Some(subject) => subject,
            None => agent::usual_subject(&before.code)?,
        };
        let mut agent = Agent {
            status,
            name: wanted.name,
            purpose: wanted.purpose,
            autonomy: wanted.autonomy,
            environments: wanted.environments.distinct().into(),
            domains: wanted.domains.distinct().into(),
            machine_subject,
            prompt_policy: agent::tidied(wanted.prompt_policy.unwrap_or_default()),
            ..before.clone()
        };
        let mut ended = Vec::new();
        if agent != before {
            (agent, ended) = agent::redefine(self.tx, self.admin, agent, self.reason).await?;
        }
        if let Some(owner) = wanted.owner.filter(|owner| *owner != agent.owner) {
            agent = agent::transfer(self.tx, self.admin, agent, &owner, self.reason).await?;
        }
        self.altered(&before, &agent);
        for grant in ended {
            self.grant_changed(ChangeKind::Remove, &agent, &grant);
        }
        Ok(agent)
    }

    /// Returns whether the agent is left with any.
    async fn grants(&mut self, agent: &Agent, listed: Vec<ManifestGrant>) -> Result<bool, Error> {
        let governance = self.tx.governance();
        let now = self.tx.now();
        let drafts: Vec<_> = listed
            .into_iter()
            .map(|grant| draft_grant(grant_input(agent.id, grant), now))
            .collect();
        let described = |grant: &Grant| json!(describe_grant(grant)).to_string();
        let wanted: HashSet<_> = drafts.iter().map(described).collect();
        let mut kept = HashSet::new();
        let mut removed = Vec::new();
        for grant in governance.live_grants_of(agent.id, now) {
            if wanted.contains(&described(grant)) {
                kept.insert(described(grant));
            } else {
                self.grant_changed(ChangeKind::Remove, agent, grant);
                removed.push(grant::revoke(self.tx, self.admin, grant.clone()).await?);
            }
        }
        for (index, grant) in drafts.into_iter().enumerate() {
            if !grant.is_live(now) {
                self.applied.notes.push(format!(
                    "A listed grant of {} for {} has expired.",
                    agent.code, grant.tool
                ));
            } else if kept.insert(described(&grant)) {
                self.grant_changed(ChangeKind::Add, agent, &grant);
                grant::add(self.tx, self.admin, grant)
                    .await
                    .map_err(within(format!("grants[{index}]")))?;
            }
        }
        let governance = self.tx.governance();
        self.applied.notes.extend(
            removed
                .into_iter()
                .flat_map(|grant| grant::report(grant, Some(now), &governance).warnings),
        );
        Ok(!kept.is_empty())
    }

    async fn move_to(&mut self, before: Agent, status: AgentStatus) -> Result<(), Error> {
        let path: &[_] = match (before.status, status) {
            (from, to) if from == to => &[],
            (AgentStatus::Draft, AgentStatus::Suspended) => {
                &[Transition::Activate, Transition::Suspend]
            }
            (_, AgentStatus::Active) => &[Transition::Activate],
            (_, AgentStatus::Suspended) => &[Transition::Suspend],
            (_, AgentStatus::Retired) => &[Transition::Retire],
            // A revision has done that.
            (_, AgentStatus::Draft) => &[],
        };
        let mut agent = before.clone();
        for action in path {
            agent = agent::transition(self.tx, self.admin, agent, *action, self.reason).await?;
        }
        self.altered(&before, &agent);
        Ok(())
    }

    async fn rules(&mut self, listed: Vec<ManifestRule>) -> Result<(), Error> {
        let governance = self.tx.governance();
        let wanted: HashSet<_> = listed.iter().map(|wanted| wanted.name.to_string()).collect();
        let before: HashMap<_, _> =
            governance.live_rules().map(|rule| (rule.name.to_string(), rule)).collect();
        for rule in governance.live_rules() {
            if !wanted.contains(&*rule.name) {
                self.note_change(ChangeKind::Remove, format!("rule {}", rule.name));
                rule::revoke(self.tx, self.admin, rule.clone()).await?;
            }
        }
        let mut names = HashSet::new();
        for (index, wanted) in listed.into_iter().enumerate() {
            let old = before.get(&*wanted.name).copied();
            let done = if names.insert(wanted.name.to_string()) {
                self.rule(wanted, old).await
            } else {
                Err(Problem::invalid("name", "is listed twice").into())
            };
            done.map_err(within(format!("rules[{index}]")))?;
        }
        Ok(())
    }

    async fn rule(&mut self, wanted: ManifestRule, old: Option<&Rule>) -> Result<(), Error> {
        let governance = self.tx.governance();
        let agent_id = match &wanted.agent {
            Some(code) => {
                let agent = governance
                    .agent_coded(code)
                    .ok_or_else(|| Problem::invalid("agent", "is not an agent"))?;
                Some(agent.id)
            }
            None => None,
        };
        let settings = inline_settings(&wanted, "name");
        let ManifestRule { name, tools, when, effect, after_dual_control, approvers, .. } = wanted;
        let rule = rule::draft(
            NewRule {
                name,
                when,
                effect,
                after_dual_control,
                approvers,
                agent_id,
                tools,
                replaces: None,
            },
            self.tx.now(),
        );
        let kind = match old {
            Some(old)
                if *old == (Rule { id: old.id, created_at: old.created_at, ..rule.clone() }) =>
            {
                return Ok(());
            }
            Some(old) => {
                rule::revoke(self.tx, self.admin, old.clone()).await?;
                ChangeKind::Alter
            }
            None => ChangeKind::Add,
        };
        self.note_change(kind, format!("rule {}: {settings}", rule.name));
        rule::add(self.tx, self.admin, rule).await?;
        Ok(())
    }

    fn altered(&mut self, before: &Agent, after: &Agent) {
        for difference in after.differences(before) {
            let what = format!(
                "agent {}: {} {} → {}",
                after.code,
                difference.field,
                json!(difference.before),
                json!(difference.after)
            );
            self.note_change(ChangeKind::Alter, what);
        }
    }

    fn grant_changed(&mut self, kind: ChangeKind, agent: &Agent, grant: &Grant) {
        self.note_change(
            kind,
            format!(
                "grant of {} for {}: {}",
                agent.code,
                grant.tool,
                inline_settings(&describe_grant(grant), "tool")
            ),
        );
    }

    fn note_change(&mut self, kind: ChangeKind, what: String) {
        self.applied.changes.push(Change { kind, what });
    }
}

/// An entry's settings on one line, without the one that names it.
fn inline_settings(entry: &impl Serialize, except: &str) -> String {
    let Value::Object(fields) = json!(entry) else {
        return String::new();
    };
    let set = fields.iter().filter(|(name, value)| *name != except && !value.is_null());
    let assignment = |(name, value): (&String, &Value)| match value {
        Value::Object(_) => format!("{name} = {{ {} }}", inline_settings(value, "")),
        _ => format!("{name} = {value}"),
    };
    set.map(assignment).collect::<Vec<_>>().join(", ")
}
