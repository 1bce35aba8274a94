//! One request: who wants what, exactly what will run, why it waits and who has voted.

use leptos::prelude::*;
use twokey_core::{
    CallFacts, Card, EvidenceRef, Problem, Request, RequestRef, State, Time, Version,
};

use super::{
    QueuePageState,
    arguments::{Arguments, listed, oddity_warning},
    batch::BatchView,
    deadline::Deadline,
    decide::Controls,
    declarations::{declarations, evidence_file, hosts_warning, summary},
    edit::edit_panel,
    origins::Origins,
    outline::{Budget, Outline},
    parts::{parts_panel, sandbox_warning},
    precedents::precedents_panel,
    read_tracker::{ReadStatus, ReadTracker, TrackReading},
    record::record_links,
    secrets::SecretsPanel,
    session::{session_panel, session_warning},
    tool_guide::tool_panel,
    verdict::{PolicyPanel, budgets, review_panel, votes},
};
use crate::{
    api,
    component::{Loaded, Relative, Status, Tag, Tone, Visible, Worded, load, scoped, source_names},
    console::{ConnectionStatus, console},
};

#[component]
pub fn CardPane(page_state: QueuePageState) -> impl IntoView {
    // Keeps the last address while the pane is on its way out.
    let address = Memo::new(move |last: Option<&String>| {
        page_state.address.get().or(last.cloned()).unwrap_or_default()
    });
    let fetch = |address: String| async move {
        api::load_card(RequestRef {
            id: address.parse().map_err(|_| Problem::not_found("request"))?,
        })
        .await
    };
    view! {
        <div class="bar phone-only pane-head"><a class="back grow" href=move || page_state.href(None)>"Queue"</a> <ConnectionStatus /></div>
        {load(move || address.get(), fetch, move |card| request_or_batch(page_state, card))}
    }
}

#[derive(Clone, PartialEq)]
struct ShownCall {
    hash: String,
    erased_at: Option<Time>,
    erased_in_batch: usize,
}

/// While a request waits for its batch, its address shows the batch.
fn request_or_batch(page_state: QueuePageState, card: Loaded<Card>) -> impl IntoView {
    if card.value.read_untracked().session.is_some() {
        card.follow_in_time(console().live);
    } else {
        card.follow(console().live);
    }
    // What is shown of a call is built once, and again only if it gives way to another or is erased.
    let shown = Memo::new(move |_| {
        card.value.with(|card| {
            let hash = match &card.batch {
                Some(shown) => shown.batch.batch_hash.clone(),
                None => card.request.request_hash.clone(),
            };
            let batched = card.batch.iter().flat_map(|shown| &shown.batch.requests);
            let erased_in_batch = batched.filter(|request| request.erased_at.is_some()).count();
            ShownCall { hash, erased_at: card.request.erased_at, erased_in_batch }
        })
    });
    move || {
        let erased_at = shown.get().erased_at;
        untrack(|| match card.value.get().batch {
            Some(shown) => scoped(|| view! { <BatchView page_state card shown /> }),
            None if erased_at.is_some() => scoped(|| view! { <ErasedCard page_state card /> }),
            None => scoped(|| view! { <RequestCard page_state card /> }),
        })
    }
}

#[component]
fn RequestCard(page_state: QueuePageState, card: Loaded<Card>) -> impl IntoView {
    // The call never changes, so what shows it is built once.
    let Card { request, facts: CallFacts { derived, undeclared_hosts, preview, .. }, .. } =
        card.value.get_untracked();
    let budget = RwSignal::new(Budget::FIRST);
    let arguments = listed(&request, preview.as_ref());
    let outline = Memo::new(move |_| Outline::of(&arguments, budget.get()));
    let tracker = ReadTracker::of(outline);
    let warnings = (
        oddity_warning(&request),
        hosts_warning(&undeclared_hosts, request.call.egress_target.is_some()),
    );
    let id = request.id;
    let hash = request.request_hash.clone();
    // The reviewer can add to them.
    let files = move || card.value.read().facts.evidence.clone().into_iter().enumerate();
    let sandbox = sandbox_warning(&request.call);
    let origins = Origins::of(&request);
    let call = &request.call;
    view! {
        <article class="card" tabindex="0" aria-labelledby="card-title">
            <header>
                <div class="tags">{move || card.value.with(|card| tags(&card.request))}</div>
                <h2 id="card-title">
                    <b>{request.agent_code.to_string()}</b>
                    {move || if card.value.read().request.state.is_open() { " wants to run " } else { " asked to run " }}
                    <b>{call.tool.to_string()}</b>
                </h2>
            </header>
            <TrackReading tracker>
                {sandbox}
                <Arguments outline budget hash derived origins preview />
                {warnings}
                <SecretsPanel card id />
            </TrackReading>
            {parts_panel(card)}
            {move || card.value.with(|card| budgets(&card.request))}
            {move || card.value.read().shortfall.clone().map(|text| view! { <p class="callout bad">{text}</p> })}
            {move || card.value.with(session_warning)}
            {edit_panel(&request)}
            {summary(request.summary.as_deref())}
            <dl class="panel facts">
                {declarations(call)}
                <Deadline card />
            </dl>
            {tool_panel(card)}
            {precedents_panel(card)}
            <For each=files key=|(number, _)| *number let:file>{evidence_file(file.1)}</For>
            {review_panel(card)}
            <div class="pair"><PolicyPanel card /> {move || scoped(|| card.value.with(votes))}</div>
            {session_panel(card)}
            {move || card.value.with(|card| origin(&card.request, card.sees_agent))}
            {record_links(&request)}
        </article>
        <Controls page_state card read_status=Signal::derive(move || tracker.read_status()) />
    }
}

