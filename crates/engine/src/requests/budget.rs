//! Counting calls against their grants' budgets. The writer does it, one call after another, so it is exact.

use serde_json::json;
use twokey_core::{BudgetStanding, BudgetUse, Call, Grant, Time};

use crate::{
    Engine, Error,
    model::{
        blocking::run_blocking, content::Part, digest, parts::DecisionRecord,
        request::RequestRecord,
    },
    store::{Share, Transaction},
};

const MOST_SHOWN_KEYS: usize = 5;

/// Names a budget by what it counts, so that a grant which is replaced with another limit keeps its total.
pub fn pool(grant: &Grant) -> Option<String> {
    let budget = grant.budget.as_ref()?;
    let Grant { agent_id, interface, tool, domain, environment, when, .. } = grant;
    Some(digest::of_json(&json!([
        agent_id,
        interface,
        tool,
        domain,
        environment,
        when,
        budget.window_seconds,
        budget.sum,
        budget.per
    ])))
}

/// Notes in `assessed` how the call stands to its budgets, and returns what it would take of them.
pub async fn weigh(
    tx: &mut Transaction,
    assessed: &mut DecisionRecord,
) -> Result<Vec<Share>, Error> {
    let governance = tx.governance();
    let now = tx.now();
    let mut shares = Vec::new();
    assessed.budgets.clear();
    for charge in &assessed.decision.charges {
        let grant = governance.grant(charge.grant_id)?;
        let (Some(budget), Some(pool)) = (&grant.budget, pool(grant)) else { continue };
        let key_digest = match charge.key {
            Some(_) => tx
                .settings()
                .credential_secret
                .derive(&format!("budget {pool} {}", charge.folded_key())),
            None => String::new(),
        };
        let share = Share {
            pool,
            key_digest,
            amount: charge.amount,
            window_seconds: budget.window_seconds,
        };
        assessed.budgets.push(BudgetUse {
            grant_id: grant.id,
            budget: budget.clone(),
            key: charge.key.clone(),
            used: tx.read().taken_beside(&share, now).await?,
            amount: charge.amount,
        });
        shares.push(share);
    }
    if !assessed.scope.over_budget && assessed.budgets.iter().any(BudgetUse::is_over) {
        assessed.scope.over_budget = true;
        assessed.decision.pass_budget();
    }
    Ok(shares)
}

/// Saving the request makes them count.
pub async fn take(
    tx: &mut Transaction,
    record: &mut RequestRecord,
    shares: Vec<Share>,
) -> Result<(), Error> {
    for share in shares {
        tx.insert_share(record.id, share).await?;
        record.has_shares = true;
    }
    Ok(())
}

/// For an open request whose call or policy has changed.
pub async fn weigh_again(
    tx: &mut Transaction,
    record: &mut RequestRecord,
    assessed: &mut DecisionRecord,
) -> Result<(), Error> {
    if !record.has_shares && assessed.decision.charges.is_empty() {
        return Ok(());
    }
    tx.delete_shares(record.id).await?;
    let shares = weigh(tx, assessed).await?;
    record.scope.over_budget = assessed.scope.over_budget;
    take(tx, record, shares).await?;
    Ok(tx.settle_shares(record).await?)
}

impl Engine {
    pub(crate) async fn budget_standings(
        &self,
        grants: Vec<&Grant>,
        now: Time,
    ) -> Result<Vec<BudgetStanding>, Error> {
        let mut standings = Vec::new();
        for grant in grants {
            let Some(pool) = pool(grant) else { continue };
            let mut reader = self.0.store.reader().await?;
            for (used, request) in reader.most_taken(&pool, now, MOST_SHOWN_KEYS).await? {
                let mut key = None;
                if let Some(per) = grant.budget.as_ref().and_then(|budget| budget.per.as_ref()) {
                    let contents =
                        reader.contents(request, &[Call::NAME, DecisionRecord::NAME]).await?;
                    let (contents, _) = run_blocking(move || Ok(contents.masked())).await?;
                    let mut uses = contents
                        .latest::<DecisionRecord>()?
                        .into_iter()
                        .flat_map(|decided| decided.budgets);
                    key = uses
                        .find(|found| found.budget.per.as_ref() == Some(per))
                        .and_then(|found| found.key);
                }
                standings.push(BudgetStanding { grant_id: grant.id, key, used });
            }
        }
        Ok(standings)
    }
}
