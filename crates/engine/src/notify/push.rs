//! Web push. A device is told of what needs its person now and is new to it, so a try that comes
//! late never speaks of what has been decided. Claiming a try is a compare-and-set in the writer,
//! which only one process wins.

mod device;
mod send;

use std::{collections::HashMap, sync::Arc, time::Duration};

use chrono::TimeDelta;
use serde::Serialize;
use twokey_core::{Time, User};
use twokey_policy::Seq;

use super::{Failure, delivery::LONGEST_TRY};
use crate::{
    Engine, Error,
    model::{
        caller::Person, chore::Chore, governance::Governance, push::StoredPushDevice,
        request::RequestRecord,
    },
    store::Transaction,
};

const PAUSE: Duration = Duration::from_millis(500);
const IDLE: Duration = Duration::from_secs(2);
/// After this, a try whose process has died is made again.
const CLAIM: TimeDelta = TimeDelta::seconds(20);
/// So that a burst of requests buzzes a few times, and not once for each.
const REST: TimeDelta = TimeDelta::seconds(5);
const LONGEST_BACK_OFF_SECONDS: u32 = 900;

/// It holds no arguments, and no other free text of an agent's.
#[derive(Serialize)]
struct PushMessage {
    title: &'static str,
    body: String,
    path: String,
    /// When there is no more point in it.
    #[serde(skip)]
    expires_at: Time,
}

struct News {
    message: PushMessage,
    /// The event with which the message's subject came to need the person.
    seq: Seq,
}

impl Engine {
    pub(super) async fn push_until_stopped(self) {
        let mut log = self.0.feed.follow_log();
        loop {
            log.mark_unchanged();
            let round = self.push_round().await;
            self.note_round(Chore::Push, &round);
            tokio::select! {
                () = self.0.feed.stopped() => return,
                _ = async { tokio::time::sleep(PAUSE).await; tokio::time::timeout(IDLE, log.changed()).await } => {}
            }
        }
    }

    async fn push_round(&self) -> Result<(), Error> {
        let mut devices = self.0.store.reader().await?.push_devices().await?;
        devices.retain(|stored| stored.next_try_at <= self.now());
        if devices.is_empty() {
            return Ok(());
        }
        // Read first, so that whatever comes up to it is among what waits.
        let head = self.0.store.reader().await?.head().await?.seq;
        let waiting = self.waiting().await?;
        let governance = self.governance().await?;
        let mut asked = HashMap::new();
        for stored in devices {
            let Some(user) = stored.person(&governance) else { continue };
            if let Some(news) =
                self.news_for(user, stored.told, &waiting, &governance, &mut asked).await?
            {
                // A slow push service holds up no other.
                tokio::spawn(self.clone().push_once(stored, head.max(news.seq), news.message));
            }
        }
        Ok(())
    }

    /// `asked` remembers with which event each request last asked for a person.
    async fn news_for(
        &self,
        user: &User,
        told: Seq,
        waiting: &[Arc<RequestRecord>],
        governance: &Governance,
        asked: &mut HashMap<Seq, Seq>,
    ) -> Result<Option<News>, Error> {
        let mut requests = self.needing(user, waiting, governance)?;
        let proposals = self.proposals_needing(Person::absent(user, governance)).await?;
        let others = match requests.len() + proposals.len() {
            0 | 1 => String::new(),
            count => format!("\n{count} things need you."),
        };
        requests.sort_by_key(|record| std::cmp::Reverse(record.last_seq()));
        for record in requests.into_iter().take_while(|record| record.last_seq() > Some(told)) {
            let seq = match asked.get(&record.seq()) {
                Some(seq) => *seq,
                None => self.0.store.reader().await?.last_asked(record.id).await?,
            };
            asked.insert(record.seq(), seq);
            if seq > told {
                let agent = &governance.agent(record.agent_id)?.code;
                let message = PushMessage {
                    title: "Twokey needs your approval",
                    body: format!(
                        "{agent} wants to run {} in {}.{others}",
                        record.scope.tool, record.scope.environment
                    ),
                    path: format!("/requests/{}", record.id),
                    expires_at: record.approval.expires_at(),
                };
                return Ok(Some(News { message, seq }));
            }
        }
        let Some(proposal) = proposals
            .iter()
            .filter(|proposal| proposal.seq > told)
            .max_by_key(|proposal| proposal.seq)
        else {
            return Ok(None);
        };
        let message = PushMessage {
            title: "Twokey needs your approval",
            body: format!(
                "{} proposes a change of policy.{others}",
                governance.username(proposal.proposer)?
            ),
            path: format!("/proposals/{}", proposal.id),
            expires_at: proposal.expires_at,
        };
        Ok(Some(News { message, seq: proposal.seq }))
    }

    async fn push_once(self, seen: StoredPushDevice, told: Seq, message: PushMessage) {
        let pushing = async {
            let Some(claimed) = self.write(move |tx| Box::pin(claim(tx, seen))).await? else {
                return Ok(());
            };
            let sending = send::send(&claimed, &message, self.settings(), self.0.clock.reading());
            let result = tokio::time::timeout(LONGEST_TRY, sending).await;
            let result =
                result.unwrap_or_else(|_| Err("The destination did not answer in time.".into()));
            if let Err(failure) = &result {
                tracing::warn!(device = %claimed.device.id, cause = failure.cause, "a push was not delivered");
            }
            self.write(move |tx| Box::pin(note_result(tx, claimed, told, result))).await
        };
        if let Err(cause) = pushing.await {
            tracing::warn!(%cause, "a push was not recorded");
        }
    }
}

async fn claim(
    tx: &mut Transaction,
    seen: StoredPushDevice,
) -> Result<Option<StoredPushDevice>, Error> {
    if tx.read().push_device(&seen.endpoint_digest).await?.as_ref() != Some(&seen) {
        return Ok(None);
    }
    let claimed = StoredPushDevice { tries: seen.tries + 1, next_try_at: tx.now() + CLAIM, ..seen };
    tx.save_push_device(&claimed).await?;
    Ok(Some(claimed))
}

async fn note_result(
    tx: &mut Transaction,
    claimed: StoredPushDevice,
    told: Seq,
    result: Result<(), Failure>,
) -> Result<(), Error> {
    let stored = tx.read().push_device(&claimed.endpoint_digest).await?;
    let Some(mut stored) = stored.filter(|stored| stored.device.id == claimed.device.id) else {
        return Ok(());
    };
    match result {
        Ok(()) => {
            stored.told = told;
            stored.tries = 0;
            stored.next_try_at = tx.now() + REST;
            stored.device.last_sent_at = Some(tx.now());
            stored.device.error = None;
        }
        // The browser has dropped its subscription.
        Err(Failure { status: Some(404 | 410), .. }) => {
            return Ok(tx.delete_push_device(&stored.endpoint_digest).await?);
        }
        Err(failure) => {
            let seconds = 2_u32.saturating_pow(stored.tries).max(failure.retry_after.unwrap_or(0));
            stored.next_try_at =
                tx.now() + TimeDelta::seconds(seconds.min(LONGEST_BACK_OFF_SECONDS).into());
            stored.device.error = Some(failure.cause);
        }
    }
    Ok(tx.save_push_device(&stored).await?)
}
