//! The safety reviewer: a model's bounded look at one call, outside the writer.

mod conclude;
mod conversation;
mod model;
mod packet;
mod reply;
mod sandbox;
mod supply;
mod worker;

use twokey_core::{
    EVIDENCE_BYTES, EVIDENCE_FILE_BYTES, EvidenceFile, FrozenFile, Problem, Review, ReviewMode,
    UntrustedContext,
};
use twokey_inspect::mask_text;
use twokey_policy::Verdict;

use crate::{
    StoreError,
    model::{
        content::{Content, Contents},
        digest,
        parts::{Background, Evidence, Supplied, Wanted},
        request::RequestRecord,
        review::{ReviewRecord, Stage},
        visibility::Visibility,
    },
    store::Transaction,
};

const EARLIER_CALLS: usize = 10;

/// Queues a new request for review, if its grant asks for one. Returns the content to store with it.
pub(crate) async fn enqueue(
    tx: &mut Transaction,
    record: &mut RequestRecord,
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
        let latest = tx
            .read()
            .requests_matching(&Visibility::Everything, &filter, record.seq(), EARLIER_CALLS)
            .await?;
        earlier.extend(latest.iter().map(|call| (call.id, call.approval.state())));
    }
    tx.insert_review(record).await?;
    Ok(Some(Content::new(&Background { shows_summary: !discards, earlier })?))
}

pub(crate) fn view(
    record: &RequestRecord,
    contents: &Contents,
) -> Result<Option<Review>, StoreError> {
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
        view.finished_at = Some(at);
        view.ruling = Some(ruling);
        view.case = contents.latest()?;
    }
    Ok(Some(view))
}

/// From contents that hold [`FILE_PARTS`]. The model and people are shown the same, with secrets masked.
pub(crate) fn frozen_files(contents: &Contents) -> Result<Vec<FrozenFile>, StoreError> {
    let Evidence(attached) = contents.latest::<Evidence>()?.unwrap_or_default();
    let Supplied(supplied) = contents.latest::<Supplied>()?.unwrap_or_default();
    let freeze = |file: EvidenceFile, was_supplied: bool| {
        let masked = mask_text(&file.content, &[]);
        FrozenFile {
            digest: digest::sha256(&[file.content.as_bytes()]),
            file: EvidenceFile { content: masked.text, ..file },
            was_supplied,
            is_masked: !masked.secrets.is_empty(),
        }
    };
    let attached = attached.into_iter().map(|file| freeze(file, false));
    let supplied = supplied.into_iter().map(|file| freeze(file, true));
    Ok(attached.chain(supplied).collect())
}

pub fn check_evidence(files: &[EvidenceFile], field: &str) -> Result<(), Problem> {
    if let Some(index) = files.iter().position(|file| file.content.len() > EVIDENCE_FILE_BYTES) {
        return Err(Problem::invalid(
            &format!("{field}[{index}].content"),
            "must be at most 256 KiB",
        ));
    }
    if files.iter().map(|file| file.content.len()).sum::<usize>() > EVIDENCE_BYTES {
        return Err(Problem::invalid(field, "must be at most 4 MiB in all"));
    }
    Ok(())
}
