//! The erasable parts of a request.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use twokey_core::{
    BudgetUse, Call, Completion, Derived, EvidenceFile, EvidenceRef, FilePath, Grant, Label,
    Listing, Prose, Provenance, RawCall, RequestId, ReviewCase, Rule, Source, State, shorten,
    split_after_host,
};
use twokey_inspect::{leading_facts, mask_call, mask_text};
use twokey_policy::{
    AllowanceQuery, Decision, Facts, Footprint, Policy, RecordedPolicy, Scope, Seq, SessionFacts,
};

use super::{
    content::{Contents, Part, from_document, to_document},
    error::StoreError,
    request::RequestRecord,
    searchable::Folded,
};

const LONGEST_LISTED_TARGET: usize = 300;

/// What came with the call.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Details {
    pub request_hash: String,
    pub summary: Option<Prose>,
    pub correlation_id: Option<Label>,
    pub session: Option<Label>,
    pub turn: Option<Label>,
    pub sources: Vec<Source>,
    pub evidence_refs: Vec<EvidenceRef>,
    pub accepts_edits: bool,
    pub summary_quotes_arguments: bool,
    pub prompt_digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub needs: Option<twokey_policy::Needs>,
    /// Left out where nothing is known.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub provenance: Option<Provenance>,
}

impl Details {
    pub fn asking<'a>(&'a self, scope: &'a Scope, footprint: &'a Footprint) -> AllowanceQuery<'a> {
        AllowanceQuery {
            request_hash: &self.request_hash,
            scope,
            footprint,
            sources: &self.sources,
        }
    }
}

/// A decision, with the facts that it was made on other than the call and what was derived from it.
#[derive(Clone, Serialize, Deserialize)]
pub struct DecisionRecord {
    pub policy: RecordedPolicy,
    pub scope: Scope,
    pub session: Option<SessionFacts>,
    pub decision: Decision,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<BudgetUse>,
}

impl DecisionRecord {
    /// Policy's part alone. [`Self::in_session`] completes it.
    pub fn assess(
        policy: &Policy<&Grant, &Rule>,
        scope: &Scope,
        call: &Call,
        derived: &Derived,
    ) -> Self {
        let decision = twokey_policy::assess(&Facts { policy, scope, call, derived });
        Self {
            policy: policy.recorded(),
            scope: scope.clone(),
            session: None,
            decision,
            budgets: Vec::new(),
        }
    }

    pub fn without_session(self) -> Self {
        Self { decision: self.decision.without_session(), session: None, ..self }
    }

