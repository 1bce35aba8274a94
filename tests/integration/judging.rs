//! What helps a person to judge a call, and to have fewer to judge.

use serde_json::{Value, json};

use crate::harness::*;

async fn ask(agent: &Agent, tool: &str, arguments: Value) -> Value {
    agent.ok("requests/create", json!({"call": {"tool": tool, "arguments": arguments}})).await
}

async fn run(app: &App, agent: &Agent, tool: &str, arguments: Value) {
    let request = ask(agent, tool, arguments).await;
    app.admin.approve(&request).await;
    assert_eq!(agent.consume(&request).await, "granted");
}

#[tokio::test]
async fn a_recipient_is_known_only_once_a_call_to_it_has_been_run() {
    let app = App::start().await;
    let agent = app.agent().await;
    run(&app, &agent, "single", json!({"to": "known@one.test", "body": "Ask mentioned@one.test"}))
        .await;
    run(&app, &agent, "single", json!({"to": "xlonger@one.test"})).await;
    let denied = ask(&agent, "single", json!({"to": "denied@two.test"})).await;
    app.admin.vote(&denied, "deny").await.ok();

    let to = ["Known@one.test", "mentioned@one.test", "longer@one.test", "denied@two.test"];
    let request = ask(&agent, "single", json!({"to": to})).await;
    let found = app.admin.ok("/api/console/precedents", json!({"id": request["id"]})).await;

    let contacts = found["contacts"].as_array().unwrap().iter();
    let (new, known): (Vec<_>, Vec<_>) =
        contacts.partition(|contact| contact["last_reached_at"].is_null());
    let names = |contacts: Vec<&Value>| {
        Vec::from_iter(contacts.iter().map(|contact| text(&contact["name"]))).join(" ")
    };
    assert_eq!(names(new), "denied@two.test longer@one.test mentioned@one.test two.test");
    assert_eq!(names(known), "known@one.test one.test");
    assert_has(&found, json!({"kind": "single", "approved": 2, "denied": 1, "passed": 0}));
    assert_has(
        &found["decisions"][0],
        json!({"id": denied["id"], "is_approved": false, "by": "admin"}),
    );
}

#[tokio::test]
async fn commands_are_alike_by_their_program_and_subcommand() {
    let app = App::start().await;
    let agent = app.agent().await;
    for command in ["git push origin main", "git push --force", "git status"] {
        run(&app, &agent, "single", json!({"command": command})).await;
    }
    let request = ask(&agent, "single", json!({"command": "git push --force"})).await;
    let found = app.admin.ok("/api/console/precedents", json!({"id": request["id"]})).await;
    assert_has(&found, json!({"kind": "git push", "approved": 2}));
    assert_eq!(
        [&found["decisions"][0]["is_same_call"], &found["decisions"][1]["is_same_call"]],
        [true, false]
    );
}

#[tokio::test]
async fn what_is_always_approved_gets_a_grant_that_covers_little_else() {
    let app = App::start().await;
    let agent = app.agent().await;
    let listed =
        async || app.admin.ok("/api/console/interruptions", json!({"agent_id": agent.id})).await;
    let refund = |order: u32, cents: i32, to: &str| json!({"order_id": order, "amount_cents": cents, "to": to});
    for (order, cents, to) in [(1, 100, "a"), (2, 900, "b"), (3, 500, "a")] {
        assert_eq!(listed().await, json!([]));
        run(&app, &agent, "single", refund(order, cents, to)).await;
    }
    for _ in 0..4 {
        run(&app, &agent, "single", json!({"command": "make deploy"})).await;
    }
    assert_eq!([&listed().await[0]["approvals"], &listed().await[1]["approvals"]], [4, 3]);
    app.admin
        .vote(&ask(&agent, "single", json!({"command": "make deploy"})).await, "deny")
        .await
        .ok();

    let found = listed().await;
    assert_eq!(found.as_array().unwrap().len(), 1, "one denial takes its kind off the list");
    let grant = found[0]["remedy"]["Ok"].clone();
    assert_eq!(app.admin.ok("policy/what_if", json!({"grant": grant})).await["fewer_prompts"], 3);
    app.admin.ok("grants/create", grant).await;
    assert_eq!(listed().await, json!([]));
    for (arguments, state) in [
        (refund(77, 700, "b"), "authorized"),
        (refund(77, 901, "b"), "pending_approval"),
        (refund(77, -5, "b"), "pending_approval"),
        (refund(77, 700, "c"), "pending_approval"),
        (merged(refund(77, 700, "b"), json!({"twice": true})), "pending_approval"),
    ] {
        assert_eq!(ask(&agent, "single", arguments.clone()).await["state"], state, "{arguments}");
    }
}

#[tokio::test]
async fn no_grant_is_offered_where_a_rule_asks() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.admin
        .ok("rules/create", json!({"name": "all", "when": "true", "effect": "require_approval"}))
        .await;
    for _ in 0..3 {
        run(&app, &agent, "free", json!({"a": 1})).await;
    }
    let found = app.admin.ok("/api/console/interruptions", json!({"agent_id": agent.id})).await;
    assert!(text(&found[0]["remedy"]["Err"]).starts_with("A rule"));
}

#[tokio::test]
async fn a_draft_rule_is_tried_on_a_typed_call_and_not_saved() {
    let app = App::start().await;
    let agent = app.agent().await;
    let rule = json!({"name": "large", "when": "args.cents > 50", "effect": "deny"});
    let trial = |cents| json!({"agent_id": agent.id, "rule": rule, "call": {"tool": "free", "arguments": {"cents": cents}}});
    assert_eq!(app.admin.ok("policy/try", trial(51)).await["reason_code"], "rule_denied");
    assert_eq!(app.admin.ok("policy/try", trial(50)).await["state"], "authorized");
    assert_eq!(agent.ask("free").await["state"], "authorized");
    app.operator("other").await.post("policy/try", trial(51)).await.refused(403);
}

#[tokio::test]
async fn a_denial_counts_though_its_call_is_too_large_to_read_or_erased() {
    let app = App::start().await;
    for (code, body) in [("LARGE_BOT", "x".repeat(40_000)), ("ERASED_BOT", "x".into())] {
        let agent = app.agent_with(json!({"code": code})).await;
        let listed = async || {
            app.admin.ok("/api/console/interruptions", json!({"agent_id": agent.id})).await
        };
        for _ in 0..3 {
            run(&app, &agent, "single", json!({"to": "a", "body": "Hello"})).await;
        }
        assert_eq!(listed().await[0]["approvals"], 3);
        let denied = ask(&agent, "single", json!({"to": "a", "body": body})).await;
        app.admin.vote(&denied, "deny").await.ok();
        if code == "ERASED_BOT" {
            app.admin.ok("requests/erase", json!({"id": denied["id"], "reason": "test"})).await;
        }
        assert_eq!(listed().await, json!([]), "{code}");
    }
}
