//! Browsing and downloading the log.

use serde_json::{Value, json};

use crate::harness::*;

struct Listing {
    items: Vec<Value>,
    pages: usize,
}

/// Follows the cursor to its end.
async fn list_all(app: &App, filter: Value) -> Listing {
    let mut items = Vec::new();
    let mut cursor = Value::Null;
    for pages in 1.. {
        let page =
            app.admin.ok("audit/list", merged(filter.clone(), json!({"cursor": cursor}))).await;
        items.extend(page["items"].as_array().unwrap().clone());
        cursor = page["next_cursor"].clone();
        if cursor.is_null() {
            return Listing { items, pages };
        }
    }
    panic!("the cursor never ended")
}

async fn kinds(app: &App, filter: Value) -> String {
    let kinds: Vec<_> = list_all(app, filter)
        .await
        .items
        .iter()
        .rev()
        .map(|entry| text(&entry["kind"]).replace("request.", ""))
        .collect();
    kinds.join(" ")
}

#[tokio::test]
async fn each_filter_narrows_the_log() {
    let app = App::start().await;
    let agent = app.agent().await;
    let other = app.agent().await;
    let second = app.operator("second").await;
    app.advance_seconds(60);
    let from = app.engine.now();
    let beside =
        json!({"summary": "Über 100%_off\0", "session": "s", "correlation_id": "ticket\0"});
    let refund = second.approve(&agent.ask_with("single", beside).await).await;
    agent.consume(&refund).await;
    app.advance_seconds(60);
    let until = app.engine.now();
    other.ask_with("unknown", json!({"summary": "100 off"})).await;

    let life = "created voted consumed";
    for (filter, expected) in [
        (json!({"agent_id": other.id, "from": from}), "created"),
        (json!({"person": "SECOND"}), "user.created sign_in.started voted"),
        (json!({"person": "nobody"}), ""),
        (json!({"tool": "single", "agent_id": agent.id}), "grant.created created voted consumed"),
        (json!({"kind": "request"}), "created voted consumed created"),
        (json!({"kind": "user"}), "user.created user.created"),
        (json!({"kind": "request.voted"}), "voted"),
        (json!({"state": "denied"}), "created"),
        (json!({"session": "s"}), "session.started created voted consumed"),
        (json!({"session": refund["session_id"], "kind": "request"}), life),
        (json!({"correlation_id": "ticket\0"}), life),
        (json!({"request_id": refund["id"]}), life),
        (json!({"search": "üBER"}), life),
        (json!({"search": "100%_"}), life),
        (json!({"search": "100", "state": "denied"}), "created"),
        (json!({"search": "' OR 1 = 1 -- ?"}), ""),
        (json!({"from": from, "until": until, "kind": "request"}), life),
        (json!({"from": "2999-01-01T00:00:00Z"}), ""),
    ] {
        assert_eq!(
            kinds(&app, merged(filter.clone(), json!({"limit": 2}))).await,
            expected,
            "{filter}"
        );
    }
    let vote = &list_all(&app, json!({"kind": "request.voted"})).await.items[0];
    assert_has(
        vote,
        json!({"actor": "second", "description": "Approved single: the agent may run it", "summary": refund["summary"]}),
    );
    app.admin.post("audit/list", json!({"cursor": "x"})).await.invalid("cursor");
}

#[tokio::test]
async fn a_search_goes_on_past_stretches_without_a_match() {
    let app = App::start().await;
    let agent = app.agent().await;
    let other = app.agent().await;
    agent.ask("single").await;
    other.ask("free").await;
    let needle = app.database.event_count().await;
    // Copies, since only the columns matter here: each filter is common, and the two are rare together.
    for _ in 0..15 {
        let sql = format!(
            "INSERT INTO events SELECT seq + (SELECT MAX(seq) FROM events) - {needle} + 2, at, kind, family, agent_id, user_id, subject_id, request_id, \
             session_id, tool, state, exception, notice, hashes, packed FROM events WHERE seq >= {needle} - 1"
        );
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql))
            .execute(&mut app.database.connect().await)
            .await
            .unwrap();
    }
    app.database.execute("UPDATE head SET seq = (SELECT MAX(seq) FROM events)").await;
    for column in ["kind", "agent_id", "tool", "state"] {
        let sql = format!(
            "INSERT INTO block_terms SELECT DISTINCT '{column} ' || {column}, (seq - 1) / 512 FROM events WHERE {column} IS NOT NULL"
        );
        sqlx::raw_sql(sqlx::AssertSqlSafe(sql))
            .execute(&mut app.database.connect().await)
            .await
            .unwrap();
    }

    let found = list_all(&app, json!({"agent_id": agent.id, "state": "authorized"})).await;
    assert!(found.items.is_empty() && found.pages == 2, "{} pages", found.pages);
    let found = list_all(&app, json!({"agent_id": agent.id, "kind": "grant"})).await;
    assert_eq!((found.items.len(), found.pages), (4, 1));
    let recent = json!({"agent_id": other.id, "tool": "free", "kind": "request", "limit": 500});
    let page = app.admin.ok("audit/list", recent).await;
    assert!(page["items"].as_array().unwrap().len() == 500 && page["next_cursor"].is_string());
}

