//! Who sees a personal agent's requests, sessions and events. Every server function is tried here,
//! so one that forgets to ask fails.

use serde_json::{Value, json};
use twokey_api::routes;

use crate::{callers::body_for, harness::*};

const PRIVATE: &str = "private-words";
const DOWNLOADS: [&str; 5] =
    ["events.csv", "events.jsonl", "requests.csv", "requests.jsonl", "log.jsonl?content=false"];

/// An instance whose only agent with requests is the personal one of `second`.
struct Scene {
    app: App,
    owner: Client,
    agent: Agent,
    code: String,
    request: Value,
}

impl Scene {
    async fn set() -> Self {
        let app = App::start().await;
        let (owner, agent) = app.member_with_agent("second").await;
        app.person("other-admin", &["admin"]).await;
        let code = text(&agent.ok("agents/get", json!({})).await["code"]).to_owned();
        let request =
            agent.ask_with("single", json!({"summary": PRIVATE, "session": "chat"})).await;
        agent.escalate("risky").await;
        let rule =
            json!({"name": PRIVATE, "agent_id": agent.id, "when": "false", "effect": "deny"});
        app.admin.ok("rules/create", rule).await;
        let loose =
            json!({"tool": "dual", "when": "true", "risk": "low", "requires_approval": false});
        owner.propose("grants/create", agent.grant_body(loose)).await;
        Self { app, owner, agent, code, request }
    }

    fn is_shown_in(&self, answer: &str) -> bool {
        let signs =
            [&self.code, PRIVATE, text(&self.agent.id), text(&self.request["id"]), "\"cents\""];
        signs.iter().any(|sign| answer.contains(sign))
    }

    async fn own_events(&self) -> usize {
        let events = self.app.database.events().await;
        events.iter().filter(|event| event["agent_id"] == self.agent.id).count()
    }

    /// Those of the caller matrix, and more where that aims at something else.
    async fn bodies_for(&self, path: &str) -> Vec<Value> {
        let Self { app, owner, agent, request, .. } = self;
        let of_agent = json!({"agent_id": agent.id});
        let versioned = json!({"agent_id": agent.id, "expected_version": app.version(agent).await});
        let proposal = async || owner.items("proposals/list", json!({})).await[0]["id"].clone();
        let mut bodies = match path.trim_start_matches("/api/v1/").trim_start_matches("/api/") {
            // The usual one would ask all operators.
            "requests/claim" => {
                return vec![json!({"id": request["id"], "request_hash": request["request_hash"]})];
            }
            "console/queue" => vec![
                json!({"view": "history", "limit": 100, "shown": []}),
                json!({"view": "needs-me", "limit": 100, "shown": [request["id"]]}),
            ],
            "agents/revise" | "agents/preview_revision" => {
                vec![merged(versioned, json!({"change_reason": "test", "activate": true}))]
            }
            "agents/transition" => {
                vec![merged(versioned, json!({"action": "suspend", "reason": "test"}))]
            }
            "keys/revoke" => vec![json!({"key_id": agent.key["id"]})],
            "proposals/get" | "proposals/cancel" => vec![json!({"id": proposal().await})],
            "requests/list" => vec![of_agent, json!({"session_id": request["session_id"]})],
            "sessions/list" => vec![of_agent, json!({"order": "riskiest"})],
            "sessions/get" | "sessions/end" | "console/session" => {
                vec![json!({"session_id": request["session_id"]})]
            }
            "audit/list" => vec![
                of_agent,
                json!({"search": PRIVATE}),
                json!({"request_id": request["id"]}),
                json!({"person": "second"}),
                json!({"exceptions": true}),
            ],
            "policy/what_if" => vec![json!({"grant": agent.grant_body(json!({}))})],
            _ => Vec::new(),
        };
        bodies.push(body_for(path, app, agent, owner).await);
        bodies
    }

    fn pages(&self) -> Vec<String> {
        let id = text(&self.request["id"]);
        let fixed = [
            "/?view=all",
            "/?view=history",
            "/agents",
            "/sessions",
            "/audit",
            "/overview",
            "/rules",
        ];
        let mut pages = Vec::from_iter(fixed.map(String::from));
        pages.extend(DOWNLOADS.map(|file| format!("/downloads/{file}")));
        pages.push(format!("/requests/{id}"));
        pages.push(format!("/audit/requests/{id}"));
        pages.push(format!("/sessions/{}", text(&self.request["session_id"])));
        pages.push(format!("/agents/{}", text(&self.agent.id)));
        pages
    }
}

