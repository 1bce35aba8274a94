//! An approval is spent once, on exactly its call, and only while policy still agrees.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_changed_call_is_refused_and_logged_and_the_true_one_still_consumes() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;
    app.admin.approve(&request).await;

    for change in [
        json!({"arguments": {"cents": 101}}),
        json!({"arguments": {"cents": "100"}}),
        json!({"arguments": {"cents": 100, "env": {"LD_PRELOAD": "x"}}}),
        json!({"arguments": {"cents": 100, "extra": null}}),
        json!({"tool": "free"}),
        json!({"egress_target": "elsewhere.example.com"}),
        json!({"mutation_verb": "DELETE"}),
        json!({"secret_scope": "all"}),
    ] {
        let call = merged(request["call"].clone(), change);
        assert_eq!(
            agent.consume_with(&request, json!({"call": call})).await,
            "request_mismatch",
            "{call}"
        );
        let logged = app.database.events().await.pop().unwrap();
        assert_has(
            &logged,
            json!({"kind": "request.consume_refused", "data": {"outcome": "request_mismatch"}}),
        );
    }

    let respelled = r#"{"secret_scope": null, "arguments": {"\u0063ents": 1e2}, "tool": "single"}"#;
    let answer = agent
        .post_raw(
            "requests/consume",
            format!(r#"{{"id": {}, "call": {respelled}}}"#, request["id"]),
        )
        .await;
    assert_eq!(answer.ok()["outcome"], "granted");
}

#[tokio::test]
async fn large_integers_are_bound_digit_for_digit() {
    let app = App::start().await;
    let agent = app.agent().await;
    let call = |id: u64| json!({"call": {"tool": "free", "arguments": {"id": id}}});

    let request = agent.ok("requests/create", call(u64::MAX)).await;

    assert_eq!(request["call"]["arguments"]["id"], u64::MAX);
    assert_eq!(agent.consume_with(&request, call(u64::MAX - 1)).await, "request_mismatch");
    assert_eq!(agent.consume(&request).await, "granted");
}

#[tokio::test]
async fn a_lost_answer_can_be_asked_for_again_by_the_same_attempt_only() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("free").await;
    let attempt = json!({"attempt_id": "first"});
    assert_eq!(agent.consume_with(&request, attempt.clone()).await, "granted");

    app.advance_seconds(60);
    assert_eq!(agent.consume_with(&request, attempt.clone()).await, "granted");
    for other in [
        json!({}),
        json!({"attempt_id": "second"}),
        json!({"attempt_id": "first", "call": {"tool": "free"}}),
    ] {
        assert_eq!(agent.consume_with(&request, other).await, "already_consumed");
    }
    app.advance_seconds(1);
    assert_eq!(agent.consume_with(&request, attempt).await, "already_consumed");
}

#[tokio::test]
async fn a_retry_ends_with_the_outcome_or_with_the_policy() {
    let app = App::start().await;
    let agent = app.agent().await;
    let at_once = json!({"consume": true, "attempt_id": "first"});
    let completed = agent.ask_with("free", at_once.clone()).await;
    let suspended = agent.ask_with("free", at_once).await;
    let retry = json!({"attempt_id": "first"});

    agent.ok("requests/complete", json!({"id": completed["id"], "status": "executed"})).await;
    assert_eq!(agent.consume_with(&completed, retry.clone()).await, "already_consumed");
    app.transition(&agent, "suspend").await.ok();
    assert_eq!(agent.consume_with(&suspended, retry).await, "already_consumed");
}

