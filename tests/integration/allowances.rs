//! "Allow for this session".

use serde_json::{Value, json};

use crate::harness::*;

fn source(id: &str, generation: u32) -> Value {
    json!({"id": id, "generation": generation})
}

/// A request for `single` in the session `s` from one hook, with `changes`.
async fn ask(agent: &Agent, changes: Value) -> Value {
    agent
        .ask_with(
            "single",
            merged(json!({"session": "s", "sources": [source("hook", 1)]}), changes),
        )
        .await
}

async fn passes(agent: &Agent, changes: Value) -> bool {
    ask(agent, changes).await["reason_code"] == "session_allowance"
}

fn calling(tool: &str, arguments: Value) -> Value {
    json!({"call": {"tool": tool, "arguments": arguments}})
}

async fn allowed(app: &App, first: Value, allow: Value) -> Agent {
    let agent = app.agent().await;
    app.admin.allow(&ask(&agent, first).await, merged(json!({"minutes": 10}), allow)).await.ok();
    agent
}

#[tokio::test]
async fn a_request_that_passes_is_still_bound_single_use_and_logged() {
    let app = App::start().await;
    let agent = allowed(&app, json!({}), json!({})).await;
    let passed = ask(&agent, json!({"unattended": true})).await;
    assert_has(
        &passed,
        json!({"state": "authorized", "reason_code": "session_allowance", "allowed_by": ["admin"]}),
    );
    let created = app.database.events().await.pop().unwrap();
    assert_eq!(created["data"]["allowances"][0]["user_id"], app.admin.id().await);
    assert_eq!(
        agent.consume_with(&passed, json!({"call": {"tool": "single"}})).await,
        "request_mismatch"
    );
    assert_eq!(agent.consume(&passed).await, "granted");
    assert_eq!(agent.consume(&passed).await, "already_consumed");
    assert!(!passes(&agent, calling("single", json!({"cents": 101}))).await);
    assert!(!passes(&agent, json!({"session": "another"})).await);
    assert!(!passes(&app.agent().await, json!({})).await);
}

#[tokio::test]
async fn every_source_must_be_covered_in_its_generation() {
    let app = App::start().await;
    let agent = allowed(&app, json!({}), json!({"scope": "source"})).await;
    let both = json!({"sources": [source("hook", 1), source("server", 1)]});
    for sources in [
        json!(null),
        json!([]),
        json!([source("hook", 2)]),
        json!([source("server", 1)]),
        both["sources"].clone(),
    ] {
        assert!(!passes(&agent, json!({"sources": sources})).await, "{sources}");
    }
    let from_server = ask(&agent, json!({"sources": [source("server", 1)]})).await;
    app.operator("second").await.allow(&from_server, json!({"minutes": 10})).await.ok();
    assert_eq!(ask(&agent, both).await["allowed_by"], json!(["admin", "second"]));
    let without_generation = json!({"call": {"tool": "single"}, "sources": [{"id": "hook"}]});
    agent.post("requests/create", without_generation).await.invalid("sources[0].generation");
}

#[tokio::test]
async fn a_tool_can_be_narrowed_to_a_prefix_or_a_folder() {
    let app = App::start().await;
    let command = |command: &str| calling("single", json!({"command": command}));
    let agent = allowed(
        &app,
        command("cargo test -q"),
        json!({"scope": "tool", "command_prefix": "cargo test"}),
    )
    .await;
    assert!(passes(&agent, command("cargo  'test' --lib")).await);
    for other in [
        "cargo testify",
        "cargo",
        "cargo test; rm x",
        "cargo test $(id)",
        "cargo test > x",
        "A=1 cargo test",
    ] {
        assert!(!passes(&agent, command(other)).await, "{other}");
    }

    assert!(
        passes(&agent, calling("single", json!({"command": "cargo test", "description": "Test"})))
            .await
    );
    assert!(
        !passes(&agent, calling("single", json!({"command": "cargo test", "env": {"A": "1"}})))
            .await
    );

    let path = |path: &str| calling("single", json!({"path": path}));
    let agent =
        allowed(&app, path("/app/src/a"), json!({"scope": "tool", "folder": "/app/src"})).await;
    assert!(passes(&agent, path("/app/src/deep/b")).await);
    assert!(!passes(&agent, path("/app/src/../.env")).await);
    for (other, passed) in [("content", true), ("output", false), ("cmd", false), ("cwd", false)] {
        assert_eq!(
            passes(&agent, calling("single", json!({"path": "/app/src/a", other: "x"}))).await,
            passed,
            "{other}"
        );
    }

    let agent = allowed(&app, json!({}), json!({"scope": "tool"})).await;
    app.grant(&agent, json!({"tool": "other"})).await;
    assert!(passes(&agent, path("/anywhere")).await);
    assert!(!passes(&agent, calling("other", json!({}))).await);
}

