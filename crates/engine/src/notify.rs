//! Notifications. Each channel follows the log from a stored cursor, and turns what concerns it into
//! deliveries. A delivery names events and holds none of their text, so erasure leaves no copy here.

mod address;
pub(crate) mod channel;
mod delivery;
mod destination;
mod mail;
mod message;
mod post;
mod push;
mod stale;

pub(crate) use destination::check;
use twokey_core::{ChannelId, Delivery, DeliveryState, Destination, Time};

use crate::{
    Engine, StoreError,
    model::{
        channel::StoredChannel,
        delivery::{Outgoing, Payload},
        digest,
        seal::Sealed,
    },
    store::Transaction,
};

/// What a delivery of several notices is about.
const DIGEST: &str = "digest";

#[derive(Clone, Default)]
pub struct Failure {
    /// For admins. It never quotes the destination.
    cause: String,
    retry_after: Option<u32>,
    /// The receiver wants no more.
    is_final: bool,
    /// It objects to this message, and might take the next.
    is_about_message: bool,
    /// Some of its recipients have it, so it is not sent again.
    is_partial: bool,
    /// What an HTTP receiver answered.
    status: Option<u16>,
}

impl<T: Into<String>> From<T> for Failure {
    fn from(cause: T) -> Self {
        Self { cause: cause.into(), ..Self::default() }
    }
}

impl Outgoing {
    fn new(about: &str, load: Payload, now: Time) -> Self {
        let notices = match &load {
            Payload::Events(events) => events.len().try_into().unwrap_or(u32::MAX),
            Payload::Log { first, last } => (last - first + 1).try_into().unwrap_or(u32::MAX),
            Payload::Checkpoint(_) | Payload::Test => 1,
        };
        let state = DeliveryState::Waiting;
        let delivery = Delivery {
            id: digest::new_id(),
            about: about.into(),
            notices,
            state,
            attempts: 0,
            created_at: now,
            next_try_at: Some(now),
            error: None,
        };
        Self { delivery, load }
    }

    pub fn test(now: Time) -> Self {
        let mut test = Self::new("test", Payload::Test, now);
        test.delivery.attempts = 1;
        test
    }

    pub fn end_with(&mut self, result: Result<(), Failure>) {
        let has_arrived = match &result {
            Ok(()) => true,
            Err(failure) => failure.is_partial,
        };
        self.delivery.state =
            if has_arrived { DeliveryState::Delivered } else { DeliveryState::Failed };
        self.delivery.error = result.err().map(|failure| failure.cause);
        self.delivery.next_try_at = None;
    }
}

/// Drops what a channel has yet to send, and has it go on from the log's end.
pub(crate) async fn start_over(tx: &mut Transaction, channel: ChannelId) -> Result<(), StoreError> {
    while let Some(mut outgoing) = tx.read().waiting_delivery(channel).await? {
        let cause =
            outgoing.delivery.error.take().unwrap_or("The channel was switched off.".into());
        outgoing.end_with(Err(cause.into()));
        tx.save_delivery(channel, &outgoing).await?;
    }
    tx.restart_channel(channel).await
}

impl Engine {
    pub(crate) async fn deliver(
        &self,
        stored: &StoredChannel,
        outgoing: &Outgoing,
    ) -> Result<(), Failure> {
        let destination = stored
            .destination
            .as_ref()
            .and_then(|sealed| Destination::unseal(sealed, self.settings()));
        let destination = destination.ok_or(
            "The destination was encrypted under another credential secret. Enter it again.",
        )?;
        let message = self
            .compose(&stored.channel, outgoing)
            .await
            .map_err(|cause| cause.into_problem().message)?;
        let sending = async {
            match &destination {
                Destination::Webhook { url, secret } => {
                    post::webhook(url, secret.as_ref(), &message, self.0.clock.reading()).await
                }
                Destination::Slack { url } => post::slack(url, &message).await,
                Destination::Ntfy { url, topic, token } => {
                    post::ntfy(url, topic, token.as_ref(), &message).await
                }
                Destination::Email(server) => {
                    let may_retry = !matches!(outgoing.load, Payload::Test)
                        && outgoing.delivery.attempts < delivery::MOST_REFUSALS;
                    mail::send(server, &message, &self.settings().public_url, may_retry).await
                }
            }
        };
        tokio::time::timeout(delivery::LONGEST_TRY, sending)
            .await
            .map_err(|_| "The destination did not answer in time.")?
    }
}
