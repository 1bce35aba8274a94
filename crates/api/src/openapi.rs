//! The OpenAPI document, made from the operations' own types.

use schemars::{JsonSchema, SchemaGenerator, generate::SchemaSettings};
use serde_json::{Map, Value, json};

use super::{ApiError, routes};

type SchemaOf = fn(&mut SchemaGenerator) -> schemars::Schema;

pub struct Document {
    schemas: SchemaGenerator,
    paths: Map<String, Value>,
}

impl Document {
    pub fn add<Input: JsonSchema, Output: JsonSchema>(&mut self, endpoint: &str, summary: &str) {
        self.add_path(
            endpoint,
            summary,
            SchemaGenerator::subschema_for::<Input>,
            SchemaGenerator::subschema_for::<Output>,
        );
    }

    #[inline(never)]
    fn add_path(&mut self, endpoint: &str, summary: &str, input: SchemaOf, output: SchemaOf) {
        let path = format!("/api/v1/{endpoint}");
        let security = if routes().any(|route| route.path == path && route.is_open) {
            json!([])
        } else {
            json!([{"bearer": []}, {"cookie": []}])
        };
        let operation = json!({
            "operationId": endpoint.replace('/', "_"),
            "tags": [endpoint.split('/').next()],
            "summary": summary.trim(),
            "security": security,
            "requestBody": {"required": true, "content": self.content(input)},
            "responses": {
                "200": {"description": "Done, or decided.", "content": self.content(output)},
                "default": {"description": "Refused.", "content": self.content(SchemaGenerator::subschema_for::<ApiError>)},
            },
        });
        self.paths.insert(path, json!({ "post": operation }));
    }

    fn content(&mut self, schema_of: SchemaOf) -> Value {
        json!({"application/json": {"schema": schema_of(&mut self.schemas)}})
    }
}

pub fn openapi(cookie_name: &str) -> Value {
    let settings = SchemaSettings::draft2020_12()
        .with(|settings| settings.definitions_path = "/components/schemas".into());
    let mut document = Document { schemas: settings.into_generator(), paths: Map::new() };
    super::describe_operations(&mut document);
    json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Twokey",
    "description": "Later releases may add operations, optional inputs, and fields and values in answers.",
            "version": env!("CARGO_PKG_VERSION"),
            "license": {"name": env!("CARGO_PKG_LICENSE"), "identifier": env!("CARGO_PKG_LICENSE")},
        },
        "paths": document.paths,
        "components": {
            "schemas": document.schemas.take_definitions(true),
            "securitySchemes": {
                "bearer": {"type": "http", "scheme": "bearer"},
                "cookie": {"type": "apiKey", "in": "cookie", "name": cookie_name},
            },
        },
    })
}
