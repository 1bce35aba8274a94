//! Erasing requests' content: on an admin's order, or once it has been kept long enough.

use std::collections::BTreeSet;

use chrono::TimeDelta;
use twokey_core::{
    Call, Erase, ErasedRequests, ErrorCode, Problem, RawCall, RawRequest, ReasonCode, RequestId,
    Role, SecretErasure,
};
use twokey_inspect::mask_call;
use twokey_policy::Seq;

use crate::{
    Caller, Engine, Error,
    model::{
        blocking::run_blocking,
        chore::Chore,
        content::Part,
        event::{Actor, EventKind},
        packed::unpack,
        parts::Remark,
        request::RequestRecord,
    },
    requests::{allowance, close::cancel_if_open, sweep::Swept},
    store::{Due, Transaction},
};

/// Twokey's own reads are short, and a try or two later they are over.
const TRIES_TO_CLEAR: usize = 3;

const SEARCHED_AT_A_TIME: Seq = 5000;
const SEARCHED_BYTES_AT_A_TIME: i64 = 8 << 20;
const ERASED_AT_A_TIME: usize = 100;
const MOST_LISTED: usize = 1000;
/// A shorter text is too likely to be in requests that have nothing to do with it.
const SHORTEST_SECRET: usize = 8;

impl Engine {
    pub async fn erase_request(
        &self,
        caller: Caller,
        Erase { id, reason }: Erase,
    ) -> Result<RawRequest, Error> {
        let admin = caller.clone();
        let record = self
            .write(move |tx| {
                Box::pin(async move {
                    let actor = admin.with_role(Role::Admin, &tx.governance())?.actor();
                    erase_by_order(tx, id, actor, &reason).await
                })
            })
            .await?;
        self.clear_journal_soon().await;
        let unreached_archives =
            self.0.store.reader().await?.archives_with_content(Some(id)).await?;
        Ok(RawRequest { unreached_archives, ..self.view(&caller, record).await? })
    }

    pub async fn erase_secret(
        &self,
        caller: Caller,
        input: SecretErasure,
    ) -> Result<ErasedRequests, Error> {
        caller.with_role(Role::Admin, &*self.governance().await?)?;
        let secrets = match (input.secret, input.id) {
            (Some(secret), None) => BTreeSet::from([secret.0.to_string()]),
            (None, Some(id)) => self.secrets_of(&caller, id).await?,
            (Some(_), Some(_)) => {
                return Err(Problem::invalid("id", "cannot go with secret").into());
            }
            (None, None) => {
                return Err(Problem::invalid("secret", "is required, unless id is given").into());
            }
        };
        if secrets.iter().any(|secret| input.reason.contains(secret)) {
            return Err(Problem::invalid(
                "reason",
                "must not quote the secret, since it stays in the log",
            )
            .into());
        }
        let ids = Vec::from_iter(self.requests_holding(&secrets).await?);
        if input.dry_run != Some(true) {
            for some in ids.chunks(ERASED_AT_A_TIME) {
                let some = some.to_vec();
                let admin = caller.clone();
                let reason = input.reason.clone();
                self.write(move |tx| {
                    Box::pin(async move {
                        let actor = admin.with_role(Role::Admin, &tx.governance())?.actor();
                        for id in some {
                            erase_by_order(tx, id, actor.clone(), &reason).await?;
                        }
                        Ok(())
                    })
                })
                .await?;
            }
            self.clear_journal_soon().await;
        }
        Ok(ErasedRequests {
            unreached_archives: self.0.store.reader().await?.archives_with_content(None).await?,
            count: ids.len() as u64,
            request_ids: ids.into_iter().take(MOST_LISTED).collect(),
        })
    }

    async fn secrets_of(&self, caller: &Caller, id: RequestId) -> Result<BTreeSet<String>, Error> {
        self.current(caller, id).await?;
        let contents = self.contents_for(caller, id, &[Call::NAME]).await?;
        run_blocking(move || {
            let mut secrets = BTreeSet::new();
            for (_, call) in contents.all::<RawCall>()? {
                secrets.extend(mask_call(call.as_json()).secrets.into_iter().map(|secret| secret.value));
            }
            secrets.retain(|secret| secret.chars().count() >= SHORTEST_SECRET);
            if secrets.is_empty() {
                let rule = format!("names a request whose call has no secret of {SHORTEST_SECRET} characters or more");
                return Err(Problem::invalid("id", rule).into());
            }
            Ok(secrets)
        })
        .await
    }

    async fn requests_holding(
        &self,
        secrets: &BTreeSet<String>,
    ) -> Result<BTreeSet<RequestId>, Error> {
        let end = self.0.store.reader().await?.head().await?.seq;
        let as_stored = Vec::from_iter(secrets.iter().map(|secret| {
            let quoted = serde_json::Value::from(secret.as_str()).to_string();
            quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned()
        }));
        let mut ids = BTreeSet::new();
        let mut searched = 0;
        while searched < end {
            let mut reader = self.0.store.reader().await?;
            let last = (searched + SEARCHED_AT_A_TIME).min(end);
            let last = reader.last_within(searched, last, SEARCHED_BYTES_AT_A_TIME).await?;
            let parts = reader.packed_between(searched, last).await?;
            drop(reader);
            let secrets = as_stored.clone();
            let holders = run_blocking(move || {
                let mut holders = Vec::new();
                for (id, packed) in parts {
                    // What cannot be unpacked may hold anything.
                    let body = unpack(packed).ok();
                    if body.is_none_or(|body| secrets.iter().any(|secret| body.contains(secret))) {
                        holders.push(id);
                    }
                }
                Ok(holders)
            });
            ids.extend(holders.await?);
            searched = last;
        }
        Ok(ids)
    }

