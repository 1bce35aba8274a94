//! What an agent is, and the forms that change it.

use leptos::prelude::*;
use serde_json::{Value, json};
use twokey_core::{
    Agent, AgentRevision, AgentStatus, Autonomy, Environment, ErrorCode, InstructionSource,
    OutputInjection, PromptPolicy, RevisionEffects, Role, UntrustedArguments, UntrustedContext,
};

use super::{AgentPageState, template::ChangeTemplate};
use crate::{
    api,
    component::{
        Choices, Confirm, Fields, Input, Select, Tick, Visible, Worded, options, plural, values,
    },
    console::console,
};

#[component]
pub fn Definition(page_state: AgentPageState) -> impl IntoView {
    let console = console();
    let about = move || {
        let agent = page_state.agent.get();
        view! { <b><Visible text=agent.name.to_string() /></b> <br /> <span class="soft"><Visible text=agent.purpose.to_string() /></span> }
    };
    view! {
        <section class="panel stack" aria-label="Definition">
            <div class="page-head">
                <p>{about}</p>
                <Show when=move || page_state.manageable.get()>
                    <div class="actions">
                        <Revise page_state />
                        <Show when=move || console.has(Role::Admin)><ChangeTemplate page_state /></Show>
                        <Show when=move || console.has(Role::Admin) && !page_state.agent.read().personal><Transfer page_state /></Show>
                    </div>
                </Show>
            </div>
            {move || facts(page_state.agent.get())}
        </section>
    }
}

fn facts(agent: Agent) -> impl IntoView {
    let prompts = agent.prompt_policy;
    let trusted: Vec<_> = prompts.trusted_sources.iter().map(Worded::label).collect();
    view! {
        <dl class="facts even">
            <div><dt>"Autonomy"</dt><dd>{agent.autonomy.label()}</dd></div>
            <div><dt>"Environments"</dt><dd class="tags">{agent.environments.iter().map(Worded::tag).collect_view()}</dd></div>
            <div><dt>"Domains"</dt><dd class="tags">{agent.domains.iter().map(Worded::tag).collect_view()}</dd></div>
            <div><dt>"Owner"</dt><dd>{agent.owner.to_string()}</dd></div>
            <div><dt>"Template"</dt><dd>{agent.template.map_or("None".to_owned(), |name| name.to_string())}</dd></div>
            <div><dt>"Trusts instructions from"</dt><dd>{trusted.join(", ")}</dd></div>
            <div><dt>"Other text"</dt><dd>{prompts.untrusted_context.label()}</dd></div>
            <div><dt>"Injections in outputs"</dt><dd>{prompts.output_injection.label()}</dd></div>
            <div><dt>"Untrusted arguments"</dt><dd>{prompts.on_untrusted().label()}</dd></div>
            <div><dt>"Trusted tools"</dt><dd>{if prompts.trusted_tools().is_empty() { "None".to_owned() } else { values(prompts.trusted_tools()).join(", ") }}</dd></div>
            <div><dt>"Citations"</dt><dd>{if prompts.citation_required { "Required" } else { "Optional" }}</dd></div>
            <div><dt>"Machine subject"</dt><dd><code><Visible text=agent.machine_subject.to_string() /></code></dd></div>
        </dl>
    }
}

