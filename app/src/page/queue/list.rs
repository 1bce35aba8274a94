use std::collections::BTreeSet;

use leptos::prelude::*;
use twokey_core::{MOST_ROWS, Problem, Queue, QueueFilter, QueueQuery, QueueView};

use super::{
    QueuePageState,
    bulk::BulkDeny,
    list_state::ListState,
    row::Row,
    ticks::{Ticks, toggle},
    virtual_list::VirtualList,
};
use crate::{
    api,
    component::{Loaded, LocalTime, load, on_shortcut, plural, scoped},
    console::console,
};

const ROWS_AT_A_TIME: u16 = 100;

#[component]
pub fn List(page_state: QueuePageState) -> impl IntoView {
    let limit = StoredValue::new(ROWS_AT_A_TIME);
    let fetch = move |(view, filter)| {
        let on_screen = |list_state: &ListState| {
            list_state.shown().iter().copied().take(2 * MOST_ROWS).collect::<Vec<_>>()
        };
        let list_state = page_state.list_state.try_get_untracked().flatten();
        let shown = list_state
            .and_then(|list_state| list_state.try_with_untracked(on_screen))
            .unwrap_or_default();
        let limit = limit.try_get_value().unwrap_or(ROWS_AT_A_TIME);
        async move {
            let shown = shown.try_into().map_err(|rule| Problem::invalid("shown", rule))?;
            api::load_queue(QueueQuery { view, filter, limit, shown }).await
        }
    };
    load(
        move || (page_state.view.get(), page_state.filter.get()),
        fetch,
        move |queue| view! { <Rows page_state queue limit /> },
    )
}

