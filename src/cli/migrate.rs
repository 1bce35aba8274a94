//! `twokey migrate`.

use anyhow::{Context, Result, ensure};
use twokey_engine::Database;

use crate::server::config::{Storage, open_offline};

pub async fn migrate(storage: &Storage, to: &str) -> Result<()> {
    let source = storage.existing_database()?;
    let target = Database::from_url(to)?;
    ensure!(
        source.file().is_some(),
        "only a SQLite instance can be moved. Name its folder with --data, and leave out --database-url"
    );
    ensure!(target.file().is_none(), "--to must be a postgres:// URL");
    ensure!(!source.is_in_use().await, "the database is in use. Stop Twokey first");
    let target = open_offline(&target).await.context("cannot use --to")?;
    let source = open_offline(&source).await?;
    let report = |table: &str, rows| {
        if rows > 0 {
            println!("{rows:>10} {table}");
        }
    };
    let moved = source.move_to(&target, report).await;
    tokio::join!(source.close(), target.close());
    moved.context("cannot move the database")?;
    println!(
        "Moved everything, and checked the log against its tree. Start Twokey with --database-url, and with\n\
         the same signing key and credential secret. The SQLite file will no longer start. Erasure and\n\
         retention do not reach it: delete it once you are done with it."
    );
    Ok(())
}
