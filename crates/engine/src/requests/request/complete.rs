use serde_json::Value;
use twokey_core::{
    Complete, Completion, Listing, OutputInjection, Problem, PromptSignal, RawRequest, RequestId,
    Role, Scan, Scanned, Severity, SignalKind, SignalOrigin, State, Time, User,
};
use twokey_inspect::output_signals;
use twokey_policy::Weighing;

use super::{create::citation_required, wrong_state};
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::{run_blocking, run_sized},
        caller::Principal,
        content::{Content, Part},
        digest,
        error::{Answer, forbidden},
        event::{Actor, EventKind},
        governance::Governance,
        request::RequestRecord,
    },
    requests::{
        close::expire,
        lookup::find,
        provenance::keep_output,
        quota::charge_quota,
        session::{self, Cause},
    },
    store::Transaction,
};

impl Engine {
    pub async fn complete_request(
        &self,
        caller: Caller,
        input: Complete,
    ) -> Result<RawRequest, Error> {
        let id = input.id;
        let at = self.now();
        let (completion, output) = run_sized(caller.body_bytes, move || {
            let mut input = input;
            let output = input.output.take();
            Ok((completion(input, output.as_ref(), at)?, output))
        })
        .await?;
        let marks = match output {
            Some(output) => self.marks_of_output(&caller, id, output).await?,
            None => None,
        };
        self.write_and_view(caller, id, move |tx, caller| {
            Box::pin(complete(tx, caller, id, completion, marks))
        })
        .await
    }

    pub async fn scan_output(
        &self,
        caller: Caller,
        Scan { output }: Scan,
    ) -> Result<Scanned, Error> {
        caller.agent(&self.last_governance())?;
        run_blocking(move || Ok(Scanned { output_signals: output_signals(&output) })).await
    }
}

fn completion(input: Complete, output: Option<&Value>, at: Time) -> Result<Completion, Problem> {
    let output_digest = match (output, input.output_digest) {
        (Some(_), Some(_)) => {
            return Err(Problem::invalid("output_digest", "cannot go with output"));
        }
        (None, Some(given)) if hex::decode(given.as_bytes()).is_err() => {
            return Err(Problem::invalid("output_digest", "must be a SHA-256 digest in hex"));
        }
        (output, given) => {
            output.map(digest::of_json).or(given.map(|given| given.to_ascii_lowercase()))
        }
    };
    let mut found = output.map(output_signals).unwrap_or_default();
    found.extend(input.output_signals.map(Vec::from).unwrap_or_default());
    Ok(Completion {
        status: input.status,
        output_digest,
        output_signals: PromptSignal::ALL
            .iter()
            .copied()
            .filter(|signal| found.contains(signal))
            .collect(),
        evidence_refs: input.evidence_refs.map(Vec::from).unwrap_or_default(),
        at,
    })
}

async fn complete(
    tx: &mut Transaction,
    caller: Caller,
    id: RequestId,
    completion: Completion,
    marks: Option<Vec<u8>>,
) -> Result<Answer<RequestRecord>, Error> {
    let governance = tx.governance();
    let caller = caller.principal(&governance)?;
    let mut record = find(tx, caller, id).await?;
    let is_reporter = match caller {
        Principal::Agent(_) => record.approval.claimed_by().is_none(),
        Principal::Person(person) if may_report(&record, person.user, &governance) => true,
        Principal::Person(person) => {
            person.require(Role::Operator)?;
            false
        }
    };
    if record.approval.spent().is_some() && !is_reporter {
        return Err(forbidden(
            "Only whoever consumed or claimed this request can report its outcome.",
        )
        .into());
    }
    let must_cite = governance.agent(record.agent_id)?.prompt_policy.citation_required;
    if must_cite
        && completion.evidence_refs.is_empty()
        && record.approval.state() == State::Consumed
    {
        return Err(citation_required().into());
    }

    expire(tx, &mut record).await?;
    if record.approval.complete(completion.status).is_err() {
        // The same report again is a retry after a lost answer.
        let first: Option<Completion> =
            tx.read().contents(id, &[Completion::NAME]).await?.latest()?;
        return match first {
            Some(first) if first == Completion { at: first.at, ..completion } => {
                Ok(Answer::Done(record))
            }
            _ => Ok(Answer::Refused(wrong_state(&record))),
        };
    }
    // What a person reports never reaches the model.
    let reaches_model = completion.output_digest.is_some() && matches!(caller, Principal::Agent(_));
    if reaches_model {
        keep_output(tx, &record, marks).await?;
    }
    let is_suspect = !completion.output_signals.is_empty() && matches!(caller, Principal::Agent(_));
    let event_kind = EventKind::RequestCompleted { status: completion.status };
    let content = Content::new(&Completion { at: tx.now(), ..completion })?;
    charge_quota(tx, record.agent_id, content.bytes()).await?;
    tx.save_request(&mut record, caller.actor(), event_kind, vec![content]).await?;
    if is_suspect {
        signal_injection(tx, &record).await?;
    }
    Ok(Answer::Done(record))
}

async fn signal_injection(tx: &mut Transaction, record: &RequestRecord) -> Result<(), Error> {
    let Some(mut session) = tx.session_of(record).await? else { return Ok(()) };
    let listing = tx.read().parts::<Listing>(&[record.seq()]).await?.remove(&record.seq());
    let origin =
        record.batch_id.map(|id| id.to_string()).or(listing.map(|listing| listing.request_hash));
    let cause = Cause {
        request: Some((record.id, &record.scope.tool)),
        calls: origin.as_deref().into_iter().collect(),
        weighing: match tx.governance().agent(record.agent_id)?.prompt_policy.output_injection {
            OutputInjection::Escalate => Weighing::Counts,
            OutputInjection::Record => Weighing::RecordOnly,
        },
        ..Cause::new(SignalKind::PromptInjection, Severity::Medium, SignalOrigin::Output)
    };
    Ok(session::raise(tx, &mut session, Actor::System, cause).await?)
}

/// The claimant reports. If they are no longer an operator, an admin does, or nobody ever could.
pub fn may_report(record: &RequestRecord, user: &User, governance: &Governance) -> bool {
    match record.approval.claimed_by() {
        Some(claimant)
            if governance.voters().get(&claimant).is_some_and(|voter| voter.is_operator) =>
        {
            claimant == user.id
        }
        Some(_) => user.has(Role::Admin),
        None => false,
    }
}
