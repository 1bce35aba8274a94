//! The pages that need no sign-in.

use leptos::prelude::*;
use leptos_meta::Title;
use leptos_router::{
    hooks::{use_location, use_query_map},
    location::Url,
};
use serde_json::json;
use twokey_core::{Empty, Login, Secret, SignInMethods};

use crate::{
    api::{self, load_page, return_path},
    component::{Fields, Form, Input, Logo, Submit, load},
    passkey,
    query_string::query_value,
};

#[component]
pub fn Entrance(title: &'static str, children: Children) -> impl IntoView {
    view! {
        <Title text=format!("{title} · Twokey") />
        <main class="entrance">
            <Logo />
            <div class="panel">
                <h1>{title}</h1>
                {children()}
            </div>
        </main>
    }
}

#[component]
pub fn SignIn() -> impl IntoView {
    view! { <Entrance title="Sign in">{load(|| (), |()| api::load_sign_in_methods(Empty {}), |ways| choices(ways.value.get_untracked()))}</Entrance> }
}

fn choices(ways: SignInMethods) -> impl IntoView {
    let next = query_value(&use_location().search.get_untracked(), "next");
    let next = StoredValue::new(return_path(next.as_deref()).to_owned());
    let with_password = move |fields: Fields| async move {
        api::log_in(Login {
            username: fields.text("username"),
            password: Secret(fields.raw("password")),
        })
        .await?;
        load_page(&next.get_value());
        Ok(())
    };
    let with_passkey = move |_| async move {
        let challenge = api::offer_sign_in(Empty {}).await?;
        let touch = passkey::get(challenge).await?;
        api::log_in_with_passkey(touch).await?;
        load_page(&next.get_value());
        Ok(())
    };
    let has_provider = ways.provider.is_some();
    let has_passkeys = ways.passkey_origin.is_some();
    let start = format!("{}?next={}", api::OIDC_ROUTE, Url::escape(&next.get_value()));
    view! {
        <div class="stack">
            {ways.provider.map(|name| view! { <a class="button primary" href=start rel="external">"Continue with " {name}</a> })}
            {(has_provider && ways.passwords).then(|| view! { <p class="or">"or"</p> })}
            {ways.passwords.then(|| view! {
                <Form submit=with_password>
                    <Input name="username" label="Username" autocomplete="username" />
                    <Input name="password" label="Password" kind="password" autocomplete="current-password" />
                    <Submit label="Sign in" plain=has_provider />
                </Form>
            })}
            {has_passkeys.then(|| view! { <Form submit=with_passkey><Submit label="Use a passkey" plain=has_provider || ways.passwords /></Form> })}
        </div>
    }
}

#[component]
pub fn SetUp() -> impl IntoView {
    let Some(token) = use_query_map().get_untracked().get("token") else {
        return view! {
            <Entrance title="Set up Twokey">
                <p>"Open the set-up link that Twokey printed where you started it. It creates the first account, and works once. If you have lost it, start Twokey again."</p>
            </Entrance>
        }
        .into_any();
    };
    let token = StoredValue::new(token);
    let submit = move |fields: Fields| async move {
        let input = Fields::input(json!({
            "token": token.get_value(),
            "username": fields.text("username"),
            "password": fields.raw("password"),
        }))?;
        fields.check_repeated("password")?;
        api::set_up(input).await?;
        load_page("/");
        Ok(())
    };
    view! {
        <Entrance title="Set up Twokey">
            <p class="soft">"Create the first account. It can manage Twokey and approve requests."</p>
            <Form submit>
                <Input name="username" label="Username" autocomplete="username" />
                <Input name="password" label="Password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
                <Input name="again" label="Repeat it" kind="password" autocomplete="new-password" />
                <Submit label="Create account" />
            </Form>
        </Entrance>
    }
    .into_any()
}

#[component]
pub fn NotFound() -> impl IntoView {
    #[cfg(feature = "ssr")]
    if let Some(response) = use_context::<leptos_axum::ResponseOptions>() {
        response.set_status(http::StatusCode::NOT_FOUND);
    }
    view! {
        <Entrance title="No such page">
            <p>"Nothing lives at this address. " <a href="/" rel="external">"Go to the queue."</a></p>
        </Entrance>
    }
}
