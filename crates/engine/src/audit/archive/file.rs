//! One file of the archive: an export of a part of the log, in gzip.
//!
//! A file gets its name only once the log has adopted it. So a kill leaves no content under a name
//! that erasure does not know of, and the next round can tell what to do with what it finds.

use std::{
    fs::{self, File, TryLockError},
    io::{self, BufReader, Write},
    path::{Path, PathBuf},
};

use flate2::{Compression, read::MultiGzDecoder, write::GzEncoder};
use futures_util::TryStreamExt;
use twokey_policy::Seq;

use crate::{
    Engine, Error, Extent, StoreError, VerifierKeys,
    model::{archive::ArchiveFile, blocking::run_blocking},
    verify_together,
};

const UNFINISHED: &str = ".twokey-unfinished-";

fn unusable(folder: &Path, cause: io::Error) -> Error {
    StoreError::Location(format!("cannot write the archive in {}: {cause}", folder.display()))
        .into()
}

/// A file under its hidden name. It is locked for as long as a process works on it.
pub struct Unfinished {
    pub name: String,
    folder: PathBuf,
    file: File,
}

impl Unfinished {
    /// The folder and the file are for their owner's eyes only.
    fn create(folder: &Path, name: String) -> io::Result<Self> {
        let mut folders = fs::DirBuilder::new();
        let mut files = fs::OpenOptions::new();
        #[cfg(unix)]
        {
            use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
            folders.mode(0o700);
            files.mode(0o600);
        }
        folders.recursive(true).create(folder)?;
        let file =
            files.write(true).create_new(true).open(folder.join(format!("{UNFINISHED}{name}")))?;
        file.lock()?;
        Ok(Self { name, folder: folder.to_owned(), file })
    }

    /// Those that no process works on any more.
    pub fn abandoned_in(folder: &Path) -> Result<Vec<Self>, Error> {
        let find = || {
            let mut found = Vec::new();
            let Some(entries) = unless_gone(fs::read_dir(folder))? else { return Ok(found) };
            for entry in entries {
                let path = entry?.path();
                let name =
                    path.file_name().and_then(|name| name.to_str()?.strip_prefix(UNFINISHED));
                let Some(name) = name.map(str::to_owned) else { continue };
                let Some(file) = unless_gone(File::options().write(true).open(&path))? else {
                    continue;
                };
                match file.try_lock() {
                    Ok(()) => found.push(Self { name, folder: folder.to_owned(), file }),
                    Err(TryLockError::WouldBlock) => {}
                    Err(TryLockError::Error(cause)) => return Err(cause),
                }
            }
            Ok(found)
        };
        find().map_err(|cause| unusable(folder, cause))
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{UNFINISHED}{}", self.name))
    }

    /// Gives it its name if the log has adopted it, and otherwise removes it.
    pub fn settle(self, is_adopted: bool) -> Result<(), Error> {
        let settled = if is_adopted {
            fs::rename(self.path(), self.folder.join(&self.name))
        } else {
            fs::remove_file(self.path())
        };
        // Its own process may have settled it between our opening and locking it.
        unless_gone(settled)
            .and_then(|_| sync_names(&self.folder))
            .map_err(|cause| unusable(&self.folder, cause))
    }

    /// Waits for the disk, and reads it back.
    fn verify(&self, verifier_key: String) -> io::Result<()> {
        self.file.sync_all()?;
        sync_names(&self.folder)?;
        let keys = VerifierKeys::new(&[verifier_key]).map_err(io::Error::other)?;
        let open = |_: &&str| Ok(BufReader::new(MultiGzDecoder::new(File::open(self.path())?)));
        verify_together(&["the log"], open, &keys, None, Extent::Part).map_err(io::Error::other)?;
        Ok(())
    }
}

fn unless_gone<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

/// The names in a folder must last too, and so must its own, if it is new.
fn sync_names(folder: &Path) -> io::Result<()> {
    if cfg!(unix) {
        for folder in std::path::absolute(folder)?.ancestors().take(2) {
            match File::open(folder) {
                Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {}
                opened => opened?.sync_all()?,
            }
        }
    }
    Ok(())
}

impl Engine {
    /// Writes the events above `after` and up to `last`, and verifies what it wrote.
    pub(super) async fn write_archive_file(
        &self,
        folder: &Path,
        after: Seq,
        last: Seq,
        with_content: bool,
    ) -> Result<(Unfinished, ArchiveFile), Error> {
        let last_event = self.0.store.reader().await?.events(&[last]).await?.pop();
        let last_event_at = last_event.ok_or(StoreError::Corrupt("event"))?.event.at;
        // In part random, so that it replaces no other process's file, nor one from before a restore.
        let name =
            format!("twokey-{:012}-{last:012}-{:08x}.jsonl.gz", after + 1, rand::random::<u32>());
        let unfinished =
            Unfinished::create(folder, name.clone()).map_err(|cause| unusable(folder, cause))?;
        let copy = unfinished.file.try_clone().map_err(|cause| unusable(folder, cause))?;
        let written = self.write_lines(copy, folder, after, last, with_content).await;

        let key = self.settings().signing_key.verifier_key();
        let unfinished = run_blocking(move || {
            let verify =
                || unfinished.verify(key).map_err(|cause| unusable(&unfinished.folder, cause));
            match written.and_then(|()| verify()) {
                Ok(()) => Ok(unfinished),
                Err(failure) => {
                    // If this fails too, the next round tries again.
                    let _ = unfinished.settle(false);
                    Err(failure)
                }
            }
        });
        let file = ArchiveFile {
            file: name,
            first: after + 1,
            last,
            last_event_at,
            has_content: with_content,
        };
        Ok((unfinished.await?, file))
    }

    async fn write_lines(
        &self,
        file: File,
        folder: &Path,
        after: Seq,
        last: Seq,
        with_content: bool,
    ) -> Result<(), Error> {
        let mut gzip = GzEncoder::new(file, Compression::default());
        let mut pieces = std::pin::pin!(self.log_between(after, last, with_content).await?);
        while let Some(piece) = pieces.try_next().await? {
            let written = run_blocking(move || Ok(gzip.write_all(&piece).map(|()| gzip))).await?;
            gzip = written.map_err(|cause| unusable(folder, cause))?;
        }
        gzip.finish().map_err(|cause| unusable(folder, cause))?;
        Ok(())
    }
}
