//! The queue, as one person sees it.

mod cache;
mod card;
mod filter;
mod interruptions;
mod precedents;
mod preview;
mod suggestion;

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use futures_util::{Stream, stream};
use twokey_core::{
    Agent, AgentStatus, BatchRow, Empty, Interface, Listing, MOST_ROWS, NextStep, Queue,
    QueueCounts, QueueQuery, QueueRow, QueueView, RequestFilter, Revision, Role, State, Time, User,
    Viewer, shorten,
};
use twokey_inspect::{mask_headline, mask_text};
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error, Settings,
    model::{
        batch::BatchRecord,
        caller::{Person, Principal},
        governance::Governance,
        request::RequestRecord,
        visibility::Visibility,
    },
};

pub use cache::QueueCache;
use filter::{History, RowFilter};

impl Engine {
    pub async fn viewer(&self, caller: Caller, _: Empty) -> Result<Viewer, Error> {
        let waiting = self.waiting().await?;
        let governance = self.last_governance();
        let person = caller.person(&governance)?;
        let user = person.user;
        let queued = queued_for(user, waiting.iter(), &governance)?;
        let proposals = self.proposal_rows(person).await?;
        let sole_admin = governance.users().find(|user| governance.has_been_admin(user.id));
        let trusted_admin =
            if governance.has_had_two_admins() || !user.is_staff() { None } else { sole_admin };
        let count = |test: &dyn Fn(&RequestRecord) -> bool| {
            queued.iter().filter(|record| test(record)).count().try_into().unwrap_or(u32::MAX)
        };
        let count_in =
            |view| count(&|record| belongs(view, record, user, &governance, self.settings()));
        let counts = QueueCounts {
            pending: count(&|record| {
                record.approval.state() == State::PendingApproval
                    && record.approval.sole_decider().is_none_or(|owner| *owner == user.username)
            }),
            needs_me: count_in(QueueView::NeedsMe),
            second_approval: count_in(QueueView::SecondApproval),
            all: count_in(QueueView::All),
            manual: count_in(QueueView::Manual),
        };
        let asking = queued.iter().filter_map(|record| governance.agent(record.agent_id).ok());
        let agents = BTreeSet::from_iter(person.agents().chain(asking).map(|agent| &agent.code));
        let erasure = self.0.store.reader().await?.last_event_of_kind("request.erased").await?;
        let mut troubles = self.0.failing.sentences(user.has(Role::Admin));
        if user.has(Role::Admin) {
            let given_up = governance.channels().filter(|stored| stored.gave_up.is_some());
            troubles.extend(given_up.map(|stored| {
                format!(
                    "Twokey has given up on the channel “{}”, and switched it off. See Settings.",
                    stored.channel.name
                )
            }));
        }
        // An admin could accept for every personal agent too, but that is its owner's concern.
        for agent in person.agents().filter(|agent| {
            agent.is_managed_by(user) && (!agent.personal || agent.owner_id == user.id)
        }) {
            if agent.status == AgentStatus::Active
                && governance.tools_of(agent.id).any(|tool| tool.change.is_some())
            {
                troubles.push(format!("An MCP tool of {} has changed. Its calls ask until that is accepted on the agent's page.", agent.code));
            }
        }
        Ok(Viewer {
            agents: agents.into_iter().cloned().collect(),
            revision: Revision {
                policy: governance.version(),
                erasure: erasure.map_or(0, |event| event.seq),
            },
            ways: self.settings().sign_in_methods(),
            groups: governance
                .groups()
                .filter(|_| user.is_staff())
                .map(|group| group.name.clone())
                .collect(),
            decides: user.has(Role::Operator)
                || user.has(Role::Member)
                || person.agents().any(|agent| agent.is_personal_to(user.id)),
            troubles,
            has_reviewer: self.settings().reviewer.url.is_some(),
            proposals,
            trusted_admin: trusted_admin.map(|admin| admin.username.clone()),
            user: user.clone(),
            counts,
            now: self.now(),
            origin: self.settings().origin(),
        })
    }

