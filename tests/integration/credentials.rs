//! Keys, short-lived credentials and personal tokens.

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::harness::*;

async fn refusals_logged(app: &App) -> usize {
    app.database.events().await.iter().filter(|event| event["kind"] == "bearer.refused").count()
}

#[tokio::test]
async fn keys_rotate_expire_and_show_their_last_use() {
    let app = App::start().await;
    let agent = app.agent().await;
    let new_key = |seconds| json!({"agent_id": agent.id, "name": "next", "expires_at": app.engine.now() + TimeDelta::seconds(seconds)});
    app.admin.post("keys/create", new_key(0)).await.invalid("expires_at");
    let next =
        app.anonymous.with_bearer(text(&app.admin.ok("keys/create", new_key(100)).await["key"]));

    app.advance_seconds(99);
    assert_eq!(
        next.ok("requests/create", json!({"call": {"tool": "free"}})).await["key_name"],
        "next"
    );

    let keys = app.admin.ok("keys/list", json!({"agent_id": agent.id})).await;
    assert_eq!(
        [&keys["items"][0]["last_used_at"], &keys["items"][1]["last_used_at"]],
        [&Value::Null, &json!(app.engine.now())]
    );
    app.advance_seconds(1);
    next.post("agents/get", json!({})).await.refused(401);
    agent.ask("free").await;
}

#[tokio::test]
async fn a_tied_key_and_its_credentials_always_act_for_their_person() {
    let app = App::start().await;
    let agent = app.agent().await;
    let person = app.operator("person").await;
    let key = app
        .admin
        .ok("keys/create", json!({"agent_id": agent.id, "name": "tied", "on_behalf_of": "person"}))
        .await;
    let tied = Agent { client: app.anonymous.with_bearer(text(&key["key"])), ..agent };

    for asker in [tied.clone(), tied.credential(json!({})).await] {
        let request = asker.ask("dual").await;
        assert_eq!(request["on_behalf_of"], "person");
        person.vote(&request, "approve").await.refused(403);
        asker
            .post("requests/create", json!({"call": {"tool": "dual"}, "on_behalf_of": "admin"}))
            .await
            .invalid("on_behalf_of");
    }
    app.disable(&person).await;
    tied.post("agents/get", json!({})).await.refused(401);
}

#[tokio::test]
async fn a_credential_lasts_its_time_and_cannot_issue_the_next() {
    let app = App::start().await;
    let agent = app.agent().await;
    for seconds in [59, 901] {
        agent
            .post("credentials/issue", json!({"ttl_seconds": seconds}))
            .await
            .invalid("ttl_seconds");
    }
    app.admin.post("credentials/issue", json!({"ttl_seconds": 60})).await.invalid("agent_id");
    agent.post("credentials/issue", json!({"agent_id": app.agent().await.id})).await.refused(404);
    let short_lived = agent.credential(json!({"ttl_seconds": 60})).await;

    short_lived.post("credentials/issue", json!({})).await.refused(403);
    app.advance_seconds(59);
    assert_eq!(short_lived.ask("free").await["state"], "authorized");
    app.advance_seconds(1);
    for _ in 0..5 {
        short_lived.post_raw("requests/create", "not even JSON").await.refused(401);
    }
    assert_eq!(refusals_logged(&app).await, 1);
    app.advance_seconds(60);
    short_lived.post("agents/get", json!({})).await.refused(401);
    assert_eq!(refusals_logged(&app).await, 2);
}

#[tokio::test]
async fn a_narrow_credential_neither_asks_nor_reaches_beyond_its_scope() {
    let app = App::start().await;
    let agent = app.agent_with(json!({"environments": ["test", "production"]})).await;
    agent.post("credentials/issue", json!({"domains": ["bank"]})).await.invalid("domains");
    let narrow = agent.credential(json!({"environments": ["production"]})).await;
    let body = json!({"call": {"tool": "free", "environment": "test"}});
    let by_key =
        agent.ok("requests/create", merged(body.clone(), json!({"idempotency_key": "k"}))).await;

    let denied = narrow.ok("requests/create", body.clone()).await;

    assert_eq!(denied["reason_code"], "credential_scope_denied");
    assert_eq!(narrow.consume(&by_key).await, "not_found");
    narrow
        .post("requests/create", merged(body, json!({"idempotency_key": "k", "consume": true})))
        .await
        .refused(409);
    assert_eq!(narrow.ok("requests/list", json!({})).await["items"], json!([denied]));
}

