//! A decision's steps, and the facts that the server derived for it.

use leptos::prelude::*;
use twokey_core::{Derived, Finding, Step, shorten};

use super::{Reading, Visible};

pub fn step(step: Step) -> AnyView {
    let class = match step.finding {
        Finding::Passed => "soft",
        Finding::Failed => "callout warn",
        Finding::NeedsPeople | Finding::Denied => "",
    };
    view! { <p class=class><Visible text=step.detail /> {step.condition.map(|text| condition(&text))}</p> }.into_any()
}

pub fn condition(text: &str) -> AnyView {
    view! { <code class="condition"><Visible text=text.to_owned() reading=Reading::Code /></code> }
        .into_any()
}

/// Nothing, if the arguments name no host and hold no command.
pub fn derived_facts(derived: &Derived) -> Option<AnyView> {
    let list = |names: &[String]| {
        view! { <code><Visible text=shorten(&names.join(", "), 2000) reading=Reading::Name /></code> }.into_any()
    };
    let hosts = (derived.hosts != Some(Vec::new())).then(|| {
        let hosts = derived.hosts.as_deref().map_or_else(|| "Cannot all be told".into_any(), list);
        view! { <div class="wide"><dt>"Hosts in the arguments"</dt><dd>{hosts}</dd></div> }
    });
    let shell = derived.shell.as_ref().map(|shell| {
        let shape = if shell.plain { "One plain command" } else { "Not one plain command" };
        let caveat =
            if shell.programs.is_empty() { "Cannot be told" } else { " and perhaps others" };
        let caveat = (!shell.programs_complete).then(|| view! { <b>{caveat}</b> });
        view! {
            <div><dt>"Programs run"</dt><dd>{list(&shell.programs)} {caveat}</dd></div>
            <div><dt>"Shell"</dt><dd>{shape}</dd></div>
        }
    });
    (hosts.is_some() || shell.is_some())
        .then(|| view! { <dl class="facts derived">{shell} {hosts}</dl> }.into_any())
}
