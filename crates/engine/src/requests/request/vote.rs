use twokey_core::{Choice, Extend, NewVote, PasskeyId, Problem, Purpose, RawRequest, Reach, State};
use twokey_policy::{Ballot, ExtendRefusal};

use super::{
    edit::{self, Edit},
    require_shown, vote_refusal, wrong_state,
};
use crate::{
    Caller, Engine, Error,
    model::{
        caller::Person,
        content::Content,
        error::{Answer, conflict},
        event::EventKind,
        parts::Remark,
        request::RequestRecord,
    },
    requests::{
        allowance, close::expire, lookup::find_to_operate, recheck::recheck, remembered,
        timer::escalate_if_due,
    },
    store::{MOST_TRIES, Transaction, passkey::PasskeyAssertion},
};

/// What was worked out for a vote before it entered the writer.
#[derive(Clone)]
struct Preparation {
    edit: Option<Edit>,
    assertion: Option<PasskeyAssertion>,
    /// Of the allowance that it asks for. A refusal waits until the vote itself is known to be sound.
    reach: Option<Result<Reach, Problem>>,
}

impl Engine {
    pub async fn vote(&self, caller: Caller, mut input: NewVote) -> Result<RawRequest, Error> {
        let arguments = input.arguments.take();
        if arguments.is_some() && (input.decision == Choice::Deny || input.allow_session.is_some())
        {
            return Err(Problem::invalid(
                "arguments",
                "can only go with an approval, and without allow_session",
            )
            .into());
        }
        if input.remember == Some(true) && (input.decision == Choice::Deny || arguments.is_some()) {
            return Err(Problem::invalid(
                "remember",
                "can only go with an approval of the call as it is",
            )
            .into());
        }
        let reach = match &input.allow_session {
            Some(options) => {
                Some(self.reach_of(&caller, input.id, &input.request_hash, options.clone()).await?)
            }
            None => None,
        };
        let assertion = match &input.touch {
            Some(touch) => {
                let purpose =
                    Purpose::Vote { id: input.id, request_hash: input.request_hash.clone() };
                Some(self.check_touch(
                    touch,
                    caller.person(&*self.governance().await?)?.user.id,
                    &purpose,
                )?)
            }
            None => None,
        };
        for _ in 0..MOST_TRIES {
            let edit = match arguments.clone() {
                Some(arguments) => Some(self.prepare_edit(&caller, input.id, arguments).await?),
                None => None,
            };
            let input = input.clone();
            let prepared = Preparation { edit, assertion: assertion.clone(), reach: reach.clone() };
            match self
                .write_and_view(caller.clone(), input.id, move |tx, caller| {
                    Box::pin(vote(tx, caller, input, prepared))
                })
                .await
            {
                Err(Error::Outdated(None)) => {}
                answer => return answer,
            }
        }
        Err(Error::Outdated(None))
    }

    pub async fn extend_request(&self, caller: Caller, input: Extend) -> Result<RawRequest, Error> {
        self.write_and_view(caller, input.id, move |tx, caller| Box::pin(extend(tx, caller, input)))
            .await
    }
}

async fn vote(
    tx: &mut Transaction,
    caller: Caller,
    input: NewVote,
    preparation: Preparation,
) -> Result<Answer<RequestRecord>, Error> {
    let governance = tx.governance();
    let voter = caller.person(&governance)?;
    voter.in_browser()?;
    if input.allow_session.is_some() && input.decision == Choice::Deny {
        return Err(Problem::invalid("allow_session", "can only go with an approval").into());
    }
    let mut record = find_to_operate(tx, voter, input.id).await?;
    require_shown(tx, &record, &input.request_hash).await?;

    let was_pending = record.approval.state() == State::PendingApproval;
    match input.decision {
        Choice::Approve => {
            recheck(tx, &mut record).await?;
        }
        // Policy has nothing stricter to add, and must not take the place of the person's word.
        Choice::Deny => {
            expire(tx, &mut record).await?;
            escalate_if_due(tx, &mut record).await?;
        }
    }
    if was_pending && record.approval.state() == State::Denied {
        // Policy has decided in the voter's place, and a decision is no error.
        return Ok(Answer::Done(record));
    }
    // What the recheck found stays logged if the vote is refused, and a touch stays spent.
    Answer::of(cast(tx, voter, record, input, preparation).await)
}

async fn cast(
    tx: &mut Transaction,
    voter: Person<'_>,
    mut record: RequestRecord,
    input: NewVote,
    Preparation { edit, assertion, reach }: Preparation,
) -> Result<RequestRecord, Error> {
    let governance = tx.governance();
    let signed_in_with = voter.in_browser()?;

    let decision = input.decision;
    let roles = voter.user.roles.clone();
    let passkey_id = match assertion {
        Some(assertion) => Some(assertion.spend_touch(tx).await?),
        None => None,
    };
    let approved_hash =
        edit.as_ref().map_or(input.request_hash.to_string(), |edit| edit.request_hash.clone());
    if let Some(edit) = edit {
        edit::apply(tx, voter, &mut record, edit, ballot(tx, voter, decision, passkey_id)?).await?;
    }
    let cast = record.approval.vote(ballot(tx, voter, decision, passkey_id)?, governance.voters());
    cast.map_err(|refusal| vote_refusal(refusal, &record.approval))?;
    let allowed = match (&input.allow_session, reach) {
        (Some(options), Some(reach)) => {
            Some(allowance::draft(tx, voter, &record, options, reach).await?)
        }
        _ => None,
    };
    let remembering = match input.remember {
        Some(true) => Some(remembered::draft(tx, voter, &record).await?),
        _ => None,
    };
    let remark = Content::new(&Remark::new(&approved_hash, input.comment))?;
    let event_kind = EventKind::RequestVoted { decision, roles, signed_in_with, passkey_id };
    tx.save_request(&mut record, voter.actor(), event_kind, vec![remark]).await?;
    if let Some(allowed) = allowed {
        allowance::add(tx, voter, &mut record, allowed).await?;
    }
    if let Some(drafts) = remembering {
        remembered::add(tx, voter, &mut record, drafts).await?;
    }
    Ok(record)
}

/// For the next event to record.
pub fn ballot(
    tx: &Transaction,
    voter: Person<'_>,
    choice: Choice,
    passkey_id: Option<PasskeyId>,
) -> Result<Ballot, Problem> {
    Ok(Ballot {
        user_id: voter.user.id,
        choice,
        roles: voter.user.roles.clone(),
        signed_in_with: voter.in_browser()?,
        passkey_id,
        at: tx.now(),
        seq: tx.next_seq(),
    })
}

async fn extend(
    tx: &mut Transaction,
    caller: Caller,
    input: Extend,
) -> Result<Answer<RequestRecord>, Error> {
    let governance = tx.governance();
    let operator = caller.person(&governance)?;
    let mut record = find_to_operate(tx, operator, input.id).await?;
    recheck(tx, &mut record).await?;
    if let Err(refusal) = record.approval.extend(input.seconds, tx.now()) {
        return Ok(Answer::Refused(match refusal {
            ExtendRefusal::WrongState => wrong_state(&record),
            ExtendRefusal::AtMaximum => conflict(
                "This request already has all the time that its grant allows, or that its agent will wait.",
            ),
        }));
    }
    tx.save_request(&mut record, operator.actor(), EventKind::RequestExtended {}, Vec::new())
        .await?;
    Ok(Answer::Done(record))
}
