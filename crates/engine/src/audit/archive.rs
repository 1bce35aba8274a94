//! Moving old history out of the database. The oldest part of the log goes into a file, and only once
//! that file is on the disk and has verified do the requests in it leave.

mod file;

use std::collections::BTreeSet;

use chrono::{DurationRound, TimeDelta};
use twokey_core::{RequestId, Time};
use twokey_policy::Seq;

use self::file::Unfinished;
use crate::{
    ArchiveSettings, Engine, Error,
    model::{archive::ArchiveFile, blocking::run_blocking, error::conflict, event::Actor},
    store::{TILE, Transaction},
};

const EVENTS_PER_FILE: Seq = 500_000;
const TILES_AT_A_TIME: usize = 8;

#[derive(Default)]
pub struct Archived {
    pub files: Vec<String>,
    /// How many have left the database.
    pub requests: usize,
}

/// One round's terms.
struct Round<'a> {
    settings: &'a ArchiveSettings,
    cutoff: Time,
    with_content: bool,
    actor: Actor,
}

impl Engine {
    /// It goes by whole days in UTC, so that a day makes one file and not one for each hour.
    pub(crate) async fn archive_what_is_due(&self) -> Result<(), Error> {
        let Some(settings) = &self.settings().archive else { return Ok(()) };
        let cutoff = self.now() - TimeDelta::days(settings.days.get().into());
        let round = Round {
            settings,
            cutoff: cutoff.duration_trunc(TimeDelta::days(1)).unwrap_or(cutoff),
            with_content: self.settings().retention_days.is_none(),
            actor: Actor::System,
        };
        self.archive(&round).await?;
        Ok(())
    }

    /// For whoever can open the database. It keeps to the key and the retention that the server last started with.
    pub async fn archive_now(&self, settings: &ArchiveSettings) -> Result<Archived, Error> {
        self.require_not_moved().await?;
        let logged = self.0.store.reader().await?.last_logged_settings().await?;
        let Some(logged) = logged else { return Ok(Archived::default()) };
        if logged.verifier_key != self.settings().signing_key.verifier_key() {
            let message = "This is not the signing key that the server last started with. Name its \
                           data folder with --data, or set TWOKEY_SIGNING_KEY.";
            return Err(conflict(message).into());
        }
        settings.check(logged.retention_days).map_err(conflict)?;
        let round = Round {
            settings,
            cutoff: self.now() - TimeDelta::days(settings.days.get().into()),
            with_content: logged.retention_days.is_none(),
            actor: Actor::Machine,
        };
        self.archive(&round).await
    }

    async fn archive(&self, round: &Round<'_>) -> Result<Archived, Error> {
        for unfinished in Unfinished::abandoned_in(&round.settings.folder)? {
            // Through the writer, which comes after any commit that its process had under way.
            let adopted = self
                .write(|tx| Box::pin(async { Ok(tx.read().archive_files(i64::MAX).await?) }))
                .await?;
            let is_adopted = adopted.iter().any(|file| file.file == unfinished.name);
            run_blocking(move || unfinished.settle(is_adopted)).await?;
        }

        let mut files = Vec::new();
        loop {
            let mut reader = self.0.store.reader().await?;
            let after = reader.archived().await?;
            let due = reader.end_of_events_before(round.cutoff).await? - 1;
            // Or each file's own event would be reason enough for the next.
            if !reader.has_requests_between(after, due).await? {
                break;
            }
            drop(reader);
            files.extend(self.add_file(round, after, due.min(after + EVENTS_PER_FILE)).await?);
        }
        Ok(Archived { files, requests: self.remove_archived(round.cutoff).await? })
    }

