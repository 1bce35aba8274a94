//! Adding a channel, or changing one.

use leptos::prelude::*;
use serde_json::{Value, json};
use twokey_core::{Channel, ChannelKind, Environment, MailSecurity, Risk, Topic};

use super::SettingsPageState;
use crate::{
    api,
    component::{Choice, Choices, Confirm, Fields, Input, Select, Tick, options, values},
    console::console,
};

#[component]
pub fn ChannelDialog(page_state: SettingsPageState, channel: Option<Channel>) -> impl IntoView {
    let console = console();
    let saved_id = channel.as_ref().map(|channel| channel.id);
    let saved_kind = channel.as_ref().map(|channel| channel.kind);
    let channel = StoredValue::new(channel);
    let submit = move |fields: Fields| async move {
        let chosen_kind = fields.text("kind").parse().unwrap_or(ChannelKind::Webhook);
        let kind = saved_kind.unwrap_or(chosen_kind);
        let new_destination = if saved_id.is_none() || fields.is_ticked("replace") {
            json!({kind.as_str(): destination(kind, &fields)})
        } else {
            Value::Null
        };
        let mut input = json!({
            "name": fields.text("name"),
            "destination": new_destination,
            "topics": fields.chosen("topics"),
            "route": {
                "agent_ids": fields.chosen("agent_ids"),
                "environments": fields.chosen("environments"),
                "risks": fields.chosen("risks"),
                "groups": fields.chosen("groups"),
            },
            "summaries": fields.is_ticked("summaries"),
            "checkpoint_minutes": fields.number("checkpoint_minutes"),
        });
        let saved = match saved_id {
            Some(id) => {
                if let Some(members) = input.as_object_mut() {
                    // What was left as it was shown stays as someone else may have changed it meanwhile.
                    let shown = json!(channel.get_value());
                    members.retain(|name, value| shown.get(name) != Some(value));
                    members.insert("channel_id".into(), json!(id));
                }
                api::update_channel(Fields::input(input)?).await?
            }
            None => api::create_channel(Fields::input(input)?).await?,
        };
        if let Some(secret) = saved.secret {
            page_state.secret.try_set(Some((saved.channel.id, secret)));
        }
        page_state.saved.notify();
        console.done("Saved the channel.");
        Ok(())
    };
    let (label, title, class) = if saved_id.is_some() {
        ("Edit", "Edit the channel", "small")
    } else {
        ("Add channel", "Add a channel", "primary")
    };
    view! { <Confirm label title action="Save" class submit><ChannelFields page_state channel=channel.get_value() /></Confirm> }
}

fn destination(kind: ChannelKind, fields: &Fields) -> Value {
    match kind {
        ChannelKind::Webhook => {
            json!({"url": fields.text("url"), "secret": fields.optional("secret")})
        }
        ChannelKind::Slack => json!({"url": fields.text("url")}),
        ChannelKind::Ntfy => {
            json!({"url": fields.text("url"), "topic": fields.text("topic"), "token": fields.optional("token")})
        }
        ChannelKind::Email => json!({
            "host": fields.text("host"),
            "port": fields.number("port"),
            "security": fields.text("security"),
            "username": fields.optional("username"),
            "password": Some(fields.raw("password")).filter(|password| !password.is_empty()),
            "from": fields.text("from"),
            "to": fields.comma_separated("to"),
        }),
    }
}

