//! A request's safety review as it is stored.

use serde::{Deserialize, Serialize};
use twokey_core::{
    EvidenceFile, FilePath, RequestId, ReviewCase, ReviewCounts, ReviewDecision, ReviewMode,
    Ruling, Settlement, State, Time,
};

use super::parts::parts;
use super::{content::Part, parts::Evidence, request::RequestRecord};

/// The part of a review that holds no text.
#[derive(Clone, Serialize, Deserialize)]
pub struct ReviewRecord {
    pub mode: ReviewMode,
    pub supplies_files: bool,
    pub stage: Stage,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stage {
    Running,
    AwaitsFiles,
    Finished { at: Time, decision: Option<ReviewDecision>, ruling: Ruling },
}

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

parts!(
    Background = "review_background",
    Wanted = "files_wanted",
    Supplied = "files_supplied",
    ReviewCase = "review"
);

pub const FILE_PARTS: [&str; 2] = [Evidence::NAME, Supplied::NAME];

impl RequestRecord {
    pub fn review_stage(&self) -> Option<Stage> {
        self.review.as_ref().map(|review| review.stage)
    }

    pub fn enter_stage(&mut self, stage: Stage) {
        self.review.iter_mut().for_each(|review| review.stage = stage);
    }

    /// Whether a review's result could still matter.
    pub fn has_use_for_review(&self) -> bool {
        self.approval.state().is_undecided()
    }

    pub fn waits_for_files(&self) -> bool {
        self.review_stage() == Some(Stage::AwaitsFiles) && self.has_use_for_review()
    }
}

/// For a request that has just been settled.
pub fn count_agreement(record: &RequestRecord, settlement: Settlement) -> Option<ReviewCounts> {
    let Stage::Finished { decision, .. } = record.review_stage()? else { return None };
    let agrees = match (decision?, settlement) {
        (ReviewDecision::Allow, Settlement::Approved)
        | (ReviewDecision::Block, Settlement::Rejected) => true,
        (ReviewDecision::Allow, Settlement::Rejected)
        | (ReviewDecision::Block, Settlement::Approved) => false,
        _ => return None,
    };
    Some(ReviewCounts { agreed: agrees.into(), disagreed: (!agrees).into(), ..Default::default() })
}
