//! Rows that the writer holds back, to send many in one statement: a statement costs far more than a
//! row. They are sent before any other SQL could miss them, and at the latest with the commit.

use std::collections::HashMap;

use sqlx::AssertSqlSafe;

use super::{Connection, column::row_placeholders};
use crate::model::error::StoreError;

/// Statements come in few sizes, so that each stays prepared: up to `STEP` rows, or a multiple of that.
const STEP: usize = 8;
const MOST_PER_STATEMENT: usize = 6 * STEP;

pub struct Table {
    pub name: &'static str,
    /// The first ones are the key, if the table has rows that are written again.
    pub columns: &'static str,
    pub on_conflict: OnConflict,
}

/// What a row does to an earlier one with its key.
pub enum OnConflict {
    Never,
    /// Its key is the first column, and these columns take its values.
    Replaces(&'static [&'static str]),
    /// Its key is all but the last column, which is added up.
    Adds,
    /// Its key is the first column. The last is added up, and the others take its values.
    Counts,
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cell {
    Number(Option<i64>),
    Text(Option<String>),
    Bytes(Vec<u8>),
}

type Query = sqlx::query::Query<'static, sqlx::Any, sqlx::any::AnyArguments>;

impl Cell {
    /// `kind` is the column's type, as SQLite's schema names it.
    pub fn read(row: &sqlx::any::AnyRow, column: usize, kind: &str) -> Result<Self, sqlx::Error> {
        use sqlx::Row as _;
        Ok(match kind {
            "TEXT" => Self::Text(row.try_get(column)?),
            "BLOB" => Self::Bytes(row.try_get::<Option<_>, _>(column)?.unwrap_or_default()),
            _ => Self::Number(row.try_get(column)?),
        })
    }

    pub fn bind_to(self, query: Query) -> Query {
        match self {
            Self::Number(number) => query.bind(number),
            Self::Text(text) => query.bind(text),
            Self::Bytes(bytes) => query.bind(bytes),
        }
    }
}

macro_rules! cell_from {
    ($($kind:ty => $make:expr;)+) => {$(
        impl From<$kind> for Cell {
            fn from(value: $kind) -> Self {
                $make(value)
            }
        }
    )+};
}

cell_from! {
    i64 => |number| Self::Number(Some(number));
    Option<i64> => Self::Number;
    String => |text| Self::Text(Some(text));
    &str => |text: &str| Self::Text(Some(text.into()));
    Option<String> => Self::Text;
    Option<&str> => |text: Option<&str>| Self::Text(text.map(Into::into));
    Vec<u8> => Self::Bytes;
}

macro_rules! cells {
    ($($value:expr),+ $(,)?) => {
        vec![$($crate::store::pending_rows::Cell::from($value)),+]
    };
}
pub(super) use cells;

#[must_use]
pub struct Row {
    table: &'static Table,
    cells: Vec<Cell>,
}

/// Empty and idle on a connection that only reads.
#[derive(Default)]
pub struct PendingRows {
    /// Of commands that have ended. No rollback may take them.
    settled: Vec<Row>,
    current: Vec<Row>,
    command: Command,
    /// What the database said of a settled row, if that is what broke the transaction.
    refusal: Option<String>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Command {
    #[default]
    None,
    /// It has sent nothing that a rollback would have to undo.
    Unsent,
    AfterSavepoint,
    /// Settled rows may be lost, so nothing of this transaction may commit.
    Broken,
}

impl PendingRows {
    pub fn add(&mut self, row: Row) {
        self.current.push(row);
    }

    pub fn has_rows_of(&self, table: &str) -> bool {
        self.settled.iter().chain(&self.current).any(|row| row.table.name == table)
    }

    /// Also true if it has only read, as that takes a savepoint too.
    pub fn has_command_written(&self) -> bool {
        self.command != Command::Unsent || !self.current.is_empty()
    }

    pub fn start_command(&mut self) {
        self.settle(Command::Unsent);
    }

    pub fn end_commands(&mut self) {
        self.settle(Command::None);
    }

    /// Ends the command before, and keeps what it did.
    fn settle(&mut self, next: Command) {
        self.settled.append(&mut self.current);
        if self.command != Command::Broken {
            self.command = next;
        }
    }

    pub async fn undo_command(&mut self, db: &mut Connection) -> Result<(), StoreError> {
        self.current.clear();
        self.send(db).await?;
        self.command = Command::Broken;
        sqlx::query("ROLLBACK TO SAVEPOINT command").execute(db).await?;
        self.command = Command::AfterSavepoint;
        Ok(())
    }

