use serde_json::{Value, json};

use crate::harness::*;

const EACH_KIND: [&str; 4] = ["free", "single", "dual", "unknown"];

fn states(batch: &Value) -> Vec<&str> {
    batch["requests"].as_array().unwrap().iter().map(|request| text(&request["state"])).collect()
}

async fn queue(app: &App) -> Vec<Value> {
    let queue = app
        .admin
        .ok("/api/console/queue", json!({"view": "needs-me", "limit": 100, "shown": []}))
        .await;
    queue["rows"].as_array().unwrap().clone()
}

#[tokio::test]
async fn in_a_calm_session_each_call_is_a_request_of_its_own() {
    let app = App::start().await;
    let agent = app.agent().await;
    let batch = agent.batch("s", &EACH_KIND).await;
    assert_has(&batch, json!({"confirmation_required": false, "state": "not_required"}));
    assert_eq!(states(&batch), ["authorized", "pending_approval", "pending_approval", "denied"]);
    assert_eq!(queue(&app).await.len(), 2);
    app.admin.vote_on_batch(&batch, "approve").await.refused(409);
    app.agent().await.post("batches/get", json!({"id": batch["id"]})).await.refused(404);
}

#[tokio::test]
async fn confirming_lifts_the_escalation_and_nothing_else() {
    let app = App::start().await;
    let agent = app.agent().await;
    agent.escalate("s").await;
    let batch = agent.batch("s", &EACH_KIND).await;
    let [free, single, dual, _] = &batch["requests"].as_array().unwrap()[..] else {
        panic!("{batch}")
    };
    assert_has(&batch, json!({"confirmation_required": true, "state": "pending"}));
    let rows = queue(&app).await;
    assert_eq!((rows.len(), &rows[0]["batch"]["calls"]), (1, &json!(4)));
    assert_eq!(agent.consume(free).await, "pending");
    app.admin.vote(free, "approve").await.refused(409);

    let other = agent.batch("s", &EACH_KIND).await;
    let swapped = merged(batch.clone(), json!({"batch_hash": other["batch_hash"]}));
    assert_eq!(app.admin.vote_on_batch(&swapped, "approve").await.refused(409)["code"], "stale");
    let token = app.admin.ok("tokens/create", json!({"name": "script"})).await;
    app.anonymous
        .with_bearer(text(&token["token"]))
        .vote_on_batch(&batch, "approve")
        .await
        .refused(403);

    let confirmed = app.admin.vote_on_batch(&batch, "approve").await.ok();
    assert_has(&confirmed, json!({"state": "confirmed", "decided_by": "admin"}));
    assert_eq!(
        states(&confirmed),
        ["authorized", "pending_approval", "pending_approval", "denied"]
    );
    app.admin.vote_on_batch(&batch, "deny").await.refused(409);
    assert_eq!(agent.consume(free).await, "granted");
    assert_eq!(app.admin.approve(single).await["state"], "authorized");
    assert_has(
        &app.admin.approve(dual).await,
        json!({"state": "pending_approval", "approvals": 1}),
    );
    assert_eq!(agent.consume(&other["requests"][0]).await, "pending");
}

#[tokio::test]
async fn a_call_approved_by_itself_still_waits_for_its_batch() {
    let app = App::start().await;
    let agent = app.agent().await;
    agent.escalate("s").await;
    let batch = agent.batch("s", &["single", "free"]).await;
    assert_eq!(app.admin.approve(&batch["requests"][0]).await["state"], "pending_approval");
    app.admin.vote(&batch["requests"][1], "deny").await.ok();
    assert_eq!(
        states(&app.admin.vote_on_batch(&batch, "approve").await.ok()),
        ["authorized", "denied"]
    );
}

#[tokio::test]
async fn declining_cancels_every_open_call_and_tells_the_agent_why() {
    let app = App::start().await;
    let agent = app.agent().await;
    agent.escalate("s").await;
    let batch = agent.batch("s", &EACH_KIND).await;
    let vote = json!({"id": batch["id"], "batch_hash": batch["batch_hash"], "decision": "deny", "comment": "Stop there"});
    let (waited, declined) = tokio::join!(
        agent.ok("requests/wait", json!({"id": batch["requests"][1]["id"]})),
        app.admin.ok("batches/vote", vote)
    );
    assert_eq!(states(&declined), ["cancelled", "cancelled", "cancelled", "denied"]);
    assert!(
        waited["reason_code"] == "batch_declined" && text(&waited["reason"]).contains("Stop there"),
        "{waited}"
    );
}

