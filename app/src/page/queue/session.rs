//! What a card shows of its session.

use leptos::prelude::*;
use twokey_core::{Band, Card, QueueRow, SessionDetail, score_text};

use crate::component::{Loaded, ResetScore, Status, Visible, Worded, chart, plural, signal_list};

/// Nothing, for a request without a session.
pub fn session_panel(card: Loaded<Card>) -> Option<impl IntoView> {
    let first = card.value.get_untracked().session?;
    let detail: Memo<SessionDetail> =
        Memo::new(move |_| card.value.read().session.clone().unwrap_or_else(|| first.clone()));
    let session = Memo::new(move |_| detail.read().session.clone());
    let heading = move || {
        let risk = session.get().risk;
        view! { "Session risk " {score_text(risk.score)} " " {(risk.band != Band::Allow).then(|| risk.band.tag())} }
    };
    let counts = move || {
        detail.with(|detail| {
            format!(
                "{}, {} denied",
                plural(detail.call_count as usize, "earlier call"),
                detail.denied_count
            )
        })
    };
    let earlier = Memo::new(move |_| detail.read().calls.clone());
    let call = |row: QueueRow| {
        view! {
            <li class="bar">
                <a class="grow" href=format!("/requests/{}?view=history", row.id)><Visible text=row.listing.headline.clone() /></a>
                {Status::from(&row).tag()}
            </li>
        }
    };
    let is_calm = Memo::new(move |_| {
        session.with(|session| session.risk.score == 0.0 && session.risk.top_signals.is_empty())
    });
    let just_before = move || {
        view! {
            <Show when=move || !earlier.read().is_empty()>
                <h3>"Just before this"</h3>
                <ul class="stack tight earlier">{move || earlier.get().into_iter().map(call).collect_view()}</ul>
            </Show>
            <div class="bar">
                <a class="grow" href=format!("/sessions/{}", session.read_untracked().id)>"Open the session"</a>
                <ResetScore detail label="False alarm" class="small" />
            </div>
        }
    };
    let one_line = move || {
        view! {
            <details>
                <summary><b>"Calm session"</b> " " <span class="soft">{counts}</span></summary>
                <div class="stack">{just_before()}</div>
            </details>
        }
    };
    Some(view! {
        <section class="panel stack" aria-label="Session risk">
            <Show when=move || !is_calm.get() fallback=one_line>
                <div class="bar wrap"><h3 class="grow">{heading}</h3> <span class="soft">{counts}</span></div>
                {move || chart(&detail.read().plot)}
                {move || signal_list(&session.read().risk)}
                {just_before()}
            </Show>
        </section>
    })
}

/// Says so where the session or a change of policy decides what can come of a vote.
pub fn session_warning(card: &Card) -> Option<impl IntoView + use<>> {
    let session = card.session.as_ref().map(|detail| &detail.session);
    let (class, text) = match session.map_or(Band::Allow, |session| session.risk.band) {
        _ if !card.request.state.is_open() => return None,
        Band::Block => (
            "callout bad",
            "This session is now blocked. Unless its score is reset first, approving or using this request denies it.",
        ),
        _ if card.is_now_denied && card.batch.is_none() => {
            ("callout bad", "Policy has changed, and now denies this call. It can no longer run.")
        }
        _ if session.is_some_and(|session| session.ended) => {
            ("callout warn", "This session has been ended.")
        }
        Band::Escalate | Band::Allow => return None,
    };
    Some(view! { <p class=class>{text}</p> })
}
