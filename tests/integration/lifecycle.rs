//! An agent's versions, and what ends when it changes.

use serde_json::{Value, json};

use crate::harness::*;

async fn revise(by: &Client, agent: &Agent, version: u32, changes: Value) -> Answer {
    by.post("agents/revise", revision(agent, version, changes)).await
}

fn revision(agent: &Agent, version: u32, changes: Value) -> Value {
    merged(
        json!({"agent_id": agent.id, "expected_version": version, "change_reason": "why"}),
        changes,
    )
}

#[tokio::test]
async fn every_transition_from_every_status() {
    let app = App::start().await;
    for (path, results) in [
        (&[][..], [Some("active"), None, Some("retired")]),
        (&["activate"], [None, Some("suspended"), Some("retired")]),
        (&["activate", "suspend"], [Some("active"), None, Some("retired")]),
        (&["retire"], [None, None, None]),
    ] {
        for (action, result) in ["activate", "suspend", "retire"].into_iter().zip(results) {
            let agent = app.draft(json!({})).await;
            app.grant(&agent, json!({})).await;
            for step in path {
                app.transition(&agent, step).await.ok();
            }
            let answer = app.transition(&agent, action).await;
            match result {
                Some(status) => {
                    assert_has(&answer.ok(), json!({"status": status, "version": path.len() + 2}))
                }
                None => {
                    answer.refused(409);
                }
            }
        }
    }
}

#[tokio::test]
async fn each_change_leaves_a_version_with_its_differences() {
    let app = App::start().await;
    let agent = app.agent().await;

    let revised =
        revise(&app.admin, &agent, 2, json!({"name": "Better", "activate": true})).await.ok();

    assert_eq!(
        revise(&app.admin, &agent, 2, json!({"name": "Late"})).await.refused(409)["code"],
        "stale"
    );
    assert_eq!(agent.ok("agents/get", json!({})).await, revised);
    let page = app.admin.ok("agents/versions", json!({"agent_id": agent.id, "limit": 2})).await;
    let first = app
        .admin
        .ok("agents/versions", json!({"agent_id": agent.id, "cursor": page["next_cursor"]}))
        .await;
    assert_has(
        &page["items"][0],
        json!({
            "version": 3, "reason": "why", "changed_by": "admin", "content_hash": revised["content_hash"],
            "differences": [{"field": "name", "before": "Bot", "after": "Better"}],
        }),
    );
    assert_has(&first["items"][0], json!({"version": 1, "name": "Bot", "status": "draft"}));
    assert_ne!(page["items"][1]["content_hash"], revised["content_hash"]);
}

#[tokio::test]
async fn a_typo_is_fixed_without_an_outage_but_credentials_end() {
    let app = App::start().await;
    let agent = app.agent().await;
    let pending = agent.ask("single").await;
    let authorized = agent.ask("free").await;
    let short_lived = agent.credential(json!({})).await;

    revise(&app.admin, &agent, 2, json!({"purpose": "Fixed", "activate": true})).await.ok();

    assert_eq!(agent.reread(&pending).await, pending);
    assert_eq!(agent.consume(&authorized).await, "granted");
    short_lived.post("agents/get", json!({})).await.refused(401);
    agent.credential(json!({})).await.ask("free").await;
}

#[tokio::test]
async fn a_revision_without_activate_returns_the_agent_to_draft() {
    let app = App::start().await;
    let agent = app.agent().await;
    let pending = agent.ask("single").await;

    assert_eq!(
        revise(&app.admin, &agent, 2, json!({"name": "Other"})).await.ok()["status"],
        "draft"
    );

    assert_eq!(agent.state_of(&pending).await, "cancelled");
    assert_eq!(agent.ask("free").await["reason_code"], "agent_not_active");
}

