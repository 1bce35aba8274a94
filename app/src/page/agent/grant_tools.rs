//! Granting an agent's reported tools in one step.

use std::collections::{HashMap, HashSet};

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Action, ErrorCode, ToolRow, shorten};

use super::AgentPageState;
use crate::{
    api,
    component::{Confirm, Fields, Reading, Select, Tag, Tone, Visible, options, plural, scoped},
    console::console,
};

const SHORT_DESCRIPTION: usize = 160;
const FREE: &str = "free";
const ASK: &str = "ask";
const NONE: &str = "";

/// All that the server says of a tool, folded behind the start of its description.
pub fn definition(tool: &ToolRow) -> AnyView {
    let short = shorten(&tool.description, SHORT_DESCRIPTION);
    let whole = (short != tool.description).then(|| tool.description.clone());
    let short = if short.is_empty() { "No description".to_owned() } else { short };
    let schema = StoredValue::new(tool.schema.clone());
    let is_unfolded = RwSignal::new(false);
    view! {
        <details class="soft description" on:toggle=move |_| is_unfolded.set(true)>
            <summary><Visible text=short /></summary>
            {whole.map(|text| view! { <p><Visible text /></p> })}
            <Show when=move || is_unfolded.get()><pre><Visible text=schema.get_value() reading=Reading::Code /></pre></Show>
        </details>
    }
    .into_any()
}

fn field_name(tool: &ToolRow) -> String {
    format!("tool {} {}", tool.tool, tool.digest)
}

#[component]
pub fn GrantTools(page_state: AgentPageState, tools: Memo<Vec<ToolRow>>) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let agent = page_state.agent.get_untracked();
        let most = Action::ALL.iter().copied().rfind(|action| agent.autonomy.permits(*action));
        let mut chosen = Vec::new();
        for tool in tools.get_untracked() {
            let (action, requires_approval) = match fields.text(&field_name(&tool)).as_str() {
                FREE => (Some(Action::Read), false),
                ASK => (most, true),
                _ => continue,
            };
            chosen.push(json!({"tool": tool.tool, "digest": tool.digest, "action": action, "requires_approval": requires_approval}));
        }
        if chosen.is_empty() {
            return Err(ErrorCode::Invalid.because("Choose at least one tool to grant.").into());
        }
        let input = json!({"agent_id": agent.id, "domain": fields.text("domain"), "environment": fields.text("environment"), "tools": chosen});
        let granted = api::grant_tools(Fields::input(input)?).await?;
        console.done(format!("Granted {}.", plural(granted.grants.len(), "tool")));
        Ok(())
    };
    view! { <Confirm label="Grant tools" title="Grant MCP tools" action="Grant" submit><ToolChoices page_state tools /></Confirm> }
}

#[component]
fn ToolChoices(page_state: AgentPageState, tools: Memo<Vec<ToolRow>>) -> impl IntoView {
    let agent = page_state.agent.get_untracked();
    let may_execute = agent.autonomy.permits(Action::Execute);
    let at_opening = tools.get_untracked();
    let first_open =
        at_opening.iter().flat_map(|tool| &tool.decisions).find(|decision| !decision.is_granted);
    let domain =
        RwSignal::new(first_open.map(|place| place.domain.to_string()).unwrap_or_default());
    let environment =
        RwSignal::new(first_open.map(|place| place.environment.to_string()).unwrap_or_default());
    let ungranted = Memo::new(move |_| {
        let is_granted_here = |tool: &ToolRow| {
            tool.decisions.iter().any(|place| {
                place.is_granted
                    && place.domain.as_str() == *domain.read()
                    && place.environment.as_str() == *environment.read()
            })
        };
        Vec::from_iter(tools.get().into_iter().filter(|tool| !is_granted_here(tool)))
    });
    let seen = StoredValue::new(HashSet::<String>::from_iter(at_opening.iter().map(field_name)));
    let by_hand = StoredValue::new(HashMap::<String, String>::new());
    let follows_hints = RwSignal::new(false);
    let choice = move |tool: ToolRow| {
        let name = StoredValue::new(field_name(&tool));
        let is_new = !seen.read_value().contains(&*name.read_value());
        let only_reads = tool.claims_to_only_read;
        let value = move || {
            let usual = match (only_reads, follows_hints.get()) {
                // It has yet to be read.
                _ if is_new => NONE,
                (true, true) => FREE,
                // Its grant could only call it a read, which its server does not.
                (false, _) if !may_execute => NONE,
                _ => ASK,
            };
            by_hand.read_value().get(&*name.read_value()).cloned().unwrap_or(usual.to_owned())
        };
        let note_choice = move |event| {
            by_hand
                .update_value(|all| drop(all.insert(name.get_value(), event_target_value(&event))))
        };
        scoped(|| {
            view! {
                <div class="tool-choice">
                    <p>
                        <code>{tool.tool.to_string()}</code>
                        {only_reads.then(|| view! { " " <Tag>"Says it only reads"</Tag> })}
                        {is_new.then(|| view! { " " <Tag tone=Tone::Warn>"Changed just now"</Tag> })}
                    </p>
                    <select name=name.get_value() aria-label=tool.tool.to_string() prop:value=value on:change=note_choice>
                        <option value=ASK>{if may_execute { "Ask a person" } else { "Ask: it only reads" }}</option>
                        <option value=FREE>"Free: it only reads"</option>
                        <option value=NONE>"Do not grant"</option>
                    </select>
                    {definition(&tool)}
                </div>
            }
        })
    };
    view! {
        <div class="pair">
            <div on:change=move |event| domain.set(event_target_value(&event))>
                <Select name="domain" label="Domain" choices=options(&agent.domains) value=domain.get_untracked() />
            </div>
            <div on:change=move |event| environment.set(event_target_value(&event))>
                <Select name="environment" label="Environment" choices=options(&agent.environments) value=environment.get_untracked() />
            </div>
        </div>
        {(!may_execute).then(|| view! { <p class="callout warn">"This agent's autonomy does not let it execute. Grant it only tools that change nothing."</p> })}
        <Show when=move || ungranted.read().iter().any(|tool| tool.claims_to_only_read)>
            <div class="soft">
                <p>"A server can claim anything, and a tool that only reads can still read secrets."</p>
                <button type="button" class="link" on:click=move |_| follows_hints.set(true)>"Free those that say they only read"</button>
            </div>
        </Show>
        <div><For each=move || ungranted.get() key=field_name children=choice /></div>
    }
}
