//! Deciding past requests again, under today's policy and under a draft of it.

mod retrial;

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use twokey_core::{
    AgentStatus, Call, Days, Derived, Draft, Listing, Problem, Prospect, RequestFilter, Role,
    Shift, Time, Trial, TrialResult, WhatIf,
};
use twokey_inspect::mask_headline;
use twokey_policy::{Decision, Facts, Scope, Seq, assess};

use self::retrial::{Retrial, shifts};

use super::{grant, rule, template};
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking, caller::Person, content::Part, governance::Governance,
        grant::draft_grant, parts::DecisionRecord, request::RequestRecord,
    },
    store::{Keep, Transaction},
};

const DEFAULT_DAYS: u32 = 7;
const MOST_EXAMINED: u64 = 200_000;
/// Of those, the ones that the draft bears on, which are read whole and decided twice.
const MOST_DECIDED: usize = 10_000;
const MOST_LISTED: usize = 200;
const AT_A_TIME: usize = 500;

/// Policy as it is, and as it would be.
#[derive(Clone)]
pub(crate) struct Versions {
    pub current: Arc<Governance>,
    pub draft: Arc<Governance>,
}

/// Which form of past calls a draft is tried on. By trying one condition after another, a person
/// could spell out a secret.
#[derive(Clone, Copy)]
enum Calls {
    Exact,
    Masked,
}

impl Versions {
    /// Whether the two differ for the request's agent and tool.
    fn differ_for(&self, record: &RequestRecord, now: Time) -> bool {
        let Ok(current) = self.current.policy(record.agent_id, &record.scope.tool, now) else {
            return false;
        };
        let Ok(draft) = self.draft.policy(record.agent_id, &record.scope.tool, now) else {
            return true;
        };
        current.recorded() != draft.recorded()
    }
}

impl Engine {
    pub async fn what_if(&self, caller: Caller, draft: Draft) -> Result<WhatIf, Error> {
        let governance = self.governance().await?;
        let viewer = caller.person(&governance)?;
        // Parsed here, so that the writer finds them ready. The writer reports any mistake, with its field.
        if let Some(new) = &draft.rule {
            let _ = rule::require_valid(&new.when);
        }
        if let Some(new) = &draft.grant
            && let Some(when) = &new.when
        {
            let _ = rule::require_valid(when);
        }
        if let Some(new) = &draft.template {
            template::prepare_conditions(new);
        }
        let days = draft.days;
        let caller = caller.clone();
        let versions = self
            .write(move |tx| {
                tx.keep(Keep::Nothing);
                Box::pin(apply_draft(tx, caller, draft))
            })
            .await?;
        self.compare(versions, days, viewer).await
    }

    pub async fn try_call(&self, caller: Caller, mut trial: Trial) -> Result<TrialResult, Error> {
        let mut governance = self.governance().await?;
        if let Some(new) = trial.rule.take() {
            caller.with_role(Role::Admin, &governance)?;
            rule::require_valid(&new.when).map_err(|problem| problem.within("rule"))?;
            let draft = Draft { rule: Some(new), ..Draft::default() };
            let caller = caller.clone();
            let drafting = self.write(move |tx| {
                tx.keep(Keep::Nothing);
                Box::pin(apply_draft(tx, caller, draft))
            });
            governance = drafting.await?.draft;
        }
        self.try_under(governance, caller, trial).await
    }

