//! What policy, the reviewer and people have said of a request.

use leptos::prelude::*;
use twokey_core::{
    AfterDualControl, BudgetUse, Card, Choice, Finding, GroupDemand, Prose, Request, State, Vote,
};

use super::suggestion::suggested_grant;
use crate::component::{
    Loaded, Relative, Tag, Tone, Visible, budget_meter, review_case, scoped, step,
};

#[component]
pub fn PolicyPanel(card: Loaded<Card>) -> impl IntoView {
    let heading = move || match card.value.with(|card| (card.is_now_denied, card.request.state)) {
        (true, _) => "What policy says now",
        (_, State::PendingApproval) => "Why it is waiting",
        _ => "What policy said",
    };
    let steps = move || {
        let mut steps = card.value.read().steps.clone();
        steps.sort_by_key(|step| step.finding == Finding::Passed);
        steps.into_iter().map(step).collect_view()
    };
    let suggestion = Memo::new(move |_| card.value.read().suggestion.clone());
    view! {
        <section class="panel stack tight" aria-labelledby="grounds">
            <h3 id="grounds">{heading}</h3>
            {steps}
            {move || suggestion.get().map(|(agent, grant)| scoped(|| suggested_grant(agent, grant)))}
        </section>
    }
}

pub fn budgets(request: &Request) -> AnyView {
    let panel = |found: &BudgetUse| {
        let (tone, verdict) =
            if found.is_over() { (Tone::Warn, "Over budget") } else { (Tone::Ok, "Within budget") };
        view! {
            <section class="panel stack tight" aria-label="Budget">
                <div class="bar wrap"><h3 class="grow">"Budget: " <Visible text=found.budget.to_string() /></h3> <Tag tone>{verdict}</Tag></div>
                {budget_meter(&found.budget, found.key.clone(), found.used)}
                <p class="soft">{format!("That was before this call, which adds {}.", found.amount)}</p>
            </section>
        }
    };
    request.budgets.iter().map(panel).collect_view().into_any()
}

pub fn review_panel(card: Loaded<Card>) -> impl IntoView {
    let review = Memo::new(move |_| card.value.read().request.review.clone());
    let is_edited = Memo::new(move |_| card.value.read().request.edited_by.is_some());
    move || {
        let review = review.get()?;
        let body = match review.case {
            Some(case) => review_case(review.mode, case, review.ruling),
            None if review.finished_at.is_some() => {
                view! { <p class="soft">"The review has been erased."</p> }.into_any()
            }
            None => view! { <p class="soft">"The model is looking at this call…"</p> }.into_any(),
        };
        let title =
            if is_edited.get() { "Safety review of the original call" } else { "Safety review" };
        Some(
            view! { <section class="panel stack tight" aria-labelledby="review"><h3 id="review">{title}</h3> {body}</section> },
        )
    }
}

pub fn votes(card: &Card) -> impl IntoView + use<> {
    let request = &card.request;
    let stood_in = request.review.as_ref().is_some_and(|review| review.stood_in);
    let heading = match request.approvals_required {
        needed if needed == 0 || stood_in || !request.allowed_by.is_empty() => {
            "Approvals".to_owned()
        }
        needed => format!("Approvals: {} of {needed}", request.approvals),
    };
    let mut others = Vec::new();
    if let Some(name) = request.batch_voter() {
        let (tone, what) = if request.declined_by.is_some() {
            (Tone::Bad, "Declined its batch")
        } else {
            (Tone::Ok, "Confirmed its batch")
        };
        others.push(view! { <p><Tag tone>{what}</Tag> " " <b>{name.to_string()}</b> {request.batch_comment.clone().map(comment)}</p> }.into_any());
    }
    let how = if request.remembered { "Remembered" } else { "Allowed for the session" };
    for name in &request.allowed_by {
        others.push(
            view! { <p><Tag tone=Tone::Ok>{how}</Tag> " " <b>{name.to_string()}</b></p> }
                .into_any(),
        );
    }
    let is_pending = request.state == State::PendingApproval;
    let turn = match request.approvals_required.saturating_sub(request.approvals) {
        _ if stood_in => Some("The safety reviewer's allow stood in for a person."),
        _ if request.state == State::Reviewing => {
            Some("Nobody can vote until the review has ended.")
        }
        _ if !is_pending => {
            (request.votes.is_empty() && others.is_empty()).then_some("Nobody voted.")
        }
        _ if card.is_now_denied => None,
        _ if card.cannot_approve.is_some() => Some("Waiting for someone else."),
        1 if request.approvals == 0 => Some("Yours is the only one needed."),
        1 => Some("Yours would be the last one needed."),
        2 if request.approvals == 0 => Some("Yours would be the first of two."),
        _ => Some("Others must approve it too."),
    };
    let afterwards = request.after_dual_control.filter(|_| is_pending).map(|after| match after {
        AfterDualControl::Agent if request.approvals_required > 2 => {
            "After the last approval, the agent runs the call."
        }
        AfterDualControl::Manual if request.approvals_required > 2 => {
            "After the last approval, a person carries it out by hand. The agent cannot run it."
        }
        AfterDualControl::Agent => "After the second approval, the agent runs the call.",
        AfterDualControl::Manual => {
            "After the second approval, a person carries it out by hand. The agent cannot run it."
        }
    });
    view! {
        <section class="panel stack tight" aria-labelledby="votes">
            <h3 id="votes">{heading}</h3>
            {request.groups.iter().cloned().map(group).collect_view()}
            {others}
            {request.votes.iter().cloned().map(vote).collect_view()}
            {turn.map(|text| view! { <p>{text}</p> })}
            {afterwards.map(|text| view! { <p class="soft">{text}</p> })}
        </section>
    }
}

fn group(demand: GroupDemand) -> impl IntoView {
    let second = demand.escalate_to.and_then(|group| match demand.escalates_at {
        Some(time) => {
            Some(view! { {format!(" Escalates to {group} ")} <Relative time /> "." }.into_any())
        }
        None => {
            demand.has_escalated.then(|| format!(" Escalated: {group} may vote too.").into_any())
        }
    });
    view! { <p><b>{demand.group.to_string()}</b> {format!(": {} of {}.", demand.approvals, demand.approvals_required)} <span class="soft">{second}</span></p> }
}

fn comment(text: Prose) -> impl IntoView {
    view! { <br /><span class="soft">"“" <Visible text=text.to_string() /> "”"</span> }
}

fn vote(vote: Vote) -> impl IntoView {
    let (tone, word) = match (vote.decision, vote.valid) {
        (Choice::Deny, _) => (Tone::Bad, "Denied"),
        (Choice::Approve, true) => (Tone::Ok, "Approved"),
        (Choice::Approve, false) => (Tone::Plain, "No longer counts"),
    };
    view! {
        <p>
            <Tag tone>{word}</Tag> " " <b>{vote.username.to_string()}</b> " " <span class="soft"><Relative time=vote.at /> {vote.passkey_id.map(|_| ", with a passkey")}</span>
            {vote.comment.map(comment)}
        </p>
    }
}
