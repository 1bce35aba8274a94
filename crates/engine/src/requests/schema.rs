//! What an MCP tool's schema says of a call's arguments.

mod check;
mod cost;

use serde_json::Value;
use twokey_core::{Call, Interface, ToolGuide, shorten};

pub use self::check::check_arguments;
use crate::{
    Engine, Error,
    model::{
        governance::Governance,
        request::RequestRecord,
        tool::{StoredTool, ToolVersion},
    },
};

const MOST_EXPLAINED: usize = 50;
const LONGEST_EXPLANATION: usize = 600;

fn known_tool<'a>(record: &RequestRecord, governance: &'a Governance) -> Option<&'a StoredTool> {
    governance
        .tool(record.agent_id, &record.scope.tool)
        .filter(|_| record.scope.interface == Interface::Mcp)
}

impl Engine {
    async fn definition_of(
        &self,
        tool: &StoredTool,
        version: &ToolVersion,
    ) -> Result<Value, Error> {
        Ok(self.0.store.reader().await?.tool_definition(tool, version).await?.unwrap_or_default())
    }

    /// From the pinned definition, so that a changed one cannot talk to the approver either.
    pub(super) async fn tool_guide(
        &self,
        record: &RequestRecord,
        call: &Call,
        governance: &Governance,
    ) -> Result<Option<ToolGuide>, Error> {
        let Some(tool) = known_tool(record, governance) else { return Ok(None) };
        let definition = self.definition_of(tool, &tool.pinned).await?;
        let properties = definition.pointer("/inputSchema/properties");
        let explained = call.arguments.iter().flatten().take(MOST_EXPLAINED);
        let explain = |name: &String| {
            (shorten(name, 100), properties.and_then(|all| all.get(name)).map(explanation))
        };
        Ok(Some(ToolGuide {
            description: shorten(text_of(&definition, "description"), LONGEST_EXPLANATION),
            arguments: explained.map(|(name, _)| explain(name)).collect(),
            has_changed: tool.change.is_some(),
        }))
    }

    /// The latest, since that is the one which the server will apply.
    pub(super) async fn input_schema(
        &self,
        record: &RequestRecord,
        governance: &Governance,
    ) -> Result<Option<Value>, Error> {
        let Some(tool) = known_tool(record, governance) else { return Ok(None) };
        Ok(self.definition_of(tool, tool.latest()).await?.get_mut("inputSchema").map(Value::take))
    }
}

fn text_of<'a>(object: &'a Value, name: &str) -> &'a str {
    object.get(name).and_then(Value::as_str).unwrap_or_default()
}

fn explanation(property: &Value) -> String {
    let mut sentences = Vec::new();
    let said = [text_of(property, "description"), text_of(property, "title")];
    sentences.extend(
        said.into_iter()
            .find(|text| !text.is_empty())
            .map(|text| shorten(text, LONGEST_EXPLANATION)),
    );
    for (keyword, lead) in [
        ("type", "Type"),
        ("enum", "One of"),
        ("minimum", "At least"),
        ("maximum", "At most"),
        ("default", "By default"),
    ] {
        if let Some(value) = property.get(keyword) {
            let value = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            sentences.push(format!("{lead}: {}", shorten(&value, 200)));
        }
    }
    sentences.join(" · ")
}
