//! The file's agents, with their grants.

use std::collections::HashSet;

use serde_json::json;
use twokey_core::{
    Agent, AgentStatus, ChangeKind, Grant, ManifestAgent, ManifestGrant, NewAgent, Problem,
    PromptPolicy, Transition,
};

use super::{Run, ending_note, within};
use crate::{
    Error,
    agents::{
        agent, grant, obstacles,
        policy_file::{describe_grant, listed_grant},
        settings_line::settings_line,
    },
    model::{error::conflict, grant::require_not_retired},
};

impl Run<'_> {
    pub(super) async fn agent(&mut self, mut wanted: ManifestAgent) -> Result<(), Error> {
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

    /// The agent as the file defines it, as if it were new. A disabled person may own it, or an
    /// export made after they left would not apply.
    fn define(&self, wanted: ManifestAgent, before: Option<&Agent>) -> Result<Agent, Problem> {
        let governance = self.tx.governance();
        let name = wanted.owner.or(before.map(|agent| agent.owner.clone()));
        let owner = match &name {
            Some(name) => {
                let unknown =
                    || Problem::invalid("owner", format!("names {name}, who has no account"));
                &governance.account_named(name).ok_or_else(unknown)?.user
            }
            None => self.admin.user,
        };
        let input = NewAgent {
            code: wanted.code,
            name: wanted.name,
            purpose: wanted.purpose,
            autonomy: wanted.autonomy,
            environments: wanted.environments,
            domains: wanted.domains,
            owner: name,
            personal: wanted.personal,
            template: wanted.template,
            tools: wanted.tools,
            machine_subject: wanted.machine_subject,
            prompt_policy: wanted.prompt_policy,
        };
        agent::define(input, owner, &governance, self.tx.now())
    }

    async fn create(&mut self, wanted: ManifestAgent) -> Result<Agent, Error> {
        let agent = self.define(wanted, None)?;
        let mut what = format!("agent {}", agent.code);
        if agent.personal {
            what += &format!(", personal to {}", agent.owner);
        }
        if let Some(template) = &agent.template {
            what += &format!(", following {template}");
        }
        self.note_change(ChangeKind::Add, what);
        agent::insert(self.tx, self.admin, agent).await
    }

    async fn redefine(&mut self, before: Agent, wanted: ManifestAgent) -> Result<Agent, Error> {
        require_not_retired(&before)?;
        let status = match wanted.status {
            Some(AgentStatus::Draft) => AgentStatus::Draft,
            _ => before.status,
        };
        let chosen = wanted.prompt_policy.as_ref().and_then(|policy| policy.untrusted_arguments);
        let mut defined = self.define(wanted, Some(&before))?;
        if before.prompt_policy.untrusted_arguments.is_none() {
            let policy = PromptPolicy { untrusted_arguments: chosen, ..defined.prompt_policy };
            defined.prompt_policy = agent::tidied(policy, Some(&before.prompt_policy));
        }
        if before.personal && !defined.personal {
            let message = "A personal agent stays so, since its history is its owner's. Write `personal = true`, or retire it.";
            return Err(conflict(message).at("personal").into());
        }
        // First, since an agent that has become personal keeps its owner.
        let mut current = before.clone();
        if defined.owner != before.owner {
            current =
                agent::transfer(self.tx, self.admin, current, &defined.owner, self.reason).await?;
        }
        let mut agent = Agent {
            status,
            id: current.id,
            version: current.version,
            created_at: current.created_at,
            content_hash: current.content_hash.clone(),
            ..defined
        };
        let mut ended = Vec::new();
        if agent != current {
            (agent, ended) = agent::redefine(self.tx, self.admin, agent, self.reason).await?;
        }
        self.altered(&before, &agent);
        for grant in ended.into_iter().filter(|grant| grant.template.is_none()) {
            self.grant_changed(ChangeKind::Remove, &agent, &grant);
        }
        Ok(agent)
    }

    /// Returns whether the agent is left with any.
    async fn grants(&mut self, agent: &Agent, listed: Vec<ManifestGrant>) -> Result<bool, Error> {
        let governance = self.tx.governance();
        let now = self.tx.now();
        let drafts: Vec<_> =
            listed.into_iter().map(|grant| listed_grant(agent.id, grant, now)).collect();
        let described = |grant: &Grant| json!(describe_grant(grant)).to_string();
        let wanted: HashSet<_> = drafts.iter().map(described).collect();
        let mut kept = HashSet::new();
        let mut removed = Vec::new();
        for grant in
            governance.live_grants_of(agent.id, now).filter(|grant| grant.template.is_none())
        {
            if wanted.contains(&described(grant)) {
                kept.insert(described(grant));
            } else {
                self.grant_changed(ChangeKind::Remove, agent, grant);
                removed.push(grant::revoke(self.tx, self.admin.actor(), grant.clone()).await?);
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
                self.applied.notes.extend(obstacles::of_grant(
                    &grant,
                    &governance,
                    self.tx.settings(),
                ));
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
        Ok(governance.live_grants_of(agent.id, now).next().is_some())
    }

    async fn move_to(&mut self, before: Agent, status: AgentStatus) -> Result<(), Error> {
        let Self { tx, admin, reason, .. } = self;
        let agent = before.clone();
        let agent = match status {
            _ if status == before.status => agent,
            // A revision has done that.
            AgentStatus::Draft => agent,
            AgentStatus::Suspended => agent::enter(tx, *admin, agent, status, reason).await?,
            AgentStatus::Active => {
                agent::transition(tx, *admin, agent, Transition::Activate, reason).await?
            }
            AgentStatus::Retired => {
                agent::transition(tx, *admin, agent, Transition::Retire, reason).await?
            }
        };
        self.altered(&before, &agent);
        Ok(())
    }

    fn altered(&mut self, before: &Agent, after: &Agent) {
        self.applied.notes.extend(obstacles::of_revision(before, after));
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
                settings_line(&describe_grant(grant), "tool")
            ),
        );
    }
}
