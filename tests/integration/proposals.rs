//! Changes that could weaken a demand wait for another admin. All others are made at once.

use std::{process::Stdio, time::Duration};

use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::harness::*;

/// An instance with the usual agent, and the second of its two admins.
async fn two_admins() -> (App, Agent, Client) {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.second_admin().await;
    (app, agent, second)
}

/// A grant that lets `tool` run without anyone's approval.
fn freely(agent: &Agent, tool: &str, when: Option<&str>) -> Value {
    agent.grant_body(json!({"tool": tool, "when": when, "risk": "low", "requires_approval": false}))
}

async fn propose_freeing_dual(by: &Client, agent: &Agent) -> Value {
    by.propose("grants/create", freely(agent, "dual", Some("true"))).await
}

async fn add_rule(app: &App, name: &str, changes: Value) -> Value {
    let usual =
        json!({"name": name, "when": "args.cents > 10", "effect": "deny", "tools": ["free"]});
    app.admin.ok("rules/create", merged(usual, changes)).await
}

async fn policy(app: &App) -> Value {
    app.admin.ok("policy/export", json!({})).await
}

async fn state_of(reader: &Client, proposal: &Value) -> Value {
    reader.proposal(&proposal["id"]).await["state"].clone()
}

#[tokio::test]
async fn an_owner_cannot_add_a_loose_grant_beside_a_critical_one() {
    let app = App::start().await;
    let owner = app.person("owner", &["auditor"]).await;
    let agent = app.agent_with(json!({"owner": "owner"})).await;
    let before = policy(&app).await;

    let proposal = owner.propose("grants/create", freely(&agent, "manual", Some("true"))).await;
    assert_eq!(policy(&app).await, before);
    assert_eq!(agent.ask("manual").await["approvals_required"], 2);
    owner.vote_on_proposal(&proposal, "approve").await.refused(403);

    app.admin.vote_on_proposal(&proposal, "approve").await.ok();
    assert_eq!(agent.ask("manual").await["state"], "authorized");
}

#[tokio::test]
async fn an_owner_cannot_revoke_a_strict_grant_so_that_a_loose_one_takes_over() {
    let app = App::start().await;
    let owner = app.person("owner", &["auditor"]).await;
    let agent = app.agent_with(json!({"owner": "owner"})).await;
    app.admin.ok("grants/create", freely(&agent, "man*", None)).await;

    owner.propose("grants/revoke", app.revocation(&agent, "manual").await).await;
    assert_eq!(agent.ask("manual").await["approvals_required"], 2);
}

#[tokio::test]
async fn only_that_person_or_an_admin_ties_a_key_to_a_person() {
    let app = App::start().await;
    let owner = app.operator("owner").await;
    app.operator("colleague").await;
    let agent = app.agent_with(json!({"owner": "owner"})).await;
    let tied_to = |name: &str| json!({"agent_id": agent.id, "name": "tied", "on_behalf_of": name});

    owner.post("keys/create", tied_to("colleague")).await.refused(403);
    owner.ok("keys/create", tied_to("Owner")).await;
    app.admin.ok("keys/create", tied_to("colleague")).await;
}

#[tokio::test]
async fn one_admin_is_trusted_until_a_second_can_sign_in() {
    let app = App::start().await;
    let agent = app.agent().await;
    let trusted =
        async || app.admin.ok("/api/console/viewer", json!({})).await["trusted_admin"].clone();
    let link =
        app.admin.ok("users/invite", json!({"username": "second", "roles": ["admin"]})).await;
    assert_eq!(trusted().await, "admin");
    app.admin.ok("grants/create", freely(&agent, "manual", Some("true"))).await;

    app.anonymous
        .ok("/api/console/join", json!({"token": token_in(&link), "password": PASSWORD}))
        .await;
    assert_eq!(trusted().await, Value::Null);
    let proposal = propose_freeing_dual(&app.admin, &agent).await;
    app.anonymous.sign_in("second").await.vote_on_proposal(&proposal, "approve").await.ok();
}

