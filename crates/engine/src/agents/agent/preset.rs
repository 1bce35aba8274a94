//! A new agent's first grants.

use twokey_core::{Action, Interface, Preset, Risk, ToolPattern};

/// A grant without its agent, domain and environment.
pub struct GrantTemplate {
    pub tool: String,
    pub interface: Interface,
    pub action: Action,
    pub risk: Risk,
    pub requires_approval: bool,
    pub when: Option<String>,
}

pub fn templates(preset: Preset, tools: &[ToolPattern]) -> Vec<GrantTemplate> {
    let (action, risk) = match preset {
        Preset::AskOne => (Action::Execute, Risk::Medium),
        Preset::AskTwo => (Action::Execute, Risk::High),
        Preset::ReadFreely => (Action::Read, Risk::Low),
        Preset::CodingAgent => return for_coding(),
    };
    let template = |tool: &ToolPattern| GrantTemplate {
        tool: tool.to_string(),
        interface: Interface::Api,
        action,
        risk,
        requires_approval: preset != Preset::ReadFreely,
        when: None,
    };
    tools.iter().map(template).collect()
}

fn for_coding() -> Vec<GrantTemplate> {
    let ask = |interface| GrantTemplate {
        tool: "*".into(),
        interface,
        action: Action::Execute,
        risk: Risk::Medium,
        requires_approval: true,
        when: None,
    };
    let free = |action, when: &str| GrantTemplate {
        action,
        risk: Risk::Low,
        requires_approval: false,
        when: Some(when.into()),
        ..ask(Interface::Api)
    };
    vec![
        ask(Interface::Api),
        ask(Interface::Mcp),
        free(Action::Read, "effects.all(e, e in ['housekeeping', 'read'])"),
        free(
            Action::Execute,
            "effects.all(e, e in ['housekeeping', 'read', 'edit']) && 'edit' in effects",
        ),
    ]
}
