//! Finding requests by their arguments: in the log, and in the queue.

use serde_json::{Value, json};

use crate::harness::*;

async fn ask(agent: &Agent, tool: &str, arguments: Value) -> Value {
    let call = json!({"tool": tool, "arguments": arguments});
    agent
        .ok("requests/create", json!({"call": call, "summary": "Do it", "accepts_edits": true}))
        .await
}

async fn found(person: &Client, text: &str) -> Vec<Value> {
    let entries =
        person.items("audit/list", json!({"search": text, "kind": "request.created"})).await;
    entries.iter().map(|entry| entry["request_id"].clone()).collect()
}

async fn queued(person: &Client, view: &str, filter: Value) -> Vec<Value> {
    let queue = person
        .ok("/api/console/queue", json!({"view": view, "filter": filter, "limit": 50, "shown": []}))
        .await;
    queue["rows"].as_array().unwrap().iter().map(|row| row["id"].clone()).collect()
}

#[tokio::test]
async fn a_value_is_found_wherever_in_the_arguments_it_stands() {
    let app = App::start().await;
    let agent = app.agent().await;
    let mut wanted = Vec::new();
    for arguments in [
        json!({"customer": 88213}),
        json!({"a": 1, "b": 2, "c": 3, "order": {"lines": [{"for": "C-88213"}]}}),
        json!({"note": format!("{} 88213", "long ".repeat(20_000))}),
    ] {
        wanted.insert(0, ask(&agent, "free", arguments).await["id"].clone());
    }
    let other = ask(&agent, "free", json!({"name": "ÄRGER \"50%\"\nx", "customer": 88214})).await;

    assert_eq!(found(&app.admin, "88213").await, wanted);
    for text in ["ärger \"50%\"", "customer=88214"] {
        assert_eq!(found(&app.admin, text).await, [other["id"].clone()]);
    }
    assert!(found(&app.admin, "8_213").await.is_empty());
}

#[tokio::test]
async fn a_search_finds_no_secret_nothing_erased_and_nothing_of_another_persons() {
    let app = App::start().await;
    let agent = app.agent().await;
    let operator = app.operator("other").await;
    let request =
        ask(&agent, "single", json!({"customer": "first-name", "password": "hunter2-hunter2"}))
            .await;
    assert!(found(&app.admin, "hunter2").await.is_empty());
    assert!(queued(&app.admin, "all", json!({"search": "hunter2"})).await.is_empty());

    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "arguments": {"customer": "second-name"}});
    app.admin.ok("requests/vote", vote).await;
    for text in ["first-name", "second-name"] {
        assert_eq!(found(&operator, text).await, [request["id"].clone()]);
    }
    app.admin.ok("requests/erase", json!({"id": request["id"], "reason": "test"})).await;
    assert!(found(&operator, "-name").await.is_empty());
    assert!(!app.database.dump(&[]).await.contains("second-name"));

    let (member, own) = app.member_with_agent("member").await;
    let private = ask(&own, "single", json!({"diary": "tuesday"})).await;
    assert_eq!(found(&member, "tuesday").await, [private["id"].clone()]);
    assert!(found(&operator, "tuesday").await.is_empty());
    for view in ["all", "history"] {
        assert!(queued(&operator, view, json!({"search": "tuesday"})).await.is_empty());
    }
}

#[tokio::test]
async fn the_queue_is_filtered_by_text_agent_environment_and_risk() {
    let app = App::start().await;
    let shop = app.agent().await;
    let other = app.agent_with(json!({"code": "OTHER_BOT"})).await;
    let refund =
        ask(&shop, "single", json!({"amount_cents": 250, "to": "ACME"})).await["id"].clone();
    let dual = ask(&other, "dual", json!({})).await["id"].clone();
    for view in ["all", "history"] {
        for (filter, wanted) in [
            (json!({"search": "acme"}), Some(&refund)),
            (json!({"search": "other_b"}), Some(&dual)),
            (json!({"search": "SINGLE"}), Some(&refund)),
            (json!({"agent": "OTHER_BOT"}), Some(&dual)),
            (json!({"agent": "NO_SUCH_BOT"}), None),
            (json!({"risk": "medium", "environment": "test"}), Some(&refund)),
            (json!({"environment": "production"}), None),
            (json!({"search": "acme", "risk": "high"}), None),
        ] {
            assert_eq!(
                queued(&app.admin, view, filter.clone()).await,
                Vec::from_iter(wanted.cloned()),
                "{view} {filter}"
            );
        }
    }
}

#[tokio::test]
async fn the_requests_of_batches_can_be_downloaded_and_a_kind_without_requests_is_refused() {
    let app = App::start().await;
    let agent = app.agent().await;
    agent.ask("free").await;
    agent.escalate("s").await;
    let batch = agent.batch("s", &["free", "free"]).await;
    app.admin.vote_on_batch(&batch, "approve").await.ok();

    let rows = app.admin.get("/downloads/requests.jsonl?kind=batch").await.text;
    let batches = Vec::from_iter(
        rows.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["batch_id"].clone()),
    );
    assert_eq!(batches, [batch["id"].clone(), batch["id"].clone()]);
    app.admin.get("/downloads/requests.csv?kind=user").await.invalid("kind");
}

#[tokio::test]
async fn a_receipt_compares_with_your_checkpoint_after_others_have_taken_theirs() {
    let app = App::start().await;
    let agent = app.agent().await;
    let auditor = app.person("auditor", &["auditor"]).await;
    let saved = auditor.ok("audit/checkpoint", json!({})).await;
    let request = agent.ask("free").await;
    for _ in 0..25 {
        agent.ask("free").await;
        app.admin.ok("audit/checkpoint", json!({})).await;
        assert_eq!(auditor.get("/downloads/log.jsonl").await.status, 200);
    }

    let mut receipt = auditor.ok("requests/receipt", json!({"id": request["id"]})).await;
    let check = |receipt: &Value| {
        verify(&receipt.to_string(), text(&saved["verifier_key"]), Some(text(&saved["checkpoint"])))
    };
    assert!(check(&receipt).unwrap().contains("holds all that the saved checkpoint covers"));
    receipt["also_grown_from"][0]["root"] = receipt["grown_from"]["root"].clone();
    assert!(check(&receipt).unwrap_err().contains("has only grown"));
}
