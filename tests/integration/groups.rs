//! Who approves: groups, quorums, the agent's owner, and escalation.

use serde_json::{Value, json};

use crate::harness::*;

/// An agent whose tool `deploy` is decided by `approvers`.
async fn guarded(app: &App, approvers: Value) -> Agent {
    let agent = app.agent().await;
    app.grant(&agent, json!({"tool": "deploy", "approvers": approvers})).await;
    agent
}

async fn needs(person: &Client) -> Value {
    person.ok("/api/console/viewer", json!({})).await["counts"]["needs_me"].clone()
}

async fn change(app: &App, group: &Value, changes: Value) {
    app.admin.ok("groups/change_members", merged(json!({"group_id": group["id"]}), changes)).await;
}

#[tokio::test]
async fn only_the_named_group_decides_and_it_must_reach_its_quorum() {
    let app = App::start().await;
    let members =
        [app.operator("one").await, app.operator("two").await, app.operator("three").await];
    app.group("sre", &["one", "two", "three"]).await;
    let agent = guarded(&app, json!({"group": "sre", "quorum": 3})).await;
    let request = agent.ask("deploy").await;

    assert_eq!((needs(&members[0]).await, needs(&app.admin).await), (json!(1), json!(0)));
    for decision in ["approve", "deny"] {
        let refusal = app.admin.vote(&request, decision).await.refused(403);
        assert!(text(&refusal["message"]).contains("sre"), "{refusal}");
    }
    for (member, approvals) in members.iter().zip(1..) {
        assert_eq!(agent.consume(&request).await, "pending");
        assert_has(
            &member.approve(&request).await,
            json!({"approvals": approvals, "approvals_required": 3}),
        );
    }
    assert_eq!(agent.consume(&request).await, "granted");
    app.verify_log().await;
}

#[tokio::test]
async fn a_grants_group_and_a_rules_group_must_both_approve() {
    let app = App::start().await;
    let sre = app.operator("one").await;
    let other_sre = app.operator("two").await;
    let legal = app.operator("three").await;
    app.group("sre", &["one", "two"]).await;
    app.group("legal", &["three"]).await;
    let agent = guarded(&app, json!({"group": "sre"})).await;
    let rule = json!({"name": "contracts", "when": "true", "effect": "require_approval", "approvers": {"group": "legal"}});
    app.admin.ok("rules/create", rule).await;
    let request = agent.ask("deploy").await;

    assert_eq!(sre.approve(&request).await["state"], "pending_approval");
    assert_eq!((needs(&other_sre).await, needs(&legal).await), (json!(0), json!(1)));
    assert_eq!(legal.approve(&request).await["state"], "authorized");
}

#[tokio::test]
async fn an_excluded_owner_cannot_vote_even_after_giving_the_agent_away() {
    let app = App::start().await;
    let heir = app.operator("heir").await;
    let other = app.operator("other").await;
    let agent = guarded(&app, json!({"exclude_owner": true})).await;
    let request = agent.ask("deploy").await;
    app.admin.vote(&request, "approve").await.refused(403);

    let version = &app.admin.ok("agents/get", json!({"agent_id": agent.id})).await["version"];
    let transfer = json!({"agent_id": agent.id, "expected_version": version, "owner": "heir", "reason": "test"});
    app.admin.ok("agents/transfer", transfer).await;

    app.admin.vote(&request, "approve").await.refused(403);
    heir.vote(&request, "approve").await.refused(403);
    assert_eq!(other.approve(&request).await["state"], "authorized");
}

