//! Charts in SVG. Sizes are attributes, since the content security policy allows no inline styles.

use leptos::prelude::*;
use twokey_core::{Overview, Period, Settlement, Slot};

use crate::component::Worded;

fn percent(part: u64, whole: u64) -> String {
    format!("{:.2}%", 100.0 * part as f64 / whole.max(1) as f64)
}

/// One stacked column for each slot, and the same numbers as a table.
pub fn columns(overview: &Overview) -> AnyView {
    let slots = &overview.slots;
    let tallest = slots.iter().map(|slot| slot.counts.iter().sum()).max().unwrap_or(0u64);
    // Even, so that the middle line stands for a whole number.
    let top = tallest.max(2).next_multiple_of(2);
    let name = |slot: &Slot| {
        let stamp = slot.start.to_rfc3339();
        let shown = if overview.period == Period::Day { 11..16 } else { 5..10 };
        stamp.get(shown).unwrap_or_default().to_owned()
    };
    let hundredths = 100 * slots.len() as u64;
    let column = |(index, slot): (u64, &Slot)| {
        let mut below = 0u64;
        let mut parts = Vec::new();
        for (kind, &count) in Settlement::ALL.iter().zip(&slot.counts) {
            if count == 0 {
                continue;
            }
            below += count;
            parts.push(view! {
                <rect
                    class=kind.as_str()
                    x=percent(100 * index + 12, hundredths)
                    width=percent(76, hundredths)
                    y=percent(top - below, top)
                    height=percent(count, top)
                />
            });
        }
        parts
    };
    let row = |slot: &Slot| {
        view! { <tr><th scope="row">{name(slot)}</th>{slot.counts.iter().map(|count| view! { <td>{*count}</td> }).collect_view()}</tr> }
    };
    let ticks = [slots.first(), slots.get(slots.len() / 2), slots.last()]
        .map(|slot| view! { <span>{slot.map(name)}</span> });
    view! {
        <div class="columns" aria-hidden="true">
            <div class="scale"><span>{top}</span><span>{top / 2}</span><span>"0"</span></div>
            <svg>
                {["0%", "50%", "100%"].map(|y| view! { <line x1="0" x2="100%" y1=y y2=y /> })}
                {(0..).zip(slots).map(column).collect_view()}
            </svg>
            <div class="ticks">{ticks}</div>
        </div>
        <details class="soft">
            <summary>"Times are in UTC. Show the numbers"</summary>
            <div class="scrolls" tabindex="0" role="group" aria-label="The numbers"><table class="numbers">
                <thead><tr><th>"From"</th>{Settlement::ALL.iter().map(|kind| view! { <th>{kind.label()}</th> }).collect_view()}</tr></thead>
                <tbody>{slots.iter().map(row).collect_view()}</tbody>
            </table></div>
        </details>
    }
    .into_any()
}

pub struct Bar {
    pub label: AnyView,
    pub count: u64,
}

pub fn bars(title: &'static str, rows: Vec<Bar>, empty: &'static str) -> AnyView {
    let longest = rows.iter().map(|bar| bar.count).max().unwrap_or(0);
    let bar = |Bar { label, count }| {
        view! {
            <li>
                <span class="bar"><span class="grow">{label}</span> <b>{count}</b></span>
                <svg aria-hidden="true"><rect width=percent(count, longest) height="100%" rx="3" /></svg>
            </li>
        }
    };
    let content = match longest {
        0 => view! { <p class="soft">{empty}</p> }.into_any(),
        _ => view! { <ul class="bars">{rows.into_iter().map(bar).collect_view()}</ul> }.into_any(),
    };
    view! { <section class="panel stack" aria-label=title><h2>{title}</h2> {content}</section> }
        .into_any()
}
