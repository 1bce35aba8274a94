//! The queue and its cards, as one person sees them.

use std::{collections::HashSet, sync::Arc};

use futures_util::{Stream, stream};
use tokio::sync::Mutex;
use twokey_core::{
    AgentStatus, Card, Empty, Listing, MOST_ROWS, NextStep, Queue, QueueCounts, QueueQuery,
    QueueRow, QueueView, RequestFilter, RequestRef, State, User, Viewer,
};
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error,
    governance::Governance,
    request::{self, Evidence, Grounds, Record},
    store::Part,
};

/// The requests that wait for people, as of one place in the log. All open consoles share it.
#[derive(Default)]
pub struct QueueCache(Mutex<(Seq, Arc<Vec<Record>>)>);

impl Engine {
    pub async fn viewer(&self, caller: Caller, _: Empty) -> Result<Viewer, Error> {
        let governance = self.governance().await?;
        let user = caller.person(&governance)?.user;
        let queued = self.queued().await?;
        let count = |test: &dyn Fn(&Record) -> bool| {
            queued.iter().filter(|record| test(record)).count().try_into().unwrap_or(u32::MAX)
        };
        let count_in = |view| count(&|record| belongs(view, record, user, &governance));
        let counts = QueueCounts {
            pending: count(&|record| record.approval.state() == State::PendingApproval),
            needs_me: count_in(QueueView::NeedsMe),
            second_approval: count_in(QueueView::SecondApproval),
            all: count_in(QueueView::All),
            manual: count_in(QueueView::Manual),
        };
        Ok(Viewer { user: user.clone(), counts, now: self.now(), origin: self.settings().origin() })
    }

    pub async fn queue(&self, caller: Caller, query: QueueQuery) -> Result<Queue, Error> {
        let governance = self.governance().await?;
        let viewer = caller.person(&governance)?.user;
        let (view, limit) = (query.view, usize::from(query.limit).min(MOST_ROWS));
        let queued = self.queued().await?;
        let mut reader = self.0.store.reader().await?;
        let mut records = if view == QueueView::History {
            reader.requests_matching(&RequestFilter::default(), Seq::MAX, limit + 1).await?
        } else {
            let mut found: Vec<_> =
                queued.iter().filter(|record| belongs(view, record, viewer, &governance)).collect();
            found.sort_by_key(|record| (record.approval.expires_at(), record.seq()));
            found.into_iter().take(limit + 1).cloned().collect()
        };
        let has_more = records.len() > limit;
        records.truncate(limit);

        let in_view: HashSet<_> = records.iter().map(|record| record.id).collect();
        let left: Vec<_> = query.shown.iter().copied().filter(|id| !in_view.contains(id)).collect();
        records.extend(reader.requests(&left).await?);
        let mut listings =
            reader.parts::<Listing>(&records.iter().map(Record::seq).collect::<Vec<_>>()).await?;
        drop(reader);

        // Read again, so that it knows every agent and person that the requests name.
        let governance = self.governance().await?;
        let mut rows = Vec::new();
        for record in &records {
            if let Some(listing) = listings.remove(&record.seq()) {
                rows.push(row(record, listing, in_view.contains(&record.id), &governance)?);
            }
        }
        Ok(Queue { view, rows, has_more, next_step: next_step(&governance) })
    }

    async fn queued(&self) -> Result<Arc<Vec<Record>>, Error> {
        self.expire_overdue().await?;
        let mut cached = self.0.queue.0.lock().await;
        let mut reader = self.0.store.reader().await?;
        let head = reader.head().await?.seq;
        if cached.0 != head {
            *cached = (head, Arc::new(reader.queued_requests().await?));
        }
        Ok(cached.1.clone())
    }

    pub async fn card(&self, caller: Caller, RequestRef { id }: RequestRef) -> Result<Card, Error> {
        let governance = self.governance().await?;
        let viewer = caller.person(&governance)?.user;
        let record = self.current(caller, id).await?;
        let contents =
            self.0.store.reader().await?.contents(id, &[Grounds::NAME, Evidence::NAME]).await?;
        let approval = &record.approval;
        let refusal = approval.may_approve(viewer.id, governance.operators()).err();
        Ok(Card {
            steps: contents.required::<Grounds>()?.decision.steps,
            evidence: contents.latest::<Evidence>()?.unwrap_or_default().0,
            shortfall: request::shortfall(&record, &governance),
            cannot_approve: refusal
                .filter(|_| approval.state() == State::PendingApproval)
                .map(|refusal| request::vote_refusal(refusal, &record).message),
            extend_until: approval
                .latest_deadline()
                .filter(|latest| *latest > approval.expires_at()),
            request: self.view(record).await?,
        })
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

fn belongs(view: QueueView, record: &Record, viewer: &User, governance: &Governance) -> bool {
    let (approval, operators) = (&record.approval, governance.operators());
    let is_pending = approval.state() == State::PendingApproval;
    match view {
        QueueView::NeedsMe => is_pending && approval.may_approve(viewer.id, operators).is_ok(),
        QueueView::SecondApproval => is_pending && approval.approvals(operators) > 0,
        QueueView::All => record.waits_for_a_person(),
        QueueView::Manual => !is_pending && record.waits_for_a_person(),
        QueueView::History => true,
    }
}

fn row(
    record: &Record,
    listing: Listing,
    in_view: bool,
    governance: &Governance,
) -> Result<QueueRow, Error> {
    let approval = &record.approval;
    let name_of = |user: Option<_>| user.map(|id| governance.username(id)).transpose();
    Ok(QueueRow {
        id: record.id,
        in_view,
        listing,
        agent_code: governance.agent(record.agent_id)?.code.clone(),
        tool: record.scope.tool.clone(),
        environment: record.scope.environment,
        risk: approval.terms().map(|terms| terms.risk),
        state: approval.state(),
        reason_code: approval.reason_code(),
        created_at: record.created_at,
        expires_at: approval.expires_at(),
        approvals: approval.approvals(governance.operators()),
        approvals_required: approval.quorum().approvals(),
        last_voter: name_of(approval.ballots().last().map(|ballot| ballot.user_id))?,
        claimed_by: name_of(approval.claimed_by())?,
    })
}

fn next_step(governance: &Governance) -> NextStep {
    let agents = || governance.agents().filter(|agent| agent.status != AgentStatus::Retired);
    let ready = agents().filter(|agent| agent.status == AgentStatus::Active).find_map(|agent| {
        governance.keys_of(agent.id).find(|stored| stored.key.revoked_at.is_none())?;
        let live = governance.grants_of(agent.id).filter(|grant| grant.is_live());
        // The one that best shows the loop: a single approval.
        let grant =
            live.max_by_key(|grant| (grant.requires_approval, !grant.risk.needs_dual_control()))?;
        Some(NextStep::SendRequest { id: agent.id, code: agent.code.clone(), grant: grant.clone() })
    });
    ready
        .or_else(|| {
            agents()
                .last()
                .map(|agent| NextStep::FinishAgent { id: agent.id, code: agent.code.clone() })
        })
        .unwrap_or(NextStep::AddAgent)
}
