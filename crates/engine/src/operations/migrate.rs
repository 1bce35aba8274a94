//! Moving an instance from SQLite to PostgreSQL.

use crate::{
    Engine, Error,
    model::{
        error::conflict,
        event::{Actor, EventKind},
    },
    store::Reader,
};

impl Engine {
    /// The source is marked before the copy commits, so that an approval is never usable in both.
    pub async fn move_to(
        &self,
        target: &Engine,
        progress: impl Fn(&str, u64),
    ) -> Result<(), Error> {
        self.require_not_moved().await?;
        let mut source = self.0.store.reader().await?;
        let before = source.head().await?.seq;
        let staged = target.0.store.copy_from(&mut source, progress).await?;
        self.write(move |tx| {
            Box::pin(async move {
                if tx.next_seq() != before + 1 {
                    return Err(conflict(
                        "The database changed meanwhile. Stop Twokey, and try again.",
                    )
                    .into());
                }
                tx.record(Actor::Machine, None, EventKind::Moved {});
                Ok(())
            })
        })
        .await?;
        staged.commit().await?;
        target
            .write(|tx| {
                Box::pin(async {
                    tx.record(Actor::Machine, None, EventKind::Moved {});
                    Ok(())
                })
            })
            .await
    }

    pub(crate) async fn require_not_moved(&self) -> Result<(), Error> {
        if !self.0.store.is_shared() && has_moved(&mut self.0.store.reader().await?).await? {
            let message = "This SQLite database has been moved to PostgreSQL. Name that with --database-url. \
                To go back to this copy instead, run `twokey restore`, which cancels all that was open in it.";
            return Err(conflict(message).into());
        }
        Ok(())
    }
}

async fn has_moved(reader: &mut Reader) -> Result<bool, Error> {
    let moved = reader.last_event_of_kind("database.moved").await?.map(|event| event.seq);
    let restored = reader.last_event_of_kind("database.restored").await?.map(|event| event.seq);
    Ok(moved > restored)
}
