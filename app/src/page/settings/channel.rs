//! One channel, with its test button and its latest deliveries.

use leptos::{prelude::*, task::spawn_local};
use serde_json::json;
use twokey_core::{
    AgentCode, AgentId, Channel, ChannelActivity, ChannelRef, ChannelTest, Delivery, DeliveryState,
    Topic,
};

use super::{SettingsPageState, form::ChannelDialog};
use crate::{
    api,
    component::{
        Confirm, Fields, LocalTime, Relative, Table, Tag, Tone, Visible, Worded, plural, scoped,
        values,
    },
    console::console,
};

const GOOD_NEWS_STAYS_MS: i64 = 30_000;

#[component]
pub fn ChannelPanel(page_state: SettingsPageState, channel: Channel) -> impl IntoView {
    let console = console();
    let channel_id = channel.id;
    let enabled = channel.enabled;
    let activity = Memo::new(move |_| {
        let page = page_state.page.value.read();
        page.channels
            .iter()
            .find(|(channel, _)| channel.id == channel_id)
            .map(|(_, activity)| activity.clone())
            .unwrap_or_default()
    });
    let deliveries = Memo::new(move |_| activity.get().deliveries);
    let tested = RwSignal::new(None::<ChannelTest>);
    Effect::watch(move || page_state.saved.track(), move |(), _, _| tested.set(None), false);
    // It stands until a later message says more, and good news not for long.
    let fresh_test = Memo::new(move |_| {
        let test = tested.get()?;
        let is_outdated =
            deliveries.read().iter().any(|other| other.id > test.delivery.id && other.attempts > 0);
        let is_old = console.live.now.get() - test.delivery.created_at.timestamp_millis()
            > GOOD_NEWS_STAYS_MS;
        (!is_outdated && (test.delivery.error.is_some() || !is_old)).then_some(test)
    });
    let is_ready = RwSignal::new(false);
    Effect::new(move || is_ready.set(true));
    let test = move |_| {
        is_ready.set(false);
        tested.set(None);
        spawn_local(async move {
            match api::test_channel(ChannelRef { channel_id }).await {
                Ok(test) => {
                    tested.try_set(Some(test));
                }
                Err(failure) => console.announce(failure.error.message),
            }
            is_ready.try_set(true);
            page_state.page.reload();
        });
    };
    let switch = move |_| async move {
        api::update_channel(Fields::input(json!({"channel_id": channel_id, "enabled": !enabled}))?)
            .await?;
        console.done(if enabled {
            "Switched the channel off."
        } else {
            "Switched the channel on."
        });
        Ok(())
    };
    let delete = move |_| async move {
        api::delete_channel(ChannelRef { channel_id }).await?;
        console.done("Deleted the channel.");
        Ok(())
    };

    let label = if enabled { "Switch off" } else { "Switch on" };
    view! {
        <article class="panel stack" aria-label=channel.name.to_string()>
            <div class="bar panel-head">
                <h3 class="grow channel-name">
                    <Visible text=channel.name.to_string() /> " " {channel.kind.tag()} " " {(!enabled).then(|| view! { <Tag tone=Tone::Warn>"Off"</Tag> })}
                </h3>
                <div class="actions">
                    <button type="button" class="small" disabled=move || !is_ready.get() on:click=test>"Send a test"</button>
                    <ChannelDialog page_state channel=Some(channel.clone()) />
                    <Confirm label title=format!("{label} this channel?") class="small" submit=switch><p>"What happens while a channel is off is never sent."</p></Confirm>
                    <Confirm label="Delete" title="Delete this channel?" class="small" danger=true submit=delete><p>"Its destination and its history go with it."</p></Confirm>
                </div>
            </div>
            <dl class="facts">
                <div class="wide"><dt>"Goes to"</dt><dd><Visible text=channel.target.clone() /></dd></div>
                <div class="wide"><dt>"Sends on"</dt><dd>{Vec::from_iter(channel.topics.iter().map(Worded::label)).join(", ")}</dd></div>
                <div class="wide"><dt>"For"</dt><dd>{route(&channel, &page_state.page.value.read_untracked().agents)}</dd></div>
            </dl>
            <div class="stack tight" role="status">{move || fresh_test.get().map(test_result)}</div>
            {move || scoped(|| trouble(activity.get()))}
            <details on:toggle=move |_| page_state.page.reload()>
                <summary>"Delivery history"</summary>
                <Table columns=&["Message", "Made", "Tries", "Result"] is_empty=move || deliveries.read().is_empty() empty="Nothing has been sent.">
                    {move || scoped(|| deliveries.get().into_iter().map(row).collect_view())}
                </Table>
            </details>
        </article>
    }
}

