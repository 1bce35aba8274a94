//! `twokey archive`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use twokey_core::Days;
use twokey_engine::Archived;

use crate::server::config::{Storage, open_to_sign};

pub async fn archive(storage: &Storage, days: Option<Days>, folder: Option<PathBuf>) -> Result<()> {
    let settings = storage
        .archive(days, folder)?
        .context("say after how many days to archive, with --days")?;
    let database = storage.existing_database()?;
    let engine = open_to_sign(&database, storage.existing_signing_key()?).await?;
    let archived = engine.archive_now(&settings).await;
    engine.close().await;

    let Archived { files, requests } = archived.context("cannot archive")?;
    for name in &files {
        println!("Wrote {}.", settings.folder.join(name).display());
    }
    println!("Requests that left the database: {requests}.");
    if files.is_empty() {
        println!(
            "No file was written, since no request has events older than {} days that are not archived yet.",
            settings.days.get()
        );
    } else {
        println!(
            "The archive is now their only copy, and `twokey backup` leaves it out. Back it up too."
        );
    }
    Ok(())
}
