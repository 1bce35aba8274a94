use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn bad_input_names_its_field_and_changes_nothing() {
    let app = App::start().await;
    let agent = app.agent().await;
    let id = agent.ask("single").await["id"].clone();
    let before = app.database.events().await;
    let free = json!({"tool": "free"});
    let file = |bytes| json!({"path": "a.sh", "content": "x".repeat(bytes)});

    for (body, field) in [
        (json!({}), "call"),
        (json!({"call": {"tool": ""}}), "call.tool"),
        (json!({"call": {"tool": "a b"}}), "call.tool"),
        (json!({"call": {"tool": "x".repeat(201)}}), "call.tool"),
        (json!({"call": {"tool": "free", "arguments": "text"}}), "call.arguments"),
        (json!({"call": {"tool": "free", "domain": "nul\0"}}), "call.domain"),
        (json!({"call": {"tool": "free", "args": {}}}), "call.args"),
        (json!({"call": free, "sumary": "typo"}), "sumary"),
        (json!({"call": free, "summary": "x".repeat(10_001)}), "summary"),
        (json!({"call": free, "ttl_seconds": 0}), "ttl_seconds"),
        (json!({"call": free, "ttl_seconds": "300"}), "ttl_seconds"),
        (json!({"call": free, "ttl_seconds": u64::MAX}), "ttl_seconds"),
        (json!({"call": free, "on_behalf_of": "nobody"}), "on_behalf_of"),
        (json!({"call": free, "sources": [{"id": "hook"}]}), "sources[0].generation"),
        (
            json!({"call": free, "evidence": [file(1), file((256 << 10) + 1)]}),
            "evidence[1].content",
        ),
        (json!({"call": free, "evidence": vec![file(256 << 10); 17]}), "evidence"),
    ] {
        agent.post("requests/create", body).await.invalid(field);
    }
    agent
        .post_raw("requests/create", r#"{"call":{"tool":"free","arguments":{"a":1,"a":2}}}"#)
        .await
        .invalid("call.arguments.a");
    agent.post("requests/get", json!({"id": "7"})).await.invalid("id");
    agent
        .post("requests/wait", json!({"id": id, "timeout_seconds": 61}))
        .await
        .invalid("timeout_seconds");
    agent.post("requests/list", json!({"cursor": "\0"})).await.invalid("cursor");
    agent.post("requests/list", json!({"limit": 0})).await.invalid("limit");
    app.admin
        .post("requests/vote", json!({"id": id, "request_hash": "0", "decision": "yes"}))
        .await
        .invalid("decision");
    app.admin
        .post("users/create", json!({"username": "a", "password": "short", "roles": ["admin"]}))
        .await
        .invalid("password");
    app.admin
        .post("users/create", json!({"username": "a", "password": PASSWORD, "roles": ["root"]}))
        .await
        .invalid("roles[0]");
    app.admin.post("agents/create", definition(json!({"domains": []}))).await.invalid("domains");
    app.admin.post("agents/create", definition(json!({"owner": "nobody"}))).await.invalid("owner");
    for body in [&b"{"[..], b"[]", b"null", b"{} {}", b"\xff", b"call=free"] {
        agent
            .with_header("accept", "text/html")
            .post_raw("requests/create", body)
            .await
            .refused(400);
    }

    assert_eq!(app.database.events().await, before);
}

#[tokio::test]
async fn a_body_saved_on_windows_reads_as_a_clean_one() {
    let app = App::start().await;
    let agent = app.agent().await;

    let saved = agent
        .post_raw("requests/create", "\u{feff}{\r\n\t\"call\": {\"tool\": \"free\"}\r\n}\r\n")
        .await
        .ok();

    assert_eq!(
        saved["request_hash"],
        agent.ok("requests/create", json!({"call": {"tool": "free"}})).await["request_hash"]
    );
}

#[tokio::test]
async fn nul_and_any_unicode_come_back_as_sent() {
    let app = App::start().await;
    let odd = "a\0b \\u0000 \u{ffff}\u{10ffff}\u{202e} 退款 👩‍💻 '; DROP TABLE events; -- $1 \r\n";
    let agent = app.agent_with(json!({"name": odd, "purpose": odd})).await;
    assert_has(
        &agent.ok("agents/get", json!({"agent_id": agent.id})).await,
        json!({"name": odd, "purpose": odd}),
    );
    app.admin.ok("keys/create", json!({"agent_id": agent.id, "name": odd})).await;
    app.admin
        .ok("users/create", json!({"username": "odd", "password": odd, "roles": ["auditor"]}))
        .await;
    app.anonymous.try_password("odd", odd).await.ok();
    app.anonymous.try_password("odd", "a").await.refused(401);

    let echoed = json!({
        "call": {"tool": "single", "arguments": {odd: [odd]}, "mutation_verb": odd, "egress_target": odd, "secret_scope": odd},
        "summary": odd, "correlation_id": odd, "session": odd, "turn": odd, "sources": [{"id": odd, "generation": odd}],
    });
    let request = agent
        .ok(
            "requests/create",
            merged(echoed.clone(), json!({"idempotency_key": odd, "prompt": odd})),
        )
        .await;
    assert_has(&agent.reread(&request).await, echoed);

    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "comment": odd});
    assert_eq!(app.admin.ok("requests/vote", vote).await["votes"][0]["comment"], odd);
    assert_eq!(agent.consume_with(&request, json!({"attempt_id": odd})).await, "granted");
    agent
        .ok("requests/complete", json!({"id": request["id"], "status": "executed", "output": odd}))
        .await;
    assert_eq!(
        app.admin.get(&format!("/requests/{}?view=history", text(&request["id"]))).await.status,
        200
    );
}

#[tokio::test]
async fn a_value_of_the_wrong_type_is_refused_in_plain_words() {
    let app = App::start().await;
    let agent = app.agent().await;
    for (changes, message) in [
        (json!({"ttl_seconds": "1.5"}), "ttl_seconds: must be a whole number"),
        (json!({"ttl_seconds": 1.5}), "ttl_seconds: must be a whole number"),
        (json!({"tool": 5}), "tool: must be text"),
        (json!({"requires_approval": "yes"}), "requires_approval: must be true or false"),
        (json!({"budget": 5}), "budget: must be an object"),
        (json!({"budget": {"max": "5", "window_seconds": 1}}), "budget.max: must be a number"),
        (
            json!({"budget": {"max": 5, "window_seconds": -1}}),
            "budget.window_seconds: must not be negative",
        ),
        (
            json!({"budget": {"max": 5, "window_seconds": 1_u64 << 40}}),
            "budget.window_seconds: is too large",
        ),
    ] {
        assert_eq!(
            app.admin.post("grants/create", agent.grant_body(changes)).await.refused(400)["message"],
            message
        );
    }
}
