//! The slow part of a new request, done before it enters the writer: hashing, parsing its command,
//! guarding its prompt and evaluating conditions.

use std::{fmt::Display, sync::Arc};

use twokey_core::{
    Agent, AgentId, Call, Derived, Grant, HOOK_SOURCE, Label, NewRequest, Problem, Provenance,
    RequestId, Rule, Seconds, SessionId, Time, Trial, TrialResult, Username,
};
use twokey_inspect::prompt_signals;
use twokey_policy::{Approval, Footprint, Needs, Opening, Policy, Scope, derive, leaves_sandbox};

use super::consume::ConsumeAttempt;
use crate::{
    Caller, Engine, Error,
    model::{
        blocking::{run_blocking, run_sized},
        content::Content,
        digest,
        governance::Governance,
        parts::{DecisionRecord, Details, Evidence, Listed, listing},
        request::Conversation,
        searchable::Folded,
    },
    requests::{
        provenance::{SessionNames, Traced, reads_outside},
        review::check_evidence,
        session,
    },
    store::Trace,
};

#[derive(Clone)]
pub struct Prepared {
    pub id: RequestId,
    pub agent_id: AgentId,
    pub call: Arc<Call>,
    pub details: Details,
    pub searchable: Arc<Folded>,
    /// Those that its session has now seen.
    pub turns: Vec<Label>,
    pub conversation: Option<Conversation>,
    pub new_messages: Vec<Trace>,
    derived: Arc<Derived>,
    /// Set if an allowance could cover it.
    pub footprint: Option<Arc<Footprint>>,
    /// Under the policy of that moment. If that has changed by the time that it is written, it is judged again.
    pub decision_record: DecisionRecord,
    pub attempt: ConsumeAttempt,
    pub contents: Vec<Content>,
    pub idempotency_digest: Option<String>,
    pub on_behalf_of: Option<Username>,
    pub ttl: Option<Seconds>,
    pub max_ttl: Option<Seconds>,
    /// The ended session whose score its own starts with, if that is new.
    pub resumes: Option<SessionId>,
    pub consume: bool,
    pub supplies_files: bool,
}

impl Prepared {
    pub(super) fn assess(&mut self, policy: &Policy<&Grant, &Rule>) {
        self.decision_record =
            DecisionRecord::assess(policy, &self.decision_record.scope, &self.call, &self.derived);
    }
}

impl Engine {
    pub(crate) async fn prepare(
        &self,
        caller: Caller,
        mut input: NewRequest,
    ) -> Result<Prepared, Error> {
        let governance = self.last_governance();
        let now = self.now();
        let agent_id = caller.agent(&governance)?.agent_id;
        self.rate_limit(agent_id)?;
        let given_name = input.session.clone();
        let mut resumes = None;
        if input.resume == Some(true)
            && let Some(name) = &mut input.session
        {
            let resumption =
                session::resumption(&mut self.0.store.reader().await?, agent_id, name).await?;
            *name = resumption.name;
            resumes = resumption.last_session.map(|last| last.id);
        }
        let names = given_name
            .zip(input.session.as_ref())
            .map(|(given, current)| SessionNames::new(agent_id, &given, current));
        let messages = [input.prompt.as_deref(), input.user_message.as_deref()];
        let messages = messages
            .into_iter()
            .flatten()
            .filter(|text| !text.trim().is_empty())
            .map(str::to_owned)
            .collect();
        let (call, Traced { provenance, new_messages }) =
            self.trace(agent_id, names.as_ref(), messages, input.call).await?;
        let input = NewRequest { call, ..input };
        run_sized(caller.body_bytes, move || {
            let prepared = prepare(&caller, input, provenance, &governance, now)?;
            let conversation = names.map(|names| Conversation {
                digest: names.conversation,
                reads_outside: reads_outside(&prepared.call),
            });
            Ok(Prepared { resumes, conversation, new_messages, ..prepared })
        })
        .await
    }

    pub(super) async fn assess_anew(
        &self,
        mut calls: Vec<Prepared>,
    ) -> Result<Vec<Prepared>, Error> {
        let governance = self.governance().await?;
        let now = self.now();
        run_blocking(move || {
            for new in &mut calls {
                new.assess(&governance.policy(new.agent_id, &new.call.tool, now)?);
            }
            Ok(calls)
        })
        .await
    }

    pub(crate) async fn try_under(
        &self,
        governance: Arc<Governance>,
        caller: Caller,
        trial: Trial,
    ) -> Result<TrialResult, Error> {
        let now = self.now();
        let is_personal = caller.person(&governance)?.agent(trial.agent_id)?.personal;
        run_blocking(move || {
            let scope = Scope {
                declared_risk: trial.risk,
                names_a_person: is_personal || trial.on_behalf_of.is_some(),
                cites_evidence: true,
                ..scope_of(&trial.call, trial.prompt.as_deref(), governance.agent(trial.agent_id)?)?
            };
            let policy = governance.policy(trial.agent_id, &scope.tool, now)?;
            let derived = derive(&trial.call);
            let decision = DecisionRecord::assess(&policy, &scope, &trial.call, &derived)
                .in_session(None)
                .decision;
            let approval = Approval::open(&decision.verdict, Opening::at(0, now));
            Ok(TrialResult {
                state: approval.state(),
                reason_code: approval.reason_code(),
                approvals_required: approval.quorum().approvals(),
                after_dual_control: approval.quorum().after_dual_control(),
                steps: decision.steps,
                derived,
            })
        })
        .await
    }
}

