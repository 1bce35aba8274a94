use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    Action, AfterDualControl, AgentCode, AgentId, BatchId, BudgetUse, Call, Choice, CredentialId,
    Domain, Environment, EvidenceFile, EvidenceRef, GroupDemand, Interface, Items, KeyId, Label,
    MessageText, PageSize, PromptSignal, Prose, RawCall, ReasonCode, RequestId, Review, Risk,
    Seconds, SessionId, SessionRisk, Source, State, Text, Time, ToolName, Untrusted, Username,
    Vote,
};

words! {
    /// What came of a consume: the first of these that applies. Only `granted` permits the call.
    Outcome {
        NotFound = "not_found",
        AlreadyConsumed = "already_consumed",
        Denied = "denied",
        Cancelled = "cancelled",
        Expired = "expired",
        RequestMismatch = "request_mismatch",
        Pending = "pending",
        ManualOnly = "manual_only",
        Granted = "granted",
    }
}

words! {
    CompletionStatus {
        Executed = "executed",
        Failed = "failed",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct NewRequest {
    pub call: Call,
    /// The agent's own account of the call. It is shown as unverified, and is not hashed.
    pub summary: Option<Prose>,
    /// Set if the summary quotes the arguments, so that notifications leave it out.
    pub summary_quotes_arguments: Option<bool>,
    /// Time to decide. By default the grant's, and never more than the grant's maximum.
    pub ttl_seconds: Option<Seconds>,
    /// No extension takes the deadline further than this from now: the caller will not wait longer.
    pub max_ttl_seconds: Option<Seconds>,
    /// Posting again with the same key and call returns the first request.
    pub idempotency_key: Option<Label>,
    pub correlation_id: Option<Label>,
    /// The person for whom the agent acts, who cannot be one of two approvers.
    pub on_behalf_of: Option<Username>,
    /// If given, the call is denied unless this is the grant's risk.
    pub risk: Option<Risk>,
    /// An operator may change the arguments. The caller must then consume and run the request's `call`.
    pub accepts_edits: Option<bool>,
    /// The prompt behind the call, to be checked for injection. Only its digest is kept.
    pub prompt: Option<Text<0, 8000>>,
    /// What the user has said. Like `prompt`, it makes the values in it trusted for the session, but
    /// it can be long and is not checked for injection.
    pub user_message: Option<MessageText>,
    pub evidence_refs: Option<Items<EvidenceRef, 0, 100>>,
    pub evidence: Option<Items<EvidenceFile, 0, 1000>>,
    /// The caller will answer a review's `files_wanted` while it waits.
    pub supplies_files: Option<bool>,
    /// The harness's name for the conversation. Without one there is no score and no allowance.
    pub session: Option<Label>,
    /// If the session has ended, go on in a new one that starts with its score and no allowances.
    /// That is named by adding `#2`, `#3` and so on.
    pub resume: Option<bool>,
    /// Names the user's message. One that the session has not seen lets its score fade a step.
    pub turn: Option<Label>,
    /// Who asked for the confirmation. Only a request with sources can make or use an allowance.
    pub sources: Option<Items<Source, 0, 100>>,
    /// Nobody can be waited for: deny the call if it needs a person.
    pub unattended: Option<bool>,
    /// Consume in the same step if the call is authorized. The answer then has an `outcome`.
    pub consume: Option<bool>,
    /// As in `requests/consume`.
    pub attempt_id: Option<Label>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema), schemars(rename = "Request"))]
