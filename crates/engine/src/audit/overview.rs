//! Counts for the overview. They are kept up as requests settle, so reading them never grows slow.

use std::{cmp::Reverse, collections::BTreeMap};

use chrono::{DurationRound, TimeDelta};
use twokey_core::{Overview, OverviewQuery, Period, Settlement, Slot, WAIT_LIMITS};

use crate::{Caller, Engine, Error, StoreError};

const TOP: usize = 6;

impl Engine {
    pub async fn overview(
        &self,
        caller: Caller,
        OverviewQuery { period }: OverviewQuery,
    ) -> Result<Overview, Error> {
        let visible = caller.person(&*self.governance().await?)?.visibility();
        let (slot, count) = match period {
            Period::Day => (TimeDelta::hours(1), 24),
            Period::Week => (TimeDelta::days(1), 7),
            Period::Month => (TimeDelta::days(1), 30),
        };
        let start = self.now().duration_trunc(slot).map_err(|_| StoreError::Corrupt("time"))?
            - slot * (count - 1);
        let tallies = self.0.store.reader().await?.tallies_since(&visible, start).await?;

        let empty =
            |index| Slot { start: start + slot * index, counts: vec![0; Settlement::ALL.len()] };
        let mut slots: Vec<_> = (0..count).map(empty).collect();
        let mut waits = vec![0_u64; WAIT_LIMITS.len() + 1];
        let mut agents = BTreeMap::<_, u64>::new();
        let mut denials = BTreeMap::<_, u64>::new();
        for tally in tallies {
            if let Some(slot) = slots.iter_mut().rfind(|slot| slot.start <= tally.hour)
                && let Some(count) = slot.counts.get_mut(tally.settlement as usize)
            {
                *count += tally.requests;
            }
            *agents.entry(tally.agent_id).or_default() += tally.requests;
            if matches!(tally.settlement, Settlement::Approved | Settlement::Rejected)
                && let Some(count) = waits.get_mut(tally.wait_range)
            {
                *count += tally.requests;
            }
            if matches!(tally.settlement, Settlement::Denied | Settlement::Rejected) {
                *denials.entry(tally.reason_code).or_default() += tally.requests;
            }
        }
        let governance = self.governance().await?;
        let mut busiest = Vec::new();
        for (id, requests) in top(agents) {
            busiest.push((id, governance.agent(id)?.code.clone(), requests));
        }
        let mut reader = self.0.store.reader().await?;
        let escalations = reader.count_events(&visible, "session.escalated", start).await?;
        let blocks = reader.count_events(&visible, "session.blocked", start).await?;
        // These are not counted by agent.
        let sees_all = caller.person(&governance)?.sees_all_agents();
        let reviews =
            if sees_all { reader.review_counts_since(start).await? } else { Default::default() };
        Ok(Overview {
            reviews,
            period,
            slots,
            waits,
            busiest,
            denials: top(denials),
            escalations,
            blocks,
        })
    }
}

fn top<K>(counts: BTreeMap<K, u64>) -> Vec<(K, u64)> {
    let mut counts: Vec<_> = counts.into_iter().collect();
    counts.sort_by_key(|(_, count)| Reverse(*count));
    counts.truncate(TOP);
    counts
}