    pub async fn send(&mut self, db: &mut Connection) -> Result<(), StoreError> {
        let command = std::mem::replace(&mut self.command, Command::Broken);
        if command == Command::Broken {
            return Err(match &self.refusal {
                Some(refusal) => StoreError::HeldBackRow(refusal.clone()),
                None => StoreError::NotCommitted,
            });
        }
        match insert(std::mem::take(&mut self.settled), db).await {
            Err(StoreError::Database(sqlx::Error::Database(refusal))) => {
                let refusal = refusal.to_string();
                self.refusal = Some(refusal.clone());
                return Err(StoreError::HeldBackRow(refusal));
            }
            other => other?,
        }
        self.command = match command {
            Command::Unsent => {
                // Savepoints of one name stack up, and the commit releases them all.
                sqlx::query("SAVEPOINT command").execute(&mut *db).await?;
                Command::AfterSavepoint
            }
            other => other,
        };
        insert(std::mem::take(&mut self.current), db).await
    }
}

async fn insert(mut rows: Vec<Row>, db: &mut Connection) -> Result<(), StoreError> {
    while let Some(&Row { table, .. }) = rows.first() {
        let its_rows = rows.extract_if(.., |row| std::ptr::eq(row.table, table));
        let mut its_rows = table.merged(its_rows.map(|row| row.cells).collect()).into_iter();
        while its_rows.len() > 0 {
            let count = match its_rows.len() {
                few @ ..STEP => few,
                many => (many - many % STEP).min(MOST_PER_STATEMENT),
            };
            let mut query = sqlx::query(AssertSqlSafe(table.statement(count, db.is_sqlite())));
            for cell in its_rows.by_ref().take(count).flatten() {
                query = cell.bind_to(query);
            }
            query.execute(&mut *db).await?;
        }
    }
    Ok(())
}

impl Table {
    pub fn row(&'static self, cells: Vec<Cell>) -> Row {
        Row { table: self, cells }
    }

    /// PostgreSQL lets one statement write each key only once.
    fn merged(&self, rows: Vec<Vec<Cell>>) -> Vec<Vec<Cell>> {
        let mut merged = Vec::<Vec<Cell>>::new();
        let mut positions = HashMap::<Vec<Cell>, usize>::new();
        for mut row in rows {
            let key_length = match self.on_conflict {
                OnConflict::Never => {
                    merged.push(row);
                    continue;
                }
                OnConflict::Replaces(_) | OnConflict::Counts => 1,
                OnConflict::Adds => row.len() - 1,
            };
            let key = Vec::from_iter(row.iter().take(key_length).cloned());
            let position = *positions.entry(key).or_insert(merged.len());
            let Some(earlier) = merged.get_mut(position) else {
                // It is the first row with this key.
                merged.push(row);
                continue;
            };
            if matches!(self.on_conflict, OnConflict::Adds | OnConflict::Counts)
                && let Some(Cell::Number(Some(sum))) = row.last_mut()
                && let Some(Cell::Number(Some(before))) = earlier.last()
            {
                *sum += before;
            }
            *earlier = row;
        }
        merged
    }

    fn statement(&self, rows: usize, is_sqlite: bool) -> String {
        let Self { name, columns, .. } = self;
        let conflict =
            match (&self.on_conflict, columns.split_once(", "), columns.rsplit_once(", ")) {
                (OnConflict::Replaces(changing), Some((key, _)), _) => {
                    let changes =
                        changing.iter().map(|column| format!("{column} = excluded.{column}"));
                    format!(
                        "ON CONFLICT ({key}) DO UPDATE SET {}",
                        Vec::from_iter(changes).join(", ")
                    )
                }
                (OnConflict::Adds, _, Some((key, sum))) => {
                    format!(
                        "ON CONFLICT ({key}) DO UPDATE SET {sum} = {name}.{sum} + excluded.{sum}"
                    )
                }
                (OnConflict::Counts, Some((key, _)), Some((others, sum))) => {
                    let changes = others
                        .split(", ")
                        .skip(1)
                        .map(|column| format!("{column} = excluded.{column}, "));
                    format!(
                        "ON CONFLICT ({key}) DO UPDATE SET {}{sum} = {name}.{sum} + excluded.{sum}",
                        String::from_iter(changes)
                    )
                }
                _ => String::new(),
            };
        let width = columns.split(", ").count();
        let values = if is_sqlite {
            // SQLite would look each numbered placeholder up among all the others.
            vec![format!("({}?)", "?, ".repeat(width - 1)); rows].join(", ")
        } else {
            row_placeholders(rows, width)
        };
        format!("INSERT INTO {name} ({columns}) VALUES {values} {conflict}")
    }
}