#[tokio::test]
async fn disabling_or_demoting_the_other_admins_turns_nothing_off() {
    for (operation, change) in
        [("users/disable", json!({})), ("users/set_roles", json!({"roles": ["auditor"]}))]
    {
        let (app, agent, second) = two_admins().await;
        app.admin.ok(operation, merged(json!({"user_id": second.id().await}), change)).await;

        assert_eq!(
            app.admin.ok("/api/console/viewer", json!({})).await["trusted_admin"],
            Value::Null
        );
        let proposal = propose_freeing_dual(&app.admin, &agent).await;
        let replacement = app.person("replacement", &["admin"]).await;
        for voter in [&app.admin, &replacement] {
            voter.vote_on_proposal(&proposal, "approve").await.refused(403);
        }
    }
}

#[tokio::test]
async fn each_way_to_weaken_a_demand_is_proposed_and_changes_nothing() {
    let app = App::start().await;
    let agent = app.agent_with(json!({"autonomy": "approval_execution"})).await;
    let group = app.group("sre", &[]).await;
    app.grant(
        &agent,
        json!({"tool": "deploy", "approvers": {"group": "sre", "exclude_owner": true}}),
    )
    .await;
    app.grant(&agent, json!({"tool": "man*"})).await;
    let denying = add_rule(&app, "denying", json!({})).await;
    let doubling =
        add_rule(&app, "doubling", json!({"effect": "require_dual_control", "tools": ["single"]}))
            .await;
    let prohibition = app.admin.ok("prohibitions/create", json!({"tool": "wipe*"})).await;
    let second = app.second_admin().await;
    let version = app.version(&agent).await;
    let before = policy(&app).await;

    let replacing = |rule: &Value, changes: Value| {
        let same = json!({"name": rule["name"], "when": rule["when"], "effect": rule["effect"], "tools": rule["tools"], "replaces": rule["id"]});
        merged(same, changes)
    };
    let changes = [
        ("grants/create", freely(&agent, "dual", Some("args.cents < 5"))),
        ("grants/create", agent.grant_body(json!({"tool": "dual", "when": "true"}))),
        ("grants/create", agent.grant_body(json!({"tool": "deploy", "when": "true"}))),
        ("grants/revoke", app.revocation(&agent, "manual").await),
        ("rules/revoke", json!({"rule_id": denying["id"]})),
        ("rules/revoke", json!({"rule_id": doubling["id"]})),
        ("rules/create", replacing(&denying, json!({"when": "args.cents > 11"}))),
        ("rules/create", replacing(&denying, json!({"tools": ["other"]}))),
        ("rules/create", replacing(&doubling, json!({"effect": "require_approval"}))),
        ("prohibitions/revoke", json!({"prohibition_id": prohibition["id"]})),
        ("agents/revise", app.revision(&agent, json!({"autonomy": "low_risk_automatic"})).await),
        ("agents/revise", app.revision(&agent, json!({"domains": ["shop", "bank"]})).await),
        (
            "agents/revise",
            app.revision(&agent, json!({"environments": ["production"], "activate": false})).await,
        ),
        (
            "agents/transfer",
            json!({"agent_id": agent.id, "expected_version": version, "owner": "second", "reason": "test"}),
        ),
        ("groups/change_members", json!({"group_id": group["id"], "add": ["admin"]})),
        ("policy/apply", json!({"manifest": {"rules": []}, "prune": true})),
        ("policy/apply", json!({"manifest": {"prohibited_tools": []}, "prune": true})),
    ];
    let logged_before = app.database.events().await.len();
    for (operation, body) in &changes {
        let proposal = app.admin.propose(operation, body.clone()).await;
        assert_has(
            &proposal,
            json!({"operation": operation, "state": "pending", "proposed_by": "admin"}),
        );
        assert!(
            proposal["changes"][0]["what"].is_string() && proposal["reasons"][0].is_string(),
            "{proposal}"
        );
    }

    assert_eq!(policy(&app).await, before);
    assert_eq!(app.admin.items("groups/list", json!({})).await[0]["members"], json!([]));
    let logged = app.database.events().await.split_off(logged_before);
    assert!(logged.iter().all(|event| event["kind"] == "proposal.created"), "{logged:?}");
    let pending = second.items("proposals/list", json!({"state": "pending"})).await;
    assert_eq!((logged.len(), pending.len()), (changes.len(), changes.len()));
}

