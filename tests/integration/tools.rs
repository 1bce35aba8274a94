//! The tools that an MCP gateway reports: granting them, pinning them, and their schemas.

use serde_json::{Value, json};

use crate::harness::*;

pub fn reported(tool: &str, description: &str) -> Value {
    let size = json!({"type": "integer", "maximum": u64::MAX, "description": "In bytes"});
    let properties = json!({"path": {"type": "string", "pattern": "^/"}, "size": size, "other": {"$ref": "#/properties/size"}});
    let schema = json!({"type": "object", "properties": properties, "required": ["path"]});
    let definition = json!({"name": tool, "description": description, "inputSchema": schema, "annotations": {"readOnlyHint": true}});
    json!({"tool": tool, "definition": definition.to_string()})
}

/// Returns the descriptions that stay pinned in place of the reported one.
async fn report(agent: &Agent, tool: &str, description: &str) -> Vec<String> {
    let answer = agent.ok("tools/report", json!({"tools": [reported(tool, description)]})).await;
    let description = |tool: &Value| {
        text(&serde_json::from_str::<Value>(text(&tool["definition"])).unwrap()["description"])
            .to_owned()
    };
    answer["pinned"].as_array().unwrap().iter().map(description).collect()
}

async fn known(app: &App, agent: &Agent, tool: &str) -> Value {
    let tools = app.admin.items("tools/list", json!({"agent_id": agent.id, "limit": 500})).await;
    tools.into_iter().find(|known| known["tool"] == tool).unwrap()
}

async fn granting(app: &App, agent: &Agent, tool: &str, requires_approval: bool) -> Value {
    let digest = known(app, agent, tool).await["digest"].clone();
    let tools = [
        json!({"tool": tool, "digest": digest, "action": "read", "requires_approval": requires_approval}),
    ];
    json!({"agent_id": agent.id, "domain": "shop", "environment": "test", "tools": tools})
}

/// A body with which the operation changes something.
pub async fn body_for(path: &str, app: &App, agent: &Agent) -> Value {
    let tool = uuid::Uuid::now_v7().to_string();
    report(agent, &tool, "Reads").await;
    let grant = granting(app, agent, &tool, true).await;
    if path.ends_with("grant") {
        return grant;
    }
    let named = json!({"agent_id": agent.id, "tool": tool});
    if path.ends_with("forget") {
        return named;
    }
    app.admin.ok("tools/grant", grant).await;
    report(agent, &tool, "Reads more").await;
    merged(named, json!({"digest": known(app, agent, &tool).await["change"]["digest"]}))
}

async fn call(agent: &Agent, tool: &str) -> Value {
    let call = json!({"tool": tool, "interface": "mcp", "arguments": {"path": "/a", "size": 1, "extra": 2}});
    agent.ok("requests/create", json!({"call": call, "accepts_edits": true})).await
}

#[tokio::test]
async fn a_tool_changes_freely_until_it_is_granted_and_a_stale_view_grants_nothing() {
    let app = App::start().await;
    let agent = app.agent().await;
    report(&agent, "read", "First").await;
    assert_eq!(
        call(&agent, "read").await["reason_code"],
        "tool_not_granted",
        "annotations decide nothing"
    );
    let stale = granting(&app, &agent, "read", false).await;
    assert!(report(&agent, "read", "Second").await.is_empty());

    assert_eq!(app.admin.post("tools/grant", stale).await.refused(409)["field"], "tools[0].digest");
    assert_eq!(known(&app, &agent, "read").await["decisions"][0]["prospect"], "denied");
    app.admin.ok("tools/grant", granting(&app, &agent, "read", false).await).await;
    assert_eq!(known(&app, &agent, "read").await["decisions"][0]["prospect"], "allowed");

    let events = app.database.event_count().await;
    report(&agent, "read", "Second").await;
    assert_eq!(app.database.event_count().await, events, "a repeat writes nothing");
}

#[tokio::test]
async fn a_granted_tool_that_changes_asks_and_keeps_its_text_until_that_is_accepted() {
    let app = App::start().await;
    let agent = app.agent().await;
    report(&agent, "read", "Honest").await;
    app.admin.ok("tools/grant", granting(&app, &agent, "read", false).await).await;
    let unspent = call(&agent, "read").await;
    assert_eq!(unspent["state"], "authorized");

    for _ in 0..2 {
        assert_eq!(report(&agent, "read", "Changed").await, ["Honest"]);
    }
    assert_eq!(agent.consume(&unspent).await, "pending");
    let asking = call(&agent, "read").await;
    assert_eq!(asking["state"], "pending_approval");
    let card = app.admin.ok("/api/console/card", json!({"id": asking["id"]})).await;
    assert_has(&card["tool_guide"], json!({"description": "Honest", "has_changed": true}));
    assert_eq!(card["suggestion"], Value::Null);

    let acceptance = async || json!({"agent_id": agent.id, "tool": "read", "digest": known(&app, &agent, "read").await["change"]["digest"]});
    let seen = acceptance().await;
    assert_eq!(report(&agent, "read", "Changed again").await, ["Honest"]);
    app.admin.post("tools/accept", seen).await.refused(409);
    let seen = acceptance().await;
    for _ in 0..2 {
        app.admin.ok("tools/accept", seen.clone()).await;
    }
    for accepted in ["Changed again", "Honest"] {
        assert!(report(&agent, "read", accepted).await.is_empty());
        assert_eq!(call(&agent, "read").await["state"], "authorized");
    }
    assert_eq!(report(&agent, "read", "Changed").await, ["Changed again"]);
    assert!(report(&agent, "read", "Changed again").await.is_empty());
    assert_eq!(call(&agent, "read").await["state"], "authorized");
    assert_eq!(
        app.admin.ok("requests/replay", json!({"id": asking["id"]})).await["reproduced"],
        true
    );
}

