//! What the agent sent along with a call: its declarations, its summary and its files.

use leptos::prelude::*;
use twokey_core::{Call, FrozenFile, shorten};

use crate::component::{Reading, Visible};

const SHORT_SUMMARY: usize = 300;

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

pub fn summary(summary: Option<&str>) -> AnyView {
    let Some(text) = summary.filter(|text| !text.trim().is_empty()).map(str::to_owned) else {
        return view! { <p class="soft">"The agent gave no summary."</p> }.into_any();
    };
    let short = shorten(&text, SHORT_SUMMARY);
    let whole = (short != text).then(|| view! { <details class="soft"><summary>"The whole summary"</summary><Visible text /></details> });
    view! { <p class="soft">"The agent's own words, unverified: “" <Visible text=short /> "”"</p> {whole} }.into_any()
}

pub fn evidence_file(frozen: FrozenFile) -> impl IntoView {
    let FrozenFile { file, digest, was_supplied, is_masked } = frozen;
    let is_open = RwSignal::new(false);
    let content = StoredValue::new(file.content);
    view! {
        <details class="panel" on:toggle=move |_| is_open.set(true)>
            <summary>
                {if was_supplied { "Asked for by the reviewer: " } else { "Attached by the agent: " }}
                <code><Visible text=file.path.to_string() reading=Reading::Code /></code>
            </summary>
            <Show when=move || is_open.get()><pre><Visible text=content.get_value() reading=Reading::Code /></pre></Show>
            <p class="soft">{if is_masked { "Secrets are masked. SHA-256 of the exact file: " } else { "SHA-256: " }} <code>{digest}</code></p>
        </details>
    }
}
