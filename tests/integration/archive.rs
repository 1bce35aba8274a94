use std::{
    fs,
    io::{Read, Write},
    path::PathBuf,
};

use chrono::TimeDelta;
use flate2::{read::GzDecoder, write::GzEncoder};
use serde_json::{Value, json};
use tempfile::TempDir;
use twokey_engine::ArchiveSettings;

use crate::{
    harness::*,
    log::{MARKER, marked_request},
};

/// Archives after two days.
struct Archiving {
    app: App,
    folder: TempDir,
}

impl std::ops::Deref for Archiving {
    type Target = App;

    fn deref(&self) -> &App {
        &self.app
    }
}

impl Archiving {
    async fn start(retention_days: Option<&str>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let archive =
            ArchiveSettings { days: "2".parse().unwrap(), folder: folder.path().join("archive") };
        let app = App::with(|settings| {
            settings.archive = Some(archive);
            settings.retention_days = retention_days.map(|days| days.parse().unwrap());
            settings.sign_in.absolute_minutes = std::num::NonZero::new(100 * 24 * 60).unwrap();
            settings.sign_in.idle_minutes = settings.sign_in.absolute_minutes;
        })
        .await;
        Self { app, folder }
    }

    /// Long enough for all that has happened so far to be due.
    async fn let_days_pass(&self) {
        self.advance(TimeDelta::days(3));
        self.engine.sweep().await.unwrap();
    }

    fn files(&self) -> Vec<PathBuf> {
        let entries = fs::read_dir(self.folder.path().join("archive")).into_iter().flatten();
        let mut files = Vec::from_iter(entries.map(|entry| entry.unwrap().path()));
        files.sort();
        files
    }

    fn names(&self) -> Value {
        self.files().iter().map(|file| file.file_name().unwrap().to_str().unwrap()).collect()
    }

    fn archived_text(&self) -> String {
        self.files().iter().map(unzipped).collect()
    }

    /// Runs `twokey audit verify` beside `archive` and a fresh `log.jsonl`.
    async fn verify(&self, arguments: &[&str]) -> Result<String, String> {
        let Export { log, key } = self.export().await;
        fs::write(self.folder.path().join("log.jsonl"), log).unwrap();
        let (code, output) = Process::run(self.folder.path(), |command| {
            command.args(["audit", "verify", "--key", &key]).args(arguments)
        });
        if code == 0 { Ok(output) } else { Err(output) }
    }

    async fn save_checkpoint(&self, name: &str) -> Value {
        let saved = self.admin.ok("audit/checkpoint", json!({})).await;
        fs::write(self.folder.path().join(name), text(&saved["checkpoint"])).unwrap();
        saved
    }

    async fn has(&self, request: &Value) -> bool {
        self.admin.post("requests/get", json!({"id": request["id"]})).await.status == 200
    }
}

fn unzipped(file: &PathBuf) -> String {
    let mut lines = String::new();
    GzDecoder::new(fs::File::open(file).unwrap()).read_to_string(&mut lines).unwrap();
    lines
}

async fn run_free_calls(agent: &Agent, session: &str, count: usize) -> Value {
    let requests = vec![json!({"call": {"tool": "free"}, "consume": true, "turn": "1"}); count];
    agent.ok("requests/batch", json!({"session": session, "requests": requests})).await
}

#[tokio::test]
async fn nothing_is_archived_by_default() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask_with("free", json!({"consume": true})).await;
    let events = app.database.event_texts().await;
    app.advance(TimeDelta::days(4000));
    app.engine.sweep().await.unwrap();
    assert_eq!(app.database.event_texts().await, events);
    assert!(app.database.dump(&[]).await.contains(text(&request["request_hash"])));
}

