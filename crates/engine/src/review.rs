//! The safety reviewer: a model's bounded look at one call, outside the writer.

mod conclude;
mod conversation;
mod model;
mod packet;
mod reply;
mod sandbox;
mod settings;
mod supply;
mod worker;

pub(crate) use conclude::count_agreement;
use serde::{Deserialize, Serialize};
pub use settings::ReviewerSettings;
use twokey_core::{
    EvidenceFile, FilePath, FrozenFile, RequestId, Review, ReviewCase, ReviewDecision, ReviewMode,
    Ruling, State, Time, UntrustedContext,
};
use twokey_policy::Verdict;

use crate::{
    StoreError, digest,
    request::{Evidence, Record},
    store::{Content, Contents, Part, Write},
};

const EARLIER_CALLS: usize = 10;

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
    shows_summary: bool,
    /// The session's latest calls as they stood, newest first. By id, so that erasing one leaves no copy.
    earlier: Vec<(RequestId, State)>,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Wanted(Vec<FilePath>);

#[derive(Default, Serialize, Deserialize)]
pub struct Supplied(Vec<EvidenceFile>);

crate::request::parts!(
    Background = "review_background",
    Wanted = "files_wanted",
    Supplied = "files_supplied",
    ReviewCase = "review"
);

pub const SHOWN_PARTS: [&str; 2] = [Wanted::NAME, ReviewCase::NAME];
pub const FILE_PARTS: [&str; 2] = [Evidence::NAME, Supplied::NAME];

impl Record {
    pub fn review_stage(&self) -> Option<Stage> {
        self.review.as_ref().map(|review| review.stage)
    }

    fn enter_stage(&mut self, stage: Stage) {
        self.review.iter_mut().for_each(|review| review.stage = stage);
    }

    /// Whether a review's result could still matter.
    fn has_use_for_review(&self) -> bool {
        self.approval.state().is_undecided()
    }

    pub fn waits_for_files(&self) -> bool {
        self.review_stage() == Some(Stage::AwaitsFiles) && self.has_use_for_review()
    }
}

/// Lines a new request up, if its grant has it reviewed. Returns the content to store with it.
pub(crate) async fn line_up(
    tx: &mut Write,
    record: &mut Record,
    supplies_files: bool,
) -> Result<Option<Content>, crate::Error> {
    let mode = match &record.verdict {
        Verdict::Permitted(permit)
            if permit.review != ReviewMode::Off && record.has_use_for_review() =>
        {
            permit.review
        }
        _ => return Ok(None),
    };
    record.review = Some(ReviewRecord { mode, supplies_files, stage: Stage::Running });
    let discards = tx.governance().agent(record.agent_id)?.prompt_policy.untrusted_context
        == UntrustedContext::Discard;
    let mut earlier = Vec::new();
    if record.session_id.is_some() && !discards {
        let filter =
            twokey_core::RequestFilter { session_id: record.session_id, ..Default::default() };
        let latest = tx.read().requests_matching(&filter, record.seq(), EARLIER_CALLS).await?;
        earlier.extend(latest.iter().map(|call| (call.id, call.approval.state())));
    }
    tx.insert_review(record).await?;
    Ok(Some(Content::new(&Background { shows_summary: !discards, earlier })?))
}

pub(crate) fn view(record: &Record, contents: &Contents) -> Result<Option<Review>, StoreError> {
    let Some(review) = &record.review else { return Ok(None) };
    let mut view = Review {
        mode: review.mode,
        files_wanted: Vec::new(),
        finished_at: None,
        case: None,
        ruling: None,
        stood_in: record.approval.is_allowed_by_reviewer(),
    };
    if record.waits_for_files() {
        view.files_wanted = contents.latest::<Wanted>()?.unwrap_or_default().0;
    }
    if let Stage::Finished { at, ruling, .. } = review.stage {
        (view.finished_at, view.ruling, view.case) = (Some(at), Some(ruling), contents.latest()?);
    }
    Ok(Some(view))
}

/// From contents that hold [`FILE_PARTS`]. The model and people are shown the same.
pub(crate) fn frozen_files(contents: &Contents) -> Result<Vec<FrozenFile>, StoreError> {
    let attached =
        contents.latest::<Evidence>()?.unwrap_or_default().0.into_iter().map(|file| (file, false));
    let supplied =
        contents.latest::<Supplied>()?.unwrap_or_default().0.into_iter().map(|file| (file, true));
    let freeze = |(file, was_supplied): (EvidenceFile, bool)| FrozenFile {
        digest: digest::sha256(&[file.content.as_bytes()]),
        file,
        was_supplied,
    };
    Ok(attached.chain(supplied).map(freeze).collect())
}
