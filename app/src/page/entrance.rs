//! The pages that need no sign-in.

use leptos::prelude::*;
use leptos_meta::Title;
use leptos_router::hooks::use_query_map;
use serde_json::json;
use twokey_core::{Login, Problem, Secret};

use crate::{
    api,
    component::{Fields, Form, Input, Logo, Submit},
    routes::{load_page, return_path},
};

#[component]
fn Entrance(title: &'static str, children: Children) -> impl IntoView {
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
    let query = use_query_map();
    let submit = move |fields: Fields| async move {
        api::log_in(Login {
            username: fields.text("username"),
            password: Secret(fields.raw("password")),
        })
        .await?;
        load_page(return_path(query.get_untracked().get_str("next")));
        Ok(())
    };
    view! {
        <Entrance title="Sign in">
            <Form submit>
                <Input name="username" label="Username" autocomplete="username" />
                <Input name="password" label="Password" kind="password" autocomplete="current-password" />
                <Submit label="Sign in" />
            </Form>
        </Entrance>
    }
}

#[component]
pub fn SetUp() -> impl IntoView {
    let Some(token) = use_query_map().get_untracked().get("token") else {
        return view! {
            <Entrance title="Set up Twokey">
                <p>"Open the set-up link that Twokey printed where you started it. It creates the first account, and works once."</p>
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
        if fields.raw("again") != fields.raw("password") {
            return Err(Problem::invalid("again", "differs from the password above").into());
        }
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
