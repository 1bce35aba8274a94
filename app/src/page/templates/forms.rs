//! The dialogs that change a template. Each saves all of it, as it was when the dialog opened.

use leptos::prelude::*;
use serde_json::{Value, json};
use twokey_core::{
    Autonomy, Environment, Problem, Template, TemplateDefinition, TemplateGrant, TemplateRef,
};

use crate::{
    api::{self, ApiError},
    component::{
        Choice, Choices, Confirm, Fields, GrantFields, Input, Select, WhatIfPanel, options, plural,
        read_grant, scoped, values,
    },
    console::{Console, console},
};

/// The template that a dialog shows, so that a change made meanwhile is not overwritten.
#[derive(Clone, Copy)]
struct Seen {
    latest: Memo<Template>,
    at_opening: StoredValue<Template>,
    console: Console,
}

impl Seen {
    fn of(latest: Memo<Template>) -> Self {
        Self { latest, at_opening: StoredValue::new(latest.get_untracked()), console: console() }
    }

    /// Goes into the dialog.
    fn opened(self) -> impl IntoView {
        let template = self.latest.get_untracked();
        let followers = plural(template.followers as usize, "agent");
        self.at_opening.set_value(template);
        view! { <p class="soft">{format!("It is followed by {followers}.")}</p> }
    }

    /// Its definition, with the fields of `changes` in place of its own.
    fn with(self, changes: Value) -> Value {
        let mut definition = json!(self.at_opening.get_value().definition);
        if let (Value::Object(fields), Value::Object(changes)) = (&mut definition, changes) {
            fields.extend(changes);
        }
        definition
    }

    fn grants(self) -> Vec<TemplateGrant> {
        self.at_opening.get_value().definition.own_grants().to_vec()
    }

    async fn save(self, definition: Value) -> Result<(), ApiError> {
        let seen = self.at_opening.get_value().version;
        let latest = self.latest.get_untracked();
        if latest.version > seen {
            let message = format!(
                "Not saved yet: {} has changed, and is now at version {}. Confirm again to make your change on top of that.",
                latest.name, latest.version
            );
            self.at_opening.set_value(latest);
            return Err(twokey_core::ErrorCode::Stale.because(message).into());
        }
        save(self.console, definition, seen).await
    }
}

async fn save(console: Console, definition: Value, version: u32) -> Result<(), ApiError> {
    let input = json!({"template": definition, "expected_version": version});
    let saved = api::save_template(Fields::input(input)?).await?;
    console.done(format!("Saved the template {}.", saved.name));
    Ok(())
}

#[component]
pub fn NewTemplate(all: Signal<Vec<Template>>) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let definition = json!({
            "name": fields.text("name"),
            "description": fields.optional("description"),
            "extends": fields.optional("extends"),
        });
        save(console, definition, 0).await
    };
    let bases = move || {
        let built_in = all.get_untracked().into_iter().filter(|template| template.built_in);
        let named = built_in.map(|template| Choice::new(&template.name, &template.name));
        std::iter::once(Choice::new("", "None")).chain(named).collect::<Vec<_>>()
    };
    view! {
        <Confirm label="New template" title="Add a template" action="Create" class="primary" submit>
            <Input name="name" label="Name" placeholder="backend-team" />
            <Input name="description" label="Description" />
            <Select name="extends" label="Extends" choices=bases() value="coding-agent" hint="It then has the grants of that built-in template too, also as later releases improve them." />
        </Confirm>
    }
}

