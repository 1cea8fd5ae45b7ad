//! Ed25519 keys and signatures, as exports write them.

use aws_lc_rs::digest::{SHA256, digest};
use aws_lc_rs::signature::{ED25519, Ed25519KeyPair, KeyPair, UnparsedPublicKey};
use base64::prelude::{BASE64_STANDARD, BASE64_STANDARD_NO_PAD, Engine};
use serde_json::Value;

pub const ALGORITHM: &str = "ed25519";
/// The DER that comes before the 32 bytes of a public key (RFC 8410).
const PUBLIC_KEY_START: &[u8] = b"\x30\x2a\x30\x05\x06\x03\x2b\x65\x70\x03\x21\x00";
const FINGERPRINT_START: &str = "SHA256:";

pub struct SigningKey(Ed25519KeyPair);

fn to_pem(label: &str, der: &[u8]) -> String {
    format!("-----BEGIN {label}-----\n{}\n-----END {label}-----\n", BASE64_STANDARD.encode(der))
}

fn from_pem(pem: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(pem.split("-----").nth(2)?.split_whitespace().collect::<String>()).ok()
}

fn fingerprint_of(public_key: &[u8]) -> String {
    format!("{FINGERPRINT_START}{}", BASE64_STANDARD_NO_PAD.encode(digest(&SHA256, public_key)))
}

pub fn check_fingerprint(text: &str) -> Result<(), String> {
    let hash = text.strip_prefix(FINGERPRINT_START).and_then(|hash| BASE64_STANDARD_NO_PAD.decode(hash).ok());
    hash.filter(|hash| hash.len() == SHA256.output_len())
        .map(drop)
        .ok_or_else(|| format!("A fingerprint is {FINGERPRINT_START} and 43 more characters, as an import shows it."))
}

impl SigningKey {
    /// A new key, as PKCS#8 PEM.
    pub fn generate_pem() -> String {
        let der = Ed25519KeyPair::generate().and_then(|pair| pair.to_pkcs8v1());
        to_pem("PRIVATE KEY", der.expect("the system has a source of randomness").as_ref())
    }

    pub fn from_pem(pem: &str) -> Result<Self, String> {
        let pair = from_pem(pem).and_then(|der| Ed25519KeyPair::from_pkcs8(&der).ok());
        pair.map(Self).ok_or_else(|| "The signing key is not an Ed25519 key in PKCS#8 PEM.".into())
    }

    pub fn fingerprint(&self) -> String {
        fingerprint_of(self.0.public_key().as_ref())
    }

    pub(crate) fn public_pem(&self) -> String {
        to_pem("PUBLIC KEY", &[PUBLIC_KEY_START, self.0.public_key().as_ref()].concat())
    }

    pub(crate) fn sign(&self, bytes: &[u8]) -> String {
        BASE64_STANDARD.encode(self.0.sign(bytes))
    }
}

/// Gives the signer's fingerprint.
pub fn verify(signature: &Value, bytes: &[u8]) -> Result<String, String> {
    let verified = || {
        let der = from_pem(signature["publicKey"].as_str().filter(|_| signature["algorithm"] == ALGORITHM)?)?;
        let key = der.strip_prefix(PUBLIC_KEY_START).filter(|key| key.len() == 32)?;
        let value = BASE64_STANDARD.decode(signature["value"].as_str()?).ok()?;
        UnparsedPublicKey::new(&ED25519, key).verify(bytes, &value).ok().map(|()| fingerprint_of(key))
    };
    verified().ok_or_else(|| {
        "Its signature does not match: the file was changed after it was signed. Get it again from its author.".into()
    })
}
