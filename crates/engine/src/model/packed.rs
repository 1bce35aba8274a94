//! Stored JSON, compressed. Most of a row is the same in every row, so a dictionary holds that once.

use std::{cell::RefCell, sync::LazyLock};

use serde::de::DeserializeOwned;
use zstd::{
    dict::{DecoderDictionary, EncoderDictionary},
    zstd_safe::{CCtx, DCtx, MAGICNUMBER, compress_bound, get_frame_content_size},
};

use super::error::StoreError;

/// Sample rows without their ids, after the tables that `ZDICT_finalizeDictionary` made for such rows.
/// Stored rows cannot be read without exactly these bytes, so they never change.
const DICTIONARY: &[u8] = include_bytes!("dictionary.zdict");
const LEVEL: i32 = 3;
/// Where packing saves less, the text stays as it is.
const LEAST_SAVING: usize = 32;
/// A size beyond this is damage, and no memory is taken for it.
const MOST_BYTES: u64 = 1 << 32;

static ENCODING: LazyLock<EncoderDictionary<'static>> =
    LazyLock::new(|| EncoderDictionary::copy(DICTIONARY, LEVEL));
static DECODING: LazyLock<DecoderDictionary<'static>> =
    LazyLock::new(|| DecoderDictionary::copy(DICTIONARY));

thread_local! {
    static ENCODER: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static DECODER: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
}

/// A Zstandard frame, or else the JSON itself, which never starts as a frame does.
pub fn pack(json: &str) -> Vec<u8> {
    if json.len() <= 2 * LEAST_SAVING {
        return json.into();
    }
    let mut packed = Vec::with_capacity(compress_bound(json.len()));
    let written = ENCODER.with_borrow_mut(|encoder| {
        encoder.compress_using_cdict(&mut packed, json.as_bytes(), ENCODING.as_cdict())
    });
    match written {
        Ok(length) if length + LEAST_SAVING <= json.len() => {
            packed.shrink_to_fit();
            packed
        }
        _ => json.into(),
    }
}

pub fn unpack(packed: Vec<u8>) -> Result<String, StoreError> {
    let damaged = || StoreError::Corrupt("row");
    if !packed.starts_with(&MAGICNUMBER.to_le_bytes()) {
        return String::from_utf8(packed).map_err(|_| damaged());
    }
    let size = get_frame_content_size(&packed).ok().flatten().filter(|size| *size <= MOST_BYTES);
    let mut json =
        Vec::with_capacity(size.and_then(|size| size.try_into().ok()).ok_or_else(damaged)?);
    DECODER
        .with_borrow_mut(|decoder| {
            decoder.decompress_using_ddict(&mut json, &packed, DECODING.as_ddict())
        })
        .map_err(|_| damaged())?;
    String::from_utf8(json).map_err(|_| damaged())
}

pub fn from_packed<T: DeserializeOwned>(packed: Vec<u8>) -> Result<T, StoreError> {
    serde_json::from_str(&unpack(packed)?)
        .map_err(|_| StoreError::Corrupt(std::any::type_name::<T>()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::digest::sha256;

    #[test]
    fn any_text_comes_back_as_it_was() {
        let long = format!("{{\"text\":\"{}\"}}", "退款 \\u0000 ".repeat(100_000));
        for json in ["", "1", "{}", "\"(\\u00b5/\"", &"\"a\"".repeat(30), &long] {
            assert_eq!(unpack(pack(json)).unwrap(), json);
        }
        assert!(pack(&long).len() < 1000);
    }

    #[test]
    fn a_row_that_is_cut_short_is_refused() {
        let packed = pack(&"{\"state\":\"executed\"}".repeat(20));
        for length in 2..packed.len() {
            assert!(unpack(packed[..length].to_vec()).is_err(), "{length}");
        }
    }

    #[test]
    fn the_dictionary_is_the_one_that_rows_were_stored_with() {
        assert_eq!(
            sha256(&[DICTIONARY]),
            "3737f3bf7fea3a4560ada8331516215b5092545ce82ca69949dfe97750baac87"
        );
    }
}
