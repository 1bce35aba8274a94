//! Personal agents: who decides their requests, and what ends with their owner's access.

use serde_json::json;

use crate::{harness::*, remembered};

#[tokio::test]
async fn the_owner_alone_gives_single_approvals() {
    let app = App::start().await;
    let (owner, agent) = app.member_with_agent("dev").await;
    let rule =
        json!({"name": "ask", "tools": ["free"], "when": "true", "effect": "require_approval"});
    app.admin.ok("rules/create", rule).await;
    for tool in ["single", "free"] {
        let request = agent.ask(tool).await;
        assert_has(&request, json!({"state": "pending_approval", "on_behalf_of": "dev"}));
        assert_eq!(request["reason"], "Waiting for a person's approval.");
        for decision in ["approve", "deny"] {
            let refusal = app.admin.vote(&request, decision).await.refused(403);
            assert!(text(&refusal["message"]).contains("its owner, dev, decides"), "{refusal}");
        }
        owner.token(&[]).await.vote(&request, "approve").await.refused(403);
        owner.ok("requests/extend", json!({"id": request["id"], "seconds": 60})).await;
        assert_eq!(owner.approve(&request).await["state"], "authorized");
        assert_eq!(agent.consume(&request).await, "granted");
    }
    assert_eq!(owner.vote(&agent.ask("single").await, "deny").await.ok()["state"], "denied");
    let cancelled =
        owner.ok("requests/cancel", json!({"id": agent.ask("single").await["id"]})).await;
    assert_eq!(cancelled["state"], "cancelled");
    let for_another = json!({"call": {"tool": "single"}, "on_behalf_of": "admin"});
    agent.post("requests/create", for_another).await.invalid("on_behalf_of");
}

#[tokio::test]
async fn the_owner_allows_for_a_session_remembers_and_confirms_batches() {
    let app = App::start().await;
    let (owner, agent) = app.member_with_agent("dev").await;
    owner.allow(&agent.ask_in("chat", "single").await, json!({"minutes": 5})).await.ok();
    assert_eq!(agent.ask_in("chat", "single").await["reason_code"], "session_allowance");

    let test = [("run_project_code", Some("cargo test"))];
    remembered::remember(&owner, &remembered::ask(&agent, "first", &test).await).await.ok();
    assert_eq!(remembered::ask(&agent, "second", &test).await["reason_code"], "remembered");

    agent.escalate("risky").await;
    let batch = agent.batch("risky", &["free", "free"]).await;
    app.admin.vote_on_batch(&batch, "approve").await.refused(403);
    assert_eq!(
        owner.vote_on_batch(&batch, "approve").await.ok()["requests"][1]["state"],
        "authorized"
    );
    let reset = json!({"agent_id": agent.id, "session": "risky", "reason": "A false alarm"});
    assert_eq!(owner.ok("sessions/reset", reset).await["band"], "allow");
}

#[tokio::test]
async fn others_decide_what_needs_a_group_or_two_people_even_if_the_owner_is_an_operator() {
    for role in ["member", "operator"] {
        let app = App::start().await;
        let owner = app.person("dev", &[role]).await;
        let agent = app.agent_with(json!({"personal": true, "owner": "dev"})).await;
        let second = app.operator("second").await;
        app.group("sre", &["second"]).await;
        app.grant(&agent, json!({"tool": "deploy", "approvers": {"group": "sre"}})).await;
        app.grant(&agent, json!({"tool": "review", "approvers": {"exclude_owner": true}})).await;
        for (tool, voters) in [
            ("deploy", vec![&second]),
            ("review", vec![&second]),
            ("dual", vec![&second, &app.admin]),
        ] {
            let request = agent.ask(tool).await;
            owner.vote(&request, "approve").await.refused(403);
            for voter in voters {
                assert_eq!(agent.consume(&request).await, "pending");
                voter.approve(&request).await;
            }
            assert_eq!(agent.consume(&request).await, "granted", "{role} {tool}");
        }
    }
}

