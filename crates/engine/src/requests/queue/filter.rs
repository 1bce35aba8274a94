//! The queue's search and filters.

use std::{collections::HashSet, sync::Arc};

use twokey_core::{AgentId, QueueFilter, Time};
use twokey_policy::Seq;

use crate::{
    Engine, Error,
    model::{caller::Person, governance::Governance, request::RequestRecord},
    store::TextSearch,
};

/// History goes back through no more events than this, and reads no more requests than that.
const SEARCHED_EVENTS: Seq = 300_000;
const MOST_EXAMINED: usize = 10_000;
const AT_A_TIME: usize = 500;

pub struct RowFilter<'a> {
    wanted: &'a QueueFilter,
    agent: Option<AgentId>,
    search: TextSearch<'a>,
}

pub struct History {
    pub records: Vec<RequestRecord>,
    pub searched_back_to: Option<Time>,
}

impl<'a> RowFilter<'a> {
    pub fn new(wanted: &'a QueueFilter, governance: &Governance) -> Self {
        let text = wanted.search.as_deref().unwrap_or_default().trim();
        let folded = text.to_lowercase();
        let named = governance.agents().filter(|agent| {
            !text.is_empty() && agent.code.as_str().to_lowercase().contains(&folded)
        });
        // A code that no agent has matches nothing.
        let id_of =
            |code| governance.agent_coded(code).map_or(uuid::Uuid::nil().into(), |agent| agent.id);
        Self {
            wanted,
            agent: wanted.agent.as_ref().map(id_of),
            search: TextSearch { text, agents: named.map(|agent| agent.id).collect() },
        }
    }

    /// Its search aside.
    fn admits(&self, record: &RequestRecord) -> bool {
        let risk = record.approval.terms().map(|terms| terms.risk);
        self.agent.is_none_or(|agent| agent == record.agent_id)
            && self.wanted.environment.is_none_or(|wanted| wanted == record.scope.environment)
            && self.wanted.risk.is_none_or(|wanted| Some(wanted) == risk)
    }
}

impl Engine {
    pub(super) async fn passing<'a>(
        &self,
        waiting: &'a [Arc<RequestRecord>],
        filter: &RowFilter<'_>,
    ) -> Result<Vec<&'a Arc<RequestRecord>>, Error> {
        let mut passing = Vec::from_iter(waiting.iter().filter(|record| filter.admits(record)));
        if !passing.is_empty() && !filter.search.text.is_empty() {
            let found = self.0.store.reader().await?.queued_requests_found(&filter.search).await?;
            let found: HashSet<_> = found.into_iter().collect();
            passing.retain(|record| found.contains(&record.id));
        }
        Ok(passing)
    }

    /// Up to `limit` requests, newest first.
    pub(super) async fn history(
        &self,
        person: Person<'_>,
        filter: &RowFilter<'_>,
        limit: usize,
    ) -> Result<History, Error> {
        let mut before = self.0.store.reader().await?.head().await?.seq + 1;
        let mut floor = 0;
        if !filter.search.text.is_empty() {
            floor = (before - SEARCHED_EVENTS).max(0);
        }
        let is_sifted = filter.wanted.environment.is_some() || filter.wanted.risk.is_some();
        let page = if is_sifted { AT_A_TIME } else { limit };
        let visible = person.visibility();
        let mut reader = self.0.store.reader().await?;
        let mut records = Vec::new();
        for round in 1.. {
            let found = reader
                .requests_found(&visible, filter.agent, &filter.search, floor..before, page)
                .await?;
            let is_last = found.len() < page;
            before = found.last().map_or(floor, RequestRecord::seq);
            records.extend(found.into_iter().filter(|record| filter.admits(record)));
            if records.len() >= limit {
                records.truncate(limit);
                return Ok(History { records, searched_back_to: None });
            }
            if is_last {
                break;
            }
            if round * page >= MOST_EXAMINED {
                floor = before;
                break;
            }
        }
        let searched_back_to = reader.events(&[floor]).await?.pop().map(|logged| logged.event.at);
        Ok(History { records, searched_back_to })
    }
}