#[tokio::test]
async fn credentials_end_singly_together_with_their_key_and_at_a_suspension() {
    let app = App::start().await;
    let agent = app.agent().await;
    let issue = async |by: &Client| {
        let issued = by.ok("credentials/issue", json!({"agent_id": agent.id})).await;
        (app.anonymous.with_bearer(text(&issued["token"])), issued["id"].clone())
    };
    let works = async |client: &Client| client.post("agents/get", json!({})).await.status == 200;

    let (first, id) = issue(&agent).await;
    let (second, _) = issue(&agent).await;
    app.admin.ok("credentials/revoke", json!({"credential_id": id})).await;
    assert_eq!(
        (works(&first).await, works(&second).await, refusals_logged(&app).await),
        (false, true, 1)
    );
    app.admin.ok("credentials/revoke_all", json!({"agent_id": agent.id})).await;
    assert!(!works(&second).await);

    let (by_key, _) = issue(&agent).await;
    let (by_admin, id) = issue(&app.admin).await;
    app.admin.ok("keys/revoke", json!({"key_id": agent.key["id"]})).await;
    assert_eq!((works(&by_key).await, works(&by_admin).await), (false, true));
    let live = app.admin.ok("credentials/list", json!({"agent_id": agent.id})).await;
    assert_eq!((live["items"].as_array().unwrap().len(), &live["items"][0]["id"]), (1, &id));

    app.transition(&agent, "suspend").await.ok();
    app.admin.post("credentials/issue", json!({"agent_id": agent.id})).await.refused(409);
    app.transition(&agent, "activate").await.ok();
    assert!(!works(&by_admin).await);
}

#[tokio::test]
async fn a_forged_or_widened_credential_is_worth_nothing() {
    let app = App::start().await;
    let agent = app.agent().await;
    let token = text(&agent.ok("credentials/issue", json!({})).await["token"]).to_owned();
    assert!(!app.database.dump(&[]).await.contains(token.rsplit('.').next().unwrap()));

    for forged in [
        format!("{}.{}", token.split('.').next().unwrap(), "0".repeat(64)),
        format!("{token}0"),
        "twc_.".into(),
    ] {
        app.anonymous.with_bearer(&forged).post("agents/get", json!({})).await.refused(401);
    }
    app.anonymous.with_bearer(&token).ok("agents/get", json!({})).await;
    app.database
        .execute("UPDATE credentials SET document = replace(document, 'shop', 'bank')")
        .await;
    app.anonymous.with_bearer(&token).post("agents/get", json!({})).await.refused(401);
    assert_eq!(refusals_logged(&app).await, 0);
}

#[tokio::test]
async fn a_token_acts_as_its_person_but_never_votes_claims_or_multiplies() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let created = app.admin.ok("tokens/create", json!({"name": "script"})).await;
    let script = app.anonymous.with_bearer(text(&created["token"]));
    let request = agent.ask("manual").await;

    script.ok("agents/create", definition(json!({}))).await;
    assert_eq!(app.database.events().await.pop().unwrap()["actor"]["token_id"], created["id"]);
    script.vote(&request, "approve").await.refused(403);
    script.vote(&request, "deny").await.refused(403);
    app.admin.approve(&request).await;
    second.approve(&request).await;
    script.claim(&request).await.refused(403);
    script.post("tokens/create", json!({"name": "another"})).await.refused(403);
    script
        .post(
            "auth/change_password",
            json!({"current_password": PASSWORD, "new_password": PASSWORD}),
        )
        .await
        .refused(403);

    assert_eq!(second.ok("tokens/list", json!({})).await["items"], json!([]));
    second.post("tokens/revoke", json!({"token_id": created["id"]})).await.refused(404);
    app.admin.ok("tokens/revoke", json!({"token_id": created["id"]})).await;
    script.post("auth/me", json!({})).await.refused(401);
}

#[tokio::test]
async fn a_narrowed_credential_reaches_nothing_of_another_environment_through_a_session() {
    let app = App::start().await;
    let agent = app.agent_with(json!({"environments": ["development", "test"]})).await;
    let agent = Agent { environment: Some("test"), ..agent };
    let narrowed = agent.credential(json!({"environments": ["development"]})).await;
    let call = json!({"tool": "single", "environment": "test", "arguments": {"command": "deploy now", "token": "hidden"}});
    let beside =
        json!({"call": call, "session": "s", "sources": [{"id": "hook", "generation": 1}]});
    let allow = json!({"minutes": 5, "scope": "tool", "command_prefix": "deploy"});
    app.admin.allow(&agent.ask_with("single", beside).await, allow).await.ok();
    let open = agent.ask_in("s", "dual").await;
    assert!(agent.session("s").await.to_string().contains("hidden"));

    let signal = json!({"session": "s", "kind": "confidence_drop", "severity": "low"});
    for (operation, body) in [
        ("sessions/list", json!({})),
        ("sessions/signal", signal),
        ("allowances/revoke_all", json!({"session": "s"})),
    ] {
        assert!(!narrowed.ok(operation, body).await.to_string().contains("hidden"), "{operation}");
    }
    narrowed.post("sessions/end", json!({"session": "s"})).await.refused(403);

    assert_eq!(agent.state_of(&open).await, "pending_approval");
    assert_eq!(agent.session("s").await["allowances"].as_array().unwrap().len(), 1);
    assert_eq!(narrowed.ok("sessions/end", json!({"session": "its own"})).await["ended"], true);
}

#[tokio::test]
async fn revoking_all_is_logged_only_while_there_is_something_to_revoke() {
    let app = App::start().await;
    let agent = app.agent().await;
    for _ in 0..2 {
        let holder = agent.credential(json!({})).await;
        let before = app.database.event_count().await;
        for _ in 0..5 {
            agent.ok("credentials/revoke_all", json!({})).await;
        }
        assert_eq!(app.database.event_count().await, before + 1);
        holder.post("agents/get", json!({})).await.refused(401);
    }
}