#[tokio::test]
async fn what_a_revision_does_not_permit_ends_with_it_as_previewed() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.grant(&agent, json!({"tool": "look", "action": "read"})).await;
    let executing = agent.ask("single").await;
    let reading = agent.ask("look").await;
    let narrowing = revision(&agent, 2, json!({"autonomy": "read_only", "activate": true}));
    let logged = app.database.event_count().await;

    let effects = app.admin.ok("agents/preview_revision", narrowing.clone()).await;
    assert_eq!(
        (effects["grants"].as_array().unwrap().len(), &effects["request_tools"]),
        (4, &json!(["single"]))
    );
    revise(&app.admin, &agent, 2, json!({"domains": ["bank"], "activate": true}))
        .await
        .refused(409);
    assert_eq!(
        (app.database.event_count().await, agent.reread(&executing).await),
        (logged, executing.clone())
    );

    app.admin.ok("agents/revise", narrowing).await;
    assert_has(
        &agent.reread(&executing).await,
        json!({"state": "denied", "reason_code": "autonomy_level_denied"}),
    );
    assert_eq!(agent.reread(&reading).await, reading);
    revise(&app.admin, &agent, 3, json!({"autonomy": "low_risk_automatic", "activate": true}))
        .await
        .ok();
    assert_eq!(agent.ask("free").await["reason_code"], "tool_not_granted");
}

#[tokio::test]
async fn owners_manage_operators_suspend_and_only_admins_hand_over() {
    let app = App::start().await;
    let owner = app.operator("owner").await;
    let operator = app.operator("operator").await;
    let agent = app.agent_with(json!({"owner": "owner"})).await;
    let moving = |version: u32, action: &str| json!({"agent_id": agent.id, "expected_version": version, "action": action, "reason": "why"});
    let handing =
        json!({"agent_id": agent.id, "expected_version": 5, "owner": "operator", "reason": "why"});

    revise(&operator, &agent, 2, json!({})).await.refused(403);
    revise(&owner, &agent, 2, json!({"owner": "operator"})).await.invalid("owner");
    revise(&owner, &agent, 2, json!({"activate": true})).await.ok();
    operator.ok("agents/transition", moving(3, "suspend")).await;
    operator.post("agents/transition", moving(4, "activate")).await.refused(403);
    owner.ok("agents/transition", moving(4, "activate")).await;
    owner.post("agents/transfer", handing.clone()).await.refused(403);

    assert_has(
        &app.admin.ok("agents/transfer", handing).await,
        json!({"owner": "operator", "status": "active"}),
    );
    assert_eq!(app.database.events().await.pop().unwrap()["kind"], "agent.transferred");
    owner.post("grants/create", agent.grant_body(json!({}))).await.refused(403);
    operator.ok("grants/create", agent.grant_body(json!({}))).await;
}

#[tokio::test]
async fn an_agent_that_must_cite_does_so_to_suggest_and_to_complete() {
    let app = App::start().await;
    let agent = app.agent_with(json!({"prompt_policy": {"citation_required": true}})).await;
    app.grant(&agent, json!({"tool": "advise", "action": "suggest", "requires_approval": false}))
        .await;
    let cited = json!({"evidence_refs": [{"source_type": "doc", "source_uid": "7", "version": "2", "point_key": "a"}]});
    assert_eq!(
        agent.ok("agents/get", json!({})).await["prompt_policy"]["untrusted_context"],
        "quote_only"
    );

    agent
        .post("requests/create", json!({"call": {"tool": "advise"}, "evidence_refs": []}))
        .await
        .invalid("evidence_refs");
    assert_eq!(agent.ask_with("advise", cited.clone()).await["state"], "authorized");

    let report = json!({"id": agent.ask_with("free", json!({"consume": true})).await["id"], "status": "executed"});
    agent.post("requests/complete", report.clone()).await.invalid("evidence_refs");
    agent.ok("requests/complete", merged(report, cited)).await;
}

#[tokio::test]
async fn a_template_makes_a_working_agent_or_nothing() {
    let app = App::start().await;
    let enlist = |tools: Value| {
        app.admin.post(
            "/api/console/enlist",
            definition(json!({"code": "NEW", "template": "ask-two", "tools": tools})),
        )
    };

    enlist(json!(["a.*", "drop_database"])).await.invalid("tools");
    let enlisted = enlist(json!(["a.*"])).await.ok();

    let request = app
        .anonymous
        .with_bearer(text(&enlisted["key"]))
        .ok("requests/create", json!({"call": {"tool": "a.b"}}))
        .await;
    assert_has(&request, json!({"approvals_required": 2, "after_dual_control": "agent"}));
}

#[tokio::test]
async fn a_suspended_agent_that_is_revised_stays_suspended() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.transition(&agent, "suspend").await.ok();
    let revision = app.revision(&agent, json!({"name": "Other", "activate": false})).await;
    assert_has(
        &app.admin.ok("agents/revise", revision).await,
        json!({"name": "Other", "status": "suspended"}),
    );
}
