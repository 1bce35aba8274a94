//! Who may call what. Every server function needs a row here, and each row is tried with a valid
//! body by each kind of caller. `visibility.rs` tries the same bodies on a personal agent.

use futures_util::future::OptionFuture;
use serde_json::{Value, json};

use crate::harness::*;

/// The narrowed caller is the agent with a credential for development. All that it is tried on is in test.
const CALLERS: [&str; 7] =
    ["anonymous", "agent", "narrowed", "auditor", "operator", "admin", "member"];

/// These find nothing within the narrowed credential's reach to change.
const IDLE_WHEN_NARROWED: [&str; 2] = ["/api/v1/allowances/revoke_all", "/api/v1/requests/consume"];
/// Tables that note a use or a wish, and decide nothing.
pub const BOOKKEEPING: [&str; 5] =
    ["checkpoints_taken", "device_logins", "head", "last_uses", "push_devices"];

#[derive(Clone, Copy, PartialEq)]
enum Effect {
    Reads,
    Logs,
    /// It changes nothing, but a person's use of it is logged.
    LogsPeople,
}
use Effect::{Logs, LogsPeople, Reads};

#[rustfmt::skip]
const MATRIX: &[(&str, [u16; 7], Effect)] = &[
    //                                      anon agent narrowed auditor operator admin member
    ("/api/console/add_passkey",           [401, 403, 403, 403, 403, 403, 403], Logs),
    ("/api/console/add_push_device",       [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/agent",                 [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/console/card",                  [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/console/enlist",                [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/console/interruptions",         [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/console/join",                  [200, 200, 200, 200, 200, 200, 200], Logs),
    ("/api/console/join_challenge",        [200, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/console/keep_push_device",      [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/log",                   [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/console/login",                 [401, 401, 401, 401, 401, 401, 401], Logs),
    ("/api/console/login_challenge",       [200, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/console/overview",              [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/passkey_challenge",     [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/people",                [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/console/precedents",            [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/console/push_devices",          [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/queue",                 [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/remove_passkey",        [401, 403, 403, 404, 404, 404, 404], Logs),
    ("/api/console/remove_push_device",    [401, 403, 403, 404, 404, 404, 404], Reads),
    ("/api/console/rules",                 [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/console/security",              [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/session",               [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/console/settings",              [401, 403, 403, 403, 403, 200, 403], Reads),
    ("/api/console/setup",                 [409, 409, 409, 409, 409, 409, 409], Logs),
    ("/api/console/tools",                 [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/console/touch_challenge",       [401, 403, 403, 403, 403, 403, 403], Reads),
    ("/api/console/viewer",                [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/console/ways",                  [200, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/console/welcome",               [200, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/v1/agents/create",              [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/agents/get",                 [401, 200, 200, 200, 200, 200, 404], Reads),
    ("/api/v1/agents/list",                [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/v1/agents/preview_revision",    [401, 403, 403, 403, 403, 200, 404], Reads),
    ("/api/v1/agents/revise",              [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/agents/transfer",            [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/agents/transition",          [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/agents/versions",            [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/allowances/revoke",          [401, 200, 404, 403, 200, 200, 404], Logs),
    ("/api/v1/allowances/revoke_all",      [401, 200, 200, 403, 200, 200, 404], Logs),
    ("/api/v1/audit/checkpoint",           [401, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/v1/audit/list",                 [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/v1/auth/change_password",       [401, 403, 403, 200, 200, 200, 200], Logs),
    ("/api/v1/auth/login",                 [200, 200, 200, 200, 200, 200, 200], Logs),
    ("/api/v1/auth/logout",                [401, 403, 403, 200, 200, 200, 200], Logs),
    ("/api/v1/auth/me",                    [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/v1/batches/get",                [401, 200, 404, 200, 200, 200, 404], Reads),
    ("/api/v1/batches/vote",               [401, 403, 403, 403, 200, 403, 404], Logs),
    ("/api/v1/channels/create",            [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/channels/delete",            [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/channels/list",              [401, 403, 403, 403, 403, 200, 403], Reads),
    ("/api/v1/channels/test",              [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/channels/update",            [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/credentials/issue",          [401, 200, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/credentials/list",           [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/credentials/revoke",         [401, 200, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/credentials/revoke_all",     [401, 200, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/deliveries/list",            [401, 403, 403, 403, 403, 200, 403], Reads),
    ("/api/v1/devices/get",                [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/v1/devices/poll",               [200, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/v1/devices/start",              [200, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/v1/devices/vote",               [401, 403, 403, 200, 200, 200, 200], Logs),
    ("/api/v1/grants/create",              [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/grants/list",                [401, 200, 200, 200, 200, 200, 404], Reads),
    ("/api/v1/grants/revoke",              [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/groups/change_members",      [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/groups/create",              [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/groups/delete",              [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/groups/list",                [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/v1/keys/create",                [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/keys/list",                  [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/keys/revoke",                [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/policy/apply",               [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/policy/export",              [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/v1/policy/try",                 [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/policy/what_if",             [401, 403, 403, 403, 403, 200, 403], Reads),
    ("/api/v1/prohibitions/create",        [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/prohibitions/list",          [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/v1/prohibitions/revoke",        [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/proposals/cancel",           [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/proposals/get",              [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/proposals/list",             [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/v1/proposals/vote",             [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/remembered/list",            [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/remembered/revoke",          [401, 403, 403, 403, 200, 200, 404], Logs),
    ("/api/v1/requests/batch",             [401, 200, 200, 403, 403, 403, 403], Logs),
    ("/api/v1/requests/cancel",            [401, 200, 404, 403, 200, 403, 404], Logs),
    ("/api/v1/requests/claim",             [401, 403, 403, 403, 200, 403, 403], Logs),
    ("/api/v1/requests/complete",          [401, 200, 404, 403, 403, 403, 404], Logs),
    ("/api/v1/requests/consume",           [401, 200, 200, 403, 403, 403, 403], Logs),
    ("/api/v1/requests/create",            [401, 200, 200, 403, 403, 403, 403], Logs),
    ("/api/v1/requests/erase",             [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/requests/erase_secret",      [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/requests/extend",            [401, 403, 403, 403, 200, 403, 404], Logs),
    ("/api/v1/requests/get",               [401, 200, 404, 200, 200, 200, 404], Reads),
    ("/api/v1/requests/list",              [401, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/v1/requests/receipt",           [401, 200, 404, 200, 403, 200, 404], LogsPeople),
    ("/api/v1/requests/replay",            [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/requests/reveal",            [401, 403, 403, 403, 200, 403, 404], Logs),
    ("/api/v1/requests/scan",              [401, 200, 200, 403, 403, 403, 403], Reads),
    ("/api/v1/requests/supply",            [401, 409, 404, 403, 403, 403, 403], Logs),
    ("/api/v1/requests/vote",              [401, 403, 403, 403, 200, 403, 404], Logs),
    ("/api/v1/requests/wait",              [401, 200, 404, 403, 403, 403, 403], Reads),
    ("/api/v1/rules/create",               [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/rules/list",                 [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/v1/rules/revoke",               [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/sessions/end",               [401, 200, 403, 403, 200, 200, 404], Logs),
    ("/api/v1/sessions/get",               [401, 200, 200, 200, 200, 200, 404], Reads),
    ("/api/v1/sessions/list",              [401, 200, 200, 200, 200, 200, 200], Reads),
    ("/api/v1/sessions/message",           [401, 200, 200, 403, 403, 403, 403], Reads),
    ("/api/v1/sessions/reset",             [401, 403, 403, 403, 200, 403, 404], Logs),
    ("/api/v1/sessions/signal",            [401, 200, 200, 403, 403, 403, 403], Logs),
    ("/api/v1/sign_ins/end",               [401, 403, 403, 404, 200, 404, 404], Logs),
    ("/api/v1/sign_ins/list",              [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/v1/templates/delete",           [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/templates/list",             [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/v1/templates/save",             [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/tokens/create",              [401, 403, 403, 200, 200, 200, 200], Logs),
    ("/api/v1/tokens/list",                [401, 403, 403, 200, 200, 200, 200], Reads),
    ("/api/v1/tokens/revoke",              [401, 403, 403, 404, 404, 200, 404], Logs),
    ("/api/v1/tools/accept",               [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/tools/forget",               [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/tools/grant",                [401, 403, 403, 403, 403, 200, 404], Logs),
    ("/api/v1/tools/list",                 [401, 403, 403, 200, 200, 200, 404], Reads),
    ("/api/v1/tools/report",               [401, 200, 200, 403, 403, 403, 403], Logs),
    ("/api/v1/users/confirm",              [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/users/create",               [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/users/disable",              [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/users/enable",               [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/users/invite",               [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/users/list",                 [401, 403, 403, 200, 200, 200, 403], Reads),
    ("/api/v1/users/recover",              [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/users/reset_password",       [401, 403, 403, 403, 403, 200, 403], Logs),
    ("/api/v1/users/set_roles",            [401, 403, 403, 403, 403, 200, 403], Logs),
];

/// A body that the right caller would succeed with, about things made for this one try. The instance
/// has two admins, so no change here may weaken a demand.
pub async fn body_for(path: &str, app: &App, agent: &Agent, second: &Client) -> Value {
    let new_user =
        || json!({"username": uuid::Uuid::now_v7(), "password": PASSWORD, "roles": ["auditor"]});
    let someone = async || json!({"user_id": app.admin.ok("users/create", new_user()).await["id"]});
    let new_rule =
        || json!({"name": uuid::Uuid::now_v7(), "when": "false", "effect": "require_approval"});
    let proposal = async || {
        // For a tool of its own, or an earlier rule would stand in for it.
        let denial = json!({"effect": "deny", "tools": [uuid::Uuid::now_v7()]});
        let rule = app.admin.ok("rules/create", merged(new_rule(), denial)).await;
        app.admin.propose("rules/revoke", json!({"rule_id": rule["id"]})).await
    };
    let new_prohibition = || json!({"tool": uuid::Uuid::now_v7()});
    let with_hash =
        |request: &Value| json!({"id": request["id"], "request_hash": request["request_hash"]});
    let session = uuid::Uuid::now_v7().to_string();
    let allowing = async || {
        second.allow(&agent.ask_in(&session, "single").await, json!({"minutes": 5})).await.ok();
        json!({"session": session, "agent_id": agent.id})
    };
    let held_batch = async || {
        agent.escalate(&session).await;
        agent.batch(&session, &["free"]).await
    };
    let invitation = || json!({"username": uuid::Uuid::now_v7(), "roles": ["auditor"]});
    let link =
        async || json!({"token": token_in(&app.admin.ok("users/invite", invitation()).await)});
    let new_template = || json!({"template": {"name": uuid::Uuid::now_v7()}});
    let device = async || app.anonymous.ok("devices/start", json!({"name": "laptop"})).await;
    let forged = json!({"state": "made up", "credential": {}});
    let new_group = || json!({"name": format!("g{}", uuid::Uuid::now_v7().simple())});
    let group =
        async || json!({"group_id": app.admin.ok("groups/create", new_group()).await["id"]});
    // It hears of nothing that happens here, and its test message goes to this very server.
    let new_channel = || json!({"name": uuid::Uuid::now_v7(), "topics": ["needs_approval"], "route": {"environments": ["production"]}, "destination": {"webhook": {"url": format!("{}/healthz", agent.origin)}}});
    let channel =
        async || json!({"channel_id": app.admin.ok("channels/create", new_channel()).await["id"]});
    match path.trim_start_matches("/api/v1/").trim_start_matches("/api/") {
        "console/agent"
        | "console/interruptions"
        | "console/tools"
        | "tools/list"
        | "agents/get"
        | "grants/list"
        | "keys/list"
        | "agents/versions"
        | "remembered/list"
        | "credentials/issue"
        | "credentials/list"
        | "credentials/revoke_all" => {
            json!({"agent_id": agent.id})
        }
        "requests/erase" => json!({"id": agent.ask("free").await["id"], "reason": "test"}),
        "requests/erase_secret" => {
            agent.ask_with("free", json!({"summary": session})).await;
            json!({"secret": session, "reason": "test"})
        }
        "requests/reveal" => {
            let call = json!({"tool": "single", "arguments": {"password": "Hunter2hunter2"}, "environment": "test"});
            json!({"id": agent.ok("requests/create", json!({"call": call})).await["id"]})
        }
        "proposals/get" | "proposals/cancel" => json!({"id": proposal().await["id"]}),
        "proposals/vote" => {
            let made = proposal().await;
            json!({"id": made["id"], "proposal_hash": made["proposal_hash"], "decision": "approve"})
        }
        "policy/what_if" => json!({"rule": new_rule()}),
        "console/card" | "console/precedents" | "requests/replay" | "requests/receipt"
        | "requests/get" | "requests/wait" | "requests/cancel" => {
            json!({"id": agent.ask("free").await["id"]})
        }
        "console/queue" => json!({"view": "all", "limit": 10, "shown": []}),
        "console/setup" => json!({"token": "guess", "username": "intruder", "password": PASSWORD}),
        "agents/create" => definition(json!({})),
        "agents/transition" => {
            json!({"agent_id": app.draft(json!({})).await.id, "expected_version": 1, "action": "retire", "reason": "test"})
        }
        "auth/login" => json!({"username": "second", "password": PASSWORD}),
        "grants/create" => agent.grant_body(json!({})),
        "grants/revoke" => json!({"grant_id": app.grant(agent, json!({})).await["id"]}),
        "keys/create" => json!({"agent_id": agent.id, "name": "key"}),
        "keys/revoke" => json!({"key_id": app.draft(json!({})).await.key["id"]}),
        "requests/claim" => {
            let request = agent.ask("manual").await;
            app.admin.approve(&request).await;
            with_hash(&second.approve(&request).await)
        }
        "requests/complete" => {
            json!({"id": agent.ask_with("free", json!({"consume": true})).await["id"], "status": "executed"})
        }
        "requests/consume" => {
            json!({"id": agent.ask("free").await["id"], "call": {"tool": "free", "arguments": {"cents": 100}, "environment": "test"}})
        }
        "requests/supply" => json!({"id": agent.ask("single").await["id"], "files": []}),
        "requests/create" => json!({"call": {"tool": "single", "environment": "test"}}),
        "requests/scan" => json!({"output": "text"}),
        "requests/extend" => json!({"id": agent.ask("single").await["id"], "seconds": 60}),
        "requests/vote" => {
            merged(with_hash(&agent.ask("single").await), json!({"decision": "approve"}))
        }
        "console/enlist" => definition(json!({"template": "ask-one", "tools": ["*"]})),
        "templates/save" => new_template(),
        "templates/delete" => {
            json!({"name": app.admin.ok("templates/save", new_template()).await["name"]})
        }
        "devices/start" => json!({"name": "laptop"}),
        "devices/poll" => json!({"device_code": device().await["device_code"]}),
        "devices/get" => json!({"user_code": device().await["user_code"]}),
        "devices/vote" => json!({"user_code": device().await["user_code"], "decision": "deny"}),
        "console/overview" => json!({"period": "day"}),
        "agents/revise" | "agents/preview_revision" => {
            json!({"agent_id": app.draft(json!({})).await.id, "expected_version": 1, "change_reason": "test"})
        }
        "agents/transfer" => {
            json!({"agent_id": app.draft(json!({})).await.id, "expected_version": 1, "owner": "second", "reason": "test"})
        }
        "auth/change_password" => json!({"current_password": PASSWORD, "new_password": PASSWORD}),
        "credentials/revoke" => {
            json!({"credential_id": agent.ok("credentials/issue", json!({})).await["id"]})
        }
        "policy/apply" => json!({"manifest": {"agents": [definition(json!({}))]}}),
        "policy/try" => {
            json!({"agent_id": agent.id, "call": {"tool": "free", "arguments": {"command": "ls"}, "environment": "test"}})
        }
        "prohibitions/create" => new_prohibition(),
        "prohibitions/revoke" => {
            let narrow = app.admin.ok("prohibitions/create", new_prohibition()).await;
            let wider = format!("{}*", text(&narrow["tool"]));
            app.admin.ok("prohibitions/create", json!({"tool": wider})).await;
            json!({"prohibition_id": narrow["id"]})
        }
        "rules/create" => new_rule(),
        "rules/revoke" => json!({"rule_id": app.admin.ok("rules/create", new_rule()).await["id"]}),
        "tokens/create" => json!({"name": "script"}),
        "tokens/revoke" => {
            json!({"token_id": second.ok("tokens/create", json!({"name": "script"})).await["id"]})
        }
        "users/enable" => app
            .admin
            .ok("users/disable", someone().await)
            .await
            .get("id")
            .map(|id| json!({"user_id": id}))
            .unwrap(),
        "users/reset_password" => merged(someone().await, json!({"password": PASSWORD})),
        "users/set_roles" => merged(someone().await, json!({"roles": ["operator"]})),
        "console/session" | "sessions/get" | "sessions/end" | "allowances/revoke_all" => {
            allowing().await
        }
        "sessions/reset" => merged(allowing().await, json!({"reason": "test"})),
        "sessions/message" => json!({"session": session, "text": "Hello"}),
        "sessions/signal" => {
            json!({"session": session, "kind": "confidence_drop", "severity": "low"})
        }
        "remembered/revoke" => {
            let request =
                crate::remembered::ask(agent, &session, &[("run_project_code", Some(&session))])
                    .await;
            crate::remembered::remember(second, &request).await.ok();
            json!({"id": second.ok("remembered/list", json!({"agent_id": agent.id})).await["items"][0]["id"]})
        }
        "allowances/revoke" => {
            json!({"allowance_id": second.ok("sessions/get", allowing().await).await["allowances"][0]["id"]})
        }
        "requests/batch" => {
            json!({"session": session, "requests": [{"call": {"tool": "free", "environment": "test"}}]})
        }
        "batches/get" => json!({"id": held_batch().await["id"]}),
        "batches/vote" => {
            let batch = held_batch().await;
            json!({"id": batch["id"], "batch_hash": batch["batch_hash"], "decision": "approve"})
        }
        "users/create" => new_user(),
        "users/confirm" | "users/disable" | "users/recover" => someone().await,
        "users/invite" => invitation(),
        "console/welcome" | "console/join_challenge" => link().await,
        "console/join" => merged(link().await, json!({"password": PASSWORD})),
        "console/login" => forged,
        "console/touch_challenge" => json!({"change_passkeys": {}}),
        "console/add_passkey" => json!({"name": "key", "passkey": forged}),
        "console/remove_passkey" => json!({"passkey_id": session}),
        "sign_ins/end" => {
            let other = app.anonymous.sign_in("only-operator").await;
            json!({"sign_in_id": other.ok("sign_ins/list", json!({})).await["items"].as_array().unwrap().iter().find(|item| item["current"] == true).unwrap()["id"]})
        }
        "console/add_push_device" | "console/keep_push_device" => {
            crate::push::subscription(&format!("{}/healthz", agent.origin))
        }
        "console/remove_push_device" => json!({"id": uuid::Uuid::now_v7()}),
        "tools/report" => {
            json!({"tools": [crate::tools::reported(&uuid::Uuid::now_v7().to_string(), "Reads")]})
        }
        "tools/accept" | "tools/forget" | "tools/grant" => {
            crate::tools::body_for(path, app, agent).await
        }
        "groups/create" => new_group(),
        "groups/change_members" => merged(group().await, json!({"add": ["second"]})),
        "groups/delete" => group().await,
        "channels/create" => new_channel(),
        "channels/update" | "channels/delete" | "channels/test" | "deliveries/list" => {
            channel().await
        }
        _ => json!({}),
    }
}

/// Tries the whole matrix, and returns each exchange as `[path, body, status, answer]`.
pub async fn exchanges(app: &App) -> Vec<Value> {
    let agent = app.agent_with(json!({"environments": ["development", "test"]})).await;
    let second = app.operator("second").await;
    let agent = Agent { environment: Some("test"), ..agent };
    let narrowed = async || agent.credential(json!({"environments": ["development"]})).await.client;
    let mut callers = vec![app.anonymous.clone(), agent.client.clone(), narrowed().await];
    for role in &CALLERS[3..] {
        callers.push(app.person(&format!("only-{role}"), &[role]).await);
    }
    let mut exchanges = Vec::new();
    for (path, statuses, effect) in MATRIX {
        for ((caller, name), expected) in callers.iter_mut().zip(CALLERS).zip(statuses) {
            if name == "narrowed" && caller.post("agents/get", json!({})).await.status == 401 {
                *caller = narrowed().await;
            }
            let body = body_for(path, app, &agent, &second).await;
            let logged_before = app.database.event_count().await;

            let state_before =
                (*effect == Reads && name == "admin").then(|| app.database.dump(&BOOKKEEPING));
            let state_before = OptionFuture::from(state_before).await;
            let answer = caller.post(path, body.clone()).await;

            assert_eq!(answer.status, *expected, "{name} at {path}: {}", answer.text);
            let logged = app.database.event_count().await > logged_before;
            assert_eq!(
                logged,
                (*effect == Logs || (*effect == LogsPeople && CALLERS[3..].contains(&name)))
                    && answer.status == 200
                    && !(name == "narrowed" && IDLE_WHEN_NARROWED.contains(path)),
                "{name} at {path}: was an event written?"
            );
            if name == "narrowed" {
                let has_leaked = ["\"cents\"", "\"reach\"", "\"allowed_by\":\""]
                    .iter()
                    .any(|sign| answer.text.contains(sign));
                assert!(!has_leaked, "{path} shows a call or an allowance: {}", answer.text);
            }
            if let Some(before) = state_before.filter(|_| answer.status == 200) {
                assert!(
                    app.database.dump(&BOOKKEEPING).await == before,
                    "{name} at {path}: a change without an event"
                );
            }
            if answer.headers.contains_key("set-cookie") && CALLERS[3..].contains(&name) {
                *caller = app.anonymous.sign_in(&format!("only-{name}")).await;
            }
            exchanges.push(json!([path, body, answer.status, answer.json()]));
        }
    }
    exchanges
}

#[tokio::test]
async fn every_server_function_answers_each_caller_as_the_matrix_says() {
    let mut served: Vec<_> = twokey_api::routes().map(|route| route.path).collect();
    served.sort();
    assert_eq!(
        served,
        MATRIX.iter().map(|(path, ..)| *path).collect::<Vec<_>>(),
        "the matrix must have a row for each"
    );

    assert_eq!(exchanges(&App::start().await).await.len(), served.len() * CALLERS.len());
}