#[tokio::test]
async fn settled_requests_move_to_files_that_verify_with_the_live_log() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    let marked = marked_request(&app, &agent).await;
    app.save_checkpoint("early.txt").await;
    let receipt = app.admin.ok("requests/receipt", json!({"id": marked["id"]})).await;
    let mut batches = Vec::new();
    for _ in 0..3 {
        batches.push(run_free_calls(&agent, "first", 100).await);
    }
    app.advance(TimeDelta::days(1));
    app.engine.sweep().await.unwrap();
    assert!(app.files().is_empty() && app.has(&marked).await);

    app.let_days_pass().await;
    app.save_checkpoint("later.txt").await;
    run_free_calls(&agent, "second", 70).await;
    app.let_days_pass().await;
    let recent = agent.ask("free").await;
    app.advance(TimeDelta::hours(2));
    app.engine.sweep().await.unwrap();

    assert_eq!(app.files().len(), 2);
    assert!(app.archived_text().contains(MARKER));
    assert!(!app.has(&marked).await && app.has(&recent).await);
    for table in ["requests", "summaries"] {
        assert_eq!(app.database.count(table).await, 1, "{table}");
    }
    for table in ["batches", "turns", "allowances"] {
        assert_eq!(app.database.count(table).await, 0, "{table}");
    }
    let stored = app.database.dump(&[]).await;
    assert!(!stored.contains(text(&marked["request_hash"])));

    let size = app.admin.ok("audit/checkpoint", json!({})).await["size"].as_u64().unwrap();
    let report = app.verify(&["log.jsonl", "archive", "--checkpoint", "early.txt"]).await.unwrap();
    assert!(report.starts_with(&format!("Verified {} events", size + 1)), "{report}");
    assert!(!report.contains("Not checked"), "{report}");
    app.verify(&["archive", "log.jsonl", "--checkpoint", "later.txt"]).await.unwrap();
    app.verify(&["archive"]).await.unwrap();
    verify(&receipt.to_string(), text(&receipt["verifier_key"]), None).unwrap();

    // What is left answers as before.
    app.admin.post("batches/get", json!({"id": batches[0]["id"]})).await.refused(404);
    assert_eq!(agent.consume(&marked).await, "not_found");
    for path in [
        "/",
        "/audit",
        "/overview",
        "/sessions",
        &format!("/sessions/{}", text(&marked["session_id"])),
    ] {
        let page = app.admin.get(path).await;
        assert!(page.status == 200 && !page.text.contains("role=\"alert\""), "{path}");
    }
    assert!(app.admin.get("/audit").await.text.contains("have moved to the archive"));
    assert_eq!(app.admin.get("/downloads/requests.jsonl?kind=batch").await.text, "");
    let of_agent =
        app.admin.items("audit/list", json!({"agent_id": agent.id, "kind": "grant.created"})).await;
    assert_eq!(of_agent.len(), 4);
    assert_eq!(
        app.admin.ok("requests/replay", json!({"id": recent["id"]})).await["reproduced"],
        true
    );
}

#[tokio::test]
async fn an_idle_server_adds_no_files() {
    let app = Archiving::start(None).await;
    app.agent().await.ask("unknown").await;
    for _ in 0..3 {
        app.let_days_pass().await;
    }
    assert_eq!(app.files().len(), 1);
}

