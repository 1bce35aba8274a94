//! Roles, access and passwords.

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn roles_change_at_once_and_the_last_admin_stays() {
    let app = App::start().await;
    let person = app.person("person", &["auditor"]).await;
    let set_roles = async |by: &Client, of: &Client, role: &str| {
        by.post("users/set_roles", json!({"user_id": of.id().await, "roles": [role]})).await
    };

    set_roles(&app.admin, &app.admin, "operator").await.refused(409);
    set_roles(&app.admin, &person, "admin").await.ok();
    set_roles(&person, &app.admin, "operator").await.ok();

    app.admin.post("agents/create", definition(json!({}))).await.refused(403);
    person.post("users/disable", json!({"user_id": person.id().await})).await.refused(409);
}

#[tokio::test]
async fn an_admin_cannot_make_up_a_second_approver_for_an_open_request() {
    let app = App::start().await;
    let agent = app.agent().await;
    let auditor = app.person("auditor", &["auditor"]).await;
    let operator = app.operator("operator").await;
    let request = agent.ask("dual").await;
    app.admin.approve(&request).await;

    app.admin
        .ok("users/set_roles", json!({"user_id": auditor.id().await, "roles": ["operator"]}))
        .await;
    auditor.vote(&request, "approve").await.refused(403);
    app.admin
        .ok("users/reset_password", json!({"user_id": operator.id().await, "password": PASSWORD}))
        .await;
    app.anonymous.sign_in("operator").await.vote(&request, "approve").await.refused(403);
}

#[tokio::test]
async fn disabling_returns_approvals_to_the_queue_and_enabling_revives_nothing() {
    let app = App::start().await;
    let agent = app.agent().await;
    let person = app.operator("person").await;
    let id = person.id().await;
    let request = agent.ask("single").await;
    let script = app
        .anonymous
        .with_bearer(text(&person.ok("tokens/create", json!({"name": "script"})).await["token"]));
    person.approve(&request).await;

    app.disable(&person).await;
    assert_eq!(agent.state_of(&request).await, "pending_approval");
    app.admin.ok("users/enable", json!({"user_id": id})).await;

    person.post("auth/me", json!({})).await.refused(401);
    script.post("auth/me", json!({})).await.refused(401);
    assert_eq!(agent.consume(&request).await, "pending");
    assert_eq!(
        app.anonymous.sign_in("person").await.approve(&request).await["state"],
        "authorized"
    );
}

#[tokio::test]
async fn an_admin_reports_for_a_claimant_who_has_left() {
    let app = App::start().await;
    let agent = app.agent().await;
    let person = app.operator("person").await;
    let request = agent.ask("manual").await;
    app.admin.approve(&request).await;
    person.approve(&request).await;
    person.claim(&request).await.ok();
    let report = json!({"id": request["id"], "status": "failed"});

    app.admin.post("requests/complete", report.clone()).await.refused(403);
    app.disable(&person).await;
    app.admin.ok("requests/complete", report).await;
}

#[tokio::test]
async fn changing_a_password_needs_the_old_one_and_signs_out_elsewhere() {
    let app = App::start().await;
    let elsewhere = app.anonymous.sign_in("admin").await;
    let change = |current: &str| {
        app.admin.post(
            "auth/change_password",
            json!({"current_password": current, "new_password": "a new password"}),
        )
    };

    change("wrong").await.invalid("current_password");
    let renewed = app.anonymous.with_header("cookie", change(PASSWORD).await.cookie());

    renewed.id().await;
    elsewhere.post("auth/me", json!({})).await.refused(401);
    app.anonymous.try_password("admin", PASSWORD).await.refused(401);
    app.anonymous.try_password("admin", "a new password").await.ok();
}

#[tokio::test]
async fn a_password_is_reset_from_the_servers_machine_while_it_runs() {
    let app = App::start().await;
    let home = tempfile::tempdir().unwrap();
    let reset = |arguments: &[&str]| {
        Process::command(home.path())
            .args(["user", "reset-password"])
            .args(arguments)
            .output()
            .unwrap()
    };

    assert!(String::from_utf8(reset(&["admin"]).stderr).unwrap().contains("found no database"));
    assert!(!reset(&["nobody", "--database-url", &app.database.url]).status.success());
    let said =
        String::from_utf8(reset(&["admin", "--database-url", &app.database.url]).stdout).unwrap();

    app.admin.post("auth/me", json!({})).await.refused(401);
    assert_has(
        &app.database.events().await.pop().unwrap(),
        json!({"kind": "user.password_reset", "actor": {"type": "machine"}}),
    );
    app.anonymous.try_password("admin", said.split_whitespace().last().unwrap()).await.ok();
}
