//! The devices on which a person is told of what needs them.

use leptos::prelude::*;
use twokey_core::{PushDevice, PushDeviceRef, PushDevices};

use super::security::browser_name;
use crate::{
    api,
    component::{
        Confirm, Form, Loaded, Relative, Section, Submit, Table, Tag, Tone, Visible, scoped,
    },
    console::console,
    push,
};

#[component]
pub fn Push(devices: Loaded<PushDevices>) -> impl IntoView {
    let console = console();
    // A push writes no event, so the stream alone would miss it.
    devices.follow_in_time(console.live);
    let all = devices.value;
    let is_on = Memo::new(move |_| all.read().current.is_some());
    let turn_on = move |_| async move {
        api::add_push_device(push::subscribe(&all.get_untracked().server_key).await?).await?;
        console.done("Turned push on for this device.");
        Ok(())
    };
    view! {
        <Section title="Push notifications">
            <p class="soft">"Twokey can tell you when something needs you, also while the console is closed. A notification names the agent and the tool, and never an argument. Signing out of a device turns it off there."</p>
            <Show when=move || !is_on.get()>
                <Form submit=turn_on><div><Submit label="Turn on for this device" plain=true /></div></Form>
            </Show>
            <Table columns=&["Device", "Turned on", "Last told", ""] is_empty=move || all.read().devices.is_empty() empty="Push is off on all your devices.">
                <For each=move || all.get().devices key=|device| device.id let:device>{scoped(|| view! { <Row all device /> })}</For>
            </Table>
        </Section>
    }
}

#[component]
fn Row(all: Signal<PushDevices>, device: PushDevice) -> impl IntoView {
    let console = console();
    let id = device.id;
    let name = browser_name(&device.user_agent);
    let created_at = device.created_at;
    let latest = Memo::new(move |_| {
        all.get().devices.into_iter().find(|other| other.id == id).unwrap_or(device.clone())
    });
    let is_current = move || all.read().current == Some(id);
    let turn_off = move |_| async move {
        let was_current = untrack(is_current);
        api::remove_push_device(PushDeviceRef { id }).await?;
        if was_current {
            push::unsubscribe().await;
        }
        console.done("Turned push off for that device.");
        Ok(())
    };
    let title = format!("Turn push off for {name}?");
    view! {
        <tr>
            <th scope="row">
                {name} " " {move || is_current().then(|| view! { <Tag tone=Tone::Ok>"This device"</Tag> })}
                {move || latest.get().error.map(|text| view! { <small class="mistake">"The last push failed. " <Visible text /></small> })}
            </th>
            <td data-label="Turned on"><Relative time=created_at /></td>
            <td data-label="Last told">{move || scoped(|| latest.get().last_sent_at.map_or("Never".into_any(), |time| view! { <Relative time /> }.into_any()))}</td>
            <td><Confirm label="Turn off" title class="small" submit=turn_off><p>"It stays signed in."</p></Confirm></td>
        </tr>
    }
}
