//! A request's timeline, to be stepped through.

mod moment;

use leptos::prelude::*;
use leptos_router::{
    NavigateOptions,
    hooks::{use_navigate, use_params_map, use_query_map},
};
use twokey_core::{Moment, Problem, Replay, RequestId, RequestRef};

use self::moment::state_then;
use crate::{
    api,
    component::{Loaded, LocalTime, Visible, load, on_shortcut, scoped},
    console::{PageTitle, console},
};

#[component]
pub fn ReplayPage() -> impl IntoView {
    let params = use_params_map();
    // Keeps the last address while the page is on its way out.
    let address = Memo::new(move |last: Option<&String>| {
        params.get().get("id").or(last.cloned()).unwrap_or_default()
    });
    let fetch = |address: String| async move {
        let id: RequestId = address.parse().map_err(|_| Problem::not_found("request"))?;
        api::replay_request(RequestRef { id }).await
    };
    let is_staff = untrack(|| console().is_staff());
    let (back, back_label) =
        if is_staff { ("/audit", "Audit") } else { ("/?view=history", "History") };
    view! {
        <PageTitle name="Replay" />
        <main id="main" class="page">
            <a class="back" href=back>{back_label}</a>
            {load(move || address.get(), fetch, move |replay| view! { <Timeline id=address.get_untracked() replay /> })}
        </main>
    }
}

#[derive(Clone, PartialEq)]
struct Heading {
    title: String,
    summary: Option<String>,
}

#[component]
fn Timeline(id: String, replay: Loaded<Replay>) -> impl IntoView {
    let console = console();
    replay.follow(console.live);
    let replay = replay.value;
    let query = use_query_map();
    let position = Memo::new(move |_| {
        let wanted = query.read().get_str("event").and_then(|seq| seq.parse().ok());
        replay
            .read()
            .timeline
            .iter()
            .position(|moment| Some(moment.entry.seq) == wanted)
            .unwrap_or(0)
    });
    let count = Memo::new(move |_| replay.read().timeline.len());
    let navigate = use_navigate();
    let path = format!("/audit/requests/{id}");
    let go_to = Callback::new(move |index: usize| {
        if let Some(seq) =
            replay.read_untracked().timeline.get(index).map(|moment| moment.entry.seq)
        {
            navigate(
                &format!("{path}?event={seq}"),
                NavigateOptions { replace: true, scroll: false, ..Default::default() },
            );
        }
    });
    let step_by = move |by: isize| go_to.run(position.get_untracked().saturating_add_signed(by));
    on_shortcut("j", move || step_by(1));
    on_shortcut("k", move || step_by(-1));

    let heading = Memo::new(move |_| {
        let entry = replay.read().timeline.first()?.entry.clone();
        let title = format!("{} asked for {}", entry.agent_code?, entry.tool?);
        Some(Heading { title, summary: entry.summary })
    });
    let timeline_item = move |(index, moment): (usize, Moment)| {
        let entry = moment.entry;
        scoped(|| {
            view! {
                <li>
                    <button type="button" aria-current=move || (position.get() == index).then_some("step") on:click=move |_| go_to.run(index)>
                        <Visible text=entry.description />
                        <small>{entry.actor} " · " <LocalTime time=entry.at /></small>
                    </button>
                </li>
            }
        })
    };
    let so_far = Memo::new(move |_| {
        replay.read().timeline.iter().take(position.get() + 1).cloned().collect::<Vec<_>>()
    });
    let receipt = StoredValue::new(format!("/downloads/receipt.json?id={id}"));
    view! {
        <header class="page-head">
            <div>
                <h1>{move || heading.get().map(|heading| heading.title)}</h1>
                <p class="soft">{move || heading.get().and_then(|heading| heading.summary).map(|text| view! { <Visible text /> })}</p>
            </div>
            <div class="actions">
                <a class="button" href=format!("/requests/{id}?view=history")>"Open the request"</a>
                <Show when=move || console.may_take_exact_content()><a class="button" href=receipt.get_value() download>"Download receipt"</a></Show>
            </div>
        </header>
        {move || replay.with(verdict)}
        <div class="replay">
            <ol class="panel timeline" aria-label="Timeline">
                <For each=move || replay.get().timeline.into_iter().enumerate() key=|(_, moment)| moment.entry.seq children=timeline_item />
            </ol>
            <section class="stack" aria-label="The state then">
                <div class="bar">
                    <h2 class="grow" aria-live="polite">{move || format!("Step {} of {}", position.get() + 1, count.get())}</h2>
                    <button type="button" disabled=move || position.get() == 0 on:click=move |_| step_by(-1)>"Back" <kbd aria-hidden="true">"K"</kbd></button>
                    <button type="button" disabled=move || { position.get() + 1 >= count.get() } on:click=move |_| step_by(1)>"Next" <kbd aria-hidden="true">"J"</kbd></button>
                </div>
                {move || { let moments = so_far.get(); untrack(|| scoped(|| state_then(&moments))) }}
            </section>
        </div>
    }
}

fn verdict(replay: &Replay) -> impl IntoView + use<> {
    let (class, word, text) = match replay.reproduced {
        Some(true) => (
            "callout ok",
            "Reproduced.",
            "Deciding again on the recorded facts gives the recorded verdict.".to_owned(),
        ),
        None => (
            "callout warn",
            "Cannot be replayed.",
            format!("Its content has been erased. Missing: {}.", replay.missing.join(", ")),
        ),
        Some(false) if replay.altered.is_empty() => (
            "callout bad",
            "Not reproduced.",
            "Deciding again on the recorded facts gives another verdict.".to_owned(),
        ),
        Some(false) => (
            "callout bad",
            "Not reproduced.",
            format!("Stored content is not what the log says: {}.", replay.altered.join(", ")),
        ),
    };
    view! { <p class=class><b>{word}</b> " " {text}</p> }
}
