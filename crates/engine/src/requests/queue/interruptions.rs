//! What an agent keeps asking people about, although they always approve.

use std::collections::{HashMap, HashSet};

use chrono::TimeDelta;
use serde_json::json;
use twokey_core::{
    Agent, AgentRef, Call, Derived, INTERRUPTION_DAYS, Interruption, Prospect, ReasonCode,
    RequestFilter, Time, User,
};
use twokey_inspect::leading_facts;
use twokey_policy::{Seq, condition_for};

use super::suggestion::Occasion;
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking,
        caller::Principal,
        content::{Contents, Part},
        governance::Governance,
        request::RequestRecord,
    },
};

const MOST_EXAMINED: usize = 5000;
/// Of those, the ones that people decided, which are read whole.
const MOST_READ: usize = 1000;
const LARGEST_CALL_BYTES: i64 = 32 << 10;
const FEWEST_APPROVALS: usize = 3;
const MOST_LISTED: usize = 5;

struct DecidedCall {
    record: RequestRecord,
    call: Call,
    derived: Derived,
}

impl Engine {
    /// The most frequent first.
    pub async fn interruptions(
        &self,
        caller: Caller,
        input: AgentRef,
    ) -> Result<Vec<Interruption>, Error> {
        let governance = self.governance().await?;
        let person = caller.person(&governance)?;
        let agent = governance.agent(Principal::Person(person).subject(input.agent_id)?)?.clone();
        let now = self.now();
        let filter = RequestFilter { agent_id: Some(agent.id), ..Default::default() };
        let mut reader = self.0.store.reader().await?;
        let mut records = reader
            .requests_matching(&person.visibility(), &filter, Seq::MAX, MOST_EXAMINED)
            .await?;
        records.retain(|record| {
            let is_decided = record.was_approved()
                || record.approval.reason_code() == ReasonCode::ApprovalRejected;
            is_decided && record.created_at >= now - TimeDelta::days(INTERRUPTION_DAYS.into())
        });
        let mut decided = Vec::new();
        // A denial or an edit that is not read could be of any kind of call of its tool.
        let mut doubtful = HashSet::new();
        for record in records {
            let mut contents = None;
            if decided.len() < MOST_READ && record.erased_at.is_none() {
                contents = reader
                    .contents_within(record.id, &[Call::NAME, Derived::NAME], LARGEST_CALL_BYTES)
                    .await?;
            }
            match contents {
                Some(contents) => decided.push((record, contents)),
                None if is_approved_as_asked(&record) => {}
                None => {
                    doubtful.insert(record.scope.tool);
                }
            }
        }
        drop(reader);
        decided.retain(|(record, _)| !doubtful.contains(&record.scope.tool));
        let viewer = person.user.clone();
        run_blocking(move || {
            let mut found = Vec::new();
            for calls in by_kind(decided)? {
                found.extend(interruption(&calls, &agent, &viewer, &governance, now));
            }
            found.sort_by_key(|found| std::cmp::Reverse((found.approvals, found.example_id)));
            found.truncate(MOST_LISTED);
            Ok(found)
        })
        .await
    }
}

fn is_approved_as_asked(record: &RequestRecord) -> bool {
    record.was_approved() && record.edit.is_none()
}

/// Calls are of one kind if they differ only in their arguments' values, and not in a command or
/// in what a hook found them to do.
fn by_kind(decided: Vec<(RequestRecord, Contents)>) -> Result<Vec<Vec<DecidedCall>>, Error> {
    let mut kinds = HashMap::<String, Vec<DecidedCall>>::new();
    for (record, contents) in decided {
        let (contents, _) = contents.masked();
        let (Some(call), Some(derived)) =
            (contents.at::<Call>(record.seq())?, contents.at::<Derived>(record.seq())?)
        else {
            continue;
        };
        let mut names = Vec::from_iter(call.arguments.iter().flatten().map(|(name, _)| name));
        names.sort();
        let exact = (derived.shell.is_some() || call.added("parts").is_some())
            .then(|| condition_for(&call, &derived, &[]));
        let scope = &record.scope;
        let kind = json!([
            [
                json!(scope.tool),
                json!(scope.interface),
                json!(scope.domain),
                json!(scope.environment)
            ],
            [json!(call.mutation_verb), json!(call.egress_target)],
            names,
            exact,
        ]);
        kinds.entry(kind.to_string()).or_default().push(DecidedCall { record, call, derived });
    }
    Ok(kinds.into_values().collect())
}

/// `calls` are newest first. `None` unless all were approved as they were asked, and the next would ask again.
fn interruption(
    calls: &[DecidedCall],
    agent: &Agent,
    viewer: &User,
    governance: &Governance,
    now: Time,
) -> Option<Interruption> {
    let is_always_approved = calls.iter().all(|one| is_approved_as_asked(&one.record));
    if calls.len() < FEWEST_APPROVALS || !is_always_approved {
        return None;
    }
    let (DecidedCall { record, call, derived }, others) = calls.split_first()?;
    let occasion = Occasion { record, call, derived, viewer, governance, now };
    let verdict = occasion.verdict(agent, None);
    if matches!(verdict.prospect(), Prospect::Allowed | Prospect::Denied) {
        return None;
    }
    let others = Vec::from_iter(others.iter().map(|other| &other.call));
    Some(Interruption {
        tool: call.tool.clone(),
        example_id: record.id,
        example: call.arguments.as_ref().and_then(leading_facts).unwrap_or("No arguments".into()),
        approvals: calls.len(),
        remedy: occasion.freeing_grant(agent, &verdict, &others).map_err(str::to_owned),
    })
}
