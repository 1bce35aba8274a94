//! A bound on the work of checking a value against a schema. The validator has none, and a few
//! references that each lead to two more would keep it busy for ever.

use percent_encoding::percent_decode_str;
use serde_json::{Map, Value};

const MOST_STEPS: usize = 1_000_000;
const DEEPEST: usize = 500;

/// Whether the check is sure to end soon.
pub fn is_affordable(schema: &Value, value: &Value) -> bool {
    Walk { root: schema, steps: 0 }.apply(schema, value, 0).is_some()
}

/// Takes every branch that the validator could take. Its methods return `None` to give up.
struct Walk<'a> {
    root: &'a Value,
    steps: usize,
}

impl<'a> Walk<'a> {
    fn step(&mut self) -> Option<()> {
        self.steps += 1;
        (self.steps <= MOST_STEPS).then_some(())
    }

    fn apply(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<()> {
        self.step()?;
        if depth > DEEPEST {
            return None;
        }
        match schema {
            Value::Array(all) => all.iter().try_for_each(|one| self.apply(one, value, depth + 1)),
            _ if self.is_another_document(schema) => None,
            Value::Object(keywords) => self.apply_keywords(keywords, value, depth + 1),
            _ => Some(()),
        }
    }

    fn apply_keywords(
        &mut self,
        keywords: &Map<String, Value>,
        value: &Value,
        depth: usize,
    ) -> Option<()> {
        for (keyword, inner) in keywords {
            self.step()?;
            match keyword.as_str() {
                "$ref" => {
                    let reference = inner.as_str()?;
                    self.steps += reference.len() / 16;
                    self.apply(self.target_of(reference)?, value, depth)?;
                }
                "pattern" => self.steps += value.as_str().map_or(0, str::len) / 2,
                "$dynamicRef" | "$recursiveRef" => return None,
                "allOf" | "anyOf" | "oneOf" | "not" | "if" | "then" | "else" => {
                    self.apply(inner, value, depth)?;
                }
                "dependencies" | "dependentSchemas" => {
                    for schema in members(inner) {
                        self.apply(schema, value, depth)?;
                    }
                }
                "properties" => {
                    for (name, member) in value.as_object().into_iter().flatten() {
                        self.apply(inner.get(name).unwrap_or(&Value::Null), member, depth)?;
                    }
                }
                "patternProperties" => {
                    for schema in members(inner) {
                        self.apply_to_members(schema, value, depth)?;
                    }
                }
                "propertyNames" => {
                    for _ in members(value) {
                        self.apply(inner, &Value::Null, depth)?;
                    }
                }
                "additionalProperties"
                | "unevaluatedProperties"
                | "items"
                | "prefixItems"
                | "additionalItems"
                | "unevaluatedItems"
                | "contains" => {
                    self.apply_to_members(inner, value, depth)?;
                }
                _ => {}
            }
        }
        Some(())
    }

    fn apply_to_members(&mut self, schema: &Value, value: &Value, depth: usize) -> Option<()> {
        self.step()?;
        members(value).try_for_each(|member| self.apply(schema, member, depth))
    }

    /// Only a path from the top of the schema can be followed.
    fn target_of(&self, reference: &str) -> Option<&'a Value> {
        let path = percent_decode_str(reference.strip_prefix('#')?).decode_utf8().ok()?;
        let mut steps = path.split('/');
        if steps.next() != Some("") {
            return None;
        }
        steps.try_fold(self.root, |schema, step| {
            schema.pointer(&format!("/{step}")).filter(|inner| !self.is_another_document(inner))
        })
    }

    /// References within such a part of a schema start from that part.
    fn is_another_document(&self, schema: &Value) -> bool {
        let has_id = ["$id", "id"].iter().any(|id| schema.get(id).is_some_and(Value::is_string));
        has_id && !std::ptr::eq(schema, self.root)
    }
}

fn members(value: &Value) -> impl Iterator<Item = &Value> {
    let of_object = value.as_object().into_iter().flat_map(Map::values);
    of_object.chain(value.as_array().into_iter().flatten())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::requests::schema::check_arguments;

    /// Each definition leads to the next one twice.
    fn doubling(levels: usize) -> Value {
        let mut definitions = Map::new();
        for level in 0..levels {
            let next = json!({"$ref": format!("#/$defs/{}", level + 1)});
            definitions.insert(level.to_string(), json!({"allOf": [next, next]}));
        }
        definitions.insert(levels.to_string(), json!({"required": ["region"]}));
        json!({"$defs": definitions, "$ref": "#/$defs/0"})
    }

    #[test]
    fn a_schema_whose_check_would_not_end_refuses_nothing() {
        assert!(check_arguments(doubling(3), &json!({})).is_err());
        assert!(check_arguments(doubling(60), &json!({})).is_ok());

        let again = json!({"properties": {"next": {"$ref": "#"}}, "required": ["never"]});
        let nested = (0..60).fold(json!({}), |inner, _| json!({"next": inner}));
        assert!(check_arguments(json!({"anyOf": [again, again]}), &nested).is_ok());
    }

    #[test]
    fn each_search_of_a_long_text_counts() {
        let pattern = json!({"pattern": "^b"});
        let text = json!("a".repeat(100_000));
        assert!(is_affordable(&pattern, &text));
        assert!(!is_affordable(&json!({"allOf": vec![pattern; 40]}), &text));
    }

    #[test]
    fn an_inner_id_cannot_lead_the_count_astray() {
        let mut inner = doubling(60);
        inner["$id"] = "https://schema.invalid/inner".into();
        for reference in ["#/$defs/inner", "#/$defs/inner/$defs/0"] {
            let harmless = json!({"inner": inner, "0": true, "1": true});
            assert!(!is_affordable(&json!({"$defs": harmless, "$ref": reference}), &json!({})));
        }
    }

    #[test]
    fn a_large_value_of_a_recursive_schema_is_still_checked() {
        let children = json!({"type": "array", "items": {"$ref": "#/$defs/a%20node"}});
        let properties = json!({"id": {"type": "string"}, "children": children});
        let node = json!({"properties": properties, "examples": [{"id": "a"}]});
        let schema = json!({"$id": "https://a.example/tree", "$defs": {"a node": node}, "$ref": "#/$defs/a%20node"});
        let wide = json!({"children": vec![json!({"id": "a"}); 10_000], "id": 1});
        let tree = (0..30).fold(wide, |inner, _| json!({"children": [inner]}));

        assert!(check_arguments(schema, &tree).is_err());
    }
}
