//! People, agents, grants and keys.

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn names_are_unique_whatever_their_case() {
    let app = App::start().await;
    let agent = app.admin.ok("agents/create", definition(json!({"code": "shop_bot"}))).await;
    assert_has(
        &agent,
        json!({"code": "SHOP_BOT", "status": "draft", "version": 1, "owner": "admin"}),
    );

    assert_eq!(
        app.admin.post("agents/create", definition(json!({"code": "Shop_Bot"}))).await.refused(409)
            ["field"],
        "code"
    );
    let user = json!({"username": "ADMIN", "password": PASSWORD, "roles": ["auditor"]});
    assert_eq!(app.admin.post("users/create", user).await.refused(409)["field"], "username");
}

#[tokio::test]
async fn activating_needs_a_grant_and_the_current_version() {
    let app = App::start().await;
    let agent = app.draft(json!({})).await;
    app.transition(&agent, "activate").await.refused(409);
    app.grant(&agent, json!({})).await;

    let stale = json!({"agent_id": agent.id, "expected_version": 7, "action": "activate", "reason": "test"});
    assert_eq!(app.admin.post("agents/transition", stale).await.refused(409)["code"], "stale");
    assert_has(
        &app.transition(&agent, "activate").await.ok(),
        json!({"status": "active", "version": 2}),
    );
}

#[tokio::test]
async fn suspending_cancels_open_requests_and_retiring_revokes_keys() {
    let app = App::start().await;
    let agent = app.agent().await;
    let pending = agent.ask("single").await;
    let authorized = agent.ask("free").await;

    let (awaited, _) = tokio::join!(
        agent.ok("requests/wait", json!({"id": pending["id"]})),
        app.transition(&agent, "suspend")
    );
    assert_has(&awaited, json!({"state": "cancelled", "reason_code": "agent_not_active"}));
    assert_eq!(agent.ask("free").await["reason_code"], "agent_not_active");

    app.transition(&agent, "activate").await.ok();
    assert_eq!(agent.consume(&authorized).await, "cancelled");

    app.transition(&agent, "retire").await.ok();
    agent.post("requests/list", json!({})).await.refused(401);
    app.transition(&agent, "activate").await.refused(409);
    app.admin.post("keys/create", json!({"agent_id": agent.id, "name": "late"})).await.refused(409);
    app.admin.post("grants/create", agent.grant_body(json!({}))).await.refused(409);
}

#[tokio::test]
async fn a_grant_cannot_reach_beyond_its_agent_or_be_looser_than_its_risk() {
    let app = App::start().await;
    let agent = app.draft(json!({})).await;
    let reader = app.draft(json!({"autonomy": "read_only"})).await;

    for (agent, change, field) in [
        (&agent, json!({"domain": "bank"}), "domain"),
        (&agent, json!({"environment": "production"}), "environment"),
        (&reader, json!({"action": "suggest"}), "action"),
        (
            &agent,
            json!({"action": "read", "risk": "high", "requires_approval": false}),
            "requires_approval",
        ),
        (&agent, json!({"requires_approval": false}), "requires_approval"),
        (&agent, json!({"ttl_seconds": 61, "max_ttl_seconds": 60}), "ttl_seconds"),
    ] {
        app.admin.post("grants/create", agent.grant_body(change)).await.invalid(field);
    }
    assert_eq!(
        app.admin.ok("grants/list", json!({"agent_id": agent.id})).await["items"],
        json!([])
    );
}

#[tokio::test]
async fn a_key_is_shown_once_and_stops_when_revoked() {
    let app = App::start().await;
    let agent = app.agent().await;
    assert!(
        !app.admin
            .post("keys/list", json!({"agent_id": agent.id}))
            .await
            .text
            .contains(text(&agent.key["key"]))
    );

    app.admin.ok("keys/revoke", json!({"key_id": agent.key["id"]})).await;

    agent.post("requests/create", json!({"call": {"tool": "free"}})).await.refused(401);
}

#[tokio::test]
async fn disabling_signs_out_at_once_but_spares_the_last_admin() {
    let app = App::start().await;
    let person = app.operator("person").await;

    app.disable(&person).await;

    person.post("auth/me", json!({})).await.refused(401);
    app.anonymous.try_password("person", PASSWORD).await.refused(401);
    app.admin.post("users/disable", json!({"user_id": app.admin.id().await})).await.refused(409);
}

#[tokio::test]
async fn lists_page_in_order_of_creation() {
    let app = App::start().await;
    let ids = [
        app.draft(json!({})).await.id,
        app.draft(json!({})).await.id,
        app.draft(json!({})).await.id,
    ];

    let first = app.admin.ok("agents/list", json!({"limit": 2})).await;
    let second =
        app.admin.ok("agents/list", json!({"limit": 1, "cursor": first["next_cursor"]})).await;

    assert_eq!(
        [&first["items"][0]["id"], &first["items"][1]["id"], &second["items"][0]["id"]],
        ids.each_ref()
    );
    assert!(second["next_cursor"].is_null());
}
