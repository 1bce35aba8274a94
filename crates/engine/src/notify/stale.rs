//! Leaving out of a message what is no longer true by the time that it is sent.

use std::collections::HashSet;

use twokey_core::{ChannelKind, State, Topic};

use crate::{
    Engine, StoreError,
    model::{
        delivery::{Outgoing, Payload, topic_of},
        event::EventKind,
    },
};

impl Engine {
    /// Each request stays once at most, and none is said to wait if it has been decided.
    /// `None` if nothing is left to say.
    pub(super) async fn without_stale(
        &self,
        kind: ChannelKind,
        mut outgoing: Outgoing,
    ) -> Result<Option<Outgoing>, StoreError> {
        let numbers = match &mut outgoing.load {
            // A program follows the events, and may count on each one that comes by itself.
            Payload::Events(_)
                if kind == ChannelKind::Webhook && outgoing.delivery.about != super::DIGEST =>
            {
                return Ok(Some(outgoing));
            }
            Payload::Events(numbers) => numbers,
            Payload::Log { .. } | Payload::Checkpoint(_) | Payload::Test => {
                return Ok(Some(outgoing));
            }
        };
        let mut reader = self.0.store.reader().await?;
        let newest_first = reader.events(numbers).await?;
        let records = reader
            .requests(&Vec::from_iter(
                newest_first.iter().filter_map(|logged| logged.event.request_id()),
            ))
            .await?;
        let pending: HashSet<_> = records
            .iter()
            .filter(|record| {
                record.approval.state() == State::PendingApproval
                    && !record.approval.is_overdue(self.now())
            })
            .map(|record| record.id)
            .collect();
        let proposals = reader.pending_proposals().await?;
        let mut mentioned = HashSet::new();
        numbers.clear();
        for logged in &newest_first {
            let event = &logged.event;
            if let EventKind::ProposalCreated { proposal_id, .. } = event.event_kind
                && proposals.iter().all(|pending| pending.id != proposal_id)
            {
                continue;
            }
            if let Some(request) = &event.request {
                let says_it_waits = topic_of(event) != Some(Topic::Decided);
                if says_it_waits != pending.contains(&request.id) || mentioned.contains(&request.id)
                {
                    continue;
                }
                mentioned.insert(request.id);
            }
            numbers.push(event.seq);
        }
        numbers.reverse();
        outgoing.delivery.notices = numbers.len().try_into().unwrap_or(u32::MAX);
        Ok((outgoing.delivery.notices > 0).then_some(outgoing))
    }
}
