//! The log as an RFC 9162 Merkle tree. The event numbered `n` is leaf `n - 1`.

use std::{cell::RefCell, collections::HashMap};

use tlog_tiles::{EMPTY_HASH, Hash, HashReader, node_hash, record_hash, split_stored_hash_index};

use crate::{StoreError, store::Reader};

/// The roots of the tree's whole subtrees, largest first: all that is needed to extend it.
#[derive(Clone, Default)]
pub struct Peaks {
    size: u64,
    peaks: Vec<Hash>,
}

/// A leaf's hash, then that of each subtree that it completes.
pub struct StoredHashes(Vec<Hash>);

fn to_bytes(hashes: &[Hash]) -> Vec<u8> {
    hashes.iter().flat_map(|hash| hash.0).collect()
}

fn from_bytes(bytes: &[u8]) -> Vec<Hash> {
    bytes.as_chunks().0.iter().copied().map(Hash).collect()
}

impl Peaks {
    pub fn read(size: u64, bytes: &[u8]) -> Result<Self, StoreError> {
        let peaks = from_bytes(bytes);
        (peaks.len() == size.count_ones() as usize)
            .then_some(Self { size, peaks })
            .ok_or(StoreError::Corrupt("tree"))
    }

    pub fn bytes(&self) -> Vec<u8> {
        to_bytes(&self.peaks)
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    pub fn root(&self) -> Hash {
        self.peaks
            .iter()
            .copied()
            .rev()
            .reduce(|right, left| node_hash(left, right))
            .unwrap_or(EMPTY_HASH)
    }

    pub fn push(&mut self, event: &str) -> StoredHashes {
        self.push_leaf(record_hash(event.as_bytes()))
    }

    pub fn push_leaf(&mut self, leaf: Hash) -> StoredHashes {
        let mut top = leaf;
        let mut made = vec![top];
        let kept = self.peaks.len() - self.size.trailing_ones() as usize;
        for left in self.peaks.drain(kept..).rev() {
            top = node_hash(left, top);
            made.push(top);
        }
        self.peaks.push(top);
        self.size += 1;
        StoredHashes(made)
    }
}

impl StoredHashes {
    pub fn read(bytes: &[u8]) -> Self {
        Self(from_bytes(bytes))
    }

    pub fn bytes(&self) -> Vec<u8> {
        to_bytes(&self.0)
    }

    pub fn leaf(&self) -> Hash {
        self.0.first().copied().unwrap_or_default()
    }
}

/// The event that completed a stored hash's subtree, and the hash's place among that event's.
fn locate(index: u64) -> (i64, usize) {
    let (level, number) = split_stored_hash_index(index);
    (((number + 1) << level).cast_signed(), level.into())
}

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
