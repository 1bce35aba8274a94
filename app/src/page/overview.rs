//! How much agents ask, what comes of it, and how long people take.

mod chart;

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use twokey_core::{Overview, OverviewQuery, Period, ReviewCounts, Settlement, WAIT_LIMITS};

use self::chart::{Bar, bars, columns};
use crate::{
    api,
    component::{Worded, duration_in_words, load},
    console::{ConnectionStatus, PageTitle, console},
};

#[component]
pub fn OverviewPage() -> impl IntoView {
    let query = use_query_map();
    let period = Memo::new(move |_| {
        query.get().get_str("period").and_then(|period| period.parse().ok()).unwrap_or_default()
    });
    let link = move |choice: &'static Period| {
        view! { <a href=format!("/overview?period={choice}") aria-current=move || (period.get() == *choice).then_some("true")>{choice.label()}</a> }
    };
    let content = load(
        move || period.get(),
        |period| api::load_overview(OverviewQuery { period }),
        |overview| {
            overview.follow(console().live);
            move || overview.value.with(charts)
        },
    );
    view! {
        <PageTitle name="Overview" />
        <main id="main" class="page">
            <header class="page-head">
                <div class="bar"><h1>"Overview"</h1> <ConnectionStatus /></div>
                <nav class="views" aria-label="Period">{Period::ALL.iter().map(link).collect_view()}</nav>
            </header>
            {content}
        </main>
    }
}

fn charts(overview: &Overview) -> AnyView {
    let total = |kind: Settlement| {
        overview.slots.iter().filter_map(|slot| slot.counts.get(kind as usize)).sum::<u64>()
    };
    let risky_sessions = view! {
        <section class="panel stack" aria-label="Risky sessions">
            <div class="bar"><h2 class="grow">"Risky sessions"</h2> <a href="/sessions">"See sessions"</a></div>
            <dl class="facts even">
                <div><dt>"Escalations"</dt><dd class="figure">{overview.escalations}</dd></div>
                <div><dt>"Blocks"</dt><dd class="figure">{overview.blocks}</dd></div>
            </dl>
        </section>
    };
    let all: u64 = Settlement::ALL.iter().copied().map(total).sum();
    if all == 0 {
        let has_risky = overview.escalations + overview.blocks > 0;
        return view! { <p class="panel soft">"No request has been settled in this period."</p> {has_risky.then_some(risky_sessions)} }.into_any();
    }
    let asked: u64 =
        [Settlement::Approved, Settlement::Rejected, Settlement::Lapsed].map(total).iter().sum();
    let share =
        format!("{asked} of {all} needed a person ({:.1}%)", 100.0 * asked as f64 / all as f64);
    let figure = |kind: &Settlement| {
        view! { <div><dt><span class=format!("swatch {kind}")></span>{kind.label()}</dt><dd class="figure">{total(*kind)}</dd></div> }
    };
    let waits = wait_ranges()
        .into_iter()
        .zip(&overview.waits)
        .map(|(range, count)| Bar { label: range.into_any(), count: *count });
    let busiest = overview.busiest.iter().map(|(id, code, requests)| Bar {
        label: view! { <a href=format!("/agents/{id}")>{code.to_string()}</a> }.into_any(),
        count: *requests,
    });
    let denials = overview
        .denials
        .iter()
        .map(|(code, requests)| Bar { label: code.label().into_any(), count: *requests });
    view! {
        <section class="panel stack" aria-label="Requests by outcome">
            <div class="bar wrap"><h2 class="grow">"Requests by outcome"</h2> <span class="soft">{share}</span></div>
            <dl class="facts">{Settlement::ALL.iter().map(figure).collect_view()}</dl>
            {columns(overview)}
        </section>
        {risky_sessions}
        {(overview.reviews != ReviewCounts::default()).then(|| reviews(overview.reviews))}
        <div class="trio">
            {bars("Time to decision", waits.collect(), "People decided nothing in this period.")}
            {bars("Busiest agents", busiest.collect(), "No requests.")}
            {bars("Top denial reasons", denials.collect(), "Nothing was denied.")}
        </div>
    }
    .into_any()
}

/// The label of each range that times to decision are counted in.
fn wait_ranges() -> Vec<String> {
    let mut ranges = Vec::new();
    let mut previous_limit = None;
    for limit in WAIT_LIMITS {
        ranges.push(match previous_limit {
            Some(from) => format!("{} to {}", duration_in_words(from), duration_in_words(limit)),
            None => format!("Under {}", duration_in_words(limit)),
        });
        previous_limit = Some(limit);
    }
    ranges.push("Longer".to_owned());
    ranges
}

fn reviews(
    ReviewCounts { reviews, faults, agreed, disagreed, tokens }: ReviewCounts,
) -> impl IntoView {
    let compared = agreed + disagreed;
    let agreement =
        if compared == 0 { "–".to_owned() } else { format!("{agreed} of {compared}") };
    view! {
        <section class="panel stack" aria-label="Safety reviewer">
            <h2>"Safety reviewer"</h2>
            <dl class="facts even">
                <div><dt>"Reviews"</dt><dd class="figure">{reviews}</dd></div>
                <div><dt>"Without a verdict"</dt><dd class="figure">{faults}</dd></div>
                <div><dt>"People agreed"</dt><dd class="figure">{agreement}</dd></div>
                <div><dt>"Tokens in"</dt><dd class="figure">{tokens.input}</dd></div>
                <div><dt>"Tokens out"</dt><dd class="figure">{tokens.output}</dd></div>
            </dl>
            <p class="soft">"Agreement counts its allows and blocks that people then decided, with its opinion before them."</p>
        </section>
    }
}
