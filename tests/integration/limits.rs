use chrono::TimeDelta;
use serde_json::{Value, json};

use crate::harness::*;

fn create_body(argument: &str) -> String {
    format!(r#"{{"call":{{"tool":"free","arguments":{{"a":{argument}}}}}}}"#)
}

/// Takes `request` through all that no limit may stop.
async fn assert_never_throttled(agent: &Agent, authorized: &Value, open: &Value) {
    assert_eq!(agent.consume(authorized).await, "granted");
    agent.ok("requests/complete", json!({"id": authorized["id"], "status": "executed"})).await;
    agent.ok("requests/cancel", json!({"id": open["id"]})).await;
}

#[tokio::test]
async fn a_body_may_have_eight_mebibytes() {
    let app = App::start().await;
    let agent = app.agent().await;
    let of_size = |bytes: usize| {
        create_body(&format!("\"{}\"", "x".repeat(bytes - create_body("\"\"").len())))
    };

    agent.post_raw("requests/create", of_size((8 << 20) + 1)).await.refused(413);
    let request = agent.post_raw("requests/create", of_size(8 << 20)).await.ok();

    // A consume wraps the same call in more bytes, and must not be stopped by that.
    assert_eq!(
        agent.consume_with(&request, json!({"attempt_id": "x".repeat(500)})).await,
        "granted"
    );
    app.anonymous.try_password("admin", &"x".repeat(64 << 10)).await.refused(413);
}

#[tokio::test]
async fn a_body_may_nest_64_levels() {
    let app = App::start().await;
    let agent = app.agent().await;
    // The body, the call and the arguments are the first three.
    let of_depth = |levels: usize| {
        create_body(&format!("{}{}", "[".repeat(levels - 3), "]".repeat(levels - 3)))
    };

    for too_deep in [65, 100_000] {
        let error = agent.post_raw("requests/create", of_depth(too_deep)).await.refused(400);
        assert!(text(&error["field"]).starts_with("call.arguments.a[0]"));
    }
    let request = agent.post_raw("requests/create", of_depth(64)).await.ok();
    assert_eq!(agent.consume(&request).await, "granted");
}

#[tokio::test]
async fn pending_requests_are_limited_for_each_agent() {
    let app = App::with(|settings| settings.limits.pending_per_agent = 2.try_into().unwrap()).await;
    let agent = app.agent().await;
    let other = app.agent().await;
    let first = agent.ask_with("single", json!({"idempotency_key": "k"})).await;
    agent.ask("single").await;

    let refusal = agent.post("requests/create", json!({"call": {"tool": "single"}})).await;

    refusal.refused(429);
    assert_eq!(refusal.header("retry-after"), "5");
    assert_eq!(agent.ask_with("single", json!({"idempotency_key": "k"})).await, first);
    other.ask("single").await;
    assert_never_throttled(&agent, &agent.ask("free").await, &first).await;
    agent.ask("single").await;
}

#[tokio::test]
async fn new_requests_are_limited_for_each_agent_and_second() {
    let app =
        App::with(|settings| settings.limits.requests_per_second_per_agent = 2.try_into().unwrap())
            .await;
    let agent = app.agent().await;
    let other = app.agent().await;
    let authorized = agent.ask("free").await;
    let pending = agent.ask("single").await;

    let refusal = agent.post("requests/create", json!({"call": {"tool": "free"}})).await;

    refusal.refused(429);
    assert_eq!(refusal.header("retry-after"), "1");
    other.ask("free").await;
    assert_never_throttled(&agent, &authorized, &pending).await;
    app.advance_seconds(1);
    agent.ask("free").await;
}

#[tokio::test]
async fn stored_bytes_are_limited_for_each_agent_and_day() {
    let app =
        App::with(|settings| settings.limits.bytes_per_day_per_agent = 100_000.try_into().unwrap())
            .await;
    let agent = app.agent().await;
    let other = app.agent().await;
    let large = create_body(&format!("\"{}\"", "x".repeat(60_000)));
    let authorized = agent.post_raw("requests/create", large.clone()).await.ok();
    let pending = agent.ask("single").await;

    let refusal = agent.post_raw("requests/create", large.clone()).await;

    refusal.refused(429);
    other.post_raw("requests/create", large.clone()).await.ok();
    assert_never_throttled(&agent, &authorized, &pending).await;
    app.advance(TimeDelta::seconds(refusal.header("retry-after").parse().unwrap()));
    agent.post_raw("requests/create", large).await.ok();
}

#[tokio::test]
async fn refused_consumes_are_always_answered_but_do_not_grow_the_log_without_end() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;

    for _ in 0..105 {
        assert_eq!(agent.consume(&request).await, "pending");
    }
    agent.consume_with(&request, json!({"call": {"tool": "other"}})).await;

    assert_eq!(app.database.story(&request).await.len(), 1 + 100 + 1);
}

#[tokio::test]
async fn a_call_with_the_most_values_can_still_be_consumed() {
    let app = App::with(|settings| settings.limits.json_values = 50.try_into().unwrap()).await;
    let agent = app.agent().await;
    let of_values = |values: usize| create_body(&json!(vec![0; values - 5]).to_string());

    agent.post_raw("requests/create", of_values(51)).await.refused(413);
    let request = agent.post_raw("requests/create", of_values(50)).await.ok();

    assert_eq!(agent.consume_with(&request, json!({"attempt_id": "a"})).await, "granted");
}
