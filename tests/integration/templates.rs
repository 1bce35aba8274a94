//! Templates, and the agents that follow them.

use serde_json::{Value, json};

use crate::{harness::*, remembered};

fn asking(tool: &str) -> Value {
    json!({"tool": tool, "action": "execute", "risk": "medium", "requires_approval": true})
}

fn free(tool: &str) -> Value {
    merged(asking(tool), json!({"risk": "low", "requires_approval": false}))
}

fn team(grants: &[Value]) -> Value {
    json!({"template": {"name": "team", "grants": grants}})
}

async fn follower(site: &Site, changes: Value) -> Agent {
    let agent = site.draft(merged(json!({"template": "team"}), changes)).await;
    site.transition(&agent, "activate").await.ok();
    agent
}

async fn live_grants(site: &Site, agent: &Agent) -> Vec<Value> {
    let mut grants = site.admin.items("grants/list", json!({"agent_id": agent.id})).await;
    grants.retain(|grant| grant["revoked_at"].is_null());
    grants
}

#[tokio::test]
async fn a_built_in_template_gives_an_agent_all_but_its_code() {
    let app = App::start().await;
    let listed = app.admin.items("templates/list", json!({})).await;
    let names = Vec::from_iter(listed.iter().map(|template| text(&template["name"])));
    assert_eq!(names, ["ask-one", "ask-two", "coding-agent", "read-freely"]);

    let create = async |body| app.admin.post("agents/create", body).await;
    let agent = create(json!({"code": "CODER", "template": "coding-agent"})).await.ok();
    assert_has(
        &agent,
        json!({"template": "coding-agent", "autonomy": "low_risk_automatic", "status": "draft"}),
    );
    assert_eq!(agent["prompt_policy"]["output_injection"], "record");
    assert_eq!(app.admin.items("grants/list", json!({"agent_id": agent["id"]})).await.len(), 4);

    create(json!({"code": "NEW", "template": "coding_agent"})).await.invalid("template");
    create(json!({"code": "NEW", "template": "read-freely"})).await.invalid("tools");
    create(json!({"code": "NEW", "template": "coding-agent", "tools": ["Read"]}))
        .await
        .invalid("tools");
    create(definition(json!({"tools": ["Read"]}))).await.invalid("tools");
    create(json!({"code": "NEW"})).await.invalid("name");
}

#[tokio::test]
async fn a_change_is_previewed_and_then_reaches_every_follower_and_its_open_requests() {
    let app = App::start().await;
    app.admin.ok("templates/save", team(&[free("pay"), asking("mail")])).await;
    let agents =
        [follower(&app, json!({})).await, follower(&app, json!({"domains": ["bank"]})).await];
    let mail_grant = live_grants(&app, &agents[0]).await.pop();
    let mut open = Vec::new();
    for agent in &agents {
        open.push(agent.ask("pay").await);
    }

    let stricter = team(&[asking("mail"), asking("pay")]);
    assert_eq!(app.admin.ok("policy/what_if", stricter.clone()).await["more_prompts"], 2);
    assert_eq!(app.admin.state_of(&open[0]).await, "authorized");

    let seen = merged(stricter, json!({"expected_version": 1}));
    assert_has(
        &app.admin.ok("templates/save", seen.clone()).await,
        json!({"version": 2, "followers": 2}),
    );
    for (agent, request) in agents.iter().zip(&open) {
        assert_eq!(app.admin.state_of(request).await, "pending_approval");
        assert_eq!(agent.ask("pay").await["state"], "pending_approval");
        assert_eq!(
            app.admin.ok("requests/replay", json!({"id": request["id"]})).await["reproduced"],
            true
        );
    }
    assert_eq!(live_grants(&app, &agents[0]).await.first(), mail_grant.as_ref());
    assert_eq!(app.admin.post("templates/save", seen).await.refused(409)["code"], "stale");
    assert_eq!(
        app.admin.ok("templates/save", team(&[asking("pay"), asking("mail")])).await["version"],
        2
    );
    app.verify_log().await;
}

