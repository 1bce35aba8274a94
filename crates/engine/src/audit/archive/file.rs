//! One file of the archive: an export of a part of the log, in gzip.

use std::{
    fs::{self, File},
    io::{self, BufReader, Write},
    path::Path,
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use futures_util::TryStreamExt;
use tempfile::NamedTempFile;
use twokey_policy::Seq;

use crate::{
    Engine, Error, Extent, StoreError, VerifierKeys,
    model::{archive::ArchiveFile, blocking::run_blocking},
    verify_together,
};

/// What a killed process leaves behind is named so. It may hold content, so the next round removes it.
const UNFINISHED: &str = ".twokey-unfinished-";
const ABANDONED_AFTER: std::time::Duration = std::time::Duration::from_secs(600);

fn unusable(path: &Path, cause: impl std::fmt::Display) -> Error {
    StoreError::Location(format!("cannot write the archive in {}: {cause}", path.display())).into()
}

pub fn remove(file: &Path) -> Result<(), Error> {
    match fs::remove_file(file) {
        Err(cause) if cause.kind() != io::ErrorKind::NotFound => Err(unusable(file, cause)),
        _ => Ok(()),
    }
}

impl Engine {
    /// Writes the events above `after` and up to `last`. The file gets its name only once it has verified.
    pub(super) async fn write_archive_file(
        &self,
        folder: &Path,
        after: Seq,
        last: Seq,
        with_content: bool,
    ) -> Result<ArchiveFile, Error> {
        let mut reader = self.0.store.reader().await?;
        let root = reader.peaks_at(last).await?.root();
        let last_event = reader.events(&[last]).await?.pop().ok_or(StoreError::Corrupt("event"))?;
        drop(reader);
        // With the root, so that after a restore no file of the history that was lost is replaced.
        let root: String = hex::encode(root.0).chars().take(8).collect();
        let name = format!("twokey-{:012}-{last:012}-{root}.jsonl.gz", after + 1);

        let mut gzip = GzEncoder::new(
            start_in(folder).map_err(|cause| unusable(folder, cause))?,
            Compression::default(),
        );
        let mut pieces = std::pin::pin!(self.log_between(after, last, with_content).await?);
        while let Some(piece) = pieces.try_next().await? {
            let folder = folder.to_owned();
            gzip = run_blocking(move || {
                gzip.write_all(&piece).map_err(|cause| unusable(&folder, cause))?;
                Ok(gzip)
            })
            .await?;
        }

        let key = self.settings().signing_key.verifier_key();
        let folder = folder.to_owned();
        let path = folder.join(&name);
        run_blocking(move || finish(gzip, &path, key).map_err(|cause| unusable(&folder, cause)))
            .await?;
        Ok(ArchiveFile {
            file: name,
            first: after + 1,
            last,
            last_event_at: last_event.event.at,
            has_content: with_content,
        })
    }
}

/// The folder and the file are for their owner's eyes only.
fn start_in(folder: &Path) -> io::Result<NamedTempFile> {
    let mut folders = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut folders, 0o700);
    folders.recursive(true).create(folder)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(UNFINISHED)
            && entry.metadata()?.modified()?.elapsed().is_ok_and(|idle| idle > ABANDONED_AFTER)
        {
            fs::remove_file(entry.path())?;
        }
    }
    NamedTempFile::with_prefix_in(UNFINISHED, folder)
}

fn finish(gzip: GzEncoder<NamedTempFile>, path: &Path, verifier_key: String) -> io::Result<()> {
    let file = gzip.finish()?;
    file.as_file().sync_all()?;
    let keys = VerifierKeys::new(&[verifier_key]).map_err(io::Error::other)?;
    let reopen = |_: &&str| Ok(BufReader::new(MultiGzDecoder::new(file.reopen()?)));
    verify_together(&["the log"], reopen, &keys, None, Extent::Part).map_err(io::Error::other)?;
    file.persist(path)?;
    // The name must last too, and so must that of a folder that is new.
    #[cfg(unix)]
    for folder in std::path::absolute(path)?.ancestors().skip(1).take(2) {
        match File::open(folder) {
            Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {}
            opened => opened?.sync_all()?,
        }
    }
    Ok(())
}
