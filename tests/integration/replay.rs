use serde_json::{Value, json};

use crate::harness::*;

async fn replay(app: &App, request: &Value) -> Value {
    app.admin.ok("requests/replay", json!({"id": request["id"]})).await
}

fn along(replay: &Value, pick: impl Fn(&Value) -> Value) -> Value {
    replay["timeline"].as_array().unwrap().iter().map(pick).collect()
}

#[tokio::test]
async fn every_kind_of_decision_is_reproduced_however_policy_has_changed() {
    let app = App::start().await;
    let agent = app.agent().await;
    let rule = json!({"name": "n", "when": "args.cents > 1", "effect": "require_approval", "tools": ["free"]});
    let rule = app.admin.ok("rules/create", rule).await;
    app.admin.allow(&agent.ask_in("calm", "single").await, json!({"minutes": 5})).await.ok();
    agent.escalate("risky").await;
    agent.signal("blocked", "prompt_injection", "high").await;
    let mut requests = Vec::new();
    for session in ["calm", "risky", "blocked"] {
        for tool in ["free", "single", "dual", "manual", "ungranted", "drop_database"] {
            requests.push(agent.ask_in(session, tool).await);
        }
    }
    app.admin.ok("rules/revoke", json!({"rule_id": rule["id"]})).await;
    app.transition(&agent, "retire").await.ok();
    app.advance_seconds(3600);

    let before = app.database.dump(&[]).await;
    for request in &requests {
        let replay = replay(&app, request).await;
        assert_has(&replay, json!({"reproduced": true, "missing": [], "altered": []}));
        assert!(!replay["steps"].as_array().unwrap().is_empty());
    }
    assert_eq!(app.database.dump(&[]).await, before);
    assert_has(
        &replay(&app, &requests[0]).await["timeline"][0]["decision"]["rules"][0],
        json!({"name": "n", "revoked_at": null}),
    );
}

#[tokio::test]
async fn the_timeline_shows_who_acted_and_the_state_then() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let request = app.admin.approve(&agent.ask_in("s", "single").await).await;
    agent.signal("s", "confidence_drop", "medium").await;
    let rule = json!({"name": "n", "when": "true", "effect": "require_dual_control", "after_dual_control": "agent"});
    app.admin.ok("rules/create", rule).await;
    app.admin.ok("agents/revise", json!({"agent_id": agent.id, "expected_version": 2, "change_reason": "r", "activate": true})).await;
    second.approve(&request).await;
    agent.consume(&request).await;
    agent.ok("requests/complete", json!({"id": request["id"], "status": "failed"})).await;

    let replay = replay(&app, &request).await;
    let code = &request["agent_code"];
    assert_eq!(
        along(&replay, |at| json!([
            at["entry"]["actor"],
            at["entry"]["state"],
            at["approvals"],
            at["agent_version"],
            at["session_score"],
            at["decision"]["replayed"]
        ])),
        json!([
            [code, "pending_approval", 0, 2, 0.0, "one_person"],
            ["admin", "authorized", 1, 2, 0.0, null],
            ["Twokey", "pending_approval", 1, 3, 0.15, "two_people"],
            ["second", "authorized", 2, 3, 0.15, null],
            [code, "consumed", 2, 3, 0.15, null],
            [code, "failed", 2, 3, 0.15, null],
        ])
    );
    assert_eq!(
        (replay["events"].as_array().unwrap().len(), &replay["reproduced"]),
        (6, &json!(true))
    );
}

#[tokio::test]
async fn facts_changed_behind_its_back_do_not_reproduce() {
    let app = App::start().await;
    let agent = app.agent().await;
    let single = agent.ask("single").await;
    let free = agent.ask("free").await;
    let latest_call = "part = 'call' AND seq = (SELECT MAX(seq) FROM requests)";
    app.database.tamper("contents", latest_call, "100", "1").await;
    assert_has(&replay(&app, &free).await, json!({"reproduced": false, "altered": ["call"]}));

    app.database
        .execute(
            "UPDATE grants SET revision = 1000, document = replace(document, 'medium', 'high')",
        )
        .await;
    app.database.execute("UPDATE head SET governance = 1000").await;
    let replay = replay(&app, &single).await;
    assert_has(&replay, json!({"reproduced": false, "altered": []}));
    assert_has(
        &replay["timeline"][0]["decision"],
        json!({"recorded": "one_person", "replayed": "by_hand"}),
    );
}
