//! Choosing the template that an agent follows.

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{AgentStatus, Template};

use super::AgentPageState;
use crate::{
    api,
    component::{Choice, Choices, Confirm, Fields, Input, load, values},
    console::console,
};

/// `none` is the choice for no template, whose value is empty.
#[component]
pub fn TemplateFields(
    templates: Vec<Template>,
    none: Choice,
    chosen: String,
    #[prop(optional)] tools: String,
) -> impl IntoView {
    let choice = |template: &Template| Choice {
        hint: template.definition.description.as_deref().unwrap_or_default().to_owned(),
        ..Choice::new(&template.name, &template.name)
    };
    let choices: Vec<_> = templates.iter().map(choice).chain([none]).collect();
    let selected = RwSignal::new(chosen.clone());
    let needs_tools = Memo::new(move |_| {
        templates.iter().any(|known| known.needs_tools && known.name.as_str() == selected.get())
    });
    view! {
        <div on:change=move |event| selected.set(event_target_value(&event))>
            <Choices name="template" label="Template" choices chosen=vec![chosen] />
        </div>
        // A disabled control is not sent.
        <fieldset hidden=move || !needs_tools.get() disabled=move || !needs_tools.get()>
            <Input name="tools" label="For these tools" value=tools placeholder="payments.*, mail.send" hint="Names or patterns, separated by commas. * means any tool. twokey exec asks for the tool exec." />
        </fieldset>
    }
}

/// `None` where the chosen template names its own.
pub fn read_tools(fields: &Fields) -> Option<Vec<String>> {
    fields.is_ticked("tools").then(|| fields.comma_separated("tools"))
}

#[component]
pub fn ChangeTemplate(page_state: AgentPageState) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let expected_version = page_state.expected_version().await?;
        let agent = page_state.seen.get_value();
        let template = fields.optional("template");
        let is_active = agent.status == AgentStatus::Active;
        let grants = page_state.detail.get_untracked().grants;
        let has_own_grant = grants.iter().any(|report| report.grant.template.is_none());
        let agent = api::revise_agent(Fields::input(json!({
            "agent_id": agent.id,
            "expected_version": expected_version,
            "change_reason": fields.text("change_reason"),
            "activate": is_active && (template.is_some() || has_own_grant),
            "leave_template": template.is_none(),
            "template": template,
            "tools": read_tools(&fields),
        }))?)
        .await?;
        console.done(format!("Saved version {} of {}.", agent.version, agent.code));
        Ok(())
    };
    let choices = move || {
        load(
            || (),
            |()| api::whole_list(api::list_templates),
            move |templates| {
                let agent = page_state.agent.get_untracked();
                let chosen = agent.template.map(|name| name.to_string()).unwrap_or_default();
                let tools = values(&agent.tools).join(", ");
                view! { <TemplateFields templates=templates.value.get_untracked() none=Choice::new("", "None") chosen tools /> }
            },
        )
    };
    view! {
        <Confirm label="Change template" title="Change the template" action="Save" class="small" submit>
            <p class="soft">"The agent loses the grants of its old template, and gets those of the new one. It keeps its own."</p>
            {page_state.note_version()}
            {choices()}
            <Input name="change_reason" label="Reason" hint="Kept with the new version." />
        </Confirm>
    }
}
