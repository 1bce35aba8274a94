//! What the agent keeps asking about although people always approve, and a grant for each.

use leptos::prelude::*;
use twokey_core::{AgentRef, INTERRUPTION_DAYS, Interruption};

use super::AgentPageState;
use crate::{
    api,
    component::{GrantDialog, Reading, Section, Table, Visible, load_later, scoped, steady},
    console::console,
};

const RELOAD_EVERY_MS: i64 = 60_000;

#[component]
pub fn LessToApprove(page_state: AgentPageState) -> impl IntoView {
    let revision = console().revision;
    let agent_id = Some(page_state.agent.get_untracked().id);
    // A denial takes its kind off the list, and one of an older request shows only with time.
    let decided = page_state.part(|detail| {
        let decided = detail
            .requests
            .iter()
            .filter(|row| row.approvals_required > 0 && !row.state.is_undecided());
        Vec::from_iter(decided.map(|row| row.id))
    });
    let now = console().live.now;
    let key = move || (revision.get(), decided.get(), now.get() / RELOAD_EVERY_MS);
    let found = load_later(key, move || api::load_interruptions(AgentRef { agent_id }));
    let listed = steady(move || found.get().unwrap_or_default());
    let row = move |interruption| scoped(|| view! { <Row page_state interruption /> });
    view! {
        <Show when=move || !listed.read().is_empty()>
            <Section title="Less to approve">
                <p class="soft">{format!("These interrupted people most in the last {INTERRUPTION_DAYS} days, and were approved every time.")}</p>
                <Table columns=&["Calls like", "Approved", ""] is_empty=false empty="">
                    {move || listed.get().into_iter().map(row).collect_view()}
                </Table>
            </Section>
        </Show>
    }
}

#[component]
fn Row(page_state: AgentPageState, interruption: Interruption) -> impl IntoView {
    let Interruption { tool, example_id, example, approvals, remedy } = interruption;
    let note = "Later calls that meet the condition run without asking. It is drawn from the calls that were approved.";
    let why_not = remedy.clone().err().map(|text| view! { <small>{text}</small> });
    let offer = move || {
        let initial = remedy.clone().ok().filter(|_| page_state.manageable.get())?;
        Some(scoped(|| {
            view! {
                <GrantDialog agent=page_state.agent label="Allow these" title="Always allow calls like these" class="small" initial note tried_over=INTERRUPTION_DAYS />
            }
        }))
    };
    view! {
        <tr>
            <th scope="row">
                <code>{tool.to_string()}</code>
                <small><a href=format!("/requests/{example_id}?view=history")><Visible text=example reading=Reading::Code /></a></small>
                {why_not}
            </th>
            <td data-label="Approved">{format!("{approvals} times")}</td>
            <td>{offer}</td>
        </tr>
    }
}