    pub async fn queue(&self, caller: Caller, query: QueueQuery) -> Result<Queue, Error> {
        let waiting = self.waiting().await?;
        let governance = self.last_governance();
        let person = caller.person(&governance)?;
        let view = query.view;
        let limit = usize::from(query.limit).min(MOST_ROWS);
        let filter = RowFilter::new(&query.filter, &governance);
        let History { mut records, searched_back_to } = if view == QueueView::History {
            self.history(person, &filter, limit + 1).await?
        } else {
            let passing = self.passing(&waiting, &filter).await?;
            let mut queued = queued_for(person.user, passing.into_iter(), &governance)?;
            queued
                .retain(|record| belongs(view, record, person.user, &governance, self.settings()));
            History {
                records: queued.into_iter().take(limit + 1).cloned().collect(),
                searched_back_to: None,
            }
        };
        let has_more = records.len() > limit;
        records.truncate(limit);
        let mut reader = self.0.store.reader().await?;

        let in_view: HashSet<_> = records.iter().map(|record| record.id).collect();
        let left: Vec<_> = query.shown.iter().copied().filter(|id| !in_view.contains(id)).collect();
        let left = reader.requests(&left).await?;
        records
            .extend(left.into_iter().filter(|record| record.is_seen_by(Principal::Person(person))));
        let has_had_requests = !records.is_empty()
            || !reader
                .requests_matching(&person.visibility(), &RequestFilter::default(), Seq::MAX, 1)
                .await?
                .is_empty();
        drop(reader);
        let next_step = if has_had_requests {
            NextStep::Wait
        } else {
            next_step(person, &governance, self.now())
        };
        let mut rows = self.rows(&records).await?;
        for (row, record) in rows.iter_mut().zip(&records) {
            row.in_view = in_view.contains(&row.id);
            if let Some(id) = record.batch_id
                && record.approval.awaits_batch()
                && view != QueueView::History
            {
                row.batch = self.0.store.reader().await?.batch(id).await?.map(batch_row);
            }
        }
        Ok(Queue { view, rows, has_more, searched_back_to, next_step })
    }

    /// The requests that this person can decide now.
    pub(crate) fn needing<'a>(
        &self,
        user: &User,
        waiting: &'a [Arc<RequestRecord>],
        governance: &Governance,
    ) -> Result<Vec<&'a RequestRecord>, Error> {
        let mut queued = queued_for(user, waiting.iter(), governance)?;
        queued.retain(|record| {
            belongs(QueueView::NeedsMe, record, user, governance, self.settings())
        });
        Ok(queued)
    }

    pub(crate) async fn rows(&self, records: &[RequestRecord]) -> Result<Vec<QueueRow>, Error> {
        let events: Vec<_> = records.iter().map(RequestRecord::call_seq).collect();
        let mut listings = self.0.store.reader().await?.parts::<Listing>(&events).await?;
        // Read after the requests, so that it knows every agent and person that they name.
        let governance = self.governance().await?;
        let erased = || Listing {
            request_hash: String::new(),
            headline: "Content erased".into(),
            facts: None,
            lacks_summary: true,
            mutation_verb: None,
            egress_target: None,
            has_untrusted: false,
        };
        let mut rows = Vec::new();
        for record in records {
            let listing = listings.remove(&record.call_seq()).unwrap_or_else(erased);
            rows.push(row(record, listing, &governance)?);
        }
        Ok(rows)
    }

    /// The number of the log's last event: now, and whenever it has grown. Ends at shutdown.
    pub async fn follow_log(
        &self,
        caller: Caller,
    ) -> Result<impl Stream<Item = Seq> + use<>, Error> {
        caller.person(&*self.governance().await?)?;
        let mut head = self.0.feed.follow_log();
        head.mark_changed();
        Ok(stream::unfold((head, self.0.feed.clone()), |(mut head, feed)| async move {
            tokio::select! {
                biased;
                () = feed.stopped() => return None,
                changed = head.changed() => changed.ok()?,
            }
            let seq = *head.borrow_and_update();
            Some((seq, (head, feed)))
        }))
    }
}

/// What this person sees of `waiting`. Of the calls that wait for one batch to be confirmed, the
/// first stands for all.
fn queued_for<'a>(
    user: &User,
    waiting: impl Iterator<Item = &'a Arc<RequestRecord>>,
    governance: &Governance,
) -> Result<Vec<&'a RequestRecord>, Error> {
    let visible = Visibility::of(user);
    let mut batches = HashSet::new();
    let mut listed = Vec::new();
    for record in waiting {
        if visible.sees_request(governance.agent(record.agent_id)?, &record.asked)
            && (!record.approval.awaits_batch() || batches.insert(record.batch_id))
        {
            listed.push(&**record);
        }
    }
    Ok(listed)
}

