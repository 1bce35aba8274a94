mod confirmation;
mod groups;

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Directory, Empty, OneTimeLink, Role, User, UserRef};

use self::{
    confirmation::{ConfirmAccount, ConfirmationNote, UnconfirmedMeaning, unconfirmed_tag},
    groups::Groups,
};
use crate::{
    api,
    component::{
        Choices, Confirm, Copyable, Fields, FocusedPanel, Input, Relative, Tag, Tone, TrustedAdmin,
        Worded, forget_once_ended, load, options, scoped, steady, values,
    },
    console::{PageTitle, console},
};

/// The one-time link that has just been made.
type Issued = RwSignal<Option<OneTimeLink>>;

#[component]
pub fn People() -> impl IntoView {
    let content = load(
        || (),
        |()| api::load_directory(Empty {}),
        |directory| {
            let console = console();
            let issued: Issued = RwSignal::new(None);
            // A link runs out without an event.
            directory.follow_in_time(console.live);
            let directory_now = directory.value;
            forget_once_ended(issued, move |link| {
                directory_now.read().links.contains(&(link.user.id, link.expires_at))
            });
            let users = steady(move || directory.value.read().users.clone());
            let has_passwords = console.viewer.read_untracked().ways.passwords;
            let has_unconfirmed =
                move || directory.value.read().users.iter().any(|user| user.unconfirmed.is_some());
            view! {
                <header class="page-head">
                    <h1>"People"</h1>
                    <Show when=move || console.has(Role::Admin)>
                        <div class="actions">{has_passwords.then(|| view! { <AddPerson /> })} <Invite issued /></div>
                    </Show>
                </header>
                <TrustedAdmin />
                {move || issued.get().map(|link| scoped(|| shown_once(link)))}
                <table class="table">
                    <thead><tr><th>"Username"</th><th>"Roles"</th><th>"Signs in with"</th><th>"Added"</th><td></td></tr></thead>
                    <tbody>
                        <For each=move || users.get() key=|user| (user.id, user.disabled, user.roles.clone(), user.sign_in_methods.clone(), user.unconfirmed.as_ref().map(|unconfirmed| unconfirmed.event)) let:user>
                            {scoped(|| view! { <Person user issued directory=directory_now /> })}
                        </For>
                    </tbody>
                </table>
                <p class="soft">"High and critical risk need two operators whose accounts are older than the request."</p>
                <Show when=has_unconfirmed><UnconfirmedMeaning /></Show>
                <Groups directory />
            }
        },
    );
    view! { <PageTitle name="People" /> <main id="main" class="page people">{content}</main> }
}

fn shown_once(OneTimeLink { user, url, expires_at }: OneTimeLink) -> impl IntoView {
    view! {
        <FocusedPanel>
            <p>
                <b>{format!("Send this link to {}, and to nobody else.", user.username)}</b>
                " Whoever opens it gets the account. It works once, is not shown again, and expires " <Relative time=expires_at /> "."
            </p>
            <Copyable text=url.0 what="link" />
        </FocusedPanel>
    }
}

#[component]
fn Person(user: User, issued: Issued, directory: Signal<Directory>) -> impl IntoView {
    let id = user.id;
    let has_link = Memo::new(move |_| directory.read().links.iter().any(|(user, _)| *user == id));
    let console = console();
    let shown = StoredValue::new(user.clone());
    let unconfirmed = user.unconfirmed.clone().map(unconfirmed_tag);
    let methods = match user.sign_in_methods.as_slice() {
        [] => view! {
            <Show when=move || has_link.get() fallback=|| view! { <Tag tone=Tone::Bad>"Invitation ended"</Tag> }><Tag tone=Tone::Warn>"Invited"</Tag></Show>
        }
        .into_any(),
        methods => Vec::from_iter(methods.iter().map(Worded::label)).join(", ").into_any(),
    };
    view! {
        <tr>
            <th scope="row">{user.username.to_string()} " " {user.disabled.then(|| view! { <Tag tone=Tone::Bad>"Disabled"</Tag> })} {unconfirmed}</th>
            <td data-label="Roles"><span class="tags">{user.roles.iter().map(Worded::tag).collect_view()}</span></td>
            <td data-label="Signs in with">{methods}</td>
            <td data-label="Added"><Relative time=user.created_at /></td>
            <td><Show when=move || console.has(Role::Admin)><Controls user=shown.get_value() issued directory /></Show></td>
        </tr>
    }
}

