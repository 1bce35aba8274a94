//! What an MCP tool's schema says of a call's arguments.

mod cost;

use boon::{Compiler, ErrorKind, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::Value;
use twokey_core::{Call, Interface, Problem, ToolGuide, shorten};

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
const SCHEMA_ADDRESS: &str = "https://schema.invalid/input";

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

/// A schema that cannot be applied refuses nothing: its server has the last word either way.
pub fn check_arguments(schema: Value, arguments: &Value) -> Result<(), Problem> {
    if !cost::is_affordable(&schema, arguments) {
        return Ok(());
    }
    let mut compiler = Compiler::new();
    // By default it would follow a reference to a file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    let mut schemas = Schemas::new();
    if compiler.add_resource(SCHEMA_ADDRESS, schema).is_err() {
        return Ok(());
    }
    let Ok(index) = compiler.compile(SCHEMA_ADDRESS, &mut schemas) else { return Ok(()) };
    schemas.validate(arguments, index).map_err(|failure| {
        Problem::invalid(
            "arguments",
            format!("must fit the tool's schema: {}", shorten(&first_cause(&failure), 300)),
        )
    })
}

/// It never quotes a text, which could be a secret that the editor has only seen masked.
fn first_cause(failure: &ValidationError<'_, '_>) -> String {
    let has_alternatives = matches!(failure.kind, ErrorKind::AnyOf | ErrorKind::OneOf(_));
    if let Some(cause) = failure.causes.first().filter(|_| !has_alternatives) {
        return first_cause(cause);
    }
    let what = match &failure.kind {
        ErrorKind::Type { .. }
        | ErrorKind::Enum { .. }
        | ErrorKind::Const { .. }
        | ErrorKind::Required { .. }
        | ErrorKind::AdditionalProperties { .. }
        | ErrorKind::Minimum { .. }
        | ErrorKind::Maximum { .. }
        | ErrorKind::ExclusiveMinimum { .. }
        | ErrorKind::ExclusiveMaximum { .. }
        | ErrorKind::MinItems { .. }
        | ErrorKind::MaxItems { .. } => failure.kind.to_string(),
        ErrorKind::Pattern { want, .. } => format!("it must match {want}"),
        ErrorKind::MinLength { want, .. } => format!("it must have at least {want} characters"),
        ErrorKind::MaxLength { want, .. } => format!("it must have at most {want} characters"),
        _ => "it has none of the forms that are allowed".to_owned(),
    };
    match failure.instance_location.to_string().trim_start_matches('/') {
        "" => what,
        path => format!("at {path}, {what}"),
    }
}
