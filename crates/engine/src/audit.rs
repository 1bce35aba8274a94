//! Browsing the log.

mod archive;
mod describe;
mod download;
pub(crate) mod erasure;
pub(crate) mod log;
pub(crate) mod overview;
mod replay;

use std::collections::HashMap;

use twokey_core::{AuditEntry, AuditFilter, Exception, List, Listing, SessionId};
use twokey_inspect::mask_headline;
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error,
    model::{digest, exception::exception, governance::Governance, paging::read_cursor},
    store::{Criterion, EventQuery, Logged, Reader, Term, WINDOW},
};

pub use archive::Archived;
pub(crate) use describe::describe;
pub use download::{Format, Rows};

/// How many events back one page searches the text of requests.
const SEARCHED_AT_A_TIME: Seq = 60_000;

struct EntryPage {
    entries: Vec<AuditEntry>,
    /// The event number below which the next page starts.
    next: Option<Seq>,
}

struct Search {
    query: EventQuery,
    /// Set if the query covers only the newest part of the log: the event number below which to go on.
    unsearched_below: Option<Seq>,
}

impl Engine {
    pub async fn list_events(
        &self,
        caller: Caller,
        filter: AuditFilter,
    ) -> Result<List<AuditEntry>, Error> {
        if filter.after.is_some() {
            return self.list_events_onward(caller, filter).await;
        }
        let search = self.plan_search(&caller, &filter, SEARCHED_AT_A_TIME).await?;
        let page =
            self.entries(&caller, &search.query, filter.limit.unwrap_or_default().get()).await?;
        let next = page.next.or(search.unsearched_below);
        Ok(List { items: page.entries, next_cursor: next.map(|seq| seq.to_string()) })
    }

    /// Searches the next window of the log whole, so that nothing in it can be passed over.
    async fn list_events_onward(
        &self,
        caller: Caller,
        filter: AuditFilter,
    ) -> Result<List<AuditEntry>, Error> {
        let visible = caller.person(&*self.governance().await?)?.visibility();
        let limit = filter.limit.unwrap_or_default().get();
        let head = self.0.store.reader().await?.head().await?.seq;
        let after = filter.after.max(read_cursor(filter.cursor.clone())?);
        let last = position(after).saturating_add(WINDOW as Seq).min(head);
        let window = AuditFilter { after, cursor: Some((last + 1).to_string()), ..filter };
        let search = self.plan_search(&caller, &window, SEARCHED_AT_A_TIME).await?;
        let mut reader = self.0.store.reader().await?;
        let (mut numbers, _) = reader.find_events(&visible, &search.query, 2 * WINDOW).await?;
        numbers.reverse();
        numbers.dedup();
        let read_to = if numbers.len() > limit {
            numbers.get(limit - 1).copied().unwrap_or(last)
        } else {
            last
        };
        numbers.truncate(limit);
        let events = reader.events(&numbers).await?;
        drop(reader);
        let items = self.entries_of(events.into_iter().rev().collect()).await?;
        Ok(List { items, next_cursor: (read_to < head).then(|| read_to.to_string()) })
    }

    async fn entries(
        &self,
        caller: &Caller,
        event_query: &EventQuery,
        limit: usize,
    ) -> Result<EntryPage, Error> {
        let visible = caller.person(&*self.governance().await?)?.visibility();
        let mut reader = self.0.store.reader().await?;
        let (numbers, next) = reader.find_events(&visible, event_query, limit).await?;
        let events = reader.events(&numbers).await?;
        drop(reader);
        Ok(EntryPage { entries: self.entries_of(events).await?, next })
    }

    async fn entries_of(&self, events: Vec<Logged>) -> Result<Vec<AuditEntry>, Error> {
        let governance = self.governance().await?;
        let mut ids: Vec<_> =
            events.iter().filter_map(|logged| logged.event.request_id()).collect();
        ids.sort();
        ids.dedup();
        let mut reader = self.0.store.reader().await?;
        let records: HashMap<_, _> =
            reader.requests(&ids).await?.into_iter().map(|record| (record.id, record)).collect();
        let listings = reader
            .parts::<Listing>(&Vec::from_iter(records.values().map(|record| record.seq())))
            .await?;
        let entry = |Logged { event, json }| {
            let record = event.request_id().and_then(|id| records.get(&id));
            let is_unreported = record.is_some_and(|record| record.unreported == Some(event.seq));
            AuditEntry {
                seq: event.seq,
                at: event.at,
                kind: json
                    .get("kind")
                    .and_then(|kind| kind.as_str())
                    .unwrap_or_default()
                    .to_owned(),
                actor: event.actor.name(&governance),
                description: describe(&event, &governance),
                exception: exception(&event.event_kind)
                    .or(is_unreported.then_some(Exception::UnknownOutcome)),
                agent_id: event.agent_id,
                agent_code: event
                    .agent_id
                    .and_then(|id| governance.agent(id).ok())
                    .map(|agent| agent.code.clone()),
                request_id: event.request_id(),
                session_id: event.session.map(|session| session.id),
                tool: event.tool().cloned(),
                state: event.request.as_ref().map(|request| request.state),
                summary: record
                    .and_then(|record| listings.get(&record.seq()))
                    .map(|listing| mask_headline(&listing.headline)),
                event: json,
            }
        };
        Ok(events.into_iter().map(entry).collect())
    }

