use twokey_core::{Choice, Extend, NewVote, Problem, Request, Role, State};
use twokey_policy::{Ballot, ExtendRefusal};

use super::{Record, content::Remark, find, reason, recheck, require_shown};
use crate::{
    Caller, Engine, Error, allowance,
    caller::{Known, Person},
    error::conflict,
    event::Happened,
    store::{Content, Write},
};

impl Engine {
    pub async fn vote(&self, caller: Caller, input: NewVote) -> Result<Request, Error> {
        let record = self.write(move |tx| Box::pin(vote(tx, caller, input))).await?;
        self.view(record).await
    }

    pub async fn extend_request(&self, caller: Caller, input: Extend) -> Result<Request, Error> {
        let record = self.write(move |tx| Box::pin(extend(tx, caller, input))).await?;
        self.view(record).await
    }
}

async fn vote(tx: &mut Write, caller: Caller, input: NewVote) -> Result<Record, Error> {
    let governance = tx.governance();
    let voter = caller.with_role(Role::Operator, &governance)?;
    let signed_in_with = voter.in_browser()?;
    if input.allow_session.is_some() && input.decision == Choice::Deny {
        return Err(Problem::invalid("allow_session", "can only go with an approval").into());
    }
    let mut record = find(tx.read(), Known::Person(voter), input.id).await?;
    require_shown(tx, &record, &input.request_hash).await?;

    let was_pending = record.approval.state() == State::PendingApproval;
    recheck(tx, &mut record).await?;
    if was_pending && record.approval.state() == State::Denied {
        // Policy has decided in the voter's place, and a decision is no error.
        return Ok(record);
    }

    let (decision, roles) = (input.decision, voter.user.roles.clone());
    let cast = record.approval.vote(ballot(tx, voter, decision)?, governance.operators());
    cast.map_err(|refusal| reason::vote_refusal(refusal, &record))?;
    let allowed = match &input.allow_session {
        Some(wish) => Some(allowance::draft(tx, voter, &record, wish).await?),
        None => None,
    };
    let remark = Content::new(&Remark::new(&input.request_hash, input.comment))?;
    let happened = Happened::RequestVoted { decision, roles, signed_in_with };
    tx.save_request(&mut record, voter.actor(), happened, vec![remark]).await?;
    if let Some(allowed) = allowed {
        allowance::add(tx, voter, &mut record, allowed).await?;
    }
    Ok(record)
}

/// For the next event to record.
pub fn ballot(tx: &Write, voter: Person<'_>, choice: Choice) -> Result<Ballot, Problem> {
    Ok(Ballot {
        user_id: voter.user.id,
        choice,
        roles: voter.user.roles.clone(),
        signed_in_with: voter.in_browser()?,
        at: tx.now(),
        seq: tx.next_seq(),
    })
}

async fn extend(tx: &mut Write, caller: Caller, input: Extend) -> Result<Record, Error> {
    let governance = tx.governance();
    let operator = caller.with_role(Role::Operator, &governance)?;
    let mut record = find(tx.read(), Known::Person(operator), input.id).await?;
    recheck(tx, &mut record).await?;
    record.approval.extend(input.seconds, tx.now()).map_err(|refusal| match refusal {
        ExtendRefusal::WrongState => reason::wrong_state(&record),
        ExtendRefusal::AtMaximum => {
            conflict("This request already has all the time that its grant allows, or that its agent will wait.")
        }
    })?;
    tx.save_request(&mut record, operator.actor(), Happened::RequestExtended {}, Vec::new())
        .await?;
    Ok(record)
}