    pub(crate) async fn compare(
        &self,
        versions: Versions,
        days: Option<Days>,
        viewer: Person<'_>,
    ) -> Result<WhatIf, Error> {
        let calls = if viewer.has_exact_content() { Calls::Exact } else { Calls::Masked };
        let visible = viewer.visibility();
        let now = self.now();
        let days = days.map_or(DEFAULT_DAYS, Days::get);
        let mut found = WhatIf { days, ..WhatIf::default() };
        let mut before = Seq::MAX;
        let mut retrials = Vec::new();
        let mut differing = BTreeMap::new();
        'pages: loop {
            let mut reader = self.0.store.reader().await?;
            let records = reader
                .requests_matching(&visible, &RequestFilter::default(), before, AT_A_TIME)
                .await?;
            drop(reader);
            let Some(last) = records.last() else { break };
            before = last.seq();
            for record in records {
                if record.created_at < now - TimeDelta::days(days.into()) {
                    break 'pages;
                }
                if found.examined == MOST_EXAMINED
                    || retrials.len() + found.erased as usize == MOST_DECIDED
                {
                    found.stopped_at = Some(record.created_at);
                    break 'pages;
                }
                found.examined += 1;
                let differs = differing
                    .entry((record.agent_id, record.scope.tool.clone()))
                    .or_insert_with(|| versions.differ_for(&record, now));
                if *differs {
                    match self.retry(record, versions.clone(), calls, now).await? {
                        Some(retrial) => retrials.push(retrial),
                        None => found.erased += 1,
                    }
                }
            }
        }
        for shift in run_blocking(move || Ok(shifts(retrials, &versions))).await? {
            count(&mut found, shift);
        }
        Ok(found)
    }

    /// `None` if it has been erased.
    async fn retry(
        &self,
        record: RequestRecord,
        versions: Versions,
        calls: Calls,
        now: Time,
    ) -> Result<Option<Retrial>, Error> {
        let parts = [Call::NAME, Derived::NAME, DecisionRecord::NAME, Listing::NAME];
        let contents = self.0.store.reader().await?.contents(record.id, &parts).await?;
        run_blocking(move || {
            let contents = match calls {
                Calls::Exact => contents,
                Calls::Masked => contents.masked().0,
            };
            let Some(recorded) = contents.at::<DecisionRecord>(record.seq())? else {
                return Ok(None);
            };
            let call = contents.at::<Call>(record.seq())?;
            let derived = contents.at::<Derived>(record.seq())?;
            let (Some(call), Some(derived)) = (call, derived) else {
                return Ok(None);
            };
            let mut current = versions.current.policy(record.agent_id, &record.scope.tool, now)?;
            let mut draft = versions.draft.policy(record.agent_id, &record.scope.tool, now)?;
            // Otherwise nothing could be learnt about an agent that is suspended while its grants are fixed.
            if current.status != AgentStatus::Active && draft.status != AgentStatus::Active {
                current.status = AgentStatus::Active;
                draft.status = AgentStatus::Active;
            }
            let scope = Scope { over_budget: false, ..recorded.scope };
            let decisions = [&current, &draft].map(|policy| Decision {
                steps: Vec::new(),
                ..assess(&Facts { policy, scope: &scope, call: &call, derived: &derived })
            });
            Ok(Some(Retrial {
                record,
                agent_code: recorded.policy.agent,
                summary: mask_headline(&contents.required::<Listing>()?.headline),
                scope,
                session: recorded.session,
                decisions,
            }))
        })
        .await
    }
}

fn count(found: &mut WhatIf, shift: Shift) {
    match (shift.before, shift.after) {
        (_, Prospect::Denied) => found.newly_denied += 1,
        (Prospect::Denied, _) => found.no_longer_denied += 1,
        (_, Prospect::Allowed) => found.fewer_prompts += 1,
        (Prospect::Allowed, _) => found.more_prompts += 1,
        _ => found.other_terms += 1,
    }
    if found.shifts.len() < MOST_LISTED {
        found.shifts.push(shift);
    }
}

/// Makes the changes by the same steps as saving would, so they need the same rights and pass the
/// same checks.
async fn apply_draft(
    tx: &mut Transaction,
    caller: Caller,
    draft: Draft,
) -> Result<Versions, Error> {
    let today = tx.governance();
    let within = |path| move |failure: Error| failure.map_problem(|problem| problem.within(path));
    if draft.rule.is_none()
        && draft.grant.is_none()
        && draft.template.is_none()
        && draft.revoke_rule_id.is_none()
        && draft.revoke_grant_id.is_none()
    {
        return Err(Problem::invalid(
            "rule",
            "is required, unless a grant, a template or something to revoke is given",
        )
        .into());
    }
    if let Some(id) = draft.revoke_rule_id {
        let admin = caller.with_role(Role::Admin, &today)?;
        rule::revoke(tx, admin, today.rule(id)?.clone()).await?;
    }
    if let Some(new) = draft.rule {
        let admin = caller.with_role(Role::Admin, &today)?;
        if let Some(id) = new.replaces {
            rule::revoke(tx, admin, today.rule(id)?.clone()).await?;
        }
        rule::add(tx, admin, rule::draft(new, tx.now())).await.map_err(within("rule"))?;
    }
    if let Some(new) = draft.template {
        let admin = caller.with_role(Role::Admin, &today)?;
        template::save(tx, admin, new).await.map_err(within("template"))?;
    }
    if let Some(id) = draft.revoke_grant_id {
        let old = today.grant(id)?;
        let (manager, _) = caller.manager_of(old.agent_id, &today)?;
        grant::revoke_own(tx, manager, old.clone()).await?;
    }
    if let Some(new) = draft.grant {
        let (manager, _) = caller.manager_of(new.agent_id, &today)?;
        grant::add(tx, manager, draft_grant(new, tx.now())).await.map_err(within("grant"))?;
    }
    Ok(Versions { current: today, draft: tx.governance() })
}
