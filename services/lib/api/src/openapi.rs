//! The catalog as an OpenAPI document: each action is `POST /api/actions/{name}`.

use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

use crate::{Error, catalog};

pub fn document() -> Value {
    let settings =
        SchemaSettings::draft2020_12().with(|settings| settings.definitions_path = "/components/schemas".into());
    // A field with a default may be left out of a request, but is always in a reply.
    let (mut requests, mut replies) = (settings.clone().into_generator(), settings.for_serialize().into_generator());
    let content = |schema| json!({ "application/json": { "schema": schema } });
    let error = replies.subschema_for::<Error>();
    let mut paths = Map::new();
    for action in catalog::all() {
        let operation = json!({
            "operationId": action.name,
            "description": action.description(),
            "x-role": action.role,
            "x-gateway": action.gateway.map(|gateway| gateway.name()),
            "requestBody": { "required": true, "content": content((action.args)(&mut requests)) },
            "responses": {
                "200": { "description": "The action's result.", "content": content((action.output)(&mut replies)) },
                "default": { "description": "The action was not carried out.", "content": content(error.clone()) },
            },
        });
        paths.insert(format!("/api/actions/{}", action.name), json!({ "post": operation }));
    }
    let mut schemas = replies.take_definitions(true);
    schemas.extend(requests.take_definitions(true));
    schemas.sort_keys();
    json!({
        "openapi": "3.1.0",
        "info": { "title": "Architect", "version": env!("CARGO_PKG_VERSION") },
        "security": [{ "token": [] }],
        "paths": paths,
        "components": { "schemas": schemas, "securitySchemes": { "token": { "type": "http", "scheme": "bearer" } } },
    })
}
