//! The log as an RFC 9162 Merkle tree. The event numbered `n` is leaf `n - 1`.

use std::{cell::RefCell, collections::HashMap};

use tlog_tiles::{Hash, HashReader};

use crate::{
    StoreError,
    model::tree::{StoredHashes, locate},
    store::Reader,
};

/// The library reads hashes synchronously, so a computation runs twice: first to learn which.
struct Source(RefCell<Vec<i64>>, Option<HashMap<i64, StoredHashes>>);

impl HashReader for Source {
    fn read_hashes(&self, indexes: &[u64]) -> Result<Vec<Hash>, tlog_tiles::Error> {
        let Some(fetched) = &self.1 else {
            self.0.borrow_mut().extend(indexes.iter().map(|index| locate(*index).0));
            return Ok(vec![Hash::default(); indexes.len()]);
        };
        let find = |(seq, level)| fetched.get(&seq)?.0.get::<usize>(level).copied();
        indexes
            .iter()
            .map(|index| find(locate(*index)).ok_or(tlog_tiles::Error::IndexesNotInTree))
            .collect()
    }
}

async fn compute<T>(
    reader: &mut Reader,
    run: impl Fn(&Source) -> Result<T, tlog_tiles::Error>,
) -> Result<T, StoreError> {
    let asking = Source(RefCell::default(), None);
    let _ = run(&asking);
    let fetched = reader.stored_hashes(&asking.0.into_inner()).await?;
    run(&Source(RefCell::default(), Some(fetched))).map_err(|_| StoreError::Corrupt("tree"))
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
