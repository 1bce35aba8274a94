//! Indexing the requests of older releases anew: with their arguments, and without their secrets,
//! which a search could otherwise spell out letter by letter.

use std::time::Duration;

use twokey_core::{Call, ErrorCode, Problem, RequestFilter};
use twokey_policy::Seq;

use crate::{
    Engine, Error,
    model::{
        blocking::run_blocking,
        content::Part,
        parts::{Details, listing},
        request::RequestRecord,
        searchable::Folded,
        visibility::Visibility,
    },
};

const AT_A_TIME: usize = 200;
const LONGEST_WAIT: Duration = Duration::from_secs(3);

#[derive(Clone, Default)]
struct Texts {
    summary: Folded,
    arguments: Folded,
}

impl Engine {
    pub(crate) async fn index_old_requests(&self) -> Result<(), Error> {
        loop {
            let mut reader = self.0.store.reader().await?;
            let below = reader.unindexed_below().await?;
            if below == 0 {
                return Ok(());
            }
            let records = reader
                .requests_matching(
                    &Visibility::Everything,
                    &RequestFilter::default(),
                    below,
                    AT_A_TIME,
                )
                .await?;
            drop(reader);
            let mut texts = Vec::new();
            for record in &records {
                texts.push((record.seq(), self.texts_of(record).await?));
            }
            let next = records.last().map_or(0, RequestRecord::seq);
            self.write(move |tx| {
                Box::pin(async move {
                    // Another process, or a search, may have been first.
                    if tx.read().unindexed_below().await? != below {
                        return Ok(());
                    }
                    for (request, Texts { summary, arguments }) in texts {
                        tx.replace_searchable(request, summary, &arguments).await?;
                    }
                    Ok(tx.note_indexed_down_to(next).await?)
                })
            })
            .await?;
        }
    }

    /// The lowest number that a search below `before` can go down to. It refuses one that could
    /// look at nothing yet, since an answer would pass for complete.
    pub(crate) async fn searchable_from(&self, before: Seq) -> Result<Seq, Error> {
        if self.0.store.reader().await?.unindexed_below().await? == 0 {
            return Ok(0);
        }
        if let Ok(indexed) = tokio::time::timeout(LONGEST_WAIT, self.index_old_requests()).await {
            indexed?;
        }
        let below = self.0.store.reader().await?.unindexed_below().await?;
        if below > 0 && before <= below {
            let message = format!(
                "Requests from before event {below} are still being indexed after an upgrade. Try again in a few minutes."
            );
            return Err(Problem {
                retry_after_seconds: Some(30),
                ..ErrorCode::Unavailable.because(message)
            }
            .into());
        }
        Ok(below)
    }

    /// Empty if its content is erased or unreadable.
    async fn texts_of(&self, record: &RequestRecord) -> Result<Texts, Error> {
        let contents =
            self.0.store.reader().await?.contents(record.id, &[Call::NAME, Details::NAME]).await?;
        let event = record.seq();
        run_blocking(move || {
            let (Ok(calls), Ok(Some(details))) =
                (contents.all::<Call>(), contents.at::<Details>(event))
            else {
                return Ok(Texts::default());
            };
            let mut texts = Texts::default();
            for (seq, call) in calls {
                let listed = listing(&call, details.summary.as_deref(), "")?;
                if seq == event {
                    texts.summary = listed.summary;
                }
                texts.arguments = texts.arguments.followed_by(&listed.arguments);
            }
            Ok(texts)
        })
        .await
    }
}
