//! What an auditor learns of policy: who loosened it, and which grants are not needed.

use serde_json::{Value, json};

use crate::harness::*;

async fn loosenings(app: &App) -> Vec<String> {
    let entries = app.admin.items("audit/list", json!({"exception": "loosened_policy"})).await;
    entries.iter().map(|entry| text(&entry["description"]).to_owned()).collect()
}

#[tokio::test]
async fn only_a_grant_that_can_loosen_is_listed_and_it_says_how() {
    let app = App::start().await;
    let agent = app.agent().await;
    let free = |changes| merged(json!({"risk": "low", "requires_approval": false}), changes);
    let budget = json!({"max": 5, "window_seconds": 60});
    for (grant, reason) in [
        (json!({"tool": "free", "when": "args.cents > 5"}), None),
        (json!({"tool": "single", "risk": "high"}), None),
        (free(json!({"tool": "single"})), None),
        (json!({"tool": "files.*"}), Some("It covers calls that had no grant")),
        (json!({"tool": "files.delete", "risk": "critical"}), None),
        (
            free(json!({"tool": "files.read"})),
            Some(
                "It takes calls from the grant for files.*, which asked for one person at medium risk",
            ),
        ),
        (free(json!({"tool": "mail.*", "budget": budget})), Some("had no grant")),
        (free(json!({"tool": "mail.*", "when": "true"})), None),
        (free(json!({"tool": "mail.send"})), Some("with a budget of 5 calls in 1 minute")),
    ] {
        let before = loosenings(&app).await.len();
        app.grant(&agent, grant.clone()).await;
        let after = loosenings(&app).await;
        assert_eq!(after.len() - before, usize::from(reason.is_some()), "{grant}");
        assert!(after[0].contains(reason.unwrap_or_default()), "{grant}: {}", after[0]);
    }
}

#[tokio::test]
async fn a_policy_file_that_replaces_a_grant_is_listed_only_if_the_new_one_is_looser() {
    let app = App::start().await;
    app.agent().await;
    for (risk, requires_approval, listed) in [("medium", true, 0), ("low", false, 1)] {
        let before = loosenings(&app).await.len();
        let mut manifest = app.admin.ok("policy/export", json!({})).await;
        let grants = manifest["agents"][0]["grants"].as_array_mut().unwrap();
        let grant = grants.iter_mut().find(|grant| grant["tool"] == "free").unwrap();
        *grant =
            merged(grant.take(), json!({"risk": risk, "requires_approval": requires_approval}));
        app.admin.ok("policy/apply", json!({"manifest": manifest, "reason": "test"})).await;
        assert_eq!(loosenings(&app).await.len() - before, listed, "{risk}");
    }
}

#[tokio::test]
async fn a_rule_that_gives_way_to_a_stricter_one_is_not_listed() {
    let app = App::start().await;
    let mut id = Value::Null;
    for (effect, listed) in [("require_approval", 0), ("deny", 0), ("require_dual_control", 1)] {
        let rule = json!({"name": "n", "when": "args.cents > 5", "effect": effect, "replaces": id});
        id = app.admin.ok("rules/create", rule).await["id"].clone();
        assert_eq!(loosenings(&app).await.len(), listed, "{effect}");
    }
}

#[tokio::test]
async fn grants_count_their_uses_and_unused_ones_can_be_listed() {
    let app = App::start().await;
    let agent = app.agent().await;
    let (member, _) = app.member_with_agent("dev").await;
    agent.ask("single").await;
    app.advance_seconds(60);
    agent.batch("chat", &["free"; 2]).await;
    let last = agent.ask_with("free", json!({"idempotency_key": "k"})).await;
    agent.ask_with("free", json!({"idempotency_key": "k"})).await;
    assert_eq!(agent.ask_with("dual", json!({"unattended": true})).await["state"], "denied");

    let tools = async |caller: &Client, filter: Value| {
        Value::from_iter(
            caller.items("grants/list", filter).await.iter().map(|grant| grant["tool"].clone()),
        )
    };
    let own = json!({"agent_id": agent.id});
    assert_has(
        &agent.items("grants/list", json!({})).await[0],
        json!({"tool": "free", "uses": 3, "last_used_at": last["created_at"]}),
    );
    assert_eq!(
        tools(&app.admin, merged(own.clone(), json!({"unused": true}))).await,
        json!(["dual", "manual"])
    );
    let recently = app
        .admin
        .reread(&agent.items("requests/list", json!({"tool": "free"})).await[2])
        .await["created_at"]
        .clone();
    assert_eq!(
        tools(&app.admin, merged(own, json!({"unused_since": recently}))).await,
        json!(["single", "dual", "manual"])
    );
    assert_eq!(
        tools(&member, json!({"unused": true})).await,
        json!(["free", "single", "dual", "manual"])
    );
    assert_has(
        &app.admin.ok("grants/revoke", app.revocation(&agent, "single").await).await,
        json!({"uses": 1}),
    );
}
