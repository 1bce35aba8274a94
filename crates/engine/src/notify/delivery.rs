//! One task for each channel, so that none waits for another. Every process runs them all: moving a
//! channel's cursor and claiming a try are each a compare-and-set in the writer, which only one wins.

use std::{collections::HashMap, time::Duration};

use chrono::TimeDelta;
use tokio::{
    task::JoinHandle,
    time::{Instant, sleep},
};
use twokey_core::{ChannelId, Route, TakenCheckpoint, Time, Topic};
use twokey_policy::Seq;

use super::{DIGEST, Failure, start_over};
use crate::{
    Engine, Error, StoreError,
    model::{
        channel::StoredChannel,
        chore::Chore,
        delivery::{Outgoing, Payload, topic_of},
        event::{Actor, Event, EventKind},
        governance::Governance,
        request::RequestRecord,
        visibility::Visibility,
    },
    store::{ChannelCursor, Transaction},
};

pub const LONGEST_TRY: Duration = Duration::from_secs(15);
/// After this, a try whose process has died is made again.
const CLAIM: TimeDelta = TimeDelta::seconds(20);
const PAUSE: Duration = Duration::from_millis(250);
/// Notices are gathered until none has come for this long, or the first has waited the longest.
const QUIET: Duration = Duration::from_secs(1);
const LONGEST_GATHERING: Duration = Duration::from_secs(10);
const SMALLEST_DIGEST: usize = 5;
const LARGEST_DIGEST: usize = 500;
/// In one message of the topic `event`.
const MOST_EVENTS: Seq = 200;
/// One message that is refused for what it is must not hold up the rest for good.
pub const MOST_REFUSALS: u32 = 3;
const LONGEST_BACK_OFF_SECONDS: u32 = 900;
/// So that a start need not read far to find its cursor.
const MOST_UNSAVED: Seq = 50_000;

/// What a channel has read beyond its stored cursor.
#[derive(Default)]
struct Gathered {
    from: Seq,
    to: Seq,
    notices: Vec<GatheredNotice>,
    /// `None` while there are no notices.
    arrivals: Option<Arrivals>,
}

struct GatheredNotice {
    seq: Seq,
    topic: Topic,
}

/// When the first and the last notice were gathered.
#[derive(Clone, Copy)]
struct Arrivals {
    first: Instant,
    last: Instant,
}

impl Gathered {
    fn add(&mut self, notice: GatheredNotice) {
        let now = Instant::now();
        let first = self.arrivals.map_or(now, |arrivals| arrivals.first);
        self.arrivals = Some(Arrivals { first, last: now });
        self.notices.push(notice);
    }

    /// Whether it is time to store the deliveries and move the cursor.
    fn is_ready(&self, head: Seq) -> bool {
        let Some(Arrivals { first, last }) = self.arrivals else {
            return self.to - self.from > MOST_UNSAVED;
        };
        self.notices.len() >= LARGEST_DIGEST
            || (self.to == head && last.elapsed() >= QUIET)
            || first.elapsed() >= LONGEST_GATHERING
    }

    /// A few notices go out one by one, and more go out as a digest.
    fn deliveries(&self, now: Time) -> Vec<Outgoing> {
        let per_delivery = if self.notices.len() < SMALLEST_DIGEST { 1 } else { LARGEST_DIGEST };
        let mut deliveries = Vec::new();
        for notices in self.notices.chunks(per_delivery) {
            let about = if let [only] = notices { only.topic.as_str() } else { DIGEST };
            let events = notices.iter().map(|notice| notice.seq).collect();
            deliveries.push(Outgoing::new(about, Payload::Events(events), now));
        }
        deliveries
    }
}

impl Engine {
    pub async fn notify_until_stopped(self) {
        tokio::spawn(self.clone().push_until_stopped());
        let mut log = self.0.feed.follow_log();
        let mut tasks = HashMap::<ChannelId, JoinHandle<()>>::new();
        loop {
            tasks.retain(|_, task| !task.is_finished());
            if let Ok(governance) = self.governance().await {
                for id in governance.channels().map(|stored| stored.channel.id) {
                    tasks.entry(id).or_insert_with(|| tokio::spawn(self.clone().run_channel(id)));
                }
            }
            tokio::select! {
                () = self.0.feed.stopped() => return,
                _ = async { sleep(PAUSE).await; tokio::time::timeout(20 * PAUSE, log.changed()).await } => {}
            }
        }
    }

