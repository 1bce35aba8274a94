//! What a personal token may do, and where changes of access can be found.

use serde_json::json;
use twokey_api::{Access, routes};

use crate::{
    callers::{BOOKKEEPING, body_for},
    harness::*,
};

/// An instance in which `body_for` works, with the agent and the operator that it takes.
async fn instance() -> (App, Agent, Client) {
    let app = App::start().await;
    let agent = app.agent_with(json!({"environments": ["development", "test"]})).await;
    let second = app.operator("second").await;
    app.operator("only-operator").await;
    app.person("only-admin", &["admin"]).await;
    (app, Agent { environment: Some("test"), ..agent }, second)
}

#[tokio::test]
async fn a_token_without_the_scope_is_refused_and_changes_nothing() {
    let (app, agent, second) = instance().await;
    let read_only = app.admin.token(&["read"]).await;
    let usual = app.admin.token(&[]).await;
    let for_accounts = app.admin.token(&["accounts"]).await;

    for route in routes().filter(|route| route.access != Access::Reads && !route.is_open) {
        let body = body_for(route.path, &app, &agent, &second).await;
        let before = app.database.dump(&BOOKKEEPING).await;
        let other_scope = if route.access == Access::Accounts { &usual } else { &for_accounts };
        for token in [&read_only, other_scope] {
            let answer = token.post(route.path, body.clone()).await;
            assert_eq!(answer.status, 403, "{}: {}", route.path, answer.text);
        }
        assert!(
            app.database.dump(&BOOKKEEPING).await == before,
            "{} changed something",
            route.path
        );

        // With the scope the same body works, so it was the scope that was missing.
        let entitled = match route.access {
            Access::Loosens => &usual,
            Access::Accounts if operation_of(route) != "users/confirm" => &for_accounts,
            _ => continue,
        };
        let answer = entitled.post(route.path, body).await;
        assert_eq!(answer.status, 200, "{}: {}", route.path, answer.text);
    }
}

#[test]
fn every_change_to_an_account_needs_the_accounts_scope() {
    for route in routes().filter(|route| route.access != Access::Reads) {
        assert_eq!(
            route.access == Access::Accounts,
            operation_of(route).starts_with("users/"),
            "{}",
            route.path
        );
    }
}

#[tokio::test]
async fn every_token_reads_and_none_manages_accounts_unless_asked_to() {
    let app = App::start().await;
    app.admin.token(&[]).await;
    assert_eq!(
        app.admin.items("tokens/list", json!({})).await[0]["scopes"],
        json!(["read", "policy"])
    );
    for (scopes, field) in [(json!([]), "scopes"), (json!(["all"]), "scopes[0]")] {
        app.admin
            .post("tokens/create", json!({"name": "script", "scopes": scopes}))
            .await
            .invalid(field);
    }

    for scope in ["read", "accounts"] {
        let token = app.admin.token(&[scope]).await;
        token.ok("users/list", json!({})).await;
        let manifest = json!({"prohibited_tools": ["wipe*"]});
        let tried = token.ok("policy/apply", json!({"manifest": manifest, "dry_run": true})).await;
        assert_eq!(tried["changes"].as_array().unwrap().len(), 1);
        assert_eq!(token.get("/downloads/events.csv").await.status, 200);
    }
}

#[tokio::test]
async fn a_scope_gives_nothing_beyond_its_persons_roles() {
    let app = App::start().await;
    let token = app.operator("operator").await.token(&["read", "policy", "accounts"]).await;
    token.post("users/disable", json!({"user_id": app.admin.id().await})).await.refused(403);
    token.post("prohibitions/create", json!({"tool": "wipe*"})).await.refused(403);
}

#[tokio::test]
async fn changes_of_access_are_found_under_exceptions() {
    let app = App::start().await;
    let second = app.second_admin().await;
    app.advance_seconds(1);
    let from = app.engine.now();

    let person = app.person("person", &["auditor"]).await;
    let user = json!({"user_id": person.id().await});
    second.confirm(&person).await.ok();
    app.admin.ok("users/set_roles", merged(user.clone(), json!({"roles": ["operator"]}))).await;
    app.take_over(&app.admin, &person).await;
    for operation in ["users/recover", "users/disable", "users/enable"] {
        app.admin.ok(operation, user.clone()).await;
    }
    let group = app.group("sre", &["person"]).await;
    app.admin.ok("groups/delete", json!({"group_id": group["id"]})).await;
    let agent = app.draft(json!({})).await;
    app.admin.ok("keys/revoke", json!({"key_id": agent.key["id"]})).await;
    let token = app.admin.ok("tokens/create", json!({"name": "script"})).await;
    app.admin.ok("tokens/revoke", json!({"token_id": token["id"]})).await;

    for filter in [json!({"exception": "access_change"}), json!({"exceptions": true})] {
        let found = app.admin.items("audit/list", merged(filter, json!({"from": from}))).await;
        assert!(found.iter().all(|entry| entry["exception"] == "access_change"), "{found:?}");
        let kinds: Vec<_> = found.iter().rev().map(|entry| text(&entry["kind"])).collect();
        let expected = [
            "user.created",
            "user.confirmed",
            "user.roles_changed",
            "user.password_reset",
            "user.link_issued",
            "user.disabled",
            "user.enabled",
            "group.created",
            "group.joined",
            "group.left",
            "group.deleted",
            "key.created",
            "key.revoked",
            "token.created",
            "token.revoked",
        ];
        assert_eq!(kinds, expected);
    }
}

#[tokio::test]
async fn a_new_channel_hears_of_proposals_and_of_access_only_if_asked() {
    let app = App::start().await;
    let destination = json!({"webhook": {"url": format!("{}/healthz", app.admin.origin)}});
    let channel =
        app.admin.ok("channels/create", json!({"name": "hook", "destination": destination})).await;
    let topics = channel["topics"].as_array().unwrap();
    assert!(
        topics.contains(&json!("proposal")) && !topics.contains(&json!("access_change")),
        "{channel}"
    );

    let change = json!({"channel_id": channel["id"], "topics": ["access_change"]});
    assert_eq!(app.admin.ok("channels/update", change).await["topics"], json!(["access_change"]));
}