/// The controls that a new agent and a revision share. `children` come first among the folded ones.
#[component]
pub fn DefinitionFields(
    agent: Option<Agent>,
    #[prop(optional)] children: Option<Children>,
) -> impl IntoView {
    let text = |field: fn(&Agent) -> String| agent.as_ref().map(field).unwrap_or_default();
    let domains =
        agent.as_ref().map_or("general".to_owned(), |agent| values(&agent.domains).join(", "));
    let environments =
        values(agent.as_ref().map_or(&[Environment::Development], |agent| &agent.environments[..]));
    let autonomy = agent.as_ref().map_or(Autonomy::ApprovalExecution, |agent| agent.autonomy);
    let prompts =
        agent.as_ref().map_or_else(PromptPolicy::default, |agent| agent.prompt_policy.clone());
    let on_untrusted =
        if agent.is_some() { prompts.on_untrusted() } else { UntrustedArguments::Ask };
    let trusted_tools = values(prompts.trusted_tools()).join(", ");
    view! {
        <Input name="name" label="Name" value=text(|agent| agent.name.to_string()) placeholder="Billing assistant" />
        <Input name="purpose" label="Purpose" value=text(|agent| agent.purpose.to_string()) placeholder="Refunds orders that support has cleared" />
        <Input name="domains" label="Domains" value=domains hint="One or more, separated by commas." />
        <Choices name="environments" label="Environments" many=true choices=options(Environment::ALL) chosen=environments />
        <details>
            <summary>"Autonomy, prompt policy and more"</summary>
            <div class="form">
                {children.map(|children| children())}
                <Choices name="autonomy" label="Autonomy" choices=options(Autonomy::ALL) chosen=values(&[autonomy]) />
                <Choices name="trusted_sources" label="Trusts instructions from" many=true choices=options(InstructionSource::ALL) chosen=values(&prompts.trusted_sources) />
                <Select name="untrusted_context" label="Other text" choices=options(UntrustedContext::ALL) value=prompts.untrusted_context.as_str() />
                <Select
                    name="output_injection"
                    label="Injection patterns in outputs"
                    choices=options(OutputInjection::ALL)
                    value=prompts.output_injection.as_str()
                    hint="Coding agents read such text all day."
                />
                <Select name="untrusted_arguments" label="Untrusted arguments" choices=options(UntrustedArguments::ALL) value=on_untrusted.as_str() hint="Values that the agent read in a tool's output, and the user did not give." />
                <Input name="trusted_tools" label="Tools whose output is trusted" value=trusted_tools placeholder="directory.*" hint="Names or patterns, separated by commas." />
                <Tick name="citation_required" label="Suggestions and outcomes must cite evidence" ticked=prompts.citation_required />
                <Input name="machine_subject" label="Machine subject" value=text(|agent| agent.machine_subject.to_string()) hint="Its identity in other systems, such as a service account. By default, agent: and its code." />
            </div>
        </details>
    }
}

/// What [`DefinitionFields`] hold, joined with `others`.
pub fn definition(fields: &Fields, mut others: Value) -> Value {
    let shared = [
        ("name", json!(fields.text("name"))),
        ("purpose", json!(fields.text("purpose"))),
        ("domains", json!(fields.comma_separated("domains"))),
        ("environments", json!(fields.chosen("environments"))),
        ("autonomy", json!(fields.text("autonomy"))),
        ("machine_subject", json!(fields.optional("machine_subject"))),
        (
            "prompt_policy",
            json!({
                "trusted_sources": fields.chosen("trusted_sources"),
                "untrusted_context": fields.text("untrusted_context"),
                "output_injection": fields.text("output_injection"),
                "untrusted_arguments": fields.text("untrusted_arguments"),
                "trusted_tools": fields.comma_separated("trusted_tools"),
                "citation_required": fields.is_ticked("citation_required"),
            }),
        ),
    ];
    if let Some(others) = others.as_object_mut() {
        others.extend(shared.map(|(name, value)| (name.to_owned(), value)));
    }
    others
}

#[component]
fn Revise(page_state: AgentPageState) -> impl IntoView {
    let console = console();
    // What the person has been warned of. Saving goes through only if that is still all.
    let warned = StoredValue::new(None::<String>);
    let at_opening = StoredValue::new(page_state.agent.get_untracked());
    let submit = move |fields: Fields| async move {
        let expected_version = page_state.expected_version().await?;
        let mut revision: AgentRevision = Fields::input(definition(
            &fields,
            json!({
                "agent_id": page_state.agent.get_untracked().id,
                "expected_version": expected_version, "change_reason": fields.text("change_reason"),
                "activate": fields.is_ticked("activate"),
            }),
        ))?;
        // Left out, it would stay as it is.
        if revision.machine_subject.is_none() {
            revision.machine_subject =
                format!("agent:{}", page_state.agent.get_untracked().code).try_into().ok();
        }
        leave_out_unchanged(&mut revision, &at_opening.get_value());
        let effects = api::preview_revision(revision.clone()).await?;
        if let Some(warning) = warning(&effects)
            && warned.try_get_value().flatten().as_ref() != Some(&warning)
        {
            warned.set_value(Some(warning.clone()));
            return Err(ErrorCode::Conflict.because(warning).into());
        }
        let agent = api::revise_agent(revision).await?;
        console.done(format!("Saved version {} of {}.", agent.version, agent.code));
        Ok(())
    };
    view! {
        <Confirm label="Edit" title="Edit the agent" action="Save" class="small" submit>
            {warned.set_value(None)}
            {at_opening.set_value(page_state.agent.get_untracked())}
            {page_state.note_version()}
            <DefinitionFields agent=Some(page_state.agent.get_untracked()) />
            <Input name="change_reason" label="Reason" hint="Kept with the new version." />
            <Tick
                name="activate"
                label="Activate it again at once"
                ticked=page_state.agent.get_untracked().status == AgentStatus::Active
                hint="Otherwise it returns to draft or stays suspended, and its open requests are cancelled. Its short-lived credentials are revoked either way."
            />
        </Confirm>
    }
}

