//! Going through past requests in their order, since a budget's answer to one depends on those before it.

use std::collections::{HashMap, VecDeque};

use chrono::TimeDelta;
use twokey_core::{AgentCode, Amount, Shift, State, Time};
use twokey_policy::{Decision, Scope, SessionFacts, Verdict};

use super::Versions;
use crate::{
    model::{governance::Governance, request::RequestRecord},
    requests::budget::pool,
};

/// A past request, with what today's policy and the draft say of it by itself.
pub struct Retrial {
    pub record: RequestRecord,
    pub agent_code: AgentCode,
    pub summary: String,
    pub scope: Scope,
    pub session: Option<SessionFacts>,
    pub decisions: [Decision; 2],
}

/// Both lists are newest first.
pub fn shifts(retrials: Vec<Retrial>, versions: &Versions) -> Vec<Shift> {
    let mut current = Ledger { governance: &versions.current, windows: HashMap::new() };
    let mut draft = Ledger { governance: &versions.draft, windows: HashMap::new() };
    let mut shifts = Vec::new();
    for retrial in retrials.into_iter().rev() {
        let [today, drafted] = &retrial.decisions;
        let before = current.decide(&retrial, today.clone());
        let after = draft.decide(&retrial, drafted.clone());
        let shift = Shift {
            request_id: retrial.record.id,
            created_at: retrial.record.created_at,
            agent_code: retrial.agent_code,
            tool: retrial.scope.tool,
            summary: retrial.summary,
            before: before.prospect(),
            after: after.prospect(),
            approvals_before: before.approvals(),
            approvals_after: after.approvals(),
        };
        if shift.before != shift.after
            || shift.approvals_before != shift.approvals_after
            || before.who_decides() != after.who_decides()
        {
            shifts.push(shift);
        }
    }
    shifts.reverse();
    shifts
}

/// The budgets of one version of policy.
struct Ledger<'a> {
    governance: &'a Governance,
    /// By pool and key.
    windows: HashMap<(String, String), Window>,
}

#[derive(Default)]
struct Window {
    /// With when each ends, soonest first.
    shares: VecDeque<(Time, Amount)>,
    millionths: i128,
}

impl Window {
    fn used_at(&mut self, time: Time) -> Amount {
        while let Some((_, amount)) = self.shares.pop_front_if(|(end, _)| *end <= time) {
            self.millionths -= i128::from(amount.millionths());
        }
        Amount::total(0, self.millionths.try_into().unwrap_or(i64::MAX))
    }
}

impl Ledger<'_> {
    fn decide(&mut self, retrial: &Retrial, mut decision: Decision) -> Verdict {
        let record = &retrial.record;
        let mut shares = Vec::new();
        let mut fits = true;
        for charge in &decision.charges {
            let Ok(grant) = self.governance.grant(charge.grant_id) else { continue };
            let (Some(budget), Some(pool)) = (&grant.budget, pool(grant)) else { continue };
            let name = (pool, charge.folded_key());
            let used = self.windows.entry(name.clone()).or_default().used_at(record.created_at);
            fits &= charge.amount.fits(used, budget.max);
            shares.push((
                name,
                record.created_at + TimeDelta::seconds(budget.window_seconds.into()),
                charge.amount,
            ));
        }
        // Two grants can count the same thing, and the call is still one.
        shares.sort_by(|(one, ..), (other, ..)| one.cmp(other));
        shares.dedup_by(|(one, ..), (other, ..)| one == other);
        let was_given_up = matches!(record.approval.state(), State::Cancelled | State::Expired);
        if record.approval.spent().is_some() || fits && !was_given_up {
            for (name, end, amount) in shares {
                let window = self.windows.entry(name).or_default();
                window.shares.push_back((end, amount));
                window.millionths += i128::from(amount.millionths());
            }
        }
        if !fits {
            decision.pass_budget();
        }
        decision.in_session(&retrial.scope, retrial.session.as_ref()).verdict
    }
}