#[tokio::test]
async fn tightening_and_emergencies_need_nobody_else() {
    let (app, agent, second) = two_admins().await;
    let operator = app.operator("operator").await;
    let group = app.group("sre", &["operator", "second"]).await;
    app.grant(
        &agent,
        json!({"tool": "single", "when": "true", "approvers": {"group": "sre", "quorum": 2}}),
    )
    .await;
    assert_eq!(agent.ask("single").await["approvals_required"], 2);
    app.admin
        .ok("groups/change_members", json!({"group_id": group["id"], "remove": ["operator"]}))
        .await;

    let doubling = add_rule(&app, "large", json!({"effect": "require_dual_control"})).await;
    add_rule(&app, "large", json!({"replaces": doubling["id"]})).await;
    assert_eq!(agent.ask("free").await["reason_code"], "rule_denied");
    let narrow = app.admin.ok("prohibitions/create", json!({"tool": "wipe.disk"})).await;
    app.admin.ok("prohibitions/create", json!({"tool": "wipe*"})).await;
    app.admin.ok("prohibitions/revoke", json!({"prohibition_id": narrow["id"]})).await;
    app.admin
        .ok("agents/revise", app.revision(&agent, json!({"autonomy": "approval_execution"})).await)
        .await;

    assert_eq!(operator.vote(&agent.ask("dual").await, "deny").await.ok()["state"], "denied");
    app.admin.ok("grants/revoke", app.revocation(&agent, "manual").await).await;
    assert_eq!(agent.ask("manual").await["reason_code"], "tool_not_granted");
    app.transition(&agent, "suspend").await.ok();
    app.admin.ok("keys/revoke", json!({"key_id": agent.key["id"]})).await;
    app.disable(&second).await;
    app.transition(&agent, "retire").await.ok();
    assert!(app.admin.items("proposals/list", json!({})).await.is_empty());
}

#[tokio::test]
async fn routine_work_needs_nobody_else() {
    let (app, agent, _) = two_admins().await;
    app.admin.ok("grants/create", freely(&agent, "single", Some("args.cents == 100"))).await;
    assert_eq!(agent.ask("single").await["state"], "authorized");
    let plain = app.grant(&agent, json!({})).await;
    app.admin.ok("grants/revoke", json!({"grant_id": plain["id"]})).await;
    let asking = add_rule(&app, "asking", json!({"effect": "require_approval"})).await;
    app.admin.ok("rules/revoke", json!({"rule_id": asking["id"]})).await;
    app.admin.ok("agents/revise", app.revision(&agent, json!({"name": "Better"})).await).await;
    let group = app.group("unnamed", &["admin"]).await;
    app.admin
        .ok("groups/change_members", json!({"group_id": group["id"], "add": ["second"]}))
        .await;

    let coder = app.agent().await;
    let command = [("run_project_code", Some("cargo test"))];
    let first = crate::remembered::ask(&coder, "first", &command).await;
    crate::remembered::remember(&app.admin, &first).await.ok();
    assert_eq!(
        crate::remembered::ask(&coder, "later", &command).await["reason_code"],
        "remembered"
    );
    assert!(app.admin.items("proposals/list", json!({})).await.is_empty());
}

