//! One request: who wants what, exactly what will run, why it waits and who has voted.

use leptos::prelude::*;
use twokey_core::{
    Call, CallFacts, Card, EvidenceRef, FrozenFile, Problem, Request, RequestRef, State, Version,
    shorten,
};

use super::{
    QueuePageState,
    arguments::{Arguments, listed, oddity_warning},
    batch::BatchSheet,
    deadline::Deadline,
    decide::Controls,
    edit::edit_panel,
    outline::{Budget, Outline},
    parts::{parts_panel, sandbox_warning},
    record::record_links,
    session::{session_panel, session_warning},
    sight::{Sight, Watch, Watched},
    verdict::{Grounds, review_panel, votes},
};
use crate::{
    api,
    component::{
        Loaded, Reading, Relative, Status, Tag, Tone, Visible, Worded, load, scoped, source_names,
    },
    console::{LinkStatus, console},
};

const SHORT_SUMMARY: usize = 300;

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
        <div class="bar phone-only pane-head"><a class="back grow" href=move || page_state.href(None)>"Queue"</a> <LinkStatus /></div>
        {load(move || address.get(), fetch, move |card| request_or_batch(page_state, card))}
    }
}

/// While a request waits for its batch, its address shows the batch.
fn request_or_batch(page_state: QueuePageState, card: Loaded<Card>) -> impl IntoView {
    match card.value.read_untracked().session {
        Some(_) => card.follow_in_time(console().live),
        None => card.follow(console().live),
    }
    // What is shown of a call is built once, and again only if it gives way to another or is erased.
    let shown = Memo::new(move |_| {
        card.value.with(|card| {
            (
                card.batch.as_ref().map_or(card.request.request_hash.clone(), |shown| {
                    shown.batch.batch_hash.clone()
                }),
                card.request.erased_at,
            )
        })
    });
    move || {
        let (_, erased_at) = shown.get();
        untrack(|| match card.value.get().batch {
            Some(shown) => scoped(|| view! { <BatchSheet page_state card shown /> }),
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
    let outline = Memo::new(move |_| Outline::of(Some(&arguments), budget.get()));
    let watch = Watch::of(outline);
    let warnings = (
        oddity_warning(&request),
        hosts_warning(&undeclared_hosts, request.call.egress_target.is_some()),
    );
    let hash = request.request_hash.clone();
    // The reviewer can add to them.
    let files = move || card.value.read().facts.evidence.clone().into_iter().enumerate();
    let sandbox = sandbox_warning(&request.call);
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
            <Watched watch>
                {sandbox}
                <Arguments outline budget hash derived preview />
                {warnings}
            </Watched>
            {parts_panel(card)}
            {move || card.value.read().shortfall.clone().map(|text| view! { <p class="callout bad">{text}</p> })}
            {move || card.value.with(session_warning)}
            {edit_panel(&request)}
            {summary(request.summary.as_deref())}
            <dl class="panel facts">
                {declarations(call)}
                <Deadline card />
            </dl>
            <For each=files key=|(number, _)| *number let:file>{evidence_file(file.1)}</For>
            {review_panel(card)}
            <div class="pair"><Grounds card /> {move || scoped(|| card.value.with(votes))}</div>
            {session_panel(card)}
            {move || card.value.with(|card| origin(&card.request))}
            {record_links(&request)}
        </article>
        <Controls page_state card sight=Signal::derive(move || watch.sight()) />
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
            </p>
            {move || scoped(|| card.value.with(votes))}
            {move || card.value.with(|card| origin(&card.request))}
            {record_links(&request)}
        </article>
        <Controls page_state card sight=Sight::Seen.into() />
    }
}

pub fn declarations(call: &Call) -> impl IntoView + use<> {
    let declared = |text: Option<&str>, reading| match text.filter(|text| !text.is_empty()) {
        Some(text) => view! { <code><Visible text=text.to_owned() reading /></code> }.into_any(),
        None => view! { <span class="undeclared">"not declared"</span> }.into_any(),
    };
    view! {
        <div><dt>"Mutation verb"</dt><dd class="verb">{declared(call.mutation_verb.as_deref(), Reading::Name)}</dd></div>
        <div class="wide"><dt>"Egress target"</dt><dd>{declared(call.egress_target.as_deref(), Reading::Name)}</dd></div>
        <div class="wide"><dt>"Secret scope"</dt><dd>{declared(call.secret_scope.as_deref(), Reading::Code)}</dd></div>
    }
}

pub fn status_of(request: &Request) -> Status<'_> {
    let voter = request.votes.last().map(|vote| &vote.username);
    Status {
        state: request.state,
        reason_code: request.reason_code,
        last_voter: voter.or(request.confirmed_by.as_ref()).or(request.allowed_by.first()),
        claimed_by: request.claimed_by.as_ref(),
    }
}

fn tags(request: &Request) -> impl IntoView + use<> {
    let status = status_of(request);
    view! {
        {(request.state != State::PendingApproval).then(|| status.tag())}
        {request.risk.map(|risk| view! { <Tag tone=risk.tone()>{risk.label()} " risk"</Tag> })}
        {request.environment.tag()}
        {request.escalated.then(|| view! { <Tag tone=Tone::Warn>"Risky session"</Tag> })}
        {request.after_dual_control.map(|_| view! { <Tag>"Dual control"</Tag> })}
    }
}

pub fn summary(summary: Option<&str>) -> AnyView {
    let Some(text) = summary.filter(|text| !text.trim().is_empty()).map(str::to_owned) else {
        return view! { <p class="soft">"The agent gave no summary."</p> }.into_any();
    };
    let short = shorten(&text, SHORT_SUMMARY);
    let whole = (short != text).then(|| view! { <details class="soft"><summary>"The whole summary"</summary><Visible text /></details> });
    view! { <p class="soft">"The agent's own words, unverified: “" <Visible text=short /> "”"</p> {whole} }.into_any()
}

pub fn hosts_warning(hosts: &[String], has_target: bool) -> Option<impl IntoView + use<>> {
    let verdict = match (has_target, hosts.len()) {
        (_, 0) => return None,
        (false, _) => ", but no egress target is declared.",
        (true, 1) => ", which is not the egress target.",
        (true, _) => ", which are not the egress target.",
    };
    let text = shorten(&hosts.join(", "), 300);
    Some(
        view! { <p class="callout warn">"The arguments name " <code><Visible text reading=Reading::Name /></code> {verdict}</p> },
    )
}

fn origin(request: &Request) -> impl IntoView + use<> {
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
    view! {
        <dl class="panel facts">
            <div><dt>"Agent"</dt><dd><a href=format!("/agents/{}", request.agent_id)>{request.agent_code.to_string()}</a></dd></div>
            {facts.map(fact)}
        </dl>
    }
}

pub fn evidence_file(FrozenFile { file, digest, was_supplied }: FrozenFile) -> impl IntoView {
    let is_open = RwSignal::new(false);
    let content = StoredValue::new(file.content);
    view! {
        <details class="panel" on:toggle=move |_| is_open.set(true)>
            <summary>
                {if was_supplied { "Asked for by the reviewer: " } else { "Attached by the agent: " }}
                <code><Visible text=file.path.to_string() reading=Reading::Code /></code>
            </summary>
            <Show when=move || is_open.get()><pre><Visible text=content.get_value() reading=Reading::Code /></pre></Show>
            <p class="soft">"SHA-256: " <code>{digest}</code></p>
        </details>
    }
}
