//! Changes that are valid, but would surprise.

use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn a_grant_says_so_if_nobody_could_decide_its_calls() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.group("empty", &[]).await;
    for (changes, words) in [
        (json!({"risk": "high"}), "they need two operators, and only one is eligible"),
        (json!({"approvers": {"group": "empty"}}), "one operator of empty, and nobody is eligible"),
        (json!({"approvers": {"exclude_owner": true}}), "nobody is eligible"),
        (json!({"review": "decide"}), "has no safety reviewer"),
    ] {
        let grant = app.grant(&agent, changes).await;
        assert!(text(&grant["warnings"][0]).contains(words), "{grant}");
    }
    app.operator("second").await;
    assert_eq!(app.grant(&agent, json!({"risk": "high"})).await["warnings"], json!([]));
}

#[tokio::test]
async fn a_second_environment_is_warned_of_and_a_third_is_not() {
    let app = App::start().await;
    let agent = app.agent().await;
    let two = app.revision(&agent, json!({"environments": ["test", "production"]})).await;
    let effects = app.admin.ok("agents/preview_revision", two.clone()).await;
    assert!(text(&effects["warnings"][0]).contains("must name its environment"));
    app.admin.ok("agents/revise", two).await;
    let three =
        app.revision(&agent, json!({"environments": ["development", "test", "production"]})).await;
    assert_eq!(app.admin.ok("agents/preview_revision", three).await["warnings"], json!([]));
}

#[tokio::test]
async fn a_retired_agents_grant_does_not_keep_a_group() {
    let app = App::start().await;
    let agent = app.agent().await;
    let group = json!({"group_id": app.group("sre", &[]).await["id"]});
    app.grant(&agent, json!({"approvers": {"group": "sre"}})).await;
    app.admin.post("groups/delete", group.clone()).await.refused(409);
    app.transition(&agent, "retire").await.ok();
    app.admin.ok("groups/delete", group).await;
}