#[tokio::test]
async fn a_revision_keeps_the_grants_in_step() {
    let app = App::start().await;
    let in_production = merged(asking("deploy"), json!({"environment": "production"}));
    app.admin.ok("templates/save", team(&[asking("pay"), in_production])).await;
    let agent = follower(&app, json!({})).await;
    app.grant(&agent, json!({"tool": "own"})).await;
    for (changes, expected) in [
        (json!({}), 2),
        (json!({"environments": ["test", "production"]}), 4),
        (json!({"template": "ask-one", "tools": ["a"]}), 3),
        (json!({"template": "coding-agent"}), 9),
        (json!({"leave_template": true}), 1),
    ] {
        app.admin.ok("agents/revise", app.revision(&agent, changes.clone()).await).await;
        assert_eq!(live_grants(&app, &agent).await.len(), expected, "{changes}");
    }
}

#[tokio::test]
async fn an_unsound_template_is_refused_by_its_field_and_one_in_use_stays() {
    let app = App::start().await;
    let save = async |body| app.admin.post("templates/save", body).await;
    for (changes, field) in [
        (json!({"when": "args.("}), "when"),
        (json!({"risk": "high", "requires_approval": false}), "requires_approval"),
        (json!({"approvers": {"group": "nobody"}}), "approvers.group"),
    ] {
        save(team(&[merged(asking("pay"), changes)]))
            .await
            .invalid(&format!("template.grants[0].{field}"));
    }
    save(json!({"template": {"name": "team", "extends": "team"}}))
        .await
        .invalid("template.extends");
    save(json!({"template": {"name": "ask-one", "open": true}})).await.invalid("template.open");
    save(json!({"template": {"name": "coding-agent", "grants": []}}))
        .await
        .invalid("template.name");

    let group = app.group("sre", &[]).await;
    save(team(&[merged(asking("pay"), json!({"approvers": {"group": "sre"}}))])).await.ok();
    app.admin.post("groups/delete", json!({"group_id": group["id"]})).await.refused(409);
    let agent = follower(&app, json!({})).await;
    save(team(&[merged(asking("pay"), json!({"tool": null}))])).await.refused(409);
    for name in ["team", "coding-agent"] {
        app.admin.post("templates/delete", json!({"name": name})).await.refused(409);
    }
    app.transition(&agent, "retire").await.ok();
    app.admin.ok("templates/delete", json!({"name": "team"})).await;
}

#[tokio::test]
async fn weakening_a_demand_through_a_template_takes_a_second_admin() {
    let app = App::start().await;
    let dual = merged(asking("pay"), json!({"risk": "high"}));
    app.admin.ok("templates/save", team(&[dual])).await;
    let agents = [follower(&app, json!({})).await, follower(&app, json!({})).await];
    let second = app.second_admin().await;

    let proposal = app.admin.propose("templates/save", team(&[free("pay")])).await;
    assert_eq!(proposal["changes"].as_array().unwrap().len(), 2, "{proposal}");
    assert_eq!(proposal["reasons"].as_array().unwrap().len(), 1, "{proposal}");
    assert_eq!(agents[1].ask("pay").await["approvals_required"], 2);
    let latecomer = follower(&app, json!({})).await;
    second.vote_on_proposal(&proposal, "approve").await.ok();
    for agent in [&agents[1], &latecomer] {
        assert_eq!(agent.ask("pay").await["state"], "authorized");
    }
}