#[component]
fn Invite(issued: Issued) -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let link = api::invite_user(Fields::input(
            json!({"username": fields.text("username"), "roles": fields.chosen("roles")}),
        )?)
        .await?;
        console.done(format!("Invited {}.", link.user.username));
        issued.try_set(Some(link));
        Ok(())
    };
    view! {
        <Confirm label="Invite" title="Invite a person" action="Create link" class="primary" submit>
            <Input name="username" label="Username" hint="You get a one-time link, with which they choose how to sign in." />
            <Choices name="roles" label="Roles" many=true choices=options(Role::ALL) chosen=values(&[Role::Operator]) />
            <ConfirmationNote lead="Once they have joined" />
        </Confirm>
    }
}

#[component]
fn Controls(user: User, issued: Issued, directory: Signal<Directory>) -> impl IntoView {
    let console = console();
    let user_id = user.id;
    let name = user.username.clone();
    let roles = StoredValue::new(values(&user.roles));
    let set_roles = move |fields: Fields| async move {
        // A role that was left as it was shown stays as someone else may have set it meanwhile.
        let latest = directory.get_untracked().users.into_iter().find(|user| user.id == user_id);
        let is_wanted = |role: &&Role| {
            let is_ticked = fields.chosen("roles").contains(&role.to_string());
            match &latest {
                Some(latest) if is_ticked == roles.get_value().contains(&role.to_string()) => {
                    latest.roles.contains(role)
                }
                _ => is_ticked,
            }
        };
        let wanted = Vec::from_iter(Role::ALL.iter().filter(is_wanted));
        let user =
            api::set_roles(Fields::input(json!({"user_id": user_id, "roles": wanted}))?).await?;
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
    let recover = move |_| async move {
        issued.try_set(Some(api::recover_user(UserRef { user_id }).await?));
        Ok(())
    };
    let has_passwords = console.viewer.read_untracked().ways.passwords;
    let roles_hint = if user.sign_in_methods.contains(&twokey_core::SignInMethod::Oidc) {
        "Single sign-on sets them anew at each sign-in."
    } else {
        ""
    };
    let link_title = format!("A one-time link for {name}");
    let roles_title = format!("Roles of {name}");
    let disable = move |_| async move {
        let user = api::disable_user(UserRef { user_id }).await?;
        console.done(format!("Disabled {}.", user.username));
        Ok(())
    };
    let enable = move |_| async move {
        let user = api::enable_user(UserRef { user_id }).await?;
        console.done(format!("Enabled {}.", user.username));
        Ok(())
    };
    let access = if user.disabled {
        view! {
            <Confirm label="Enable" title=format!("Enable {name}?") class="small" submit=enable>
                <p>"They can sign in again. Their earlier sign-ins, tokens and approvals stay void."</p>
            </Confirm>
        }
        .into_any()
    } else {
        view! {
            <Confirm label="Disable" title=format!("Disable {name}?") class="small" danger=true submit=disable>
                <p>"They are signed out at once, their tokens are revoked, and their approvals stop counting on requests that are not yet consumed."</p>
            </Confirm>
        }
        .into_any()
    };
    let title = format!("Reset the password of {name}");
    let reset = has_passwords.then(|| {
        view! {
            <Confirm label="Reset password" title action="Reset" class="small" danger=true submit=reset>
                <p>"They are signed out, and their tokens, passkeys and any single sign-on end. Their approvals of open requests stop counting."</p>
                <Input name="password" label="New password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
                <ConfirmationNote lead="Afterwards" user_id />
            </Confirm>
        }
    });
    view! {
        <div class="actions">
            <ConfirmAccount user />
            <Confirm label="Change roles" title=roles_title action="Save" class="small" submit=set_roles>
                <Choices name="roles" label="Roles" many=true choices=options(Role::ALL) chosen=roles.get_value() hint=roles_hint />
                <ConfirmationNote lead="If you add the admin or operator role" user_id />
            </Confirm>
            <Confirm label="One-time link" title=link_title action="Create link" class="small" submit=recover>
                <p>"For someone who has lost their passkey, password or invitation. Using it replaces all that they sign in with, and ends their sign-ins, tokens and open approvals."</p>
                <ConfirmationNote lead="Once the link is used" user_id />
            </Confirm>
            {reset}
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
        <Confirm label="Add person" title="Add a person" action="Create account" submit>
            <Input name="username" label="Username" />
            <Input name="password" label="Password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
            <Choices name="roles" label="Roles" many=true choices=options(Role::ALL) chosen=values(&[Role::Operator]) />
            <ConfirmationNote lead="Afterwards" />
        </Confirm>
    }
}