#[component]
pub fn Edit(template: Memo<Template>) -> impl IntoView {
    let seen = Seen::of(template);
    let submit = move |fields: Fields| async move {
        let unless_empty = |items: Vec<String>| Some(items).filter(|items| !items.is_empty());
        let changes = json!({
            "description": fields.optional("description"),
            "autonomy": fields.optional("autonomy"),
            "domains": unless_empty(fields.comma_separated("domains")),
            "environments": unless_empty(fields.chosen("environments")),
        });
        seen.save(seen.with(changes)).await
    };
    let controls = move || {
        let TemplateDefinition { description, autonomy, domains, environments, .. } =
            template.get_untracked().definition;
        let autonomies = [vec![Choice::new("", "Not set")], options(Autonomy::ALL)].concat();
        view! {
            <Input name="description" label="Description" value=description.as_deref().unwrap_or_default() />
            <p class="soft">"A new agent starts with these, or else with those of the template that this one extends."</p>
            <Select name="autonomy" label="Autonomy" choices=autonomies value=autonomy.map_or("", Autonomy::as_str) />
            <Input name="domains" label="Domains" value=values(domains.as_deref().unwrap_or_default()).join(", ") hint="Separated by commas." />
            <Choices name="environments" label="Environments" many=true choices=options(Environment::ALL) chosen=values(environments.as_deref().unwrap_or_default()) />
        }
    };
    view! {
        <Confirm label="Edit" title="Edit the template" action="Save" class="small" submit>
            {seen.opened()} {controls()}
        </Confirm>
    }
}

#[component]
pub fn OpenOrClose(template: Memo<Template>) -> impl IntoView {
    let seen = Seen::of(template);
    let is_open = Memo::new(move |_| template.read().definition.is_open());
    move || {
        let opens = !is_open.get();
        let (label, effect) = if opens {
            (
                "Open for login",
                "Members, operators and admins can then make a personal agent from it, with twokey login.",
            )
        } else {
            (
                "Close",
                "Nobody can then make a new agent from it with twokey login. The agents that follow it go on as they are.",
            )
        };
        let title =
            format!("{} {}?", if opens { "Open" } else { "Close" }, template.read_untracked().name);
        let submit = move |_| seen.save(seen.with(json!({"open": opens})));
        let action = if opens { "Open it" } else { "Close it" };
        scoped(
            || view! { <Confirm label title action class="small" submit><p>{effect}</p> {seen.opened()}</Confirm> },
        )
    }
}

#[component]
pub fn AddGrant(template: Memo<Template>) -> impl IntoView {
    let seen = Seen::of(template);
    let read = move |fields: &Fields| {
        let own = json!({
            "tool": fields.text("tool"),
            "domain": fields.optional("domain"),
            "environment": fields.optional("environment"),
        });
        let mut grants = seen.grants();
        grants.push(Fields::input(read_grant(fields, own)?)?);
        Ok::<_, Problem>(seen.with(json!({"grants": grants})))
    };
    let submit = move |fields: Fields| async move { seen.save(read(&fields)?).await };
    view! {
        <Confirm label="Add grant" title="Add a grant to the template" action="Grant" class="small" submit>
            {seen.opened()}
            <GrantFields agent=None initial=None />
            <WhatIfPanel draft=move |fields: &Fields| Ok(json!({"template": read(fields)?})) />
        </Confirm>
    }
}

#[component]
pub fn RemoveGrant(template: Memo<Template>, grant: StoredValue<TemplateGrant>) -> impl IntoView {
    let seen = Seen::of(template);
    let without = move || {
        let mut grants = seen.grants();
        grants.retain(|other| *other != grant.get_value());
        seen.with(json!({"grants": grants}))
    };
    view! {
        <Confirm label="Remove" title="Remove this grant from the template?" class="small" danger=true submit=move |_| seen.save(without())>
            {seen.opened()}
            <WhatIfPanel draft=move |_: &Fields| Ok(json!({"template": without()})) />
        </Confirm>
    }
}

#[component]
pub fn Delete(template: Memo<Template>) -> impl IntoView {
    let console = console();
    let submit = move |_| async move {
        let name = template.get_untracked().name;
        let deleted = api::delete_template(TemplateRef { name }).await?;
        console.done(format!("Deleted the template {}.", deleted.name));
        Ok(())
    };
    let title = format!("Delete {}?", template.read_untracked().name);
    view! {
        <Confirm label="Delete" title class="small" danger=true submit>
            <p>"A template can be deleted only while no agent follows it."</p>
        </Confirm>
    }
}
