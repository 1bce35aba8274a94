//! Notification channels, and what the server was started with.

mod channel;
mod form;

use leptos::prelude::*;
use twokey_core::{ChannelId, ChannelsPage, Empty, Secret};

use self::{channel::ChannelPanel, form::ChannelDialog};
use crate::{
    api,
    component::{
        Copyable, FocusedPanel, Loaded, Section, Visible, forget_once_ended, load, scoped, steady,
    },
    console::{PageTitle, console},
};

#[derive(Clone, Copy)]
struct SettingsPageState {
    page: Loaded<ChannelsPage>,
    /// A signing secret that has just been made, and its channel.
    secret: RwSignal<Option<(ChannelId, Secret)>>,
    /// A test's result is of the channel as it was.
    saved: Trigger,
}

#[component]
pub fn Settings() -> impl IntoView {
    let content = load(
        || (),
        |()| api::load_channels_page(Empty {}),
        |page| {
            // Deliveries write no events, so the stream alone would miss them.
            page.follow_in_time(console().live);
            let page_state =
                SettingsPageState { page, secret: RwSignal::new(None), saved: Trigger::new() };
            forget_once_ended(page_state.secret, move |(id, _)| {
                page.value.read().channels.iter().any(|(channel, _)| channel.id == *id)
            });
            let listed = steady(move || {
                Vec::from_iter(
                    page.value.read().channels.iter().map(|(channel, _)| channel.clone()),
                )
            });
            let secret =
                move || page_state.secret.get().map(|(_, secret)| scoped(|| shown_once(secret)));
            view! {
                <Section title="Notifications" control=move || view! { <ChannelDialog page_state channel=None /> }>
                    {secret}
                    <Show when=move || listed.read().is_empty()>
                        <p class="panel soft">"No channels. Add one, so that a request reaches people who are not watching the queue."</p>
                    </Show>
                    <For each=move || listed.get() key=|channel| serde_json::to_string(channel).unwrap_or_default() let:channel>
                        {scoped(|| view! { <ChannelPanel page_state channel /> })}
                    </For>
                    <p class="soft">"Each person turns on push notifications for their own devices, on " <a href="/account">"their account's page"</a> "."</p>
                </Section>
                {started_with(&page.value.read_untracked())}
            }
        },
    );
    view! { <PageTitle name="Settings" /> <main id="main" class="page"><header class="page-head"><h1>"Settings"</h1></header> {content}</main> }
}

fn shown_once(secret: Secret) -> impl IntoView {
    view! {
        <FocusedPanel>
            <p><b>"Copy the signing secret now."</b> " Your receiver checks each message with it, and Twokey will not show it again."</p>
            <Copyable text=secret.0 what="signing secret" />
        </FocusedPanel>
    }
}

fn started_with(page: &ChannelsPage) -> impl IntoView + use<> {
    let viewer = console().viewer.get_untracked();
    let on = |is_on| if is_on { "On" } else { "Off" }.to_owned();
    let facts = [
        ("Public URL", viewer.origin),
        ("Passwords", on(viewer.ways.passwords)),
        (
            "Passkeys",
            viewer
                .ways
                .passkey_origin
                .map_or("Need an https public URL".into(), |origin| format!("At {origin}")),
        ),
        ("Single sign-on", viewer.ways.provider.unwrap_or(on(false))),
        ("Passkey for dual control", on(viewer.ways.passkey_for_dual_control)),
        ("Safety reviewer", page.reviewer_model.as_ref().map_or(on(false), ToString::to_string)),
    ];
    view! {
        <Section title="This server">
            <dl class="panel facts even server">{facts.map(|(name, text)| view! { <div><dt>{name}</dt><dd><Visible text /></dd></div> })}</dl>
            <p class="soft">"These come from the server's flags and its settings file."</p>
        </Section>
    }
}
