//! The master key, which seals stored secrets, and the making of random credentials.
//!
//! It must never know where sealed values are kept or what they are for.

pub mod original;
mod ring;

use std::io;
use std::sync::Arc;

use aws_lc_rs::aead::{AES_256_GCM, Aad, NONCE_LEN, Nonce, RandomizedNonceKey};
use aws_lc_rs::{constant_time, hmac, rand};

pub use ring::Keyring;

const KEY_BYTES: usize = 32;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("The key file cannot be used: {0}")]
    File(#[from] io::Error),
    #[error("The master key must be 64 hex characters. Restore it from your backup.")]
    Malformed,
    #[error("A stored value does not decrypt with this master key.")]
    WrongKey,
}

#[derive(Clone)]
pub struct MasterKey {
    bytes: [u8; KEY_BYTES],
    cipher: Arc<RandomizedNonceKey>,
    fingerprint: String,
}

impl MasterKey {
    fn from_hex(text: &str) -> Result<Self, Error> {
        let mut bytes = [0; KEY_BYTES];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| Error::Malformed)?;
        let cipher = RandomizedNonceKey::new(&AES_256_GCM, &bytes).map_err(|_| Error::Malformed)?;
        let fingerprint = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &bytes), b"architect key fingerprint");
        Ok(Self { bytes, cipher: Arc::new(cipher), fingerprint: hex::encode(fingerprint) })
    }

    fn generate() -> Self {
        Self::from_hex(&random_hex::<KEY_BYTES>()).expect("it has the right length")
    }

    pub fn to_hex(&self) -> String {
        hex::encode(self.bytes)
    }

    /// Identifies the key without revealing it.
    pub fn fingerprint(&self) -> &str {
        &self.fingerprint
    }

    /// The sealed value opens only under the same `label`, so that rows cannot be swapped.
    pub fn seal(&self, label: &str, value: &[u8]) -> Vec<u8> {
        let mut sealed = value.to_vec();
        let nonce = self
            .cipher
            .seal_in_place_append_tag(Aad::from(label), &mut sealed)
            .expect("the value is of a sealable size");
        [nonce.as_ref().as_slice(), &sealed].concat()
    }

    fn open(&self, label: &str, sealed: &[u8]) -> Result<Vec<u8>, Error> {
        let (nonce, ciphertext) = sealed.split_first_chunk::<NONCE_LEN>().ok_or(Error::WrongKey)?;
        let mut buffer = ciphertext.to_vec();
        let value = self
            .cipher
            .open_in_place(Nonce::from(nonce), Aad::from(label), &mut buffer)
            .map_err(|_| Error::WrongKey)?;
        Ok(value.to_vec())
    }
}

pub fn random_hex<const BYTES: usize>() -> String {
    let mut bytes = [0; BYTES];
    rand::fill(&mut bytes).expect("the system has a source of randomness");
    hex::encode(bytes)
}

pub fn equal_in_constant_time(a: &str, b: &str) -> bool {
    constant_time::verify_slices_are_equal(a.as_bytes(), b.as_bytes()).is_ok()
}
