use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Directory, Group, GroupRef, Role};

use crate::{
    api,
    component::{
        Choice, Choices, Confirm, Fields, Input, Loaded, Section, Table, scoped, steady, values,
    },
    console::console,
};

#[component]
pub fn Groups(directory: Loaded<Directory>) -> impl IntoView {
    let console = console();
    let groups = steady(move || directory.value.read().groups.clone());
    let submit = move |fields: Fields| async move {
        let group = api::create_group(Fields::input(
            json!({"name": fields.text("name"), "members": fields.chosen("members")}),
        )?)
        .await?;
        console.done(format!("Added the group {}.", group.name));
        Ok(())
    };
    let add = move || {
        view! {
            <Show when=move || console.has(Role::Admin)>
                <Confirm label="Add group" title="Add a group" action="Add" submit>
                    <Input name="name" label="Name" placeholder="payments-oncall" />
                    {members(directory, Vec::new())}
                </Confirm>
            </Show>
        }
    };
    view! {
        <Section title="Groups" control=add>
            <Table columns=&["Group", "Members", ""] is_empty=move || groups.read().is_empty() empty="No groups. A grant or a rule can name a group, and then only its members decide.">
                <For each=move || groups.get() key=|group| (group.id, group.members.clone()) let:group>{scoped(|| view! { <Row directory group /> })}</For>
            </Table>
        </Section>
    }
}

fn members(directory: Loaded<Directory>, chosen: Vec<String>) -> impl IntoView {
    let choice = |user: &twokey_core::User| Choice {
        value: user.username.to_string(),
        label: user.username.to_string(),
        hint: if user.has(Role::Operator) { "" } else { "Cannot vote: not an enabled operator." }
            .into(),
    };
    let choices =
        Signal::derive(move || Vec::from_iter(directory.value.read().users.iter().map(choice)));
    let has_provider = console().viewer.read_untracked().ways.provider.is_some();
    let hint = if has_provider {
        "Single sign-on can set its people's groups anew at each sign-in."
    } else {
        ""
    };
    view! { <Choices name="members" label="Members" many=true choices chosen hint /> }
}

#[component]
fn Row(directory: Loaded<Directory>, group: Group) -> impl IntoView {
    let console = console();
    let group_id = group.id;
    let name = StoredValue::new(group.name.to_string());
    let before = StoredValue::new(values(&group.members));
    let change = move |fields: Fields| async move {
        let before = before.get_value();
        let after = fields.chosen("members");
        let only_in = |one: &[String], other: &[String]| {
            Vec::from_iter(one.iter().filter(|name| !other.contains(name)).cloned())
        };
        let input = json!({
            "group_id": group_id,
            "add": only_in(&after, &before),
            "remove": only_in(&before, &after),
        });
        api::change_members(Fields::input(input)?).await?;
        console.done("Changed the group's members.");
        Ok(())
    };
    let delete = move |_| async move {
        let group = api::delete_group(GroupRef { group_id }).await?;
        console.done(format!("Deleted the group {}.", group.name));
        Ok(())
    };
    let listed = if group.members.is_empty() {
        "Nobody".to_owned()
    } else {
        values(&group.members).join(", ")
    };
    view! {
        <tr>
            <th scope="row">{name.get_value()}</th>
            <td data-label="Members">{listed}</td>
            <td>
                <Show when=move || console.has(Role::Admin)>
                    <div class="actions">
                        <Confirm label="Change members" title=format!("Members of {}", name.get_value()) action="Save" class="small" submit=change>
                            {members(directory, before.get_value())}
                            <p class="soft">"The votes of those who leave stop counting on requests that are not yet consumed."</p>
                        </Confirm>
                        <Confirm label="Delete" title=format!("Delete the group {}?", name.get_value()) class="small" danger=true submit=delete>
                            <p>"Requests that still wait for it can then only expire or be cancelled."</p>
                        </Confirm>
                    </div>
                </Show>
            </td>
        </tr>
    }
}
