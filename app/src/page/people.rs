use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Role, User, UserRef};

use crate::{
    api,
    component::{Ago, Choices, Confirm, Fields, Input, Loaded, Tag, Tone, Worded, load, options},
    console::{PageTitle, console},
};

#[component]
pub fn People() -> impl IntoView {
    let content = load(
        || (),
        |()| api::whole_list(api::list_users),
        |users| {
            let console = console();
            users.follow(console.live);
            view! {
                <header class="page-head">
                    <h1>"People"</h1>
                    <Show when=move || console.has(Role::Admin)><AddPerson users /></Show>
                </header>
                <table class="table">
                    <thead><tr><th>"Username"</th><th>"Roles"</th><th>"Added"</th><th>"Access"</th></tr></thead>
                    <tbody>
                        <For each=move || users.value.get() key=|user| (user.id, user.disabled) let:user>
                            <Person user users />
                        </For>
                    </tbody>
                </table>
                <p class="soft">"High and critical risk need two operators whose accounts are older than the request."</p>
            }
        },
    );
    view! { <PageTitle name="People" /> <main id="main" class="page">{content}</main> }
}

#[component]
fn Person(user: User, users: Loaded<Vec<User>>) -> impl IntoView {
    let console = console();
    let (user_id, name) = (user.id, user.username.to_string());
    let disable = move |_| async move {
        let user = api::disable_user(UserRef { user_id }).await?;
        console.announce(format!("Disabled {}.", user.username));
        users.reload();
        Ok(())
    };
    let access = match (user.disabled, console.has(Role::Admin)) {
        (true, _) => view! { <Tag tone=Tone::Bad>"Disabled"</Tag> }.into_any(),
        (false, false) => view! { <Tag tone=Tone::Ok>"Enabled"</Tag> }.into_any(),
        (false, true) => view! {
            <Confirm label="Disable" title=format!("Disable {name}?") class="small" danger=true submit=disable>
                <p>"They are signed out at once, and their approvals stop counting on requests that are not yet consumed."</p>
            </Confirm>
        }
        .into_any(),
    };
    view! {
        <tr>
            <th scope="row">{name}</th>
            <td data-label="Roles"><span class="tags">{user.roles.iter().map(Worded::tag).collect_view()}</span></td>
            <td data-label="Added"><Ago time=user.created_at /></td>
            <td>{access}</td>
        </tr>
    }
}

#[component]
fn AddPerson(users: Loaded<Vec<User>>) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let user = api::create_user(Fields::input(json!({
            "username": fields.text("username"),
            "password": fields.raw("password"),
            "roles": fields.chosen("roles"),
        }))?)
        .await?;
        console.announce(format!("Added {}.", user.username));
        users.reload();
        Ok(())
    };
    view! {
        <Confirm label="Add person" title="Add a person" action="Create account" class="primary" submit>
            <Input name="username" label="Username" />
            <Input name="password" label="Password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
            <Choices name="roles" label="Roles" many=true choices=options(Role::ALL) chosen=vec![Role::Operator.to_string()] />
        </Confirm>
    }
}
