//! `twokey audit`: taking the log and its checkpoints off the server, and verifying them.

use std::{
    fs::{self, File},
    io::{BufReader, Write},
    path::Path,
};

use anyhow::{Context, Result, anyhow};
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;
use twokey_client::{Client, printable};
use twokey_core::{Checkpoint, Empty};
use twokey_engine::VerifierKeys;

/// The file appears only once it is whole.
pub async fn export(client: &Client, out: &Path, with_content: bool) -> Result<()> {
    let cannot_write = || format!("cannot write {}", out.display());
    let path = std::path::absolute(out)?;
    let mut file =
        NamedTempFile::new_in(path.parent().unwrap_or(&path)).with_context(cannot_write)?;
    let mut answer = client.get(&format!("/downloads/log.jsonl?content={with_content}")).await?;
    let progress =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("Exporting {bytes}")?);
    while let Some(chunk) = answer.chunk().await.context("the export broke off")? {
        file.write_all(&chunk).with_context(cannot_write)?;
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();
    file.as_file().sync_all().with_context(cannot_write)?;
    file.persist(out).with_context(cannot_write)?;
    println!("Exported the log to {}.", out.display());
    Ok(())
}

pub async fn checkpoint(client: &Client) -> Result<()> {
    let taken: Checkpoint = client.call("audit/checkpoint", Empty {}).await?;
    eprintln!("Verifier key: {}", printable(&taken.verifier_key));
    for line in taken.checkpoint.lines() {
        writeln!(std::io::stdout(), "{}", printable(line))?;
    }
    Ok(())
}

pub fn verify(path: &Path, keys: &[String], saved: Option<&Path>) -> Result<()> {
    let keys = VerifierKeys::new(keys).map_err(|flaw| anyhow!("--key: {flaw}"))?;
    let saved = match saved {
        Some(saved) => Some(
            fs::read_to_string(saved)
                .with_context(|| format!("cannot read {}", saved.display()))?,
        ),
        None => None,
    };
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    let style = ProgressStyle::with_template("Verifying {wide_bar} {bytes} of {total_bytes}")?;
    let progress = ProgressBar::new(file.metadata()?.len()).with_style(style);
    let found = twokey_engine::verify(
        BufReader::with_capacity(1 << 18, progress.wrap_read(file)),
        &keys,
        saved.as_deref(),
    );
    progress.finish_and_clear();
    let report = found.map_err(|breach| {
        anyhow!("{} does not verify: {}", path.display(), printable(&breach.to_string()))
    })?;
    for line in &report {
        writeln!(std::io::stdout(), "{}", printable(line))?;
    }
    Ok(())
}