#[tokio::test]
async fn it_stands_in_for_nothing_but_a_single_approval() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.grant(&agent, json!({"tool": "mild*", "risk": "low"})).await;
    app.admin
        .ok(
            "rules/create",
            json!({"name": "ask", "when": "tool == 'mild.ruled'", "effect": "require_approval"}),
        )
        .await;
    app.admin
        .allow(&agent.ask_in("s", "mild").await, json!({"scope": "source", "minutes": 10}))
        .await
        .ok();
    for (tool, code) in [
        ("mild.other", "session_allowance"),
        ("free", "policy_allowed"),
        ("single", "approval_required"),
        ("dual", "approval_required"),
        ("mild.ruled", "approval_required"),
        ("unknown", "tool_not_granted"),
    ] {
        assert_eq!(agent.ask_in("s", tool).await["reason_code"], code, "{tool}");
    }
    let passed = agent.ask_in("s", "mild").await;
    agent.escalate("s").await;
    assert_eq!(agent.ask_in("s", "mild").await["state"], "pending_approval");
    assert_eq!(agent.consume(&passed).await, "pending");
}

#[tokio::test]
async fn an_allowance_that_cannot_be_made_refuses_the_vote_too() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.admin
        .ok(
            "rules/create",
            json!({"name": "ask", "when": "'ruled' in args", "effect": "require_approval"}),
        )
        .await;
    agent.escalate("risky").await;
    for (request, wish, field) in [
        (json!({"session": null}), json!({}), ""),
        (json!({"sources": []}), json!({}), ""),
        (json!({"session": "risky"}), json!({}), ""),
        (calling("dual", json!({})), json!({}), ""),
        (calling("single", json!({"ruled": 1})), json!({}), ""),
        (json!({}), json!({"minutes": 0}), ".minutes"),
        (json!({}), json!({"folder": "/app"}), ".scope"),
        (json!({}), json!({"scope": "tool", "folder": "/app"}), ".folder"),
        (json!({}), json!({"scope": "tool", "command_prefix": "ls"}), ".command_prefix"),
    ] {
        let request = ask(&agent, request).await;
        app.admin
            .allow(&request, merged(json!({"minutes": 10}), wish))
            .await
            .invalid(&format!("allow_session{field}"));
        assert_eq!(agent.reread(&request).await["votes"], json!([]));
    }
}

#[tokio::test]
async fn it_ends_with_its_time_its_uses_its_maker_or_the_agents_version() {
    let app = App::start().await;
    let counted = allowed(&app, json!({}), json!({"max_uses": 3})).await;
    let racing = futures_util::future::join_all((0..12).map(|_| ask(&counted, json!({})))).await;
    let passed: Vec<_> = racing.iter().filter(|request| request["state"] == "authorized").collect();
    assert_eq!(passed.len(), 3);
    assert_eq!(counted.consume(passed[2]).await, "granted");

    let timed = allowed(&app, json!({}), json!({})).await;
    app.advance_seconds(599);
    assert!(passes(&timed, json!({})).await);
    app.advance_seconds(1);
    assert!(!passes(&timed, json!({})).await);

    let revised = allowed(&app, json!({}), json!({})).await;
    let revision = json!({"agent_id": revised.id, "expected_version": 2, "change_reason": "test", "activate": true});
    app.admin.ok("agents/revise", revision).await;
    assert!(!passes(&revised, json!({})).await);

    let agent = app.agent().await;
    let maker = app.operator("maker").await;
    let maker_id = maker.id().await;
    maker.allow(&ask(&agent, json!({})).await, json!({"minutes": 10})).await.ok();
    let passed = ask(&agent, json!({})).await;
    app.disable(&maker).await;
    assert_eq!(agent.state_of(&passed).await, "pending_approval");
    app.admin.ok("users/enable", json!({"user_id": maker_id})).await;
    assert!(!passes(&agent, json!({})).await);
    assert_eq!(agent.session("s").await["allowances"], json!([]));
}

