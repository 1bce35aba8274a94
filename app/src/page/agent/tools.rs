//! The tools that the agent's MCP gateways have reported.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{AgentRef, LineKind, Prospect, ToolDecision, ToolRow};

use super::{
    AgentPageState,
    grant_tools::{GrantTools, definition},
};
use crate::{
    api,
    component::{
        Confirm, Dialog, Fields, Section, Table, Tag, Tone, load_later, marked_lines, prospect_tag,
        scoped, steady,
    },
    console::console,
};

/// Those that have changed come first.
pub fn load_tools(page_state: AgentPageState) -> Memo<Vec<ToolRow>> {
    let revision = console().revision;
    let agent_id = Some(page_state.agent.get_untracked().id);
    let found =
        load_later(move || revision.get().policy, move || api::load_tools(AgentRef { agent_id }));
    Memo::new(move |_| {
        let mut tools = found.get().unwrap_or_default();
        tools.sort_by_key(|tool| tool.change.is_none());
        tools
    })
}

#[component]
pub fn Tools(page_state: AgentPageState, latest: Memo<Vec<ToolRow>>) -> impl IntoView {
    let tools = steady(move || latest.get());
    let control = move || {
        view! {
            <Show when=move || page_state.manageable.get() && tools.read().iter().flat_map(|tool| &tool.decisions).any(|decision| !decision.is_granted)>
                <GrantTools page_state tools=latest />
            </Show>
        }
    };
    view! {
        <Show when=move || !tools.read().is_empty()>
            <Section title="MCP tools" control>
                <p class="soft">"Their descriptions are the server's own words. Once a tool is granted, a change of its description or schema must be accepted here."</p>
                <Table columns=&["Tool", "A call", ""] is_empty=false empty="">
                    <For each=move || tools.get() key=|tool| json!([tool.tool, tool.digest, tool.decisions, tool.is_granted, tool.change.as_ref().map(|(digest, _)| digest)]).to_string() let:tool>
                        {scoped(|| view! { <Row page_state tool /> })}
                    </For>
                </Table>
            </Section>
        </Show>
    }
}

fn decisions(decisions: Vec<ToolDecision>, is_granted: bool) -> AnyView {
    if !is_granted {
        return view! { <Tag>"Not granted"</Tag> }.into_any();
    }
    let outcome = |decision: &ToolDecision| {
        (decision.is_granted, decision.prospect, decision.approvals, decision.depends_on_arguments)
    };
    let are_alike =
        decisions.iter().all(|other| decisions.first().map(outcome) == Some(outcome(other)));
    let line = |decision: ToolDecision| {
        let place = (!are_alike).then(|| view! { <small>{format!("In {} · {}", decision.domain, decision.environment)}</small> });
        let tag = match decision.prospect {
            _ if !decision.is_granted => view! { <Tag>"Not granted"</Tag> }.into_any(),
            Prospect::Denied if decision.depends_on_arguments => ().into_any(),
            prospect => prospect_tag(prospect, decision.approvals).into_any(),
        };
        view! { <div>{tag} {decision.depends_on_arguments.then(|| view! { <small>"Depends on its arguments"</small> })} {place}</div> }
    };
    let shown = if are_alike { 1 } else { decisions.len() };
    view! { <div class="stack tight">{decisions.into_iter().take(shown).map(line).collect_view()}</div> }.into_any()
}

#[component]
fn Row(page_state: AgentPageState, tool: ToolRow) -> impl IntoView {
    let console = console();
    let name = StoredValue::new(tool.tool.to_string());
    let agent_id = page_state.agent.get_untracked().id;
    let forget = move |_| async move {
        api::forget_tool(Fields::input(json!({"agent_id": agent_id, "tool": name.get_value()}))?)
            .await?;
        console.done("Forgot the tool.");
        Ok(())
    };
    let has_changed = tool.change.is_some();
    let may_forget = !has_changed || !tool.is_granted;
    let definition = definition(&tool);
    let change =
        tool.change.map(|(digest, lines)| view! { <Change page_state name digest lines /> });
    view! {
        <tr>
            <th scope="row">
                <code>{name.get_value()}</code>
                {has_changed.then(|| view! { " " <Tag tone=Tone::Warn>"Changed"</Tag> })}
                {tool.claims_to_only_read.then(|| view! { " " <Tag>"Says it only reads"</Tag> })}
                {definition}
            </th>
            <td data-label="A call">{decisions(tool.decisions, tool.is_granted)}</td>
            <td>
                <div class="actions">
                    {change}
                    <Show when=move || page_state.manageable.get() && may_forget>
                        <Confirm label="Forget" title=format!("Forget {}?", name.get_value()) class="small" submit=forget>
                            <p>"For a tool that the server no longer has. Its grants stay, and if it is reported again, it is pinned as it then is."</p>
                        </Confirm>
                    </Show>
                </div>
            </td>
        </tr>
    }
}

#[component]
fn Change(
    page_state: AgentPageState,
    name: StoredValue<String>,
    digest: String,
    lines: Vec<(LineKind, String)>,
) -> impl IntoView {
    let console = console();
    let input = StoredValue::new(
        json!({"agent_id": page_state.agent.get_untracked().id, "tool": name.get_value(), "digest": digest}),
    );
    let lines = StoredValue::new(lines);
    let submit = move |_| async move {
        api::accept_tool(Fields::input(input.get_value())?).await?;
        console.done("Accepted the change.");
        Ok(())
    };
    let difference = move || {
        view! {
            <p>"Until an admin or the agent's owner accepts it, the model gets the earlier text, and each call needs a person. Look for words that tell the model what to do."</p>
            {marked_lines("The difference".into(), lines.get_value())}
        }
    };
    let open = RwSignal::new(false);
    let only_to_read = move || {
        view! {
            <button type="button" class="small" on:click=move |_| open.set(true)>"See the change"</button>
            <Dialog open title=format!("The change of {}", name.get_value())><div class="form">{difference()}</div></Dialog>
        }
    };
    view! {
        <Show when=move || page_state.manageable.get() fallback=only_to_read>
            <Confirm label="Review the change" title=format!("Accept the change of {}?", name.get_value()) action="Accept" class="small primary" submit>
                {difference()}
            </Confirm>
        </Show>
    }
}