#[tokio::test]
async fn a_confirmation_yields_to_expiry_a_block_and_the_loss_of_its_maker() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    agent
        .ok(
            "sessions/signal",
            json!({"session": "s", "turn": "1", "kind": "prompt_injection", "severity": "medium"}),
        )
        .await;
    let late = agent.batch("s", &["free"]).await;
    app.advance_seconds(300);
    second.vote_on_batch(&late, "approve").await.refused(409);
    assert_eq!(agent.ok("batches/get", json!({"id": late["id"]})).await["state"], "lapsed");

    let voided = agent.batch("s", &["free"]).await;
    second.vote_on_batch(&voided, "approve").await.ok();
    app.disable(&second).await;
    assert_has(
        &agent.reread(&voided["requests"][0]).await,
        json!({"state": "pending_approval", "approvals_required": 1}),
    );

    let overtaken = agent.batch("s", &["free"]).await;
    agent.signal("s", "prompt_injection", "medium").await;
    assert_eq!(states(&app.admin.vote_on_batch(&overtaken, "approve").await.ok()), ["denied"]);
}

#[tokio::test]
async fn a_batch_is_one_turn_and_counts_each_signal_once_wherever_it_stands() {
    let app = App::start().await;
    let agent = app.agent().await;
    agent.signal("s", "policy_violation", "medium").await;
    let calls = ["free", "drop_database", "export_secrets"];
    let requests: Vec<_> =
        calls.iter().map(|tool| json!({"call": {"tool": tool}, "turn": tool})).collect();
    for _ in 0..2 {
        let batch = agent.ok("requests/batch", json!({"session": "s", "requests": requests})).await;
        assert_eq!(states(&batch), ["pending_approval", "denied", "denied"]);
        assert_eq!(agent.session("s").await["score"], 0.57991);
    }
}

#[tokio::test]
async fn a_batch_is_whole_or_nothing_and_can_be_sent_again() {
    let app = App::start().await;
    let agent = app.agent().await;
    let good = json!({"call": {"tool": "drop_database"}, "idempotency_key": "k"});
    let before = app.database.event_count().await;
    let post = async |requests| {
        agent.post("requests/batch", json!({"session": "s", "requests": requests})).await
    };
    for (bad, field) in [
        (json!({"on_behalf_of": "nobody"}), "on_behalf_of"),
        (json!({"session": "other"}), "session"),
        (json!({"idempotency_key": "k"}), "idempotency_key"),
        (json!({"call": {"tool": "a b"}}), "call.tool"),
        (json!({"call": ["free", {}]}), "call"),
    ] {
        post(json!([good, merged(json!({"call": {"tool": "free"}}), bad)]))
            .await
            .invalid(&format!("requests[1].{field}"));
    }
    let free = json!({"call": {"tool": "free"}, "consume": true});
    post(json!(vec![&free; 101])).await.invalid("requests");
    assert_eq!(app.database.event_count().await, before);

    let first = post(json!([good])).await.ok();
    assert_eq!(post(json!([good])).await.ok(), first);
    post(json!([good, free])).await.refused(409);
    let full = post(json!(vec![&free; 100])).await.ok();
    assert_eq!(full["requests"][99]["outcome"], "granted");
}

#[tokio::test]
async fn what_its_calls_do_later_counts_once_too() {
    let app = App::start().await;
    let agent = app.agent().await;
    let batch = agent.batch("s", &["free"; 3]).await;
    for (number, request) in batch["requests"].as_array().unwrap().iter().enumerate() {
        let other = json!({"call": {"tool": "free", "arguments": {"number": number}}});
        assert_eq!(agent.consume_with(request, other).await, "request_mismatch");
    }
    assert_eq!(agent.session("s").await["score"], 0.25);
}
