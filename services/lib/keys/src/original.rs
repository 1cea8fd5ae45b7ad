//! The original's encrypted secrets.

use aes_gcm::AesGcm;
use aes_gcm::aead::consts::U16;
use aes_gcm::aead::{Aead, KeyInit};
use aes_gcm::aes::Aes256;

/// All three are hex, and `encrypted` is `ciphertext:tag`. Its nonces have 16 bytes, which aws-lc-rs does not take.
pub fn open_secret(key: &str, nonce: &str, encrypted: &str) -> Option<String> {
    let cipher =
        AesGcm::<Aes256, U16>::new_from_slice(&hex::decode(key.trim_start_matches('\u{feff}').trim()).ok()?).ok()?;
    let nonce: [u8; 16] = hex::decode(nonce).ok()?.try_into().ok()?;
    String::from_utf8(cipher.decrypt(&nonce.into(), hex::decode(encrypted.replace(':', "")).ok()?.as_slice()).ok()?)
        .ok()
}
