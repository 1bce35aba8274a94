//! Creating, changing and testing notification channels.

use twokey_core::{
    Channel, ChannelActivity, ChannelChange, ChannelKind, ChannelRef, ChannelTest, ChannelsPage,
    Delivery, DeliveryPaging, Destination, Empty, List, NewChannel, Paging, Problem, Role,
    SavedChannel, Secret, Topic,
};

use crate::{
    Caller, Engine, Error,
    model::{
        channel::StoredChannel,
        delivery::Outgoing,
        digest,
        error::conflict,
        event::EventKind,
        governance::Governance,
        paging::{page, read_cursor},
        seal::Sealed,
    },
    notify,
    people::group::require_group,
    store::Transaction,
};

const MOST_CHANNELS: usize = 100;
const SHOWN_DELIVERIES: usize = 20;

impl Engine {
    pub async fn create_channel(
        &self,
        caller: Caller,
        input: NewChannel,
    ) -> Result<SavedChannel, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let actor = caller.with_role(Role::Admin, &governance)?.actor();
                if governance.channels().count() >= MOST_CHANNELS {
                    return Err(conflict(format!(
                        "There can be at most {MOST_CHANNELS} channels."
                    ))
                    .into());
                }
                let checked = notify::check(input.destination)
                    .map_err(|problem| problem.within("destination"))?;

                let channel = Channel {
                    id: digest::new_id(),
                    name: input.name,
                    kind: checked.kind,
                    target: checked.target,
                    topics: input
                        .topics
                        .map_or(Topic::USUAL.into(), |topics| topics.distinct().into()),
                    route: input.route.unwrap_or_default(),
                    summaries: input.summaries.unwrap_or(true),
                    checkpoint_minutes: input
                        .checkpoint_minutes
                        .map_or(60, |minutes| minutes.get()),
                    enabled: true,
                    created_at: tx.now(),
                };
                check(&channel, &governance)?;
                tx.save(StoredChannel {
                    channel: channel.clone(),
                    destination: Some(checked.destination.seal(tx.settings())?),
                    gave_up: None,
                })
                .await?;
                tx.restart_channel(channel.id).await?;
                tx.record(actor, None, EventKind::ChannelCreated(channel.clone()));
                Ok(SavedChannel { channel, secret: checked.made_secret })
            })
        })
        .await
    }

    pub async fn update_channel(
        &self,
        caller: Caller,
        input: ChannelChange,
    ) -> Result<SavedChannel, Error> {
        self.write(move |tx| Box::pin(update(tx, caller, input))).await
    }

    pub async fn delete_channel(
        &self,
        caller: Caller,
        ChannelRef { channel_id }: ChannelRef,
    ) -> Result<Channel, Error> {
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let actor = caller.with_role(Role::Admin, &governance)?.actor();
                let channel = governance.channel(channel_id)?.channel.clone();
                tx.save(StoredChannel {
                    channel: channel.clone(),
                    destination: None,
                    gave_up: None,
                })
                .await?;
                tx.forget_channel(channel_id).await?;
                tx.record(
                    actor,
                    None,
                    EventKind::ChannelDeleted { channel_id, name: channel.name.clone() },
                );
                Ok(channel)
            })
        })
        .await
    }

    pub async fn list_channels(
        &self,
        caller: Caller,
        paging: Paging,
    ) -> Result<List<Channel>, Error> {
        let governance = self.governance().await?;
        caller.with_role(Role::Admin, &governance)?;
        Ok(page(
            governance.channels().map(|stored| &stored.channel),
            |channel| channel.id,
            paging.limit,
            paging.cursor,
        )?)
    }

    pub async fn list_deliveries(
        &self,
        caller: Caller,
        input: DeliveryPaging,
    ) -> Result<List<Delivery>, Error> {
        let governance = self.governance().await?;
        caller.with_role(Role::Admin, &governance)?;
        let id = governance.channel(input.channel_id)?.channel.id;
        let limit = input.limit.unwrap_or_default().get();
        let mut items = self
            .0
            .store
            .reader()
            .await?
            .deliveries(id, read_cursor(input.cursor)?, limit + 1)
            .await?;
        let has_more = items.len() > limit;
        items.truncate(limit);
        Ok(List {
            next_cursor: items.last().filter(|_| has_more).map(|last| last.id.to_string()),
            items,
        })
    }

    pub async fn channels_page(&self, caller: Caller, _: Empty) -> Result<ChannelsPage, Error> {
        let governance = self.governance().await?;
        caller.with_role(Role::Admin, &governance)?;
        let mut channels = Vec::new();
        for stored in governance.channels() {
            let mut reader = self.0.store.reader().await?;
            let deliveries = reader.deliveries(stored.channel.id, None, SHOWN_DELIVERIES).await?;
            let waiting =
                reader.waiting_delivery(stored.channel.id).await?.map(|outgoing| outgoing.delivery);
            drop(reader);
            let backlog =
                if waiting.is_some() { self.backlog(stored, &governance).await? } else { 0 };
            let activity =
                ChannelActivity { deliveries, waiting, backlog, gave_up: stored.gave_up.clone() };
            channels.push((stored.channel.clone(), activity));
        }
        let agents = governance.agents().map(|agent| (agent.id, agent.code.clone())).collect();
        Ok(ChannelsPage {
            channels,
            agents,
            reviewer_model: self.settings().reviewer.model.clone(),
        })
    }

    /// Sends one message now, and never again.
    pub async fn test_channel(
        &self,
        caller: Caller,
        ChannelRef { channel_id }: ChannelRef,
    ) -> Result<ChannelTest, Error> {
        let governance = self.governance().await?;
        let actor = caller.with_role(Role::Admin, &governance)?.actor();
        let mut outgoing = Outgoing::test(self.now());
        let result = self.deliver(governance.channel(channel_id)?, &outgoing).await;
        outgoing.end_with(result);
        let delivery = outgoing.delivery.clone();
        self.write(move |tx| {
            Box::pin(async move {
                let name = tx.governance().channel(channel_id)?.channel.name.clone();
                tx.save_delivery(channel_id, &outgoing).await?;
                tx.record(actor, None, EventKind::ChannelTested { channel_id, name });
                Ok(())
            })
        })
        .await?;
        let warning = twokey_outbound::is_loopback(&self.settings().public_url).then(|| {
            let origin = self.settings().origin();
            format!("Links in messages lead to {origin}, which will not open on a phone or any other device. Start Twokey with a --public-url that they can reach.")
        });
        Ok(ChannelTest { delivery, warning })
    }
}

