//! The log as an RFC 9162 Merkle tree. The event numbered `n` is leaf `n - 1`.

use std::{cell::RefCell, collections::HashMap};

use tlog_tiles::{Hash, HashReader};

use crate::{
    StoreError,
    model::tree::{StoredHashes, locate},
    store::Reader,
};

/// The library reads hashes synchronously, so a computation runs twice: first to learn which hashes
/// it needs, then with those fetched.
struct Source {
    /// The events whose hashes the first run asked for.
    wanted: RefCell<Vec<i64>>,
    fetched: Option<HashMap<i64, StoredHashes>>,
}

impl HashReader for Source {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let mut hashes = Vec::new();
        for index in indexes {
            let (seq, level) = locate(*index);
            match &self.fetched {
                Some(fetched) => {
                    let hash = fetched.get(&seq).and_then(|stored| stored.0.get(level));
                    hashes.push(*hash.ok_or(tlog_tiles::Error::IndexesNotInTree)?);
                }
                None => {
                    self.wanted.borrow_mut().push(seq);
                    hashes.push(Hash::default());
                }
            }
        }
        Ok(hashes)
    }
}

async fn compute<T>(
    reader: &mut Reader,
    run: impl Fn(&Source) -> Result<T, tlog_tiles::Error>,
) -> Result<T, StoreError> {
    let asking = Source { wanted: RefCell::default(), fetched: None };
    let _ = run(&asking);
    let fetched = reader.stored_hashes(&asking.wanted.into_inner()).await?;
    run(&Source { wanted: RefCell::default(), fetched: Some(fetched) })
        .map_err(|_| StoreError::Corrupt("tree"))
}

pub async fn root_at(reader: &mut Reader, size: u64) -> Result<Hash, StoreError> {
    compute(reader, |source| tlog_tiles::tree_hash(size, source)).await
}

pub async fn prove_inclusion(
    reader: &mut Reader,
    size: u64,
    leaf: u64,
) -> Result<Vec<Hash>, StoreError> {
    compute(reader, |source| tlog_tiles::prove_record(size, leaf, source)).await
}

pub async fn prove_growth(
    reader: &mut Reader,
    size: u64,
    earlier: u64,
) -> Result<Vec<Hash>, StoreError> {
    compute(reader, |source| tlog_tiles::prove_tree(size, earlier, source)).await
}
