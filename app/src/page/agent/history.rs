//! What an agent has asked lately, and how its definition has changed.

use leptos::prelude::*;
use twokey_core::{AgentVersion, Difference};

use super::AgentPageState;
use crate::component::{Relative, Section, Visible, call_table, scoped};

#[component]
pub fn Requests(page_state: AgentPageState) -> impl IntoView {
    let rows = page_state.part(|detail| detail.requests.clone());
    view! { <Section title="Recent requests">{move || call_table(rows.get(), "None yet.")}</Section> }
}

#[component]
pub fn Versions(page_state: AgentPageState) -> impl IntoView {
    let versions = page_state.part(|detail| detail.versions.clone());
    view! {
        <Section title="Versions">
            <ol class="panel versions">
                <For each=move || versions.get() key=|version| version.agent.version let:entry>{scoped(|| version(entry))}</For>
            </ol>
        </Section>
    }
}

fn version(version: AgentVersion) -> impl IntoView {
    let hash = version.agent.content_hash;
    let short_hash: String = hash.chars().take(12).collect();
    view! {
        <li class="stack tight">
            <div class="bar panel-head">
                <h3>{format!("Version {} by {}, ", version.agent.version, version.changed_by)} <Relative time=version.changed_at /></h3>
                <code class="soft" title=hash>{short_hash} "…"</code>
            </div>
            <p><Visible text=version.reason /></p>
            {version.differences.into_iter().map(difference).collect_view()}
        </li>
    }
}

fn difference(Difference { field, before, after }: Difference) -> impl IntoView {
    view! {
        <p class="difference">
            <span class="soft">{field.replace('_', " ")}</span>
            <span><del class="bad"><Visible text=before /></del> " → " <ins class="ok"><Visible text=after /></ins></span>
        </p>
    }
}
