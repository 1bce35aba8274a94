//! Each channel's place in the log, and its deliveries.

use twokey_core::{ChannelId, Delivery, DeliveryId, DeliveryState, Time};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    column::{from_documents, to_count},
};
use crate::model::{
    content::{from_document, to_document},
    delivery::Outgoing,
    error::StoreError,
    event::Event,
};

const HISTORY: i64 = 500;

#[derive(Clone, Copy, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct ChannelCursor {
    /// Events up to here have been turned into deliveries.
    pub seq: Seq,
    /// The size and time of the last checkpoint that was turned into one.
    pub checkpoint: Option<(Seq, Time)>,
    /// The same as `seq`, for the topic `event`.
    #[serde(default)]
    pub logged: Seq,
}

impl Reader {
    pub async fn channel_cursor(
        &mut self,
        channel: ChannelId,
    ) -> Result<Option<ChannelCursor>, StoreError> {
        let query = sqlx::query_scalar("SELECT document FROM channel_places WHERE channel_id = $1");
        let found: Option<String> =
            query.bind(channel.to_string()).fetch_optional(self.db().await?).await?;
        found.as_deref().map(from_document).transpose()
    }

    /// Those that have a topic, oldest first.
    pub async fn notable_events(
        &mut self,
        after: Seq,
        last: Seq,
        limit: usize,
    ) -> Result<Vec<Event>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT packed FROM events WHERE notice IS NOT NULL AND seq > $1 AND seq <= $2 ORDER BY seq LIMIT $3",
        );
        super::column::from_packed_rows(
            query.bind(after).bind(last).bind(to_count(limit)).fetch_all(self.db().await?).await?,
        )
    }

    /// The oldest.
    pub async fn waiting_delivery(
        &mut self,
        channel: ChannelId,
    ) -> Result<Option<Outgoing>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM deliveries WHERE channel_id = $1 AND waiting = 1 ORDER BY id LIMIT 1",
        );
        Ok(from_documents(query.bind(channel.to_string()).fetch_all(self.db().await?).await?)?
            .pop())
    }

    /// Newest first.
    pub async fn deliveries(
        &mut self,
        channel: ChannelId,
        before: Option<DeliveryId>,
        limit: usize,
    ) -> Result<Vec<Delivery>, StoreError> {
        let query = sqlx::query_scalar(
            "SELECT document FROM deliveries WHERE channel_id = $1 AND id < $2 ORDER BY id DESC LIMIT $3",
        );
        let query = query
            .bind(channel.to_string())
            .bind(before.map_or("z".into(), |id| id.to_string()))
            .bind(to_count(limit));
        Ok(from_documents::<Outgoing>(query.fetch_all(self.db().await?).await?)?
            .into_iter()
            .map(|outgoing| outgoing.delivery)
            .collect())
    }
}

impl Transaction {
    pub async fn move_channel(
        &mut self,
        channel: ChannelId,
        cursor: ChannelCursor,
    ) -> Result<(), StoreError> {
        let query = sqlx::query(
            "INSERT INTO channel_places (channel_id, document) VALUES ($1, $2) ON CONFLICT (channel_id) DO UPDATE SET document = $2",
        );
        query
            .bind(channel.to_string())
            .bind(to_document(&cursor)?)
            .execute(self.db().await?)
            .await?;
        Ok(())
    }

    /// From the event that is recorded next.
    pub async fn restart_channel(&mut self, channel: ChannelId) -> Result<(), StoreError> {
        let seq = self.next_seq();
        self.move_channel(channel, ChannelCursor { seq, checkpoint: None, logged: seq - 1 }).await
    }

    /// The same, for the topic `event` alone.
    pub async fn restart_log_of_channel(&mut self, channel: ChannelId) -> Result<(), StoreError> {
        let cursor =
            self.read().channel_cursor(channel).await?.ok_or(StoreError::Corrupt("channel"))?;
        self.move_channel(channel, ChannelCursor { logged: self.next_seq() - 1, ..cursor }).await
    }

    /// Also forgets the oldest that have ended.
    pub async fn save_delivery(
        &mut self,
        channel: ChannelId,
        outgoing: &Outgoing,
    ) -> Result<(), StoreError> {
        let is_waiting = outgoing.delivery.state == DeliveryState::Waiting;
        let query = sqlx::query(
            "INSERT INTO deliveries (channel_id, id, waiting, document) VALUES ($1, $2, $3, $4) \
             ON CONFLICT (channel_id, id) DO UPDATE SET waiting = $3, document = $4",
        );
        let query = query
            .bind(channel.to_string())
            .bind(outgoing.delivery.id.to_string())
            .bind(i64::from(is_waiting));
        query.bind(to_document(outgoing)?).execute(self.db().await?).await?;
        if !is_waiting {
            let query = sqlx::query(
                "DELETE FROM deliveries WHERE channel_id = $1 AND waiting = 0 \
                 AND id <= (SELECT id FROM deliveries WHERE channel_id = $1 ORDER BY id DESC LIMIT 1 OFFSET $2)",
            );
            query.bind(channel.to_string()).bind(HISTORY).execute(self.db().await?).await?;
        }
        Ok(())
    }

    pub async fn delete_delivery(
        &mut self,
        channel: ChannelId,
        id: DeliveryId,
    ) -> Result<(), StoreError> {
        let query = sqlx::query("DELETE FROM deliveries WHERE channel_id = $1 AND id = $2");
        query.bind(channel.to_string()).bind(id.to_string()).execute(self.db().await?).await?;
        Ok(())
    }

    /// Ends the back-off after a failure, which a change to the channel may have mended.
    pub async fn hurry_deliveries(&mut self, channel: ChannelId) -> Result<(), StoreError> {
        if let Some(mut outgoing) = self.read().waiting_delivery(channel).await?
            && outgoing.delivery.error.is_some()
        {
            outgoing.delivery.next_try_at = Some(self.now());
            self.save_delivery(channel, &outgoing).await?;
        }
        Ok(())
    }

    pub async fn forget_channel(&mut self, channel: ChannelId) -> Result<(), StoreError> {
        for sql in [
            "DELETE FROM deliveries WHERE channel_id = $1",
            "DELETE FROM channel_places WHERE channel_id = $1",
        ] {
            sqlx::query(sql).bind(channel.to_string()).execute(self.db().await?).await?;
        }
        Ok(())
    }
}