#[tokio::test]
async fn an_owners_earlier_grant_never_outranks_what_the_template_comes_to_ask() {
    let app = App::start().await;
    let owner = app.person("dev", &["member"]).await;
    app.group("sre", &["admin"]).await;
    app.admin.ok("templates/save", team(&[asking("*")])).await;
    let agent = follower(&app, json!({"personal": true, "owner": "dev"})).await;
    for tool in ["db.query", "shell", "gone"] {
        owner
            .ok("grants/create", agent.grant_body(merged(asking(tool), json!({"when": "true"}))))
            .await;
    }

    let dual = merged(asking("db.*"), json!({"risk": "high"}));
    let by_group = merged(asking("shell"), json!({"approvers": {"group": "sre"}}));
    app.admin.ok("templates/save", team(&[dual, by_group])).await;
    let exported = app.admin.ok("policy/export", json!({})).await;
    assert_eq!(exported["agents"][0]["grants"][0]["only_tightens"], true);
    assert_eq!(
        app.admin.ok("policy/apply", json!({"manifest": exported})).await["changes"],
        json!([])
    );
    assert_has(&agent.ask("db.query").await, json!({"approvals_required": 2, "risk": "high"}));
    owner.vote(&agent.ask("shell").await, "approve").await.refused(403);
    assert_eq!(agent.ask("gone").await["reason_code"], "tool_not_granted");
}

#[tokio::test]
async fn an_owner_tightens_and_remembers_but_only_proposes_to_loosen() {
    let app = App::start().await;
    let owner = app.person("dev", &["member"]).await;
    let reading = merged(free("*"), json!({"action": "read"}));
    app.admin.ok("templates/save", team(&[asking("single"), free("lint"), reading])).await;
    let agent = follower(&app, json!({"personal": true, "owner": "dev"})).await;

    for grant in [
        free("single"),
        merged(free("single"), json!({"when": "args.cents < 5"})),
        merged(free("single"), json!({"action": "read"})),
        merged(asking("single"), json!({"review": "decide"})),
        asking("not-granted"),
    ] {
        owner.propose("grants/create", agent.grant_body(grant)).await;
    }
    for changes in [
        json!({"leave_template": true, "activate": false}),
        json!({"template": "read-freely", "tools": ["*"]}),
        json!({"autonomy": "read_only"}),
        json!({"environments": ["test", "production"]}),
        json!({"prompt_policy": {"output_injection": "record"}}),
    ] {
        owner.propose("agents/revise", app.revision(&agent, changes).await).await;
    }
    for person in [&owner, &app.admin] {
        person.post("grants/revoke", app.revocation(&agent, "single").await).await.refused(409);
    }
    assert_eq!(agent.ask("single").await["state"], "pending_approval");

    owner.ok("agents/revise", app.revision(&agent, json!({"name": "Mine"})).await).await;
    owner.ok("grants/create", agent.grant_body(asking("lint"))).await;
    assert_eq!(agent.ask("lint").await["state"], "pending_approval");
    let test = [("run_project_code", Some("cargo test"))];
    remembered::remember(&owner, &remembered::ask(&agent, "chat", &test).await).await.ok();

    let narrow = merged(free("single"), json!({"when": "true"}));
    let proposal = owner.propose("grants/create", agent.grant_body(narrow)).await;
    app.admin.vote_on_proposal(&proposal, "approve").await.ok();
    assert_eq!(agent.ask("single").await["state"], "authorized");
}

#[tokio::test(flavor = "multi_thread")]
async fn a_start_brings_followers_up_to_this_releases_built_in_template() {
    let database = TestDatabase::create().await;
    let mut server = Process::serve(&database);
    let site = Site::at(server.anonymous.clone()).await;
    let extended =
        json!({"template": {"name": "team", "extends": "coding-agent", "grants": [asking("own")]}});
    site.admin.ok("templates/save", extended).await;
    let agents = [
        follower(&site, json!({})).await,
        follower(&site, json!({"template": "coding-agent"})).await,
    ];
    server.terminate();
    database
        .execute("UPDATE grants SET document = REPLACE(document, 'housekeeping', 'older')")
        .await;

    for _ in 0..2 {
        let server = Process::serve(&database);
        let site = Site::at(server.anonymous.clone()).await;
        for (agent, count) in agents.iter().zip([5, 4]) {
            let grants = live_grants(&site, agent).await;
            assert!(
                grants.len() == count && !json!(grants).to_string().contains("older"),
                "{grants:?}"
            );
        }
        assert_eq!(database.events_of("grant.revoked").await.len(), 4);
    }
}
