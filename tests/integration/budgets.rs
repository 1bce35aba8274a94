//! Budgets on a grant's free calls.

use futures_util::future::join_all;
use serde_json::{Value, json};

use crate::harness::*;

const FREE: &str = "authorized";
const ASKS: &str = "pending_approval";

fn refunds(budget: Value) -> Value {
    json!({"tool": "refund", "risk": "low", "requires_approval": false, "budget": budget})
}

fn per_customer(max: impl Into<Value>) -> Value {
    refunds(
        json!({"max": max.into(), "window_seconds": 60, "sum": "args.amount", "per": "args.customer"}),
    )
}

async fn granted(site: &Site, grant: Value) -> Agent {
    let agent = site.agent().await;
    site.grant(&agent, grant).await;
    agent
}

async fn refund(agent: &Agent, customer: impl Into<Value>, amount: impl Into<Value>) -> Value {
    let call = json!({"tool": "refund", "arguments": {"customer": customer.into(), "amount": amount.into()}});
    agent.ok("requests/create", json!({"call": call, "accepts_edits": true})).await
}

#[tokio::test]
async fn a_call_that_would_pass_its_keys_total_needs_a_person() {
    let app = App::start().await;
    let agent = granted(&app, per_customer(0.3)).await;
    for (customer, amount, state) in [
        ("c1", 0.1, FREE),
        ("c1", 0.25, ASKS),
        ("c1", 0.2, FREE),
        (" C1", 1e-9, ASKS),
        ("c2", 0.3, FREE),
    ] {
        assert_eq!(refund(&agent, customer, amount).await["state"], state, "{customer} {amount}");
    }
    let over = refund(&agent, "c1", 5).await;
    assert_has(&over["budgets"][0], json!({"key": "c1", "used": 0.3, "amount": 5}));
    assert_eq!(
        app.admin.ok("requests/replay", json!({"id": over["id"]})).await["reproduced"],
        true
    );
    app.admin.approve(&over).await;
    assert_eq!(agent.consume(&over).await, "granted");
    assert_eq!(
        refund(&agent, "c1", 1).await["budgets"][0]["used"],
        5.3,
        "what a person approves counts too"
    );
}

#[tokio::test]
async fn a_call_that_never_runs_gives_its_share_back_and_one_that_ran_keeps_it_for_the_window() {
    let app = App::start().await;
    let agent = granted(&app, refunds(json!({"max": 1, "window_seconds": 60}))).await;
    let next = async || refund(&agent, "c", 1).await;
    let cancelled = next().await;
    assert_eq!(next().await["state"], ASKS);
    agent.ok("requests/cancel", json!({"id": cancelled["id"]})).await;
    assert_eq!(next().await["state"], FREE);
    app.advance_seconds(599);
    assert_eq!(next().await["state"], ASKS, "an unspent approval holds its share past the window");
    app.advance_seconds(2);

    let run = next().await;
    app.advance_seconds(30);
    assert_eq!(agent.consume(&run).await, "granted");
    agent.ok("requests/complete", json!({"id": run["id"], "status": "failed"})).await;
    app.advance_seconds(58);
    app.engine.sweep().await.unwrap();
    assert_eq!(next().await["state"], ASKS);
    app.advance_seconds(3);
    assert_eq!(next().await["state"], FREE);
}

#[tokio::test]
async fn a_bad_amount_or_key_asks_and_never_refills() {
    let app = App::start().await;
    let agent = granted(&app, per_customer(100)).await;
    assert_eq!(refund(&agent, "c", 100).await["state"], FREE);
    for amount in [json!(-50), json!("5"), json!(null), json!(true), json!([1]), json!(1e13)] {
        let request = refund(&agent, "c", amount.clone()).await;
        assert_eq!(request["state"], ASKS, "{amount}");
        app.admin.approve(&request).await;
        assert_eq!(agent.consume(&request).await, "granted");
    }
    assert_eq!(refund(&agent, "c", 1).await["budgets"][0]["used"], 100);
    for customer in [json!(null), json!(""), json!({"id": 1}), json!("c".repeat(501))] {
        assert_eq!(refund(&agent, customer.clone(), 1).await["state"], ASKS, "{customer}");
    }
    assert_eq!(agent.ask("refund").await["state"], ASKS);
}

#[tokio::test]
async fn a_retry_counts_once_a_batch_call_by_call_and_an_edit_by_its_new_amount() {
    let app = App::start().await;
    let agent = granted(&app, refunds(json!({"max": 3, "window_seconds": 60}))).await;
    for _ in 0..3 {
        assert_eq!(agent.ask_with("refund", json!({"idempotency_key": "k"})).await["state"], FREE);
    }
    let batch = agent.batch("chat", &["refund"; 3]).await;
    assert_eq!([0, 1, 2].map(|index| text(&batch["requests"][index]["state"])), [FREE, FREE, ASKS]);

    let agent = granted(&app, per_customer(100)).await;
    let over = refund(&agent, "c", 900).await;
    let arguments = json!({"customer": "c", "amount": 70});
    app.admin.ok("requests/vote", json!({"id": over["id"], "request_hash": over["request_hash"], "decision": "approve", "arguments": arguments})).await;
    assert_eq!(refund(&agent, "c", 31).await["state"], ASKS);
    assert_eq!(refund(&agent, "c", 30).await["state"], FREE);
}