fn trouble(ChannelActivity { deliveries, waiting, backlog, gave_up }: ChannelActivity) -> AnyView {
    if let Some(text) = gave_up {
        return view! { <p class="callout bad"><b>"Twokey gave up on this channel, and switched it off. "</b> <Visible text /></p> }.into_any();
    }
    if let Some(Delivery { error: Some(text), next_try_at, .. }) = waiting {
        let others = deliveries.iter().filter(|delivery| {
            delivery.state == DeliveryState::Waiting && delivery.error.is_none()
        });
        let behind =
            backlog as usize + others.map(|delivery| delivery.notices as usize).sum::<usize>();
        return view! {
            <p class="callout bad">
                "Messages are held up, and will be tried again. " <Visible text />
                {next_try_at.map(|time| view! { " The next try is at " <LocalTime time /> "." })}
                {(behind > 0).then(|| format!(" Waiting behind it: {}.", plural(behind, "notice")))}
            </p>
        }
        .into_any();
    }
    // A later test that got through shows that the cause is gone.
    let last_ended =
        deliveries.into_iter().find(|delivery| delivery.state != DeliveryState::Waiting);
    match last_ended {
        Some(Delivery { state: DeliveryState::Failed, error: Some(text), about, attempts: 1.., .. }) if about != "test" => {
            view! { <p class="callout warn">"Twokey gave up on the last message. " <Visible text /></p> }.into_any()
        }
        _ => ().into_any(),
    }
}

fn route(channel: &Channel, agents: &[(AgentId, AgentCode)]) -> String {
    let route = &channel.route;
    let agents: Vec<String> = agents
        .iter()
        .filter(|(id, _)| route.agent_ids.contains(id))
        .map(|(_, code)| code.to_string())
        .collect();
    let mut filters = Vec::new();
    if !agents.is_empty() {
        filters.push(agents.join(" or "));
    }
    if !route.environments.is_empty() {
        filters.push(format!("in {}", values(&route.environments).join(" or ")));
    }
    if !route.risks.is_empty() {
        filters.push(format!("{} risk", values(&route.risks).join(" or ")));
    }
    if !route.groups.is_empty() {
        filters.push(format!("group {}", values(&route.groups).join(" or ")));
    }
    if filters.is_empty() { "All requests".to_owned() } else { filters.join(" · ") }
}

fn test_result(ChannelTest { delivery, warning }: ChannelTest) -> impl IntoView {
    let (class, text) = match delivery.error {
        Some(cause) => ("callout bad", format!("The test failed. {cause}")),
        None => ("callout ok", "The test message was delivered.".to_owned()),
    };
    view! { <p class=class><Visible text /></p> {warning.map(|text| view! { <p class="callout warn">{text}</p> })} }
}

fn row(delivery: Delivery) -> impl IntoView {
    let about = match delivery.about.parse::<Topic>() {
        Ok(topic) => topic.label(),
        Err(_) if delivery.about == "test" => "Test".into(),
        Err(_) => format!("Digest of {}", plural(delivery.notices as usize, "notice")),
    };
    view! {
        <tr>
            <th scope="row">{about}</th>
            <td data-label="Made"><Relative time=delivery.created_at /></td>
            <td data-label="Tries">{delivery.attempts}</td>
            <td data-label="Result"><span>{delivery.state.tag()} {delivery.next_try_at.filter(|_| delivery.attempts > 0).map(|time| view! { <small>"Next try at " <LocalTime time /></small> })} {delivery.error.map(|text| view! { <small><Visible text /></small> })}</span></td>
        </tr>
    }
}