    async fn run_channel(self, id: ChannelId) {
        let mut log = self.0.feed.follow_log();
        let mut gathered = Gathered::default();
        loop {
            log.mark_unchanged();
            let stepped = self.step(id, &mut gathered).await;
            self.note_round(Chore::Notifications(id), &stepped);
            let wait = match stepped {
                Ok(Some(wait)) => wait,
                Ok(None) => return,
                Err(_) => QUIET,
            };
            if !wait.is_zero() {
                tokio::select! {
                    () = self.0.feed.stopped() => return,
                    _ = async { sleep(PAUSE).await; tokio::time::timeout(wait.saturating_sub(PAUSE), log.changed()).await } => {}
                }
            }
        }
    }

    /// Returns how long nothing is to be done unless the log grows. `None` once the channel is gone.
    async fn step(
        &self,
        id: ChannelId,
        gathered: &mut Gathered,
    ) -> Result<Option<Duration>, Error> {
        let governance = self.governance().await?;
        let Ok(stored) = governance.channel(id) else { return Ok(None) };
        let mut reader = self.0.store.reader().await?;
        let waiting = reader.waiting_delivery(id).await?;
        let cursor = reader.channel_cursor(id).await?;
        let head = reader.head().await?.seq;
        drop(reader);
        let idle = 20 * PAUSE;
        if !stored.channel.enabled {
            return Ok(Some(idle));
        }
        let Some(cursor) = cursor else { return Ok(Some(idle)) };
        if let Some(outgoing) = waiting {
            let left = outgoing
                .delivery
                .next_try_at
                .and_then(|due| (due - self.now()).to_std().ok())
                .unwrap_or_default();
            if left.is_zero() {
                self.try_once(stored, outgoing).await?;
            }
            return Ok(Some(left.min(idle)));
        }
        let is_time = |last: Time| {
            self.now() >= last + TimeDelta::minutes(stored.channel.checkpoint_minutes.into())
        };
        if stored.wants(Topic::Checkpoint)
            && cursor.checkpoint.is_none_or(|(size, at)| size < head && is_time(at))
        {
            let signed = self.latest_checkpoint().await?;
            let next = ChannelCursor {
                checkpoint: Some((signed.size.cast_signed(), self.now())),
                ..cursor
            };
            self.advance(
                id,
                cursor,
                next,
                vec![Outgoing::new("checkpoint", Payload::Checkpoint(signed), self.now())],
            )
            .await?;
            return Ok(Some(Duration::ZERO));
        }

        if gathered.from != cursor.seq {
            *gathered = Gathered { from: cursor.seq, to: cursor.seq, ..Gathered::default() };
        }
        self.gather(stored, &governance, gathered, head).await?;
        if gathered.is_ready(head) {
            let next = ChannelCursor { seq: gathered.to, ..cursor };
            self.advance(id, cursor, next, gathered.deliveries(self.now())).await?;
            return Ok(Some(Duration::ZERO));
        }
        if stored.wants(Topic::Event) && cursor.logged < head {
            let last = head.min(cursor.logged + MOST_EVENTS);
            let events = Outgoing::new(
                Topic::Event.as_str(),
                Payload::Log { first: cursor.logged + 1, last },
                self.now(),
            );
            self.advance(id, cursor, ChannelCursor { logged: last, ..cursor }, vec![events])
                .await?;
            return Ok(Some(Duration::ZERO));
        }
        if gathered.to < head {
            Ok(Some(Duration::ZERO))
        } else if gathered.arrivals.is_some() {
            Ok(Some(PAUSE))
        } else {
            Ok(Some(idle))
        }
    }

