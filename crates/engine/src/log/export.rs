//! The whole log as JSON Lines: a header with the last checkpoint, then each event, with a
//! checkpoint after every so many to narrow down where a record breaks.

use std::{borrow::Cow, collections::BTreeMap};

use futures_util::{Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use twokey_core::{Empty, SaltedPart};
use twokey_policy::Seq;

use super::tree::root_at;
use crate::{Caller, Engine, Error, StoreError};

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

impl Engine {
    pub async fn export_log(
        &self,
        caller: Caller,
        with_content: bool,
    ) -> Result<impl Stream<Item = Result<Vec<u8>, Error>> + use<>, Error> {
        caller.person(&*self.governance().await?)?;
        let last = self.checkpoint(caller.clone(), Empty {}).await?;
        let header = line(&Header {
            twokey_log: FORMAT,
            verifier_key: last.verifier_key,
            checkpoint: last.checkpoint,
        });
        let (engine, size) = (self.clone(), last.size.cast_signed());
        let pieces = stream::try_unfold(0, move |done| {
            let (engine, caller) = (engine.clone(), caller.clone());
            async move {
                if done >= size {
                    return Ok(None);
                }
                caller.person(&*engine.governance().await?)?;
                Ok(Some(engine.piece_after(done, size, with_content).await?))
            }
        });
        Ok(stream::iter([header.map_err(Error::from)]).chain(pieces))
    }

    /// Returns the lines, and the number of the last event that they stand for.
    async fn piece_after(
        &self,
        done: Seq,
        size: Seq,
        with_content: bool,
    ) -> Result<(Vec<u8>, Seq), StoreError> {
        let step = EVENTS_PER_CHECKPOINT.cast_signed();
        let (mut reader, mut last) =
            (self.0.store.reader().await?, ((done / step + 1) * step).min(size));
        let mut contents = BTreeMap::new();
        if with_content {
            last = reader.last_within(done, last, PIECE_BYTES).await?;
            contents = reader.salted_between(done, last).await?;
        }
        let mut lines = Vec::new();
        for (seq, hashes, body) in reader.leaves_between(done, last).await? {
            let (leaf, content) =
                (hashes.leaf().to_string().into(), contents.remove(&seq).unwrap_or_default());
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
                Err(StoreError::Corrupt(_)) => return Ok((lines, last)),
                root => root?,
            };
            let checkpoint =
                self.settings().signing_key.checkpoint(last.cast_unsigned(), root)?.checkpoint;
            lines.extend(line(&CheckpointLine { checkpoint })?);
        }
        Ok((lines, last))
    }
}

fn line(value: &impl Serialize) -> Result<Vec<u8>, StoreError> {
    let mut line = serde_json::to_vec(value).map_err(|_| StoreError::Corrupt("event"))?;
    line.push(b'\n');
    Ok(line)
}
