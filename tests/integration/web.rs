//! What a browser meets: pages, headers, the stream and other sites.

use reqwest::Method;
use serde_json::{Value, json};

use crate::harness::*;

#[tokio::test]
async fn cookie_calls_from_other_sites_are_refused() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;

    for (name, value) in [
        ("origin", "https://elsewhere.example.com"),
        ("origin", "http://127.0.0.1:1"),
        ("origin", "null"),
        ("sec-fetch-site", "cross-site"),
        ("sec-fetch-site", "same-site"),
    ] {
        app.admin.with_header(name, value).vote(&request, "approve").await.refused(403);
        app.anonymous.with_header(name, value).try_password("admin", PASSWORD).await.refused(403);
        assert_eq!(agent.with_header(name, value).reread(&request).await, request);
    }
    app.admin
        .with_header("origin", &app.admin.origin)
        .with_header("sec-fetch-site", "same-origin")
        .approve(&request)
        .await;
}

#[tokio::test]
async fn a_link_scanner_changes_nothing() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;
    let page = text(&request["url"]).strip_prefix(&agent.origin).unwrap();
    let vote = format!(
        "/api/v1/requests/vote?id={}&request_hash={}&decision=approve",
        text(&request["id"]),
        text(&request["request_hash"])
    );
    let before = app.database.events().await;

    for method in [Method::GET, Method::HEAD] {
        assert_eq!(app.anonymous.send(method.clone(), page, "").await.status, 303);
        assert_eq!(app.admin.send(method.clone(), page, "").await.status, 200);
        assert_eq!(app.admin.send(method.clone(), &vote, "").await.status, 405);
        assert_eq!(app.admin.send(method, "/api/v1/auth/logout", "").await.status, 405);
    }

    assert_eq!(app.database.events().await, before);
}

#[tokio::test]
async fn sign_in_returns_to_the_page_asked_for_and_never_to_another_site() {
    let app = App::start().await;

    let sign_in = app.anonymous.get("/people?x=1").await;

    assert_eq!(app.admin.get(sign_in.header("location")).await.header("location"), "/people?x=1");
    assert_eq!(app.admin.get("/login?next=//example.com").await.header("location"), "/");
}

#[tokio::test]
async fn pages_are_rendered_on_the_server_with_agents_text_as_text() {
    let app = App::start().await;
    let attack = "</script><img src=x onerror=alert(1)><!--";
    let call = json!({"tool": "single", "arguments": {attack: attack}, "mutation_verb": attack, "egress_target": attack, "secret_scope": attack});
    let request =
        app.agent().await.ok("requests/create", json!({"call": call, "summary": attack})).await;

    let page = app.admin.get(&format!("/requests/{}", text(&request["id"]))).await;

    assert!(page.text.contains("&lt;img src=x") && !page.text.contains("<img"), "{}", page.text);
    let policy = page.header("content-security-policy");
    assert!(
        policy.starts_with("default-src 'none'")
            && policy.contains("frame-ancestors 'none'")
            && !policy.contains("unsafe-inline")
    );
    let nonce = policy.split("'nonce-").nth(1).unwrap().split('\'').next().unwrap();
    assert_eq!(
        page.text.matches("<script").count(),
        page.text.matches(&format!("nonce=\"{nonce}\"")).count()
    );
    assert_eq!(page.header("cache-control"), "no-store");
}

/// The real binary runs a render's tasks on several threads, and a race among them spoils only a
/// few pages.
#[tokio::test]
async fn every_render_of_a_page_is_whole_and_done_loading() {
    let database = TestDatabase::create().await;
    let process = Process::serve(&database);
    let site = Site::at(process.anonymous.clone()).await;

    for _ in 0..200 {
        let page = site.admin.get("/rules").await.text;
        assert!(page.contains("No rules.") && page.contains(r#""Loading" hidden"#), "{page}");
    }
}

#[tokio::test]
async fn unknown_routes_answer_in_kind() {
    let app = App::start().await;

    app.anonymous.post("requests/approve_all", json!({})).await.refused(404);
    app.admin.get("/api/v1/requests/list").await.refused(405);
    let page = app.anonymous.get("/nowhere").await;
    assert!(page.status == 404 && page.text.contains("No such page"));
}

#[tokio::test]
async fn probes_tell_alive_from_ready() {
    let app = App::start().await;
    app.anonymous.get("/readyz").await.ok();

    app.database.execute("ALTER TABLE head RENAME TO broken").await;

    app.anonymous.get("/readyz").await.refused(503);
    app.anonymous.get("/healthz").await.ok();
}

#[tokio::test]
async fn the_stream_follows_the_log_and_ends_with_the_sign_in() {
    let app = App::start().await;
    let agent = app.agent().await;
    let mut stream = app.admin.open(Method::GET, "/api/console/events", Vec::new()).await;
    let mut next_seq = async || {
        let chunk = stream.chunk().await.unwrap()?;
        serde_json::from_slice::<Value>(chunk.strip_prefix(b"data: ").unwrap()).unwrap()["seq"]
            .as_i64()
    };

    let first = next_seq().await.unwrap();
    agent.ask("single").await;
    assert_eq!(next_seq().await, Some(first + 1));
    app.admin.ok("auth/logout", json!({})).await;
    assert_eq!(next_seq().await, None);

    app.anonymous.get("/api/console/events").await.refused(401);
    agent.get("/api/console/events").await.refused(403);
}