#[tokio::test]
async fn a_missing_changed_or_foreign_file_fails_the_check() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    app.save_checkpoint("early.txt").await;
    for _ in 0..3 {
        agent.ask("unknown").await;
        app.let_days_pass().await;
    }
    let whole = ["archive", "log.jsonl"];
    app.verify(&whole).await.unwrap();
    assert!(
        app.verify(&["log.jsonl"]).await.unwrap_err().contains("name the archive's folder too")
    );
    assert!(
        app.verify(&["log.jsonl", "--partial"]).await.unwrap().contains("Not checked: the first")
    );
    let too_early = app.verify(&["log.jsonl", "--partial", "--checkpoint", "early.txt"]).await;
    assert!(too_early.unwrap_err().contains("before the first of these files"));

    let middle = &app.files()[1];
    let honest = fs::read(middle).unwrap();
    let lines = unzipped(middle);
    let zipped = |lines: String| {
        let mut gzip = GzEncoder::new(Vec::new(), flate2::Compression::fast());
        gzip.write_all(lines.as_bytes()).unwrap();
        gzip.finish().unwrap()
    };
    let header: Value = serde_json::from_str(lines.lines().next().unwrap()).unwrap();
    let other_peak =
        lines.replacen(text(&header["after"]["peaks"][0]), &format!("{}=", "A".repeat(43)), 1);
    for (changed, breach) in [
        (zipped(lines.replace("\"denied\"", "\"executed\"")), "has been altered"),
        (zipped(lines.replace("cents", "euros")), "its call does not match"),
        (zipped(other_peak), "different histories"),
        (zipped(lines.lines().take(2).map(|line| format!("{line}\n")).collect()), "cut short"),
        (honest[..honest.len() - 4].to_vec(), "cannot be read"),
        (zipped("{}".into()), "neither an export"),
    ] {
        fs::write(middle, changed).unwrap();
        let output = app.verify(&whole).await.unwrap_err();
        assert!(output.contains(breach), "{breach}: {output}");
    }
    fs::write(app.folder.path().join("renamed.bak"), &honest).unwrap();
    fs::remove_file(middle).unwrap();
    app.verify(&["archive", "renamed.bak", "log.jsonl"]).await.unwrap();
    for arguments in [&whole[..], &["archive", "log.jsonl", "--partial"]] {
        assert!(app.verify(arguments).await.unwrap_err().contains("are missing"));
    }
}

#[tokio::test]
async fn an_export_from_before_the_archiving_verifies_with_it() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    agent.ask("unknown").await;
    app.advance(TimeDelta::days(3));
    agent.ask("unknown").await;
    fs::write(app.folder.path().join("old.jsonl"), app.export().await.log).unwrap();
    app.engine.sweep().await.unwrap();
    assert_eq!(app.files().len(), 1);
    let alone = app.verify(&["old.jsonl", "log.jsonl"]).await.unwrap();
    assert!(alone.starts_with("Verified") && !alone.contains("parts of content"), "{alone}");
    app.verify(&["old.jsonl", "archive", "log.jsonl"]).await.unwrap();
}

#[tokio::test]
async fn an_open_request_stays_whole_and_its_receipt_reaches_every_earlier_checkpoint() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    let mut saved = vec![app.save_checkpoint("saved.txt").await];
    let open = agent.ask_with("single", json!({"ttl_seconds": 604_800, "summary": MARKER})).await;
    // Two rounds, so that the second adds to a tile that the first has begun.
    for counts in [[100, 27, 1], [100, 100, 55]] {
        for count in counts {
            run_free_calls(&agent, "busy", count).await;
            saved.push(app.save_checkpoint("saved.txt").await);
        }
        app.let_days_pass().await;
    }
    assert_eq!(app.database.count("requests").await, 1);
    assert_eq!(app.admin.items("audit/list", json!({"search": MARKER})).await.len(), 1);
    assert_eq!(
        app.admin
            .items("audit/list", json!({"tool": "single", "state": "pending_approval"}))
            .await
            .len(),
        1
    );

    app.admin.approve(&open).await;
    assert_eq!(agent.consume(&open).await, "granted");
    for checkpoint in &saved {
        let receipt = app
            .admin
            .ok("requests/receipt", json!({"id": open["id"], "since": checkpoint["size"]}))
            .await;
        verify(
            &receipt.to_string(),
            text(&checkpoint["verifier_key"]),
            Some(text(&checkpoint["checkpoint"])),
        )
        .unwrap();
    }
    for since in [1, 255, 256, 257, 511, 512, 513] {
        let receipt =
            app.admin.ok("requests/receipt", json!({"id": open["id"], "since": since})).await;
        verify(&receipt.to_string(), text(&receipt["verifier_key"]), None).unwrap();
    }

    app.let_days_pass().await;
    assert!(!app.has(&open).await);
    app.verify(&["archive", "log.jsonl", "--checkpoint", "saved.txt"]).await.unwrap();
}

