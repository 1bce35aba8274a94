//! A request's past, step by step, with each decision made again from its recorded facts.
//! It only reads: not even an expiry is committed here.

use std::collections::BTreeSet;

use twokey_core::{
    AgentVersion, AuditEntry, Call, Choice, Derived, Grant, Moment, Replay, Replayed,
    ReplayedReview, RequestRef, Rule, Vote,
};
use twokey_inspect::{FoundSecret, mask_call};
use twokey_policy::{Facts, Seq, decide, rule_on};

use super::log::digest_of;
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        blocking::run_blocking,
        caller::Principal,
        content::Part,
        event::{Actor, Event, EventKind},
        governance::Governance,
        masking::{mask_steps, masked_part},
        parts::{DecisionRecord, Remark},
        request::RequestRecord,
    },
    requests::lookup::if_seen_by,
    store::Salted,
};

/// What the store holds of one request.
struct History {
    record: RequestRecord,
    events: Vec<Event>,
    contents: Salted,
    /// Those of its agent, newest first.
    versions: Vec<LoggedVersion>,
}

struct LoggedVersion {
    /// The event that made the version.
    seq: Seq,
    version: AgentVersion,
}

impl Engine {
    pub async fn replay(
        &self,
        caller: Caller,
        RequestRef { id }: RequestRef,
    ) -> Result<Replay, Error> {
        let governance = self.governance().await?;
        let person = Principal::Person(caller.person(&governance)?);
        let mut reader = self.0.store.reader().await?;
        let record = if_seen_by(reader.request(id).await?, person)?;
        let logged = reader.events_of_request(id).await?;
        let version_in = |event: Event| match event.event_kind {
            EventKind::AgentCreated(version)
            | EventKind::AgentRevised(version)
            | EventKind::AgentTransitioned(version)
            | EventKind::AgentTransferred(version) => {
                Some(LoggedVersion { seq: event.seq, version })
            }
            _ => None,
        };
        let history = History {
            events: logged.iter().map(|logged| logged.event.clone()).collect(),
            contents: reader.salted_of(id).await?,
            versions: reader
                .versioning_events(record.agent_id)
                .await?
                .into_iter()
                .filter_map(version_in)
                .collect(),
            record,
        };
        drop(reader);
        let entries = self.entries_of(logged).await?;
        let governance = self.governance().await?;
        run_blocking(move || Ok(history.replay(entries, &governance)?)).await
    }
}

impl History {
    fn replay(
        &self,
        entries: Vec<AuditEntry>,
        governance: &Governance,
    ) -> Result<Replay, StoreError> {
        let mut missing = BTreeSet::new();
        let mut altered = BTreeSet::new();
        for event in &self.events {
            for (name, digest) in &event.content {
                let Some(part) = self.contents.get(&event.seq).and_then(|parts| parts.get(name))
                else {
                    missing.insert(name.clone());
                    continue;
                };
                if digest_of(part).as_ref() != Some(digest) {
                    altered.insert(name.clone());
                }
            }
        }
        let calls = self.contents.values().filter_map(|parts| parts.get(Call::NAME));
        let secrets = Vec::from_iter(calls.flat_map(|call| mask_call(&call.body).secrets));
        let events = entries.iter().map(|entry| entry.event.clone()).collect();
        let moments = self
            .events
            .iter()
            .zip(entries)
            .map(|(event, entry)| self.moment(event, entry, governance, &secrets));
        let timeline = moments.collect::<Result<Vec<_>, _>>()?;
        let decisions: Vec<_> =
            timeline.iter().filter_map(|moment| moment.decision.as_ref()).collect();
        let recorded = self
            .events
            .iter()
            .filter(|event| event.content.contains_key(DecisionRecord::NAME))
            .count();
        let is_whole = recorded > 0 && decisions.len() == recorded;
        let all_agree = altered.is_empty()
            && decisions.iter().all(|decision| decision.reproduced)
            && timeline.iter().flat_map(|moment| &moment.review).all(|review| review.reproduced);
        let reproduced = if !all_agree {
            Some(false)
        } else if is_whole {
            Some(true)
        } else {
            None
        };
        Ok(Replay {
            events,
            steps: decisions.first().map(|first| first.steps.clone()).unwrap_or_default(),
            reproduced,
            missing: missing.into_iter().collect(),
            altered: altered.into_iter().collect(),
            timeline,
        })
    }

