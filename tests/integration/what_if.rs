use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::harness::*;

async fn with_a_past() -> (App, Agent) {
    let app =
        App::with(|settings| settings.sign_in.idle_minutes = settings.sign_in.absolute_minutes)
            .await;
    let agent = app.agent_with(json!({"code": "SHOP"})).await;
    agent.ask("single").await;
    app.advance(TimeDelta::days(2));
    for (tool, cents) in
        [("single", 1), ("single", 2), ("single", 900), ("free", 900), ("unknown", 1)]
    {
        agent.ask_with(tool, json!({"call": {"tool": tool, "arguments": {"cents": cents}}, "summary": format!("{tool} {cents}")})).await;
    }
    (app, agent)
}

fn shifts(what_if: &Value) -> Value {
    what_if["shifts"]
        .as_array()
        .unwrap()
        .iter()
        .map(|shift| json!([shift["summary"], shift["before"], shift["after"]]))
        .collect()
}

#[tokio::test]
async fn a_draft_shows_which_past_requests_would_go_differently_and_saves_nothing() {
    let (app, agent) = with_a_past().await;
    let grant = agent.grant_body(json!({"tool": "single", "when": "args.cents <= 100", "risk": "low", "requires_approval": false}));
    let rule = json!({"name": "n", "when": "args.cents > 500", "effect": "deny"});
    let before = app.database.dump(&[]).await;

    let day =
        app.admin.ok("policy/what_if", json!({"days": 1, "grant": grant, "rule": rule})).await;
    assert_has(
        &day,
        json!({"examined": 5, "fewer_prompts": 2, "newly_denied": 2, "more_prompts": 0, "stopped_at": null}),
    );
    assert_eq!(
        shifts(&day),
        json!([
            ["free 900", "allowed", "denied"],
            ["single 900", "one_person", "denied"],
            ["single 2", "one_person", "allowed"],
            ["single 1", "one_person", "allowed"]
        ])
    );
    assert_has(
        &app.admin.ok("policy/what_if", json!({"grant": grant})).await,
        json!({"examined": 6, "fewer_prompts": 3}),
    );
    app.admin
        .post("policy/what_if", json!({"rule": merged(rule.clone(), json!({"when": "args."}))}))
        .await
        .invalid("rule.when");
    assert_eq!(app.database.dump(&[]).await, before);

    let saved = app.admin.ok("rules/create", rule).await;
    let lifted = app.admin.ok("policy/what_if", json!({"revoke_rule_id": saved["id"]})).await;
    assert_has(&lifted, json!({"no_longer_denied": 2, "more_prompts": 0}));
    app.admin
        .ok("requests/erase", json!({"id": lifted["shifts"][0]["request_id"], "reason": "r"}))
        .await;
    assert_has(
        &app.admin.ok("policy/what_if", json!({"revoke_rule_id": saved["id"]})).await,
        json!({"no_longer_denied": 1, "erased": 1}),
    );
}

#[tokio::test(flavor = "multi_thread")]
async fn a_dry_run_prints_what_would_have_gone_differently() {
    let (app, _) = with_a_past().await;
    let folder = tempfile::tempdir().unwrap();
    let token = app.admin.ok("tokens/create", json!({"name": "t"})).await;
    std::fs::write(
        folder.path().join("p.toml"),
        "[[rules]]\nname = 'n'\nwhen = 'args.cents >= 100'\neffect = 'deny'",
    )
    .unwrap();
    for (days, headline) in [("1", "2 newly denied."), ("7", "3 newly denied.")] {
        let (code, printed) = Process::run(folder.path(), |command| {
            command
                .args(["apply", "p.toml", "--dry-run", "--days", days, "--url", &app.admin.origin])
                .env("TWOKEY_TOKEN", text(&token["token"]))
        });
        assert!(
            code == 0
                && printed.contains(headline)
                && printed.contains("SHOP  free  allowed → denied  free 900"),
            "{printed}"
        );
    }
}
