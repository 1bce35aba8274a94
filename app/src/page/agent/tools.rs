//! The tools that the agent's MCP gateways have reported.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Action, AgentRef, LineKind, Problem, Prospect, ToolDecision, ToolRow, shorten};

use super::AgentPageState;
use crate::{
    api,
    component::{
        Confirm, Fields, Section, Select, Table, Tag, Tone, Visible, load_later, marked_lines,
        options, plural, prospect_tag, scoped, steady,
    },
    console::console,
};

const SHORT_DESCRIPTION: usize = 160;
const FREE: &str = "free";
const ASK: &str = "ask";

#[component]
pub fn Tools(page_state: AgentPageState) -> impl IntoView {
    let revision = console().revision;
    let agent_id = Some(page_state.agent.get_untracked().id);
    let found =
        load_later(move || revision.get().policy, move || api::load_tools(AgentRef { agent_id }));
    let tools = steady(move || {
        let mut tools = found.get().unwrap_or_default();
        tools.sort_by_key(|tool| tool.change.is_none());
        tools
    });
    let control = move || {
        view! {
            <Show when=move || page_state.manageable.get() && tools.read().iter().any(|tool| !tool.is_granted)>
                <GrantTools page_state tools />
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

fn description(text: String) -> AnyView {
    let short = shorten(&text, SHORT_DESCRIPTION);
    if short == text {
        return view! { <small><Visible text /></small> }.into_any();
    }
    view! { <details class="soft description"><summary><Visible text=short /></summary><Visible text /></details> }.into_any()
}

fn decisions(decisions: Vec<ToolDecision>, is_granted: bool) -> AnyView {
    if !is_granted {
        return view! { <Tag>"Not granted"</Tag> }.into_any();
    }
    let outcome = |decision: &ToolDecision| {
        (decision.prospect, decision.approvals, decision.depends_on_arguments)
    };
    let are_alike =
        decisions.iter().all(|other| decisions.first().map(outcome) == Some(outcome(other)));
    let line = |decision: ToolDecision| {
        let place = (!are_alike).then(|| view! { <small>{format!("In {} · {}", decision.domain, decision.environment)}</small> });
        let tag = match decision.prospect {
            Prospect::Denied if decision.depends_on_arguments => None,
            prospect => Some(prospect_tag(prospect, decision.approvals)),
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
    let change =
        tool.change.map(|(digest, lines)| view! { <Change page_state name digest lines /> });
    view! {
        <tr>
            <th scope="row">
                <code>{name.get_value()}</code>
                {has_changed.then(|| view! { " " <Tag tone=Tone::Warn>"Changed"</Tag> })}
                {tool.claims_to_only_read.then(|| view! { " " <Tag>"Says it only reads"</Tag> })}
                {description(tool.description)}
            </th>
            <td data-label="A call">{decisions(tool.decisions, tool.is_granted)}</td>
            <td>
                <div class="actions">
                    {change}
                    <Show when=move || page_state.manageable.get() && !has_changed>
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
    view! {
        <Confirm label="Review the change" title=format!("Accept the change of {}?", name.get_value()) action="Accept" class="small primary" submit>
            <p>"Until an admin or the agent's owner accepts it, the model gets the earlier text, and each call needs a person. Look for words that tell the model what to do."</p>
            {marked_lines("The difference".into(), lines.get_value())}
        </Confirm>
    }
}

#[component]
fn GrantTools(page_state: AgentPageState, tools: Memo<Vec<ToolRow>>) -> impl IntoView {
    let console = console();
    let ungranted =
        Memo::new(move |_| Vec::from_iter(tools.get().into_iter().filter(|tool| !tool.is_granted)));
    let submit = move |fields: Fields| async move {
        let agent = page_state.agent.get_untracked();
        let most = Action::ALL.iter().copied().rfind(|action| agent.autonomy.permits(*action));
        let mut chosen = Vec::new();
        for tool in ungranted.get_untracked() {
            let (action, requires_approval) =
                match fields.text(&format!("tool {}", tool.tool)).as_str() {
                    FREE => (Some(Action::Read), false),
                    ASK => (most, true),
                    _ => continue,
                };
            chosen.push(json!({"tool": tool.tool, "digest": tool.digest, "action": action, "requires_approval": requires_approval}));
        }
        if chosen.is_empty() {
            return Err(Problem::invalid("tools", "must include at least one to grant").into());
        }
        let input = json!({"agent_id": agent.id, "domain": fields.text("domain"), "environment": fields.text("environment"), "tools": chosen});
        let granted = api::grant_tools(Fields::input(input)?).await?;
        console.done(format!("Granted {}.", plural(granted.grants.len(), "tool")));
        Ok(())
    };
    let choices = move || {
        let follows_hints = RwSignal::new(false);
        let choice = move |tool: ToolRow| {
            let is_free = move || follows_hints.get() && tool.claims_to_only_read;
            view! {
                <label class="bar wrap tool-choice">
                    <span class="grow"><code>{tool.tool.to_string()}</code> {tool.claims_to_only_read.then(|| view! { <small>" Says it only reads"</small> })}</span>
                    <select name=format!("tool {}", tool.tool) aria-label=tool.tool.to_string() prop:value=move || if is_free() { FREE } else { ASK }>
                        <option value=ASK>"Ask a person"</option>
                        <option value=FREE>"Free: it only reads"</option>
                        <option value="">"Do not grant"</option>
                    </select>
                </label>
            }
        };
        let has_hints = ungranted.read_untracked().iter().any(|tool| tool.claims_to_only_read);
        view! {
            {has_hints.then(|| view! {
                <p class="soft">
                    "A server can claim anything, and a tool that only reads can still read secrets. "
                    <button type="button" class="link" on:click=move |_| follows_hints.set(true)>"Free those that say they only read"</button>
                </p>
            })}
            <div class="stack tight">{ungranted.get_untracked().into_iter().map(choice).collect_view()}</div>
        }
    };
    view! {
        <Confirm label="Grant tools" title="Grant MCP tools" action="Grant" submit>
            <div class="pair">
                <Select name="domain" label="Domain" choices=options(&page_state.agent.read_untracked().domains) />
                <Select name="environment" label="Environment" choices=options(&page_state.agent.read_untracked().environments) />
            </div>
            {choices()}
        </Confirm>
    }
}