fn destination_fields(kind: ChannelKind) -> AnyView {
    match kind {
        ChannelKind::Webhook => view! {
            <Input name="url" label="URL" placeholder="https://example.com/twokey" />
            <Input name="secret" label="Signing secret" kind="password" autocomplete="new-password" hint="Optional. Twokey makes one and shows it once, unless you only change a channel's URL." />
        }
        .into_any(),
        ChannelKind::Slack => view! { <Input name="url" label="Incoming webhook URL" placeholder="https://hooks.slack.com/services/…" /> }.into_any(),
        ChannelKind::Ntfy => view! {
            <div class="pair">
                <Input name="url" label="Server" value="https://ntfy.sh" />
                <Input name="topic" label="Topic" hint="Whoever knows an open topic can read it." />
            </div>
            <Input name="token" label="Access token" kind="password" autocomplete="new-password" hint="Optional." />
        }
        .into_any(),
        ChannelKind::Email => view! {
            <div class="pair">
                <Input name="host" label="SMTP server" placeholder="smtp.example.com" />
                <Input name="port" label="Port" kind="number" placeholder="The usual" />
                <Select name="security" label="Encryption" choices=options(MailSecurity::ALL) />
                <Input name="from" label="From" placeholder="twokey@example.com" />
                <Input name="username" label="Username" hint="Optional." />
                <Input name="password" label="Password" kind="password" autocomplete="new-password" />
            </div>
            <Input name="to" label="To" placeholder="oncall@example.com" hint="Separated by commas." />
        }
        .into_any(),
    }
}

#[component]
fn ChannelFields(page_state: SettingsPageState, channel: Option<Channel>) -> impl IntoView {
    let is_new = channel.is_none();
    let kind = RwSignal::new(channel.as_ref().map_or(ChannelKind::Webhook, |channel| channel.kind));
    let asks_destination = RwSignal::new(is_new);
    let usual = Topic::USUAL;
    let topics = values(channel.as_ref().map_or(&usual[..], |channel| &channel.topics));
    let name = channel.as_ref().map(|channel| channel.name.to_string()).unwrap_or_default();
    let summaries = channel.as_ref().is_none_or(|channel| channel.summaries);
    let minutes = channel.as_ref().map_or(60, |channel| channel.checkpoint_minutes);
    let route = channel.map(|channel| channel.route).unwrap_or_default();
    let viewer = console().viewer;
    let agents = Signal::derive(move || {
        Vec::from_iter(
            page_state.page.value.read().agents.iter().map(|(id, code)| Choice::new(id, code)),
        )
    });
    let groups = Signal::derive(move || options(&viewer.read().groups));
    let is_filtered = route != Default::default();
    let which = if is_new {
        view! {
            <div on:change=move |event| kind.set(event_target_value(&event).parse().unwrap_or(ChannelKind::Webhook))>
                <Select name="kind" label="Kind" choices=options(ChannelKind::ALL) />
            </div>
        }
        .into_any()
    } else {
        view! {
            <div on:change=move |event| asks_destination.set(event_target_checked(&event))>
                <Tick name="replace" label="Replace the destination" hint="It is stored encrypted, and never shown." />
            </div>
        }
        .into_any()
    };
    let filter = |name, label, choices: Signal<Vec<Choice>>, chosen: Vec<String>| {
        let chosen = StoredValue::new(chosen);
        view! { <Show when=move || !choices.read().is_empty()><Choices name label many=true choices chosen=chosen.get_value() /></Show> }
    };
    let filters = [
        filter(
            "environments",
            "Environments",
            options(Environment::ALL).into(),
            values(&route.environments),
        ),
        filter("risks", "Risks", options(Risk::ALL).into(), values(&route.risks)),
        filter("agent_ids", "Agents", agents, values(&route.agent_ids)),
        filter("groups", "Groups that decide", groups, values(&route.groups)),
    ];
    // Its own closure gives the view new elements. Patched ones would hand one kind's secret to
    // another.
    let destination = move || {
        let kind = kind.get();
        asks_destination.get().then_some(move || destination_fields(kind))
    };
    view! {
        <Input name="name" label="Name" value=name placeholder="on-call" />
        {which}
        {destination}
        <Choices name="topics" label="Send on" many=true choices=options(Topic::ALL) chosen=topics />
        <details open=is_filtered>
            <summary>"Only some requests"</summary>
            <div class="stack"><p class="soft">"With nothing ticked in a list, all pass."</p> <div class="pair">{filters}</div></div>
        </details>
        <details>
            <summary>"More"</summary>
            <div class="stack">
                <Tick name="summaries" label="Quote the agent's summary" ticked=summaries hint="Those that hooks and gateways make from arguments are always left out." />
                <Input name="checkpoint_minutes" label="Minutes between checkpoints" kind="number" value=minutes.to_string() />
            </div>
        </details>
    }
}