#[tokio::test]
async fn each_filter_finds_what_reading_the_whole_log_does() {
    let app = App::start().await;
    let agents = [app.agent().await, app.agent().await, app.agent().await];
    // Five blocks of the index and a bit, with rare events at both of their ends.
    for round in 0..26 {
        agents[0].batch(&format!("busy {}", round % 2), &["free"; 100]).await;
        app.advance_seconds(1);
        if round % 5 == 0 {
            app.admin.approve(&agents[1].ask_in("rare", "single").await).await;
        }
        if round % 12 == 0 {
            agents[2].ask("unknown").await;
        }
    }
    let events = app.database.events().await;
    let rare = agents[1].session("rare").await["id"].clone();
    let mut cases = vec![(json!({"session": "rare"}), vec![("/session/id", rare.clone())])];
    for agent in &agents[1..] {
        let of_agent = ("/agent_id", agent.id.clone());
        cases.push((json!({"agent_id": agent.id}), vec![of_agent.clone()]));
        for state in ["denied", "authorized"] {
            let wanted = vec![of_agent.clone(), ("/request/state", json!(state))];
            cases.push((json!({"agent_id": agent.id, "state": state}), wanted));
        }
    }
    for kind in ["request.voted", "request.created", "session.started", "request.erased"] {
        cases.push((json!({"kind": kind, "limit": 500}), vec![("/kind", json!(kind))]));
    }
    cases.push((json!({"tool": "unknown"}), vec![("/request/tool", json!("unknown"))]));
    for (filter, wanted) in cases {
        let matches =
            |event: &&Value| wanted.iter().all(|(path, value)| event.pointer(path) == Some(value));
        let expected =
            Vec::from_iter(events.iter().rev().filter(matches).map(|event| &event["seq"]));
        let found = list_all(&app, merged(json!({"limit": 4}), filter.clone())).await;
        assert_eq!(
            Vec::from_iter(found.items.iter().map(|entry| &entry["seq"])),
            expected,
            "{filter}"
        );
    }
}

#[tokio::test]
async fn a_common_word_finds_all_its_requests() {
    let app = App::start().await;
    let agent = app.agent().await;
    let requests: Vec<_> = (0..100)
        .map(|number| json!({"call": {"tool": "free"}, "summary": format!("Page {number}")}))
        .collect();
    for _ in 0..6 {
        agent.ok("requests/batch", json!({"session": "s", "requests": requests})).await;
    }
    agent.ask("free").await;
    assert_eq!(list_all(&app, json!({"search": "page", "limit": 500})).await.items.len(), 600);
    assert_eq!(list_all(&app, json!({"search": "page 42"})).await.items.len(), 6);
}