    /// How much has yet to be turned into deliveries, at least.
    pub(super) async fn backlog(
        &self,
        stored: &StoredChannel,
        governance: &Governance,
    ) -> Result<u64, Error> {
        let mut reader = self.0.store.reader().await?;
        let Some(cursor) = reader.channel_cursor(stored.channel.id).await? else { return Ok(0) };
        let head = reader.head().await?.seq;
        drop(reader);
        let mut gathered = Gathered { from: cursor.seq, to: cursor.seq, ..Gathered::default() };
        self.gather(stored, governance, &mut gathered, head).await?;
        let events = if stored.wants(Topic::Event) { head.abs_diff(cursor.logged) } else { 0 };
        Ok(gathered.notices.len() as u64 + events)
    }

    async fn gather(
        &self,
        stored: &StoredChannel,
        governance: &Governance,
        gathered: &mut Gathered,
        head: Seq,
    ) -> Result<(), Error> {
        let room = LARGEST_DIGEST.saturating_sub(gathered.notices.len());
        if gathered.to >= head || room == 0 {
            return Ok(());
        }
        let mut reader = self.0.store.reader().await?;
        let events = reader.notable_events(gathered.to, head, room).await?;
        let read_to = match events.last() {
            Some(last) if events.len() == room => last.seq,
            _ => head,
        };
        let wanted: Vec<_> = events
            .iter()
            .filter_map(|event| {
                Some((event, topic_of(event).filter(|topic| stored.wants(*topic))?))
            })
            .collect();
        let records = reader
            .requests(&Vec::from_iter(wanted.iter().filter_map(|(event, _)| event.request_id())))
            .await?;
        for (event, topic) in wanted {
            let record = records.iter().find(|record| Some(record.id) == event.request_id());
            if is_routed(&stored.channel.route, event, record, governance) {
                gathered.add(GatheredNotice { seq: event.seq, topic });
            }
        }
        gathered.to = read_to;
        Ok(())
    }

    async fn advance(
        &self,
        id: ChannelId,
        from: ChannelCursor,
        to: ChannelCursor,
        deliveries: Vec<Outgoing>,
    ) -> Result<(), Error> {
        self.write(move |tx| {
            Box::pin(async move {
                if tx.read().channel_cursor(id).await? == Some(from) {
                    tx.move_channel(id, to).await?;
                    for outgoing in deliveries {
                        tx.save_delivery(id, &outgoing).await?;
                    }
                }
                Ok(())
            })
        })
        .await
    }

    async fn try_once(&self, stored: &StoredChannel, seen: Outgoing) -> Result<(), Error> {
        let id = stored.channel.id;
        let current = self.without_stale(stored.channel.kind, seen.clone()).await?;
        let claim = self.write(move |tx| {
            Box::pin(async move {
                let Some(mut outgoing) = still_waiting(tx, id, &seen).await? else {
                    return Ok(None);
                };
                let Some(current) = current else {
                    drop_delivery(tx, id, outgoing).await?;
                    return Ok(None);
                };
                outgoing.load = current.load;
                outgoing.delivery.notices = current.delivery.notices;
                outgoing.delivery.attempts += 1;
                outgoing.delivery.next_try_at = Some(tx.now() + CLAIM);
                tx.save_delivery(id, &outgoing).await?;
                Ok(Some(outgoing))
            })
        });
        let Some(claimed) = claim.await? else { return Ok(()) };
        let result = self.deliver(stored, &claimed).await;
        if let Err(failure) = &result {
            self.0.metrics.count_failed_delivery(stored.channel.kind);
            tracing::warn!(channel = %id, cause = failure.cause, "a notification was not delivered");
        }
        self.write(move |tx| Box::pin(note_result(tx, id, claimed, result))).await
    }
}

/// Ends a delivery that has nothing left to say. If it had failed, the channel's history keeps that.
async fn drop_delivery(
    tx: &mut Transaction,
    channel: ChannelId,
    mut outgoing: Outgoing,
) -> Result<(), StoreError> {
    let Some(cause) = outgoing.delivery.error.take() else {
        return tx.delete_delivery(channel, outgoing.delivery.id).await;
    };
    outgoing.end_with(Err(cause.into()));
    tx.save_delivery(channel, &outgoing).await
}

