//! The part of a grant's or rule's form that says who decides.

use leptos::prelude::*;
use serde_json::{Value, json};
use twokey_core::Approvers;

use super::{Choice, Fields, Input, Select, Tick, options};
use crate::console::console;

#[component]
pub fn ApproverFields(initial: Option<Approvers>) -> impl IntoView {
    let is_set = initial.is_some();
    let initial = initial.unwrap_or_default();
    let viewer = console().viewer;
    let groups = |none: &'static str| {
        Signal::derive(move || {
            [vec![Choice::new("", none)], options(&viewer.read().groups)].concat()
        })
    };
    let first = groups("All operators");
    let second = groups("Nobody");
    fn text(value: Option<impl ToString>) -> String {
        value.map(|value| value.to_string()).unwrap_or_default()
    }
    view! {
        <details open=is_set>
            <summary>"Who approves"</summary>
            <div class="stack">
                <div class="pair">
                    <Select name="group" label="Group" choices=first value=text(initial.group) />
                    <Input name="quorum" label="Approvals" kind="number" value=text(initial.quorum.map(|quorum| quorum.get())) hint="Up to 5. Empty for the usual." />
                    <Select name="escalate_to" label="Escalate to" choices=second value=text(initial.escalate_to) />
                    <Input
                        name="escalate_after_seconds"
                        label="After seconds"
                        kind="number"
                        value=text(initial.escalate_after_seconds.map(|after| after.get()))
                        hint="Less than the time to decide."
                    />
                </div>
                <Tick name="exclude_owner" label="The agent's owner may not vote" ticked=initial.exclude_owner.is_some() />
            </div>
        </details>
    }
}

pub fn read_approvers(fields: &Fields) -> Value {
    json!({
        "group": fields.optional("group"),
        "quorum": fields.number("quorum"),
        "exclude_owner": fields.is_ticked("exclude_owner"),
        "escalate_to": fields.optional("escalate_to"),
        "escalate_after_seconds": fields.number("escalate_after_seconds"),
    })
}
