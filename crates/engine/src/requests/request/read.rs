use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use twokey_core::{List, Problem, RawRequest, RequestFilter, RequestId, RequestRef, Wait};
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error,
    model::{caller::Principal, paging::read_cursor, request::RequestRecord},
    requests::{
        close::expire,
        lookup::{find, if_seen_by},
    },
};

const DEFAULT_WAIT_SECONDS: u32 = 30;
const LONGEST_WAIT_SECONDS: u32 = 60;
/// A page ends early once it holds this much, since each call may take megabytes.
const PAGE_BYTES: usize = 16 << 20;

impl Engine {
    pub async fn get_request(
        &self,
        caller: Caller,
        RequestRef { id }: RequestRef,
    ) -> Result<RawRequest, Error> {
        self.view(&caller, self.current(&caller, id).await?).await
    }

    pub async fn wait_for_request(&self, caller: Caller, input: Wait) -> Result<RawRequest, Error> {
        caller.agent(&self.last_governance())?;
        let seconds = input.timeout_seconds.unwrap_or(DEFAULT_WAIT_SECONDS);
        if seconds > LONGEST_WAIT_SECONDS {
            return Err(Problem::invalid("timeout_seconds", "must be at most 60").into());
        }
        let give_up = Instant::now() + Duration::from_secs(seconds.into());
        // Following starts before the first read, so that no change can fall between them.
        let mut waiter = self.0.feed.follow_request(input.id);
        let is_over = |record: &RequestRecord| {
            !record.approval.state().is_undecided() || record.waits_for_files()
        };
        // Only to start waiting, which a later look at the store can still end.
        let mut known = self.last_written(input.id).filter(|record| {
            let governance = self.last_governance();
            let is_own = caller.principal(&governance).is_ok_and(|agent| record.is_seen_by(agent));
            is_own && !is_over(record) && !record.approval.is_overdue(self.now())
        });
        let mut is_last_look = false;
        // What is not waiting is boxed, to keep the many that wait small.
        loop {
            let (seen, expires_at) = match known.take() {
                Some(record) => (record.last_seq(), record.approval.expires_at()),
                None => {
                    let record = Box::pin(self.current(&caller, input.id)).await?;
                    if is_last_look || is_over(&record) {
                        return Box::pin(self.view(&caller, record)).await;
                    }
                    (record.last_seq(), record.approval.expires_at())
                }
            };
            let until_expiry = expires_at - self.now();
            tracing::debug!(request = %input.id, "an agent waits");
            let wake_at = give_up.min(Instant::now() + until_expiry.to_std().unwrap_or_default());
            is_last_look = tokio::select! {
                () = waiter.changed() => false,
                () = sleep_until(wake_at) => wake_at == give_up,
                () = self.0.feed.stopped() => true,
            };
            let is_answer =
                |record: &RequestRecord| is_over(record) && !record.approval.is_overdue(self.now());
            let recent = Box::pin(self.recent_view(&caller, input.id, seen, is_answer));
            if let Some(request) = recent.await? {
                return Ok(request);
            }
        }
    }

    pub async fn list_requests(
        &self,
        caller: Caller,
        mut filter: RequestFilter,
    ) -> Result<List<RawRequest>, Error> {
        let governance = self.governance().await?;
        let principal = caller.principal(&governance)?;
        if let Principal::Agent(_) = principal {
            filter.agent_id = Some(principal.subject(filter.agent_id)?);
        }
        let before = read_cursor(filter.cursor.take())?.unwrap_or(Seq::MAX);
        let limit = filter.limit.unwrap_or_default().get();
        self.expire_overdue().await?;
        let records = self
            .0
            .store
            .reader()
            .await?
            .requests_matching(&principal.visibility(), &filter, before, limit + 1)
            .await?;

        // Read after the requests, so that it knows everyone whom they name.
        let governance = self.governance().await?;
        let principal = caller.principal(&governance)?;
        let mut list = List { items: Vec::new(), next_cursor: None };
        let mut bytes = 0;
        let mut last = before;
        for (read, record) in records.into_iter().enumerate() {
            if read == limit || bytes > PAGE_BYTES {
                list.next_cursor = Some(last.to_string());
                break;
            }
            last = record.seq();
            if record.is_seen_by(principal) {
                let (request, size) = self.sized_view(&caller, record).await?;
                bytes += size;
                list.items.push(request);
            }
        }
        Ok(list)
    }

    /// For the slow part of a vote, which only someone who could vote may cause.
    pub(crate) async fn current_to_vote_on(
        &self,
        caller: &Caller,
        id: RequestId,
    ) -> Result<RequestRecord, Error> {
        caller.person(&*self.governance().await?)?.in_browser()?;
        let record = self.current(caller, id).await?;
        caller.person(&self.last_governance())?.require_may_operate(record.agent_id)?;
        Ok(record)
    }

    /// A request as of now. If its time is up, that is committed before it is told.
    pub(crate) async fn current(
        &self,
        caller: &Caller,
        id: RequestId,
    ) -> Result<RequestRecord, Error> {
        let mut reader = self.0.store.reader().await?;
        let (record, head) = reader.request_and_head(id).await?;
        let governance = self.0.governance.at_least(head.governance, &mut reader).await?;
        let record = match if_seen_by(record, caller.principal(&governance)?) {
            // Also for one that the caller cannot see, which must not be told apart.
            Err(missing) if reader.archived().await? > 0 => {
                let message = format!("{} It may have been archived.", missing.message);
                return Err(Problem { message, ..missing }.into());
            }
            found => found?,
        };
        drop(reader);
        if !record.approval.is_overdue(self.now()) {
            return Ok(record);
        }
        let caller = caller.clone();
        self.write(move |tx| {
            Box::pin(async move {
                let governance = tx.governance();
                let mut record = find(tx, caller.principal(&governance)?, id).await?;
                expire(tx, &mut record).await?;
                Ok(record)
            })
        })
        .await
    }
}
