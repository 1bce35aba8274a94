//! The server's side of `twokey login`.

use serde_json::{Value, json};

use crate::harness::*;

async fn with_open_template() -> (App, Client) {
    let app = App::start().await;
    app.admin
        .ok("templates/save", json!({"template": {"name": "coding-agent", "open": true}}))
        .await;
    let member = app.person("dev.1@example.com", &["member"]).await;
    (app, member)
}

async fn start(app: &App) -> Value {
    app.anonymous.ok("devices/start", json!({"name": "laptop"})).await
}

async fn poll(app: &App, login: &Value) -> Answer {
    app.anonymous.post("devices/poll", json!({"device_code": login["device_code"]})).await
}

async fn vote(person: &Client, login: &Value, decision: &str) -> Answer {
    person
        .post("devices/vote", json!({"user_code": login["user_code"], "decision": decision}))
        .await
}

async fn log_in(app: &App, person: &Client) -> Value {
    let login = start(app).await;
    vote(person, &login, "approve").await.ok();
    poll(app, &login).await.ok()
}

#[tokio::test]
async fn a_confirmed_code_gives_one_key_for_a_new_personal_agent() {
    let (app, member) = with_open_template().await;
    let login = start(&app).await;
    assert_eq!(login["verification_url"], format!("{}/device", app.anonymous.origin));
    assert_eq!(poll(&app, &login).await.ok(), json!({"state": "pending"}));

    let as_typed = format!(" {} ", text(&login["user_code"]).to_lowercase().replace('-', " "));
    let shown = member.ok("devices/get", json!({"user_code": as_typed})).await;
    let choice =
        json!({"agent_code": "DEV_1_CODING_AGENT", "template": "coding-agent", "is_new": true});
    assert_has(
        &shown,
        json!({"name": "laptop", "address": "127.0.0.1", "same_address": true, "choices": [choice]}),
    );
    vote(&member, &login, "approve").await.ok();
    vote(&app.admin, &login, "approve").await.invalid("user_code");

    let (first, second) = tokio::join!(poll(&app, &login), poll(&app, &login));
    let mut answers = [first.ok(), second.ok()];
    answers.sort_by_key(|answer| answer["state"].to_string());
    assert_eq!(answers[1], json!({"state": "expired"}));
    let key = text(&answers[0]["key"]);
    let agent = app.anonymous.with_bearer(key).ok("agents/get", json!({})).await;
    assert_has(
        &agent,
        json!({"personal": true, "owner": "dev.1@example.com", "template": "coding-agent", "status": "active"}),
    );
    let stored = app.database.dump(&[]).await;
    assert!(!stored.contains(key) && !stored.contains(text(&login["device_code"])));
}

#[tokio::test]
async fn a_second_laptop_shares_the_agent_and_gives_up_only_its_own_key() {
    let (app, member) = with_open_template().await;
    let first = log_in(&app, &member).await;
    let second = log_in(&app, &member).await;
    assert_eq!(first["agent_code"], second["agent_code"]);
    let namesake = app.person("dev.1@example.org", &["operator"]).await;
    assert_eq!(log_in(&app, &namesake).await["agent_code"], "DEV_1_CODING_AGENT_2");

    let laptop = app.anonymous.with_bearer(text(&second["key"]));
    laptop.post("keys/revoke", json!({"key_id": first["key_id"]})).await.refused(403);
    laptop.ok("keys/revoke", json!({"key_id": second["key_id"]})).await;
    laptop.post("agents/get", json!({})).await.refused(401);
    app.anonymous.with_bearer(text(&first["key"])).ok("agents/get", json!({})).await;
}

#[tokio::test]
async fn a_denied_late_or_orphaned_login_gets_no_key() {
    let (app, member) = with_open_template().await;
    let denied = start(&app).await;
    vote(&member, &denied, "deny").await.ok();
    vote(&member, &denied, "approve").await.invalid("user_code");
    assert_eq!(poll(&app, &denied).await.ok()["state"], "denied");

    let unconfirmed = start(&app).await;
    let unfetched = start(&app).await;
    vote(&member, &unfetched, "approve").await.ok();
    app.advance_seconds(600);
    vote(&member, &unconfirmed, "approve").await.invalid("user_code");
    assert_eq!(poll(&app, &unfetched).await.ok()["state"], "expired");

    let orphaned = start(&app).await;
    vote(&member.token(&[]).await, &orphaned, "approve").await.refused(403);
    vote(&member, &orphaned, "approve").await.ok();
    app.disable(&member).await;
    poll(&app, &orphaned).await.refused(409);
    assert_eq!(app.database.events_of("key.created").await.len(), 0);
}

#[tokio::test]
async fn guessing_codes_and_starting_logins_are_limited() {
    let (app, member) = with_open_template().await;
    let login = start(&app).await;
    for _ in 0..10 {
        member.post("devices/get", json!({"user_code": "AAAA-AAAA"})).await.invalid("user_code");
    }
    vote(&member, &login, "approve").await.refused(429);
    vote(&app.admin, &login, "approve").await.ok();

    for _ in 1..100 {
        start(&app).await;
    }
    app.anonymous.post("devices/start", json!({"name": "laptop"})).await.refused(429);
}

#[tokio::test]
async fn only_an_open_template_is_offered_and_only_to_someone_without_an_agent() {
    let app = App::start().await;
    let member = app.person("dev", &["member"]).await;
    let auditor = app.person("auditor", &["auditor"]).await;
    let login = start(&app).await;
    vote(&member, &login, "approve").await.refused(403);
    assert_eq!(log_in(&app, &app.admin).await["agent_code"], "ADMIN_CODING_AGENT");

    for name in ["web", "ops"] {
        let template = json!({"name": name, "extends": "coding-agent", "open": true});
        app.admin.ok("templates/save", json!({"template": template})).await;
    }
    vote(&auditor, &login, "approve").await.refused(403);
    vote(&member, &login, "approve").await.invalid("agent_code");
    let choose = async |login: &Value, code: &str| {
        let body =
            json!({"user_code": login["user_code"], "decision": "approve", "agent_code": code});
        member.post("devices/vote", body).await
    };
    choose(&login, "DEV_CODING_AGENT").await.refused(409);
    choose(&login, "ADMIN_CODING_AGENT").await.refused(409);
    choose(&login, "DEV_WEB").await.ok();
    choose(&start(&app).await, "DEV_OPS").await.refused(409);

    let agent = &member.items("agents/list", json!({})).await[0];
    let suspension = json!({"agent_id": agent["id"], "expected_version": agent["version"], "action": "suspend", "reason": "test"});
    app.admin.ok("agents/transition", suspension).await;
    let refusal = choose(&start(&app).await, "DEV_OPS").await.refused(409);
    assert_eq!(refusal["message"], "DEV_WEB is not active: its status is suspended.");
}