    fn moment(
        &self,
        event: &Event,
        entry: AuditEntry,
        governance: &Governance,
        secrets: &[FoundSecret],
    ) -> Result<Moment, StoreError> {
        let in_force = self.versions.iter().find(|logged| logged.seq < event.seq);
        let agent = &in_force.ok_or(StoreError::Corrupt("agent's version"))?.version.agent;
        let comment = self.masked_part::<Remark>(event.seq).and_then(|remark| remark.comment);
        let approval = &self.record.approval;
        let counts = approval
            .ballots()
            .iter()
            .any(|ballot| ballot.seq == event.seq && approval.counts(ballot, governance.voters()));
        let vote = match (&event.event_kind, &event.actor) {
            (
                EventKind::RequestVoted { decision, roles, signed_in_with, passkey_id },
                Actor::Person { user_id, username, .. },
            ) => Some(Vote {
                user_id: *user_id,
                username: username.clone(),
                decision: *decision,
                comment: comment.clone(),
                roles: roles.clone(),
                signed_in_with: *signed_in_with,
                passkey_id: *passkey_id,
                at: event.at,
                valid: counts || *decision == Choice::Deny,
            }),
            _ => None,
        };
        let request = event.request.as_ref();
        let mut decision = self.decide_again(event.seq, governance);
        if let Some(decision) = &mut decision {
            mask_steps(&mut decision.steps, secrets);
        }
        Ok(Moment {
            entry,
            agent_version: agent.version,
            agent_status: agent.status,
            autonomy: agent.autonomy,
            reason_code: request.map(|request| request.reason_code),
            approvals: request.map_or(0, |request| request.approvals),
            approvals_required: request.map_or(0, |request| request.approvals_required),
            batch_comment: if vote.is_none() { comment } else { None },
            vote,
            session_score: event.session.map(|session| session.score),
            session_band: event.session.map(|session| session.band),
            decision,
            review: self.rule_again(event),
        })
    }

    fn rule_again(&self, event: &Event) -> Option<ReplayedReview> {
        let EventKind::RequestReviewed { mode, ruling: recorded, .. } = event.event_kind else {
            return None;
        };
        let case = self.masked_part(event.seq)?;
        let decided: DecisionRecord = self.part(self.record.seq())?;
        let ruling = rule_on(&case, !decided.scope.unattended);
        Some(ReplayedReview { mode, case, ruling, reproduced: ruling == recorded })
    }

    fn decide_again(&self, event: Seq, governance: &Governance) -> Option<Replayed> {
        let decided: DecisionRecord = self.part(event)?;
        // After an edit, it is the edited call that is decided on.
        let asked = self
            .events
            .iter()
            .rfind(|earlier| earlier.seq <= event && earlier.content.contains_key(Call::NAME))?
            .seq;
        let call: Call = self.part(asked)?;
        let derived: Derived = self.part(asked)?;
        // Grants and rules never change, other than by being revoked, which these were not yet.
        let grants = decided
            .policy
            .grants
            .iter()
            .map(|id| Some(Grant { revoked_at: None, ..governance.grant(*id).ok()?.clone() }));
        let rules = decided
            .policy
            .rules
            .iter()
            .map(|id| Some(Rule { revoked_at: None, ..governance.rule(*id).ok()?.clone() }));
        let grants = grants.collect::<Option<Vec<_>>>()?;
        let rules = rules.collect::<Option<Vec<_>>>()?;
        let policy = decided.policy.with(grants.iter().collect(), rules.iter().collect());
        let again = decide(
            &Facts { policy: &policy, scope: &decided.scope, call: &call, derived: &derived },
            decided.session.as_ref(),
        );
        Some(Replayed {
            recorded: decided.decision.verdict.prospect(),
            replayed: again.verdict.prospect(),
            recorded_approvals: decided.decision.verdict.approvals(),
            replayed_approvals: again.verdict.approvals(),
            reproduced: again.verdict == decided.decision.verdict,
            steps: again.steps,
            grants,
            rules,
        })
    }

    fn masked_part<P: Part>(&self, event: Seq) -> Option<P> {
        serde_json::from_str(&masked_part(&self.contents.get(&event)?.get(P::NAME)?.body, &[])).ok()
    }

    fn part<P: Part>(&self, event: Seq) -> Option<P> {
        serde_json::from_str(&self.contents.get(&event)?.get(P::NAME)?.body).ok()
    }
}
