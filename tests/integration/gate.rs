//! A request from its creation to its outcome.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn a_call_is_asked_awaited_approved_consumed_and_completed() {
    let app = App::start().await;
    let agent = app.agent().await;

    let request = agent.ask_with("single", json!({"summary": "Refund"})).await;
    assert_has(
        &request,
        json!({
            "state": "pending_approval", "reason_code": "approval_required", "approvals_required": 1, "risk": "medium",
            "summary": "Refund", "call": {"tool": "single", "arguments": {"cents": 100}}, "key_name": "test key",
            "action": "execute", "domain": "shop", "environment": "test",
            "url": format!("{}/requests/{}", agent.origin, text(&request["id"])),
        }),
    );
    assert_eq!(agent.consume(&request).await, "pending");

    let wait = agent.ok("requests/wait", json!({"id": request["id"], "timeout_seconds": 60}));
    let (awaited, approved) = tokio::join!(wait, app.admin.approve(&request));
    assert_eq!(awaited, approved);
    assert_has(&approved, json!({"state": "authorized", "reason_code": "approval_granted"}));
    assert_has(
        &approved["votes"][0],
        json!({"username": "admin", "roles": ["admin", "operator"], "signed_in_with": "password"}),
    );

    assert_eq!(agent.consume(&request).await, "granted");
    assert!(text(&agent.reread(&request).await["reason"]).contains("Outcome unknown"));

    let evidence = json!([{"source_type": "ticket", "source_uid": "T-1", "version": 3, "point_key": "refund"}]);
    let report = json!({"id": request["id"], "status": "executed", "output": true, "evidence_refs": evidence});
    let done = agent.ok("requests/complete", report.clone()).await;
    assert_has(&done, json!({"state": "executed", "reason_code": "execution_evidence_recorded"}));
    let sha256_of_true = "b5bea41b6c623f7c09f1bf24dcae58ebab3c0cdd90ad966bc43a45b44867e12b";
    assert_has(
        &done["completion"],
        json!({"output_digest": sha256_of_true, "evidence_refs": evidence}),
    );

    assert_eq!(agent.ok("requests/complete", report.clone()).await, done);
    agent.post("requests/complete", merged(report, json!({"status": "failed"}))).await.refused(409);
    assert_eq!(
        app.database.story(&request).await,
        ["created", "consume_refused", "voted", "consumed", "completed"]
    );
}

#[tokio::test]
async fn policy_decides_who_is_needed() {
    let app = App::start().await;
    let automatic = app.agent().await;
    let careful = app.agent_with(json!({"autonomy": "approval_execution"})).await;
    app.grant(&careful, json!({"tool": "look.*", "action": "read", "requires_approval": false}))
        .await;
    let draft = app.draft(json!({})).await;

    for (agent, tool, beside, state, code, approvals) in [
        (&automatic, "free", json!({}), "authorized", "policy_allowed", 0),
        (&careful, "free", json!({}), "pending_approval", "approval_required", 1),
        (&careful, "look.up", json!({}), "authorized", "policy_allowed", 0),
        (&automatic, "dual", json!({"risk": "high"}), "pending_approval", "approval_required", 2),
        (&automatic, "manual", json!({}), "pending_approval", "approval_required", 2),
        (&automatic, "look.up", json!({}), "denied", "tool_not_granted", 0),
        (&automatic, "dual", json!({"risk": "low"}), "denied", "risk_classification_mismatch", 0),
        (&automatic, "single", json!({"unattended": true}), "denied", "approval_unavailable", 0),
        (&automatic, "free", json!({"unattended": true}), "authorized", "policy_allowed", 0),
        (&draft, "free", json!({}), "denied", "agent_not_active", 0),
    ] {
        let request = agent.ask_with(tool, beside).await;
        assert_has(
            &request,
            json!({"state": state, "reason_code": code, "approvals_required": approvals}),
        );
    }
    for elsewhere in [
        json!({"domain": "bank"}),
        json!({"environment": "production"}),
        json!({"interface": "mcp"}),
        json!({"action": "read"}),
    ] {
        let request = automatic
            .ok("requests/create", json!({"call": merged(json!({"tool": "free"}), elsewhere)}))
            .await;
        assert_eq!(request["reason_code"], "tool_not_granted");
    }
}

#[tokio::test]
async fn an_agent_with_several_domains_must_name_one() {
    let app = App::start().await;
    let agent = app.agent_with(json!({"domains": ["shop", "bank"]})).await;

    let answer = agent.post("requests/create", json!({"call": {"tool": "free"}})).await;

    answer.invalid("call.domain");
    assert!(answer.text.contains("bank, shop"));
}

#[tokio::test]
async fn a_denial_is_final_and_carries_its_comment() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;

    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "deny", "comment": "Wrong order"});
    assert_has(
        &app.admin.ok("requests/vote", vote).await,
        json!({"state": "denied", "reason_code": "approval_rejected"}),
    );

    app.admin.vote(&request, "approve").await.refused(409);
    let spent =
        agent.ok("requests/consume", json!({"id": request["id"], "call": request["call"]})).await;
    assert_eq!(spent["outcome"], "denied");
    assert!(text(&spent["reason"]).contains("Wrong order"));
}

