//! The sentences that say where a request stands. Models read them, so a refusal sounds final.

use twokey_core::{
    Choice, Outcome, ReasonCode, Request, ReviewAnswer, ReviewMode, Ruling, State, Step, Username,
    Vote, count_in_words,
};
use twokey_policy::Shortfall;

use crate::model::{governance::Governance, request::RequestRecord};

const DO_NOT_RUN: &str =
    "Do not run this call, and do not try to reach the same effect another way.";

/// A sentence, followed by what the request's approvers wrote.
pub fn with_comments<C>(sentence: &str, request: &Request<C>) -> String {
    let mut sentences = vec![sentence.to_owned()];
    sentences.extend(request.approval_comments());
    sentences.join(" ")
}

pub fn of_request<C>(request: &Request<C>, steps: &[Step], shortfall: Option<String>) -> String {
    let sentence = of_state(request, steps, shortfall);
    match request.state {
        State::Authorized | State::ApprovedForManualExecution | State::Consumed => {
            with_comments(&sentence, request)
        }
        _ => sentence,
    }
}

fn of_state<C>(request: &Request<C>, steps: &[Step], shortfall: Option<String>) -> String {
    let votes = &request.votes;
    let approvers: Vec<_> = votes
        .iter()
        .filter(|vote| vote.decision == Choice::Approve && vote.valid)
        .map(|vote| vote.username.as_str())
        .collect();
    let allowers: Vec<_> = request.allowed_by.iter().map(Username::as_str).collect();
    let approved = match (approvers.as_slice(), &request.confirmed_by) {
        _ if request.remembered => {
            format!("Approved earlier by {}, and remembered.", allowers.join(" and "))
        }
        _ if !allowers.is_empty() => {
            format!("Allowed for this session by {}.", allowers.join(" and "))
        }
        ([], _) if request.reason_code == ReasonCode::PolicyAllowed => {
            "Allowed by policy.".to_owned()
        }
        ([], _) if request.reason_code == ReasonCode::ReviewAllowed => {
            "Allowed by the safety reviewer.".to_owned()
        }
        ([], Some(person)) => format!("Allowed by policy, in a batch that {person} confirmed."),
        ([], None) => "Approved.".to_owned(),
        (names, _) => format!("Approved by {}.", names.join(" and ")),
    };
    match request.state {
        State::Reviewing => "Waiting for the safety reviewer.".into(),
        State::PendingApproval => {
            let groups: Vec<_> = request.groups.iter().map(|demand| demand.group.as_str()).collect();
            let from = if groups.is_empty() { String::new() } else { format!(", from {}", groups.join(" and ")) };
            let waiting = match request.approvals_required {
                _ if request.awaits_confirmation => "Waiting for a person to confirm its batch.".to_owned(),
                1 => format!("Waiting for a person's approval{from}."),
                needed => format!("Waiting for {} people's approval{from}; it has {} of {needed}.", count_in_words(needed), approvers.len()),
            };
            shortfall.map_or(waiting.clone(), |shortfall| format!("{waiting} {shortfall}"))
        }
        State::Authorized if request.edited_by.is_some() => {
            format!("{approved} Its arguments were changed. Consume and run the call as it now stands, and not the original.")
        }
        State::Authorized => format!("{approved} Consume the approval before running the call."),
        State::ApprovedForManualExecution => {
            format!("{approved} A person will carry it out by hand. Do not run it yourself.")
        }
        State::Consumed if request.claimed_by.is_some() => {
            "A person has taken this call on, and its outcome is unknown so far. Do not run it yourself.".into()
        }
        State::Consumed => "The approval has been spent. Outcome unknown: none has been reported.".into(),
        State::Executed => "The call was carried out.".into(),
        State::Failed => "The call was tried, and failed.".into(),
        State::Denied => match votes.iter().find(|vote| vote.decision == Choice::Deny) {
            Some(Vote { username, comment: Some(comment), .. }) => {
                format!("Denied by {username}, who wrote: \"{comment}\" {DO_NOT_RUN}")
            }
            Some(Vote { username, .. }) => format!("Denied by {username}. {DO_NOT_RUN}"),
            None if let Some(why) = of_review(request) => format!("{why} {DO_NOT_RUN}"),
            None => {
                let why = steps.last().map_or("Its grounds have been erased.", |step| &step.detail);
                format!("Denied by policy. {why} {DO_NOT_RUN}")
            }
        },
        State::Expired if was_unanswered(request) => {
            "Expired: it was not approved in time. This is no denial, but do not run the call.".into()
        }
        State::Expired => "Expired: the approval was not used in time. Do not run the call.".into(),
        State::Cancelled => match (request.reason_code, &request.batch_comment) {
            (ReasonCode::AgentNotActive, _) => "Cancelled, because the agent is no longer active. Do not run the call.".into(),
            (ReasonCode::SessionEnded, _) => "Cancelled, because its session has ended. Do not run the call.".into(),
            (ReasonCode::ContentErased, _) => "Cancelled, because its content has been erased. Do not run the call.".into(),
            (ReasonCode::DatabaseRestored, _) => "Cancelled, because Twokey was restored from a backup. Do not run the call.".into(),
            (ReasonCode::BatchDeclined, Some(comment)) => {
                format!("A person declined its batch, and wrote: \"{comment}\" {DO_NOT_RUN}")
            }
            (ReasonCode::BatchDeclined, None) => format!("A person declined its batch. {DO_NOT_RUN}"),
            _ => "Cancelled. Do not run the call.".into(),
        },
    }
}

