//! Taking secrets out of what older releases indexed. A search could otherwise spell one out,
//! letter by letter.

use twokey_core::{Call, RequestFilter};

use crate::{
    Engine, Error,
    model::{
        blocking::run_blocking,
        content::Part,
        parts::{Details, listing},
        request::RequestRecord,
        visibility::Visibility,
    },
};

const AT_A_TIME: usize = 200;

impl Engine {
    pub(crate) async fn mask_old_summaries(&self) -> Result<(), Error> {
        loop {
            let below = self.0.store.reader().await?.unmasked_below().await?;
            if below == 0 {
                return Ok(());
            }
            let records = self
                .0
                .store
                .reader()
                .await?
                .requests_matching(
                    &Visibility::Everything,
                    &RequestFilter::default(),
                    below,
                    AT_A_TIME,
                )
                .await?;
            let mut masked = Vec::new();
            for record in &records {
                masked.push((record.seq(), self.searchable_text(record).await?));
            }
            let next = records.last().map_or(0, RequestRecord::seq);
            self.write(move |tx| {
                Box::pin(async move { Ok(tx.replace_summaries(masked, next).await?) })
            })
            .await?;
        }
    }

    /// Empty if its content is erased or unreadable.
    async fn searchable_text(&self, record: &RequestRecord) -> Result<String, Error> {
        let contents =
            self.0.store.reader().await?.contents(record.id, &[Call::NAME, Details::NAME]).await?;
        let event = record.seq();
        run_blocking(move || {
            let (Ok(Some(call)), Ok(Some(details))) =
                (contents.at::<Call>(event), contents.at::<Details>(event))
            else {
                return Ok(String::new());
            };
            Ok(listing(&call, details.summary.as_deref(), "")?.searchable)
        })
        .await
    }
}
