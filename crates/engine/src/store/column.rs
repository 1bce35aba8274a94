//! Conversions between values and the few column types that both databases treat alike.

use serde::de::DeserializeOwned;
use twokey_core::Time;

use crate::model::{content::from_document, error::StoreError};

pub fn from_documents<T: DeserializeOwned>(documents: Vec<String>) -> Result<Vec<T>, StoreError> {
    documents.iter().map(|document| from_document(document)).collect()
}

pub fn from_word<T: std::str::FromStr>(word: &str) -> Result<T, StoreError> {
    word.parse().map_err(|_| StoreError::Corrupt(std::any::type_name::<T>()))
}

pub fn to_millis(time: Time) -> i64 {
    time.timestamp_millis()
}

pub fn from_millis(millis: i64) -> Result<Time, StoreError> {
    Time::from_timestamp_millis(millis).ok_or(StoreError::Corrupt("time"))
}

pub fn to_count(count: impl TryInto<i64>) -> i64 {
    count.try_into().unwrap_or(i64::MAX)
}

/// `$1, $2, …`, for a list of `count` bound values.
pub fn placeholders(count: usize) -> String {
    (1..=count).map(|number| format!("${number}")).collect::<Vec<_>>().join(", ")
}

/// Repeats the last value up to a power of two, so that few statements serve all lengths.
pub fn padded<T: Clone>(mut values: Vec<T>) -> Vec<T> {
    if let Some(last) = values.last().cloned() {
        values.resize(values.len().next_power_of_two(), last);
    }
    values
}

/// `($1, $2), ($3, $4), …`
pub fn row_placeholders(rows: usize, width: usize) -> String {
    let row = |row: usize| {
        let numbers = (1..=width).map(|column| format!("${}", row * width + column));
        format!("({})", Vec::from_iter(numbers).join(", "))
    };
    Vec::from_iter((0..rows).map(row)).join(", ")
}
