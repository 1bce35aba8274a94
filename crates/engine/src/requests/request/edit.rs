//! Approving a call with other arguments than it was asked with.

use serde_json::{Map, Value};
use twokey_core::{Call, Derived, Listing, Problem, Provenance, RequestId, ReviewMode, State};
use twokey_inspect::{MASK_START, mask_call, provenance::value_at};
use twokey_policy::{Ballot, SessionFacts, Verdict, derive};

use super::{vote_refusal, wrong_state};
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking,
        caller::Person,
        content::{Content, Part, from_document, to_document},
        digest,
        error::conflict,
        event::EventKind,
        parts::{DecisionRecord, Details, Listed, listing},
        request::RequestRecord,
        searchable::Folded,
    },
    requests::{budget, schema::check_arguments},
    store::Transaction,
};

/// The slow part of an edit, worked out before it enters the writer.
#[derive(Clone)]
pub struct Edit {
    decision_record: DecisionRecord,
    pub request_hash: String,
    contents: Vec<Content>,
    searchable: Folded,
}

impl Engine {
    pub(super) async fn prepare_edit(
        &self,
        caller: &Caller,
        id: RequestId,
        arguments: Map<String, Value>,
    ) -> Result<Edit, Error> {
        let governance = self.governance().await?;
        let now = self.now();
        let record = self.current_to_vote_on(caller, id).await?;
        if record.approval.state() != State::PendingApproval {
            return Err(wrong_state(&record).into());
        }
        let contents = self.contents_for(caller, id, &[Call::NAME, Details::NAME]).await?;
        let schema = self.input_schema(&record, &governance).await?;
        run_blocking(move || {
            let details: Details = contents.required()?;
            let first: Option<Details> = contents.at(record.seq())?;
            if !details.accepts_edits {
                return Err(Problem::invalid(
                    "arguments",
                    "cannot be given, since this request's agent does not accept edits",
                )
                .into());
            }
            let before: Call = contents.required()?;
            let arguments = unmasked(arguments, &before)?;
            if let Some(schema) = schema {
                check_arguments(schema, &arguments.clone().into())?;
            }
            let is_unchanged = before
                .arguments
                .as_ref()
                .map_or(arguments.is_empty(), |before| *before == arguments);
            let call = Call { arguments: Some(arguments), ..before.clone() };
            let request_hash = digest::request_hash(record.agent_id, &call);
            if is_unchanged
                || details.request_hash == request_hash
                || first.is_some_and(|first| first.request_hash == request_hash)
            {
                return Err(Problem::invalid(
                    "arguments",
                    "must differ from those that were asked for",
                )
                .into());
            }
            // What the editor has changed is theirs.
            let is_kept = |path: &String| value_at(&call, path) == value_at(&before, path);
            let mut provenance = details.provenance;
            if let Some(Provenance { untrusted, given }) = &mut provenance {
                untrusted.retain(|argument| is_kept(&argument.path));
                if let Some(given) = given {
                    given.retain(is_kept);
                }
            }
            let untrusted =
                provenance.as_ref().map(|known| known.untrusted.clone()).unwrap_or_default();
            let derived = Derived { untrusted, ..derive(&call) };
            let decision_record = DecisionRecord::assess(
                &governance.policy(record.agent_id, &call.tool, now)?,
                &record.scope,
                &call,
                &derived,
            );
            // A summary that quotes the arguments would describe ones that are gone.
            let summary = if details.summary_quotes_arguments { None } else { details.summary };
            let Listed { listing, arguments: searchable, .. } =
                listing(&call, summary.as_deref(), &request_hash)?;
            let listed = Listing { has_untrusted: !derived.untrusted.is_empty(), ..listing };
            let details = Details {
                request_hash: request_hash.clone(),
                summary,
                needs: None,
                provenance,
                ..details
            };
            let contents = vec![
                Content::new(&call)?,
                Content::new(&derived)?,
                Content::new(&listed)?,
                Content::new(&details)?,
            ];
            Ok(Edit { decision_record, request_hash, contents, searchable })
        })
        .await
    }
}