#[tokio::test]
async fn no_server_function_shows_or_changes_the_personal_agent_of_someone_else() {
    let scene = Scene::set().await;
    for role in ["operator", "member"] {
        let name = format!("only-{role}");
        let mut outsider = scene.app.person(&name, &[role]).await;
        for route in routes() {
            for body in scene.bodies_for(route.path).await {
                let events_before = scene.own_events().await;
                let answer = outsider.post(route.path, body.clone()).await;
                let said = format!("{role} at {} with {body}: {}", route.path, answer.text);
                assert!(!scene.is_shown_in(&answer.text), "{said}");
                assert_eq!(scene.own_events().await, events_before, "{said}");
                let names_the_agent = scene.is_shown_in(&body.to_string());
                let is_a_list = route.path.ends_with("/list") || route.path.ends_with("/queue");
                assert!(answer.status != 200 || !names_the_agent || is_a_list, "{said}");
                if answer.headers.contains_key("set-cookie") {
                    outsider = scene.app.anonymous.sign_in(&name).await;
                }
            }
        }
    }
}

#[tokio::test]
async fn pages_and_downloads_show_it_to_its_owner_admins_and_auditors_alone() {
    let scene = Scene::set().await;
    scene.owner.approve(&scene.agent.ask("single").await).await;
    let auditor = scene.app.person("auditor", &["auditor"]).await;
    let outsiders =
        [scene.app.operator("operator").await, scene.app.person("member", &["member"]).await];
    for page in scene.pages() {
        // A page may repeat its own address.
        let shows = async |person: &Client| {
            let own_id = page.rsplit('/').next().filter(|last| last.len() == 36).unwrap_or("\0");
            scene.is_shown_in(&person.get(&page).await.text.replace(own_id, ""))
        };
        assert!(shows(&auditor).await && shows(&scene.app.admin).await, "{page}");
        let is_for_staff = page == "/rules" || page == "/audit" || page.contains("log.jsonl");
        assert!(is_for_staff || shows(&scene.owner).await, "{page}");
        for outsider in &outsiders {
            assert!(!shows(outsider).await, "{page}");
        }
    }
}

#[tokio::test]
async fn counts_and_charts_leave_it_out() {
    let scene = Scene::set().await;
    scene.agent.ask("free").await;
    let operator = scene.app.operator("operator").await;
    for (person, expected) in [(&operator, 0), (&scene.owner, 1), (&scene.app.admin, 1)] {
        let viewer = person.ok("/api/console/viewer", json!({})).await;
        assert_eq!(viewer["counts"]["all"], expected);
        let overview = person.ok("/api/console/overview", json!({"period": "day"})).await;
        assert_eq!(overview["escalations"], expected);
        assert_eq!(overview["busiest"].as_array().unwrap().len(), expected);
    }
    let counts = &scene.app.admin.ok("/api/console/viewer", json!({})).await["counts"];
    assert_has(counts, json!({"needs_me": 0, "pending": 0}));
}

#[tokio::test]
async fn those_who_are_asked_see_that_request_and_no_more() {
    let app = App::start().await;
    let (_, agent) = app.member_with_agent("dev").await;
    let asked = app.operator("asked").await;
    let unasked = app.operator("unasked").await;
    let member = app.person("member", &["member"]).await;
    app.group("sre", &["asked", "member"]).await;
    app.grant(&agent, json!({"tool": "deploy", "approvers": {"group": "sre"}})).await;
    let own = agent.ask_with("single", json!({"summary": PRIVATE, "session": "chat"})).await;
    let for_group = agent.ask_in("chat", "deploy").await;
    let for_two = agent.ask_in("chat", "dual").await;

    for (person, expected) in
        [(&asked, vec![&for_two, &for_group]), (&unasked, vec![&for_two]), (&member, vec![])]
    {
        let expected = Vec::from_iter(expected.iter().map(|request| request["id"].clone()));
        for (operation, field) in [("requests/list", "id"), ("audit/list", "request_id")] {
            let items = person.items(operation, json!({"agent_id": agent.id})).await;
            assert_eq!(Vec::from_iter(items.iter().map(|item| item[field].clone())), expected);
        }
        for request in [&own, &for_group, &for_two] {
            let answer = person.post("/api/console/card", json!({"id": request["id"]})).await;
            assert_eq!(answer.status == 200, expected.contains(&request["id"]), "{}", answer.text);
            assert!(!answer.text.contains(PRIVATE), "{}", answer.text);
        }
        person.post("sessions/get", json!({"session_id": own["session_id"]})).await.refused(404);
    }

    assert_eq!(asked.approve(&for_group).await["state"], "authorized");
    assert_eq!(agent.consume(&for_group).await, "granted");
    assert_eq!(asked.state_of(&for_group).await, "consumed");
}

#[tokio::test]
async fn a_page_of_a_list_is_full_however_much_is_hidden_before_it() {
    let app = App::start().await;
    let operator = app.operator("operator").await;
    let shared = app.agent().await;
    let (_, personal) = app.member_with_agent("dev").await;
    let visible = shared.ask_in("shared", "free").await;
    for number in 0..3 {
        personal.ask_in(&format!("chat {number}"), "free").await;
    }
    for (operation, id) in [("requests/list", "id"), ("sessions/list", "session_id")] {
        let page = operator.ok(operation, json!({"limit": 1})).await;
        assert_eq!((&page["items"][0]["id"], &page["next_cursor"]), (&visible[id], &Value::Null));
    }
}
