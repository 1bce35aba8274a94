//! What moves a session's score: signals, and an operator's reset.

use twokey_core::{
    Band, ErrorCode, NewSignal, ReasonCode, RequestId, Session, SessionRef, SessionReset, Severity,
    Signal, SignalKind, SignalOrigin, ToolName,
};
use twokey_policy::Weighing;

use super::{EVENT_BYTES, enter, find};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{
        caller::Principal,
        digest,
        event::{Actor, EventKind},
        session::SessionRecord,
    },
    requests::quota::spend_quota,
    store::Transaction,
};

/// A signal before it is weighed.
pub struct Cause<'a> {
    pub kind: SignalKind,
    pub severity: Severity,
    pub origin: SignalOrigin,
    pub request: Option<(RequestId, &'a ToolName)>,
    pub reason_code: Option<ReasonCode>,
    /// What it came from: calls by their hashes, or a request or a batch by its id.
    pub calls: Vec<&'a str>,
    pub weighing: Weighing,
}

impl Cause<'_> {
    pub fn new(kind: SignalKind, severity: Severity, origin: SignalOrigin) -> Self {
        Self {
            kind,
            severity,
            origin,
            request: None,
            reason_code: None,
            calls: Vec::new(),
            weighing: Weighing::Counts,
        }
    }
}

impl Engine {
    pub async fn signal_session(&self, caller: Caller, input: NewSignal) -> Result<Session, Error> {
        self.rate_limit(caller.agent(&*self.governance().await?)?.agent_id)?;
        let agent = caller.clone();
        let session = self.write(move |tx| Box::pin(signal(tx, agent, input))).await?;
        self.view_session(&caller, session).await
    }

    pub async fn reset_session(
        &self,
        caller: Caller,
        input: SessionReset,
    ) -> Result<Session, Error> {
        let operator = caller.clone();
        let session = self.write(move |tx| Box::pin(reset(tx, operator, input))).await?;
        self.view_session(&caller, session).await
    }
}

async fn signal(
    tx: &mut Transaction,
    caller: Caller,
    input: NewSignal,
) -> Result<SessionRecord, Error> {
    let governance = tx.governance();
    let agent = caller.agent(&governance)?;
    let mut turn = input.turn;
    if let Err(refusal) = spend_quota(tx, agent.agent_id, EVENT_BYTES).await {
        // Running out of quota must not keep approvals usable that this signal would stop.
        // Once the session is blocked, further signals are refused.
        let existing =
            tx.read().session_named(&digest::of_label(agent.agent_id, &input.session)).await?;
        let weighs = tx.settings().trajectory.weighs(input.kind);
        if !weighs || existing.is_none_or(|session| session.risk(tx).band == Band::Block) {
            return Err(refusal);
        }
        turn = None;
    }
    let mut session = enter(tx, agent, &input.session, None, &turn).await?;
    raise(
        tx,
        &mut session,
        agent.actor(),
        Cause::new(input.kind, input.severity, SignalOrigin::Harness),
    )
    .await?;
    Ok(session)
}

pub async fn raise(
    tx: &mut Transaction,
    session: &mut SessionRecord,
    actor: Actor,
    cause: Cause<'_>,
) -> Result<(), StoreError> {
    let Cause { kind, severity, origin, request, reason_code, calls, weighing } = cause;
    let request_id = request.map(|(id, _)| id);
    let tool = request.map(|(_, tool)| tool.clone());
    let signal =
        Signal { kind, severity, origin, weight: 0.0, at: tx.now(), request_id, tool, reason_code };
    let before = session.risk(tx).band;
    let Some(signal) =
        session.trajectory.raise(signal, &calls, weighing, &tx.settings().trajectory)
    else {
        return Ok(());
    };
    session.counts.signals += 1;
    tx.record_in(session, actor, EventKind::SessionSignalled(signal), Vec::new())?;
    let (count, event_kind) = match session.risk(tx).band {
        Band::Escalate if before < Band::Escalate => {
            (&mut session.counts.escalations, EventKind::SessionEscalated {})
        }
        Band::Block if before < Band::Block => {
            (&mut session.counts.blocks, EventKind::SessionBlocked {})
        }
        _ => return Ok(()),
    };
    *count += 1;
    tx.record_in(session, Actor::System, event_kind, Vec::new())
}

async fn reset(
    tx: &mut Transaction,
    caller: Caller,
    input: SessionReset,
) -> Result<SessionRecord, Error> {
    let SessionReset { session, agent_id, session_id, reason, expected_signals } = input;
    let governance = tx.governance();
    let operator = caller.person(&governance)?;
    // Like a vote, it lets calls through, so no token may do it.
    operator.in_browser()?;
    let named = SessionRef { session, agent_id, session_id, resumed: None };
    let mut session = find(tx.read(), Principal::Person(operator), &named).await?;
    operator.require_may_operate(session.agent_id)?;
    if expected_signals.is_some_and(|seen| seen != session.counts.signals) {
        let message =
            "The session has had another signal meanwhile. Look at it before you reset the score.";
        return Err(ErrorCode::Stale.because(message).into());
    }
    let event_kind = EventKind::SessionReset {
        score_before: session.risk(tx).score,
        reason: reason.to_string(),
    };
    session.trajectory.reset();
    tx.record_in(&session, operator.actor(), event_kind, Vec::new())?;
    Ok(session)
}