/// `None` if another process has tried it since, or its channel has been switched off.
async fn still_waiting(
    tx: &mut Transaction,
    channel: ChannelId,
    seen: &Outgoing,
) -> Result<Option<Outgoing>, Error> {
    let waiting = tx.read().waiting_delivery(channel).await?;
    Ok(waiting.filter(|waiting| {
        waiting.delivery.id == seen.delivery.id
            && waiting.delivery.attempts == seen.delivery.attempts
    }))
}

async fn note_result(
    tx: &mut Transaction,
    id: ChannelId,
    claimed: Outgoing,
    result: Result<(), Failure>,
) -> Result<(), Error> {
    let Some(mut outgoing) = still_waiting(tx, id, &claimed).await? else { return Ok(()) };
    let mut stored = tx.governance().channel(id)?.clone();
    let Some(failure) = result.clone().err().filter(|failure| !failure.is_partial) else {
        outgoing.end_with(result);
        if let Payload::Checkpoint(signed) = &outgoing.load {
            tx.note_taken(
                &id.to_string(),
                &TakenCheckpoint {
                    size: signed.size,
                    at: tx.now(),
                    by: format!("the channel “{}”", stored.channel.name),
                },
            )
            .await?;
        }
        return Ok(tx.save_delivery(id, &outgoing).await?);
    };
    // Giving up on a part of the log would leave a gap.
    let may_be_dropped = !matches!(outgoing.load, Payload::Log { .. });
    if may_be_dropped && failure.is_about_message && outgoing.delivery.attempts >= MOST_REFUSALS {
        outgoing.end_with(Err(failure));
        return Ok(tx.save_delivery(id, &outgoing).await?);
    }
    let back_off = 2_u32.saturating_pow(outgoing.delivery.attempts).min(LONGEST_BACK_OFF_SECONDS);
    let seconds = failure
        .retry_after
        .map_or(back_off, |asked| asked.clamp(back_off, 4 * LONGEST_BACK_OFF_SECONDS));
    let millis = i64::from(seconds) * rand::random_range(1000..1250);
    outgoing.delivery.next_try_at = Some(tx.now() + TimeDelta::milliseconds(millis));
    outgoing.delivery.error = Some(failure.cause);
    tx.save_delivery(id, &outgoing).await?;
    if failure.is_final {
        stored.channel.enabled = false;
        stored.gave_up = outgoing.delivery.error;
        tx.save(stored.clone()).await?;
        start_over(tx, id).await?;
        tx.record(
            Actor::System,
            None,
            EventKind::ChannelChanged { channel: stored.channel, new_destination: false },
        );
    }
    Ok(())
}

/// A channel's readers are taken to be operators, unless an admin has named its agents one by one.
fn visibility_of(route: &Route, governance: &Governance) -> Visibility {
    if !route.agent_ids.is_empty() {
        return Visibility::Everything;
    }
    Visibility::of_operators(None, governance.groups().map(|group| group.name.clone()))
}

/// A blocked session has no risk or group, and is in each of its agent's environments.
fn is_routed(
    route: &Route,
    event: &Event,
    record: Option<&RequestRecord>,
    governance: &Governance,
) -> bool {
    fn passes<'a, T: PartialEq + 'a>(wanted: &[T], found: impl IntoIterator<Item = &'a T>) -> bool {
        wanted.is_empty() || found.into_iter().any(|item| wanted.contains(item))
    }
    // A change of policy or access is in no environment, and one that names no agent bears on all.
    if event.request.is_none() && event.session.is_none() {
        return event.agent_id.is_none() || passes(&route.agent_ids, &event.agent_id);
    }
    let agent = event.agent_id.and_then(|id| governance.agent(id).ok());
    let Some(agent) = agent.filter(|agent| passes(&route.agent_ids, [&agent.id])) else {
        return false;
    };
    let asked = record.map(|record| record.asked.clone()).unwrap_or_default();
    if !visibility_of(route, governance).sees_request(agent, &asked) {
        return false;
    }
    let (Some(record), Some(snapshot)) = (record, &event.request) else {
        return passes(&route.environments, &agent.environments);
    };
    passes(&route.environments, [&record.scope.environment])
        && passes(&route.risks, record.approval.terms().map(|terms| &terms.risk))
        && passes(&route.groups, &snapshot.groups)
}
