//! What can be checked of an export's line by itself, and so on any core.

use std::{
    io::{BufRead, Read},
    num::NonZero,
    thread,
};

use tlog_tiles::{Hash, record_hash};

use super::{MOST_BYTES, Outline};
use crate::audit::log::export::EventLine;

const CHUNK_BYTES: usize = 4 << 20;
const CHUNK_LINES: usize = 10_000;
const MOST_THREADS: usize = 8;

pub struct Inspected {
    pub seq: u64,
    pub leaf: Hash,
    pub matches_its_leaf: bool,
    pub altered_part: Option<String>,
    pub kind: String,
    pub parts: usize,
    pub absent_parts: usize,
}

pub struct Chunk {
    pub lines: Vec<String>,
    /// What kept the line after them from being read.
    pub failure: Option<std::io::Error>,
}

pub fn read_chunk(file: &mut impl BufRead) -> Chunk {
    let mut lines = Vec::new();
    let mut bytes = 0;
    while bytes < CHUNK_BYTES && lines.len() < CHUNK_LINES {
        let mut line = String::new();
        match file.take(MOST_BYTES).read_line(&mut line) {
            Ok(0) => break,
            Ok(length) => bytes += length,
            Err(cause) => return Chunk { lines, failure: Some(cause) },
        }
        lines.push(line);
    }
    Chunk { lines, failure: None }
}

/// One result for each line, read as an event.
pub fn inspect_all(lines: &[String]) -> Vec<serde_json::Result<Inspected>> {
    let threads = thread::available_parallelism().map_or(1, NonZero::get).min(MOST_THREADS);
    let inspect_share = |share: &[String]| Vec::from_iter(share.iter().map(|line| inspect(line)));
    let mut shares = lines.chunks(lines.len().div_ceil(threads).max(1));
    let own = shares.next().unwrap_or_default();
    thread::scope(|scope| {
        let others: Vec<_> =
            shares.map(|share| scope.spawn(move || inspect_share(share))).collect();
        let mut found = inspect_share(own);
        for other in others {
            match other.join() {
                Ok(inspected) => found.extend(inspected),
                Err(panic) => std::panic::resume_unwind(panic),
            }
        }
        found
    })
}

fn inspect(line: &str) -> serde_json::Result<Inspected> {
    let line: EventLine = serde_json::from_str(line)?;
    let event: Outline = serde_json::from_str(line.event.get())?;
    let leaf = record_hash(line.event.get().as_bytes());
    Ok(Inspected {
        seq: event.seq.cast_unsigned(),
        leaf,
        matches_its_leaf: leaf.to_string() == line.leaf,
        altered_part: event.altered(&line.content).map(str::to_owned),
        kind: event.kind.to_owned(),
        parts: line.content.len(),
        absent_parts: event.content.len().saturating_sub(line.content.len()),
    })
}
