//! The one card for all calls of a batch in an escalated session.

use leptos::prelude::*;
use twokey_core::{BatchCard, CallFacts, Card, Request, count_in_words, score_text};

use super::{
    QueuePageState,
    arguments::{Arguments, listed, oddity_warning},
    deadline::Deadline,
    decide::Controls,
    declarations::{declarations, evidence_file, hosts_warning, summary},
    origins::Origins,
    outline::{Budget, Outline},
    read_tracker::{ReadStatus, ReadTracker, TrackReading},
    record::record_links,
    secrets::SecretsPanel,
    session::{session_panel, session_warning},
    verdict::budgets,
};
use crate::component::{Loaded, Status, Tag, Tone, Worded, plural, signal_list};

/// One of the batch's calls, laid out.
struct MemberCall {
    request: Request,
    facts: CallFacts,
    outline: Memo<Outline>,
    tracker: ReadTracker,
}

#[component]
pub fn BatchView(
    page_state: QueuePageState,
    card: Loaded<Card>,
    shown: BatchCard,
) -> impl IntoView {
    let BatchCard { batch, calls, .. } = shown;
    let budget = RwSignal::new(Budget::FIRST);
    let count = batch.requests.len();
    let mut members = Vec::new();
    let mut to_read = Vec::new();
    for (request, facts) in batch.requests.into_iter().zip(calls) {
        let arguments = listed(&request, facts.preview.as_ref());
        let outline = Memo::new(move |_| Outline::of(&arguments, budget.get()));
        let tracker = ReadTracker::of(outline);
        if request.awaits_confirmation {
            to_read.push(tracker);
        }
        members.push(MemberCall { request, facts, outline, tracker });
    }
    let read_status = Signal::derive(move || {
        to_read.iter().map(|tracker| tracker.read_status()).min().unwrap_or(ReadStatus::Seen)
    });

    let hash = batch.batch_hash.clone();
    let short_hash: String = hash.chars().take(12).collect();
    let score = move || {
        card.value.read().session.as_ref().map(|detail| score_text(detail.session.risk.score))
    };
    let members = members
        .into_iter()
        .enumerate()
        .map(|(index, member)| view! { <Member card index member budget /> });
    view! {
        <article class="card" tabindex="0" aria-labelledby="card-title">
            <header>
                <div class="tags"><Tag tone=Tone::Warn>"Session risk " {score}</Tag> <Tag>"Batch"</Tag></div>
                <h2 id="card-title">
                    <b>{card.value.read_untracked().request.agent_code.to_string()}</b> " wants to make " <b>{plural(count, "call")}</b> " in a risky session"
                </h2>
            </header>
            {members.collect_view()}
            <section class="panel stack" aria-label="Why it is waiting">
                <p class="soft">"Confirming lifts only the session's hold on these calls. What policy denies stays denied, and what needs its own approval still needs it."</p>
                <dl class="facts">
                    <div><dt>"Bound to"</dt><dd><code title=hash>{short_hash} "…"</code></dd></div>
                    <Deadline card />
                </dl>
                {signal_list(&batch.session_risk)}
            </section>
            {move || card.value.with(session_warning)}
            {session_panel(card)}
        </article>
        <Controls page_state card read_status />
    }
}

#[component]
fn Member(
    card: Loaded<Card>,
    index: usize,
    member: MemberCall,
    budget: RwSignal<Budget>,
) -> impl IntoView {
    let MemberCall { request, facts, outline, tracker } = member;
    let prospect = move || {
        card.value.with(|card| {
            let shown = card.batch.as_ref()?;
            let request = shown.batch.requests.get(index)?;
            if !request.awaits_confirmation {
                return Some(Status::from(request).tag());
            }
            let (tone, text) = match request.approvals_required.saturating_sub(request.approvals) {
                _ if shown.now_denied.contains(&request.id) => {
                    (Tone::Bad, "Denied if you confirm".to_owned())
                }
                0 => (Tone::Warn, "Runs if you confirm".to_owned()),
                1 => (Tone::Plain, "Then needs its own approval".to_owned()),
                several => (Tone::Plain, format!("Then needs {} people", count_in_words(several))),
            };
            Some(view! { <Tag tone>{text}</Tag> }.into_any())
        })
    };
    let title = format!("{}. {}", index + 1, request.call.tool);
    let environment = request.environment.as_str();
    let warnings = (
        oddity_warning(&request),
        hosts_warning(&facts.undeclared_hosts, request.call.egress_target.is_some()),
    );
    let id = request.id;
    let hash = request.request_hash.clone();
    let declared = declarations(&request.call);
    let origins = Origins::of(&request);
    let call = match request.erased_at {
        Some(_) => {
            view! { <p class="callout warn">"This call's content has been erased."</p> }.into_any()
        }
        None => view! {
            <TrackReading tracker>
                <Arguments outline budget hash derived=facts.derived origins preview=facts.preview>
                    <dl class="facts derived">{declared}</dl>
                </Arguments>
                {warnings}
                <SecretsPanel card id />
            </TrackReading>
        }
        .into_any(),
    };
    view! {
        <div class="stack tight member">
            <div class="bar wrap"><h3 class="grow">{title}</h3> <Tag>{environment}</Tag> {prospect}</div>
            {call}
            {budgets(&request)}
            {request.summary.is_some().then(|| summary(request.summary.as_deref()))}
            {facts.evidence.into_iter().map(evidence_file).collect_view()}
            {record_links(&request)}
        </div>
    }
}