#[component]
fn ErasedCard(page_state: QueuePageState, card: Loaded<Card>) -> impl IntoView {
    let request = card.value.get_untracked().request;
    view! {
        <article class="card" tabindex="0" aria-labelledby="card-title">
            <header>
                <div class="tags">{move || card.value.with(|card| tags(&card.request))}</div>
                <h2 id="card-title"><b>{request.agent_code.to_string()}</b> " asked to run " <b>{request.call.tool.to_string()}</b></h2>
            </header>
            <p class="callout warn">
                <b>"This request's content was erased "</b> {request.erased_at.map(|time| view! { <b><Relative time /></b> })}
                ". Its arguments, summary, grounds and comments are gone."
                {(!request.unreached_archives.is_empty()).then(|| {
                    format!(" Erasure could not reach their copy in the archive: {}.", request.unreached_archives.join(", "))
                })}
            </p>
            {move || scoped(|| card.value.with(votes))}
            {move || card.value.with(|card| origin(&card.request, card.sees_agent))}
            {record_links(&request)}
        </article>
        <Controls page_state card read_status=ReadStatus::Seen.into() />
    }
}

fn tags(request: &Request) -> impl IntoView + use<> {
    let status = Status::from(request);
    // Its grant's risk would then understate what a rule has asked for.
    let request_is_dual = request.after_dual_control.is_some();
    let needs_several = request.approvals_required > 1 || request_is_dual;
    view! {
        {(request.state != State::PendingApproval).then(|| status.tag())}
        {request.risk.filter(|risk| risk.needs_dual_control() || !needs_several).map(|risk| view! { <Tag tone=risk.tone()>{risk.label()} " risk"</Tag> })}
        {request.environment.tag()}
        {request.escalated.then(|| view! { <Tag tone=Tone::Warn>"Risky session"</Tag> })}
        {(!request.untrusted.is_empty()).then(|| view! { <Tag tone=Tone::Warn>"Untrusted argument"</Tag> })}
        {needs_several.then(|| view! { <Tag tone=Tone::Warn>{if request_is_dual { "Dual control" } else { "Several approvals" }}</Tag> })}
    }
}

fn origin(request: &Request, sees_agent: bool) -> impl IntoView + use<> {
    let references = |references: &[EvidenceRef]| {
        let spelled = references.iter().map(|reference| {
            let version = match &reference.version {
                Version::Number(number) => number.to_string(),
                Version::Name(name) => name.to_string(),
            };
            format!(
                "{} {} (version {version}, {})",
                reference.source_type, reference.source_uid, reference.point_key
            )
        });
        Some(spelled.collect::<Vec<_>>().join("; ")).filter(|text| !text.is_empty())
    };
    let completion = request.completion.as_ref();
    let action = request.action.map_or("Call".to_owned(), |action| action.label());
    let facts = [
        ("Asked with key", request.key_name.as_ref().map(ToString::to_string)),
        ("Asked through", request.credential_id.map(|_| "A short-lived credential".to_owned())),
        ("Kind", Some(format!("{action} over {}", request.interface.label()))),
        ("Domain", Some(request.domain.to_string())),
        ("On behalf of", request.on_behalf_of.as_ref().map(ToString::to_string)),
        ("Session", request.session.as_ref().map(ToString::to_string)),
        ("Sources", Some(source_names(&request.sources)).filter(|names| !names.is_empty())),
        ("Correlation id", request.correlation_id.as_ref().map(ToString::to_string)),
        ("Evidence cited", references(&request.evidence_refs)),
        ("Claimed by", request.claimed_by.as_ref().map(ToString::to_string)),
        (
            "In the output",
            completion
                .filter(|completion| !completion.output_signals.is_empty())
                .map(|_| "Patterns of prompt injection".to_owned()),
        ),
        ("Output digest", completion.and_then(|completion| completion.output_digest.clone())),
        (
            "Evidence of the outcome",
            completion.and_then(|completion| references(&completion.evidence_refs)),
        ),
    ];
    let fact = |(name, text): (&'static str, Option<String>)| {
        text.map(|text| view! { <div><dt>{name}</dt><dd><Visible text /></dd></div> })
    };
    let code = request.agent_code.to_string();
    let agent = if sees_agent {
        view! { <a href=format!("/agents/{}", request.agent_id)>{code}</a> }.into_any()
    } else {
        code.into_any()
    };
    view! {
        <dl class="panel facts">
            <div><dt>"Agent"</dt><dd>{agent}</dd></div>
            {facts.map(fact)}
        </dl>
    }
}