    async fn clear_journal_soon(&self) {
        for _ in 0..TRIES_TO_CLEAR {
            if self.clear_journal().await {
                break;
            }
        }
    }

    /// Returns whether erased text is out of the database's journal. If not, the sweep tries again.
    pub(crate) async fn clear_journal(&self) -> bool {
        // Or an older try's success could be noted after a later one's failure.
        let _one_at_a_time = self.0.clearing_journal.lock().await;
        let cleared = match self.0.store.scrub().await {
            Ok(true) => Ok(()),
            Ok(false) => Err("a backup or another program is reading the database".to_owned()),
            Err(cause) => Err(cause.to_string()),
        };
        self.note_round(Chore::Journal, &cleared);
        cleared.is_ok()
    }

    pub(crate) async fn apply_retention(&self) -> Result<(), Error> {
        let Some(retention_days) = self.settings().retention_days.map(|days| days.get()) else {
            return Ok(());
        };
        let cutoff = self.now() - TimeDelta::days(retention_days.into());
        let erasing = self
            .for_each_due(Due::Erasure(cutoff), |tx, record, due| Box::pin(prune(tx, record, due)));
        let Swept { changed: requests, failure } = erasing.await?;
        let pruned = self
            .write(move |tx| {
                Box::pin(async move {
                    let sessions = tx.blank_names_of_sessions_idle_since(cutoff).await?;
                    tx.delete_messages_before(cutoff).await?;
                    if requests > 0 || sessions > 0 {
                        tx.record(
                            Actor::System,
                            None,
                            EventKind::Pruned { retention_days, requests, sessions },
                        );
                    }
                    Ok(())
                })
            })
            .await;
        self.clear_journal().await;
        match failure {
            Some(failure) => Err(failure),
            None => pruned,
        }
    }
}

async fn erase_by_order(
    tx: &mut Transaction,
    id: RequestId,
    actor: Actor,
    reason: &str,
) -> Result<RequestRecord, Error> {
    let Some(mut record) = tx.read().request(id).await? else {
        return Err(not_in_database(tx).await?.into());
    };
    erase_batch_comment(tx, &record, &actor).await?;
    if record.erased_at.is_none() {
        erase(tx, &mut record, actor, Some(reason.to_owned())).await?;
        // Any of them may be the one that led to this call.
        if let Some(conversation) = &record.conversation {
            tx.delete_messages(&conversation.digest).await?;
        }
    }
    Ok(record)
}

/// Nothing is left of an archived request by which to tell it from one that never was.
async fn not_in_database(tx: &mut Transaction) -> Result<Problem, Error> {
    let Some(newest) = tx.read().archives_with_content(None).await?.pop() else {
        return Ok(Problem::not_found("request"));
    };
    Ok(ErrorCode::NotFound.because(format!(
        "There is no such request in the database. If it has been archived, erasure cannot reach it: \
         look for its id in the archive's files, up to {newest}."
    )))
}

async fn prune(tx: &mut Transaction, mut record: RequestRecord, due: Due) -> Result<bool, Error> {
    let is_due = matches!(due, Due::Erasure(cutoff) if record.created_at < cutoff)
        && record.erased_at.is_none();
    if is_due {
        erase(tx, &mut record, Actor::System, None).await?;
        tx.delete_content(record.id).await?;
    }
    Ok(is_due)
}

/// The comment on a batch may quote any of its calls, and each of them holds a copy.
async fn erase_batch_comment(
    tx: &mut Transaction,
    erased: &RequestRecord,
    actor: &Actor,
) -> Result<(), Error> {
    let Some(batch_id) = erased.batch_id else { return Ok(()) };
    let ids = tx.read().batch(batch_id).await?.map(|batch| batch.request_ids).unwrap_or_default();
    for mut other in tx.read().requests(&ids).await? {
        let remarks = tx.read().contents(other.id, &[Remark::NAME]).await?;
        let mut remarks = Remark::on_batch(&other, &remarks)?;
        remarks.retain(|(_, remark)| remark.comment.is_some() && other.id != erased.id);
        for (event, _) in remarks {
            tx.blank_part(event, Remark::NAME).await?;
            let event_kind = EventKind::CommentErased { erased_request_id: erased.id };
            tx.save_request(&mut other, actor.clone(), event_kind, Vec::new()).await?;
        }
    }
    Ok(())
}

async fn erase(
    tx: &mut Transaction,
    record: &mut RequestRecord,
    actor: Actor,
    reason: Option<String>,
) -> Result<(), Error> {
    cancel_if_open(tx, record, actor.clone(), ReasonCode::ContentErased).await?;
    // Only a denied call can name a domain that no admin chose.
    if record.approval.terms().is_none()
        && !tx.governance().agent(record.agent_id)?.domains.contains(&record.scope.domain)
    {
        record.scope.domain = "erased".parse().map_err(|rule| Problem::invalid("domain", rule))?;
    }
    record.erased_at = Some(tx.now());
    tx.save_request(record, actor.clone(), EventKind::RequestErased { reason }, Vec::new()).await?;
    let remembered = tx.read().remembered_from(record.id).await?;
    crate::requests::remembered::revoke(tx, actor.clone(), remembered).await?;
    if let Some(mut session) = tx.session_of(record).await? {
        let made = tx.read().allowances_from(record.id).await?;
        if !made.is_empty() {
            allowance::revoke(tx, &session, actor, made).await?;
        }
        session.trajectory.forget_calls();
        tx.save_session(&session)?;
        tx.blank_session_name(&session).await?;
    }
    Ok(tx.blank_content(record.id).await?)
}
