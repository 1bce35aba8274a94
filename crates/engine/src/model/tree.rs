//! The hashes that are stored of the log's Merkle tree.

use tlog_tiles::{EMPTY_HASH, Hash, node_hash, record_hash, split_stored_hash_index};

use super::error::StoreError;

/// The roots of the tree's whole subtrees, largest first: all that is needed to extend it.
#[derive(Clone, Default)]
pub struct Peaks {
    size: u64,
    peaks: Vec<Hash>,
}

/// A leaf's hash, then that of each subtree that it completes.
pub struct StoredHashes(pub(crate) Vec<Hash>);

pub fn to_bytes(hashes: &[Hash]) -> Vec<u8> {
    hashes.iter().flat_map(|hash| hash.0).collect()
}

pub fn from_bytes(bytes: &[u8]) -> Vec<Hash> {
    bytes.as_chunks().0.iter().copied().map(Hash).collect()
}

impl Peaks {
    pub fn read(size: u64, bytes: &[u8]) -> Result<Self, StoreError> {
        let peaks = from_bytes(bytes);
        if peaks.len() != size.count_ones() as usize {
            return Err(StoreError::Corrupt("tree"));
        }
        Ok(Self { size, peaks })
    }

    pub fn bytes(&self) -> Vec<u8> {
        to_bytes(&self.peaks)
    }

    /// For each peak of a tree of this size: the event that completed it, and its place among that event's hashes.
    pub fn places(size: u64) -> Vec<(i64, usize)> {
        let levels = (0..u64::BITS as usize).rev().filter(|level| size >> level & 1 == 1);
        levels.map(|level| ((size >> level << level).cast_signed(), level)).collect()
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
pub fn locate(index: u64) -> (i64, usize) {
    let (level, number) = split_stored_hash_index(index);
    (((number + 1) << level).cast_signed(), level.into())
}
