//! Erasable content: what an event says about a request without holding it.

use std::sync::Arc;

use serde::{Serialize, de::DeserializeOwned};
use twokey_policy::Seq;

use super::{digest::sha256, error::StoreError, packed::pack};

/// A type that is stored as one named part of an event's content.
pub trait Part: Serialize + DeserializeOwned {
    const NAME: &str;
}

/// One part, encoded, salted, hashed and packed. Making it is slow for a large call, so do that outside
/// the writer.
#[derive(Clone)]
pub struct Content {
    pub name: &'static str,
    pub digest: String,
    pub salt: [u8; 16],
    pub body: Arc<String>,
    pub packed: Arc<Vec<u8>>,
}

impl Content {
    pub fn new<P: Part>(part: &P) -> Result<Self, StoreError> {
        let salt: [u8; 16] = rand::random();
        let body = Arc::new(to_document(part)?);
        let digest = sha256(&[&salt, body.as_bytes()]);
        Ok(Self { name: P::NAME, digest, salt, packed: pack(&body).into(), body })
    }

    pub fn name(&self) -> &'static str {
        self.name
    }

    pub fn bytes(&self) -> usize {
        self.body.len()
    }
}

/// The stored content of one request, oldest first.
#[derive(Clone, Default)]
pub struct Contents(pub Vec<ContentRow>);

/// One part of one event's content.
#[derive(Clone)]
pub struct ContentRow {
    pub event: Seq,
    pub part: String,
    pub body: String,
}

impl Contents {
    pub fn of<'a>(event: Seq, parts: impl Iterator<Item = &'a Content>) -> Self {
        let rows = parts.map(|content| ContentRow {
            event,
            part: content.name.to_owned(),
            body: content.body.to_string(),
        });
        Self(rows.collect())
    }

    pub fn append(&mut self, later: Self) {
        self.0.extend(later.0);
    }

    pub fn at<P: Part>(&self, event: Seq) -> Result<Option<P>, StoreError> {
        let found = self.0.iter().find(|row| row.event == event && row.part == P::NAME);
        found.map(|row| from_document(&row.body)).transpose()
    }

    pub fn latest<P: Part>(&self) -> Result<Option<P>, StoreError> {
        let found = self.0.iter().rfind(|row| row.part == P::NAME);
        found.map(|row| from_document(&row.body)).transpose()
    }

    /// With the events that hold them.
    pub fn all<P: Part>(&self) -> Result<Vec<(Seq, P)>, StoreError> {
        let found = self.0.iter().filter(|row| row.part == P::NAME);
        found.map(|row| Ok((row.event, from_document(&row.body)?))).collect()
    }

    pub fn required<P: Part>(&self) -> Result<P, StoreError> {
        self.latest()?.ok_or(StoreError::Corrupt(P::NAME))
    }

    pub fn bytes(&self) -> usize {
        self.0.iter().map(|row| row.body.len()).sum()
    }
}

/// JSON escapes NUL, which PostgreSQL's text would refuse.
pub fn to_document<T: Serialize>(value: &T) -> Result<String, StoreError> {
    serde_json::to_string(value).map_err(|_| StoreError::Corrupt(std::any::type_name::<T>()))
}

pub fn from_document<T: DeserializeOwned>(document: &str) -> Result<T, StoreError> {
    serde_json::from_str(document).map_err(|_| StoreError::Corrupt(std::any::type_name::<T>()))
}
