//! Whether an edited call fits its tool's schema.

use boon::{Compiler, ErrorKind, SchemaIndex, Schemas, SchemeUrlLoader, ValidationError};
use serde_json::{Value, json};
use twokey_core::{Problem, shorten};

use super::cost::is_affordable;

const SCHEMA_ADDRESS: &str = "https://schema.invalid/input";

/// A schema that cannot be applied refuses nothing: its server has the last word either way.
pub fn check_arguments(mut schema: Value, arguments: &Value) -> Result<(), Problem> {
    if !is_affordable(&schema, arguments) {
        return Ok(());
    }
    drop_unsupported_patterns(&mut schema);
    let Some((schemas, index)) = compile(schema) else { return Ok(()) };
    schemas.validate(arguments, index).map_err(|failure| {
        Problem::invalid(
            "arguments",
            format!("must fit the tool's schema: {}", shorten(&first_cause(&failure), 300)),
        )
    })
}

fn compile(schema: Value) -> Option<(Schemas, SchemaIndex)> {
    let mut compiler = Compiler::new();
    // By default it would follow a reference to a file.
    compiler.use_loader(Box::new(SchemeUrlLoader::new()));
    compiler.add_resource(SCHEMA_ADDRESS, schema).ok()?;
    let mut schemas = Schemas::new();
    let index = compiler.compile(SCHEMA_ADDRESS, &mut schemas).ok()?;
    Some((schemas, index))
}

/// Pydantic's decimals and Zod's mail addresses look ahead, which would make the whole schema invalid here.
fn drop_unsupported_patterns(schema: &mut Value) {
    match schema {
        Value::Array(all) => all.iter_mut().for_each(drop_unsupported_patterns),
        Value::Object(keywords) => {
            if let Some(Value::String(pattern)) = keywords.get("pattern")
                && compile(json!({"pattern": pattern})).is_none()
            {
                keywords.remove("pattern");
            }
            keywords.values_mut().for_each(drop_unsupported_patterns);
        }
        _ => {}
    }
}

/// The cause to explain. Of several alternatives, that is the only one of the value's own type.
fn inner_cause<'a, 's, 'v>(
    failure: &'a ValidationError<'s, 'v>,
) -> Option<&'a ValidationError<'s, 'v>> {
    if !matches!(failure.kind, ErrorKind::AnyOf | ErrorKind::OneOf(_)) {
        return failure.causes.first();
    }
    let depth = failure.instance_location.tokens.len();
    let mut likely = failure.causes.iter().filter(|cause| !wants_another_type(cause, depth));
    let first = likely.next();
    if likely.next().is_some() { None } else { first }
}

fn wants_another_type(failure: &ValidationError<'_, '_>, depth: usize) -> bool {
    match failure.kind {
        ErrorKind::Type { .. } => failure.instance_location.tokens.len() == depth,
        ErrorKind::Group | ErrorKind::Reference { .. } => {
            failure.causes.iter().any(|cause| wants_another_type(cause, depth))
        }
        _ => false,
    }
}

/// It never quotes a text, which could be a secret that the editor has only seen masked.
fn first_cause(failure: &ValidationError<'_, '_>) -> String {
    if let Some(cause) = inner_cause(failure) {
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

#[cfg(test)]
mod tests {
    use super::*;

    fn refusal(schema: &Value, arguments: &Value) -> String {
        check_arguments(schema.clone(), arguments).unwrap_err().message
    }

    #[test]
    fn a_pattern_that_looks_ahead_leaves_the_other_rules_in_force() {
        let amount = json!({"type": "string", "pattern": r"^(?!^[-+.]*$)\d*\.?\d*$"});
        let order = json!({"type": "string", "pattern": r"^\d+$"});
        let schema = json!({"properties": {"amount": amount, "order": order}});

        assert!(check_arguments(schema.clone(), &json!({"amount": "1.5", "order": "7"})).is_ok());
        assert!(refusal(&schema, &json!({"amount": true})).contains("at amount, want string"));
        assert!(refusal(&schema, &json!({"order": "x"})).contains("at order, it must match"));
    }

    #[test]
    fn an_optional_field_is_refused_with_its_own_rule() {
        let optional = |schema: Value| json!({"anyOf": [schema, {"type": "null"}]});
        let note = optional(json!({"type": "string", "maxLength": 5}));
        let item = json!({"type": "object", "properties": {"note": note}});
        let schema = json!({
            "$defs": {"item": item},
            "properties": {"item": optional(json!({"$ref": "#/$defs/item"}))},
        });

        let too_long = refusal(&schema, &json!({"item": {"note": "too long"}}));
        assert!(
            too_long.ends_with("at item/note, it must have at most 5 characters"),
            "{too_long}"
        );
        let number = refusal(&schema, &json!({"item": 1}));
        assert!(number.ends_with("at item, it has none of the forms that are allowed"), "{number}");
    }
}