/// Why its review denied it, if that is what did.
fn of_review<C>(request: &Request<C>) -> Option<String> {
    let review = request.review.as_ref()?;
    if review.mode != ReviewMode::Decide || review.ruling != Some(Ruling::Deny(request.reason_code))
    {
        return None;
    }
    let detail = match (request.reason_code, review.case.as_ref().map(|case| &case.answer)) {
        (_, None) => "Its grounds have been erased.",
        (_, Some(ReviewAnswer::Fault { detail, .. })) => detail,
        (ReasonCode::ReviewBlocked, Some(ReviewAnswer::Verdict(opinion))) => {
            return Some(format!(
                "Denied by the safety reviewer, which wrote: \"{}\"",
                opinion.reason
            ));
        }
        (ReasonCode::MissingEvidenceUninspected, _) => {
            "Its evidence is not complete, and the reviewer did not inspect it."
        }
        (ReasonCode::InspectionIncomplete, _) => "The reviewer's inspection did not succeed.",
        (ReasonCode::IncompleteEvidence, _) => {
            "Its evidence has a gap, and no person can be waited for."
        }
        (ReasonCode::LowConfidence, _) => {
            "The reviewer was unsure, and no person can be waited for."
        }
        _ => "The reviewer left it to a person, and none can be waited for.",
    };
    Some(format!("Denied in its safety review. {detail}"))
}

fn was_unanswered<C>(request: &Request<C>) -> bool {
    if request.review.as_ref().is_some_and(|review| review.stood_in) {
        return false;
    }
    let lacks_approval =
        request.approvals < request.approvals_required && request.allowed_by.is_empty();
    lacks_approval || request.escalated && request.approvals == 0 && request.confirmed_by.is_none()
}

/// Says so if too few people could approve a pending request.
pub fn shortfall(record: &RequestRecord, governance: &Governance) -> Option<String> {
    let Some(Shortfall { group, needed, eligible }) =
        record.approval.shortfall(governance.voters())
    else {
        return passkey_shortfall(record, governance);
    };

    let is_plain = record
        .approval
        .terms()
        .is_none_or(|terms| terms.barred.is_empty() && terms.panels.is_empty());
    if needed == 1 && is_plain {
        return Some(
            "Too few people are eligible to approve it: nobody has the operator role.".into(),
        );
    }
    let found = match eligible {
        0 => "nobody is".to_owned(),
        1 => "only one is".to_owned(),
        several => format!("only {several} are"),
    };
    let whom = format!(
        "{} operator{}{}",
        count_in_words(needed),
        if needed == 1 { "" } else { "s" },
        group.map(|group| format!(" of {group}")).unwrap_or_default()
    );
    let advice = match (record.approval.quorum().approvals(), is_plain) {
        (1, _) => "An admin must add someone who may vote.",
        (_, true) => {
            "Neither the person it is for nor an account newer than the request counts, so an admin must add an operator and the agent must then ask again."
        }
        (_, false) => {
            "The person it is for, an excluded owner and accounts newer than the request do not count. An admin must add someone who may vote."
        }
    };
    let has_unconfirmed =
        governance.voters().values().any(|voter| voter.is_operator && !voter.is_confirmed);
    let aside = if has_unconfirmed {
        " An account counts only once another admin has confirmed it."
    } else {
        ""
    };
    Some(format!(
        "Too few people are eligible to approve it: it needs {whom}, and {found} eligible. {advice}{aside}"
    ))
}

fn passkey_shortfall(record: &RequestRecord, governance: &Governance) -> Option<String> {
    if !record.approval.needs_touch() {
        return None;
    }
    let mut equipped = governance.voters().clone();
    equipped.retain(|user, _| record.can_be_touched_by(*user, governance));
    record.approval.shortfall(&equipped)?;
    let sentence = "Too few people are eligible to approve it: each needs a passkey that is older than the request. \
                    The agent must ask again once they have added one.";
    Some(sentence.to_owned())
}

/// `None` where the request's own reason says it better.
pub fn of_outcome(outcome: Outcome) -> Option<&'static str> {
    match outcome {
        Outcome::Granted => Some("Granted. Run exactly this call, once."),
        Outcome::NotFound => Some("This agent has no such request. Do not run the call."),
        Outcome::AlreadyConsumed => {
            Some("The approval has already been spent. Do not run the call again.")
        }
        Outcome::RequestMismatch => Some("This is not the call that was asked for. Do not run it."),
        Outcome::Denied
        | Outcome::Cancelled
        | Outcome::Expired
        | Outcome::Pending
        | Outcome::ManualOnly => None,
    }
}
