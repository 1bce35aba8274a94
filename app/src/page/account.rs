//! The signed-in person's own ways of signing in, and tokens.

mod push;
mod security;

use leptos::prelude::*;
use serde_json::json;
use twokey_core::{Empty, SignInMethod, Token, TokenRef, TokenScope};

use self::{
    push::Push,
    security::{Browsers, Passkeys},
};
use crate::{
    api,
    component::{
        Choices, Confirm, Fields, Input, Loaded, LocalTime, SecretCells, Section, ShownOnce, Table,
        Visible, Worded, forget_once_ended, load, options, scoped, values,
    },
    console::{PageTitle, console},
};

#[component]
pub fn Account() -> impl IntoView {
    let user = console().user;
    let ways = console().viewer.get_untracked().ways;
    let uses = |method| user.read_untracked().sign_in_methods.contains(&method);
    let provider = ways.provider.filter(|_| !uses(SignInMethod::Oidc));
    let security = |security: Loaded<_>| {
        security.follow(console().live);
        view! { <Passkeys security /> <Browsers security /> }
    };
    view! {
        <PageTitle name="Your account" />
        <main id="main" class="page">
            <header class="page-head">
                <h1>{user.get_untracked().username.to_string()}</h1>
                <div class="actions">
                    {provider.map(|name| view! { <ConnectProvider name /> })}
                    {(ways.passwords && uses(SignInMethod::Password)).then(|| view! { <ChangePassword /> })}
                </div>
            </header>
            <div class="tags">{move || user.read().roles.iter().map(Worded::tag).collect_view()} {move || user.read().groups.iter().map(Worded::tag).collect_view()}</div>
            <Show when=move || user.read().unconfirmed.is_some()>
                <p class="callout warn">"Your account is unconfirmed. Until an admin who had no hand in it confirms it, it does not count for two-person calls or proposals."</p>
            </Show>
            {load(|| (), |()| api::load_security(Empty {}), security)}
            {load(|| (), |()| api::load_push_devices(Empty {}), |devices| view! { <Push devices /> })}
            {load(|| (), |()| api::whole_list(api::list_tokens), |tokens| view! { <Tokens tokens /> })}
        </main>
    }
}

#[component]
fn ConnectProvider(name: String) -> impl IntoView {
    let submit = |_| async {
        api::load_page(&format!("{}?next=/account", api::OIDC_CONNECT_ROUTE));
        Ok(())
    };
    view! {
        <Confirm label="Connect single sign-on" title=format!("Sign in with {name} from now on?") action="Connect" submit>
            <p>"Your password, tokens and other sign-ins end, and your roles and groups then come from the provider. Your approvals of open requests stop counting."</p>
        </Confirm>
    }
}

#[component]
fn ChangePassword() -> impl IntoView {
    let console = console();
    let submit = move |fields: Fields| async move {
        let change = json!({"current_password": fields.raw("current_password"), "new_password": fields.raw("new_password")});
        let change = Fields::input(change)?;
        fields.check_repeated("new_password")?;
        api::changing_cookie(api::change_password(change)).await?;
        crate::push::keep_subscription(console.live).await;
        console.done("Changed your password, and signed you out everywhere else.");
        Ok(())
    };
    view! {
        <Confirm label="Change password" title="Change your password" action="Change" submit>
            <Input name="current_password" label="Current password" kind="password" autocomplete="current-password" />
            <Input name="new_password" label="New password" kind="password" autocomplete="new-password" hint="At least 8 characters." />
            <Input name="again" label="Repeat it" kind="password" autocomplete="new-password" />
        </Confirm>
    }
}

#[component]
fn Tokens(tokens: Loaded<Vec<Token>>) -> impl IntoView {
    tokens.follow(console().live);
    let created = RwSignal::new(None::<twokey_core::CreatedToken>);
    let now = console().live.now;
    forget_once_ended(created, move |new| {
        let is_live = |token: &Token| {
            token.revoked_at.is_none()
                && token.expires_at.is_none_or(|end| now.get() < end.timestamp_millis())
        };
        tokens.value.read().iter().any(|token| token.id == new.id && is_live(token))
    });
    let submit = move |fields: Fields| async move {
        let input = Fields::input(json!({
            "name": fields.text("name"),
            "scopes": fields.chosen("scopes"),
            "expires_at": fields.time("expires_at"),
        }))?;
        created.try_set(Some(api::create_token(input).await?));
        tokens.reload();
        Ok(())
    };
    let add = move || {
        view! {
            <Confirm label="Create token" title="Create a token" action="Create" submit>
                <Input name="name" label="Name" placeholder="policy repository" />
                <Choices name="scopes" label="Scopes" many=true choices=options(TokenScope::ALL) chosen=values(&TokenScope::usual()) />
                <Input name="expires_at" label="Expires" kind="datetime-local" hint="Optional, in your time zone." />
            </Confirm>
        }
    };
    view! {
        <Section title="Personal tokens" control=add>
            <p class="soft">"A token lets a script, such as " <code>"twokey apply"</code> ", act with your roles, within its scopes. It can never vote, claim or confirm."</p>
            {move || created.get().map(|new| view! { <ShownOnce secret=new.token what="token" /> })}
            <Table columns=&["Name", "Scopes", "Created", "Last used", "Expires", ""] is_empty=move || tokens.value.read().is_empty() empty="No tokens.">
                <For each=move || tokens.value.get() key=|token| (token.id, token.revoked_at) let:token>
                    {scoped(|| view! { <Row token tokens /> })}
                </For>
            </Table>
        </Section>
    }
}

#[component]
fn Row(token: Token, tokens: Loaded<Vec<Token>>) -> impl IntoView {
    let console = console();
    let Token { id: token_id, name, scopes, created_at, expires_at, revoked_at, .. } = token;
    let last_used_at = Memo::new(move |_| {
        tokens.value.read().iter().find(|token| token.id == token_id)?.last_used_at
    });
    let title_name = name.clone();
    let revoke = move |_| async move {
        api::revoke_token(TokenRef { token_id }).await?;
        console.done("Revoked the token.");
        Ok(())
    };
    view! {
        <tr>
            <th scope="row"><Visible text=name.to_string() /></th>
            <td data-label="Scopes"><span class="tags">{scopes.iter().map(Worded::tag).collect_view()}</span></td>
            <SecretCells created_at last_used_at expires_at revoked_at>
                <Confirm label="Revoke" title=format!("Revoke the token “{title_name}”?") class="small" danger=true submit=revoke>
                    <p>"It was made " <LocalTime time=created_at /> ". Every call that uses it is refused from now on."</p>
                </Confirm>
            </SecretCells>
        </tr>
    }
}