#[tokio::test]
async fn a_new_agents_first_grants_are_its_makers_own_affair() {
    let (app, _, second) = two_admins().await;
    let strict = json!({"tool": "pay", "risk": "high"});
    let own = app.draft(json!({})).await;
    app.grant(&own, strict.clone()).await;
    app.admin.ok("grants/create", freely(&own, "pay", Some("args.cents < 5"))).await;

    // Not once it has been active, even as a draft again.
    app.transition(&own, "activate").await.ok();
    app.admin.ok("agents/revise", app.revision(&own, json!({"activate": false})).await).await;
    app.admin.propose("grants/create", freely(&own, "pay", Some("true"))).await;

    let shared = app.draft(json!({})).await;
    second.ok("grants/create", shared.grant_body(strict)).await;
    app.admin.propose("grants/create", freely(&shared, "pay", Some("true"))).await;

    let strict = json!({"tool": "pay", "action": "execute", "domain": "shop", "environment": "test", "risk": "high", "requires_approval": true});
    let loose = merged(strict.clone(), json!({"risk": "low", "when": "args.cents < 5"}));
    let listed = definition(json!({"grants": [strict, loose]}));
    app.admin.ok("policy/apply", json!({"manifest": {"agents": [listed]}})).await;
}

#[tokio::test]
async fn an_owner_writes_the_first_grants_of_a_draft_that_an_admin_made() {
    let (app, _, _) = two_admins().await;
    let owner = app.person("owner", &["auditor"]).await;
    let draft = app.draft(json!({"owner": "owner"})).await;
    owner.ok("grants/create", draft.grant_body(json!({"tool": "pay", "risk": "high"}))).await;
    owner.ok("grants/create", freely(&draft, "pay", Some("args.cents < 5"))).await;

    app.grant(&draft, json!({"tool": "wipe", "risk": "critical"})).await;
    owner.propose("grants/create", freely(&draft, "wipe", Some("true"))).await;
}

#[tokio::test]
async fn the_same_tool_under_another_interface_is_no_way_round() {
    let (app, agent, _) = two_admins().await;
    let grant = merged(freely(&agent, "dual", None), json!({"interface": "mcp"}));
    app.admin.propose("grants/create", grant).await;
}

#[tokio::test]
async fn a_revoked_demand_stands_until_two_admins_replace_it() {
    let (app, agent, second) = two_admins().await;
    app.admin.ok("grants/revoke", app.revocation(&agent, "dual").await).await;
    app.admin.ok("grants/revoke", app.revocation(&agent, "manual").await).await;

    app.admin.propose("grants/create", freely(&agent, "*", None)).await;
    app.admin
        .propose(
            "agents/revise",
            app.revision(&agent, json!({"domains": ["bank"], "activate": false})).await,
        )
        .await;
    app.grant(&agent, json!({"tool": "manual", "risk": "critical"})).await;
    assert_eq!(agent.ask("dual").await["reason_code"], "tool_not_granted");

    let for_some =
        app.admin.propose("grants/create", freely(&agent, "dual", Some("args.cents < 5"))).await;
    second.vote_on_proposal(&for_some, "approve").await.ok();
    let for_all =
        app.admin.propose("grants/create", agent.grant_body(json!({"tool": "dual"}))).await;
    second.vote_on_proposal(&for_all, "approve").await.ok();

    app.admin.ok("grants/create", freely(&agent, "dual", Some("true"))).await;
    assert_eq!(agent.ask("dual").await["state"], "authorized");
}

#[tokio::test]
async fn a_group_that_a_revoked_demand_names_cannot_be_made_anew() {
    let (app, agent, _) = two_admins().await;
    let group = app.group("sre", &["second"]).await;
    app.grant(&agent, json!({"tool": "deploy", "approvers": {"group": "sre"}})).await;
    app.admin.ok("grants/revoke", app.revocation(&agent, "deploy").await).await;
    app.admin.ok("groups/delete", json!({"group_id": group["id"]})).await;

    app.admin.propose("groups/create", json!({"name": "sre", "members": ["admin"]})).await;
}

