use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection, Row};
use tempfile::TempDir;
use twokey_engine::unpack;

pub struct TestDatabase {
    pub url: String,
    _folder: TempDir,
}

impl TestDatabase {
    pub async fn create() -> Self {
        sqlx::any::install_default_drivers();
        let folder = tempfile::tempdir().unwrap();
        let Ok(server) = std::env::var("TWOKEY_TEST_POSTGRES") else {
            return Self {
                url: format!("sqlite://{}/test.db", folder.path().display()),
                _folder: folder,
            };
        };
        let name = format!("twokey_{}", uuid::Uuid::now_v7().simple());
        let mut connection = AnyConnection::connect(&server).await.unwrap();
        sqlx::raw_sql(AssertSqlSafe(format!("CREATE DATABASE {name}")))
            .execute(&mut connection)
            .await
            .unwrap();
        let mut url: url::Url = server.parse().unwrap();
        url.set_path(&name);
        Self { url: url.into(), _folder: folder }
    }

    pub async fn connect(&self) -> AnyConnection {
        AnyConnection::connect(&self.url).await.unwrap()
    }

    pub async fn execute(&self, sql: &'static str) {
        sqlx::raw_sql(sql).execute(&mut self.connect().await).await.unwrap();
    }

    pub async fn event_count(&self) -> i64 {
        self.count("events").await
    }

    pub async fn event_texts(&self) -> Vec<String> {
        let query = sqlx::query_scalar("SELECT packed FROM events ORDER BY seq");
        let rows: Vec<Vec<u8>> = query.fetch_all(&mut self.connect().await).await.unwrap();
        rows.into_iter().map(|packed| unpack(packed).unwrap()).collect()
    }

    /// Replaces text in the one row of a packed table that `condition` picks.
    pub async fn tamper(&self, table: &str, condition: &str, from: &str, to: &str) {
        let mut connection = self.connect().await;
        let read = sqlx::query_scalar(AssertSqlSafe(format!(
            "SELECT packed FROM {table} WHERE {condition}"
        )));
        let json = unpack(read.fetch_one(&mut connection).await.unwrap()).unwrap();
        assert!(json.contains(from), "{json}");
        let write =
            sqlx::query(AssertSqlSafe(format!("UPDATE {table} SET packed = $1 WHERE {condition}")));
        write.bind(json.replace(from, to).into_bytes()).execute(&mut connection).await.unwrap();
    }

    pub async fn count(&self, table: &str) -> i64 {
        let query = sqlx::query_scalar(AssertSqlSafe(format!("SELECT COUNT(*) FROM {table}")));
        query.fetch_one(&mut self.connect().await).await.unwrap()
    }

    pub async fn events(&self) -> Vec<Value> {
        self.event_texts().await.iter().map(|body| serde_json::from_str(body).unwrap()).collect()
    }

    pub async fn events_of(&self, kind: &str) -> Vec<Value> {
        self.events().await.into_iter().filter(|event| event["kind"] == kind).collect()
    }

    /// The kinds of a request's events, in order and without their `request.` prefix.
    pub async fn story(&self, request: &Value) -> Vec<String> {
        let events =
            self.events().await.into_iter().filter(|event| event["request"]["id"] == request["id"]);
        events.map(|event| super::text(&event["kind"]).replace("request.", "")).collect()
    }

    /// The text in every column of every table, other than those named.
    pub async fn dump(&self, except: &[&str]) -> String {
        let tables = if self.url.starts_with("sqlite") {
            "SELECT name FROM sqlite_schema WHERE type = 'table'"
        } else {
            "SELECT tablename::text FROM pg_tables WHERE schemaname = 'public'"
        };
        let mut connection = self.connect().await;
        let tables: Vec<String> =
            sqlx::query_scalar(tables).fetch_all(&mut connection).await.unwrap();
        let mut dump = String::new();
        for table in tables
            .iter()
            .filter(|table| !table.starts_with("_sqlx") && !except.contains(&table.as_str()))
        {
            let rows = sqlx::query(AssertSqlSafe(format!("SELECT * FROM {table}")))
                .fetch_all(&mut connection)
                .await;
            for row in rows.unwrap() {
                dump.extend(
                    (0..row.len()).filter_map(|column| row.try_get::<String, _>(column).ok()),
                );
                dump.extend(row.try_get("packed").ok().map(|packed| unpack(packed).unwrap()));
            }
        }
        dump
    }
}