#[tokio::test]
async fn a_new_budget_binds_unspent_approvals_and_a_changed_one_keeps_its_total() {
    let app = App::start().await;
    let agent = granted(&app, refunds(Value::Null)).await;
    let saved_up = [refund(&agent, "c", 60).await, refund(&agent, "c", 60).await];
    let grant = app.grant(&agent, per_customer(100)).await;
    assert_eq!(
        [agent.consume(&saved_up[0]).await, agent.consume(&saved_up[1]).await],
        ["granted", "pending"]
    );
    assert_eq!(
        app.admin.ok("requests/replay", json!({"id": saved_up[1]["id"]})).await["reproduced"],
        true
    );

    app.admin.ok("grants/revoke", json!({"grant_id": grant["id"]})).await;
    app.grant(&agent, per_customer(110)).await;
    assert_eq!(refund(&agent, "c", 51).await["state"], ASKS);
    assert_eq!(refund(&agent, "c", 50).await["state"], FREE);
}

#[tokio::test]
async fn each_budget_for_a_tool_binds_whichever_of_its_grants_wins() {
    let app = App::start().await;
    let agent = granted(&app, per_customer(100)).await;
    app.grant(&agent, refunds(json!({"max": 2, "window_seconds": 60}))).await;
    app.grant(&agent, merged(refunds(Value::Null), json!({"when": "args.amount < 100"}))).await;
    for (customer, state) in [("a", FREE), ("a", ASKS), ("b", FREE), ("c", ASKS)] {
        assert_eq!(refund(&agent, customer, 99).await["state"], state, "{customer}");
    }
    app.grant(&agent, merged(per_customer(1), json!({"tool": "*"}))).await;
    assert_eq!(agent.ask("free").await["state"], FREE, "another tool's grant has its own terms");
}

#[tokio::test]
async fn erasing_a_request_takes_its_key_and_does_not_refill() {
    let app = App::start().await;
    let agent = granted(&app, per_customer(100)).await;
    let request = refund(&agent, "secret-customer", 100).await;
    agent.consume(&request).await;
    let standing = async || {
        app.admin.ok("/api/console/agent", json!({"agent_id": agent.id})).await["budgets"][0]
            .clone()
    };
    assert_has(&standing().await, json!({"key": "secret-customer", "used": 100}));
    app.admin.ok("requests/erase", json!({"id": request["id"], "reason": "test"})).await;
    assert!(!app.database.dump(&[]).await.contains("secret-customer"));
    assert_has(&standing().await, json!({"key": null, "used": 100}));
    assert_eq!(refund(&agent, "secret-customer", 1).await["state"], ASKS);
}

#[tokio::test]
async fn what_if_counts_past_calls_in_their_order() {
    let app = App::start().await;
    let agent = granted(&app, refunds(Value::Null)).await;
    let mut requests = Vec::new();
    for (customer, pause) in [("a", 0), ("b", 0), ("a", 0), ("a", 61), ("a", 0)] {
        app.advance_seconds(pause);
        requests.push(refund(&agent, customer, 60).await);
    }
    let found =
        app.admin.ok("policy/what_if", json!({"grant": agent.grant_body(per_customer(100))})).await;
    assert_eq!(found["more_prompts"], 2);
    assert_eq!(
        [0, 1].map(|index| &found["shifts"][index]["request_id"]),
        [&requests[4]["id"], &requests[2]["id"]]
    );
}

#[tokio::test]
async fn a_budget_is_checked_when_it_is_saved_and_goes_through_the_policy_file() {
    let app = App::start().await;
    let agent = granted(&app, per_customer(99.5)).await;
    for (field, value) in [
        ("max", json!(0)),
        ("max", json!(-1)),
        ("max", json!(0.5)),
        ("window_seconds", json!(0)),
        ("window_seconds", json!(40_000_000)),
        ("sum", json!("amount")),
        ("per", json!("args.")),
    ] {
        let budget = merged(json!({"max": 1, "window_seconds": 1}), json!({field: value}));
        app.admin
            .post("grants/create", agent.grant_body(refunds(budget)))
            .await
            .invalid(&format!("budget.{field}"));
    }
    let manifest = app.admin.ok("policy/export", json!({})).await;
    let other = App::start().await;
    other.admin.ok("policy/apply", json!({"manifest": manifest, "reason": "test"})).await;
    assert_eq!(other.admin.ok("policy/export", json!({})).await, manifest);
    assert_eq!(manifest["agents"][0]["grants"][3]["budget"], per_customer(99.5)["budget"]);
}

#[tokio::test(flavor = "multi_thread")]
async fn it_is_exact_under_races_and_after_a_crash() {
    let database = TestDatabase::create().await;
    let process = Process::serve(&database);
    let budget =
        json!({"max": 1000, "window_seconds": 3600, "sum": "args.amount", "per": "args.customer"});
    let agent = granted(&Site::at(process.anonymous.clone()).await, refunds(budget)).await;
    let requests = join_all((0..30).map(|_| refund(&agent, "c", 99))).await;
    assert_eq!(requests.iter().filter(|request| request["state"] == FREE).count(), 10);
    drop(process);
    let process = Process::serve(&database);
    let agent = Agent { client: agent.at(&process.anonymous), ..agent };
    assert_eq!(refund(&agent, "c", 11).await["state"], ASKS);
    assert_eq!(refund(&agent, "c", 10).await["state"], FREE);
}