#[tokio::test]
async fn a_batch_stays_while_any_of_its_calls_does() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    let requests = json!([{"call": {"tool": "unknown"}}, {"call": {"tool": "single"}, "ttl_seconds": 604_800}]);
    let batch = agent.ok("requests/batch", json!({"session": "s", "requests": requests})).await;
    app.let_days_pass().await;
    let kept = agent.ok("batches/get", json!({"id": batch["id"]})).await;
    assert_eq!(kept["batch_hash"], batch["batch_hash"]);

    agent.ok("requests/cancel", json!({"id": batch["requests"][1]["id"]})).await;
    app.let_days_pass().await;
    assert_eq!(app.database.count("requests").await, 0);
}

#[tokio::test]
async fn a_share_of_a_budget_still_counts_once_its_call_is_old() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    let budget = json!({"max": 1, "window_seconds": 604_800});
    app.grant(
        &agent,
        json!({"tool": "mail", "risk": "low", "requires_approval": false, "budget": budget}),
    )
    .await;
    let first = agent.ask_with("mail", json!({"consume": true})).await;
    assert_eq!(first["outcome"], "granted");
    app.let_days_pass().await;
    assert!(app.has(&first).await);
    assert_eq!(agent.ask("mail").await["state"], "pending_approval");

    app.let_days_pass().await;
    app.let_days_pass().await;
    assert!(!app.has(&first).await);
}

#[tokio::test]
async fn erasure_names_the_files_that_it_cannot_reach() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    let gone = agent.ask_with("unknown", json!({"summary": MARKER})).await;
    let open = agent.ask_with("single", json!({"ttl_seconds": 604_800, "summary": MARKER})).await;
    app.let_days_pass().await;
    let recent = agent.ask("free").await;
    let erase = |request: &Value| {
        app.admin.post("requests/erase", json!({"id": request["id"], "reason": "Pasted"}))
    };

    let refusal = erase(&gone).await.refused(404);
    assert!(text(&refusal["message"]).contains(text(&app.names()[0])), "{refusal}");
    assert!(text(&refusal["message"]).contains("cannot reach"));
    assert!(erase(&recent).await.ok().get("unreached_archives").is_none());
    let everywhere = json!({"secret": MARKER, "reason": "Pasted", "dry_run": true});
    assert_has(
        &app.admin.ok("requests/erase_secret", everywhere).await,
        json!({"request_ids": [open["id"]], "unreached_archives": app.names()}),
    );
    for _ in 0..2 {
        assert_eq!(erase(&open).await.ok()["unreached_archives"], app.names());
    }
    let card = app.admin.get(&format!("/requests/{}", text(&open["id"]))).await;
    assert!(card.text.contains("could not reach their copy in the archive"));
    let missing = app.admin.post("requests/get", json!({"id": gone["id"]})).await.refused(404);
    assert!(text(&missing["message"]).ends_with("It may have been archived."));
}

#[tokio::test]
async fn with_retention_the_files_hold_no_content() {
    let app = Archiving::start(Some("2")).await;
    let agent = app.agent().await;
    let marked = marked_request(&app, &agent).await;
    let open = agent.ask_with("single", json!({"ttl_seconds": 604_800, "summary": MARKER})).await;
    let denied = agent.ask_with("single", json!({"session": "signalled", "risk": "low"})).await;
    let in_its_session: String = text(&denied["request_hash"]).chars().rev().take(16).collect();
    assert!(app.database.dump(&[]).await.contains(&in_its_session));
    app.let_days_pass().await;
    assert!(!app.database.dump(&[]).await.contains(&in_its_session));

    assert!(!app.has(&marked).await);
    assert_eq!(agent.reread(&open).await["reason_code"], "content_erased");
    assert!(
        !app.archived_text().contains(MARKER) && !app.database.dump(&[]).await.contains(MARKER)
    );
    let everywhere = json!({"secret": MARKER, "reason": "Pasted"});
    assert_eq!(
        app.admin.ok("requests/erase_secret", everywhere).await["unreached_archives"],
        json!([])
    );
    app.let_days_pass().await;
    assert_eq!(app.database.count("requests").await, 0);
    assert!(
        app.verify(&["archive", "log.jsonl"])
            .await
            .unwrap()
            .contains("Requests without their content: 3")
    );
}