#[tokio::test]
async fn a_proposal_is_bound_to_its_hash_applied_by_its_vote_and_logged() {
    let (app, agent, second) = two_admins().await;
    let body = freely(&agent, "dual", Some("true"));
    let error = app.admin.post("grants/create", body.clone()).await.refused(409);
    let proposal = second.proposal(&error["proposal_id"]).await;
    let page = format!("/proposals/{}", text(&proposal["id"]));
    assert_eq!(proposal["url"], format!("{}{page}", agent.origin));
    assert!(text(&error["message"]).contains(text(&proposal["url"])), "{error}");
    assert_eq!(second.get(&page).await.status, 200);
    assert_has(&proposal, json!({"cannot_approve": null, "may_deny": true, "may_cancel": true}));
    assert_has(&proposal["input"], body);
    assert_eq!(seconds_between(&proposal["created_at"], &proposal["expires_at"]), 7 * 86_400);
    for (person, needs_me) in [(&app.admin, false), (&second, true)] {
        let viewer = person.ok("/api/console/viewer", json!({})).await;
        assert_has(&viewer["proposals"][0], json!({"id": proposal["id"], "needs_me": needs_me}));
    }

    let other = app.admin.propose("grants/create", freely(&agent, "manual", Some("true"))).await;
    let swapped = merged(proposal.clone(), json!({"proposal_hash": other["proposal_hash"]}));
    assert_eq!(second.vote_on_proposal(&swapped, "approve").await.refused(409)["code"], "stale");
    assert_eq!(state_of(&second, &proposal).await, "pending");

    let logged_before = app.database.events().await.len();
    let applied = second.vote_on_proposal(&proposal, "approve").await.ok();
    assert_has(&applied, json!({"state": "applied", "decided_by": "second"}));
    let logged = app.database.events().await.split_off(logged_before);
    let story: Value =
        logged.iter().map(|event| json!([event["kind"], event["actor"]["username"]])).collect();
    assert_eq!(story, json!([["proposal.voted", "second"], ["grant.created", "admin"]]));
    assert_eq!(
        second.vote_on_proposal(&proposal, "approve").await.refused(409)["code"],
        "conflict"
    );
    assert_eq!(agent.ask_with("dual", json!({"consume": true})).await["outcome"], "granted");
    assert_eq!(agent.ask("manual").await["approvals_required"], 2);
    app.verify_log().await;
}

#[tokio::test]
async fn of_two_voters_at_once_one_applies_it() {
    let (app, agent, second) = two_admins().await;
    let third = app.person("third", &["admin"]).await;
    second.confirm(&third).await.ok();
    let proposal = propose_freeing_dual(&app.admin, &agent).await;
    let granted_before = app.database.events_of("grant.created").await.len();

    let (one, other) = tokio::join!(
        second.vote_on_proposal(&proposal, "approve"),
        third.vote_on_proposal(&proposal, "approve")
    );
    let mut statuses = [one.status, other.status];
    statuses.sort();
    assert_eq!(statuses, [200, 409]);
    assert_eq!(app.database.events_of("grant.created").await.len(), granted_before + 1);
    assert_eq!(app.database.events_of("proposal.voted").await.len(), 1);
}

#[tokio::test]
async fn a_retry_finds_the_pending_proposal_and_a_denial_is_final() {
    let (app, agent, second) = two_admins().await;
    let proposal = propose_freeing_dual(&app.admin, &agent).await;
    assert_eq!(propose_freeing_dual(&app.admin, &agent).await["id"], proposal["id"]);
    assert_eq!(app.database.events_of("proposal.created").await.len(), 1);

    // Denying is safe, so an admin who is not confirmed may do it.
    let unconfirmed = app.person("third", &["admin"]).await;
    let vote = json!({"id": proposal["id"], "proposal_hash": proposal["proposal_hash"], "decision": "deny", "comment": "Too wide"});
    assert_has(
        &unconfirmed.ok("proposals/vote", vote).await,
        json!({"state": "denied", "decided_by": "third", "comment": "Too wide"}),
    );
    assert_eq!(
        second.vote_on_proposal(&proposal, "approve").await.refused(409)["code"],
        "conflict"
    );
    assert_eq!(agent.ask("dual").await["approvals_required"], 2);
    assert_ne!(propose_freeing_dual(&app.admin, &agent).await["id"], proposal["id"]);
}