fn belongs(
    view: QueueView,
    record: &RequestRecord,
    viewer: &User,
    governance: &Governance,
    settings: &Settings,
) -> bool {
    let approval = &record.approval;
    let voters = governance.voters();
    let is_pending = approval.state() == State::PendingApproval;
    match view {
        QueueView::NeedsMe if approval.awaits_batch() => approval.may_confirm(viewer.id, voters),
        QueueView::SecondApproval if approval.awaits_batch() => false,
        QueueView::NeedsMe => {
            is_pending
                && approval.may_approve(viewer.id, voters).is_ok()
                && (!record.needs_touch(settings)
                    || record.can_be_touched_by(viewer.id, governance))
        }
        QueueView::SecondApproval => is_pending && approval.approvals(voters) > 0,
        QueueView::All => record.waits_for_a_person(),
        QueueView::Manual => !is_pending && record.waits_for_a_person(),
        QueueView::History => true,
    }
}

fn row(
    record: &RequestRecord,
    listing: Listing,
    governance: &Governance,
) -> Result<QueueRow, Error> {
    let approval = &record.approval;
    let name_of = |user: Option<_>| user.map(|id| governance.username(id)).transpose();
    Ok(QueueRow {
        id: record.id,
        in_view: true,
        over_budget: record.scope.over_budget,
        escalated: approval.is_escalated(),
        batch: None,
        // Release 0.1.0 stored these without masks.
        listing: Listing {
            headline: mask_headline(&listing.headline),
            egress_target: listing.egress_target.map(|target| mask_text(&target, &[]).text),
            ..listing
        },
        agent_code: governance.agent(record.agent_id)?.code.clone(),
        tool: record.scope.tool.clone(),
        environment: record.scope.environment,
        risk: approval.terms().map(|terms| terms.risk),
        state: approval.state(),
        reason_code: approval.reason_code(),
        created_at: record.created_at,
        expires_at: approval.expires_at(),
        approvals: approval.approvals(governance.voters()),
        approvals_required: approval.approvals_required(governance.voters()),
        last_voter: name_of(record.last_voter())?,
        claimed_by: name_of(approval.claimed_by())?,
    })
}

fn batch_row(batch: BatchRecord) -> BatchRow {
    let tools: BTreeSet<_> = batch.tools.iter().map(ToString::to_string).collect();
    BatchRow {
        id: batch.id,
        calls: batch.tools.len().try_into().unwrap_or(u32::MAX),
        tools: shorten(&Vec::from_iter(tools).join(", "), 200),
        score: batch.risk.score,
    }
}

fn next_step(viewer: Person<'_>, governance: &Governance, now: Time) -> NextStep {
    let has_key =
        |agent: &Agent| governance.keys_of(agent.id).any(|stored| stored.key.is_live(now));
    let mut own = viewer.agents().filter(|agent| agent.is_personal_to(viewer.user.id));
    if own.any(|agent| agent.status == AgentStatus::Active && has_key(agent)) {
        return NextStep::RunCommand;
    }
    let shared =
        || viewer.agents().filter(|agent| !agent.personal && agent.status != AgentStatus::Retired);
    let agents = || shared().filter(|agent| agent.is_managed_by(viewer.user));
    for agent in agents().filter(|agent| agent.status == AgentStatus::Active) {
        if !has_key(agent) {
            continue;
        }
        let live = governance.live_grants_of(agent.id, now);
        // The one that best shows the loop: a single approval.
        let grant = live.max_by_key(|grant| {
            (
                grant.when.is_none(),
                grant.interface == Interface::Api,
                grant.requires_approval,
                !grant.risk.needs_dual_control(),
            )
        });
        if let Some(grant) = grant {
            return NextStep::SendRequest {
                id: agent.id,
                code: agent.code.clone(),
                grant: Box::new(grant.clone()),
            };
        }
    }
    match agents().last() {
        Some(agent) => NextStep::FinishAgent { id: agent.id, code: agent.code.clone() },
        None if shared().next().is_some() => NextStep::Wait,
        None => NextStep::AddAgent,
    }
}
