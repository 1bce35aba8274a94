//! One-time links, and people's own browser sessions.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::harness::*;

const NEW_PASSWORD: &str = "a quite different phrase";

async fn join(app: &App, link: &Value, password: &str) -> Answer {
    app.anonymous
        .post("/api/console/join", json!({"token": token_in(link), "password": password}))
        .await
}

async fn invite(app: &App, username: &str) -> Value {
    app.admin.ok("users/invite", json!({"username": username, "roles": ["operator"]})).await
}

#[tokio::test]
async fn an_invitation_works_once_and_opening_it_spends_nothing() {
    let app = App::start().await;
    let link = invite(&app, "new").await;
    app.anonymous.try_password("new", PASSWORD).await.refused(401);
    assert_eq!(app.anonymous.get(&format!("/join?token={}", token_in(&link))).await.status, 200);

    let (first, second) = tokio::join!(join(&app, &link, PASSWORD), join(&app, &link, PASSWORD));

    let mut statuses = [first.status, second.status];
    statuses.sort();
    assert_eq!(statuses, [200, 403]);
    app.anonymous.sign_in("new").await;
    assert!(!app.database.dump(&[]).await.contains(token_in(&link)));
}

#[tokio::test]
async fn a_link_ends_with_time_with_a_newer_link_and_with_its_account() {
    let app = App::start().await;
    let replaced = invite(&app, "one").await;
    let disabled = invite(&app, "two").await;
    let late = invite(&app, "three").await;
    app.admin.ok("users/recover", json!({"user_id": replaced["user"]["id"]})).await;
    for operation in ["users/disable", "users/enable"] {
        app.admin.ok(operation, json!({"user_id": disabled["user"]["id"]})).await;
    }
    join(&app, &replaced, PASSWORD).await.refused(403);
    join(&app, &disabled, PASSWORD).await.refused(403);
    app.advance(TimeDelta::days(7));
    join(&app, &late, PASSWORD).await.refused(403);
}

#[tokio::test]
async fn a_recovered_account_loses_its_old_ways_in_and_is_no_second_key_for_open_requests() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let request = agent.ask("dual").await;
    app.admin.approve(&request).await;
    let link = app.admin.ok("users/recover", json!({"user_id": second.id().await})).await;

    let taken_over =
        app.anonymous.with_header("cookie", join(&app, &link, NEW_PASSWORD).await.cookie());

    second.post("auth/me", json!({})).await.refused(401);
    app.anonymous.try_password("second", PASSWORD).await.refused(401);
    taken_over.vote(&request, "approve").await.refused(403);
}

#[tokio::test]
async fn people_see_and_end_their_own_sign_ins_only() {
    let app = App::start().await;
    let laptop = app.operator("second").await;
    let phone = app.anonymous.with_header("user-agent", "Phone").sign_in("second").await;
    let listed = laptop.ok("sign_ins/list", json!({})).await;
    let items = listed["items"].as_array().unwrap();
    let other = items.iter().find(|item| item["current"] == false).unwrap();
    assert_eq!((items.len(), text(&other["user_agent"])), (2, "Phone"));

    app.admin.post("sign_ins/end", json!({"sign_in_id": other["id"]})).await.refused(404);
    laptop.ok("sign_ins/end", json!({"sign_in_id": other["id"]})).await;

    phone.post("auth/me", json!({})).await.refused(401);
    laptop.id().await;
}

#[tokio::test]
async fn a_link_does_not_outlive_its_issuers_role_or_a_restore() {
    let app = App::start().await;
    let leaver = app.person("leaver", &["admin"]).await;
    let planted = leaver.ok("users/recover", json!({"user_id": app.admin.id().await})).await;
    let invitation = invite(&app, "new").await;

    app.disable(&leaver).await;
    join(&app, &planted, NEW_PASSWORD).await.refused(403);

    app.engine.restore().await.unwrap();
    join(&app, &invitation, PASSWORD).await.refused(403);
}
