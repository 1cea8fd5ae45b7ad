//! Puts secrets' real values into a request on its way out, towards their approved hosts only.

use std::time::SystemTime;

use architect_api::sandbox::Refusal;
use architect_model::capability::Reach;
use architect_model::redact::{URL_RESERVED, json_escaped};
use aws_sigv4::http_request::{
    PayloadChecksumKind, PercentEncodingMode, SignableBody, SignableRequest, SigningSettings, UriPathNormalizationMode,
    sign,
};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{CONTENT_TYPE, HeaderValue};
use percent_encoding::utf8_percent_encode;
use serde::Deserialize;

use super::{Hop, text_of};
use crate::broker::secrets::StandIn;
use crate::broker::{Broker, Result};

/// Each credential may be a stand-in.
#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Aws {
    access_key_id: String,
    secret_access_key: String,
    session_token: Option<String>,
    region: String,
    service: String,
}

impl Broker<'_> {
    pub(super) fn with_credentials(&self, mut hop: Hop, reach: Reach, aws: Option<&Aws>) -> Result<Hop> {
        let mut aws = aws.cloned();
        let destination = hop.url.clone();
        for stand_in in &self.stand_ins().all {
            let name = &stand_in.name;
            let (mut swapped, mut swapped_aws) = (hop.clone(), aws.clone());
            if !(swap_in_request(&mut swapped, stand_in)? | swap_in_aws(&mut swapped_aws, stand_in)) {
                continue;
            }
            if !self.run.grants.secret_endpoints(name).any(|endpoint| endpoint.matches(&destination)) {
                let host = destination.host_str().unwrap_or_default();
                self.activity
                    .log(format!("[WARN] The secret {name} is not approved for {host}, which got only its stand-in."));
            } else if destination.scheme() != "https" && reach == Reach::Public {
                return Err(Refusal::denied(format!(
                    "The secret {name} is not sent across the internet unencrypted. Use https."
                )));
            } else {
                (hop, aws) = (swapped, swapped_aws);
            }
        }
        if let Some(aws) = aws {
            sign_for_aws(&mut hop, &aws)
                .map_err(|error| Refusal::failed(format!("The request could not be signed for AWS: {error}")))?;
        }
        Ok(hop)
    }
}

fn swap_in_aws(aws: &mut Option<Aws>, stand_in: &StandIn) -> bool {
    let Some(aws) = aws else { return false };
    let credentials = [&mut aws.access_key_id, &mut aws.secret_access_key].into_iter().chain(&mut aws.session_token);
    credentials.filter(|text| **text == stand_in.text).map(|text| stand_in.value.trim().clone_into(text)).count() > 0
}

/// Whether the stand-in was there. The value is escaped for each place, and never goes into the host.
fn swap_in_request(hop: &mut Hop, stand_in: &StandIn) -> Result<bool> {
    let mut found = false;
    let mut swap = |text: &str, value: &str| {
        let swapped = text.contains(&stand_in.text).then(|| text.replace(&stand_in.text, value));
        found |= swapped.is_some();
        swapped
    };
    let (value, url) = (stand_in.value.trim(), &mut hop.url);
    let in_url = utf8_percent_encode(value, URL_RESERVED).to_string();
    // Bot APIs have a colon in a token that is part of the path, and want it as it is.
    if let Some(path) = swap(url.path(), &in_url.replace("%3A", ":")) {
        url.set_path(&path);
    }
    if let Some(query) = url.query().and_then(|query| swap(query, &in_url)) {
        url.set_query(Some(&query));
    }
    if let Some(user) = swap(url.username(), &in_url) {
        url.set_username(&user).ok();
    }
    if let Some(password) = url.password().and_then(|password| swap(password, &in_url)) {
        url.set_password(Some(&password)).ok();
    }

    for header in hop.headers.values_mut() {
        let text = text_of(header);
        let basic = text.split_once(' ').filter(|(scheme, _)| scheme.eq_ignore_ascii_case("basic"));
        let swapped =
            match basic.and_then(|(_, encoded)| String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()) {
                Some(pair) => swap(&pair, value).map(|pair| format!("Basic {}", BASE64_STANDARD.encode(pair))),
                None => swap(&text, value),
            };
        if let Some(swapped) = swapped {
            let unfit =
                |_| Refusal::failed(format!("The secret {} has characters that a header cannot hold.", stand_in.name));
            *header = HeaderValue::from_bytes(swapped.as_bytes()).map_err(unfit)?;
            header.set_sensitive(true);
        }
    }

    let content_type = hop.headers.get(CONTENT_TYPE).map_or_default(text_of).to_lowercase();
    let in_body = match () {
        () if content_type.contains("x-www-form-urlencoded") => in_url,
        () if content_type.contains("json") || matches!(hop.body.first(), Some(b'{' | b'[')) => json_escaped(value),
        () if content_type.contains("xml") => value.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;"),
        () => value.to_owned(),
    };
    // A form may have the stand-in beside a binary file.
    if hop.body.utf8_chunks().any(|chunk| chunk.valid().contains(&stand_in.text)) {
        let mut body = Vec::with_capacity(hop.body.len());
        for chunk in hop.body.utf8_chunks() {
            body.extend_from_slice(swap(chunk.valid(), &in_body).as_deref().unwrap_or(chunk.valid()).as_bytes());
            body.extend_from_slice(chunk.invalid());
        }
        hop.body = body.into();
    }
    Ok(found)
}

fn sign_for_aws(hop: &mut Hop, aws: &Aws) -> std::result::Result<(), Box<dyn std::error::Error>> {
    let Aws { access_key_id, secret_access_key, session_token, region, service } = aws;
    let identity =
        aws_credential_types::Credentials::new(access_key_id, secret_access_key, session_token.clone(), None, "tool")
            .into();
    let mut settings = SigningSettings::default();
    if service == "s3" {
        settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
        settings.percent_encoding_mode = PercentEncodingMode::Single;
        settings.uri_path_normalization_mode = UriPathNormalizationMode::Disabled;
    }
    let params = aws_sigv4::sign::v4::SigningParams::builder().identity(&identity).region(region).name(service);
    let params = params.time(SystemTime::now()).settings(settings).build()?.into();
    let headers = hop.headers.iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
    let request = SignableRequest::new(hop.method.as_str(), hop.url.as_str(), headers, SignableBody::Bytes(&hop.body))?;
    let (instructions, _) = sign(request, &params)?.into_parts();
    for (name, value) in instructions.headers() {
        hop.headers.insert(http::HeaderName::try_from(name)?, value.parse()?);
    }
    Ok(())
}
