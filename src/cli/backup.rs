//! `twokey backup` and `twokey restore`.

use std::{
    fs,
    path::{Path, PathBuf},
};

use anyhow::{Context, Result, bail, ensure};
use tempfile::{NamedTempFile, TempPath};
use twokey_engine::{Database, Restoration, SigningKey};

use crate::server::config::{
    Storage, open_offline,
    secret::{CREDENTIAL, SIGNING},
};

struct KeyFolders<'a> {
    from: &'a Path,
    to: &'a Path,
}

pub async fn backup(storage: &Storage, file: &Path, keys: Option<&Path>) -> Result<()> {
    let database = storage.existing_database()?;
    ensure!(
        database.file().is_some(),
        "back up PostgreSQL with its own tools, such as pg_dump, and run `twokey restore` after a recovery"
    );
    ensure!(!file.exists(), "{} exists already", file.display());
    let copy = scratch_beside(file)?;
    database.copy_into(&copy).await.context("cannot copy the database")?;
    Database::sqlite_at(&copy)?.check_integrity().await.context("the copy is not usable")?;
    fs::File::open(&copy)?.sync_all()?;
    copy.persist_noclobber(file).with_context(|| format!("cannot write {}", file.display()))?;
    println!("Backed up the database to {}.", file.display());
    match keys {
        Some(folder) => copy_keys(storage.folder()?, folder),
        None => {
            println!(
                "It holds no keys. Keep {} and {} too, somewhere else: --keys DIR copies them.",
                SIGNING.file, CREDENTIAL.file
            );
            Ok(())
        }
    }
}

/// Without a file, the database has been set back by other means.
pub async fn restore(storage: &Storage, file: Option<&Path>, keys: Option<&Path>) -> Result<()> {
    let database =
        if file.is_some() { storage.database()? } else { storage.existing_database()? };
    let keys = match keys {
        Some(from) => {
            ensure!(
                from.join(SIGNING.file).exists(),
                "{} holds no {}",
                from.display(),
                SIGNING.file
            );
            Some(KeyFolders { from, to: storage.folder()? })
        }
        None => None,
    };
    let restoration = match file {
        Some(file) => replace(&database, file, keys).await?,
        None => {
            if let Some(KeyFolders { from, to }) = keys {
                copy_keys(from, to)?;
            }
            make_safe(&database).await?
        }
    };
    let Restoration { last_event_at, requests, sessions, sign_ins, verifier_key } = restoration;
    println!("Restored Twokey as it was at {last_event_at:?}, and logged that.");
    println!(
        "Open requests cancelled: {requests}. Sessions whose allowances ended: {sessions}. Sign-ins ended: {sign_ins}."
    );
    println!(
        "Now review agents' keys, grants and rules, and people's accounts and tokens: what was revoked,\n\
         disabled or erased after that time is back. Checkpoints saved after it no longer match, so save a new one."
    );
    let in_folder = storage.folder().and_then(|folder| SIGNING.read(folder));
    let secret = storage.given(SIGNING).or(in_folder.unwrap_or_default());
    let in_place = secret.and_then(|secret| SigningKey::new(&secret)).map(|key| key.verifier_key());
    if let Some(logged) = verifier_key
        && Some(&logged) != in_place.as_ref()
    {
        println!(
            "Warning: the log's signing key is not in place. Put {} back before you start Twokey,\n\
             or auditors will need a new verifier key beside {logged}",
            SIGNING.file
        );
    }
    Ok(())
}

async fn make_safe(database: &Database) -> Result<Restoration> {
    let engine = open_offline(database).await?;
    let restoration = engine.restore().await;
    engine.close().await;
    Ok(restoration?)
}

/// The copy is made safe before it takes the database's place, so no crash can leave it usable as it was.
async fn replace(
    database: &Database,
    file: &Path,
    keys: Option<KeyFolders<'_>>,
) -> Result<Restoration> {
    let Some(target) = database.file() else {
        bail!(
            "a backup file restores only SQLite. Recover PostgreSQL with its own tools, then run `twokey restore` without a file"
        );
    };
    let is_there = fs::metadata(&target).is_ok_and(|found| found.len() > 0);
    ensure!(!(is_there && database.is_in_use().await), "the database is in use. Stop Twokey first");
    let copy = scratch_beside(&target)?;
    let mut backup =
        fs::File::open(file).with_context(|| format!("cannot read {}", file.display()))?;
    std::io::copy(&mut backup, &mut fs::File::create(&copy)?)?;
    let staged = Database::sqlite_at(&copy)?;
    let unusable = || format!("{} is no usable backup of Twokey", file.display());
    staged.check_integrity().await.with_context(unusable)?;
    let restoration = make_safe(&staged).await.with_context(unusable)?;
    if let Some(KeyFolders { from, to }) = keys {
        copy_keys(from, to)?;
    }
    ensure!(!staged.is_in_use().await, "the copy of the backup could not be closed");

    let suffixed = |path: &Path, suffix: &str| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        PathBuf::from(name)
    };
    let mut names = (1..).map(|number| suffixed(&target, &format!(".before-restore-{number}")));
    let previous = names.find(|name| !name.exists()).context("found no free name")?;
    for suffix in ["-wal", "-shm", ""] {
        if is_there && suffixed(&target, suffix).exists() {
            fs::rename(suffixed(&target, suffix), suffixed(&previous, suffix))?;
        } else if !suffix.is_empty() {
            // A journal without its database would be played into the restored one.
            let _ = fs::remove_file(suffixed(&target, suffix));
        }
    }
    copy.persist(&target)?;
    if is_there {
        println!(
            "The database that was there is now {}. Erasure and retention do not reach it: delete it once you are done with it.",
            previous.display()
        );
    }
    Ok(restoration)
}

/// An empty file, for its owner's eyes only, that can be renamed to `file`.
fn scratch_beside(file: &Path) -> Result<TempPath> {
    let file = std::path::absolute(file)?;
    let folder = file.parent().unwrap_or(&file);
    Ok(NamedTempFile::new_in(folder)
        .with_context(|| format!("cannot write in {}", folder.display()))?
        .into_temp_path())
}

fn copy_keys(from: &Path, to: &Path) -> Result<()> {
    for source in [SIGNING, CREDENTIAL] {
        let Some(secret) = source.read(from)? else {
            println!(
                "There is no {} in {}. If {} holds it, keep that.",
                source.file,
                from.display(),
                source.variable
            );
            continue;
        };
        source.write_unless_there(to, &secret)?;
        ensure!(
            source.read(to)? == Some(secret),
            "{} holds another {}. Move it away first",
            to.display(),
            source.file
        );
        println!("{} is in {}.", source.file, to.display());
    }
    Ok(())
}