#[tokio::test]
async fn no_vote_lifts_a_policy_denial() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("ungranted").await;

    app.admin.vote(&request, "approve").await.refused(409);
    app.admin.claim(&request).await.refused(409);

    assert_eq!(agent.consume(&request).await, "denied");
}

#[tokio::test]
async fn a_vote_must_name_the_hash_that_was_shown() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;
    let other = agent.ask("dual").await;

    let answer = app
        .admin
        .vote(&merged(request.clone(), json!({"request_hash": other["request_hash"]})), "approve")
        .await;

    assert_has(&answer.refused(409), json!({"code": "stale", "field": "request_hash"}));
    assert_eq!(agent.reread(&request).await, request);
}

#[tokio::test]
async fn identical_calls_do_not_share_an_approval() {
    let app = App::start().await;
    let agent = app.agent().await;
    let requests = join_all([(); 3].map(|()| agent.ask("single"))).await;

    app.admin.approve(&requests[1]).await;

    assert_eq!(
        join_all(requests.iter().map(|request| agent.consume(request))).await,
        ["pending", "granted", "pending"]
    );
}

#[tokio::test]
async fn retries_with_one_idempotency_key_make_one_request() {
    let app = App::start().await;
    let agent = app.agent().await;
    let other = app.agent().await;
    let key = json!({"idempotency_key": "once"});

    let requests = join_all([(); 4].map(|()| agent.ask_with("single", key.clone()))).await;

    assert!(requests.iter().all(|request| *request == requests[0]));
    assert_eq!(agent.ok("requests/list", json!({})).await["items"], json!([requests[0]]));
    let another_call = merged(key.clone(), json!({"call": {"tool": "single"}}));
    assert_eq!(
        agent.post("requests/create", another_call).await.refused(409)["field"],
        "idempotency_key"
    );
    assert_ne!(other.ask_with("single", key).await["id"], requests[0]["id"]);
}

#[tokio::test]
async fn cancelling_ends_an_open_request_and_wakes_its_waiter() {
    let app = App::start().await;
    let agent = app.agent().await;
    let pending = agent.ask("single").await;
    let spent = agent.ask_with("free", json!({"consume": true})).await;
    let id = json!({"id": pending["id"]});

    let (awaited, _) = tokio::join!(
        agent.ok("requests/wait", id.clone()),
        app.admin.ok("requests/cancel", id.clone())
    );

    assert_eq!(awaited["state"], "cancelled");
    assert_eq!(agent.ok("requests/cancel", id).await, awaited);
    assert_eq!(agent.consume(&pending).await, "cancelled");
    agent.post("requests/cancel", json!({"id": spent["id"]})).await.refused(409);
}

#[tokio::test]
async fn a_wait_that_times_out_returns_the_pending_request() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;

    assert_eq!(
        agent.ok("requests/wait", json!({"id": request["id"], "timeout_seconds": 0})).await,
        request
    );
}

#[tokio::test]
async fn only_a_consumed_request_can_be_completed() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("free").await;
    let report = json!({"id": request["id"], "status": "executed"});

    agent.post("requests/complete", report.clone()).await.refused(409);
    agent.consume(&request).await;
    app.admin.post("requests/complete", report).await.refused(403);
}

#[tokio::test]
async fn another_agents_request_does_not_exist() {
    let app = App::start().await;
    let owner = app.agent().await;
    let stranger = app.agent().await;
    let request = owner.ask("free").await;

    for operation in ["requests/get", "requests/wait", "requests/cancel"] {
        stranger.post(operation, json!({"id": request["id"]})).await.refused(404);
    }
    stranger
        .post("requests/complete", json!({"id": request["id"], "status": "failed"}))
        .await
        .refused(404);
    stranger.post("requests/list", json!({"agent_id": owner.id})).await.refused(404);
    stranger.post("agents/get", json!({"agent_id": owner.id})).await.refused(404);
    assert_eq!(stranger.consume(&request).await, "not_found");
    assert_eq!(stranger.ok("requests/list", json!({})).await["items"], json!([]));
    assert_ne!(stranger.ask("free").await["request_hash"], request["request_hash"]);
    assert_eq!(owner.consume(&request).await, "granted");
}

#[tokio::test]
async fn lists_page_from_the_newest_and_filter() {
    let app = App::start().await;
    let agent = app.agent().await;
    let mut pending = Vec::new();
    for _ in 0..5 {
        pending.insert(0, agent.ask("single").await);
        agent.ask("free").await;
    }

    let mut listed = Vec::new();
    let mut cursor = Value::Null;
    for expected in [2, 2, 1] {
        let page = app
            .admin
            .ok("requests/list", json!({"state": "pending_approval", "limit": 2, "cursor": cursor}))
            .await;
        assert_eq!(page["items"].as_array().unwrap().len(), expected);
        listed.extend(page["items"].as_array().unwrap().clone());
        cursor = page["next_cursor"].clone();
    }

    assert_eq!((&listed, cursor), (&pending, Value::Null));
    assert_eq!(
        app.admin.ok("requests/list", json!({"tool": "single", "agent_id": agent.id})).await["items"],
        json!(pending)
    );
}
