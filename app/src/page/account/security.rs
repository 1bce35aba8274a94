//! A person's own passkeys, and the browsers that they are signed in with.

use leptos::prelude::*;
use twokey_core::{
    Empty, NewPasskey, Passkey, PasskeyRemoval, Problem, Purpose, Security, SignInEntry,
    SignInMethod, SignInRef, Touch,
};

use crate::{
    api::{self, ApiError},
    component::{
        Confirm, Fields, Input, Loaded, Relative, Section, Table, Tag, Tone, Visible, Worded,
        scoped,
    },
    console::{Console, console},
    passkey,
};

async fn touch_if_required(console: Console) -> Result<Option<Touch>, ApiError> {
    let is_guarded = console.viewer.with_untracked(|viewer| {
        viewer.ways.passkey_for_dual_control
            && viewer.user.sign_in_methods.contains(&SignInMethod::Passkey)
    });
    if !is_guarded {
        return Ok(None);
    }
    Ok(Some(passkey::touch_for(Purpose::ChangePasskeys {}).await?))
}

#[component]
pub fn Passkeys(security: Loaded<Security>) -> impl IntoView {
    let console = console();
    let passkeys = Memo::new(move |_| security.value.read().passkeys.clone());
    let submit = move |fields: Fields| async move {
        let name = fields.text("name").parse().map_err(|rule| Problem::invalid("name", rule))?;
        let challenge = api::offer_registration(Empty {}).await?;
        let touch = touch_if_required(console).await?;
        api::add_passkey(NewPasskey { name, passkey: passkey::create(challenge).await?, touch })
            .await?;
        console.done("Added the passkey.");
        Ok(())
    };
    let add = move || {
        view! {
            <Confirm label="Add passkey" title="Add a passkey" action="Add" submit>
                <Input name="name" label="Name" placeholder="work laptop" hint="Your browser then asks where to keep it." />
            </Confirm>
        }
    };
    let empty = if console.viewer.read_untracked().ways.passkey_for_dual_control {
        "No passkeys. Here you need one to approve under dual control."
    } else {
        "No passkeys."
    };
    view! {
        <Section title="Passkeys" control=add>
            <Table columns=&["Name", "Added", "Last used", ""] is_empty=move || passkeys.read().is_empty() empty>
                <For each=move || passkeys.get() key=|passkey| passkey.id let:passkey>{scoped(|| view! { <PasskeyRow passkey passkeys /> })}</For>
            </Table>
        </Section>
    }
}

#[component]
fn PasskeyRow(passkey: Passkey, passkeys: Memo<Vec<Passkey>>) -> impl IntoView {
    let console = console();
    let passkey_id = passkey.id;
    let remove = move |_| async move {
        api::remove_passkey(PasskeyRemoval {
            passkey_id,
            touch: touch_if_required(console).await?,
        })
        .await?;
        console.done("Removed the passkey.");
        Ok(())
    };
    let last_used = move || {
        let time = passkeys
            .read()
            .iter()
            .find(|passkey| passkey.id == passkey_id)
            .and_then(|passkey| passkey.last_used_at);
        match time {
            Some(time) => scoped(|| view! { <Relative time /> }),
            None => "Never".into_any(),
        }
    };
    view! {
        <tr>
            <th scope="row"><Visible text=passkey.name.to_string() /></th>
            <td data-label="Added"><Relative time=passkey.created_at /></td>
            <td data-label="Last used">{last_used}</td>
            <td><Confirm label="Remove" title=format!("Remove the passkey “{}”?", passkey.name) class="small" danger=true submit=remove><p>"It stops working here at once."</p></Confirm></td>
        </tr>
    }
}

#[component]
pub fn Browsers(security: Loaded<Security>) -> impl IntoView {
    let sessions = Memo::new(move |_| security.value.read().sessions.clone());
    view! {
        <Section title="Where you are signed in">
            <Table columns=&["Browser", "Signed in", "Last active", ""] is_empty=move || sessions.read().is_empty() empty="Nowhere.">
                <For each=move || sessions.get() key=|session| session.id let:session>{scoped(|| view! { <BrowserRow session /> })}</For>
            </Table>
        </Section>
    }
}

#[component]
fn BrowserRow(session: SignInEntry) -> impl IntoView {
    let console = console();
    let sign_in_id = session.id;
    let end = move |_| async move {
        api::end_sign_in(SignInRef { sign_in_id }).await?;
        console.done("Signed that browser out.");
        Ok(())
    };
    let control = if session.current {
        view! { <Tag tone=Tone::Ok>"This browser"</Tag> }.into_any()
    } else {
        view! { <Confirm label="End" title="Sign this browser out?" action="Sign it out" class="small" danger=true submit=end><p>"Its votes stay as they are."</p></Confirm> }.into_any()
    };
    view! {
        <tr>
            <th scope="row">{browser_name(&session.user_agent)} <small>{format!("From {}, by {}", session.address, session.method.label().to_lowercase())}</small></th>
            <td data-label="Signed in"><Relative time=session.started_at /></td>
            <td data-label="Last active"><Relative time=session.active_at /></td>
            <td>{control}</td>
        </tr>
    }
}

/// In order, since each browser also claims to be those after it.
pub fn browser_name(user_agent: &str) -> String {
    let first = |known: &[(&str, &'static str)]| {
        known.iter().find(|(mark, _)| user_agent.contains(mark)).map(|(_, name)| *name)
    };
    let browser = first(&[
        ("Edg", "Edge"),
        ("Firefox", "Firefox"),
        ("FxiOS", "Firefox"),
        ("Chrome", "Chrome"),
        ("CriOS", "Chrome"),
        ("Safari", "Safari"),
    ]);
    let system = first(&[
        ("Android", " on Android"),
        ("iPhone", " on iPhone"),
        ("iPad", " on iPad"),
        ("Windows", " on Windows"),
        ("Mac", " on macOS"),
        ("Linux", " on Linux"),
    ]);
    format!("{}{}", browser.unwrap_or("Another client"), system.unwrap_or_default())
}