    /// Returns its name, or `None` if it was outdated by the time that it was written.
    async fn add_file(
        &self,
        round: &Round<'_>,
        after: Seq,
        last: Seq,
    ) -> Result<Option<String>, Error> {
        let started_at = self.0.store.reader().await?.head().await?.seq;
        let (unfinished, file) = match self
            .write_archive_file(&round.settings.folder, after, last, round.with_content)
            .await
        {
            // Another process was first, and has taken some of these events away.
            Err(_) if self.0.store.reader().await?.archived().await? > after => return Ok(None),
            written => written?,
        };
        for tiles in Vec::from_iter(after / TILE..=(last - 1) / TILE).chunks(TILES_AT_A_TIME) {
            let tiles = tiles.to_vec();
            self.write(move |tx| {
                Box::pin(async move {
                    for tile in tiles {
                        tx.keep_tile(tile, last).await?;
                    }
                    Ok(())
                })
            })
            .await?;
        }

        let name = file.file.clone();
        let actor = round.actor.clone();
        let is_adopted = self.write(move |tx| Box::pin(adopt(tx, file, started_at, actor))).await?;
        run_blocking(move || unfinished.settle(is_adopted)).await?;
        Ok(is_adopted.then_some(name))
    }

    /// Returns how many requests it took out. It also takes those that had to stay in an earlier round.
    async fn remove_archived(&self, cutoff: Time) -> Result<usize, Error> {
        let mut removed = 0;
        let mut oldest_removed = None;
        let mut after = 0;
        loop {
            let next = self.0.store.reader().await?.next_archived_requests(after).await?;
            let Some(&(last, _)) = next.last() else { break };
            let ids = Vec::from_iter(next.iter().map(|(_, id)| *id));
            let count = self.write(move |tx| Box::pin(remove(tx, ids, cutoff))).await?;
            if count > 0 {
                oldest_removed = oldest_removed.or(next.first().map(|(seq, _)| *seq));
            }
            removed += count;
            after = last;
        }
        // Also if none was removed, since an earlier round may have been stopped here.

        while let Some(first) = oldest_removed {
            oldest_removed = self
                .write(move |tx| Box::pin(async move { Ok(tx.reindex_blocks(first).await?) }))
                .await?;
        }
        while self
            .write(move |tx| {
                Box::pin(async move { Ok(tx.delete_turns_of_sessions_idle_since(cutoff).await?) })
            })
            .await?
        {}
        while self.0.store.shrink().await? {}
        self.clear_journal().await;
        Ok(removed)
    }
}

/// Makes a file part of the archive, unless another process was first or it may hold what has just been erased.
async fn adopt(
    tx: &mut Transaction,
    file: ArchiveFile,
    started_at: Seq,
    actor: Actor,
) -> Result<bool, Error> {
    let erasure = tx.read().last_event_of_kind("request.erased").await?;
    let is_outdated = file.has_content && erasure.is_some_and(|event| event.seq > started_at);
    if is_outdated || tx.read().archived().await? != file.first - 1 {
        return Ok(false);
    }
    tx.note_archived(file, actor).await?;
    Ok(true)
}

/// A batch leaves whole or not at all.
async fn remove(tx: &mut Transaction, ids: Vec<RequestId>, cutoff: Time) -> Result<usize, Error> {
    let records = tx.able_to_leave(&ids, cutoff).await?;
    let alone = records.iter().filter(|record| record.batch_id.is_none());
    let mut leaving = BTreeSet::from_iter(alone.map(|record| record.id));
    for id in BTreeSet::from_iter(records.iter().filter_map(|record| record.batch_id)) {
        let members = tx.read().batch(id).await?.map(|batch| batch.request_ids).unwrap_or_default();
        let able = tx.able_to_leave(&members, cutoff).await?;
        if able.len() == tx.read().requests(&members).await?.len() {
            leaving.extend(able.iter().map(|record| record.id));
            tx.delete_batch(id).await?;
        }
    }
    // A session keeps the hashes of calls that raised a signal, and retention would no longer come for them.
    let mut sessions = BTreeSet::new();
    for record in records.iter().filter(|record| leaving.contains(&record.id)) {
        if sessions.insert(record.session_id)
            && let Some(mut session) = tx.session_of(record).await?
        {
            session.trajectory.forget_calls();
            tx.save_session(&session)?;
        }
    }
    tx.delete_requests(&leaving).await?;
    Ok(leaving.len())
}
