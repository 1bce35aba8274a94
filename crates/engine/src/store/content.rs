//! Erasable content: what an event says about a request without holding it.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use sqlx::AssertSqlSafe;
use twokey_core::{RequestId, SaltedPart};
use twokey_policy::Seq;

use super::{
    Reader, Transaction,
    column::placeholders,
    pending_rows::{OnConflict, Table, cells},
};
use crate::model::{
    content::{Content, ContentRow, Contents, Part},
    error::StoreError,
    packed::{from_packed, unpack},
};

static CONTENTS: Table = Table {
    name: "contents",
    columns: "seq, part, bytes, salt, packed",
    on_conflict: OnConflict::Never,
};

/// How much content the request `r` has.
pub(super) const BYTES_OF_REQUEST: &str = "(SELECT CAST(COALESCE(SUM((SELECT SUM(c.bytes) FROM contents c WHERE c.seq = e.seq)), 0) AS BIGINT) \
    FROM events e WHERE e.request_id = r.id)";

/// Content as an outsider checks it, by event and part.
pub type Salted = BTreeMap<Seq, BTreeMap<String, SaltedPart>>;

fn salted(rows: Vec<(Seq, String, Vec<u8>, Vec<u8>)>) -> Salted {
    let mut salted = Salted::new();
    for (seq, part, salt, packed) in rows {
        // What is damaged is passed on as empty, so that verifying can point at it.
        let body = unpack(packed).unwrap_or_default();
        salted.entry(seq).or_default().insert(part, SaltedPart { salt: hex::encode(salt), body });
    }
    salted
}

impl Reader {
    /// A condition on the rows of `contents` that belong to the request `$1`.
    pub(super) fn of_request(&self) -> String {
        self.among("seq", "SELECT e.seq FROM events e WHERE e.request_id = $1")
    }

    /// The named parts of a request's content.
    pub async fn contents(
        &mut self,
        request: RequestId,
        parts: &[&'static str],
    ) -> Result<Contents, StoreError> {
        self.contents_within(request, parts, i64::MAX).await?.ok_or(StoreError::Corrupt("content"))
    }

    /// `None` if one of them has more than `most` bytes, which are then not read.
    pub async fn contents_within(
        &mut self,
        request: RequestId,
        parts: &[&'static str],
        most: i64,
    ) -> Result<Option<Contents>, StoreError> {
        // The names of parts are Twokey's own.
        let sql = format!(
            "SELECT seq, part, CASE WHEN bytes <= $2 THEN packed END FROM contents \
             WHERE {} AND part || '' IN ('{}') AND bytes > 0",
            self.of_request(),
            parts.join("', '"),
        );
        let query = sqlx::query_as(AssertSqlSafe(sql)).bind(request.to_string()).bind(most);
        let fetched: Vec<(Seq, String, Option<Vec<u8>>)> =
            query.fetch_all(self.db().await?).await?;
        let mut rows = Vec::new();
        for (event, part, packed) in fetched {
            let Some(packed) = packed else { return Ok(None) };
            rows.push(ContentRow { event, part, body: unpack(packed)? });
        }
        // With ORDER BY, SQLite would plan the statement anew for each request.
        rows.sort_by_key(|row| row.event);
        Ok(Some(Contents(rows)))
    }

    /// One part of each of many events.
    pub async fn parts<P: Part>(&mut self, events: &[Seq]) -> Result<HashMap<Seq, P>, StoreError> {
        if events.is_empty() {
            return Ok(HashMap::new());
        }
        let sql = format!(
            "SELECT seq, packed FROM contents WHERE seq IN ({}) AND part = ${} AND bytes > 0",
            placeholders(events.len()),
            events.len() + 1,
        );
        let mut query = sqlx::query_as(AssertSqlSafe(sql));
        for seq in events {
            query = query.bind(*seq);
        }
        let rows: Vec<(Seq, Vec<u8>)> = query.bind(P::NAME).fetch_all(self.db().await?).await?;
        rows.into_iter().map(|(seq, packed)| Ok((seq, from_packed(packed)?))).collect()
    }

    pub async fn salted_of(&mut self, request: RequestId) -> Result<Salted, StoreError> {
        let query = sqlx::query_as(AssertSqlSafe(format!(
            "SELECT seq, part, salt, packed FROM contents WHERE {} AND bytes > 0",
            self.of_request()
        )));
        Ok(salted(query.bind(request.to_string()).fetch_all(self.db().await?).await?))
    }

    pub async fn salted_between(&mut self, after: Seq, last: Seq) -> Result<Salted, StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, part, salt, packed FROM contents WHERE seq > $1 AND seq <= $2 AND bytes > 0",
        );
        Ok(salted(query.bind(after).bind(last).fetch_all(self.db().await?).await?))
    }

    /// The event at which the content above `after` reaches `bytes`, or else `last`.
    pub async fn last_within(
        &mut self,
        after: Seq,
        last: Seq,
        mut bytes: i64,
    ) -> Result<Seq, StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, bytes FROM contents WHERE seq > $1 AND seq <= $2 ORDER BY seq",
        );
        let sizes: Vec<(Seq, i64)> =
            query.bind(after).bind(last).fetch_all(self.db().await?).await?;
        for (seq, size) in sizes {
            bytes -= size;
            if bytes <= 0 {
                return Ok(seq);
            }
        }
        Ok(last)
    }

    /// Each part that belongs to a request, among the events above `after` and up to `last`.
    pub async fn packed_between(
        &mut self,
        after: Seq,
        last: Seq,
    ) -> Result<Vec<(RequestId, Vec<u8>)>, StoreError> {
        let query = sqlx::query_as(
            "SELECT (SELECT e.request_id FROM events e WHERE e.seq = c.seq), c.packed FROM contents c \
             WHERE c.seq > $1 AND c.seq <= $2 AND c.bytes > 0 AND c.part <> 'session'",
        );
        let rows: Vec<(String, Vec<u8>)> =
            query.bind(after).bind(last).fetch_all(self.db().await?).await?;
        rows.into_iter().map(|(id, packed)| Ok((super::column::from_word(&id)?, packed))).collect()
    }

    pub async fn part<P: Part>(&mut self, event: Seq) -> Result<P, StoreError> {
        self.parts(&[event]).await?.remove(&event).ok_or(StoreError::Corrupt(P::NAME))
    }
}

impl Transaction {
    /// Stores the content of the next event. Returns each part's digest, for the event to hold.
    pub(super) fn insert_contents(&mut self, contents: Vec<Content>) -> BTreeMap<String, String> {
        let mut digests = BTreeMap::new();
        for Content { name, digest, salt, body, packed } in contents {
            self.hold_back(CONTENTS.row(cells![
                self.next_seq(),
                name,
                super::column::to_count(body.len()),
                salt.to_vec(),
                Arc::unwrap_or_clone(packed)
            ]));
            digests.insert(name.to_owned(), digest);
        }
        digests
    }
}
