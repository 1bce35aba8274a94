use chrono::TimeDelta;
use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus, seq::SliceRandom};
use serde_json::{Value, json};

use crate::{
    harness::*,
    log::{MARKER, marked_request},
};

async fn erase(app: &App, request: &Value) -> Value {
    app.admin.ok("requests/erase", json!({"id": request["id"], "reason": "A pasted secret"})).await
}

/// All rows' text, and for SQLite the bytes of its files too.
async fn traces(app: &App) -> String {
    let mut traces = app.database.dump(&[]).await;
    if let Some(file) = app.database.url.strip_prefix("sqlite://") {
        // In another process: closing the file in this one would drop SQLite's locks on it.
        let bytes = std::process::Command::new("cat")
            .args([file, &format!("{file}-wal")])
            .output()
            .unwrap()
            .stdout;
        traces += &String::from_utf8_lossy(&bytes);
        traces.extend((0..bytes.len()).filter_map(|start| packed_at(&bytes[start..])));
    }
    traces
}

/// The text of a Zstandard frame of one block, if one starts here.
fn packed_at(bytes: &[u8]) -> Option<String> {
    let [0x28, 0xb5, 0x2f, 0xfd, descriptor, ..] = bytes else { return None };
    // The header goes on with the dictionary's number, in one byte, and the text's size.
    let block = 6 + (1 << (descriptor >> 6));
    let [low, middle, high, ..] = *bytes.get(block..)? else { return None };
    let size = u32::from_le_bytes([low, middle, high, 0]) as usize >> 3;
    twokey_engine::unpack(bytes.get(..block + 3 + size)?.to_vec()).ok()
}

#[tokio::test]
async fn these_tests_see_text_in_the_files_that_is_only_there_packed() {
    let app = App::start().await;
    app.agent().await.ask("free").await;
    let step = "The grant needs no approval.";
    let copies = |text: String| text.matches(step).count();
    let in_rows = copies(app.database.dump(&[]).await);
    assert_eq!(in_rows, 1);
    assert_eq!(copies(traces(&app).await) > in_rows, app.database.url.starts_with("sqlite"));
}

#[tokio::test]
async fn no_copy_of_the_text_survives_and_the_log_still_verifies() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = marked_request(&app, &agent).await;
    let denied = agent.ask_with("free", json!({"call": {"tool": "free", "domain": MARKER}})).await;
    assert!(traces(&app).await.contains(MARKER));

    erase(&app, &denied).await;
    let erased = erase(&app, &request).await;

    let traces = traces(&app).await;
    assert!(!traces.contains(MARKER) && !traces.contains(text(&request["request_hash"])));
    assert_has(
        &erased,
        json!({"state": "executed", "call": {"tool": "single"}, "request_hash": "", "summary": null}),
    );
    assert_eq!(erased["votes"][0]["username"], "admin");
    assert_eq!(erase(&app, &request).await, erased);
    assert!(
        app.verify_log()
            .await
            .contains("Requests without their content: 2. Erasures in the log: 2.")
    );
    let id = json!({"id": request["id"]});
    let replay = app.admin.ok("requests/replay", id.clone()).await;
    assert!(
        replay["reproduced"].is_null()
            && replay["missing"].as_array().unwrap().contains(&json!("call"))
    );
    let receipt = app.admin.ok("requests/receipt", id.clone()).await;
    assert!(
        verify(&receipt.to_string(), text(&receipt["verifier_key"]), None)
            .unwrap()
            .contains("admin: Erased")
    );
    app.admin.ok("/api/console/card", id).await;
    let session = app.admin.ok("sessions/get", json!({"session_id": request["session_id"]})).await;
    assert_has(&session, json!({"session": null, "allowances": []}));
}

#[tokio::test]
async fn erasures_in_any_order_leave_nothing_in_the_files() {
    let app = App::start().await;
    let agent = app.agent().await;
    let mut random = Xoshiro256PlusPlus::seed_from_u64(7);
    let mut requests = Vec::new();
    for number in 0..60 {
        let secret = format!("secret-{number}-end");
        let padding = "x".repeat(random.random_range(0..3000));
        let call = json!({"tool": "free", "arguments": {"padding": padding, "secret": secret}});
        requests
            .push((agent.ask_with("free", json!({"call": call, "summary": secret})).await, secret));
    }
    requests.shuffle(&mut random);
    for some in requests.chunks(10) {
        for (request, _) in some {
            erase(&app, request).await;
        }
        let traces = traces(&app).await;
        assert_eq!(
            some.iter().map(|(_, secret)| secret).find(|secret| traces.contains(*secret)),
            None
        );
    }
}