async fn update(
    tx: &mut Transaction,
    caller: Caller,
    input: ChannelChange,
) -> Result<SavedChannel, Error> {
    let governance = tx.governance();
    let actor = caller.with_role(Role::Admin, &governance)?.actor();
    let StoredChannel { channel: before, mut destination, .. } =
        governance.channel(input.channel_id)?.clone();
    let mut channel = Channel {
        name: input.name.unwrap_or(before.name.clone()),
        topics: input.topics.map_or(before.topics.clone(), |topics| topics.distinct().into()),
        route: input.route.unwrap_or(before.route.clone()),
        summaries: input.summaries.unwrap_or(before.summaries),
        checkpoint_minutes: input
            .checkpoint_minutes
            .map_or(before.checkpoint_minutes, |minutes| minutes.get()),
        enabled: input.enabled.unwrap_or(before.enabled),
        ..before.clone()
    };
    let mut secret: Option<Secret> = None;
    let new_destination = input.destination.is_some();
    if let Some(mut wanted) = input.destination {
        // A receiver that has only moved still verifies with the secret that it has.
        if let Destination::Webhook { url, secret: secret @ None } = &mut wanted
            && let Some(Destination::Webhook { url: old_url, secret: kept }) =
                destination.as_ref().and_then(|sealed| Destination::unseal(sealed, tx.settings()))
            && old_url.0.trim() != url.0.trim()
        {
            *secret = kept;
        }
        let checked = notify::check(wanted).map_err(|problem| problem.within("destination"))?;
        if checked.kind != before.kind {
            return Err(Problem::invalid(
                "destination",
                format!("must be of the channel's kind, {}", before.kind),
            )
            .into());
        }
        channel.target = checked.target;
        secret = checked.made_secret;
        destination = Some(checked.destination.seal(tx.settings())?);
    }
    check(&channel, &governance)?;
    tx.save(StoredChannel { channel: channel.clone(), destination, gave_up: None }).await?;
    if !before.topics.contains(&Topic::Event) {
        tx.restart_log_of_channel(channel.id).await?;
    }
    if channel.enabled == before.enabled {
        tx.hurry_deliveries(channel.id).await?;
    } else {
        notify::start_over(tx, channel.id).await?;
    }
    tx.record(actor, None, EventKind::ChannelChanged { channel: channel.clone(), new_destination });
    Ok(SavedChannel { channel, secret })
}

fn check(channel: &Channel, governance: &Governance) -> Result<(), Problem> {
    if governance
        .channels()
        .any(|other| other.channel.name == channel.name && other.channel.id != channel.id)
    {
        return Err(conflict("A channel with this name exists.").at("name"));
    }
    if channel.topics.contains(&Topic::Checkpoint)
        && !matches!(channel.kind, ChannelKind::Webhook | ChannelKind::Email)
    {
        return Err(Problem::invalid(
            "topics",
            "can include checkpoints only for webhooks and email",
        ));
    }
    if channel.topics.contains(&Topic::Event) && channel.kind != ChannelKind::Webhook {
        return Err(Problem::invalid("topics", "can include every event only for webhooks"));
    }
    if channel.route.agent_ids.iter().any(|id| governance.agent(*id).is_err()) {
        return Err(Problem::invalid("route.agent_ids", "names an agent that does not exist"));
    }
    for group in channel.route.groups.iter() {
        require_group(group, "route.groups", governance)?;
    }
    Ok(())
}
