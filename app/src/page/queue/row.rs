use leptos::{html, prelude::*};
use twokey_core::{QueueRow, RequestId, State, score_text, split_after_host};
use wasm_bindgen::JsCast;
use web_sys::{
    HtmlAnchorElement, HtmlElement, KeyboardEvent, ScrollIntoViewOptions, ScrollLogicalPosition,
};

use super::{
    QueuePageState,
    list_state::ListState,
    ticks::{Ticks, toggle},
};
use crate::component::{Countdown, Reading, Relative, Status, Tag, Tone, Visible, Worded, plural};

#[component]
pub fn Row(
    page_state: QueuePageState,
    list_state: RwSignal<ListState>,
    ticks: Ticks,
    id: RequestId,
) -> impl IntoView {
    let row = Memo::new(move |_| list_state.read().row(id).cloned());
    let is_selected = Memo::new(move |_| page_state.selected.get() == Some(id));
    let link = NodeRef::<html::A>::new();
    Effect::watch(
        move || is_selected.get(),
        move |is_selected, _, _| {
            // A clicked row is in sight already, and must stay under the pointer.
            if *is_selected
                && let Some(link) = link.get_untracked()
                && !has_focus(&link)
            {
                let nearest = ScrollIntoViewOptions::new();
                nearest.set_block(ScrollLogicalPosition::Nearest);
                link.scroll_into_view_with_scroll_into_view_options(&nearest);
                let _ = link.focus();
            }
        },
        false,
    );
    let is_pending = move || {
        row.read().as_ref().is_some_and(|row| row.in_view && row.state == State::PendingApproval)
    };
    let has_left = move || row.read().as_ref().is_some_and(|row| !row.in_view);
    let label = move || row.get().map(|row| format!("Select: {}", headline(&row)));
    let on_keydown = move |event: KeyboardEvent| {
        if is_selected.get_untracked() {
            enter_card(&event);
        }
    };
    view! {
        <li class="row" class:selected=is_selected class:left=has_left>
            <Show when=move || ticks.read().is_some()>
                <input
                    type="checkbox"
                    aria-label=label
                    disabled=move || !is_pending()
                    prop:checked=move || is_pending() && ticks.read().as_ref().is_some_and(|ticks| ticks.contains(&id))
                    on:change=move |_| toggle(ticks, id)
                />
            </Show>
            <a href=move || page_state.href(Some(id)) node_ref=link on:keydown=on_keydown aria-current=move || is_selected.get().then_some("true")>
                {move || row.get().map(lines)}
            </a>
        </li>
    }
}

/// For a key on the selected row. The card comes after every other row, which is too far for Tab.
pub fn enter_card(event: &KeyboardEvent) {
    let is_enter = event.key() == "Enter" && !(event.ctrl_key() || event.meta_key());
    if is_enter && let Ok(Some(card)) = document().query_selector(".card") {
        event.prevent_default();
        let _ = card.unchecked_into::<HtmlElement>().focus();
    }
}

fn has_focus(link: &HtmlAnchorElement) -> bool {
    document().active_element().as_ref() == Some(link)
}

fn headline(row: &QueueRow) -> String {
    match &row.batch {
        Some(batch) => {
            format!("Batch of {} in a risky session", plural(batch.calls as usize, "call"))
        }
        None => row.listing.headline.clone(),
    }
}

/// Four lines in every state, so that a row's height never changes.
fn lines(row: QueueRow) -> AnyView {
    let is_pending = row.state == State::PendingApproval;
    let time = if is_pending || row.state == State::ApprovedForManualExecution {
        view! { <span class="unseen">"expires in "</span><Countdown until=row.expires_at /> }
            .into_any()
    } else {
        view! { <Relative time=row.created_at /> }.into_any()
    };
    let headline = headline(&row);
    let badges = [(row.listing.has_untrusted, "Untrusted"), (row.over_budget, "Over budget")]
        .map(|(applies, text)| applies.then(|| view! { <Tag tone=Tone::Warn>{text}</Tag> }));
    if let Some(batch) = row.batch {
        return view! {
            <span class="bar"><b class="grow">{headline}</b> {time}</span>
            <span class="bar"><code class="grow">{batch.tools}</code> <Tag tone=Tone::Warn>"Session risk " {score_text(batch.score)}</Tag></span>
            <span class="bar"></span>
            <span class="bar soft"><span class="grow">{format!("{} · {}", row.agent_code, row.environment)}</span></span>
        }.into_any();
    }
    let tone = row.risk.map(|risk| risk.tone()).unwrap_or_default();
    let status_tag = match row.risk.filter(|_| is_pending) {
        Some(risk) if row.escalated && row.approvals_required < 2 => {
            view! { <Tag tone=Tone::Warn>{risk.label()} " · risky session"</Tag> }.into_any()
        }
        Some(risk) if row.approvals_required > 1 => {
            // Its grant's risk would understate what a rule has asked for.
            let lead = if risk.needs_dual_control() {
                risk.label()
            } else {
                format!("{} people", row.approvals_required)
            };
            let text = format!("{lead} · {} of {}", row.approvals, row.approvals_required);
            let tone = if tone == Tone::Plain { Tone::Warn } else { tone };
            view! { <Tag tone>{text}</Tag> }.into_any()
        }
        Some(risk) => risk.tag(),
        None => Status::from(&row).tag(),
    };
    let verb_and_target = match (row.listing.mutation_verb, row.listing.egress_target) {
        (None, None) => view! { <span class="undeclared grow">"verb and target not declared"</span> }.into_any(),
        (verb, target) => view! {
            {match verb {
                Some(text) => view! { <Tag tone><Visible text reading=Reading::Name /></Tag> }.into_any(),
                None => view! { <span class="undeclared">"verb not declared"</span> }.into_any(),
            }}
            {match target {
                Some(text) => {
                    let (host, rest) = split_after_host(&text);
                    let [host, rest] = [host, rest].map(|part| view! { <Visible text=part.to_owned() reading=Reading::Name /> });
                    view! { <code class="grow target"><span class="host">{host}</span><span>{rest}</span></code> }.into_any()
                }
                None => view! { <span class="undeclared grow">"target not declared"</span> }.into_any(),
            }}
        }
        .into_any(),
    };
    // Without arguments, or from release 0.1.0, a row has only its tool to lead with.
    let (lead, claim) = match (row.listing.facts, row.listing.lacks_summary) {
        (Some(facts), true) => {
            (view! { <code><Visible text=facts reading=Reading::Code /></code> }.into_any(), None)
        }
        (Some(facts), false) => (
            view! { <code><Visible text=facts reading=Reading::Code /></code> }.into_any(),
            Some(headline),
        ),
        (None, true) => (headline.into_any(), None),
        (None, false) => (row.tool.to_string().into_any(), Some(headline)),
    };
    let claim = match claim {
        Some(text) => view! { <span class="grow"><span class="soft">"Agent says "</span><q><Visible text /></q></span> }.into_any(),
        None => view! { <span class="undeclared grow">"no summary"</span> }.into_any(),
    };
    view! {
        <span class="bar"><b class="grow">{lead}</b> {time}</span>
        <span class="bar claim">{claim}</span>
        <span class="bar">{verb_and_target} {status_tag}</span>
        <span class="bar soft"><span class="grow">{format!("{} · {} · {}", row.agent_code, row.tool, row.environment)}</span> {badges}</span>
    }.into_any()
}