/// What the person has not touched stays as someone else may have changed it meanwhile.
fn leave_out_unchanged(revision: &mut AgentRevision, shown: &Agent) {
    fn are_same<T: PartialEq>(one: &[T], other: &[T]) -> bool {
        one.len() == other.len() && one.iter().all(|item| other.contains(item))
    }
    revision.name.take_if(|name| *name == shown.name);
    revision.purpose.take_if(|purpose| *purpose == shown.purpose);
    revision.autonomy.take_if(|autonomy| *autonomy == shown.autonomy);
    revision.environments.take_if(|environments| are_same(environments, &shown.environments));
    revision.domains.take_if(|domains| domains[..] == shown.domains[..]);
    revision.machine_subject.take_if(|subject| *subject == shown.machine_subject);
    let before = &shown.prompt_policy;
    revision.prompt_policy.take_if(|policy| {
        are_same(&policy.trusted_sources, &before.trusted_sources)
            && policy.trusted_tools() == before.trusted_tools()
            && (
                policy.untrusted_context,
                policy.output_injection,
                policy.on_untrusted(),
                policy.citation_required,
            ) == (
                before.untrusted_context,
                before.output_injection,
                before.on_untrusted(),
                before.citation_required,
            )
    });
}

fn warning(effects: &RevisionEffects) -> Option<String> {
    let grants: Vec<_> = effects
        .grants
        .iter()
        .map(|grant| format!("{} in {}", grant.tool, grant.environment))
        .collect();
    let mut tools = values(&effects.request_tools);
    tools.sort();
    tools.dedup();
    let mut ending = Vec::new();
    if !grants.is_empty() {
        ending.push(format!("{} ({})", plural(grants.len(), "grant"), grants.join(", ")));
    }
    if !tools.is_empty() {
        let requests = plural(effects.request_tools.len(), "open request");
        ending.push(format!("{requests} ({})", tools.join(", ")));
    }
    let mut sentences = effects.warnings.clone();
    if !ending.is_empty() {
        sentences.insert(0, format!("This would end {}.", ending.join(" and ")));
    }
    (!sentences.is_empty())
        .then(|| format!("Not saved yet. {} Save again to go ahead.", sentences.join(" ")))
}

#[component]
fn Transfer(page_state: AgentPageState) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let expected_version = page_state.expected_version().await?;
        let agent = api::transfer_agent(Fields::input(json!({
            "agent_id": page_state.agent.get_untracked().id,
            "expected_version": expected_version,
            "owner": fields.text("owner"),
            "reason": fields.text("reason"),
        }))?)
        .await?;
        console.done(format!("{} now owns {}.", agent.owner, agent.code));
        Ok(())
    };
    view! {
        <Confirm label="Change owner" title="Change the owner" action="Hand over" class="small" submit>
            {page_state.note_version()}
            <Select
                name="owner"
                label="New owner"
                choices=Signal::derive(move || options(&page_state.detail.read().people))
                value=page_state.agent.get_untracked().owner.to_string()
                hint="An owner can edit the agent, and change its grants and keys."
            />
            <Input name="reason" label="Reason" hint="Kept in the log." />
        </Confirm>
    }
}
