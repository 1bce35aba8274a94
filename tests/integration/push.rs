//! Which devices can be added, and when they end. The browser tests decrypt what is sent.

use serde_json::{Value, json};

use crate::harness::*;

/// With the generator of P-256 as its key.
pub fn subscription(endpoint: &str) -> Value {
    let key =
        "BGsX0fLhLEJH-Lzm5WOkQPJ3A32BLeszoPShOUXYmMKWT-NC4v4af5uO5-tKfA-eFivOM1drMV7Oy7ZAaDe_UfU";
    json!({"endpoint": endpoint, "keys": {"p256dh": key, "auth": "AAAAAAAAAAAAAAAAAAAAAA"}})
}

async fn devices(person: &Client) -> usize {
    person.ok("/api/console/push_devices", json!({})).await["devices"].as_array().unwrap().len()
}

#[tokio::test]
async fn a_device_ends_with_its_sign_in_or_when_another_person_uses_the_browser() {
    let app = App::start().await;
    let phone = subscription(&format!("{}/healthz", app.admin.origin));
    let first = app.operator("first").await;
    let laptop = app.anonymous.sign_in("first").await;
    for _ in 0..2 {
        first.ok("/api/console/add_push_device", phone.clone()).await;
    }
    assert_eq!(devices(&laptop).await, 1);
    assert!(!app.database.dump(&[]).await.contains("healthz"), "an endpoint is a secret");

    app.admin.ok("/api/console/keep_push_device", phone.clone()).await;
    assert_eq!((devices(&laptop).await, devices(&app.admin).await), (0, 0));

    first.ok("/api/console/add_push_device", phone.clone()).await;
    let again = app.anonymous.sign_in("first").await;
    again.ok("/api/console/keep_push_device", phone.clone()).await;
    first.ok("auth/logout", json!({})).await;
    assert_eq!(devices(&laptop).await, 1);
    again.ok("auth/logout", json!({})).await;
    assert_eq!(devices(&laptop).await, 0);
}

#[tokio::test]
async fn a_subscription_that_could_not_be_used_is_refused() {
    let app = App::start().await;
    let add = async |body| app.admin.post("/api/console/add_push_device", body).await;
    add(subscription("file:///push")).await.invalid("endpoint");
    let good = subscription(&format!("{}/healthz", app.admin.origin));
    for field in ["p256dh", "auth"] {
        let mut bad = good.clone();
        bad["keys"][field] = json!("AAAA");
        add(bad).await.invalid(&format!("keys.{field}"));
    }
    let token = app.admin.token(&["read", "policy"]).await;
    token.post("/api/console/add_push_device", good).await.refused(403);
}

#[tokio::test]
async fn a_push_that_fails_is_shown_to_its_person() {
    let app = App::start().await;
    let agent = app.agent().await;
    tokio::spawn(app.engine.clone().notify_until_stopped());
    // This route takes no POST.
    app.admin
        .ok("/api/console/add_push_device", subscription(&format!("{}/healthz", app.admin.origin)))
        .await;
    agent.ask("single").await;

    let failing = async {
        loop {
            let listed = app.admin.ok("/api/console/push_devices", json!({})).await;
            if let Some(error) = listed["devices"][0]["error"].as_str() {
                return error.to_owned();
            }
            tokio::time::sleep(std::time::Duration::from_millis(50)).await;
        }
    };
    let error = tokio::time::timeout(std::time::Duration::from_secs(60), failing).await.unwrap();
    assert!(error.contains("405"), "{error}");
}
