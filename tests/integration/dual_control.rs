//! Two means two.

use futures_util::future::join_all;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn one_person_is_never_a_quorum() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let request = agent.ask("dual").await;
    let browsers = [
        app.admin.clone(),
        app.anonymous.sign_in("admin").await,
        app.anonymous.sign_in("ADMIN").await,
    ];

    let answers = join_all(browsers.iter().map(|browser| browser.vote(&request, "approve"))).await;

    let mut statuses: Vec<_> = answers.iter().map(|answer| answer.status).collect();
    statuses.sort();
    assert_eq!(statuses, [200, 409, 409]);
    assert_has(&agent.reread(&request).await, json!({"state": "pending_approval", "approvals": 1}));
    assert_eq!(agent.consume(&request).await, "pending");
    assert_eq!(second.approve(&request).await["state"], "authorized");
    assert_eq!(agent.consume(&request).await, "granted");
}

#[tokio::test]
async fn neither_the_beneficiary_nor_a_newer_account_counts() {
    let app = App::start().await;
    let agent = app.agent().await;
    let beneficiary = app.operator("beneficiary").await;
    let on_behalf = json!({"on_behalf_of": "Beneficiary"});
    let dual = agent.ask_with("dual", on_behalf.clone()).await;
    let single = agent.ask_with("single", on_behalf.clone()).await;
    let another_single = agent.ask_with("single", on_behalf).await;
    let newcomer = app.operator("newcomer").await;

    beneficiary.vote(&dual, "approve").await.refused(403);
    newcomer.vote(&dual, "approve").await.refused(403);

    assert_eq!(agent.reread(&dual).await["votes"], json!([]));
    assert_eq!(beneficiary.approve(&single).await["state"], "authorized");
    assert_eq!(newcomer.approve(&another_single).await["state"], "authorized");
}

#[tokio::test]
async fn too_few_eligible_people_are_named_at_once() {
    let app = App::start().await;
    let agent = app.agent().await;
    let says_so = |request: &serde_json::Value| text(&request["reason"]).contains("Too few people");

    let alone = agent.ask("dual").await;
    assert!(says_so(&alone));
    assert!(
        app.admin.ok("/api/console/card", json!({"id": alone["id"]})).await["shortfall"]
            .is_string()
    );
    assert!(!says_so(&agent.ask("single").await));

    app.operator("second").await;
    assert!(says_so(&agent.reread(&alone).await));
    assert!(!says_so(&agent.ask("dual").await));
    assert!(says_so(&agent.ask_with("dual", json!({"on_behalf_of": "second"})).await));
}

#[tokio::test]
async fn one_denial_is_final_even_after_an_approval() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let third = app.operator("third").await;
    let request = agent.ask("dual").await;

    app.admin.approve(&request).await;
    assert_eq!(second.vote(&request, "deny").await.ok()["state"], "denied");

    third.vote(&request, "approve").await.refused(409);
    assert_eq!(agent.consume(&request).await, "denied");
}

#[tokio::test]
async fn a_manual_call_is_claimed_by_one_person_and_never_by_the_agent() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let request = agent.ask("manual").await;
    app.admin.approve(&request).await;
    second.claim(&request).await.refused(409);

    let approved = second.approve(&request).await;
    assert_has(
        &approved,
        json!({"state": "approved_for_manual_execution", "reason_code": "dual_control_approved_manual_only"}),
    );
    assert_eq!(seconds_between(&approved["votes"][1]["at"], &approved["expires_at"]), 24 * 3600);
    assert_eq!(agent.consume(&request).await, "manual_only");
    second.claim(&merged(request.clone(), json!({"request_hash": "0"}))).await.refused(409);

    let (first_claim, second_claim) =
        tokio::join!(app.admin.claim(&request), second.claim(&request));
    let (winner, loser) = match (first_claim.status, second_claim.status) {
        (200, 409) => (&app.admin, &second),
        (409, 200) => (&second, &app.admin),
        statuses => panic!("{statuses:?}"),
    };
    assert_eq!(agent.consume(&request).await, "already_consumed");
    let report = json!({"id": request["id"], "status": "failed"});
    agent.post("requests/complete", report.clone()).await.refused(403);
    loser.post("requests/complete", report.clone()).await.refused(403);
    assert_eq!(winner.ok("requests/complete", report).await["state"], "failed");
}

#[tokio::test]
async fn only_an_admin_hands_a_dual_control_call_to_the_agent_and_never_a_critical_one() {
    let app = App::start().await;
    let owner = app.operator("owner").await;
    let agent = app.draft(json!({"owner": "owner"})).await;
    let grant = |risk| agent.grant_body(json!({"risk": risk, "after_dual_control": "agent"}));

    owner.post("grants/create", grant("high")).await.refused(403);
    app.admin.post("grants/create", grant("critical")).await.invalid("after_dual_control");

    assert_eq!(
        owner.ok("grants/create", agent.grant_body(json!({"risk": "high"}))).await["after_dual_control"],
        "manual"
    );
}

#[tokio::test]
async fn neither_a_token_nor_a_key_votes() {
    let app = App::start().await;
    let agent = app.agent().await;
    let operator = app.operator("operator-2").await;
    let token = operator.ok("tokens/create", json!({"name": "script"})).await;
    let script = app.anonymous.with_bearer(text(&token["token"]));
    for tool in ["single", "dual"] {
        let request = agent.ask(tool).await;
        for (caller, decision) in [(&script, "approve"), (&script, "deny"), (&*agent, "approve")] {
            assert_eq!(caller.vote(&request, decision).await.status, 403);
        }
        assert_has(
            &agent.reread(&request).await,
            json!({"state": "pending_approval", "votes": []}),
        );
    }
}