#[component]
fn Rows(
    page_state: QueuePageState,
    queue: Loaded<Queue>,
    limit: StoredValue<u16>,
) -> impl IntoView {
    let console = console();
    let now = console.live.now;
    let view = queue.value.get_untracked().view;
    let list_state = RwSignal::new(ListState::new(queue.value.get_untracked().rows));
    let ticks: Ticks = RwSignal::new(None);
    let virtual_list = VirtualList::of(list_state, page_state);
    let list = virtual_list.scroller;
    // The person asked for more rows, so the next ones need not be held back.
    let wants_more = StoredValue::new(false);
    // They went past the last row by keyboard, and go on once there are more.
    let steps_on = StoredValue::new(false);
    let is_filtered = page_state.filter.get_untracked() != QueueFilter::default();
    queue.follow(console.live);

    let is_free_to_move = move || {
        let under_pointer =
            list.get_untracked().is_some_and(|list| list.matches(":hover").unwrap_or(true));
        let is_touch = window()
            .match_media("(hover: none)")
            .ok()
            .flatten()
            .is_some_and(|query| query.matches());
        list_state.read_untracked().shown().is_empty()
            || !(under_pointer || is_touch || ticks.read_untracked().is_some())
    };
    let settle = move |anyway: bool| {
        if anyway || is_free_to_move() {
            list_state.maybe_update(|list_state| {
                list_state.settle(page_state.selected.get_untracked(), now.get_untracked())
            });
        }
    };
    Effect::new(move || page_state.list_state.set(Some(list_state)));
    Effect::new(move || {
        let queue = queue.value.get();
        list_state.update(|list_state| list_state.receive(queue.rows, now.get_untracked()));
        settle(wants_more.try_update_value(std::mem::take).unwrap_or(false));
        if steps_on.get_value()
            && list_state.read_untracked().after(page_state.selected.get_untracked()).is_some()
        {
            steps_on.set_value(false);
            request_animation_frame(move || page_state.step(ListState::after));
        }
        let next_step = list_state.read_untracked().is_clear().then_some(queue.next_step);
        if page_state.next_step.get_untracked() != next_step {
            page_state.next_step.set(next_step);
        }
    });
    Effect::watch(move || now.track(), move |(), _, _| settle(false), false);

    let can_tick =
        Memo::new(move |_| console.decides() && list_state.read().pending().next().is_some());
    Effect::new(move || {
        let selected = page_state.selected.get();
        steps_on.set_value(false);
        list_state.update_untracked(|list_state| list_state.note_opened(selected));
    });
    let show_more = move || {
        limit.update_value(|limit| *limit = limit.saturating_mul(2));
        wants_more.set_value(true);
        queue.reload();
    };
    let has_more = move || queue.value.with(|queue| queue.has_more && queue.rows.len() < MOST_ROWS);
    on_shortcut("j", move || {
        // At the end of the list, let in the rows that were held back, so that there is a next one.
        let is_at_end =
            list_state.read_untracked().after(page_state.selected.get_untracked()).is_none();
        settle(is_at_end);
        if list_state.read_untracked().after(page_state.selected.get_untracked()).is_some() {
            page_state.step(ListState::after);
        } else if !untrack(has_more) {
            page_state.step(|list_state, _| list_state.first_unopened_arrival());
        } else if !steps_on.get_value() {
            steps_on.set_value(true);
            show_more();
        }
    });
    on_shortcut("k", move || page_state.step(ListState::before));
    on_shortcut("x", move || {
        if let Some(id) = page_state.selected.get_untracked()
            && can_tick.get_untracked()
        {
            toggle(ticks, id);
        }
    });

    let held = Memo::new(move |_| list_state.read().held());
    let order = if view == QueueView::History { "Newest first" } else { "Soonest deadline first" };
    let strip = move || {
        match held.get() {
            0 => view! { <span class="grow">{order}</span> }.into_any(),
            held => view! {
                <button type="button" class="link arrivals grow" on:click=move |_| list_state.update(ListState::refresh)>
                    {plural(held, "new request")} ". Show"
                </button>
            }
            .into_any(),
        }
    };
    let unsearched = move || {
        let time = queue.value.read().searched_back_to?;
        Some(scoped(
            || view! { <p class="placeholder">"Searched back to " <LocalTime time /> ". " <a href=audit_href(&page_state.filter.get_untracked())>"Search further in the log"</a></p> },
        ))
    };
    let nothing = move || {
        if is_filtered {
            "No request matches."
        } else {
            nothing_in(view, page_state.has_proposals.get())
        }
    };
    view! {
        // Always there, and of one height, so that its news pushes no row aside.
        <div class="strip" class:news=move || { held.get() > 0 }>
            {strip}
            <Show when=move || can_tick.get() && ticks.read().is_none()>
                <button type="button" class="link" on:click=move |_| ticks.set(Some(BTreeSet::new()))>"Select"</button>
            </Show>
        </div>
        <div class="rows" node_ref=list on:scroll=move |_| virtual_list.follow_scroll()>
            <ul node_ref=virtual_list.rows>
                <For each=move || virtual_list.ids() key=|id| *id let:id>
                    {scoped(|| view! { <Row page_state list_state ticks id /> })}
                </For>
            </ul>
            <Show when=move || list_state.read().shown().is_empty()><p class="placeholder">{nothing}</p></Show>
            {unsearched}
            <Show when=has_more><button type="button" class="more" on:click=move |_| show_more()>"Show more"</button></Show>
        </div>
        <Show when=move || ticks.read().is_some()>{scoped(|| view! { <BulkDeny list_state ticks /> })}</Show>
    }
}

fn audit_href(filter: &QueueFilter) -> String {
    let search = leptos_router::location::Url::escape(filter.search.as_deref().unwrap_or_default());
    format!("/audit?kind=request.created&search={search}")
}

fn nothing_in(view: QueueView, has_proposals: bool) -> &'static str {
    match view {
        QueueView::NeedsMe if has_proposals => "No request needs you.",
        QueueView::SecondApproval if has_proposals => {
            "No request is waiting for a second approval."
        }
        QueueView::All if has_proposals => "No request is waiting.",
        QueueView::NeedsMe => "Nothing needs you.",
        QueueView::SecondApproval => "Nothing is waiting for a second approval.",
        QueueView::All => "Nothing is waiting.",
        QueueView::Manual => "Nothing to carry out by hand.",
        QueueView::History => "No requests yet.",
    }
}
