//! Copying a SQLite database, and making sure that nobody has it open.

use std::path::Path;

use sqlx::Connection;

use super::Database;
use crate::model::error::StoreError;

const SQLITE_BUSY: &str = "5";

impl Database {
    /// Writes one moment's state into `file`, which must be empty, while others go on writing.
    pub async fn copy_into(&self, file: &Path) -> Result<(), StoreError> {
        let name = file
            .to_str()
            .ok_or_else(|| StoreError::Location(format!("{} is not UTF-8", file.display())))?;
        let mut connection = self.connect().await?;
        let events: i64 =
            sqlx::query_scalar("SELECT seq FROM head").fetch_one(&mut connection).await?;
        if events == 0 {
            return Err(StoreError::Location("the database is empty".into()));
        }
        // Or the copy keeps stray duplicates of rows, which no later erasure would find.
        sqlx::query("PRAGMA secure_delete = ON").execute(&mut connection).await?;
        // This changes nothing here, and lets the copy shrink after archiving even if this file cannot.
        if sqlx::query_scalar::<_, i64>("PRAGMA auto_vacuum").fetch_one(&mut connection).await? == 0
        {
            sqlx::query("PRAGMA auto_vacuum = INCREMENTAL").execute(&mut connection).await?;
        }
        sqlx::query("VACUUM INTO $1").bind(name).execute(&mut connection).await?;
        Ok(connection.close().await?)
    }

    pub async fn check_integrity(&self) -> Result<(), StoreError> {
        let mut connection = self.connect().await?;
        let finding: Result<String, _> =
            sqlx::query_scalar("PRAGMA integrity_check(1)").fetch_one(&mut connection).await;
        connection.close().await?;
        match finding? {
            fine if fine == "ok" => Ok(()),
            damage => Err(StoreError::Location(format!("it is damaged: {damage}"))),
        }
    }

    /// Folds the journal into the file, which SQLite does only if no other process has it open.
    /// A damaged file is not in use.
    pub async fn is_in_use(&self) -> bool {
        let Ok(mut connection) = self.connect().await else { return false };
        let folded = sqlx::query("PRAGMA journal_mode = DELETE").execute(&mut connection).await;
        let _ = connection.close().await;
        folded.is_err_and(|failure| {
            failure.as_database_error().and_then(|failure| failure.code()).as_deref()
                == Some(SQLITE_BUSY)
        })
    }
}
