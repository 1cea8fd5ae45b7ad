//! HMACs and JWTs, made with a secret that the tool need never see.

use architect_api::sandbox::Refusal;
use aws_lc_rs::hmac;
use aws_lc_rs::signature::{ECDSA_P256_SHA256_FIXED_SIGNING, ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use jsonwebtoken::{Algorithm, AlgorithmFamily, EncodingKey};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{Answer, Broker, Result, not_granted};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct SignRequest {
    pub name: String,
    /// With claims, the result is a JWT. Without, it is an HMAC of the bytes sent.
    jwt: Option<Map<String, Value>>,
    #[serde(default)]
    header: Map<String, Value>,
    algorithm: Option<String>,
    encoding: Option<Encoding>,
    key_encoding: Option<Encoding>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Encoding {
    Hex,
    Base64,
    Base64Url,
}

impl Broker<'_> {
    pub(super) fn sign(&self, request: &SignRequest, data: &[u8]) -> Result<Answer> {
        let name = &request.name;
        if !self.run.grants.allows_reading_secret(name) && self.run.grants.secret_endpoints(name).next().is_none() {
            return Err(not_granted(&format!("sign with the secret {name}"), &format!("secret:{name}@HOST")));
        }
        let value = self.required_secret(name)?;
        let key = match request.key_encoding {
            None => Some(value.as_bytes().to_vec()),
            Some(Encoding::Hex) => hex::decode(value.trim()).ok(),
            Some(Encoding::Base64) => BASE64_STANDARD.decode(value.trim()).ok(),
            Some(Encoding::Base64Url) => BASE64_URL_SAFE_NO_PAD.decode(value.trim().trim_end_matches('=')).ok(),
        };
        let key = key.ok_or_else(|| Refusal::failed(format!("The secret {name} is not in the keyEncoding given.")))?;
        match &request.jwt {
            Some(claims) => sign_jwt(request, claims, &key),
            None => sign_hmac(request, data, &key),
        }
        .map(Answer::of)
    }
}

fn sign_hmac(request: &SignRequest, data: &[u8], key: &[u8]) -> Result<String> {
    let name = request.algorithm.as_deref().unwrap_or("sha256").to_lowercase().replace('-', "");
    let algorithm = match name.trim_start_matches("hmac") {
        "sha1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        "sha256" => hmac::HMAC_SHA256,
        "sha384" => hmac::HMAC_SHA384,
        "sha512" => hmac::HMAC_SHA512,
        _ => {
            return Err(Refusal::failed(
                "An HMAC's algorithm is sha1, sha256, sha384 or sha512. For a JWT, pass { jwt: claims }.",
            ));
        }
    };
    let tag = hmac::sign(&hmac::Key::new(algorithm, key), data);
    Ok(match request.encoding.unwrap_or(Encoding::Hex) {
        Encoding::Hex => hex::encode(tag),
        Encoding::Base64 => BASE64_STANDARD.encode(tag),
        Encoding::Base64Url => BASE64_URL_SAFE_NO_PAD.encode(tag),
    })
}

fn sign_jwt(request: &SignRequest, claims: &Map<String, Value>, key: &[u8]) -> Result<String> {
    let name = request.algorithm.as_deref().unwrap_or("HS256");
    let algorithm: Algorithm = name
        .parse()
        .map_err(|_| Refusal::failed("A JWT's algorithm is one such as HS256, RS256, PS256, ES256 or EdDSA."))?;
    let mut header = Map::from_iter([("typ".into(), "JWT".into())]);
    header.extend(request.header.clone());
    header.insert("alg".into(), name.into());
    let message = [&header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(json!(part).to_string())).join(".");
    let key = match algorithm.family() {
        AlgorithmFamily::Rsa => EncodingKey::from_rsa_pem(key),
        AlgorithmFamily::Ec => {
            sec1_to_pkcs8(key).map_or_else(|| EncodingKey::from_ec_pem(key), |der| Ok(EncodingKey::from_ec_der(&der)))
        }
        AlgorithmFamily::Ed => EncodingKey::from_ed_pem(key),
        _ => EncodingKey::from_secret(key),
    };
    // The library's own error could quote the key.
    let signature = key.and_then(|key| jsonwebtoken::crypto::sign(message.as_bytes(), &key, algorithm));
    let signature = signature
        .map_err(|_| Refusal::failed(format!("The secret {} is not a PEM private key for {name}.", request.name)))?;
    Ok(format!("{message}.{signature}"))
}

/// `openssl ecparam -genkey` writes the older form, which the JWT library does not read.
fn sec1_to_pkcs8(pem: &[u8]) -> Option<Vec<u8>> {
    let (_, rest) = str::from_utf8(pem).ok()?.split_once("-----BEGIN EC PRIVATE KEY-----")?;
    let der = BASE64_STANDARD.decode(rest.split('-').next()?.split_whitespace().collect::<String>()).ok()?;
    let curves = [&ECDSA_P256_SHA256_FIXED_SIGNING, &ECDSA_P384_SHA384_FIXED_SIGNING];
    let pair = curves.into_iter().find_map(|curve| EcdsaKeyPair::from_private_key_der(curve, &der).ok())?;
    Some(pair.to_pkcs8v1().ok()?.as_ref().to_vec())
}
