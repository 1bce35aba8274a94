use chrono::TimeDelta;
use twokey_core::{
    List, RequestFilter, Session, SessionDetail, SessionFilter, SessionOrder, SessionRef,
};
use twokey_inspect::mask_text;
use twokey_policy::Seq;

use super::{find, plot::plot};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        caller::Principal,
        masking::mask_reach,
        paging::read_cursor,
        session::{SessionName, SessionRecord},
    },
    requests::allowance,
};

const RANKED_FOR: TimeDelta = TimeDelta::days(7);
const MOST_RANKED: usize = 2000;
const PLOTTED_EVENTS: usize = 600;
const CALLS_ON_ITS_PAGE: usize = 100;

impl Engine {
    pub async fn get_session(&self, caller: Caller, named: SessionRef) -> Result<Session, Error> {
        let governance = self.governance().await?;
        let session =
            find(&mut self.0.store.reader().await?, caller.principal(&governance)?, &named).await?;
        self.view_session(&caller, session).await
    }

    pub async fn list_sessions(
        &self,
        caller: Caller,
        mut filter: SessionFilter,
    ) -> Result<List<Session>, Error> {
        let governance = self.governance().await?;
        let principal = caller.principal(&governance)?;
        if let Principal::Agent(_) = principal {
            filter.agent_id = Some(principal.subject(filter.agent_id)?);
        }
        let visible = principal.visibility();
        let limit = filter.limit.unwrap_or_default().get();
        let mut reader = self.0.store.reader().await?;
        let (mut records, next) = match filter.order.unwrap_or_default() {
            SessionOrder::Newest => {
                let before = read_cursor(filter.cursor)?.unwrap_or(Seq::MAX);
                let records =
                    reader.newest_sessions(&visible, filter.agent_id, before, limit + 1).await?;
                let next = records.get(limit - 1).map(|last| last.seq.to_string());
                (records, next)
            }
            SessionOrder::Riskiest => {
                let now = self.now();
                let skipped = read_cursor::<u16>(filter.cursor)?.map_or(0, usize::from);
                let mut records = reader
                    .riskiest_sessions(&visible, filter.agent_id, now - RANKED_FOR, MOST_RANKED)
                    .await?;
                // Scores are not negative, so their bits are in the same order.
                let score = |record: &SessionRecord| {
                    record.trajectory.risk(&self.settings().trajectory, now).score.to_bits()
                };
                records.sort_by_cached_key(|record| {
                    std::cmp::Reverse((!record.ended, score(record), record.active_at))
                });
                (records.into_iter().skip(skipped).collect(), Some((skipped + limit).to_string()))
            }
        };
        drop(reader);
        let next_cursor = if records.len() > limit { next } else { None };
        records.truncate(limit);
        Ok(List { items: self.view_sessions(&caller, records).await?, next_cursor })
    }

    pub async fn session_detail(
        &self,
        caller: Caller,
        named: SessionRef,
    ) -> Result<SessionDetail, Error> {
        let governance = self.governance().await?;
        let person = Principal::Person(caller.person(&governance)?);
        let session = find(&mut self.0.store.reader().await?, person, &named).await?;
        self.expire_overdue().await?;
        self.detail_of(&caller, session, Seq::MAX, CALLS_ON_ITS_PAGE).await
    }

    /// With the last of its calls before the event `before`.
    pub(crate) async fn detail_of(
        &self,
        viewer: &Caller,
        session: SessionRecord,
        before: Seq,
        calls: usize,
    ) -> Result<SessionDetail, Error> {
        let governance = self.governance().await?;
        let person = viewer.person(&governance)?;
        let agent = person.agent(session.agent_id)?;
        let mut reader = self.0.store.reader().await?;
        let filter = RequestFilter { session_id: Some(session.id), ..Default::default() };
        let calls = reader.requests_matching(&person.visibility(), &filter, before, calls).await?;
        let counts = reader.count_requests_in(session.id, before).await?;
        let events = reader.events_of_session(session.id, PLOTTED_EVENTS).await?;
        drop(reader);
        // Read after the events, so that it knows everyone whom they name.
        let latest = self.governance().await?;
        Ok(SessionDetail {
            may_restrain: Principal::Person(person).require_may_restrain(agent).is_ok(),
            may_reset: person.may_operate(agent.id),
            plot: plot(&session, events, &self.settings().trajectory, &latest, self.now()),
            session: self.view_session(viewer, session).await?,
            calls: self.rows(&calls).await?,
            call_count: counts.all,
            denied_count: counts.denied,
        })
    }

    pub(crate) async fn view_session(
        &self,
        caller: &Caller,
        record: SessionRecord,
    ) -> Result<Session, Error> {
        Ok(self
            .view_sessions(caller, vec![record])
            .await?
            .pop()
            .ok_or(StoreError::Corrupt("session"))?)
    }

    async fn view_sessions(
        &self,
        caller: &Caller,
        records: Vec<SessionRecord>,
    ) -> Result<Vec<Session>, Error> {
        let governance = self.governance().await?;
        let now = self.now();
        let mut reader = self.0.store.reader().await?;
        let mut names = reader
            .parts::<SessionName>(&Vec::from_iter(records.iter().map(|record| record.seq)))
            .await?;
        let mut sessions = Vec::new();
        for record in records {
            let allowances = allowance::live(&mut reader, record.id, &governance, now).await?;
            let mut allowances =
                allowance::seen_by(&mut reader, caller.principal(&governance)?, allowances).await?;
            let mut name = names.remove(&record.seq).map(|name| name.0);
            if !caller.is_agent() {
                name = name.and_then(|name| mask_text(&name, &[]).text.try_into().ok());
                for stored in &mut allowances {
                    mask_reach(&mut stored.allowance.reach)?;
                }
            }
            sessions.push(Session {
                id: record.id,
                session: name,
                agent_id: record.agent_id,
                agent_code: governance.agent(record.agent_id)?.code.clone(),
                risk: record.trajectory.risk(&self.settings().trajectory, now),
                allowances: allowances.into_iter().map(|stored| stored.allowance).collect(),
                ended: record.ended,
                started_at: record.started_at,
                active_at: record.active_at,
                counts: record.counts,
                url: format!("{}/sessions/{}", self.settings().origin(), record.id),
            });
        }
        Ok(sessions)
    }
}
