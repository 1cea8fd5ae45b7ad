//! Serves the dashboard's files, which are part of the binary.

use axum::response::{Html, IntoResponse, Response};
use http::{Method, StatusCode, Uri, header};

use super::guard::CONTENT_POLICY;

/// Stands in `index.html` wherever the page's nonce belongs.
const NONCE_PLACEHOLDER: &str = "__NONCE__";

#[derive(rust_embed::Embed)]
#[folder = "../../dashboard/dist"]
struct Files;

pub async fn serve(method: Method, uri: Uri) -> Response {
    let path = uri.path().trim_start_matches('/');
    // Clients probe `.well-known` for OAuth settings, and must not be answered with a page.
    let is_page = !path.starts_with("assets/") && !path.starts_with(".well-known/");
    match (Files::get(path).filter(|_| path != "index.html"), Files::get("index.html")) {
        _ if method != Method::GET && method != Method::HEAD => StatusCode::NOT_FOUND.into_response(),
        (Some(file), _) => {
            // The build puts a hash of its content into the name of each asset.
            let caching = if is_page { "no-cache" } else { "max-age=31536000, immutable" };
            ([(header::CONTENT_TYPE, file.metadata.mimetype()), (header::CACHE_CONTROL, caching)], file.data.clone())
                .into_response()
        }
        (None, Some(index)) if is_page => {
            let nonce = architect_keys::random_hex::<16>();
            let page = String::from_utf8_lossy(&index.data).replace(NONCE_PLACEHOLDER, &nonce);
            ([(header::CONTENT_SECURITY_POLICY, format!("{CONTENT_POLICY} 'nonce-{nonce}'"))], Html(page))
                .into_response()
        }
        _ => StatusCode::NOT_FOUND.into_response(),
    }
}
