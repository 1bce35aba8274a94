//! The whole log as JSON Lines: a header with the last checkpoint, then each event, with a
//! checkpoint after every so many to narrow down where a record breaks, and last a statement
//! of how much it holds, so that it cannot be cut short at one of those.

use std::{borrow::Cow, collections::BTreeMap};

use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use twokey_core::SaltedPart;
use twokey_policy::Seq;

use super::tree::root_at;
use super::{Download, Taking};
use crate::{Caller, Engine, Error, StoreError, store::Leaf};

pub const FORMAT: u32 = 1;
pub const EVENTS_PER_CHECKPOINT: u64 = 256;
/// A piece of the stream ends early once its content comes to this.
const PIECE_BYTES: i64 = 4 << 20;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Header {
    pub twokey_log: u32,
    pub verifier_key: String,
    pub checkpoint: String,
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
pub fn statement(events: u64, parts: usize) -> String {
    format!("Twokey export\nLog size {events}\nContent parts {parts}\n")
}

#[derive(Clone, Copy, Default)]
struct Progress {
    done: Seq,
    parts: usize,
}

impl Engine {
    pub async fn export_log(
        &self,
        caller: Caller,
        with_content: bool,
    ) -> Result<impl Stream<Item = Result<Vec<u8>, Error>> + use<>, Error> {
        let download = if with_content { Download::WholeLog } else { Download::LogWithoutContent };
        self.log_download(&caller, download).await?;
        let last = self.latest_checkpoint().await?;
        let header = line(&Header {
            twokey_log: FORMAT,
            verifier_key: last.verifier_key,
            checkpoint: last.checkpoint,
        });
        let engine = self.clone();
        let size = last.size.cast_signed();
        let pieces = stream::try_unfold(Some(Progress::default()), move |progress| {
            let engine = engine.clone();
            let caller = caller.clone();
            async move {
                let Some(progress) = progress else { return Ok(None) };
                let governance = engine.governance().await?;
                download.authorize(caller.person(&governance)?)?;
                if progress.done < size {
                    let (lines, progress) =
                        engine.piece_after(progress, size, with_content).await?;
                    return Ok(Some((lines, Some(progress))));
                }
                engine.note_taken(&caller, size.cast_unsigned(), Taking::Export).await?;
                let statement = engine
                    .settings()
                    .signing_key
                    .note(statement(size.cast_unsigned(), progress.parts).as_bytes())?;
                Ok(Some((line(&Trailer { statement })?, None)))
            }
        });
        Ok(stream::iter([header.map_err(Error::from)]).chain(pieces))
    }

    async fn piece_after(
        &self,
        Progress { done, parts }: Progress,
        size: Seq,
        with_content: bool,
    ) -> Result<(Vec<u8>, Progress), StoreError> {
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
        for Leaf { seq, hashes, body } in reader.leaves_between(done, last).await? {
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