#[tokio::test]
async fn its_proposer_and_admins_cancel_it() {
    let app = App::start().await;
    let owner = app.person("owner", &["auditor"]).await;
    let operator = app.operator("operator").await;
    let agent = app.agent_with(json!({"owner": "owner"})).await;
    for (canceller, name) in [(&owner, "owner"), (&app.admin, "admin")] {
        let proposal = propose_freeing_dual(&owner, &agent).await;
        let id = json!({"id": proposal["id"]});
        operator.post("proposals/cancel", id.clone()).await.refused(403);
        assert_has(
            &canceller.ok("proposals/cancel", id).await,
            json!({"state": "cancelled", "decided_by": name}),
        );
        app.admin.vote_on_proposal(&proposal, "approve").await.refused(409);
    }
    assert_eq!(app.database.events_of("proposal.cancelled").await.len(), 2);
}

#[tokio::test]
async fn it_expires_after_seven_days_with_or_without_the_sweeper() {
    let (app, agent, _) = two_admins().await;
    let voted_late = propose_freeing_dual(&app.admin, &agent).await;
    let forgotten =
        app.admin.propose("grants/create", freely(&agent, "manual", Some("true"))).await;
    app.advance(TimeDelta::days(7) - TimeDelta::seconds(1));
    app.engine.sweep().await.unwrap();
    let second = app.anonymous.sign_in("second").await;
    assert_eq!(state_of(&second, &forgotten).await, "pending");

    app.advance_seconds(1);
    assert_eq!(
        second.vote_on_proposal(&voted_late, "approve").await.refused(409)["code"],
        "conflict"
    );
    app.engine.sweep().await.unwrap();
    assert_eq!(app.database.events_of("proposal.expired").await.len(), 2);
    assert_eq!(state_of(&second, &forgotten).await, "expired");
    assert_eq!(agent.ask("dual").await["approvals_required"], 2);
}

#[tokio::test]
async fn it_is_outdated_once_it_would_do_anything_else() {
    let app = App::start().await;
    let owner = app.operator("owner").await;
    let agent = app.agent_with(json!({"owner": "owner"})).await;
    let second = app.second_admin().await;
    let assert_outdated = async |proposal: Value| {
        let before = policy(&app).await;
        assert!(second.proposal(&proposal["id"]).await["cannot_approve"].is_string());
        assert_eq!(
            second.vote_on_proposal(&proposal, "approve").await.refused(409)["code"],
            "stale"
        );
        assert_eq!(state_of(&second, &proposal).await, "outdated");
        assert_eq!(policy(&app).await, before);
    };

    add_rule(&app, "seen", json!({})).await;
    let clearing =
        app.admin.propose("policy/apply", json!({"manifest": {"rules": []}, "prune": true})).await;
    add_rule(&app, "unseen", json!({"tools": ["single"]})).await;
    assert_outdated(clearing).await;

    let on_old_version = propose_freeing_dual(&app.admin, &agent).await;
    app.admin.ok("agents/revise", app.revision(&agent, json!({"name": "Other"})).await).await;
    assert_outdated(on_old_version).await;

    let of_a_leaver = propose_freeing_dual(&owner, &agent).await;
    app.disable(&owner).await;
    assert_outdated(of_a_leaver).await;

    assert_eq!(app.database.events_of("proposal.outdated").await.len(), 3);
    assert!(app.database.events_of("proposal.voted").await.is_empty());
    app.verify_log().await;
}

