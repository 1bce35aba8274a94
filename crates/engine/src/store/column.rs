//! Conversions between values and the few column types that both databases treat alike.

use std::fmt::Write;

use serde::de::DeserializeOwned;
use twokey_core::Time;

use crate::model::{content::from_document, error::StoreError, packed::from_packed};

pub fn from_packed_rows<T: DeserializeOwned>(rows: Vec<Vec<u8>>) -> Result<Vec<T>, StoreError> {
    rows.into_iter().map(from_packed).collect()
}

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
    let mut list = String::new();
    for number in 1..=count {
        // Writing to a string cannot fail.
        let _ = write!(list, "{}${number}", if number == 1 { "" } else { ", " });
    }
    list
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
    let mut list = String::new();
    for index in 0..rows * width {
        let before = match index {
            0 => "(",
            _ if index % width == 0 => "), (",
            _ => ", ",
        };
        let _ = write!(list, "{before}${}", index + 1);
    }
    list + ")"
}
