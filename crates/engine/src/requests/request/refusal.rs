//! What a caller is told when a request cannot take their vote, claim or report.

use twokey_core::{Problem, State};
use twokey_policy::{Approval, VoteRefusal};

use crate::model::{
    error::{conflict, forbidden},
    request::RequestRecord,
};

pub fn wrong_state(record: &RequestRecord) -> Problem {
    not_from(record.approval.state())
}

fn not_from(state: State) -> Problem {
    conflict(match state {
        State::Reviewing => "The safety reviewer is still looking at this request.",
        State::PendingApproval => "This request is still waiting for approval.",
        State::Authorized => "This request is already approved, for the agent to consume.",
        State::ApprovedForManualExecution => {
            "This request is already approved, for a person to claim."
        }
        State::Consumed => "This request has already been consumed or claimed.",
        State::Executed | State::Failed => "This request already has its outcome.",
        State::Denied => "This request has been denied.",
        State::Expired => "Expired: this request ran out of time.",
        State::Cancelled => "This request has been cancelled.",
    })
}

pub fn vote_refusal(refusal: VoteRefusal, approval: &Approval) -> Problem {
    match refusal {
        VoteRefusal::WrongState => not_from(approval.state()),
        VoteRefusal::OwnAgent => {
            forbidden("You own this agent, and its owner may not vote on this call.")
        }
        VoteRefusal::NotInGroup => {
            let groups: Vec<_> = approval.voting_groups().map(ToString::to_string).collect();
            forbidden(&format!(
                "Only members of {} decide this request, and you are not one.",
                groups.join(" or ")
            ))
        }
        VoteRefusal::AwaitsOtherGroup => {
            conflict("Your group has given its approvals. The rest must come from another.")
        }
        VoteRefusal::NeedsTouch => {
            forbidden("Approving under dual control needs a touch of your passkey.").at("touch")
        }
        VoteRefusal::NotAnOperator => forbidden("Deciding needs the operator role."),
        VoteRefusal::NotTheOwner => forbidden(&format!(
            "This is a personal agent, so its owner, {}, decides this request.",
            approval.sole_decider().map(ToString::to_string).unwrap_or_default()
        )),
        VoteRefusal::OwnRequest => {
            forbidden("This call is made on your behalf, so other people must approve it.")
        }
        VoteRefusal::NewerThanRequest => forbidden(
            "Your account, operator role or reset sign-in is newer than this request, so you cannot be one of its approvers.",
        ),
        VoteRefusal::Unconfirmed => forbidden(
            "Another admin must confirm your account before it counts as a separate person, as this request needs.",
        ),
        VoteRefusal::AwaitsBatch => {
            conflict("This request waits only for its batch to be confirmed.")
        }
        VoteRefusal::AlreadyApproved if approval.quorum().approvals() == 2 => {
            conflict("You have approved this request. It needs a second person.")
        }
        VoteRefusal::AlreadyApproved => {
            conflict("You have approved this request. It needs others too.")
        }
    }
}
