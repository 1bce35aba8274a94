//! Trying what a form holds on past requests, before it is saved.

use leptos::{prelude::*, task::spawn_local};
use serde_json::Value;
use twokey_core::{Draft, Problem, Shift, WhatIf};

use super::{Fields, Relative, Visible, clear_on_edit, prospect_tag, scoped};
use crate::api::{self, ApiError};

const PERIODS: [(&str, &str); 5] =
    [("1", "24 hours"), ("7", "7 days"), ("30", "30 days"), ("90", "90 days"), ("365", "year")];

/// Goes inside a form. `draft` gives the body of `policy/what_if` for what that holds.
#[component]
pub fn WhatIfPanel<F>(
    draft: F,
    /// Tries it over so many days without being asked.
    #[prop(optional_no_strip)]
    at_once: Option<u32>,
) -> impl IntoView
where
    F: Fn(&Fields) -> Result<Value, Problem> + Copy + 'static,
{
    panel(Box::new(draft), at_once)
}

type ReadDraft = Box<dyn Fn(&Fields) -> Result<Value, Problem>>;

fn panel(draft: ReadDraft, at_once: Option<u32>) -> AnyView {
    let button = NodeRef::<leptos::html::Button>::new();
    if at_once.is_some() {
        button.on_load(|button| request_animation_frame(move || button.click()));
    }
    let usual_days = at_once.unwrap_or(7);
    let found = RwSignal::new(None);
    let is_busy = RwSignal::new(false);
    let edit_count = clear_on_edit(found);
    let revision = crate::console::console().revision;
    Effect::watch(move || revision.get(), move |_, _, _| found.set(None), false);
    let run = move |event: leptos::ev::MouseEvent| {
        if is_busy.get_untracked() {
            return;
        }
        let Some(fields) = Fields::around(&event) else { return };
        let input = fields.and_then(|fields| {
            Ok(Draft { days: fields.text("days").parse().ok(), ..Fields::input(draft(&fields)?)? })
        });
        let edits_at_start = edit_count.get_value();
        is_busy.set(true);
        spawn_local(async move {
            let answer: Result<_, ApiError> = async { api::try_draft(input?).await }.await;
            if edit_count.try_get_value() == Some(edits_at_start) {
                found.try_set(Some(answer));
            }
            is_busy.try_set(false);
        });
    };
    let result = move || match found.get()? {
        Ok(what_if) => Some(scoped(|| findings(what_if))),
        Err(failure) => Some(view! { <p class="mistake">{failure.error.message}</p> }.into_any()),
    };
    view! {
        <div class="what-if stack tight" role="group" aria-label="What if">
            <div class="bar wrap">
                <label class="bar grow">
                    <b>"What if"</b> <span class="soft">"over the last"</span>
                    <select name="days">{PERIODS.map(|(days, label)| view! { <option value=days selected=days.parse() == Ok(usual_days)>{label}</option> })}</select>
                </label>
                <button type="button" class="small" node_ref=button on:click=run>{move || if is_busy.get() { "Trying…" } else { "Try on past requests" }}</button>
            </div>
            <div class="stack tight" aria-live="polite">{result}</div>
        </div>
    }
    .into_any()
}

pub fn findings(what_if: WhatIf) -> impl IntoView {
    let headline = what_if.headline();
    let basis = what_if.basis();
    let unlisted = what_if.unlisted();
    let shift = |shift: Shift| {
        view! {
            <li>
                <a href=format!("/audit/requests/{}", shift.request_id) target="_blank"><Visible text=shift.summary /></a>
                <small>{prospect_tag(shift.before, shift.approvals_before)} " → " {prospect_tag(shift.after, shift.approvals_after)} {format!(" {} · ", shift.agent_code)} <Relative time=shift.created_at /></small>
            </li>
        }
    };
    view! {
        <p><b>{headline} "."</b> " " <span class="soft">{basis}</span></p>
        <ul class="shifts stack tight">{what_if.shifts.into_iter().map(shift).collect_view()}</ul>
        {(unlisted > 0).then(|| view! { <p class="soft">{format!("And {unlisted} more.")}</p> })}
    }
}
