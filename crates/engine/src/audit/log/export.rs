//! The log, or a part of it, as JSON Lines: a header with the last checkpoint, then each event, with a
//! checkpoint after every so many to narrow down where a record breaks, and last a statement
//! of how much it holds, so that it cannot be cut short at one of those.

use std::{borrow::Cow, collections::BTreeMap};

use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use twokey_core::SaltedPart;
use twokey_policy::Seq;

use super::tree::root_at;
use super::{Download, Taking};
use crate::{
    Caller, Engine, Error, StoreError,
    model::{error::conflict, tree::from_bytes},
    store::Leaf,
};

/// Of a file that starts with the log's first event.
pub const FORMAT: u32 = 1;
/// Of one that starts later.
pub const LATER_FORMAT: u32 = 2;
pub const EVENTS_PER_CHECKPOINT: u64 = 256;
/// A piece of the stream ends early once its content comes to this.
const PIECE_BYTES: i64 = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub twokey_log: u32,
    pub verifier_key: String,
    pub checkpoint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub after: Option<Start>,
}

/// The tree before the file's first event.
#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Start {
    pub size: u64,
    /// The roots of its whole subtrees, largest first, in base64.
    pub peaks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct EventLine<'a> {
    #[serde(borrow)]
    pub event: &'a RawValue,
    /// The hash that was stored when the event was written, in base64.
    #[serde(borrow)]
    pub leaf: Cow<'a, str>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub content: BTreeMap<String, SaltedPart>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CheckpointLine {
    pub checkpoint: String,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Trailer {
    pub statement: String,
}

/// Its first line is no log's origin, so it can never pass for a checkpoint.
pub fn statement(after: u64, events: u64, parts: usize) -> String {
    let start = if after > 0 { format!("After event {after}\n") } else { String::new() };
    format!("Twokey export\nLog size {events}\nContent parts {parts}\n{start}")
}

#[derive(Clone, Copy)]
struct Progress {
    done: Seq,
    parts: usize,
}

impl Engine {
    /// All that is not in the archive.
    pub async fn export_log(
        &self,
        caller: Caller,
        with_content: bool,
    ) -> Result<impl Stream<Item = Result<Vec<u8>, Error>> + use<>, Error> {
        let download = if with_content { Download::WholeLog } else { Download::LogWithoutContent };
        self.log_download(&caller, download).await?;
        let mut reader = self.0.store.reader().await?;
        let after = reader.archived().await?;
        let last = reader.head().await?.seq;
        drop(reader);

        let engine = self.clone();
        let pieces = self.log_between(after, last, with_content).await?.and_then(move |piece| {
            let engine = engine.clone();
            let caller = caller.clone();
            async move {
                download.authorize(caller.person(&*engine.governance().await?)?)?;
                if piece.starts_with(b"{\"statement\"") {
                    engine.note_taken(&caller, last.cast_unsigned(), Taking::Export).await?;
                }
                Ok(piece)
            }
        });
        Ok(pieces)
    }

    /// The lines of a file with the events above `after` and up to `last`. Its statement is a piece of its own.
    pub(in crate::audit) async fn log_between(
        &self,
        after: Seq,
        last: Seq,
        with_content: bool,
    ) -> Result<impl Stream<Item = Result<Vec<u8>, Error>> + use<>, Error> {
        let mut reader = self.0.store.reader().await?;
        let peaks = from_bytes(&reader.peaks_at(after).await?.bytes());
        let root = reader.peaks_at(last).await?.root();
        let signed = self.settings().signing_key.checkpoint(last.cast_unsigned(), root)?;
        let start = Start {
            size: after.cast_unsigned(),
            peaks: peaks.iter().map(ToString::to_string).collect(),
        };
        let header = line(&Header {
            twokey_log: if after == 0 { FORMAT } else { LATER_FORMAT },
            verifier_key: signed.verifier_key,
            checkpoint: signed.checkpoint,
            after: (after > 0).then_some(start),
        })?;

        let engine = self.clone();
        let pieces =
            stream::try_unfold(Some(Progress { done: after, parts: 0 }), move |progress| {
                let engine = engine.clone();
                async move {
                    let Some(progress) = progress else { return Ok(None) };
                    if progress.done < last {
                        let (lines, progress) =
                            engine.piece_after(progress, last, with_content).await?;
                        return Ok(Some((lines, Some(progress))));
                    }
                    let statement =
                        statement(after.cast_unsigned(), last.cast_unsigned(), progress.parts);
                    let statement = engine.settings().signing_key.note(statement.as_bytes())?;
                    Ok(Some((line(&Trailer { statement })?, None)))
                }
            });
        Ok(stream::iter([Ok(header)]).chain(pieces))
    }

    async fn piece_after(
        &self,
        Progress { done, parts }: Progress,
        size: Seq,
        with_content: bool,
    ) -> Result<(Vec<u8>, Progress), Error> {
        let step = EVENTS_PER_CHECKPOINT.cast_signed();
        let mut reader = self.0.store.reader().await?;
        let mut last = ((done / step + 1) * step).min(size);
        let mut contents = BTreeMap::new();
        if with_content {
            last = reader.last_within(done, last, PIECE_BYTES).await?;
            contents = reader.salted_between(done, last).await?;
        }
        let progress = Progress {
            done: last,
            parts: parts + contents.values().map(BTreeMap::len).sum::<usize>(),
        };
        let mut lines = Vec::new();
        let leaves = reader.leaves_between(done, last).await?;
        if leaves.len() != (done..last).count() && reader.archived().await? > done {
            return Err(conflict("A part of the log has just been archived. Start again.").into());
        }
        for Leaf { seq, hashes, body } in leaves {
            let leaf = hashes.leaf().to_string().into();
            let content = contents.remove(&seq).unwrap_or_default();
            // What is damaged is exported too, so that verifying can point at it.
            let event = RawValue::from_string(body.replace('\n', " "))
                .or_else(|_| serde_json::value::to_raw_value(&body));
            lines.extend(line(&EventLine {
                event: &event.map_err(|_| StoreError::Corrupt("event"))?,
                leaf,
                content,
            })?);
        }
        if last % step == 0 {
            let root = match root_at(&mut reader, last.cast_unsigned()).await {
                Err(StoreError::Corrupt(_)) => return Ok((lines, progress)),
                root => root?,
            };
            let checkpoint =
                self.settings().signing_key.checkpoint(last.cast_unsigned(), root)?.checkpoint;
            lines.extend(line(&CheckpointLine { checkpoint })?);
        }
        Ok((lines, progress))
    }
}

fn line(value: &impl Serialize) -> Result<Vec<u8>, StoreError> {
    let mut line = serde_json::to_vec(value).map_err(|_| StoreError::Corrupt("event"))?;
    line.push(b'\n');
    Ok(line)
}