/// The editor was shown masks. Where they have left a value as it was shown, they mean the real one.
fn unmasked(arguments: Map<String, Value>, call: &Call) -> Result<Map<String, Value>, Error> {
    let masked = mask_call(&to_document(call)?);
    let shown: Call = from_document(&masked.text)?;
    let mut edited = Value::Object(arguments);
    restore(&mut edited, &shown.arguments.into(), &call.arguments.clone().into());
    let text = edited.to_string();
    match edited {
        Value::Object(arguments)
            if !text.contains(MASK_START)
                || masked.secrets.iter().all(|secret| !text.contains(&secret.mask)) =>
        {
            Ok(arguments)
        }
        _ => Err(Problem::invalid(
            "arguments",
            "has a mask in a value that was changed or moved. Reveal the secret, and write it out",
        )
        .into()),
    }
}

fn restore(edited: &mut Value, shown: &Value, exact: &Value) {
    if edited == shown {
        *edited = exact.clone();
        return;
    }
    match edited {
        Value::Object(members) => {
            for (name, member) in members {
                if let (Some(shown), Some(exact)) = (shown.get(name), exact.get(name)) {
                    restore(member, shown, exact);
                }
            }
        }
        Value::Array(items) => {
            for (index, item) in items.iter_mut().enumerate() {
                if let (Some(shown), Some(exact)) = (shown.get(index), exact.get(index)) {
                    restore(item, shown, exact);
                }
            }
        }
        _ => {}
    }
}

/// Writes nothing unless `ballot`, cast next, is all that the edited call needs.
pub async fn apply(
    tx: &mut Transaction,
    editor: Person<'_>,
    record: &mut RequestRecord,
    edit: Edit,
    ballot: Ballot,
) -> Result<(), Error> {
    let Edit { mut decision_record, mut contents, searchable, .. } = edit;
    let governance = tx.governance();
    let voters = governance.voters();
    let now = tx.now();
    if record.approval.quorum().approvals() > 1 || record.approval.approvals(voters) > 0 {
        return Err(conflict("Only a request that needs a single approval can be edited.")
            .at("arguments")
            .into());
    }
    if governance.policy(record.agent_id, &record.scope.tool, now)?.recorded()
        != decision_record.policy
    {
        return Err(Error::Outdated(None));
    }
    budget::weigh_again(tx, record, &mut decision_record).await?;
    let by_policy = decision_record.decision.verdict.clone();
    let session = tx
        .session_of(record)
        .await?
        .map(|session| SessionFacts { risk: session.risk(tx), cover: Vec::new() });
    let decision_record = decision_record.in_session(session);
    let refuse =
        |why: String| Err(conflict(format!("{why} Nothing was changed.")).at("arguments").into());
    if let Verdict::Denied(_) = decision_record.decision.verdict {
        let why = decision_record.decision.steps.last().map_or("", |step| &step.detail);
        return refuse(format!("Policy denies the edited call. {why}"));
    }
    if matches!(&decision_record.decision.verdict, Verdict::Permitted(permit) if permit.review == ReviewMode::Decide)
    {
        return refuse(
            "The safety reviewer decides on this tool, and has not seen the edited call.".into(),
        );
    }
    let mut edited = record.approval.clone();
    edited.edit(tx.next_seq());
    edited.recheck(&decision_record.decision.verdict, voters, now);
    let mut voted = edited.clone();
    if edited.quorum().approvals() <= 1 {
        voted.vote(ballot, voters).map_err(|refusal| vote_refusal(refusal, &edited))?;
    }
    if voted.state() != State::Authorized {
        return refuse("Your vote alone would not approve the edited call.".into());
    }

    contents.push(Content::new(&decision_record)?);
    tx.add_searchable(record.seq(), &searchable).await?;
    record.approval = edited;
    record.verdict = by_policy;
    record.policy_digest = digest::of_policy(&decision_record.policy);
    record.edit = Some((tx.next_seq(), editor.user.id));
    let event_kind = EventKind::RequestEdited {
        grant_id: record.verdict.grant_id(),
        terms: record.approval.terms().cloned(),
    };
    Ok(tx.save_request(record, editor.actor(), event_kind, contents).await?)
}
