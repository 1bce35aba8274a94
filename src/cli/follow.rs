//! `twokey audit follow`: the log as a stream of JSON Lines, for another system to take in.

use std::{
    fs,
    io::{ErrorKind, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use clap::Args;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use twokey_client::{Client, config_folder, is_transient, printable, replace_file};
use twokey_core::{List, json::canonical};

const PAUSE: Duration = Duration::from_secs(1);
const PAGE: u32 = 500;

#[derive(Args)]
pub struct FollowOptions {
    /// The file that keeps how far it has got [default: one for this server, in your configuration folder]
    #[arg(long, value_name = "FILE")]
    state: Option<PathBuf>,
    /// Start after this event, and not where it stopped
    #[arg(long, value_name = "SEQ")]
    after: Option<u64>,
    /// Stop at the end of the log
    #[arg(long)]
    once: bool,
}

/// The last event that was printed.
#[derive(Default, Serialize, Deserialize)]
struct Position {
    seq: u64,
    /// A restored log uses the same numbers for other events.
    digest: Option<String>,
}

impl Position {
    fn of(entry: &Value) -> Result<Self> {
        let seq = entry.get("seq").and_then(Value::as_u64).context("an event has no number")?;
        let digest = entry.get("event").map(|event| hex::encode(Sha256::digest(canonical(event))));
        Ok(Self { seq, digest })
    }

    fn read(path: &Path) -> Result<Self> {
        match fs::read_to_string(path) {
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Self::default()),
            text => Ok(serde_json::from_str(&text?)?),
        }
    }
}

pub async fn follow(client: &Client, options: FollowOptions) -> Result<()> {
    let path = match options.state {
        Some(path) => std::path::absolute(path)?,
        None => config_folder()?
            .join(format!("audit-{:.16}.json", hex::encode(Sha256::digest(&client.origin)))),
    };
    let mut position = match options.after {
        Some(seq) => Position { seq, digest: None },
        None => Position::read(&path).with_context(|| {
            format!("cannot read {}. To start anew, give --after", path.display())
        })?,
    };
    // A server that is away is tried again below.
    if let Ok(archived) = last_archived(client).await
        && archived > position.seq
    {
        let first = position.seq + 1;
        ensure!(
            position.digest.is_none(),
            "events {first} to {archived} were archived before they were printed. Read them in the archive, and go on with --after {archived}"
        );
        eprintln!(
            "twokey: of events {first} to {archived}, most of those about requests are only in the archive."
        );
    }

    // Set between the pages of one pass, which may hold nothing that this person sees.
    let mut cursor = None;
    let mut is_away = false;
    loop {
        let starts_with_last = cursor.is_none() && position.digest.is_some();
        let after = position.seq.saturating_sub(starts_with_last.into());
        let page: List<Value> = match client
            .call("audit/list", json!({"after": after, "cursor": cursor, "limit": PAGE}))
            .await
        {
            Ok(page) => page,
            Err(failure) if is_transient(&failure) && !options.once => {
                if !std::mem::replace(&mut is_away, true) {
                    eprintln!(
                        "twokey: {}. Trying again.",
                        printable(&format!("{failure:#}")).trim_end_matches('.')
                    );
                }
                cursor = None;
                tokio::time::sleep(PAUSE).await;
                continue;
            }
            Err(failure) => return Err(failure),
        };
        is_away = false;
        let mut entries = page.items.as_slice();
        if starts_with_last {
            entries = after_last(client, &position, entries).await?;
        }
        if let Some(last) = entries.last() {
            print(entries).context("cannot print the events")?;
            position = Position::of(last)?;
            replace_file(&path, &serde_json::to_string(&position)?)
                .with_context(|| format!("cannot write {}", path.display()))?;
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            if options.once {
                return Ok(());
            }
            tokio::time::sleep(PAUSE).await;
        }
    }
}

/// The entries that follow the one that was last printed, with which the page must start.
async fn after_last<'a>(
    client: &Client,
    last: &Position,
    page: &'a [Value],
) -> Result<&'a [Value]> {
    let seq = last.seq;
    let mut is_missing = true;
    if let Some((first, rest)) = page.split_first() {
        let first = Position::of(first)?;
        if first.digest == last.digest {
            return Ok(rest);
        }
        is_missing = first.seq > seq;
    }
    ensure!(
        is_missing && last_archived(client).await? == seq,
        "event {seq} is not the one that was last printed, so this is another log or a restored one. Give --after with the event to go on from"
    );
    Ok(page)
}

/// The number of the last event in the archive, or 0.
async fn last_archived(client: &Client) -> Result<u64> {
    let filter = json!({"kind": "database.archived", "limit": 1});
    let page: List<Value> = client.call("audit/list", filter).await?;
    let last = page.items.first().and_then(|entry| entry.pointer("/event/data/last")?.as_u64());
    Ok(last.unwrap_or(0))
}

/// In ASCII, so that no agent's text can act on a terminal or break a line.
fn print(entries: &[Value]) -> std::io::Result<()> {
    let mut lines = String::new();
    for entry in entries {
        for unit in entry.to_string().encode_utf16() {
            match u8::try_from(unit) {
                Ok(byte @ b' '..=b'~') => lines.push(byte.into()),
                _ => lines.push_str(&format!("\\u{unit:04x}")),
            }
        }
        lines.push('\n');
    }
    let mut stdout = std::io::stdout().lock();
    stdout.write_all(lines.as_bytes())?;
    stdout.flush()
}