#[tokio::test]
async fn revoking_takes_back_what_has_not_run_and_leaves_room_for_new_ones() {
    let app = App::start().await;
    let agent = allowed(&app, json!({}), json!({})).await;
    let passed = ask(&agent, json!({})).await;
    let one = json!({"allowance_id": agent.session("s").await["allowances"][0]["id"]});
    app.agent().await.post("allowances/revoke", one.clone()).await.refused(404);
    assert_eq!(app.admin.ok("allowances/revoke", one).await["allowances"], json!([]));
    assert_has(
        &agent.reread(&passed).await,
        json!({"state": "pending_approval", "allowed_by": []}),
    );

    app.admin.allow(&passed, json!({"minutes": 10, "max_uses": 1})).await.ok();
    let last_use = ask(&agent, json!({})).await;
    assert_eq!(last_use["state"], "authorized");
    app.admin.ok("allowances/revoke_all", json!({"agent_id": agent.id, "session": "s"})).await;
    assert_eq!(agent.consume(&last_use).await, "pending");
    assert_eq!(agent.consume(&passed).await, "granted");
}

#[tokio::test]
async fn ending_a_session_cancels_what_is_open_and_is_for_good() {
    let app = App::start().await;
    let second = app.operator("second").await;
    let agent = allowed(&app, json!({}), json!({})).await;
    let manual = agent.ask_in("s", "manual").await;
    app.admin.approve(&manual).await;
    second.approve(&manual).await;
    let open = [ask(&agent, json!({})).await, agent.ask_in("s", "dual").await];
    let elsewhere = agent.ask_in("another", "single").await;

    assert_has(
        &agent.ok("sessions/end", json!({"session": "s"})).await,
        json!({"ended": true, "allowances": []}),
    );
    for request in &open {
        assert_has(
            &agent.reread(request).await,
            json!({"state": "cancelled", "reason_code": "session_ended"}),
        );
    }
    assert_eq!(agent.state_of(&manual).await, "approved_for_manual_execution");
    assert_eq!(agent.state_of(&elsewhere).await, "pending_approval");

    agent.ok("sessions/end", json!({"session": "not seen yet"})).await;
    for session in ["s", "not seen yet"] {
        let later = agent.ask_in(session, "single").await;
        app.admin.allow(&later, json!({"minutes": 10})).await.refused(409);
        assert_eq!(app.admin.approve(&later).await["state"], "authorized");
    }
}

#[tokio::test]
async fn a_vote_that_races_the_end_leaves_no_allowance() {
    let app = App::start().await;
    let agent = app.agent().await;
    for round in 0..20 {
        let session = round.to_string();
        let request = agent.ask_in(&session, "single").await;
        tokio::join!(
            app.admin.allow(&request, json!({"minutes": 10})),
            agent.ok("sessions/end", json!({"session": session}))
        );
        assert_eq!(agent.consume(&request).await, "cancelled");
        assert_eq!(agent.ask_in(&session, "single").await["state"], "pending_approval");
    }
}

#[tokio::test]
async fn a_used_up_allowance_ends_with_its_session_too() {
    let app = App::start().await;
    let agent = allowed(&app, json!({}), json!({"max_uses": 1})).await;
    let passed = ask(&agent, json!({})).await;
    let attempt = json!({"attempt_id": "a"});
    assert_eq!(agent.consume_with(&passed, attempt.clone()).await, "granted");
    agent.ok("sessions/end", json!({"session": "s"})).await;
    assert_eq!(agent.consume_with(&passed, attempt).await, "already_consumed");
}
