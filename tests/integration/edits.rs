//! Approving a call with other arguments than it was asked with.

use serde_json::{Value, json};

use crate::harness::*;

async fn editable(agent: &Agent, tool: &str) -> Value {
    agent.ask_with(tool, json!({"accepts_edits": true, "idempotency_key": tool})).await
}

async fn edit(person: &Client, request: &Value, cents: u32) -> Answer {
    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "arguments": {"cents": cents}});
    person.post("requests/vote", vote).await
}

#[tokio::test]
async fn the_edit_has_its_own_hash_and_the_original_can_never_be_consumed() {
    let app = App::start().await;
    let agent = app.agent().await;
    let asked = editable(&agent, "single").await;

    let edited = edit(&app.admin, &asked, 50).await.ok();

    assert_has(
        &edited,
        json!({"state": "authorized", "edited_by": "admin", "original_call": asked["call"]}),
    );
    assert_eq!(edited["call"]["arguments"], json!({"cents": 50}));
    assert_ne!(edited["request_hash"], asked["request_hash"]);
    let again = json!({"accepts_edits": true, "idempotency_key": "single", "consume": true});
    assert_eq!(agent.ask_with("single", again).await["outcome"], "request_mismatch");
    assert_eq!(agent.consume(&asked).await, "request_mismatch");
    assert_eq!(agent.consume(&edited).await, "granted");
    assert_eq!(
        app.database.story(&asked).await,
        ["created", "edited", "voted", "consume_refused", "consumed"]
    );

    let key = app.export().await.key;
    let receipt = app.admin.ok("requests/receipt", json!({"id": asked["id"]})).await;
    let report = verify(&receipt.to_string(), &key, None).unwrap();
    assert!(report.contains(r#"Call: {"arguments":{"cents":50}"#), "{report}");
}

#[tokio::test]
async fn an_edit_that_one_vote_does_not_satisfy_changes_nothing() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.group("finance", &[]).await;
    for (cents, rule) in [
        (1, json!({"effect": "deny"})),
        (2, json!({"effect": "require_dual_control"})),
        (3, json!({"effect": "require_approval", "approvers": {"group": "finance"}})),
    ] {
        let when = format!("args.cents == {cents}");
        app.admin.ok("rules/create", merged(json!({"name": when, "when": when}), rule)).await;
    }
    let asked = editable(&agent, "single").await;

    for (cents, status) in [(1, 409), (2, 409), (3, 403), (100, 400)] {
        edit(&app.admin, &asked, cents).await.refused(status);
    }

    assert_eq!(app.database.story(&asked).await, ["created"]);
    assert_eq!(app.admin.approve(&asked).await["call"], asked["call"]);
}

#[tokio::test]
async fn only_a_single_approval_that_accepts_edits_can_be_edited() {
    let app = App::start().await;
    let agent = app.agent().await;
    edit(&app.admin, &agent.ask("single").await, 50).await.invalid("arguments");
    edit(&app.admin, &editable(&agent, "dual").await, 50).await.refused(409);
}

#[tokio::test]
async fn of_two_edits_and_a_plain_approval_at_once_one_wins() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let third = app.operator("third").await;
    let asked = editable(&agent, "single").await;

    let answers = tokio::join!(
        edit(&app.admin, &asked, 1),
        edit(&second, &asked, 2),
        third.vote(&asked, "approve")
    );

    let won: Vec<_> =
        <[Answer; 3]>::from(answers).into_iter().filter(|answer| answer.status == 200).collect();
    assert_eq!(won.len(), 1);
    assert_eq!(agent.consume(&won[0].ok()).await, "granted");
}

#[tokio::test]
async fn a_vote_on_the_original_never_counts_for_the_edit() {
    let app = App::start().await;
    let lead = app.operator("lead").await;
    let sre = app.operator("one").await;
    app.group("leads", &["lead"]).await;
    app.group("sre", &["one"]).await;
    let agent = app.agent().await;
    let asked = editable(&agent, "single").await;
    lead.approve(&asked).await;
    for (group, when) in [("sre", "true"), ("leads", "args.cents == 999")] {
        let rule = json!({"name": group, "when": when, "effect": "require_approval", "approvers": {"group": group}});
        app.admin.ok("rules/create", rule).await;
    }

    edit(&sre, &asked, 999).await.refused(409);

    assert_eq!(agent.reread(&asked).await["call"], asked["call"]);
}
