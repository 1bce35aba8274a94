//! The page behind a one-time link.

use leptos::prelude::*;
use leptos_router::hooks::use_query_map;
use serde_json::json;
use twokey_core::{Join, LinkToken, Secret, Welcome};

use super::entrance::Entrance;
use crate::{
    api::{self, load_page},
    component::{Fields, Form, Input, Submit, load},
    passkey,
};

#[component]
pub fn JoinPage() -> impl IntoView {
    let token =
        StoredValue::new(Secret(use_query_map().get_untracked().get("token").unwrap_or_default()));
    let content = load(
        move || token.get_value(),
        |token| api::load_welcome(LinkToken { token }),
        move |welcome| choices(welcome.value.get_untracked(), token),
    );
    view! { <Entrance title="Set up your sign-in">{content}</Entrance> }
}

fn choices(
    Welcome { username, is_recovery, ways }: Welcome,
    token: StoredValue<Secret>,
) -> impl IntoView {
    let with_passkey = move |_| async move {
        let challenge =
            api::offer_registration_by_link(LinkToken { token: token.get_value() }).await?;
        let passkey = passkey::create(challenge).await?;
        api::join_by_link(Join {
            token: token.get_value(),
            password: None,
            passkey: Some(passkey),
        })
        .await?;
        load_page("/");
        Ok(())
    };
    let with_password = move |fields: Fields| async move {
        let input =
            Fields::input(json!({"token": token.get_value(), "password": fields.raw("password")}))?;
        fields.check_repeated("password")?;
        api::join_by_link(input).await?;
        load_page("/");
        Ok(())
    };
    let has_passkeys = ways.passkey_origin.is_some();
    view! {
        <div class="stack">
            <p class="soft">
                "For the account " <b>{username.to_string()}</b> ". This link works once."
                {is_recovery.then_some(" What you choose replaces its password and all its passkeys, and signs it out everywhere.")}
            </p>
            {has_passkeys.then(|| view! { <Form submit=with_passkey><Submit label="Create a passkey" /></Form> })}
            {(has_passkeys && ways.passwords).then(|| view! { <p class="or">"or"</p> })}
            {ways.passwords.then(|| view! {
                <Form submit=with_password>
                    <Input name="password" label="Password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
                    <Input name="again" label="Repeat it" kind="password" autocomplete="new-password" />
                    <Submit label="Use this password" plain=has_passkeys />
                </Form>
            })}
            {(!has_passkeys && !ways.passwords).then(|| view! { <p class="callout bad">"Passwords are off, and passkeys need an https public URL. Ask an admin."</p> })}
        </div>
    }
}
