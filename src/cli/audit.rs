//! `twokey audit`: taking the log and its checkpoints off the server, and verifying them.

use std::{
    fs::{self, File},
    io::{self, BufRead, BufReader, Write},
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, anyhow, ensure};
use flate2::read::MultiGzDecoder;
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::NamedTempFile;
use twokey_client::{Client, printable};
use twokey_core::{Checkpoint, Empty};
use twokey_engine::{Extent, VerifierKeys, verify_together};

/// The file appears only once it is whole.
pub async fn export(client: &Client, out: &Path, with_content: bool) -> Result<()> {
    let cannot_write = || format!("cannot write {}", out.display());
    let path = std::path::absolute(out)?;
    let mut file =
        NamedTempFile::new_in(path.parent().unwrap_or(&path)).with_context(cannot_write)?;
    let mut answer = client.get(&format!("/downloads/log.jsonl?content={with_content}")).await?;
    let progress =
        ProgressBar::no_length().with_style(ProgressStyle::with_template("Exporting {bytes}")?);
    let mut starts_later = false;
    while let Some(chunk) = answer.chunk().await.context("the export broke off")? {
        starts_later |= progress.position() == 0 && chunk.starts_with(b"{\"twokey_log\":2");
        file.write_all(&chunk).with_context(cannot_write)?;
        progress.inc(chunk.len() as u64);
    }
    progress.finish_and_clear();
    file.as_file().sync_all().with_context(cannot_write)?;
    file.persist(out).with_context(cannot_write)?;
    println!("Exported the log to {}.", out.display());
    if starts_later {
        println!(
            "It starts where the archive ends, so verify it together with the archive's folder."
        );
    }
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

/// A folder stands for the archive's files in it.
fn files_named(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for path in paths {
        if !path.is_dir() {
            files.push(path.clone());
            continue;
        }
        let before = files.len();
        for entry in
            fs::read_dir(path).with_context(|| format!("cannot read {}", path.display()))?
        {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.starts_with("twokey-") && name.trim_end_matches(".gz").ends_with(".jsonl") {
                files.push(entry.path());
            }
        }
        ensure!(files.len() > before, "{} holds no file named twokey-*.jsonl.gz", path.display());
    }
    Ok(files)
}

fn open(path: &Path, progress: &ProgressBar) -> io::Result<Box<dyn BufRead>> {
    const GZIP: &[u8] = &[0x1f, 0x8b];
    let mut file = BufReader::with_capacity(1 << 18, progress.wrap_read(File::open(path)?));
    if file.fill_buf()?.starts_with(GZIP) {
        return Ok(Box::new(BufReader::with_capacity(1 << 18, MultiGzDecoder::new(file))));
    }
    Ok(Box::new(file))
}

/// A path, as messages name it.
struct Named<'a>(&'a Path);

impl std::fmt::Display for Named<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.display().fmt(f)
    }
}

pub fn verify(
    paths: &[PathBuf],
    keys: &[String],
    saved: Option<&Path>,
    extent: Extent,
) -> Result<()> {
    let keys = VerifierKeys::new(keys).map_err(|flaw| anyhow!("--key: {flaw}"))?;
    let saved = match saved {
        Some(saved) => Some(
            fs::read_to_string(saved)
                .with_context(|| format!("cannot read {}", saved.display()))?,
        ),
        None => None,
    };
    let files = files_named(paths)?;
    let mut bytes = 0;
    for path in &files {
        bytes +=
            fs::metadata(path).with_context(|| format!("cannot read {}", path.display()))?.len();
    }
    let style = ProgressStyle::with_template("Verifying {wide_bar} {bytes} of {total_bytes}")?;
    let progress = ProgressBar::new(bytes).with_style(style);
    let (subject, found) = match files.as_slice() {
        [path] => {
            let file =
                open(path, &progress).with_context(|| format!("cannot read {}", path.display()))?;
            (
                path.display().to_string(),
                twokey_engine::verify(file, &keys, saved.as_deref(), extent),
            )
        }
        several => {
            let names = Vec::from_iter(several.iter().map(|path| Named(path)));
            let open = |Named(path): &Named| open(path, &progress);
            ("the log".to_owned(), verify_together(&names, open, &keys, saved.as_deref(), extent))
        }
    };
    progress.finish_and_clear();
    let report = found.map_err(|breach| {
        anyhow!("{subject} does not verify: {}", printable(&breach.to_string()))
    })?;
    for line in &report {
        writeln!(std::io::stdout(), "{}", printable(line))?;
    }
    Ok(())
}
