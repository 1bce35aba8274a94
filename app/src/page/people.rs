use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Role, User, UserRef};

use crate::{
    api,
    component::{
        Choices, Confirm, Fields, Input, Relative, Tag, Tone, Worded, load, options, scoped, values,
    },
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
                    <Show when=move || console.has(Role::Admin)><AddPerson /></Show>
                </header>
                <table class="table">
                    <thead><tr><th>"Username"</th><th>"Roles"</th><th>"Added"</th><td></td></tr></thead>
                    <tbody>
                        <For each=move || users.value.get() key=|user| (user.id, user.disabled, user.roles.clone()) let:user>
                            {scoped(|| view! { <Person user /> })}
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
fn Person(user: User) -> impl IntoView {
    let console = console();
    let shown = StoredValue::new(user.clone());
    view! {
        <tr>
            <th scope="row">{user.username.to_string()} " " {user.disabled.then(|| view! { <Tag tone=Tone::Bad>"Disabled"</Tag> })}</th>
            <td data-label="Roles"><span class="tags">{user.roles.iter().map(Worded::tag).collect_view()}</span></td>
            <td data-label="Added"><Relative time=user.created_at /></td>
            <td><Show when=move || console.has(Role::Admin)><Controls user=shown.get_value() /></Show></td>
        </tr>
    }
}

#[component]
fn Controls(user: User) -> impl IntoView {
    let console = console();
    let (user_id, name, roles) = (user.id, user.username, StoredValue::new(values(&user.roles)));
    let set_roles = move |fields: Fields| async move {
        let user = api::set_roles(Fields::input(
            json!({"user_id": user_id, "roles": fields.chosen("roles")}),
        )?)
        .await?;
        console.done(format!("Changed the roles of {}.", user.username));
        Ok(())
    };
    let reset = move |fields: Fields| async move {
        let user = api::reset_password(Fields::input(
            json!({"user_id": user_id, "password": fields.raw("password")}),
        )?)
        .await?;
        console.done(format!("Reset the password of {}.", user.username));
        Ok(())
    };
    let disable = move |_| async move {
        console
            .done(format!("Disabled {}.", api::disable_user(UserRef { user_id }).await?.username));
        Ok(())
    };
    let enable = move |_| async move {
        console.done(format!("Enabled {}.", api::enable_user(UserRef { user_id }).await?.username));
        Ok(())
    };
    let access = match user.disabled {
        true => view! {
            <Confirm label="Enable" title=format!("Enable {name}?") class="small" submit=enable>
                <p>"They can sign in again. Their earlier sign-ins, tokens and approvals stay void."</p>
            </Confirm>
        }
        .into_any(),
        false => view! {
            <Confirm label="Disable" title=format!("Disable {name}?") class="small" danger=true submit=disable>
                <p>"They are signed out at once, their tokens are revoked, and their approvals stop counting on requests that are not yet consumed."</p>
            </Confirm>
        }
        .into_any(),
    };
    view! {
        <div class="actions">
            <Confirm label="Change roles" title=format!("Roles of {name}") action="Save" class="small" submit=set_roles>
                <Choices name="roles" label="Roles" many=true choices=options(Role::ALL) chosen=roles.get_value() />
            </Confirm>
            <Confirm label="Reset password" title=format!("Reset the password of {name}") action="Reset" class="small" danger=true submit=reset>
                <p>"They are signed out and their tokens are revoked. Their approvals of open requests stop counting."</p>
                <Input name="password" label="New password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
            </Confirm>
            {access}
        </div>
    }
}

#[component]
fn AddPerson() -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let user = api::create_user(Fields::input(json!({
            "username": fields.text("username"),
            "password": fields.raw("password"),
            "roles": fields.chosen("roles"),
        }))?)
        .await?;
        console.done(format!("Added {}.", user.username));
        Ok(())
    };
    view! {
        <Confirm label="Add person" title="Add a person" action="Create account" class="primary" submit>
            <Input name="username" label="Username" />
            <Input name="password" label="Password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
            <Choices name="roles" label="Roles" many=true choices=options(Role::ALL) chosen=values(&[Role::Operator]) />
        </Confirm>
    }
}