#[tokio::test]
async fn nothing_leaves_while_its_file_cannot_be_written_or_does_not_verify() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    let request = agent.ask("unknown").await;
    let in_the_way = app.folder.path().join("archive");
    fs::write(&in_the_way, "").unwrap();
    app.advance(TimeDelta::days(3));
    assert!(app.engine.sweep().await.unwrap_err().to_string().contains("cannot write the archive"));
    let viewer = app.admin.ok("/api/console/viewer", json!({})).await;
    assert!(viewer.to_string().contains("could not be archived"), "{viewer}");

    fs::remove_file(&in_the_way).unwrap();
    app.database.tamper("contents", "part = 'call'", "100", "1").await;
    app.advance(TimeDelta::minutes(2));
    assert!(app.engine.sweep().await.unwrap_err().to_string().contains("has been altered"));
    assert!(app.has(&request).await && app.files().is_empty());

    app.database.tamper("contents", "part = 'call'", ":1", ":100").await;
    app.advance(TimeDelta::minutes(2));
    app.engine.sweep().await.unwrap();
    assert!(!app.has(&request).await);
}

#[tokio::test]
async fn the_database_still_refuses_to_delete_what_is_not_archived() {
    let app = Archiving::start(None).await;
    app.agent().await.ask("unknown").await;
    app.let_days_pass().await;
    let last = "DELETE FROM events WHERE seq = (SELECT seq FROM head)";
    let refusal = sqlx::raw_sql(last).execute(&mut app.database.connect().await).await.unwrap_err();
    assert!(refusal.to_string().contains("append-only"), "{refusal}");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_follower_goes_on_unless_events_were_archived_before_it_printed_them() {
    let app = Archiving::start(None).await;
    let agent = app.agent().await;
    let token = app.admin.ok("tokens/create", json!({"name": "follower"})).await;
    let follow = |more: &[&str]| {
        Process::run(app.folder.path(), |command| {
            command
                .args(["audit", "follow", "--once", "--state", "state.json"])
                .args(more)
                .env("TWOKEY_URL", &app.admin.origin)
                .env("TWOKEY_TOKEN", text(&token["token"]))
        })
    };
    agent.ask("unknown").await;
    assert_eq!(follow(&[]).0, 0);
    app.let_days_pass().await;
    let (code, printed) = follow(&[]);
    assert!(
        code == 0 && printed.lines().count() == 1 && printed.contains("database.archived"),
        "{printed}"
    );

    agent.ask("unknown").await;
    app.let_days_pass().await;
    let (code, printed) = follow(&[]);
    assert!(code == 1 && printed.contains("were archived before they were printed"), "{printed}");
    let (code, printed) = follow(&["--after", "0"]);
    assert!(code == 0 && printed.contains("only in the archive"), "{printed}");
}

#[tokio::test]
async fn a_round_finishes_what_a_stopped_one_has_left() {
    let app = Archiving::start(None).await;
    app.agent().await.ask("unknown").await;
    app.let_days_pass().await;
    let [adopted] = &app.files()[..] else { panic!("{:?}", app.files()) };
    let hidden = |name: &str| adopted.with_file_name(format!(".twokey-unfinished-{name}"));
    fs::rename(adopted, hidden(text(&app.names()[0]))).unwrap();
    fs::write(hidden("twokey-never-adopted.jsonl.gz"), MARKER).unwrap();
    let is_sqlite = app.database.url.starts_with("sqlite");
    if is_sqlite {
        app.database
            .execute("CREATE TABLE freed AS SELECT zeroblob(1000000); DROP TABLE freed")
            .await;
        assert_eq!(app.database.count("pragma_freelist_count WHERE freelist_count > 100").await, 1);
    }

    app.let_days_pass().await;
    assert_eq!(app.files(), std::slice::from_ref(adopted));
    if is_sqlite {
        assert_eq!(app.database.count("pragma_freelist_count WHERE freelist_count > 4").await, 0);
    }
}
