use chrono::TimeDelta;
use futures_util::future::join_all;
use serde_json::json;

use crate::harness::*;

#[tokio::test]
async fn the_set_up_link_works_once_and_only_with_its_token() {
    let EmptyServer { engine, database: _database, anonymous, .. } = serve(|_| {}).await;
    let token = engine.setup_token().await.unwrap().unwrap().0;
    let set_up = |token: &str, username: &str| {
        anonymous.post(
            "/api/console/setup",
            json!({"token": token, "username": username, "password": PASSWORD}),
        )
    };
    assert_eq!(anonymous.get("/").await.header("location"), "/setup");
    assert!(!anonymous.get("/setup").await.text.contains(&token));
    set_up("guess", "intruder").await.refused(403);

    let mut answers = join_all(["one", "two"].map(|username| set_up(&token, username))).await;

    answers.sort_by_key(|answer| answer.status);
    answers[1].refused(409);
    let first = anonymous.with_header("cookie", answers[0].cookie());
    assert_eq!(first.ok("auth/me", json!({})).await["roles"], json!(["admin", "operator"]));
    assert_eq!(anonymous.get("/setup").await.header("location"), "/");
}

#[tokio::test]
async fn an_unknown_user_and_a_wrong_password_get_the_same_answer() {
    let app = App::start().await;
    let wrong = app.anonymous.try_password("admin", "wrong").await.refused(401);

    for username in ["nobody", "not a name", "nul\0", ""] {
        assert_eq!(app.anonymous.try_password(username, PASSWORD).await.refused(401), wrong);
    }
}

#[tokio::test]
async fn failed_sign_ins_are_throttled_even_in_parallel() {
    let app = App::start().await;
    app.operator("other").await;

    for username in ["admin", "nobody"] {
        let answers =
            join_all([(); 8].map(|()| app.anonymous.try_password(username, "wrong"))).await;
        assert_eq!(answers.iter().filter(|answer| answer.status == 401).count(), 5);
        let throttled = app.anonymous.try_password(username, PASSWORD).await;
        throttled.refused(429);
        assert_eq!(throttled.header("retry-after"), "300");
    }
    for _ in 0..8 {
        app.anonymous.sign_in("other").await;
    }
    app.advance_seconds(300);
    app.anonymous.sign_in("admin").await;
}

#[tokio::test]
async fn the_cookie_is_guarded_and_secure_under_https() {
    let plain = App::start().await.anonymous.try_password("admin", PASSWORD).await;
    let app =
        App::with(|settings| settings.public_url = "https://twokey.example.com".parse().unwrap())
            .await;
    let secure = app.anonymous.try_password("admin", PASSWORD).await;

    for (answer, is_secure) in [(plain, false), (secure, true)] {
        let cookie = answer.header("set-cookie");
        assert!(cookie.contains("HttpOnly") && cookie.contains("SameSite=Lax"), "{cookie}");
        assert_eq!(
            (cookie.contains("Secure"), cookie.starts_with("__Host-")),
            (is_secure, is_secure),
            "{cookie}"
        );
    }
}

#[tokio::test]
async fn signing_in_renews_the_id_and_signing_out_ends_it() {
    let app = App::start().await;

    let renewed = app.admin.sign_in("admin").await;
    app.admin.post("auth/me", json!({})).await.refused(401);

    renewed.ok("auth/logout", json!({})).await;
    renewed.post("auth/me", json!({})).await.refused(401);
}

#[tokio::test]
async fn a_sign_in_ends_when_idle_and_in_any_case_at_its_limit() {
    let app = App::start().await;
    let idle = app.anonymous.sign_in("admin").await;
    let watching = app.anonymous.sign_in("admin").await;

    app.advance(TimeDelta::hours(7));
    app.admin.id().await;
    watching.ok("/api/console/viewer", json!({})).await;
    app.advance(TimeDelta::hours(1));
    idle.post("auth/me", json!({})).await.refused(401);
    watching.post("auth/me", json!({})).await.refused(401);

    for _ in 0..39 {
        app.advance(TimeDelta::hours(4));
        app.admin.id().await;
    }
    app.advance(TimeDelta::hours(4));
    app.admin.post("auth/me", json!({})).await.refused(401);
}

#[tokio::test]
async fn a_bad_bearer_token_is_not_made_good_by_a_cookie() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = agent.ask("single").await;

    app.admin.with_bearer("wrong").post("auth/me", json!({})).await.refused(401);
    app.admin.with_bearer(text(&agent.key["key"])).vote(&request, "approve").await.refused(403);
}

#[tokio::test]
async fn only_a_trusted_proxy_says_who_the_client_is() {
    for (trusted, status) in [(vec![[127, 0, 0, 1].into()], 200), (vec![], 429)] {
        let app = App::with(|settings| settings.trusted_proxies = trusted).await;
        for claimed in 0..5 {
            let stranger = app
                .anonymous
                .with_header("x-forwarded-for", &format!("192.0.2.{claimed}, 198.51.100.1"));
            stranger.try_password("admin", "wrong").await.refused(401);
        }
        let from = |address| app.anonymous.with_header("x-forwarded-for", address);

        assert_eq!(from("198.51.100.1").try_password("admin", PASSWORD).await.status, 429);
        assert_eq!(from("198.51.100.2").try_password("admin", PASSWORD).await.status, status);
    }
}
