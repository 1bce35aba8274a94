//! Plain facts for tests and benchmarks to vary.

use serde_json::{Value, json};
use twokey_core::{AgentStatus, Autonomy, Call, Environment, Grant, Interface, Rule};

use super::{Policy, Scope};

fn built<T: serde::de::DeserializeOwned>(number: u128, mut usual: Value, changes: Value) -> T {
    usual["id"] = json!(uuid::Uuid::from_u128(number));
    usual["created_at"] = json!("2030-01-01T00:00:00Z");
    usual.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    serde_json::from_value(usual).unwrap()
}

pub fn grant(number: u128, changes: Value) -> Grant {
    let usual = json!({
        "agent_id": uuid::Uuid::nil(), "interface": "api", "tool": "pay", "action": "execute",
        "domain": "shop", "environment": "test", "risk": "low", "requires_approval": false,
        "requires_on_behalf_of": false, "after_dual_control": "manual", "review": "off", "ttl_seconds": 300,
        "max_ttl_seconds": 300, "consume_window_seconds": 600, "claim_window_seconds": 600,
    });
    built(number, usual, changes)
}

pub fn rule(number: u128, changes: Value) -> Rule {
    let usual = json!({"name": "rule", "when": "true", "effect": "deny", "after_dual_control": "manual", "tools": []});
    built(number, usual, changes)
}

pub fn call(arguments: Value) -> Call {
    serde_json::from_value(json!({"tool": "pay", "arguments": arguments})).unwrap()
}

pub fn policy<'a>(grants: &'a [Grant], rules: &'a [Rule]) -> Policy<&'a Grant, &'a Rule> {
    Policy {
        agent: "BOT".parse().unwrap(),
        agent_version: 1,
        owner: "owner".parse().unwrap(),
        personal: false,
        status: AgentStatus::Active,
        autonomy: Autonomy::LowRiskAutomatic,
        citation_required: false,
        asks_if_untrusted: true,
        is_prohibited: false,
        has_tool_changed: false,
        near_misses: Vec::new(),
        grants: grants.iter().collect(),
        rules: rules.iter().collect(),
    }
}

pub fn scope() -> Scope {
    Scope {
        tool: "pay".parse().unwrap(),
        interface: Interface::Api,
        action: None,
        domain: "shop".parse().unwrap(),
        environment: Environment::Test,
        declared_risk: None,
        unattended: false,
        within_credential: true,
        names_a_person: false,
        cites_evidence: false,
        prompt_signals: Vec::new(),
        over_budget: false,
    }
}