pub struct Request<C = Call> {
    pub id: RequestId,
    pub state: State,
    pub reason_code: ReasonCode,
    /// A sentence fit to hand to the model. It carries the comments of those who decided.
    pub reason: String,
    /// SHA-256 of the RFC 8785 form of `{"agent": agent_id, "call": call}`, in hex.
    pub request_hash: String,
    /// The call as it was sent and hashed, or as an operator edited it. People get its secrets masked.
    pub call: C,
    /// What is masked in `call`, up to 100. Empty for its agent, which gets the exact call.
    #[serde(default)]
    pub secrets: Vec<crate::MaskedSecret>,
    pub accepts_edits: bool,
    /// Set once it has been edited. This call can then never be consumed.
    pub original_call: Option<C>,
    pub edited_by: Option<Username>,
    pub summary: Option<Prose>,
    /// The grant's risk. Null if policy denied the call at once.
    pub risk: Option<Risk>,
    pub created_at: Time,
    /// While the request is open, the deadline to decide, consume or claim it.
    pub expires_at: Time,
    pub approvals_required: u8,
    /// How many approvals still count, or did when it closed.
    pub approvals: u8,
    pub votes: Vec<Vote>,
    /// With any, only these groups' members vote, and each group must give its approvals.
    pub groups: Vec<GroupDemand>,
    /// Whether each approval needs a passkey's touch.
    pub touch_required: bool,
    /// Null unless the request needs two people.
    pub after_dual_control: Option<AfterDualControl>,
    /// The request's page in the console.
    pub url: String,
    pub agent_id: AgentId,
    pub agent_code: AgentCode,
    /// The key that asked, or that issued the credential that did.
    pub key_id: Option<KeyId>,
    pub key_name: Option<Label>,
    pub credential_id: Option<CredentialId>,
    pub interface: Interface,
    /// Null if the call named none and no grant matched.
    pub action: Option<Action>,
    pub domain: Domain,
    pub environment: Environment,
    pub on_behalf_of: Option<Username>,
    pub correlation_id: Option<Label>,
    pub session: Option<Label>,
    pub turn: Option<Label>,
    pub sources: Vec<Source>,
    pub session_id: Option<SessionId>,
    /// As it stood when policy last decided on the request.
    pub session_risk: Option<SessionRisk>,
    /// Whether the session's risk calls for a person, whatever policy says.
    pub escalated: bool,
    /// Null unless its grant has it reviewed. After an edit, it is about `original_call`.
    pub review: Option<Review>,
    pub batch_id: Option<BatchId>,
    /// Whether it waits for its batch to be confirmed.
    pub awaits_confirmation: bool,
    /// Who confirmed its batch.
    pub confirmed_by: Option<Username>,
    /// Who declined its batch, if that is what cancelled it.
    pub declined_by: Option<Username>,
    /// What the person who confirmed or declined its batch wrote.
    pub batch_comment: Option<Prose>,
    /// Whose allowances, or whose remembered approvals, stood in for its approval.
    pub allowed_by: Vec<Username>,
    /// Whether remembered approvals did.
    pub remembered: bool,
    /// What a vote with `remember` would let pass in this repository. Empty unless the request is pending.
    pub rememberable: Vec<String>,
    pub evidence_refs: Vec<EvidenceRef>,
    /// SHA-256 of the prompt, in hex. The prompt itself is not kept.
    pub prompt_digest: Option<String>,
    pub prompt_signals: Vec<PromptSignal>,
    /// The arguments that came from the free text of an earlier output, up to 100.
    #[serde(default)]
    pub untrusted: Vec<Untrusted>,
    /// The paths of the arguments that the user gave, up to 100. Null if no message of theirs is known.
    pub given: Option<Vec<String>>,
    /// How it stood to its grants' budgets.
    #[serde(default)]
    pub budgets: Vec<BudgetUse>,
    pub consumed_at: Option<Time>,
    /// Who took on a manual call.
    pub claimed_by: Option<Username>,
    pub completion: Option<Completion>,
    /// From then on `call` holds only the tool, and the hash and all other text are empty.
    pub erased_at: Option<Time>,
    /// Only in the answer to a create with `consume`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outcome: Option<Outcome>,
    /// Only in the answer to an erasure, and on its card: the archive's files that still hold some of its content.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unreached_archives: Vec<String>,
}

/// A request whose call is passed through as it is stored.
pub type RawRequest = Request<RawCall>;

impl<C> Request<C> {
    /// Who confirmed or declined its batch.
    pub fn batch_voter(&self) -> Option<&Username> {
        self.declined_by.as_ref().or(self.confirmed_by.as_ref())
    }

    /// What those who approved it wrote for the agent, a sentence each.
    pub fn approval_comments(&self) -> impl Iterator<Item = String> {
        let sentence = |name: &Username, comment: &Prose| {
            format!("{name} approved this call, and wrote: \"{comment}\"")
        };
        let mut sentences = Vec::new();
        for vote in &self.votes {
            if vote.decision == Choice::Approve
                && vote.valid
                && let Some(comment) = &vote.comment
            {
                sentences.push(sentence(&vote.username, comment));
            }
        }
        if self.declined_by.is_none()
            && let Some(name) = &self.confirmed_by
            && let Some(comment) = &self.batch_comment
        {
            sentences.push(sentence(name, comment));
        }
        sentences.into_iter()
    }
}

/// What was reported after the call ran.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Completion {
    pub status: CompletionStatus,
    /// SHA-256 of the RFC 8785 form of the output, in hex.
    pub output_digest: Option<String>,
    /// The kinds of injection pattern in the output.
    pub output_signals: Vec<PromptSignal>,
    pub evidence_refs: Vec<EvidenceRef>,
    pub at: Time,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RequestRef {
    pub id: RequestId,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Wait {
    pub id: RequestId,
    /// From 0 to 60; by default 30.
    #[cfg_attr(feature = "schema", schemars(range(max = 60)))]
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Consume {
    pub id: RequestId,
    /// What is about to run. The server hashes it again.
    pub call: Call,
    /// Drawn at random for each try at running the tool. Sending it again within 60 seconds
    /// repeats a `granted` whose answer was lost.
    pub attempt_id: Option<Label>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Consumption {
    pub outcome: Outcome,
    pub reason: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Claim {
    pub id: RequestId,
    /// The hash of the call that the person was shown.
    pub request_hash: Text<1, 200>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Complete {
    pub id: RequestId,
    pub status: CompletionStatus,
    /// Any JSON. Only digests are kept.
    pub output: Option<Value>,
    /// In place of an output that is too large to send: its SHA-256, in hex.
    pub output_digest: Option<Text<64, 64>>,
    /// What `requests/scan` found in such an output.
    pub output_signals: Option<Items<PromptSignal, 0, 100>>,
    pub evidence_refs: Option<Items<EvidenceRef, 0, 100>>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Scan {
    /// Any JSON, such as a piece of a large output's text.
    pub output: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Scanned {
    /// The kinds of injection pattern in it.
    pub output_signals: Vec<PromptSignal>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Extend {
    pub id: RequestId,
    /// Added to the deadline, as far as the grant's maximum allows.
    pub seconds: Seconds,
}

/// Requests that match all the filters given, newest first.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct RequestFilter {
    pub state: Option<State>,
    pub agent_id: Option<AgentId>,
    pub tool: Option<ToolName>,
    pub session_id: Option<SessionId>,
    pub limit: Option<PageSize>,
    pub cursor: Option<String>,
}
