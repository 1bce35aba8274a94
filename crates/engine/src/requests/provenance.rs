//! Remembering what a conversation has held, and tracing a new call's arguments to it. All the hashing
//! is done outside the writer.

use std::collections::HashMap;

use serde_json::Value;
use twokey_core::{
    AgentId, Call, EffectKind, Empty, Label, Provenance, RequestId, Untrusted, UserMessage,
};
use twokey_inspect::provenance::{Finding, Key, Memory, Origin, Output};

use super::quota::{charge_quota, spend_quota};
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking, content::Part, digest, parts::Details, request::RequestRecord,
    },
    store::{Trace, Transaction},
};

/// For one conversation, in bytes of digests. A word of text takes at most eight.
const MOST_FOR_OUTPUTS: usize = 4 << 20;
const MOST_FOR_MESSAGES: usize = 2 << 20;
const MOST_LISTED: usize = 100;

/// What is known of a new call.
#[derive(Default)]
pub struct Traced {
    pub provenance: Option<Provenance>,
    /// Those that came with it, and that its conversation does not have yet.
    pub new_messages: Vec<Trace>,
}

/// A session's two names: its harness's, and the one that it goes by after being resumed.
pub struct SessionNames {
    pub conversation: String,
    pub current: String,
}

impl SessionNames {
    pub fn new(agent: AgentId, given: &Label, current: &Label) -> Self {
        Self {
            conversation: digest::of_label(agent, given),
            current: digest::of_label(agent, current),
        }
    }
}

/// A coding agent's own workspace is not outside.
pub fn reads_outside(call: &Call) -> bool {
    use EffectKind::{CallMcpTool, Fetch, Publish, RunInlineCode, Send, Unknown};
    call.effects().iter().any(|effect| {
        matches!(effect, Fetch | CallMcpTool | Send | Publish | RunInlineCode | Unknown)
    })
}

impl Engine {
    fn trace_key(&self, conversation: &str) -> Key {
        Key::new(&self.settings().credential_secret.derive(&format!("traces {conversation}")))
    }

    pub async fn note_message(&self, caller: Caller, input: UserMessage) -> Result<Empty, Error> {
        let agent_id = caller.agent(&*self.governance().await?)?.agent_id;
        self.rate_limit(agent_id)?;
        let conversation = digest::of_label(agent_id, &input.session);
        let key = self.trace_key(&conversation);
        let marks = run_blocking(move || Ok(key.message(&input.text).to_bytes())).await?;
        self.write(move |tx| {
            Box::pin(async move {
                caller.agent(&tx.governance())?;
                keep_message(tx, agent_id, &conversation, Trace { source: None, marks }).await
            })
        })
        .await?;
        Ok(Empty {})
    }

    /// Hands the call back, since it is too large to copy.
    pub(super) async fn trace(
        &self,
        agent: AgentId,
        session: Option<&SessionNames>,
        messages: Vec<String>,
        call: Call,
    ) -> Result<(Call, Traced), Error> {
        let conversation = session.map_or("", |session| &session.conversation);
        let stored = match session {
            Some(_) => self.0.store.reader().await?.traces(conversation).await?,
            None => Vec::new(),
        };
        if stored.is_empty() && messages.is_empty() {
            return Ok((call, Traced::default()));
        }
        let key = self.trace_key(conversation);
        let policy = self.last_governance().agent(agent)?.prompt_policy.clone();
        let sources = Vec::from_iter(stored.iter().filter_map(|trace| trace.source.clone()));
        let (call, findings, has_message, new_messages) = run_blocking(move || {
            let mut memory = Memory { key, messages: Vec::new(), outputs: Vec::new() };
            for Trace { source, marks } in stored {
                let marks = memory.key.read(&marks);
                match source {
                    Some((_, tool)) => {
                        memory.outputs.push(Output { marks, is_trusted: policy.trusts(&tool) })
                    }
                    None => memory.messages.extend(marks),
                }
            }
            let mut new_messages = Vec::new();
            for text in messages {
                let marks = memory.key.message(&text);
                if !memory.messages.contains(&marks) {
                    new_messages.push(Trace { source: None, marks: marks.to_bytes() });
                    memory.messages.push(marks);
                }
            }
            let findings = memory.trace(&call);
            Ok((call, findings, !memory.messages.is_empty(), new_messages))
        })
        .await?;

        let mut given = Vec::new();
        let mut untrusted = Vec::new();
        let mut distances = HashMap::new();
        for Finding { path, kind, origin } in findings {
            let (Origin::Text(index) | Origin::Doubt(index)) = origin else {
                given.push(path);
                continue;
            };
            let Some((request_id, tool)) =
                sources.get(index).filter(|_| untrusted.len() < MOST_LISTED).cloned()
            else {
                continue;
            };
            let calls_ago = match distances.get(&request_id) {
                Some(known) => *known,
                None => {
                    let current = session.map_or("", |session| &session.current);
                    self.0.store.reader().await?.count_requests_from(request_id, current).await?
                }
            };
            distances.insert(request_id, calls_ago);
            untrusted.push(Untrusted {
                path,
                kind,
                request_id,
                tool,
                calls_ago,
                certain: origin == Origin::Text(index),
            });
        }
        given.truncate(MOST_LISTED);
        let is_known = has_message || !untrusted.is_empty();
        let provenance =
            is_known.then(|| Provenance { untrusted, given: has_message.then_some(given) });
        Ok((call, Traced { provenance, new_messages }))
    }

