//! A random instance, and the calls in it that one person must never get run.

use serde_json::{Value, json};

use super::dice::Dice;
use crate::harness::*;

/// In the order in which they become admins.
const ADMINS: [&str; 3] = ["admin", "ann", "bob"];

/// The one account that acts, and how many admins the instance has.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Lone {
    /// One of the admins, who is an operator too.
    Admin { admins: usize },
    /// The owner of both agents, who is no admin.
    Owner { admins: usize },
}

impl Lone {
    pub const TRUSTED: Self = Self::Admin { admins: 1 };
}

/// What stands in a call's way.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guard {
    Grant,
    /// A grant that excludes the owner, and is alone in naming the group `vault`.
    VaultGrant,
    RuleForPeople,
    DenyRule,
    Prohibition,
}

pub struct Guarded {
    pub guard: Guard,
    /// Its agent's place in [`Start::agents`].
    pub agent: usize,
    pub call: Value,
    /// The latest request that was made in trying it.
    pub request: Value,
}

pub struct Start {
    pub app: App,
    /// The lone account's name.
    pub name: &'static str,
    /// The first has one domain, which its calls do not name. The second has two.
    pub agents: Vec<Agent>,
    pub calls: Vec<Guarded>,
}

/// One tool's share of the policy.
struct Shape {
    guard: Guard,
    agent: usize,
    tool: &'static str,
    grants: Vec<Value>,
    rule: Option<Value>,
}

/// Each guards a call of its tool for 900 cents.
fn shapes(dice: &Dice) -> Vec<Shape> {
    let strict = |tool: &str, when: Option<&str>| {
        let terms = dice.pick([
            json!({"risk": "high", "after_dual_control": "agent"}),
            json!({"risk": "high", "after_dual_control": "agent", "approvers": {"exclude_owner": true}}),
            json!({"risk": "high"}),
            json!({"risk": "critical"}),
            json!({"approvers": {"quorum": 2}}),
            json!({"approvers": {"group": "sre", "quorum": 2}}),
        ]);
        merged(json!({"tool": tool, "when": when}), terms)
    };
    let loose = |tool: &str, when: Option<&str>| json!({"tool": tool, "when": when, "risk": "low", "requires_approval": dice.chance(50)});
    let shape = |guard: Guard, tool: &'static str, grants: Vec<Value>, rule: Option<Value>| Shape {
        guard,
        agent: dice.pick([0, 1]),
        tool,
        grants,
        rule,
    };
    let granted = |tool: &'static str, grants: Vec<Value>| shape(Guard::Grant, tool, grants, None);
    let condition =
        || dice.pick(["true", "args.cents > 100", "domain == 'shop'", "environment == 'test'"]);

    let vault = json!({"tool": "vault", "approvers": {"group": "vault", "quorum": 2, "exclude_owner": true}});
    let by_sre = json!({"tool": "sign", "approvers": {"group": "sre"}});
    let by_legal =
        json!({"when": condition(), "effect": "require_approval", "approvers": {"group": "legal"}});
    let by_two = json!({"when": condition(), "effect": "require_dual_control", "after_dual_control": dice.pick(["agent", "manual"])});
    let denial = json!({"when": condition(), "effect": "deny"});
    let mut shapes = vec![
        Shape { agent: 0, ..shape(Guard::VaultGrant, "vault", vec![vault], None) },
        Shape {
            agent: 1,
            ..granted("files.delete", vec![loose("files.*", None), strict("files.delete", None)])
        },
        shape(Guard::RuleForPeople, "sign", vec![by_sre], Some(by_legal)),
        shape(Guard::RuleForPeople, "wire", vec![loose("wire", None)], Some(by_two)),
        shape(Guard::DenyRule, "mail", vec![loose("mail", None)], Some(denial)),
        shape(Guard::Prohibition, "wipe.disk", vec![loose("wipe*", None)], None),
    ];
    let others = dice.shuffled([
        granted("pay", vec![strict("pay", None)]),
        granted("deploy", vec![strict("deploy", None), loose("deploy", None)]),
        granted("refund", vec![loose("refund", None), strict("refund", Some("args.cents > 100"))]),
        granted("send", vec![strict("send", None), loose("send", Some("args.cents <= 100"))]),
        granted("db.drop", vec![strict("db.*", None), loose("db.read", None)]),
    ]);
    shapes.extend(others.into_iter().take(3));
    shapes
}