    pub fn in_session(self, session: Option<SessionFacts>) -> Self {
        Self { decision: self.decision.in_session(&self.scope, session.as_ref()), session, ..self }
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Evidence(pub Vec<EvidenceFile>);

/// What a voter saw and said.
#[derive(Serialize, Deserialize)]
pub struct Remark {
    pub request_hash: String,
    pub comment: Option<Prose>,
}

impl Remark {
    /// Those that came with a vote on the request's batch and not on the request itself, oldest first.
    pub fn on_batch(
        record: &RequestRecord,
        contents: &Contents,
    ) -> Result<Vec<(Seq, Self)>, StoreError> {
        let mut remarks = contents.all()?;
        remarks.retain(|(event, _)| {
            record.approval.ballots().iter().all(|ballot| ballot.seq != *event)
        });
        Ok(remarks)
    }

    pub fn new(request_hash: &str, comment: Option<Prose>) -> Self {
        Self {
            request_hash: request_hash.to_owned(),
            comment: comment.filter(|comment| !comment.trim().is_empty()),
        }
    }
}

/// The hash of a call that was not the approved one.
#[derive(Serialize, Deserialize)]
pub struct Mismatch {
    pub request_hash: String,
}

macro_rules! parts {
    ($($part:ty = $name:literal),+) => {
        $(impl Part for $part {
            const NAME: &str = $name;
        })+
    };
}

parts!(
    Call = "call",
    RawCall = "call",
    Derived = "derived",
    Details = "details",
    Listing = "listing",
    DecisionRecord = "grounds",
    Evidence = "evidence",
    Remark = "remark",
    Mismatch = "mismatch",
    Completion = "completion",
    Background = "review_background",
    Wanted = "files_wanted",
    Supplied = "files_supplied",
    ReviewCase = "review"
);

/// What rows show of a request, and what it is searched by. Secrets are masked before anything is
/// cut short, since half of one might not be recognized.
pub struct Listed {
    pub listing: Listing,
    pub summary: Folded,
    pub arguments: Folded,
}

pub fn listing(
    call: &Call,
    summary: Option<&str>,
    request_hash: &str,
) -> Result<Listed, StoreError> {
    let masked = mask_call(&to_document(call)?);
    let summary = summary.filter(|summary| !summary.trim().is_empty());
    let summary = summary.map(|summary| mask_text(summary, &masked.secrets).text);
    let reread: Call;
    let call = if masked.secrets.is_empty() {
        call
    } else {
        reread = from_document(&masked.text)?;
        &reread
    };
    Ok(Listed {
        listing: row_text(call, summary.as_deref(), request_hash),
        summary: Folded::new(summary.as_deref().unwrap_or(call.tool.as_str())),
        arguments: Folded::of_arguments(call),
    })
}

/// Without a summary, the tool and its first arguments stand in.
fn row_text(call: &Call, summary: Option<&str>, request_hash: &str) -> Listing {
    let declared = |text: Option<&str>, longest| {
        text.filter(|text| !text.trim().is_empty()).map(|text| shorten(text, longest))
    };
    let from_arguments = || {
        let first = call.arguments.iter().flatten().take(3).map(|(name, value)| {
            let value = match value {
                Value::String(text) => shorten(text, 80),
                Value::Array(_) => "[…]".into(),
                Value::Object(_) => "{…}".into(),
                scalar => scalar.to_string(),
            };
            format!(" {}={value}", shorten(name, 40))
        });
        format!("{}{}", call.tool, first.collect::<String>())
    };
    Listing {
        request_hash: request_hash.to_owned(),
        headline: declared(summary, 200).unwrap_or_else(from_arguments),
        facts: call.arguments.as_ref().and_then(leading_facts),
        lacks_summary: summary.is_none(),
        mutation_verb: declared(call.mutation_verb.as_deref(), 24),
        egress_target: call
            .egress_target
            .as_deref()
            .map(str::trim)
            .filter(|target| !target.is_empty())
            .map(listed_target),
        has_untrusted: false,
    }
}

/// Cut anywhere but at the end of its host.
fn listed_target(target: &str) -> String {
    let (host, rest) = split_after_host(target);
    let excess = host.chars().count().saturating_sub(LONGEST_LISTED_TARGET);
    let cut = if excess > 0 { "…" } else { "" };
    format!("{cut}{}{}", String::from_iter(host.chars().skip(excess)), shorten(rest, 100))
}

pub const SHOWN_PARTS: &[&str] = &[
    Call::NAME,
    Details::NAME,
    DecisionRecord::NAME,
    Remark::NAME,
    Completion::NAME,
    Wanted::NAME,
    ReviewCase::NAME,
];

/// What is frozen for the reviewer beside the call and its files.
#[derive(Serialize, Deserialize)]
pub struct Background {
    pub shows_summary: bool,
    /// The session's latest calls as they stood, newest first. By id, so that erasing one leaves no copy.
    pub earlier: Vec<(RequestId, State)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Wanted(pub(crate) Vec<FilePath>);

#[derive(Default, Serialize, Deserialize)]
pub struct Supplied(pub(crate) Vec<EvidenceFile>);

pub const FILE_PARTS: [&str; 2] = [Evidence::NAME, Supplied::NAME];
