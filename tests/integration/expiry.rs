//! Deadlines. No sweeper runs unless a test calls it.

use chrono::TimeDelta;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn silence_expires_and_is_no_denial() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;

    app.advance_seconds(300);

    assert_has(
        &agent.ok("requests/wait", json!({"id": request["id"]})).await,
        json!({"state": "expired", "reason_code": "request_expired"}),
    );
    assert_eq!(app.database.story(&request).await, ["created", "expired"]);
    assert_eq!(agent.consume(&request).await, "expired");
}

#[tokio::test]
async fn a_vote_one_millisecond_late_is_refused_and_touches_nothing_else() {
    let app = App::start().await;
    let agent = app.agent().await;
    let in_time = agent.ask("single").await;
    let late = agent.ask("single").await;

    app.advance(TimeDelta::milliseconds(299_999));
    app.admin.approve(&in_time).await;
    app.advance(TimeDelta::milliseconds(2));
    let next = agent.ask("single").await;

    assert!(
        text(&app.admin.vote(&late, "approve").await.refused(409)["message"])
            .starts_with("Expired")
    );
    assert_eq!(app.database.story(&late).await, ["created", "expired"]);
    assert_eq!(agent.reread(&next).await, next);
}

#[tokio::test]
async fn the_sweeper_expires_what_nobody_asks_about_and_wakes_waiters() {
    let app = App::start().await;
    let agent = app.agent().await;
    let forgotten = agent.ask("single").await;
    let awaited = agent.ask("single").await;

    let (answer, ()) =
        tokio::join!(agent.ok("requests/wait", json!({"id": awaited["id"]})), async {
            agent.reread(&awaited).await;
            app.advance_seconds(300);
            app.engine.sweep().await.unwrap();
        });

    assert_eq!(answer["state"], "expired");
    assert_eq!(app.database.story(&forgotten).await, ["created", "expired"]);
}

#[tokio::test]
async fn lists_show_no_overdue_request_as_open() {
    let app = App::start().await;
    let agent = app.agent().await;
    agent.ask("single").await;

    app.advance_seconds(300);

    assert_eq!(
        agent.ok("requests/list", json!({"state": "pending_approval"})).await["items"],
        json!([])
    );
}

#[tokio::test]
async fn approval_starts_a_window_of_its_own() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.grant(&agent, json!({"consume_window_seconds": 30})).await;
    let requests = [agent.ask("single").await, agent.ask("single").await, agent.ask("other").await];
    app.advance_seconds(299);
    for request in &requests {
        app.admin.approve(request).await;
    }

    app.advance_seconds(30);
    assert_eq!(agent.consume(&requests[2]).await, "expired");
    app.advance_seconds(569);
    assert_eq!(agent.consume(&requests[0]).await, "granted");
    app.advance_seconds(1);
    assert_eq!(agent.consume(&requests[1]).await, "expired");
    assert_eq!(agent.state_of(&requests[0]).await, "consumed");
}

#[tokio::test]
async fn an_unclaimed_manual_call_expires() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    app.grant(&agent, json!({"risk": "high", "claim_window_seconds": 60})).await;
    let request = agent.ask("other").await;
    app.admin.approve(&request).await;
    second.approve(&request).await;

    app.advance_seconds(60);

    second.claim(&request).await.refused(409);
    assert_eq!(agent.state_of(&request).await, "expired");
}

#[tokio::test]
async fn time_to_decide_stays_within_the_grants_maximum() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.grant(&agent, json!({"ttl_seconds": 100, "max_ttl_seconds": 1000})).await;
    let ttl = |request: serde_json::Value| {
        seconds_between(&request["created_at"], &request["expires_at"])
    };

    assert_eq!(ttl(agent.ask_with("single", json!({"ttl_seconds": 604_800})).await), 604_800);
    assert_eq!(ttl(agent.ask_with("other", json!({"ttl_seconds": 5000})).await), 1000);
    let request = agent.ask("other").await;
    assert_eq!(ttl(request.clone()), 100);

    let extend = || app.admin.post("requests/extend", json!({"id": request["id"], "seconds": 600}));
    assert_eq!(ttl(extend().await.ok()), 700);
    assert_eq!(ttl(extend().await.ok()), 1000);
    extend().await.refused(409);

    let lapsed = agent.ask("other").await;
    app.advance_seconds(100);
    app.admin
        .post("requests/extend", json!({"id": lapsed["id"], "seconds": 600}))
        .await
        .refused(409);
}

#[tokio::test]
async fn no_extension_outlasts_the_time_that_the_agent_will_wait() {
    let app = App::start().await;
    let request = app
        .agent()
        .await
        .ask_with("single", json!({"ttl_seconds": 60, "max_ttl_seconds": 90}))
        .await;
    let extend = json!({"id": request["id"], "seconds": 3600});
    assert_eq!(
        seconds_between(
            &request["created_at"],
            &app.admin.ok("requests/extend", extend.clone()).await["expires_at"]
        ),
        90
    );
    app.admin.post("requests/extend", extend).await.refused(409);
}
