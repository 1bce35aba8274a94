//! Templates, with their grants and how many agents follow each.

mod forms;

use leptos::prelude::*;
use twokey_core::{Role, Template, TemplateGrant, ToolPattern};

use self::forms::{AddGrant, Delete, Edit, NewTemplate, OpenOrClose, RemoveGrant};
use crate::{
    api,
    component::{
        ApprovalTerms, LoginCommand, Table, Tag, Tone, Visible, Worded, budget_line, condition,
        load, plural, scoped, steady,
    },
    console::{PageTitle, console},
};

#[component]
pub fn Templates() -> impl IntoView {
    let content = load(
        || (),
        |()| api::whole_list(api::list_templates),
        |templates| {
            let console = console();
            templates.follow(console.live);
            let all = templates.value;
            let own_first = move || {
                let mut all = all.get();
                all.sort_by_key(|template| (template.built_in, !template.definition.is_open()));
                all
            };
            let panel = move |first: Template| {
                scoped(move || {
                    let template = Memo::new(move |_| {
                        let latest =
                            all.read().iter().find(|known| known.name == first.name).cloned();
                        latest.unwrap_or_else(|| first.clone())
                    });
                    view! { <TemplatePanel template /> }
                })
            };
            view! {
                <header class="page-head">
                    <h1>"Templates"</h1>
                    <Show when=move || console.has(Role::Admin)><NewTemplate all /></Show>
                </header>
                <p class="soft">"Every agent that follows a template has its grants, and changes with it. People make a personal agent from an open template with this command:"</p>
                <LoginCommand />
                <For each=own_first key=|template| template.name.clone() children=panel />
            }
        },
    );
    view! {
        <PageTitle name="Templates" />
        <main id="main" class="page"><a class="back" href="/agents">"Agents"</a> {content}</main>
    }
}

#[component]
fn TemplatePanel(template: Memo<Template>) -> impl IntoView {
    let console = console();
    let Template { name, built_in, .. } = template.get_untracked();
    let is_editable = Memo::new(move |_| !built_in && console.has(Role::Admin));
    let grants = steady(move || template.read().definition.own_grants().to_vec());
    let about = move || {
        let Template { version, followers, definition, .. } = template.get();
        let base = definition.extends.map(|base| format!(" It also has the grants of {base}."));
        view! {
            {definition.description.map(|text| view! { <p><Visible text=text.to_string() /></p> })}
            <p class="soft">{format!("Version {version}, followed by {}.", plural(followers as usize, "agent"))} {base}</p>
        }
    };
    view! {
        <section class="stack" aria-label=name.to_string()>
            <header class="page-head">
                <h2>
                    {name.to_string()}
                    {built_in.then(|| view! { " " <Tag>"Built in"</Tag> })}
                    {move || template.read().definition.is_open().then(|| view! { " " <Tag tone=Tone::Ok>"Open"</Tag> })}
                </h2>
                <div class="actions">
                    <Show when=move || console.has(Role::Admin) && !template.read().needs_tools><OpenOrClose template /></Show>
                    <Show when=move || is_editable.get()><Edit template /> <AddGrant template /> <Delete template /></Show>
                </div>
            </header>
            <div>{about}</div>
            <Table columns=&["Tool", "Where", "Risk", "Approval", ""] is_empty=move || grants.read().is_empty() empty="No grants of its own.">
                <For each=move || grants.get() key=|grant| serde_json::json!(grant).to_string() let:grant>
                    {scoped(|| view! { <Row template grant is_editable /> })}
                </For>
            </Table>
        </section>
    }
}

#[component]
fn Row(template: Memo<Template>, grant: TemplateGrant, is_editable: Memo<bool>) -> impl IntoView {
    let terms = ApprovalTerms {
        risk: grant.risk,
        asks_a_person: grant.requires_approval,
        after_dual_control: grant.after_dual_control.unwrap_or_default(),
        approvers: grant.approvers.clone().and_then(|approvers| approvers.tidied()),
        review: grant.review.unwrap_or_default(),
    };
    let place = match (&grant.domain, grant.environment) {
        (None, None) => "Everywhere".to_owned(),
        (Some(domain), None) => domain.to_string(),
        (None, Some(environment)) => environment.to_string(),
        (Some(domain), Some(environment)) => format!("{domain} · {environment}"),
    };
    let tool = match grant.tool.as_ref().map(ToolPattern::to_string) {
        Some(tool) => view! { <code>{tool}</code> }.into_any(),
        None => "The tools that each agent names".into_any(),
    };
    let removable = StoredValue::new(grant.clone());
    view! {
        <tr>
            <th scope="row">
                {tool}
                <small>{grant.action.label()} " over " {grant.interface.unwrap_or_default().label()}</small>
                {grant.when.as_deref().map(condition)}
                {grant.budget.as_ref().map(budget_line)}
            </th>
            <td data-label="Where">{place}</td>
            <td data-label="Risk">{grant.risk.tag()}</td>
            <td data-label="Approval">{terms.view()}</td>
            <td><Show when=move || is_editable.get()><RemoveGrant template grant=removable /></Show></td>
        </tr>
    }
}
