//! Deciding past requests again, under today's policy and under a draft of it.

use std::{collections::BTreeMap, sync::Arc};

use chrono::TimeDelta;
use twokey_core::{
    AgentStatus, Call, Days, Derived, Draft, Listing, Problem, Prospect, RequestFilter, Role,
    Shift, Time, WhatIf,
};
use twokey_policy::{Facts, Seq, decide};

use super::{grant, rule};
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking, content::Part, governance::Governance, grant::draft_grant,
        parts::DecisionRecord, request::RequestRecord,
    },
    store::{Keep, Transaction},
};

const USUAL_DAYS: u32 = 7;
const MOST_EXAMINED: u64 = 200_000;
/// Of those, the ones that the draft bears on, which are read whole and decided twice.
const MOST_DECIDED: usize = 10_000;
const MOST_LISTED: usize = 200;
const AT_A_TIME: usize = 500;

/// Policy as it is, and as it would be.
pub(crate) type Versions = [Arc<Governance>; 2];

impl Engine {
    pub async fn what_if(&self, caller: Caller, draft: Draft) -> Result<WhatIf, Error> {
        caller.person(&*self.governance().await?)?;
        // Parsed here, so that the writer finds them ready. It reports mistakes with their place.
        for when in draft
            .rule
            .iter()
            .map(|rule| &rule.when)
            .chain(draft.grant.iter().flat_map(|grant| &grant.when))
        {
            let _ = rule::require_valid(when);
        }
        let days = draft.days;
        let versions = self
            .write(move |tx| {
                tx.keep(Keep::Nothing);
                Box::pin(pencil_in(tx, caller, draft))
            })
            .await?;
        self.compare(versions, days).await
    }

    pub(crate) async fn compare(
        &self,
        versions: Versions,
        days: Option<Days>,
    ) -> Result<WhatIf, Error> {
        let now = self.now();
        let days = days.map_or(USUAL_DAYS, Days::get);
        let mut found = WhatIf { days, ..WhatIf::default() };
        let mut before = Seq::MAX;
        let mut decided = 0;
        let mut differing = BTreeMap::new();
        loop {
            let records = self
                .0
                .store
                .reader()
                .await?
                .requests_matching(&RequestFilter::default(), before, AT_A_TIME)
                .await?;
            let Some(last) = records.last() else { return Ok(found) };
            before = last.seq();
            for record in records {
                if record.created_at < now - TimeDelta::days(days.into()) {
                    return Ok(found);
                }
                if found.examined == MOST_EXAMINED || decided == MOST_DECIDED {
                    return Ok(WhatIf { stopped_at: Some(record.created_at), ..found });
                }
                found.examined += 1;
                let differs = differing
                    .entry((record.agent_id, record.scope.tool.clone()))
                    .or_insert_with(|| {
                        let recorded = |version: &Arc<Governance>| {
                            Some(
                                version
                                    .policy(record.agent_id, &record.scope.tool, now)
                                    .ok()?
                                    .recorded(),
                            )
                        };
                        let [today, draft] = versions.each_ref().map(recorded);
                        today.is_some() && today != draft
                    });
                if *differs {
                    decided += 1;
                    match self.shift(record, versions.clone(), now).await? {
                        Finding::Erased => found.erased += 1,
                        Finding::Same => {}
                        Finding::Shifted(shift) => count(&mut found, shift),
                    }
                }
            }
        }
    }

    async fn shift(
        &self,
        record: RequestRecord,
        versions: Versions,
        now: Time,
    ) -> Result<Finding, Error> {
        let parts = [Call::NAME, Derived::NAME, DecisionRecord::NAME, Listing::NAME];
        let contents = self.0.store.reader().await?.contents(record.id, &parts).await?;
        run_blocking(move || {
            let Some(grounds) = contents.at::<DecisionRecord>(record.seq())? else {
                return Ok(Finding::Erased);
            };
            let Some((call, derived)) = contents.at(record.seq())?.zip(contents.at(record.seq())?)
            else {
                return Ok(Finding::Erased);
            };
            let [today, draft] = versions
                .each_ref()
                .map(|version| version.policy(record.agent_id, &record.scope.tool, now));
            let mut policies = [today?, draft?];
            // Or nothing could be learnt about an agent that is paused while its grants are mended.
            if policies.iter().all(|policy| policy.status != AgentStatus::Active) {
                policies.iter_mut().for_each(|policy| policy.status = AgentStatus::Active);
            }
            let [before, after] = policies
                .each_ref()
                .map(|policy| {
                    decide(
                        &Facts { policy, scope: &grounds.scope, call: &call, derived: &derived },
                        grounds.session.as_ref(),
                    )
                    .verdict
                })
                .map(|verdict| (verdict.prospect(), verdict.approvals(), verdict.who_decides()));
            if before == after {
                return Ok(Finding::Same);
            }
            let (before, approvals_before, _) = before;
            let (after, approvals_after, _) = after;
            Ok(Finding::Shifted(Shift {
                request_id: record.id,
                created_at: record.created_at,
                agent_code: grounds.policy.agent,
                tool: record.scope.tool,
                summary: contents.required::<Listing>()?.headline,
                before,
                after,
                approvals_before,
                approvals_after,
            }))
        })
        .await
    }
}

enum Finding {
    Erased,
    Same,
    Shifted(Shift),
}

fn count(found: &mut WhatIf, shift: Shift) {
    *match (shift.before, shift.after) {
        (_, Prospect::Denied) => &mut found.newly_denied,
        (Prospect::Denied, _) => &mut found.no_longer_denied,
        (_, Prospect::Allowed) => &mut found.fewer_prompts,
        (Prospect::Allowed, _) => &mut found.more_prompts,
        _ => &mut found.other_terms,
    } += 1;
    if found.shifts.len() < MOST_LISTED {
        found.shifts.push(shift);
    }
}

/// Makes the changes by the same steps as saving would, so the same people may, with the same checks.
async fn pencil_in(tx: &mut Transaction, caller: Caller, draft: Draft) -> Result<Versions, Error> {
    let today = tx.governance();
    let within = |place| move |failure: Error| failure.map_problem(|problem| problem.within(place));
    if draft
        == (Draft {
            days: draft.days,
            rule: None,
            grant: None,
            revoke_rule_id: None,
            revoke_grant_id: None,
        })
    {
        return Err(Problem::invalid(
            "rule",
            "is required, unless a grant or something to revoke is given",
        )
        .into());
    }
    for id in
        draft.revoke_rule_id.into_iter().chain(draft.rule.as_ref().and_then(|rule| rule.replaces))
    {
        rule::revoke(tx, caller.with_role(Role::Admin, &today)?, today.rule(id)?.clone()).await?;
    }
    if let Some(new) = draft.rule {
        rule::add(tx, caller.with_role(Role::Admin, &today)?, rule::draft(new, tx.now()))
            .await
            .map_err(within("rule"))?;
    }
    if let Some(old) = draft.revoke_grant_id.map(|id| today.grant(id)).transpose()? {
        grant::revoke(tx, caller.manager_of(old.agent_id, &today)?.0, old.clone()).await?;
    }
    if let Some(new) = draft.grant {
        grant::add(tx, caller.manager_of(new.agent_id, &today)?.0, draft_grant(new, tx.now()))
            .await
            .map_err(within("grant"))?;
    }
    Ok([today, tx.governance()])
}