#[tokio::test]
async fn exceptions_are_listed_and_an_outcome_once_reported_is_none() {
    let app = App::start().await;
    let agent = app.agent_with(json!({"autonomy": "approval_execution"})).await;
    let rule =
        app.admin.ok("rules/create", json!({"name": "n", "when": "false", "effect": "deny"})).await;
    let strict = app.grant(&agent, json!({"tool": "x", "risk": "high"})).await;
    let wide = app.grant(&agent, json!({"tool": "x*"})).await;
    app.advance_seconds(1);
    let since = json!({"from": app.engine.now(), "exceptions": true, "limit": 3});

    let [silent, reported] = [agent.ask_in("s", "single").await, agent.ask_in("s", "single").await];
    for request in [&silent, &reported] {
        app.admin.approve(request).await;
    }
    agent.consume_with(&silent, json!({"call": {"tool": "single"}})).await;
    for request in [&silent, &reported] {
        agent.consume(request).await;
    }
    agent.ok("requests/complete", json!({"id": reported["id"], "status": "executed"})).await;
    app.admin
        .ok("sessions/reset", json!({"session_id": silent["session_id"], "reason": "r"}))
        .await;
    app.admin.ok("requests/erase", json!({"id": reported["id"], "reason": "r"})).await;
    app.admin.ok("rules/revoke", json!({"rule_id": rule["id"]})).await;
    for grant in [strict, wide] {
        app.admin.ok("grants/revoke", json!({"grant_id": grant["id"]})).await;
    }
    for (version, change) in
        [(2, json!({"name": "Other"})), (3, json!({"autonomy": "low_risk_automatic"}))]
    {
        let revision = json!({"agent_id": agent.id, "expected_version": version, "change_reason": "r", "activate": true});
        app.admin.ok("agents/revise", merged(revision, change)).await;
    }

    assert_eq!(
        kinds(&app, since.clone()).await,
        "consume_refused consumed session.reset erased rule.revoked grant.revoked agent.revised"
    );
    for (exception, expected) in [("unknown_outcome", "consumed"), ("erasure", "erased")] {
        assert_eq!(
            kinds(&app, merged(since.clone(), json!({"exception": exception}))).await,
            expected
        );
    }
    let rows = app.admin.get("/downloads/requests.jsonl?exception=unknown_outcome").await.text;
    assert_eq!(serde_json::from_str::<Value>(&rows).unwrap()["id"], silent["id"]);
}

#[tokio::test]
async fn downloads_follow_the_filters_and_keep_formulas_as_text() {
    let app = App::start().await;
    let agent = app.agent().await;
    let formulas = ["=1+1", "+1", "-1", "@A1", "\t=1", " \n=1", "＝1"];
    for summary in formulas.iter().chain(&["Plain, \"quoted\";=1\r\n退款"]) {
        let request = agent.ask_with("single", json!({"summary": summary})).await;
        let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "comment": "Fine"});
        app.admin.ok("requests/vote", vote).await;
    }
    agent.ask("free").await;
    let table = async |name: &str| -> Vec<std::collections::HashMap<String, String>> {
        let answer = app.admin.get(&format!("/downloads/{name}")).await;
        assert!(answer.header("content-disposition").starts_with("attachment"));
        csv::Reader::from_reader(answer.text.as_bytes()).deserialize().map(Result::unwrap).collect()
    };

    for rows in [
        table("requests.csv?tool=single&person=admin").await,
        table("events.csv?kind=request.voted&search=").await,
    ] {
        let summaries: Vec<_> = rows.iter().rev().map(|row| row["summary"].clone()).collect();
        assert_eq!(summaries[..7], formulas.map(|formula| format!("'{formula}")));
        assert_eq!(summaries[7..], ["Plain, \"quoted\";=1\r\n退款"]);
    }
    let row = table("requests.csv?tool=single").await.remove(0);
    assert_eq!(
        ["arguments", "approvers", "comments", "state"].map(|name| &row[name]),
        ["{\"cents\":100}", "admin", "admin: Fine", "authorized"]
    );
    assert!(row["grounds"].contains("requires a person's approval"));
    let lines = app.admin.get("/downloads/events.jsonl").await.text;
    let events: Vec<_> = lines
        .lines()
        .rev()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()["event"].clone())
        .collect();
    // The download's own event may or may not be in it.
    let logged = app.database.events().await;
    assert_eq!(logged.last().unwrap()["kind"], "log.downloaded");
    assert!(events == logged || events == logged[..logged.len() - 1], "{events:?}");

    app.admin.get("/downloads/events.csv?state=odd").await.invalid("state");
    for name in ["events.csv", "requests.jsonl", "log.jsonl"] {
        app.anonymous.get(&format!("/downloads/{name}")).await.refused(401);
        agent.get(&format!("/downloads/{name}")).await.refused(403);
    }
}

#[tokio::test]
async fn a_search_finds_the_late_events_of_a_request_made_far_back() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask_with("single", json!({"summary": "Needle"})).await;
    // A gap stands in for a busy day. The tree stays as wide, since the number has as many bits set.
    app.database.execute("UPDATE head SET seq = seq * 8192").await;
    app.admin.approve(&request).await;

    let found = list_all(&app, json!({"search": "needle"})).await;
    assert_eq!(
        found.items.iter().map(|entry| text(&entry["kind"])).collect::<Vec<_>>(),
        ["request.voted", "request.created"]
    );
    assert!(found.pages > 1);
}
