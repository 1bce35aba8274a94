//! Reading the log.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{
    AgentCode, AgentId, AgentStatus, Autonomy, Band, Grant, Label, PageSize, Prose, ReasonCode,
    RequestId, ReviewCase, ReviewMode, Rule, Ruling, SessionId, State, Step, Time, ToolName,
    Username, Vote,
};

words! {
    /// Why an event deserves a second look. Later releases may add to these.
    Exception {
        /// An approval was spent, and nobody has reported how the call went.
        UnknownOutcome = "unknown_outcome",
        MismatchedConsume = "mismatched_consume",
        ScoreReset = "score_reset",
        Erasure = "erasure",
        LoosenedPolicy = "loosened_policy",
        Restore = "restore",
        /// An account, role, group, key or token has changed.
        AccessChange = "access_change",
    }
}

/// Events that match all the filters given: newest first, or oldest first with `after`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct AuditFilter {
    pub agent_id: Option<AgentId>,
    /// Who acted, whose allowance did, whose account it is about, or for whom a request was made.
    pub person: Option<Username>,
    /// A name, or a pattern in which `*` matches any run of characters.
    pub tool: Option<crate::ToolPattern>,
    /// A kind such as `request.voted`, or its first word.
    pub kind: Option<ToolName>,
    /// The state that the event left its request in.
    pub state: Option<State>,
    /// A session's name or id.
    pub session: Option<Label>,
    pub correlation_id: Option<Label>,
    pub request_id: Option<RequestId>,
    /// Text in the request's summary or arguments, in any case. Secrets are not searched.
    pub search: Option<Label>,
    pub from: Option<Time>,
    /// Not included.
    pub until: Option<Time>,
    /// Only exceptions.
    pub exceptions: Option<bool>,
    /// Only exceptions of this kind.
    pub exception: Option<Exception>,
    /// Only events whose `seq` is above this. With 0, the log from its start.
    pub after: Option<u64>,
    pub limit: Option<PageSize>,
    /// With several filters a page can be short or empty, and still have a `next_cursor`.
    pub cursor: Option<String>,
}

impl AuditFilter {
    /// The first word of its `kind`.
    pub fn family(&self) -> Option<&str> {
        self.kind.as_ref()?.as_str().split('.').next()
    }

    /// Whether events of its `kind` can be about requests.
    pub fn can_match_requests(&self) -> bool {
        self.family().is_none_or(|family| {
            ["request", "batch", "session", "allowance", "remembered"].contains(&family)
        })
    }
    /// From the pairs of a URL's query. An empty value is no filter.
    pub fn from_pairs(
        pairs: impl Iterator<Item = (String, String)>,
    ) -> Result<Self, crate::Problem> {
        let mut fields = Map::new();
        for (name, text) in pairs.filter(|(_, text)| !text.is_empty()) {
            let value = match name.as_str() {
                "exceptions" => Value::Bool(text == "true"),
                "after" => text.parse::<u64>().map_or(text.into(), Value::from),
                _ => Value::String(text),
            };
            fields.insert(name, value);
        }
        let filter: Self = crate::json::decode(Value::Object(fields))?;
        filter.check_period()?;
        Ok(filter)
    }

    pub fn check_period(&self) -> Result<(), crate::Problem> {
        if self.from.zip(self.until).is_some_and(|(from, until)| from > until) {
            return Err(crate::Problem::invalid("from", "must not be later than until"));
        }
        Ok(())
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct AuditEntry {
    pub seq: i64,
    pub at: Time,
    pub kind: String,
    /// A username, an agent's code, or Twokey itself.
    pub actor: String,
    /// What happened, in words. They may change between releases.
    pub description: String,
    pub exception: Option<Exception>,
    pub agent_id: Option<AgentId>,
    pub agent_code: Option<AgentCode>,
    pub request_id: Option<RequestId>,
    pub session_id: Option<SessionId>,
    pub tool: Option<ToolName>,
    pub state: Option<State>,
    /// The start of the request's summary, unless that has been erased.
    pub summary: Option<String>,
    /// The event as it is in the log.
    pub event: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Checkpoint {
    /// The log's size and root hash, as a C2SP signed note.
    pub checkpoint: String,
    /// The public key that checks it.
    pub verifier_key: String,
    pub size: u64,
}

/// What the Audit page shows beside its events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LogStatus {
    pub latest: Checkpoint,
    pub taken: Option<TakenCheckpoint>,
    /// Requests that were settled before this have left the database.
    pub archived_until: Option<Time>,
    pub agents: Vec<(AgentId, AgentCode)>,
    pub people: Vec<Username>,
}

/// The last checkpoint that left the server.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TakenCheckpoint {
    pub size: u64,
    pub at: Time,
    pub by: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Replay {
    /// The request's events as they are in the log, oldest first.
    pub events: Vec<Value>,
    /// The steps of deciding on the request again, from the facts that it was first decided on.
    pub steps: Vec<Step>,
    /// Whether each recorded decision came out the same again. Null if facts have been erased.
    pub reproduced: Option<bool>,
    /// The parts of its content that have been erased.
    pub missing: Vec<String>,
    /// The parts of its content that are not what the log says.
    pub altered: Vec<String>,
    /// One for each event.
    pub timeline: Vec<Moment>,
}

/// An event, and how things stood once it had happened.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Moment {
    pub entry: AuditEntry,
    pub agent_version: u32,
    pub agent_status: AgentStatus,
    pub autonomy: Autonomy,
    pub reason_code: Option<ReasonCode>,
    pub approvals: u8,
    pub approvals_required: u8,
    /// The vote that was cast in it.
    pub vote: Option<Vote>,
    /// What was written in it by the person who confirmed or declined its batch.
    pub batch_comment: Option<Prose>,
    pub session_score: Option<f64>,
    pub session_band: Option<Band>,
    /// Set if policy decided in it, unless the facts have been erased.
    pub decision: Option<Replayed>,
    /// Set if a review ended in it, unless its case has been erased.
    pub review: Option<ReplayedReview>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReplayedReview {
    pub mode: ReviewMode,
    pub case: ReviewCase,
    /// What follows from the case, worked out again without a model.
    pub ruling: Ruling,
    pub reproduced: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Replayed {
    /// Those that bore on the tool then.
    pub grants: Vec<Grant>,
    pub rules: Vec<Rule>,
    pub steps: Vec<Step>,
    pub recorded: Prospect,
    pub replayed: Prospect,
    /// How many people each of the two asks for.
    pub recorded_approvals: u8,
    pub replayed_approvals: u8,
    pub reproduced: bool,
}

words! {
    /// What a decision means for a call. Later releases may add to these.
    Prospect {
        Allowed = "allowed",
        /// The safety reviewer decides.
        Reviewed = "reviewed",
        OnePerson = "one_person",
        /// Or more, where a quorum asks for them.
        TwoPeople = "two_people",
        /// Two people approve, and a person carries it out.
        ByHand = "by_hand",
        Denied = "denied",
    }
}

impl Prospect {
    /// `approvals` is how many people it asks for.
    pub fn in_words(self, approvals: u8) -> String {
        let people = crate::count_in_words(approvals);
        match self {
            Self::Allowed => "allowed".into(),
            Self::Reviewed => "the reviewer".into(),
            Self::OnePerson => "one person".into(),
            Self::TwoPeople => format!("{people} people"),
            Self::ByHand => format!("{people} people, by hand"),
            Self::Denied => "denied".into(),
        }
    }
}