    /// A search for text looks at no more than `reach` events.
    async fn plan_search(
        &self,
        caller: &Caller,
        filter: &AuditFilter,
        reach: Seq,
    ) -> Result<Search, Error> {
        let governance = self.governance().await?;
        caller.person(&governance)?;
        filter.check_period()?;
        let mut reader = self.0.store.reader().await?;
        let end = reader.head().await?.seq + 1;
        let mut first = position(filter.after).min(end) + 1;
        let mut before = read_cursor::<Seq>(filter.cursor.clone())?.unwrap_or(end).clamp(0, end);
        if let Some(from) = filter.from {
            first = first.max(reader.first_event_since(from).await?.unwrap_or(end));
        }
        if let Some(until) = filter.until {
            before = before.min(reader.end_of_events_before(until).await?);
        }
        let mut shared = criteria(filter, &governance, &mut reader).await?;
        let mut unsearched_below = None;
        if let Some(text) = &filter.search {
            let (criterion, floor) =
                reader.has_text(text, (before - reach).max(first)..before).await?;
            shared.push(criterion);
            if floor > first {
                unsearched_below = Some(floor);
                first = floor;
            }
        }
        let by_exception = match (filter.exception, filter.exceptions) {
            (Some(Exception::UnknownOutcome), _) => vec![vec![Criterion::is_unreported()]],
            (Some(Exception::AccessChange), _) => vec![vec![Criterion::changes_access()]],
            (Some(exception), _) => {
                vec![vec![Criterion::is_excepted(), Criterion::is_excepted_as(exception.as_str())]]
            }
            (None, Some(true)) => {
                vec![
                    vec![Criterion::is_excepted()],
                    vec![Criterion::is_unreported()],
                    vec![Criterion::changes_access()],
                ]
            }
            (None, _) => vec![Vec::new()],
        };
        let by_person: Vec<Vec<Criterion>> = match &filter.person {
            Some(name) => {
                let id = Vec::from_iter(
                    governance.account_named(name).map(|account| account.user.id.to_string()),
                );
                ["user_id", "subject_id"]
                    .map(|column| vec![Criterion::one_of(column, id.clone())])
                    .into()
            }
            None => vec![Vec::new()],
        };
        let mut alternatives = Vec::new();
        for exception in &by_exception {
            for person in &by_person {
                alternatives.push([&exception[..], &person[..], &shared[..]].concat());
            }
        }
        Ok(Search { query: EventQuery { alternatives, first, before }, unsearched_below })
    }
}

fn position(after: Option<u64>) -> Seq {
    after.unwrap_or(0).try_into().unwrap_or(Seq::MAX)
}

async fn criteria(
    filter: &AuditFilter,
    governance: &Governance,
    reader: &mut Reader,
) -> Result<Vec<Criterion>, Error> {
    let is = |column, value: &dyn ToString| Criterion::one_of(column, vec![value.to_string()]);
    let has = |term, value: &dyn ToString| Criterion::has(term, vec![value.to_string()]);
    let mut criteria: Vec<_> = [
        filter.from.map(Criterion::is_since),
        filter.until.map(Criterion::is_before),
        filter.agent_id.map(|id| has(Term::Agent, &id)),
        filter.tool.as_ref().map(Criterion::has_tool),
        filter.state.map(|state| has(Term::State, &state)),
        filter.request_id.map(|id| is("request_id", &id)),
        filter.kind.as_ref().map(|kind| match kind.as_str() {
            "request" => Criterion::is_about_a_request(),
            word if word.contains('.') => has(Term::Kind, kind),
            _ => is("family", kind),
        }),
    ]
    .into_iter()
    .flatten()
    .collect();
    if let Some(name) = &filter.session {
        let digests: Vec<_> =
            governance.agents().map(|agent| digest::of_label(agent.id, name)).collect();
        let mut ids = reader.ids_of_sessions_named(&digests).await?;
        // A harness may name its sessions with UUIDs too.
        if ids.is_empty()
            && let Ok(id) = name.parse::<SessionId>()
        {
            ids.push(id.to_string());
        }
        criteria.push(Criterion::has(Term::Session, ids));
    }
    if let Some(id) = &filter.correlation_id {
        criteria.push(reader.has_correlation_id(id).await?);
    }

    Ok(criteria)
}
