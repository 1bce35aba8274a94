//! What the log and the tables around it hold, and what they must not.

use futures_util::future::join_all;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use twokey_core::{Grant, Rule};
use twokey_policy::{Decision, Facts, RecordedPolicy, decide};

use crate::harness::*;

const MARKER: &str = "marker-of-free-text";

/// Takes a request with the marker in every text through its whole life.
async fn marked_request(app: &App, agent: &Agent) -> Value {
    let evidence = json!([{"source_type": MARKER, "source_uid": MARKER, "version": MARKER, "point_key": MARKER}]);
    let request = agent.ok("requests/create", json!({
        "call": {"tool": "single", "arguments": {MARKER: MARKER}, "mutation_verb": MARKER, "egress_target": MARKER, "secret_scope": MARKER},
        "summary": MARKER, "idempotency_key": MARKER, "correlation_id": MARKER, "session": MARKER, "turn": MARKER,
        "evidence_refs": evidence, "evidence": [{"path": MARKER, "content": MARKER}], "prompt": "the-prompt",
    })).await;
    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "comment": MARKER});
    app.admin.ok("requests/vote", vote).await;
    agent.consume_with(&request, json!({"attempt_id": MARKER})).await;
    agent.ok("requests/complete", json!({"id": request["id"], "status": "executed", "output": "the-output", "evidence_refs": evidence})).await;
    request
}

#[tokio::test]
async fn free_text_is_only_in_content_and_secrets_are_nowhere() {
    let app = App::start().await;
    let agent = app.agent().await;
    let request = marked_request(&app, &agent).await;
    let cookie =
        app.anonymous.try_password("admin", PASSWORD).await.cookie().replace("twokey=", "");

    let (everything, beside_content) =
        (app.database.dump(&[]).await, app.database.dump(&["contents"]).await);

    for content in [MARKER, text(&request["request_hash"])] {
        assert!(everything.contains(content) && !beside_content.contains(content), "{content}");
    }
    for secret in [PASSWORD, text(&agent.key["key"]), &cookie, "the-prompt", "the-output"] {
        assert!(!everything.contains(secret), "{secret}");
    }
    assert!(everything.contains("$argon2id$"));
    assert!(!app.database.event_texts().await.concat().contains("$argon2id$"));
}

#[tokio::test]
async fn events_hold_the_salted_digest_of_each_part_of_their_content() {
    let app = App::start().await;
    marked_request(&app, &app.agent().await).await;
    let events = app.database.events().await;

    let query = sqlx::query_as("SELECT seq, part, salt, body FROM contents");
    let contents: Vec<(i64, String, Vec<u8>, String)> =
        query.fetch_all(&mut app.database.connect().await).await.unwrap();

    assert_eq!(
        contents.len(),
        events.iter().map(|event| event["content"].as_object().unwrap().len()).sum::<usize>()
    );
    assert!(contents.len() > 5);
    for (seq, part, salt, body) in contents {
        let digest = hex::encode(Sha256::new().chain_update(salt).chain_update(body).finalize());
        assert_eq!(events[usize::try_from(seq - 1).unwrap()]["content"][&part], digest);
    }
}

#[tokio::test]
async fn events_are_numbered_without_gaps_under_load_and_refusals() {
    let app = App::start().await;
    let agent = app.agent().await;
    let before = app.database.events().await.len();

    let bodies = (0..100).map(|number| json!({"call": {"tool": "free"}, "on_behalf_of": if number % 2 == 0 { "admin" } else { "nobody" }}));
    join_all(bodies.map(|body| agent.post("requests/create", body))).await;

    let events = app.database.events().await;
    assert_eq!(events.len(), before + 50);
    for (event, seq) in events.iter().zip(1..) {
        assert_has(event, json!({"seq": seq, "v": 1}));
    }
}

#[tokio::test]
async fn recorded_facts_give_the_recorded_decision_however_policy_has_changed() {
    let app = App::start().await;
    let agent = app.agent().await;
    let rule = json!({"name": "n", "when": "args.cents > 1", "effect": "require_approval"});
    let rule = app.admin.ok("rules/create", rule).await;
    for tool in ["free", "single", "dual", "manual", "ungranted"] {
        agent.ask(tool).await;
    }
    app.admin.ok("rules/revoke", json!({"rule_id": rule["id"]})).await;
    app.transition(&agent, "retire").await.ok();

    let mut connection = app.database.connect().await;
    let mut stored = async |sql: &'static str| -> Vec<Value> {
        let texts: Vec<String> = sqlx::query_scalar(sql).fetch_all(&mut connection).await.unwrap();
        texts.iter().map(|text| serde_json::from_str(text).unwrap()).collect()
    };
    let grants: Vec<Grant> = read(&stored("SELECT document FROM grants").await.into());
    let rules: Vec<Rule> = read(&stored("SELECT document FROM rules").await.into());
    let calls = stored("SELECT body FROM contents WHERE part = 'call' ORDER BY seq").await;
    let derived = stored("SELECT body FROM contents WHERE part = 'derived' ORDER BY seq").await;
    let grounds = stored("SELECT body FROM contents WHERE part = 'grounds' ORDER BY seq").await;

    assert_eq!(grounds.len(), 5);
    for ((grounds, call), derived) in grounds.iter().zip(&calls).zip(&derived) {
        let policy = read::<RecordedPolicy>(&grounds["policy"]).with(
            |id| grants.iter().find(|grant| grant.id == *id).unwrap(),
            |id| rules.iter().find(|rule| rule.id == *id).unwrap(),
        );
        let facts = Facts {
            policy: &policy,
            scope: &read(&grounds["scope"]),
            call: &read(call),
            derived: &read(derived),
        };
        assert_eq!(decide(&facts, None), read::<Decision>(&grounds["decision"]));
    }
}

fn read<T: serde::de::DeserializeOwned>(value: &Value) -> T {
    serde_json::from_value(value.clone()).unwrap()
}