fn prepare(
    caller: &Caller,
    input: NewRequest,
    provenance: Option<Provenance>,
    governance: &Governance,
    now: Time,
) -> Result<Prepared, Error> {
    let asker = caller.agent(governance)?;
    let agent = governance.agent(asker.agent_id)?;
    let call = input.call;
    let tied = if agent.personal {
        Some(agent.owner.clone())
    } else {
        asker.key.and_then(|key| key.on_behalf_of.clone())
    };
    let on_behalf_of = match (tied, input.on_behalf_of) {
        (Some(tied), Some(named)) if tied != named => {
            return Err(Problem::invalid(
                "on_behalf_of",
                format!("must be {tied}, to whom this key is tied"),
            )
            .into());
        }
        (tied, named) => tied.or(named),
    };
    // Any other caller would only be passing on what its model wrote.
    let is_from_a_hook = input
        .sources
        .as_ref()
        .is_some_and(|sources| sources.iter().any(|source| source.id.starts_with(HOOK_SOURCE)));
    if call.added("parts").is_some() && !is_from_a_hook {
        return Err(Problem::invalid(
            "call.arguments.twokey.parts",
            "is reserved for what hooks work out",
        )
        .into());
    }
    let evidence_refs = input.evidence_refs.map(Vec::from).unwrap_or_default();
    let scope = scope_of(&call, input.prompt.as_deref(), agent)?;
    let scope = Scope {
        declared_risk: input.risk,
        unattended: input.unattended.unwrap_or(false),
        within_credential: asker.covers(&scope.domain, scope.environment),
        names_a_person: on_behalf_of.is_some(),
        cites_evidence: !evidence_refs.is_empty(),
        ..scope
    };

    let attempt = ConsumeAttempt::new(agent.id, &call, input.attempt_id.as_ref());
    let untrusted = provenance.as_ref().map(|known| known.untrusted.clone()).unwrap_or_default();
    let derived = Derived { untrusted, ..derive(&call) };
    let Listed { mut listing, summary, arguments } =
        listing(&call, input.summary.as_deref(), &attempt.request_hash)?;
    listing.has_untrusted = !derived.untrusted.is_empty();
    let details = Details {
        request_hash: attempt.request_hash.clone(),
        summary: input.summary,
        correlation_id: input.correlation_id,
        needs: Needs::of(&call),
        provenance,
        session: input.session,
        turn: input.turn,
        sources: input.sources.map(Vec::from).unwrap_or_default(),
        evidence_refs,
        accepts_edits: input.accepts_edits.unwrap_or(false),
        summary_quotes_arguments: input.summary_quotes_arguments.unwrap_or(false),
        prompt_digest: input.prompt.map(|prompt| digest::sha256(&[prompt.as_bytes()])),
    };
    let mut contents = vec![
        Content::new(&call)?,
        Content::new(&derived)?,
        Content::new(&listing)?,
        Content::new(&details)?,
    ];
    if let Some(files) = input.evidence {
        check_evidence(&files, "evidence")?;
        contents.push(Content::new(&Evidence(files.into()))?);
    }
    let is_allowable =
        details.session.is_some() && !details.sources.is_empty() && !leaves_sandbox(&call);
    let footprint =
        if is_allowable { Some(Arc::new(Footprint::of(&call, &derived))) } else { None };
    Ok(Prepared {
        id: digest::new_id(),
        agent_id: agent.id,
        searchable: Arc::new(summary.followed_by(&arguments)),
        turns: Vec::from_iter(details.turn.clone()),
        footprint,
        details,
        decision_record: DecisionRecord::assess(
            &governance.policy(agent.id, &call.tool, now)?,
            &scope,
            &call,
            &derived,
        ),
        call: Arc::new(call),
        derived: Arc::new(derived),
        attempt,
        contents,
        idempotency_digest: input.idempotency_key.map(|key| digest::of_label(agent.id, &key)),
        on_behalf_of,
        ttl: input.ttl_seconds,
        max_ttl: input.max_ttl_seconds,
        resumes: None,
        conversation: None,
        new_messages: Vec::new(),
        supplies_files: input.supplies_files.unwrap_or(false),
        consume: input.consume.unwrap_or(false),
    })
}

/// The scope of a call that comes with nothing but its prompt.
fn scope_of(call: &Call, prompt: Option<&str>, agent: &Agent) -> Result<Scope, Problem> {
    Ok(Scope {
        tool: call.tool.clone(),
        interface: call.interface.unwrap_or_default(),
        action: call.action,
        domain: named_or_only(call.domain.as_ref(), &agent.domains, "call.domain")?,
        environment: named_or_only(
            call.environment.as_ref(),
            &agent.environments,
            "call.environment",
        )?,
        declared_risk: None,
        unattended: false,
        within_credential: true,
        names_a_person: false,
        cites_evidence: false,
        prompt_signals: prompt.map(prompt_signals).unwrap_or_default(),
        over_budget: false,
    })
}

fn named_or_only<T: Clone + Display>(
    named: Option<&T>,
    choices: &[T],
    field: &str,
) -> Result<T, Problem> {
    match (named, choices) {
        (Some(choice), _) | (None, [choice]) => Ok(choice.clone()),
        (None, _) => {
            let choices: Vec<_> = choices.iter().map(T::to_string).collect();
            Err(Problem::invalid(
                field,
                format!("is required, since this agent has several: {}", choices.join(", ")),
            ))
        }
    }
}