#[tokio::test]
async fn a_rule_that_comes_later_takes_the_decision_from_the_owner() {
    let app = App::start().await;
    let (owner, agent) = app.member_with_agent("dev").await;
    let sre = app.operator("sre").await;
    app.group("sre", &["sre"]).await;
    let request = owner.approve(&agent.ask("single").await).await;
    let rule = json!({"name": "sre", "when": "true", "effect": "require_approval", "approvers": {"group": "sre"}});
    app.admin.ok("rules/create", rule).await;
    assert_eq!(agent.consume(&request).await, "pending");
    sre.approve(&request).await;
    assert_eq!(agent.consume(&request).await, "granted");
}

#[tokio::test]
async fn a_member_counts_for_nothing_on_a_shared_agent() {
    let app = App::start().await;
    app.person("dev", &["member"]).await;
    let request = app.agent().await.ask("dual").await;
    assert!(text(&request["reason"]).contains("only one is eligible"), "{request}");
    app.admin.post("agents/create", definition(json!({"owner": "dev"}))).await.invalid("owner");
}

#[tokio::test]
async fn keys_credentials_and_approvals_stop_with_the_owner() {
    let app = App::start().await;
    let (owner, agent) = app.member_with_agent("dev").await;
    let owner_id = json!({"user_id": owner.id().await});
    let issued = app.admin.ok("credentials/issue", json!({"agent_id": agent.id})).await;
    let approved =
        owner.allow(&agent.ask_in("chat", "single").await, json!({"minutes": 5})).await.ok();

    app.disable(&owner).await;
    for client in [agent.client.clone(), agent.with_bearer(text(&issued["token"]))] {
        client.post("requests/create", json!({"call": {"tool": "free"}})).await.refused(401);
    }
    assert_eq!(app.admin.state_of(&approved).await, "cancelled");

    app.admin.ok("users/enable", owner_id).await;
    agent.post("agents/get", json!({})).await.refused(401);
    let key = app.admin.ok("keys/create", json!({"agent_id": agent.id, "name": "new"})).await;
    let agent = Agent { client: agent.with_bearer(text(&key["key"])), ..agent };
    assert_eq!(agent.ask_in("chat", "single").await["state"], "pending_approval");
}

#[tokio::test]
async fn the_owner_undoes_their_own_suspension_and_not_an_admins() {
    let app = App::start().await;
    let (owner, agent) = app.member_with_agent("dev").await;
    let try_to = async |action: &str| {
        let version = app.version(&agent).await;
        let body = json!({"agent_id": agent.id, "expected_version": version, "action": action, "reason": "test"});
        owner.post("agents/transition", body).await
    };
    try_to("suspend").await.ok();
    try_to("activate").await.ok();
    try_to("retire").await.refused(403);

    try_to("suspend").await.ok();
    app.transition(&agent, "suspend").await.ok();
    try_to("suspend").await.refused(403);
    try_to("activate").await.refused(403);
    owner.post("agents/revise", app.revision(&agent, json!({})).await).await.refused(403);
    app.transition(&agent, "activate").await.ok();
}

#[tokio::test]
async fn a_shared_agent_can_become_personal_and_then_keeps_that_and_its_owner() {
    let app = App::start().await;
    let owner = app.operator("dev").await;
    let colleague = app.operator("colleague").await;
    let agent = app.agent_with(json!({"owner": "dev"})).await;
    let approved = colleague.approve(&agent.ask("single").await).await;
    let mut manifest = app.admin.ok("policy/export", json!({})).await;
    let shared = manifest.clone();
    manifest["agents"][0]["personal"] = json!(true);
    app.admin.ok("policy/apply", json!({"manifest": manifest})).await;

    colleague.post("requests/get", json!({"id": approved["id"]})).await.refused(404);
    assert_eq!(colleague.items("requests/list", json!({})).await.len(), 0);
    assert_eq!(agent.consume(&approved).await, "pending");
    assert_eq!(owner.approve(&approved).await["state"], "authorized");

    let refusal = app.admin.post("policy/apply", json!({"manifest": shared})).await.refused(409);
    assert_eq!(refusal["field"], "manifest.agents[0].personal");
    let version = app.version(&agent).await;
    let transfer = json!({"agent_id": agent.id, "expected_version": version, "owner": "colleague", "reason": "test"});
    app.admin.post("agents/transfer", transfer).await.refused(409);
}
