use leptos::prelude::*;
use twokey_core::{
    Choice, Grant, Moment, ReasonCode, Replayed, ReplayedReview, Rule, State, score_text,
};

use crate::component::{
    LocalTime, Reading, Tag, Tone, Visible, Worded, condition, effect_tag, prospect_tag,
    review_case, step,
};

/// How things stood at the last of `moments`.
pub fn state_then(moments: &[Moment]) -> Option<impl IntoView + use<>> {
    let now = moments.last()?.clone();
    let entry = now.entry.clone();
    // A signal's event says nothing of the request, which stays as it was.
    let last_with_state = moments.iter().rfind(|moment| moment.entry.state.is_some());
    let state = last_with_state.and_then(|moment| moment.entry.state);
    let spent = moments
        .iter()
        .find(|moment| moment.entry.state == Some(State::Consumed))
        .map(|moment| moment.entry.clone());
    let approvals =
        last_with_state.map_or("–".to_owned(), |moment| match moment.approvals_required {
            0 => "None needed".to_owned(),
            needed => format!("{} of {needed}", moment.approvals),
        });
    let risk = match (now.session_score, now.session_band) {
        (Some(score), Some(band)) => format!("{} · {}", score_text(score), band.label()),
        _ => "No session".to_owned(),
    };
    let outcome = match state {
        Some(State::Executed) => "Carried out",
        Some(State::Failed) => "Failed",
        Some(State::Consumed) => "Unknown",
        _ => "Not run",
    };
    let vote = |moment: &Moment| {
        let vote = moment.vote.clone()?;
        let (tone, word) = match (vote.decision, vote.valid) {
            (Choice::Deny, _) => (Tone::Bad, "Denied"),
            (Choice::Approve, true) => (Tone::Ok, "Approved"),
            (Choice::Approve, false) => (Tone::Plain, "Voided"),
        };
        Some(view! {
            <p>
                <Tag tone>{word}</Tag> " " <b>{vote.username.to_string()}</b>
                <span class="soft">{format!(", signed in by {}{}, ", vote.signed_in_with.label().to_lowercase(), if vote.passkey_id.is_some() { ", with a passkey's touch" } else { "" })} <LocalTime time=vote.at /></span>
                {vote.comment.map(|comment| view! { <br /><span class="soft">"“" <Visible text=comment.to_string() /> "”"</span> })}
            </p>
        })
    };
    let votes: Vec<_> = moments
        .iter()
        .filter_map(|moment| vote(moment).map(IntoAny::into_any).or_else(|| batch_vote(moment)))
        .collect();
    let votes = (!votes.is_empty())
        .then(|| view! { <div class="panel stack tight"><h3>"Votes so far"</h3> {votes}</div> });
    Some(view! {
        <div class="panel stack">
            <p><b>{entry.actor}</b> ": " <Visible text=entry.description /> " " {entry.exception.map(|exception| exception.tag())}</p>
            <dl class="facts even">
                <div><dt>"State"</dt><dd>{state.map_or("Not recorded yet".into_any(), |state| state.tag())}</dd></div>
                <div><dt>"Approvals"</dt><dd>{approvals}</dd></div>
                <div><dt>"Session risk"</dt><dd>{risk}</dd></div>
                <div><dt>"Agent"</dt><dd>{format!("Version {}, {}", now.agent_version, now.agent_status)}</dd></div>
                <div><dt>"Autonomy"</dt><dd>{now.autonomy.label()}</dd></div>
                <div><dt>"Consumed"</dt><dd>{spent.map_or("No".to_owned(), |spent| format!("By {}", spent.actor))}</dd></div>
                <div><dt>"Outcome"</dt><dd>{outcome}</dd></div>
            </dl>
        </div>
        {moments.iter().find_map(|moment| moment.review.clone()).map(review)}
        {votes}
        {moments.iter().rev().find_map(|moment| moment.decision.clone()).map(decision)}
        <details class="panel">
            <summary>{format!("Event {} as it is in the log", entry.seq)}</summary>
            <pre><Visible text=format!("{:#}", entry.event) reading=Reading::Code /></pre>
        </details>
    })
}

fn batch_vote(moment: &Moment) -> Option<AnyView> {
    let (tone, word) = match (moment.entry.kind.as_str(), moment.reason_code) {
        ("request.confirmed", _) => (Tone::Ok, "Confirmed its batch"),
        ("request.cancelled", Some(ReasonCode::BatchDeclined)) => (Tone::Bad, "Declined its batch"),
        _ => return None,
    };
    let comment = moment.batch_comment.as_ref().map(|comment| view! { <br /><span class="soft">"“" <Visible text=comment.to_string() /> "”"</span> });
    Some(
        view! { <p><Tag tone>{word}</Tag> " " <b>{moment.entry.actor.clone()}</b> {comment}</p> }
            .into_any(),
    )
}

fn review(ReplayedReview { mode, case, ruling, reproduced }: ReplayedReview) -> impl IntoView {
    view! {
        <div class="panel stack tight">
            <h3>"Safety review"</h3>
            {review_case(mode, case, Some(ruling))}
            <p>{if reproduced { "The recorded ruling follows from this case." } else { "The recorded ruling does not follow from this case." }}</p>
        </div>
    }
}

fn decision(decision: Replayed) -> impl IntoView {
    let grant = |grant: Grant| {
        let approval = if grant.requires_approval { "with" } else { "without" };
        let terms = format!(
            ": {} for {} in {}, {} risk, {approval} approval",
            grant.action, grant.domain, grant.environment, grant.risk
        );
        view! { <li>"Grant " <b>{grant.tool.to_string()}</b> {terms} {grant.when.map(|when| condition(&when))}</li> }
    };
    let rule = |rule: Rule| view! { <li>"Rule " <b><Visible text=rule.name.to_string() /></b> " " {effect_tag(&rule)} {condition(&rule.when)}</li> };
    let is_bare = decision.grants.is_empty() && decision.rules.is_empty();
    view! {
        <div class="panel stack tight">
            <h3>"The decision, made again"</h3>
            <p>"Recorded: " {prospect_tag(decision.recorded, decision.recorded_approvals)} " Replayed: " {prospect_tag(decision.replayed, decision.replayed_approvals)} {(!decision.reproduced).then_some(" They differ.")}</p>
            {decision.steps.into_iter().map(step).collect_view()}
        </div>
        <div class="panel stack tight">
            <h3>"Grants and rules for this tool, as they were"</h3>
            {is_bare.then(|| view! { <p class="soft">"None."</p> })}
            <ul class="stack tight">{decision.grants.into_iter().map(grant).collect_view()} {decision.rules.into_iter().map(rule).collect_view()}</ul>
        </div>
    }
}
