//! "Approve and remember".

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::harness::*;

/// An effect, and what it would be remembered by.
type Part<'a> = (&'a str, Option<&'a str>);

const TEST: Part<'_> = ("run_project_code", Some("cargo test"));
const COMMIT: Part<'_> = ("run_project_code", Some("git commit"));
const PUSH: Part<'_> = ("publish", None);
const READ: Part<'_> = ("read", None);

/// As a hook would ask.
fn body(session: &str, tool: &str, repository: &str, parts: &[Part<'_>]) -> Value {
    let part = |(effect, subject): &Part<'_>| json!({"text": "a", "effects": [{"effect": effect, "remember": subject}]});
    let added = json!({"repository": repository, "parts": Vec::from_iter(parts.iter().map(part))});
    json!({
        "session": session, "sources": [{"id": "twokey-hook/codex", "generation": 1}],
        "call": {"tool": tool, "environment": "test", "arguments": {"twokey": added}},
    })
}

pub async fn ask(agent: &Agent, session: &str, parts: &[Part<'_>]) -> Value {
    agent.ok("requests/create", body(session, "single", "/shop", parts)).await
}

pub async fn remember(voter: &Client, request: &Value) -> Answer {
    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "remember": true});
    voter.post("requests/vote", vote).await
}

async fn passes(agent: &Agent, parts: &[Part<'_>]) -> bool {
    ask(agent, "later", parts).await["reason_code"] == "remembered"
}

async fn remembering(app: &App, voter: &Client, parts: &[Part<'_>]) -> Agent {
    let agent = app.agent().await;
    remember(voter, &ask(&agent, "first", parts).await).await.ok();
    agent
}

async fn listed(app: &App, agent: &Agent) -> Value {
    app.admin.ok("remembered/list", json!({"agent_id": agent.id})).await["items"].clone()
}

#[tokio::test]
async fn what_is_remembered_passes_in_later_sessions_and_is_logged() {
    let app = App::start().await;
    let agent = app.agent().await;
    let first = ask(&agent, "first", &[TEST, READ, COMMIT, PUSH]).await;
    assert_eq!(
        first["rememberable"],
        json!(["cargo test (runs project code)", "git commit (runs project code)"])
    );
    assert_has(
        &remember(&app.admin, &first).await.ok(),
        json!({"state": "authorized", "rememberable": []}),
    );
    agent.ok("sessions/end", json!({"session": "first"})).await;

    let passed = ask(&agent, "later", &[READ, COMMIT, TEST]).await;
    assert_has(
        &passed,
        json!({"state": "authorized", "reason_code": "remembered", "remembered": true, "allowed_by": ["admin"]}),
    );
    assert_eq!(agent.consume(&passed).await, "granted");
    assert_eq!(agent.consume(&passed).await, "already_consumed");
    assert_has(
        &listed(&app, &agent).await[0],
        json!({"subject": "cargo test", "repository": "/shop", "uses": 1, "last_used_at": passed["created_at"]}),
    );
    let log = app.database.event_texts().await.concat();
    assert_eq!(log.matches("remembered.created").count(), 2);
    assert!(!log.contains("cargo test"), "an agent's text stays erasable");
    assert_eq!(
        app.admin.ok("requests/replay", json!({"id": passed["id"]})).await["reproduced"],
        true
    );
    app.verify_log().await;
}

#[tokio::test]
async fn it_reaches_no_further_than_was_offered() {
    let app = App::start().await;
    let agent = remembering(&app, &app.admin, &[TEST, ("read_outside", Some("/srv/docs/"))]).await;
    assert!(passes(&agent, &[("read_outside", Some("/srv/docs/api/"))]).await);
    for parts in [
        &[TEST, PUSH][..],
        &[TEST, COMMIT],
        &[TEST, ("leave_sandbox", None)],
        &[READ],
        &[TEST, ("from a later version", None)],
        &[("run_project_code", Some("cargo test in /other"))],
        &[("publish", Some("cargo test"))],
        &[("read_outside", Some("/srv/docs-private/"))],
        &[("write_outside", Some("/srv/docs/"))],
    ] {
        assert!(!passes(&agent, parts).await, "{parts:?}");
    }
    assert_eq!(
        agent.ok("requests/create", body("later", "single", "/other", &[TEST])).await["state"],
        "pending_approval"
    );
    assert!(!passes(&app.agent().await, &[TEST]).await);
}

#[tokio::test]
async fn it_never_outranks_a_rule_dual_control_or_a_risky_session() {
    let app = App::start().await;
    let agent = remembering(&app, &app.admin, &[TEST]).await;
    agent.escalate("risky").await;
    let risky = ask(&agent, "risky", &[TEST]).await;
    let dual = agent.ok("requests/create", body("later", "dual", "/shop", &[TEST])).await;
    let passed = ask(&agent, "later", &[TEST]).await;
    app.admin.ok("rules/create", json!({"name": "ask", "when": "'run_project_code' in effects", "effect": "require_approval"})).await;
    assert_eq!(agent.consume(&passed).await, "pending");
    for request in [risky, dual, ask(&agent, "later", &[TEST]).await] {
        assert_has(&request, json!({"state": "pending_approval", "rememberable": []}));
        remember(&app.admin, &request).await.invalid("remember");
        assert_eq!(app.admin.reread(&request).await["votes"], json!([]));
    }
}

#[tokio::test]
async fn what_harms_is_not_offered_whatever_the_hook_says() {
    let app = App::start().await;
    let agent = app.agent().await;
    for parts in [&[("publish", Some("git push"))][..], &[TEST, ("leave_sandbox", None)], &[]] {
        let request = ask(&agent, "first", parts).await;
        assert_eq!(request["rememberable"], json!([]));
        remember(&app.admin, &request).await.invalid("remember");
    }
}

#[tokio::test]
async fn only_a_hook_may_say_what_a_call_does() {
    let app = App::start().await;
    let body = merged(
        body("s", "single", "/shop", &[READ]),
        json!({"sources": [{"id": "mine", "generation": 1}]}),
    );
    app.agent().await.post("requests/create", body).await.invalid("call.arguments.twokey.parts");
}

#[tokio::test]
async fn no_allowance_covers_leaving_the_sandbox() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.admin
        .allow(&ask(&agent, "s", &[TEST]).await, json!({"minutes": 5, "scope": "tool"}))
        .await
        .ok();
    assert_eq!(ask(&agent, "s", &[PUSH]).await["reason_code"], "session_allowance");
    let leaving = ask(&agent, "s", &[TEST, ("leave_sandbox", None)]).await;
    assert_eq!(leaving["state"], "pending_approval");
    app.admin.allow(&leaving, json!({"minutes": 5})).await.invalid("allow_session");
}

#[tokio::test]
async fn remembering_twice_keeps_one_and_revoking_ends_it() {
    let app = App::start().await;
    let agent = app.agent().await;
    for request in [ask(&agent, "a", &[TEST]).await, ask(&agent, "b", &[TEST]).await] {
        remember(&app.admin, &request).await.ok();
    }
    let all = listed(&app, &agent).await;
    assert_eq!(all.as_array().unwrap().len(), 1);
    let passed = ask(&agent, "later", &[TEST]).await;
    app.admin.ok("remembered/revoke", json!({"id": all[0]["id"]})).await;
    assert_has(
        &app.admin.reread(&passed).await,
        json!({"state": "pending_approval", "remembered": false}),
    );
    assert!(!passes(&agent, &[TEST]).await);
    app.admin.post("remembered/revoke", json!({"id": all[0]["id"]})).await.refused(404);
}

#[tokio::test]
async fn it_lapses_when_unused() {
    let app = App::start().await;
    let agent = remembering(&app, &app.admin, &[TEST, COMMIT]).await;
    for _ in 0..2 {
        app.advance(TimeDelta::days(29));
        assert!(passes(&agent, &[TEST]).await);
    }
    assert!(!passes(&agent, &[COMMIT]).await);
}

#[tokio::test]
async fn it_ends_with_its_makers_role_and_with_the_request_that_it_quotes() {
    let app = App::start().await;
    let maker = app.operator("maker").await;
    let agent = remembering(&app, &maker, &[TEST]).await;
    app.disable(&maker).await;
    assert!(!passes(&agent, &[TEST]).await);
    assert_eq!(listed(&app, &agent).await, json!([]));

    let agent = remembering(&app, &app.admin, &[("fetch", Some("GET from private.example"))]).await;
    let origin = &listed(&app, &agent).await[0]["request_id"];
    app.admin.ok("requests/erase", json!({"id": origin, "reason": "Private"})).await;
    assert!(!app.database.dump(&[]).await.contains("private.example"));
}
