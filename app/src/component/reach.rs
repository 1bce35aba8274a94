//! An allowance's reach, in words.

use leptos::prelude::*;
use twokey_core::{
    Allowance, AllowanceScope, Environment, Reach, Source, ToolName, Version, shorten,
};

use super::{Reading, Visible};

pub struct ReachDescription<'a> {
    pub scope: AllowanceScope,
    pub tool: &'a ToolName,
    pub environment: Option<Environment>,
    pub command_prefix: Option<String>,
    pub folder: Option<String>,
}

impl<'a> From<&'a Allowance> for ReachDescription<'a> {
    fn from(allowance: &'a Allowance) -> Self {
        let plain = Self {
            scope: allowance.reach.scope(),
            tool: &allowance.tool,
            environment: None,
            command_prefix: None,
            folder: None,
        };
        match &allowance.reach {
            Reach::Tool { environment, command_prefix, folder, .. } => Self {
                environment: Some(*environment),
                command_prefix: (!command_prefix.is_empty()).then(|| command_prefix.join(" ")),
                folder: folder.clone(),
                ..plain
            },
            Reach::Call { .. } | Reach::Source {} => plain,
        }
    }
}

impl ReachDescription<'_> {
    pub fn words(self) -> AnyView {
        let code = |text: String| view! { <code><Visible text reading=Reading::Code /></code> };
        let tool = view! { <b>{self.tool.to_string()}</b> };
        let place = self.environment.map(|environment| format!(" in {environment}"));
        match (self.scope, self.command_prefix, self.folder) {
            (AllowanceScope::Call, ..) => {
                view! { "The same call of " {tool} " with the same arguments" }.into_any()
            }
            (AllowanceScope::Source, ..) => {
                view! { "Any call of " <b>"any granted tool"</b> " with any arguments" }.into_any()
            }
            (_, Some(prefix), _) => {
                view! { "Any one " {tool} " command" {place} " that starts with " {code(prefix)} " (other arguments as approved)" }
                    .into_any()
            }
            (_, _, Some(folder)) => {
                view! { "Any call of " {tool} {place} " on paths under " {code(folder)} " (other options as approved)" }.into_any()
            }
            _ => view! { "Any call of " {tool} {place} " with " <b>"any arguments"</b> }.into_any(),
        }
    }
}

pub fn source_names(sources: &[Source]) -> String {
    let name = |source: &Source| {
        let generation = match &source.generation {
            Version::Number(number) => number.to_string(),
            Version::Name(name) => shorten(name, 12),
        };
        format!("{} (generation {generation})", source.id)
    };
    sources.iter().map(name).collect::<Vec<_>>().join(", ")
}