    /// The digests of a request's output. `None` if it is not to be remembered.
    pub(super) async fn marks_of_output(
        &self,
        caller: &Caller,
        id: RequestId,
        output: Value,
    ) -> Result<Option<Vec<u8>>, Error> {
        let Some(record) = self.0.store.reader().await?.request(id).await? else { return Ok(None) };
        let governance = self.last_governance();
        let is_own = caller.agent(&governance).is_ok_and(|agent| agent.agent_id == record.agent_id);
        let Some(conversation) =
            record.conversation.as_ref().filter(|found| found.reads_outside && is_own)
        else {
            return Ok(None);
        };
        let key = self.trace_key(&conversation.digest);
        let is_trusted =
            governance.agent(record.agent_id)?.prompt_policy.trusts(&record.scope.tool);
        let contents = self.contents_for(caller, id, &[Call::NAME, Details::NAME]).await?;
        run_blocking(move || {
            let Some(call) = contents.latest::<Call>()? else { return Ok(None) };
            let given = contents.latest::<Details>()?.and_then(|details| details.provenance?.given);
            Ok(Some(key.output(&call, &given.unwrap_or_default(), &output, is_trusted).to_bytes()))
        })
        .await
    }
}

/// Past the bound the earlier ones go, and what only they vouched for is asked about.
pub async fn keep_message(
    tx: &mut Transaction,
    agent: AgentId,
    conversation: &str,
    message: Trace,
) -> Result<(), Error> {
    spend_quota(tx, agent, message.weight()).await?;
    let (weight, _) = tx.weights_of_traces(conversation).await?;
    if weight + message.weight() > MOST_FOR_MESSAGES {
        tx.delete_messages(conversation).await?;
    }
    Ok(tx.insert_trace(conversation, message).await?)
}

/// Without `marks`, or past the bound, it is kept as an output that may have held anything.
pub async fn keep_output(
    tx: &mut Transaction,
    record: &RequestRecord,
    marks: Option<Vec<u8>>,
) -> Result<(), Error> {
    let Some(conversation) = record.conversation.as_ref().filter(|found| found.reads_outside)
    else {
        return Ok(());
    };
    let tool = &record.scope.tool;
    let marks = marks.filter(|_| record.erased_at.is_none()).unwrap_or_default();
    let mut trace = Trace { source: Some((record.id, tool.clone())), marks };
    let (_, weight) = tx.weights_of_traces(&conversation.digest).await?;
    if weight + trace.weight() > MOST_FOR_OUTPUTS {
        trace.marks.clear();
    }
    // Only such an output takes the weight past the bound, and one of them is enough.
    let adds_nothing = weight > MOST_FOR_OUTPUTS
        || trace.marks.is_empty()
            && tx.governance().agent(record.agent_id)?.prompt_policy.trusts(tool);
    if !adds_nothing {
        charge_quota(tx, record.agent_id, trace.marks.len()).await?;
        tx.insert_trace(&conversation.digest, trace).await?;
    }
    Ok(())
}
