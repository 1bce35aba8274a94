//! Reading the log oldest first.

use serde_json::{Value, json};

use crate::harness::*;

async fn numbers(person: &Client, mut filter: Value) -> Vec<i64> {
    let mut numbers = Vec::new();
    loop {
        let page = person.ok("audit/list", filter.clone()).await;
        numbers.extend(
            page["items"].as_array().unwrap().iter().map(|entry| entry["seq"].as_i64().unwrap()),
        );
        if page["next_cursor"].is_null() {
            return numbers;
        }
        filter["cursor"] = page["next_cursor"].clone();
    }
}

#[tokio::test]
async fn after_gives_what_the_newest_first_list_gives_in_the_other_order() {
    let app = App::with(|settings| {
        settings.limits.requests_per_second_per_agent = 100_000.try_into().unwrap()
    })
    .await;
    let agent = app.agent().await;
    let (_, personal) = app.member_with_agent("dev").await;
    let operator = app.operator("operator").await;
    for _ in 0..2 {
        app.admin.approve(&agent.ask_with("single", json!({"summary": "Rare"})).await).await;
        // More than one window of events lies between the two.
        for _ in 0..52 {
            personal.batch("chat", &["free"; 100]).await;
        }
    }
    let head = app.database.event_count().await;
    assert_eq!(
        numbers(&app.admin, json!({"after": 3, "limit": 500})).await,
        Vec::from_iter(4..=head)
    );
    for filter in [
        json!({}),
        json!({"kind": "request.voted"}),
        json!({"search": "rare"}),
        json!({"person": "admin", "exceptions": true}),
    ] {
        let mut newest_first = numbers(&operator, filter.clone()).await;
        newest_first.reverse();
        assert!(newest_first.len() > 1, "{filter}");
        assert_eq!(
            numbers(&operator, merged(filter.clone(), json!({"after": 0, "limit": 3}))).await,
            newest_first,
            "{filter}"
        );
    }
    for after in [head.unsigned_abs(), 1 << 52] {
        assert_eq!(
            app.admin.ok("audit/list", json!({"after": after})).await,
            json!({"items": [], "next_cursor": null})
        );
    }
}

#[tokio::test]
async fn the_tool_filter_takes_a_pattern_and_a_backward_span_is_refused() {
    let app = App::start().await;
    let agent = app.agent().await;
    for tool in ["files.read", "Files.read", "filesXread", "my_files.read", "files.x.write"] {
        agent.ask(tool).await;
    }
    for (pattern, count) in [("files.*", 2), ("*_files.*", 1), ("*s_read", 0), ("*.read", 3)] {
        assert_eq!(
            numbers(&app.admin, json!({"tool": pattern, "kind": "request"})).await.len(),
            count,
            "{pattern}"
        );
    }
    let backward = json!({"from": "2031-01-02T00:00:00Z", "until": "2031-01-01T00:00:00Z"});
    app.admin.post("audit/list", backward).await.invalid("from");
}
