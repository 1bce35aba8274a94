//! What the log and the tables around it hold, and what they must not.

use futures_util::future::join_all;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::harness::*;

pub const MARKER: &str = "marker-of-free-text";

/// Takes a request with the marker in every text through its whole life.
pub async fn marked_request(app: &App, agent: &Agent) -> Value {
    let evidence = json!([{"source_type": MARKER, "source_uid": MARKER, "version": MARKER, "point_key": MARKER}]);
    let request = agent.ok("requests/create", json!({
        "call": {"tool": "single", "arguments": {MARKER: MARKER}, "mutation_verb": MARKER, "egress_target": MARKER, "secret_scope": MARKER},
        "summary": MARKER, "idempotency_key": MARKER, "correlation_id": MARKER, "session": MARKER, "turn": MARKER,
        "sources": [{"id": MARKER, "generation": MARKER}],
        "evidence_refs": evidence, "evidence": [{"path": MARKER, "content": MARKER}], "prompt": "the-prompt",
    })).await;
    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "comment": MARKER, "allow_session": {"minutes": 5}});
    app.admin.ok("requests/vote", vote).await;
    agent.consume_with(&request, json!({"attempt_id": MARKER})).await;
    agent.ok("requests/complete", json!({"id": request["id"], "status": "executed", "output": "the-output", "evidence_refs": evidence})).await;
    request
}

#[tokio::test]
async fn free_text_is_only_in_content_and_secrets_are_nowhere() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = marked_request(&app, &agent).await;
    let cookie =
        app.anonymous.try_password("admin", PASSWORD).await.cookie().replace("twokey=", "");

    let everything = app.database.dump(&[]).await;
    let beside_content = app.database.dump(&["contents", "summaries", "allowances"]).await;

    for content in [MARKER, text(&request["request_hash"])] {
        assert!(everything.contains(content) && !beside_content.contains(content), "{content}");
    }
    for secret in [PASSWORD, text(&agent.key["key"]), &cookie, "the-prompt", "the-output"] {
        assert!(!everything.contains(secret), "{secret}");
    }
    assert!(everything.contains("$argon2id$"));
    assert!(!app.database.event_texts().await.concat().contains("$argon2id$"));
}

#[tokio::test]
async fn events_hold_the_salted_digest_of_each_part_of_their_content() {
    let app = App::start().await;
    marked_request(&app, &app.agent().await).await;
    let events = app.database.events().await;

    let query = sqlx::query_as("SELECT seq, part, salt, packed FROM contents");
    let contents: Vec<(i64, String, Vec<u8>, Vec<u8>)> =
        query.fetch_all(&mut app.database.connect().await).await.unwrap();

    assert_eq!(
        contents.len(),
        events.iter().map(|event| event["content"].as_object().unwrap().len()).sum::<usize>()
    );
    assert!(contents.len() > 5);
    for (seq, part, salt, packed) in contents {
        let body = twokey_engine::unpack(packed).unwrap();
        let digest = hex::encode(Sha256::new().chain_update(salt).chain_update(body).finalize());
        assert_eq!(events[usize::try_from(seq - 1).unwrap()]["content"][&part], digest);
    }
}

#[tokio::test]
async fn events_are_numbered_without_gaps_under_load_and_refusals() {
    let app = App::start().await;
    let agent = app.agent().await;
    let before = app.database.events().await.len();

    let bodies = (0..100).map(|number| json!({"call": {"tool": "free"}, "on_behalf_of": if number % 2 == 0 { "admin" } else { "nobody" }}));
    join_all(bodies.map(|body| agent.post("requests/create", body))).await;

    let events = app.database.events().await;
    assert_eq!(events.len(), before + 50);
    for (event, seq) in events.iter().zip(1..) {
        assert_has(event, json!({"seq": seq, "v": 1}));
    }
}

#[tokio::test]
async fn the_database_refuses_to_change_or_delete_events() {
    let app = App::start().await;
    let before = app.database.event_texts().await;
    let is_sqlite = app.database.url.starts_with("sqlite");
    let own_way = if is_sqlite {
        "INSERT OR REPLACE INTO events SELECT * FROM events"
    } else {
        "TRUNCATE events"
    };
    for sql in [
        "UPDATE events SET packed = hashes",
        "DELETE FROM events WHERE seq = 1",
        "DELETE FROM events",
        own_way,
    ] {
        let refusal =
            sqlx::raw_sql(sql).execute(&mut app.database.connect().await).await.unwrap_err();
        assert!(refusal.to_string().contains("append-only"), "{sql}: {refusal}");
    }
    assert_eq!(app.database.event_texts().await, before);
}

#[tokio::test]
async fn failed_sign_ins_are_logged_together_and_name_only_accounts() {
    let app = App::start().await;
    let before = app.database.events().await.len();
    for round in 0..30 {
        let name = if round % 2 == 0 { "admin" } else { "typed-a-password" };
        assert_ne!(app.anonymous.try_password(name, "wrong").await.status, 200);
        app.engine.sweep().await.unwrap();
    }
    app.advance_seconds(15 * 60);
    app.engine.sweep().await.unwrap();

    let events = app.database.events().await.split_off(before);
    assert_eq!(events.iter().map(|event| &event["data"]["count"]).collect::<Vec<_>>(), [1, 29]);
    assert_has(&events[1]["data"], json!({"accounts": {"admin": 14}, "addresses": ["127.0.0.1"]}));
}

#[tokio::test]
async fn a_start_logs_the_settings_that_have_changed() {
    let database = TestDatabase::create().await;
    let folder = tempfile::tempdir().unwrap();
    let config = folder.path().join("twokey.toml");
    for block_at in [0.75, 0.75, 0.9] {
        std::fs::write(&config, format!("data = '.'\n[trajectory]\nblock_at = {block_at}"))
            .unwrap();
        Process::start(|command| {
            command.args(["--database-url", &database.url, "--config"]).arg(&config)
        });
    }
    let events = database.events().await;
    assert_eq!(events.len(), 2);
    assert_has(
        &events[1]["data"],
        json!({"changed": ["trajectory.block_at 0.75 → 0.9"], "loosens": true}),
    );
    let dump = database.dump(&[]).await;
    for name in ["signing.key", "credential.key"] {
        let file = folder.path().join(name);
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o777, 0o600);
        assert!(!dump.contains(std::fs::read_to_string(file).unwrap().trim()));
    }
}
