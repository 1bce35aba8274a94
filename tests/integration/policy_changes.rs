//! Open requests while policy changes under them.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

async fn card(app: &App, request: &Value) -> Value {
    app.admin.ok("/api/console/card", json!({"id": request["id"]})).await
}

/// Too large to be judged inside the writer.
fn large_call() -> Value {
    json!({"call": {"tool": "free", "arguments": {"cents": 100, "text": "x".repeat(10_000)}}})
}

async fn add_rule(app: &App, when: &str, effect: &str) -> Value {
    app.admin
        .ok("rules/create", json!({"name": uuid::Uuid::now_v7(), "when": when, "effect": effect}))
        .await
}

#[tokio::test]
async fn a_card_shows_todays_policy_and_a_denial_keeps_its_vote() {
    let app = App::start().await;
    let agent = app.agent().await;
    let grant = app.grant(&agent, json!({"tool": "brief"})).await;
    let request = agent.ask("brief").await;
    assert_has(
        &card(&app, &request).await,
        json!({"is_now_denied": false, "cannot_approve": null}),
    );

    app.admin.ok("grants/revoke", json!({"grant_id": grant["id"]})).await;

    let shown = card(&app, &request).await;
    assert!(shown["is_now_denied"] == true && shown["cannot_approve"].is_string(), "{shown}");
    assert!(text(&shown["steps"][0]["detail"]).starts_with("No grant lets"));
    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "deny", "comment": "Ask first"});
    let denied = app.admin.ok("requests/vote", vote).await;
    assert_eq!(denied["reason_code"], "approval_rejected");
    assert_eq!(denied["votes"][0]["comment"], "Ask first");
    assert_eq!(app.database.story(&request).await, ["created", "voted"]);
}

#[tokio::test]
async fn a_card_asks_for_as_many_people_as_a_new_rule_does() {
    let app = App::start().await;
    let request = app.agent().await.ask("single").await;
    let rule = add_rule(&app, "args.cents > 1", "require_dual_control").await;
    assert_eq!(card(&app, &request).await["request"]["approvals_required"], 2);
    app.admin.ok("rules/revoke", json!({"rule_id": rule["id"]})).await;
    assert_eq!(card(&app, &request).await["request"]["approvals_required"], 1);
}

#[tokio::test]
async fn a_whole_batch_is_held_to_a_rule_that_came_after_it() {
    let app = App::start().await;
    let agent = app.agent().await;
    agent.escalate("s").await;
    let batch = agent
        .ok("requests/batch", json!({"session": "s", "requests": vec![large_call(); 40]}))
        .await;
    add_rule(&app, "tool == 'free'", "deny").await;

    let confirmed = app.admin.vote_on_batch(&batch, "approve").await.ok();

    assert!(
        confirmed["requests"]
            .as_array()
            .unwrap()
            .iter()
            .all(|request| request["reason_code"] == "rule_denied")
    );
}

#[tokio::test]
async fn refusals_past_the_logged_ones_still_follow_each_new_rule() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask_with("free", large_call()).await;
    let other = json!({"call": {"tool": "free"}});
    for _ in 0..101 {
        agent.consume_with(&request, other.clone()).await;
    }
    add_rule(&app, "args.cents > 1000", "deny").await;
    let outcomes = join_all((0..16).map(|_| agent.consume_with(&request, other.clone()))).await;
    assert!(outcomes.iter().all(|outcome| outcome == "request_mismatch"));

    add_rule(&app, "args.cents > 10", "deny").await;

    assert_eq!(agent.consume(&request).await, "denied");
}

#[tokio::test]
async fn calls_that_cross_changes_of_policy_are_judged_by_the_policy_that_is_logged_before_them() {
    let app = App::start().await;
    let agent = app.agent().await;
    let switching = async {
        for _ in 0..10 {
            let rule = add_rule(&app, "args.cents > 10", "deny").await;
            app.admin.ok("rules/revoke", json!({"rule_id": rule["id"]})).await;
        }
    };
    let asking = join_all((0..4).map(|_| async {
        for _ in 0..5 {
            agent.ask("free").await;
            while agent.post("requests/create", large_call()).await.status == 503 {}
        }
    }));
    tokio::join!(switching, asking);

    let mut expected = "authorized";
    for event in app.database.events().await {
        match text(&event["kind"]) {
            "rule.created" => expected = "denied",
            "rule.revoked" => expected = "authorized",
            "request.created" => assert_eq!(event["request"]["state"], expected),
            _ => {}
        }
    }
}

#[tokio::test]
async fn a_rule_that_could_never_work_is_refused() {
    let app = App::start().await;
    app.agent().await;
    for when in [
        "environment == 'Production'",
        "'prod' == environment",
        "environment in ['test', 'staging']",
    ] {
        app.admin
            .post("rules/create", json!({"name": "n", "when": when, "effect": "deny"}))
            .await
            .invalid("when");
    }
    for name in ["first", "second"] {
        app.group(name, &["admin"]).await;
    }
    let escalating = |seconds| {
        let approvers =
            json!({"group": "first", "escalate_to": "second", "escalate_after_seconds": seconds});
        json!({"name": "n", "when": "environment == 'production'", "effect": "require_approval", "approvers": approvers})
    };
    app.admin
        .post("rules/create", escalating(300))
        .await
        .invalid("approvers.escalate_after_seconds");
    app.admin.ok("rules/create", escalating(299)).await;
}

#[tokio::test]
async fn the_coding_template_keeps_the_chosen_autonomy() {
    let app = App::start().await;
    for (autonomy, count) in
        [("read_only", 1), ("approval_execution", 4), ("low_risk_automatic", 4)]
    {
        let input = definition(json!({"autonomy": autonomy, "template": "coding-agent"}));
        let enlisted = app.admin.ok("/api/console/enlist", input).await;
        assert_eq!(enlisted["agent"]["autonomy"], autonomy);
        assert_eq!(enlisted["grants"].as_array().unwrap().len(), count, "{autonomy}");
    }
}