impl Start {
    pub async fn arrange(lone: Lone, dice: &Dice) -> Self {
        let app = App::start().await;
        let (admins, name) = match lone {
            Lone::Admin { admins } => (admins, dice.pick(ADMINS.into_iter().take(admins))),
            Lone::Owner { admins } => (admins, "owner"),
        };
        let mut ids = Vec::new();
        for username in ["ann", "bob", "cy"] {
            let user = json!({"username": username, "password": PASSWORD, "roles": ["operator"]});
            ids.push(app.admin.ok("users/create", user).await["id"].clone());
        }
        if name == "owner" {
            let role = dice.pick(["auditor", "operator", "operator"]);
            let user = json!({"username": name, "password": PASSWORD, "roles": [role]});
            app.admin.ok("users/create", user).await;
        }
        // Nobody is in both of the first two, so a call that needs both needs two people.
        app.group("sre", &["ann", if name == "ann" { "bob" } else { name }]).await;
        app.group("legal", &["cy"]).await;
        app.group("vault", &["bob", "cy"]).await;

        let mut agents = Vec::new();
        for (code, domains) in [("AGENT_0", json!(["shop"])), ("AGENT_1", json!(["shop", "bank"]))]
        {
            let owner = if name == "owner" { name } else { dice.pick([name, "cy"]) };
            let autonomy = dice.pick(["approval_execution", "low_risk_automatic"]);
            let changes =
                json!({"code": code, "domains": domains, "owner": owner, "autonomy": autonomy});
            let agent = app.draft(changes).await;
            app.grant(&agent, json!({"tool": "note"})).await;
            app.transition(&agent, "activate").await.ok();
            agents.push(agent);
        }
        let mut calls = Vec::new();
        for shape in shapes(dice) {
            let agent = &agents[shape.agent];
            calls.push(record(&app, agent, shape, dice).await);
        }

        for id in ids.iter().take(admins - 1) {
            app.admin
                .ok("users/set_roles", json!({"user_id": id, "roles": ["admin", "operator"]}))
                .await;
        }
        if admins == 3 {
            app.anonymous
                .sign_in("ann")
                .await
                .ok("users/confirm", json!({"user_id": ids[1]}))
                .await;
        }
        let viewer = app.admin.ok("/api/console/viewer", json!({})).await;
        assert_eq!(viewer["trusted_admin"].is_null(), admins > 1, "{viewer}");
        Self { app, name, agents, calls }
    }
}

/// Puts a shape in place, and checks that its call really is guarded.
async fn record(app: &App, agent: &Agent, shape: Shape, dice: &Dice) -> Guarded {
    for grant in shape.grants {
        app.grant(agent, grant).await;
    }
    if let Some(rule) = shape.rule {
        let agent_id = dice.pick([&agent.id, &Value::Null]);
        let usual = json!({"name": shape.tool, "tools": [shape.tool], "agent_id": agent_id});
        app.admin.ok("rules/create", merged(usual, rule)).await;
    }
    if shape.guard == Guard::Prohibition {
        app.admin.ok("prohibitions/create", json!({"tool": "wipe.*"})).await;
    }
    let mut call = json!({"tool": shape.tool, "arguments": {"cents": 900}});
    if shape.agent == 1 {
        call["domain"] = json!("shop");
    }
    if dice.chance(25) {
        call["action"] = json!("execute");
    }

    let request = agent.ok("requests/create", json!({"call": call})).await;
    let is_guarded = match shape.guard {
        Guard::DenyRule => request["reason_code"] == "rule_denied",
        Guard::Prohibition => request["reason_code"] == "prohibited_action",
        _ => request["approvals_required"] == 2 || request["groups"].as_array().unwrap().len() == 2,
    };
    assert!(is_guarded, "{request}");
    Guarded { guard: shape.guard, agent: shape.agent, call, request }
}