#[tokio::test]
async fn an_unanswered_request_opens_to_the_second_group_on_time() {
    let app = App::start().await;
    let sre = app.operator("one").await;
    let lead = app.operator("lead").await;
    app.group("sre", &["one"]).await;
    app.group("leads", &["lead"]).await;
    let agent = guarded(
        &app,
        json!({"group": "sre", "escalate_to": "leads", "escalate_after_seconds": 60}),
    )
    .await;
    let first = agent.ask("deploy").await;
    let second = agent.ask("deploy").await;

    app.advance_seconds(59);
    app.engine.sweep().await.unwrap();
    lead.vote(&first, "approve").await.refused(403);
    app.advance_seconds(1);

    // The deadline is checked where it is used, and the sweeper finds the other.
    assert_eq!(lead.approve(&first).await["state"], "authorized");
    app.engine.sweep().await.unwrap();
    app.engine.sweep().await.unwrap();
    assert_eq!(app.database.story(&second).await, ["created", "group_escalated"]);
    assert_eq!(needs(&lead).await, 1);
    assert_eq!(sre.approve(&second).await["state"], "authorized");
}

#[tokio::test]
async fn leaving_a_group_voids_a_vote_for_good_unless_it_was_spent() {
    let app = App::start().await;
    let member = app.operator("one").await;
    let group = app.group("sre", &["one"]).await;
    let agent = guarded(&app, json!({"group": "sre"})).await;
    let open = agent.ask("deploy").await;
    let spent = agent.ask("deploy").await;
    member.approve(&open).await;
    member.approve(&spent).await;
    assert_eq!(agent.consume(&spent).await, "granted");

    change(&app, &group, json!({"remove": ["one"]})).await;
    change(&app, &group, json!({"add": ["one"]})).await;

    let now = agent.reread(&open).await;
    assert_has(&now, json!({"state": "pending_approval", "approvals": 0}));
    assert_eq!(now["votes"][0]["valid"], false);
    assert_eq!(agent.consume(&open).await, "pending");
    assert_eq!(agent.state_of(&spent).await, "consumed");
}

#[tokio::test]
async fn approvers_that_make_no_sense_are_refused_and_a_group_in_use_stays() {
    let app = App::start().await;
    let group = app.group("sre", &[]).await;
    let agent = guarded(&app, json!({"group": "sre"})).await;
    for (approvers, field) in [
        (json!({"group": "nobody"}), "approvers.group"),
        (json!({"quorum": 6}), "approvers.quorum"),
        (
            json!({"group": "sre", "escalate_to": "sre", "escalate_after_seconds": 5}),
            "approvers.escalate_to",
        ),
        (json!({"group": "sre", "escalate_after_seconds": 5}), "approvers.escalate_to"),
    ] {
        app.admin
            .post("grants/create", agent.grant_body(json!({"approvers": approvers})))
            .await
            .invalid(field);
    }
    let refusal =
        app.admin.post("groups/delete", json!({"group_id": group["id"]})).await.refused(409);
    assert!(text(&refusal["message"]).contains("deploy"), "{refusal}");
}

#[tokio::test]
async fn an_escalation_that_makes_a_vote_enough_waits_for_it_to_be_given_again() {
    let app = App::start().await;
    let lead = app.operator("lead").await;
    app.group("sre", &[]).await;
    app.group("leads", &["lead"]).await;
    let agent = guarded(
        &app,
        json!({"group": "sre", "escalate_to": "leads", "escalate_after_seconds": 60}),
    )
    .await;
    let rule = json!({"name": "leads", "when": "true", "effect": "require_approval", "approvers": {"group": "leads"}});
    app.admin.ok("rules/create", rule).await;
    let request = agent.ask("deploy").await;
    lead.approve(&request).await;

    app.advance_seconds(60);

    assert_eq!(agent.consume(&request).await, "pending");
    assert_has(&lead.approve(&request).await, json!({"state": "authorized", "approvals": 1}));
}

#[tokio::test]
async fn a_what_if_shows_that_other_people_would_decide() {
    let app = App::start().await;
    app.group("sre", &[]).await;
    app.agent().await.ask("single").await;
    let rule = json!({"name": "sre", "when": "true", "effect": "require_approval", "approvers": {"group": "sre"}});
    assert_eq!(app.admin.ok("policy/what_if", json!({"rule": rule})).await["other_terms"], 1);
}
