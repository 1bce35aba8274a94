//! A model's review of one call.

use serde::{Deserialize, Serialize};

use crate::{EvidenceFile, FilePath, Items, ReasonCode, RequestId, Risk, Text, Time};

words! {
    /// What the safety reviewer does with a grant's calls.
    #[derive(Default)]
    ReviewMode {
        #[default]
        Off = "off",
        /// A person decides, with its opinion on the card.
        Advise = "advise",
        /// Its allow stands in for a single approval, and its block denies.
        Decide = "decide",
    }
}

words! {
    ReviewDecision {
        Allow = "allow",
        Block = "block",
        Defer = "defer",
    }
}

/// The model's verdict.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Opinion {
    pub decision: ReviewDecision,
    pub risk: Risk,
    pub categories: Items<Text<1, 100>, 0, 12>,
    pub reason: Text<1, 4000>,
    pub confidence: Confidence,
}

/// From 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(try_from = "f64")]
pub struct Confidence(f64);

impl Confidence {
    pub fn get(self) -> f64 {
        self.0
    }
}

impl TryFrom<f64> for Confidence {
    type Error = &'static str;

    fn try_from(number: f64) -> Result<Self, Self::Error> {
        if (0.0..=1.0).contains(&number) { Ok(Self(number)) } else { Err("must be from 0 to 1") }
    }
}

words! {
    Completeness {
        Complete = "complete",
        /// All bytes are there, but they need correlating.
        Reviewable = "reviewable",
        /// There is a hard gap.
        Incomplete = "incomplete",
    }
}

/// How much of what a call will do can be told from its evidence.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Rating {
    pub completeness: Completeness,
    /// Why it is not complete, hard gaps first.
    pub notes: Vec<String>,
}

words! {
    /// How an inspection ended. It never depends on what the script printed.
    InspectionResult {
        Succeeded = "succeeded",
        /// The script raised an error, or passed its memory limit.
        Failed = "failed",
        TimedOut = "timed_out",
        /// It printed more than the limit.
        CutShort = "cut_short",
        /// It ran without some of the files that it asked for.
        FilesMissing = "files_missing",
        /// The server has no working sandbox, so nothing ran.
        NoSandbox = "no_sandbox",
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Inspection {
    pub script: String,
    /// The workspace files that it asked for.
    pub files: Vec<FilePath>,
    pub result: InspectionResult,
    /// SHA-256 of what it printed, in hex. The output itself is not kept.
    pub output_digest: String,
}

words! {
    /// Why a review gave no verdict. Later releases may add to these.
    ReviewFault {
        NoModel = "no_model",
        Unreachable = "unreachable",
        /// The model's server answered with an error.
        Refused = "refused",
        TimedOut = "timed_out",
        Malformed = "malformed",
        SecondInspection = "second_inspection",
        /// Twokey stopped during the review.
        Interrupted = "interrupted",
        /// The request was settled first.
        Overtaken = "overtaken",
    }
}

/// What a review ended in.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
pub enum ReviewAnswer {
    Verdict(Opinion),
    Fault { kind: ReviewFault, detail: String },
}

/// What follows from a review, where the reviewer decides.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(tag = "result", content = "reason_code", rename_all = "snake_case")]
pub enum Ruling {
    Allow,
    /// With the code that would have denied it, had no person been there.
    ToAPerson(ReasonCode),
    Deny(ReasonCode),
}

/// All that is kept of a review.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct ReviewCase {
    pub model: Option<String>,
    /// Null if the review ended before its evidence was read.
    pub rating: Option<Rating>,
    pub inspection: Option<Inspection>,
    pub answer: ReviewAnswer,
    /// As the model's server counted them.
    pub tokens: Tokens,
    pub milliseconds: u64,
}

impl ReviewCase {
    pub fn opinion(&self) -> Option<&Opinion> {
        match &self.answer {
            ReviewAnswer::Verdict(opinion) => Some(opinion),
            ReviewAnswer::Fault { .. } => None,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Tokens {
    pub input: u64,
    pub output: u64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
pub struct Review {
    pub mode: ReviewMode,
    /// Workspace files that the reviewer waits for. Answer with `requests/supply`.
    pub files_wanted: Vec<FilePath>,
    /// Null while the review runs.
    pub finished_at: Option<Time>,
    /// Null while it runs, and once the request's content is erased.
    pub case: Option<ReviewCase>,
    /// Null while it runs. It has no effect where the reviewer only advises.
    pub ruling: Option<Ruling>,
    /// Whether its allow takes the place of the approval.
    pub stood_in: bool,
}

pub const MOST_WANTED_FILES: usize = 32;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Supply {
    pub id: RequestId,
    /// Those of `files_wanted` that can be given, each under the path asked for.
    pub files: Items<EvidenceFile, 0, MOST_WANTED_FILES>,
}

/// The reviewer's work over a period.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ReviewCounts {
    pub reviews: u64,
    pub faults: u64,
    /// Of its allows and blocks that people went on to decide.
    pub agreed: u64,
    pub disagreed: u64,
    pub tokens: Tokens,
}
