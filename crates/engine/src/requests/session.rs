//! Sessions: what an agent's harness names, with its score and its allowances.

mod end;
mod plot;
mod read;
mod signal;

pub(crate) use signal::{Cause, raise};
use twokey_core::{AgentId, Label, Problem, SessionCounts, SessionId, SessionRef, SessionRisk};
use twokey_policy::Trajectory;

use crate::{
    Error, StoreError,
    model::{
        caller::{AgentCaller, Principal},
        content::Content,
        digest,
        event::EventKind,
        session::{SessionName, SessionRecord},
    },
    store::{Reader, Transaction},
};

/// Charged to the agent's daily quota for a signal, or for ending a session that was not known.
const EVENT_BYTES: usize = 1500;
const MOST_RESUMES: u32 = 2000;

impl SessionRecord {
    pub fn risk(&self, tx: &Transaction) -> SessionRisk {
        self.trajectory.risk(&tx.settings().trajectory, tx.now())
    }
}

/// The session that a call or a signal arrives in, started if need be. However many of `turns` are
/// new, one turn passes. The caller saves it.
pub(crate) async fn enter<'a>(
    tx: &mut Transaction,
    agent: AgentCaller<'_>,
    name: &Label,
    resumes: Option<SessionId>,
    turns: impl IntoIterator<Item = &'a Label, IntoIter: Send>,
) -> Result<SessionRecord, StoreError> {
    let turns = turns.into_iter();
    let name_digest = digest::of_label(agent.agent_id, name);
    let mut session = match tx.session_named(&name_digest).await? {
        Some(session) => session,
        None => {
            let trajectory = match resumes {
                Some(id) => tx.read().known_session(id).await?.trajectory,
                None => Trajectory::default(),
            };
            let session = SessionRecord {
                id: digest::new_id(),
                seq: tx.next_seq(),
                agent_id: agent.agent_id,
                name_digest,
                started_at: tx.now(),
                active_at: tx.now(),
                ended: false,
                counts: SessionCounts::default(),
                trajectory,
            };
            let name = Content::new(&SessionName(name.clone()))?;
            tx.record_in(
                &session,
                agent.actor(),
                EventKind::SessionStarted { resumes },
                vec![name],
            )?;
            session
        }
    };
    let mut is_new_turn = false;
    for turn in turns {
        is_new_turn |= tx.note_turn(session.id, &digest::of_label(agent.agent_id, turn)).await?;
    }
    if is_new_turn {
        session.trajectory.pass_turn(&tx.settings().trajectory, tx.now());
    }
    session.active_at = tx.now();
    Ok(session)
}

pub(crate) struct Resumption {
    /// The name to go on under.
    pub name: Label,
    /// The last session that has had the original name, or one that was made from it.
    pub last_session: Option<SessionRecord>,
}

/// An ended session goes on as `name#2`, then `name#3`, and so on.
pub(crate) async fn resumption(
    reader: &mut Reader,
    agent: AgentId,
    name: &Label,
) -> Result<Resumption, Error> {
    let mut current = name.clone();
    let mut last = None;
    for number in 2..MOST_RESUMES {
        match reader.session_named(&digest::of_label(agent, &current)).await? {
            None => return Ok(Resumption { name: current, last_session: last }),
            Some(live) if !live.ended => {
                return Ok(Resumption { name: current, last_session: Some(live) });
            }
            ended => last = ended,
        }
        current = format!("{name}#{number}")
            .try_into()
            .map_err(|_| Problem::invalid("session", "is too long to be resumed"))?;
    }
    Err(Problem::invalid(
        "session",
        format!("has been resumed {MOST_RESUMES} times; start a new one"),
    )
    .into())
}

/// The session of an agent that the caller cannot see is as good as missing.
pub(crate) async fn find(
    reader: &mut Reader,
    caller: Principal<'_>,
    named: &SessionRef,
) -> Result<SessionRecord, Error> {
    Ok(look_for(reader, caller, named).await?.ok_or_else(|| Problem::not_found("session"))?)
}

async fn look_for(
    reader: &mut Reader,
    caller: Principal<'_>,
    named: &SessionRef,
) -> Result<Option<SessionRecord>, Error> {
    match (&named.session, named.session_id) {
        (Some(name), None) => {
            let agent_id = caller.subject(named.agent_id)?;
            if named.resumed == Some(true) {
                return Ok(resumption(reader, agent_id, name).await?.last_session);
            }
            Ok(reader.session_named(&digest::of_label(agent_id, name)).await?)
        }
        (None, Some(id)) => Ok(reader.session(id).await?.filter(|session| {
            caller.subject(Some(session.agent_id)).is_ok()
                && named.agent_id.is_none_or(|id| id == session.agent_id)
        })),
        (None, None) => Err(Problem::invalid("session", "is required").into()),
        (Some(_), Some(_)) => Err(Problem::invalid("session_id", "cannot go with session").into()),
    }
}