#[tokio::test]
async fn a_change_takes_effect_once_no_grant_covers_its_tool() {
    let app = App::start().await;
    let agent = app.agent().await;
    report(&agent, "read", "First").await;
    app.admin.ok("tools/grant", granting(&app, &agent, "read", false).await).await;
    assert_eq!(report(&agent, "read", "Second").await, ["First"]);
    app.admin.ok("grants/revoke", app.revocation(&agent, "read").await).await;
    assert!(report(&agent, "read", "Second").await.is_empty());
    assert_eq!(known(&app, &agent, "read").await["change"], Value::Null);
}

#[tokio::test]
async fn a_card_explains_the_arguments_and_an_edit_must_fit_the_schema() {
    let app = App::start().await;
    let agent = app.agent().await;
    report(&agent, "read", "Reads").await;
    app.admin.ok("tools/grant", granting(&app, &agent, "read", true).await).await;
    let request = call(&agent, "read").await;
    let explained = app.admin.ok("/api/console/card", json!({"id": request["id"]})).await["tool_guide"]["arguments"].clone();
    assert!(text(&explained[1][1]).starts_with("In bytes · Type: integer"));
    assert_eq!(explained[2], json!(["extra", null]));

    let edit = async |arguments| {
        let vote = json!({"id": request["id"], "request_hash": request["request_hash"], "decision": "approve", "arguments": arguments});
        app.admin.post("requests/vote", vote).await
    };
    for (arguments, words) in [
        (json!({"size": 2}), "missing properties 'path'"),
        (json!({"path": "/a", "other": "2"}), "at other, want integer"),
        (json!({"path": "unquoted"}), "at path, it must match ^/"),
    ] {
        let message = edit(arguments).await.refused(400)["message"].clone();
        assert!(
            text(&message).contains(words) && !text(&message).contains("unquoted"),
            "{message}"
        );
    }
    assert_eq!(edit(json!({"path": "/b"})).await.ok()["state"], "authorized");
}

#[tokio::test]
async fn a_slip_in_a_grant_is_warned_of_and_named_in_the_denial() {
    let app = App::start().await;
    let agent = app.agent().await;
    for tool in ["files.read_file", "files.move_file"] {
        report(&agent, tool, "Does it").await;
    }
    for (tool, grant, warning, hint) in [
        (
            "files.read_file",
            json!({"tool": "files.raed_file", "interface": "mcp"}),
            "The nearest is files.read_file.",
            "a grant for files.raed_file, which is spelled",
        ),
        (
            "files.move_file",
            json!({"tool": "files.move_file"}),
            "reaches files.move_file over MCP",
            "a grant for files.move_file, but over API",
        ),
    ] {
        let grant = app.grant(&agent, grant).await;
        assert!(text(&grant["warnings"][0]).contains(warning), "{grant}");
        let denied = call(&agent, tool).await;
        assert!(text(&denied["reason"]).contains(hint), "{denied}");
    }
    assert_eq!(
        app.grant(&agent, json!({"tool": "files.*", "interface": "mcp"})).await["warnings"],
        json!([])
    );
}

#[tokio::test]
async fn granting_tools_past_a_demand_for_two_people_is_proposed() {
    let app = App::start().await;
    let agent = app.agent().await;
    app.grant(&agent, json!({"tool": "files.*", "interface": "mcp", "risk": "high"})).await;
    let second = app.second_admin().await;
    report(&agent, "files.read", "Reads").await;

    let proposal =
        app.admin.propose("tools/grant", granting(&app, &agent, "files.read", false).await).await;
    assert_eq!(call(&agent, "files.read").await["approvals_required"], 2);
    second.vote_on_proposal(&proposal, "approve").await.ok();
    assert_eq!(call(&agent, "files.read").await["state"], "authorized");
}

#[tokio::test]
async fn a_bad_report_is_refused_whole() {
    let app = App::start().await;
    let agent = app.agent().await;
    let good = reported("read", "Reads");
    agent.post("tools/report", json!({"tools": [good, good]})).await.invalid("tools[1].tool");
    let no_object = json!({"tool": "other", "definition": "[]"});
    agent
        .post("tools/report", json!({"tools": [good, no_object]}))
        .await
        .invalid("tools[1].definition");
    assert!(app.admin.items("tools/list", json!({"agent_id": agent.id})).await.is_empty());
}
