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
    content::{Content, ContentRow, Contents, Part, from_document},
    error::StoreError,
};

static CONTENTS: Table = Table {
    name: "contents",
    columns: "seq, part, owner_id, salt, body",
    on_conflict: OnConflict::Never,
};

/// Content as an outsider checks it, by event and part.
pub type Salted = BTreeMap<Seq, BTreeMap<String, SaltedPart>>;

fn salted(rows: Vec<(Seq, String, Vec<u8>, String)>) -> Salted {
    let mut salted = Salted::new();
    for (seq, part, salt, body) in rows {
        salted.entry(seq).or_default().insert(part, SaltedPart { salt: hex::encode(salt), body });
    }
    salted
}

impl Reader {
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
        let sql = format!(
            "SELECT seq, part, CASE WHEN octet_length(body) <= ${} THEN body ELSE '' END FROM contents \
             WHERE part IN ({}) AND owner_id = ${} AND octet_length(body) > 0",
            parts.len() + 2,
            placeholders(parts.len()),
            parts.len() + 1,
        );
        let mut query = sqlx::query_as(AssertSqlSafe(sql));
        for part in parts {
            query = query.bind(*part);
        }
        let fetched: Vec<(Seq, String, String)> =
            query.bind(request.to_string()).bind(most).fetch_all(self.db().await?).await?;
        let mut rows = Vec::new();
        for (event, part, body) in fetched {
            if body.is_empty() {
                return Ok(None);
            }
            rows.push(ContentRow { event, part, body });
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
            "SELECT seq, body FROM contents WHERE seq IN ({}) AND part = ${} AND body <> ''",
            placeholders(events.len()),
            events.len() + 1,
        );
        let mut query = sqlx::query_as(AssertSqlSafe(sql));
        for seq in events {
            query = query.bind(*seq);
        }
        let rows: Vec<(Seq, String)> = query.bind(P::NAME).fetch_all(self.db().await?).await?;
        rows.into_iter().map(|(seq, body)| Ok((seq, from_document(&body)?))).collect()
    }

    pub async fn salted_of(&mut self, request: RequestId) -> Result<Salted, StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, part, salt, body FROM contents WHERE owner_id = $1 AND body <> ''",
        );
        Ok(salted(query.bind(request.to_string()).fetch_all(self.db().await?).await?))
    }

    pub async fn salted_between(&mut self, after: Seq, last: Seq) -> Result<Salted, StoreError> {
        let query = sqlx::query_as(
            "SELECT seq, part, salt, body FROM contents WHERE seq > $1 AND seq <= $2 AND body <> ''",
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
            "SELECT seq, CAST(octet_length(body) AS BIGINT) FROM contents WHERE seq > $1 AND seq <= $2 ORDER BY seq",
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

    /// The requests whose content has `text`, among the events above `after` and up to `last`.
    pub async fn requests_holding(
        &mut self,
        text: &str,
        after: Seq,
        last: Seq,
    ) -> Result<Vec<RequestId>, StoreError> {
        // Both databases have `replace`, and unlike SQLite's LIKE it tells upper case from lower.
        let query = sqlx::query_scalar(
            "SELECT owner_id FROM contents WHERE seq > $1 AND seq <= $2 AND part <> 'session' AND replace(body, $3, '') <> body",
        );
        let quoted = serde_json::Value::from(text).to_string();
        let as_stored = quoted.get(1..quoted.len() - 1).unwrap_or_default().to_owned();
        let ids: Vec<String> =
            query.bind(after).bind(last).bind(as_stored).fetch_all(self.db().await?).await?;
        ids.iter().map(|id| super::column::from_word(id)).collect()
    }

    pub async fn part<P: Part>(&mut self, event: Seq) -> Result<P, StoreError> {
        self.parts(&[event]).await?.remove(&event).ok_or(StoreError::Corrupt(P::NAME))
    }
}

impl Transaction {
    /// Stores the content of the next event. Returns each part's digest, for the event to hold.
    pub(super) fn insert_contents(
        &mut self,
        owner_id: &str,
        contents: Vec<Content>,
    ) -> BTreeMap<String, String> {
        let mut digests = BTreeMap::new();
        for Content { name, digest, salt, body } in contents {
            self.hold_back(CONTENTS.row(cells![
                self.next_seq(),
                name,
                owner_id,
                salt.to_vec(),
                Arc::unwrap_or_clone(body)
            ]));
            digests.insert(name.to_owned(), digest);
        }
        digests
    }
}