#[tokio::test]
async fn create_can_consume_in_the_same_step() {
    let app = App::start().await;
    let agent = app.agent().await;
    let body =
        |attempt: &str| json!({"consume": true, "attempt_id": attempt, "idempotency_key": "k"});

    assert_has(
        &agent.ask_with("free", body("a")).await,
        json!({"state": "consumed", "outcome": "granted"}),
    );
    assert_eq!(agent.ask_with("free", body("a")).await["outcome"], "granted");
    assert_eq!(agent.ask_with("free", body("b")).await["outcome"], "already_consumed");
    assert_eq!(agent.ask_with("single", json!({"consume": true})).await["outcome"], "pending");
    assert_eq!(agent.ask_with("ungranted", json!({"consume": true})).await["outcome"], "denied");
}

#[tokio::test]
async fn of_a_consume_and_a_cancel_one_wins() {
    let app = App::start().await;
    let agent = app.agent().await;
    let requests = join_all([(); 20].map(|()| agent.ask("free"))).await;

    for request in &requests {
        let cancel = app.admin.post("requests/cancel", json!({"id": request["id"]}));
        let (outcome, cancel) = tokio::join!(agent.consume(request), cancel);
        assert!(matches!((outcome.as_str(), cancel.status), ("granted", 409) | ("cancelled", 200)));
    }
}

#[tokio::test]
async fn a_revoked_grant_stops_votes_and_consumes() {
    let app = App::start().await;
    let agent = app.agent().await;
    let grant = app.grant(&agent, json!({})).await;
    let approved = agent.ask("other").await;
    let pending = agent.ask("other").await;
    app.admin.approve(&approved).await;

    app.admin.ok("grants/revoke", json!({"grant_id": grant["id"]})).await;

    assert_eq!(agent.consume(&approved).await, "denied");
    assert_has(
        &app.admin.approve(&pending).await,
        json!({"state": "denied", "reason_code": "tool_not_granted", "votes": []}),
    );
}

#[tokio::test]
async fn a_stricter_grant_sends_an_approved_request_back_to_the_queue() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let request = agent.ask("single").await;
    app.admin.approve(&request).await;

    app.grant(&agent, json!({"tool": "single", "risk": "high"})).await;

    assert_eq!(agent.consume(&request).await, "pending");
    assert_has(
        &agent.reread(&request).await,
        json!({"approvals": 1, "approvals_required": 2, "risk": "high"}),
    );
    assert_eq!(second.approve(&request).await["state"], "approved_for_manual_execution");
}

#[tokio::test]
async fn a_looser_grant_does_not_ease_an_open_request() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.grant(&agent, json!({"tool": "files.*", "risk": "high"})).await;
    let request = agent.ask("files.read").await;

    app.grant(&agent, json!({"tool": "files.read", "risk": "low", "requires_approval": false}))
        .await;

    assert_eq!(agent.ask("files.read").await["state"], "authorized");
    assert_has(
        &app.admin.approve(&request).await,
        json!({"state": "pending_approval", "approvals_required": 2}),
    );
}

#[tokio::test]
async fn a_disabled_voters_approval_stops_counting() {
    let app = App::start().await;
    let agent = app.agent().await;
    let voter = app.operator("voter").await;
    let request = agent.ask("single").await;
    voter.approve(&request).await;

    app.disable(&voter).await;

    assert_eq!(agent.consume(&request).await, "pending");
    assert_eq!(agent.reread(&request).await["votes"][0]["valid"], false);
    app.admin.approve(&request).await;
    assert_eq!(agent.consume(&request).await, "granted");
}

#[tokio::test]
async fn nothing_is_granted_while_the_log_cannot_be_written() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("free").await;

    app.database.execute("ALTER TABLE events RENAME TO broken").await;
    let answer =
        agent.post("requests/consume", json!({"id": request["id"], "call": request["call"]})).await;
    assert!(!text(&answer.refused(503)["message"]).contains("events"));
    agent
        .post("requests/create", json!({"call": {"tool": "free"}, "consume": true}))
        .await
        .refused(503);

    app.database.execute("ALTER TABLE broken RENAME TO events").await;
    assert_eq!(agent.ok("requests/list", json!({})).await["items"], json!([request]));
    assert_eq!(agent.consume(&request).await, "granted");
}