#[tokio::test]
async fn an_erased_request_cannot_be_used_and_gains_no_new_text() {
    let app = App::start().await;
    let agent = app.agent().await;
    let keyed = json!({"idempotency_key": "k"});
    let pending = agent.ask("single").await;
    let approved = agent.ask_with("free", keyed.clone()).await;
    let running = agent.ask_with("free", json!({"consume": true})).await;
    for request in [&pending, &approved] {
        assert_has(
            &erase(&app, request).await,
            json!({"state": "cancelled", "reason_code": "content_erased"}),
        );
    }
    erase(&app, &running).await;
    app.admin.ok("rules/create", json!({"name": "n", "when": "false", "effect": "deny"})).await;

    app.admin.vote(&pending, "approve").await.refused(409);
    assert_eq!(agent.consume(&approved).await, "cancelled");
    assert_eq!(agent.consume(&running).await, "already_consumed");
    agent
        .post("requests/create", merged(keyed, json!({"call": approved["call"]})))
        .await
        .refused(409);
    let evidence =
        json!([{"source_type": MARKER, "source_uid": "u", "version": 1, "point_key": "p"}]);
    let report = json!({"id": running["id"], "status": "executed", "evidence_refs": evidence});
    assert_eq!(agent.ok("requests/complete", report).await["state"], "executed");
    let traces = traces(&app).await;
    assert!(!traces.contains(MARKER) && !traces.contains(text(&approved["request_hash"])));
}

#[tokio::test]
async fn retention_erases_what_is_older_than_its_days() {
    let app = App::with(|settings| {
        settings.retention_days = "2".parse().ok();
        settings.sign_in.idle_minutes = settings.sign_in.absolute_minutes;
    })
    .await;
    let agent = app.agent().await;
    marked_request(&app, &agent).await;
    agent.signal(&format!("{MARKER} 2"), "confidence_drop", "low").await;
    agent.batch("many", &["free"; 100]).await;
    let open = agent.ask_with("single", json!({"ttl_seconds": 600_000})).await;
    app.advance(TimeDelta::days(1));
    let recent = agent.ask("free").await;
    app.engine.sweep().await.unwrap();
    assert!(traces(&app).await.contains(MARKER));

    app.advance(TimeDelta::hours(25));
    app.engine.sweep().await.unwrap();

    assert!(!traces(&app).await.contains(MARKER));
    assert_eq!(agent.reread(&open).await["reason_code"], "content_erased");
    assert_eq!(agent.reread(&recent).await["call"], recent["call"]);
    let exceptions = app.admin.ok("audit/list", json!({"exception": "erasure"})).await;
    assert_eq!(
        exceptions["items"]
            .as_array()
            .unwrap()
            .iter()
            .map(|entry| &entry["event"]["data"]["requests"])
            .collect::<Vec<_>>(),
        [102]
    );
    assert!(app.verify_log().await.contains("Erasures in the log: 102."));
}

#[tokio::test]
async fn every_request_of_a_session_can_be_erased_in_turn() {
    let app = App::start().await;
    let agent = app.agent().await;
    for _ in 0..3 {
        let requests = [agent.ask_in(MARKER, "free").await, agent.ask_in(MARKER, "single").await];
        for request in &requests {
            assert!(erase(&app, request).await["erased_at"].is_string());
        }
    }
    assert!(!traces(&app).await.contains(MARKER));
    assert!(app.verify_log().await.contains("Erasures in the log: 6."));
}

#[tokio::test]
async fn a_batchs_comment_goes_with_any_of_its_calls() {
    for decision in ["approve", "deny"] {
        let app = App::start().await;
        let agent = app.agent().await;
        agent.escalate("s").await;
        let batch = agent.batch("s", &["free", "free", "unknown"]).await;
        let vote = json!({"id": batch["id"], "batch_hash": batch["batch_hash"], "decision": decision, "comment": MARKER});
        app.admin.ok("batches/vote", vote).await;
        let kept = &batch["requests"][0];
        assert_eq!(agent.reread(kept).await["batch_comment"], MARKER);

        erase(&app, &batch["requests"][2]).await;

        assert!(
            !traces(&app).await.contains(MARKER)
                && !agent.reread(kept).await.to_string().contains(MARKER)
        );
        assert_eq!(agent.reread(kept).await["call"], kept["call"]);
        assert_eq!(
            app.admin.ok("requests/replay", json!({"id": kept["id"]})).await["reproduced"],
            true
        );
        app.verify_log().await;
    }
}
