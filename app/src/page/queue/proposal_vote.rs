//! The bar under a proposal, where it is applied, denied or withdrawn.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Choice, ErrorCode, Proposal, ProposalDetail, ProposalRef, ProposalState};

use crate::{
    api,
    component::{Confirm, Fields, Input, Loaded, Relative, Visible, change_list, scoped},
    console::console,
};

/// `obstacle` is why this person cannot approve it.
#[component]
pub fn ProposalControls(
    detail: Loaded<ProposalDetail>,
    obstacle: Memo<Option<String>>,
) -> impl IntoView {
    let state = Memo::new(move |_| detail.value.read().proposal.state);
    let controls = move |state: ProposalState| match state {
        ProposalState::Pending => view! { <Offers detail obstacle /> }.into_any(),
        _ => outcome(detail.value.get_untracked().proposal),
    };
    view! { <div class="decide">{move || scoped(|| controls(state.get()))}</div> }
}

fn outcome(proposal: Proposal) -> AnyView {
    let by = proposal.decided_by.map(|name| format!(" by {name}")).unwrap_or_default();
    let text = match proposal.state {
        ProposalState::Pending => "It waits for another admin.".to_owned(),
        ProposalState::Applied => format!("Approved{by}, and applied."),
        ProposalState::Denied => format!("Denied{by}. Nothing was changed."),
        ProposalState::Cancelled => format!("Withdrawn{by}. Nothing was changed."),
        ProposalState::Expired => "Expired. The change would have to be proposed again.".to_owned(),
        ProposalState::Outdated => {
            "Not applied, since what it would change has changed. It would have to be proposed again."
                .to_owned()
        }
    };
    let ended =
        proposal.decided_at.map(|time| view! { <span class="soft"><Relative time /></span> });
    view! { <div class="bar"><p class="grow">{text}</p> {ended}</div> }.into_any()
}

#[component]
fn Offers(detail: Loaded<ProposalDetail>, obstacle: Memo<Option<String>>) -> impl IntoView {
    let hint = move || {
        let text = obstacle.get().unwrap_or("It takes effect as soon as you apply it.".to_owned());
        view! { <Visible text /> }
    };
    view! {
        <div class="bar">
            <p class="grow soft">{hint}</p>
            <Show when=move || detail.value.read().may_cancel>{scoped(|| view! { <Withdraw detail /> })}</Show>
            <Show when=move || detail.value.read().may_deny>{scoped(|| view! { <VoteButton detail decision=Choice::Deny /> })}</Show>
            <Show when=move || obstacle.read().is_none()>{scoped(|| view! { <VoteButton detail decision=Choice::Approve /> })}</Show>
        </div>
    }
}

#[component]
fn VoteButton(detail: Loaded<ProposalDetail>, decision: Choice) -> impl IntoView {
    let console = console();
    let Proposal { id, proposal_hash, changes, .. } = detail.value.get_untracked().proposal;
    let hash = StoredValue::new(proposal_hash);
    let changes = StoredValue::new(changes);
    let submit = move |fields: Fields| async move {
        let input = json!({
            "id": id,
            "proposal_hash": hash.get_value(),
            "decision": decision,
            "comment": fields.optional("comment"),
        });
        let voted = api::vote_on_proposal(Fields::input(input)?).await;
        // The cause of such a refusal ends the proposal, which takes this dialog off the card.
        if let Err(failure) = &voted
            && matches!(failure.error.code, ErrorCode::Stale | ErrorCode::Conflict)
        {
            console.done(failure.error.message.clone());
        }
        voted?;
        console.done(match decision {
            Choice::Approve => "Applied the change.",
            Choice::Deny => "Denied the proposal.",
        });
        Ok(())
    };
    let (label, title, action, class) = match decision {
        Choice::Approve => ("Apply this change", "Apply this change?", "Apply", "primary"),
        Choice::Deny => ("Deny", "Deny this proposal?", "Deny", ""),
    };
    view! {
        <Confirm label title action class submit>
            {change_list(changes.get_value())}
            <Input name="comment" label="Comment" hint="Optional. Kept in the log." />
        </Confirm>
    }
}

#[component]
fn Withdraw(detail: Loaded<ProposalDetail>) -> impl IntoView {
    let console = console();
    let id = detail.value.read_untracked().proposal.id;
    let submit = move |_| async move {
        api::cancel_proposal(ProposalRef { id }).await?;
        console.done("Withdrew the proposal.");
        Ok(())
    };
    view! {
        <Confirm label="Withdraw" title="Withdraw this proposal?" submit>
            <p>"Nothing is changed, and nobody can apply it any more."</p>
        </Confirm>
    }
}