#[tokio::test]
async fn only_another_admin_votes_and_never_by_token() {
    let (app, agent, second) = two_admins().await;
    let proposal = propose_freeing_dual(&app.admin.token(&[]).await, &agent).await;
    let token = second.token(&["read", "policy", "accounts"]).await;
    let operator = app.operator("operator").await;

    for voter in [&app.admin, &token, &operator, &agent.client] {
        for decision in ["approve", "deny"] {
            voter.vote_on_proposal(&proposal, decision).await.refused(403);
        }
    }
    let own = app.admin.proposal(&proposal["id"]).await;
    assert_has(&own, json!({"state": "pending", "may_deny": false, "may_cancel": true}));
    assert!(own["cannot_approve"].is_string());
}

#[tokio::test]
async fn nobody_approves_what_an_account_in_their_hands_has_proposed() {
    let (app, agent, second) = two_admins().await;
    let puppet = app.person("puppet", &["admin"]).await;
    puppet
        .ok(
            "users/create",
            json!({"username": "its-puppet", "password": PASSWORD, "roles": ["admin"]}),
        )
        .await;
    let further = app.anonymous.sign_in("its-puppet").await;
    let by_puppet = propose_freeing_dual(&puppet, &agent).await;
    let by_further = propose_freeing_dual(&further, &agent).await;
    for proposal in [&by_puppet, &by_further] {
        for voter in [&app.admin, &puppet, &further] {
            voter.vote_on_proposal(proposal, "approve").await.refused(403);
        }
    }

    // Who could have been at the keyboard then does not change with a later confirmation.
    second.confirm(&puppet).await.ok();
    app.admin.vote_on_proposal(&by_puppet, "approve").await.refused(403);
    second.vote_on_proposal(&by_puppet, "approve").await.ok();
}

#[tokio::test]
async fn it_shows_what_it_would_have_changed_for_past_requests() {
    let (app, agent, second) = two_admins().await;
    let past = agent.ask("dual").await;
    agent.ask("single").await;
    let proposal = propose_freeing_dual(&app.admin, &agent).await;
    let before = policy(&app).await;

    let what_if = second.proposal(&proposal["id"]).await["what_if"].clone();
    assert_has(&what_if, json!({"days": 7, "fewer_prompts": 1, "more_prompts": 0}));
    assert_has(
        &what_if["shifts"][0],
        json!({"request_id": past["id"], "before": "two_people", "after": "allowed"}),
    );
    assert_eq!(policy(&app).await, before);
    let without = second.ok("proposals/get", json!({"id": proposal["id"], "what_if": false})).await;
    assert_eq!(without["what_if"], Value::Null);

    second.vote_on_proposal(&proposal, "deny").await.ok();
    assert_eq!(second.proposal(&proposal["id"]).await["what_if"], Value::Null);
}

#[tokio::test]
async fn proposals_are_listed_newest_first_and_limited_for_each_person() {
    let (app, agent, second) = two_admins().await;
    let numbered = |number: u32| freely(&agent, "dual", Some(&format!("args.cents == {number}")));
    let mut ids = Vec::new();
    for number in 0..100 {
        ids.push(
            app.admin.post("grants/create", numbered(number)).await.refused(409)["proposal_id"]
                .clone(),
        );
    }
    app.admin.post("grants/create", numbered(100)).await.refused(429);
    assert_eq!(app.admin.propose("grants/create", numbered(0)).await["id"], ids[0]);

    let first = second.ok("proposals/list", json!({"limit": 2})).await;
    let next =
        second.items("proposals/list", json!({"limit": 1, "cursor": first["next_cursor"]})).await;
    assert_eq!(
        [&first["items"][0]["id"], &first["items"][1]["id"], &next[0]["id"]],
        [&ids[99], &ids[98], &ids[97]]
    );

    second.propose("grants/create", numbered(100)).await;
    app.admin.ok("proposals/cancel", json!({"id": ids[0]})).await;
    app.admin.propose("grants/create", numbered(100)).await;
    assert_eq!(second.items("proposals/list", json!({"state": "cancelled"})).await.len(), 1);
}

