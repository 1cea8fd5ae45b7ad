//! Makes params of whatever a sender posts.

use std::convert::Infallible;

use axum::body::Bytes;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_ENCODING, CONTENT_TYPE};
use http::request::Parts;
use serde_json::{Map, Value, json};

type Params = Map<String, Value>;

/// With whether they are all text, whatever they stand for. What is not an object or a form comes as `body`.
pub async fn params_of(head: &Parts, bytes: Bytes) -> Result<(Params, bool), String> {
    if bytes.is_empty() {
        return Ok((form_fields(head.uri.query().unwrap_or_default().as_bytes()), true));
    }
    let content_type = head.headers.get(CONTENT_TYPE).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let kind = content_type.split(';').next().unwrap_or_default().trim().to_lowercase();
    let as_body = |value: Value| Ok((Params::from_iter([("body".into(), value)]), false));
    if head.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return as_body(text_or_base64(&bytes));
    }
    // curl calls JSON a form unless it is told otherwise, and some senders call it text.
    match serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes)) {
        Ok(Value::Object(params)) => Ok((params, false)),
        Ok(other) if kind.ends_with("json") => as_body(other),
        Err(error) if kind.ends_with("/json") || kind.ends_with("+json") => {
            Err(format!("The body is not valid JSON: {error}."))
        }
        _ if kind == "application/x-www-form-urlencoded" => {
            let fields = form_fields(&bytes);
            // GitHub and Slack put JSON into a form's one field.
            let payload = fields
                .get("payload")
                .filter(|_| fields.len() == 1)
                .and_then(|text| serde_json::from_str(text.as_str()?).ok());
            Ok(payload.map_or((fields, true), |params| (params, false)))
        }
        _ if kind == "multipart/form-data" => {
            let fields = multipart_fields(content_type, bytes).await;
            fields
                .map(|fields| (fields, true))
                .map_err(|error| format!("The body is not a valid multipart form: {error}."))
        }
        _ => as_body(text_or_base64(&bytes)),
    }
}

fn text_or_base64(bytes: &[u8]) -> Value {
    str::from_utf8(bytes).map_or_else(|_| json!({ "base64": BASE64_STANDARD.encode(bytes) }), Value::from)
}

/// A name that comes several times gives a list.
fn add_field(fields: &mut Params, name: &str, value: Value) {
    match fields.get_mut(name) {
        None => drop(fields.insert(name.into(), value)),
        Some(Value::Array(values)) => values.push(value),
        Some(first) => *first = json!([first.take(), value]),
    }
}

pub fn form_fields(encoded: &[u8]) -> Params {
    let mut fields = Params::new();
    url::form_urlencoded::parse(encoded).for_each(|(name, value)| add_field(&mut fields, &name, value.into()));
    fields
}

async fn multipart_fields(content_type: &str, bytes: Bytes) -> multer::Result<Params> {
    let mut form = multer::Multipart::new(
        futures_util::stream::iter([Ok::<_, Infallible>(bytes)]),
        multer::parse_boundary(content_type)?,
    );
    let mut fields = Params::new();
    while let Some(field) = form.next_field().await? {
        let name = field.name().unwrap_or_default().to_owned();
        let file = field.file_name().map(|file| (file.to_owned(), field.content_type().map(ToString::to_string)));
        let content = field.bytes().await?;
        let value = match file {
            Some((file, mime_type)) => {
                json!({ "name": file, "mimeType": mime_type, "base64": BASE64_STANDARD.encode(content) })
            }
            None => text_or_base64(&content),
        };
        add_field(&mut fields, &name, value);
    }
    Ok(fields)
}
