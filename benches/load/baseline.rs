//! The least that a durable service can do: a bare handler that commits one insert for each call.

use std::{
    io::{BufRead, BufReader},
    process::{Child, Command, Stdio},
};

use axum::{Json, Router, extract::State, routing::post, serve::ListenerExt};
use serde_json::{Value, json};
use sqlx::{
    SqlitePool,
    sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous},
};
use tempfile::TempDir;

use crate::harness::Client;

pub const SERVE: &str = "serve-baseline";

/// In a process of its own, as Twokey is.
pub struct Baseline {
    client: Client,
    child: Child,
    _folder: TempDir,
}

impl Baseline {
    pub fn start() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut command = Command::new(std::env::current_exe().unwrap());
        let mut child =
            command.arg(SERVE).current_dir(&folder).stdout(Stdio::piped()).spawn().unwrap();
        let origin = BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { client: Client::new(&origin), child, _folder: folder }
    }

    pub async fn call(&self) {
        self.client.ok("/", json!({"call": {"tool": "single", "arguments": {"cents": 100}}})).await;
    }
}

impl Drop for Baseline {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

pub fn serve() {
    let runtime = || tokio::runtime::Runtime::new().unwrap().block_on(run());
    std::thread::spawn(runtime).join().unwrap();
}

async fn run() {
    let options = SqliteConnectOptions::new()
        .filename("baseline.db")
        .create_if_missing(true)
        .journal_mode(SqliteJournalMode::Wal)
        .synchronous(SqliteSynchronous::Full);
    // One connection is SQLite's best case: more would only wait for each other's lock.
    let pool = SqlitePoolOptions::new().max_connections(1).test_before_acquire(false);
    let pool = pool.connect_with(options).await.unwrap();
    sqlx::query("CREATE TABLE calls (id INTEGER PRIMARY KEY, body TEXT)")
        .execute(&pool)
        .await
        .unwrap();
    let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
    println!("http://{}", listener.local_addr().unwrap());
    let listener = listener.tap_io(|socket| socket.set_nodelay(true).unwrap());
    axum::serve(listener, Router::new().route("/", post(insert)).with_state(pool)).await.unwrap();
}

async fn insert(State(pool): State<SqlitePool>, body: String) -> Json<Value> {
    let done = sqlx::query("INSERT INTO calls (body) VALUES ($1)").bind(body).execute(&pool).await;
    Json(json!({"id": done.unwrap().last_insert_rowid()}))
}