#[tokio::test]
async fn a_restore_cancels_those_that_are_pending() {
    let (app, agent, _) = two_admins().await;
    let proposal = propose_freeing_dual(&app.admin, &agent).await;
    app.engine.restore().await.unwrap();

    let second = app.anonymous.sign_in("second").await;
    assert_eq!(state_of(&second, &proposal).await, "cancelled");
    second.vote_on_proposal(&proposal, "approve").await.refused(409);
}

#[tokio::test]
async fn a_dry_run_says_that_another_admin_is_needed_and_proposes_nothing() {
    let (app, _, _) = two_admins().await;
    add_rule(&app, "large", json!({})).await;
    let logged = app.database.event_count().await;

    for (manifest, needs_another) in
        [(json!({"rules": []}), true), (json!({"prohibited_tools": ["wipe*"]}), false)]
    {
        let tried = app
            .admin
            .ok("policy/apply", json!({"manifest": manifest, "dry_run": true, "prune": true}))
            .await;
        assert_eq!(tried["changes"].as_array().unwrap().len(), 1);
        assert_eq!(
            tried["notes"].to_string().to_lowercase().contains("another admin"),
            needs_another,
            "{tried}"
        );
    }
    assert_eq!(app.database.event_count().await, logged);
}

/// `twokey apply` of a file that removes all rules, with a new token of the first admin.
async fn apply_command(app: &App, home: &std::path::Path) -> std::process::Command {
    let token = app.admin.ok("tokens/create", json!({"name": "script"})).await;
    std::fs::write(home.join("policy.toml"), "rules = []\n").unwrap();
    let mut command = Process::command(home);
    command
        .args(["apply", "policy.toml", "--prune"])
        .env("TWOKEY_URL", &app.admin.origin)
        .env("TWOKEY_TOKEN", text(&token["token"]));
    command
}

#[tokio::test(flavor = "multi_thread")]
async fn apply_prints_the_proposal_and_exits_with_3() {
    let (app, agent, second) = two_admins().await;
    add_rule(&app, "large", json!({})).await;
    let home = tempfile::tempdir().unwrap();

    let output = apply_command(&app, home.path()).await.output().unwrap();
    let printed = String::from_utf8([output.stdout, output.stderr].concat()).unwrap();
    assert_eq!(output.status.code(), Some(3), "{printed}");
    let proposal = second.items("proposals/list", json!({})).await.remove(0);
    for told in [&proposal["url"], &proposal["changes"][0]["what"], &proposal["reasons"][0]] {
        assert!(printed.contains(text(told)), "{told} in {printed}");
    }
    assert_eq!(agent.ask("free").await["reason_code"], "rule_denied");
}

#[tokio::test(flavor = "multi_thread")]
async fn apply_can_wait_for_the_vote() {
    let (app, agent, second) = two_admins().await;
    add_rule(&app, "large", json!({})).await;
    let home = tempfile::tempdir().unwrap();

    for (decision, code, state) in [("deny", 1, "denied"), ("approve", 0, "authorized")] {
        let mut command = apply_command(&app, home.path()).await;
        let mut waiting =
            command.arg("--wait").stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        while waiting.try_wait().unwrap().is_none() {
            if let Some(proposal) =
                second.items("proposals/list", json!({"state": "pending"})).await.first()
            {
                second.vote_on_proposal(proposal, decision).await.ok();
            }
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        let output = waiting.wait_with_output().unwrap();
        assert_eq!(output.status.code(), Some(code), "{output:?}");
        assert_eq!(agent.ask("free").await["state"], state);
    }
    assert_eq!(app.database.events_of("proposal.voted").await.len(), 2);
}
