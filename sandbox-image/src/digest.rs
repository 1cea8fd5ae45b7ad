//! Streaming hashes and HMAC for `node:crypto`, which WebCrypto does not offer.

use std::cell::RefCell;

use deno_core::convert::Uint8Array;
use deno_core::{GarbageCollected, op2, v8};
use deno_error::JsErrorBox;
use hmac::SimpleHmac;
use hmac::digest::block_api::BlockSizeUser;
use hmac::digest::{Digest, FixedOutput, KeyInit, Update};

trait State {
    fn feed(&mut self, data: &[u8]);
    fn output(&self) -> Vec<u8>;
    fn duplicate(&self) -> Box<dyn State>;
}

impl<T: Update + FixedOutput + Clone + 'static> State for T {
    fn feed(&mut self, data: &[u8]) {
        self.update(data);
    }

    fn output(&self) -> Vec<u8> {
        self.clone().finalize_fixed().to_vec()
    }

    fn duplicate(&self) -> Box<dyn State> {
        Box::new(self.clone())
    }
}

pub struct Hasher(RefCell<Box<dyn State>>);

// SAFETY: it holds no reference that the collector would have to follow.
unsafe impl GarbageCollected for Hasher {
    fn trace(&self, _: &mut v8::cppgc::Visitor) {}

    fn get_name(&self) -> &'static std::ffi::CStr {
        c"Hasher"
    }
}

fn start<Hash: Digest + BlockSizeUser + State + Clone + 'static>(key: Option<&[u8]>) -> Box<dyn State> {
    match key {
        Some(key) => Box::new(SimpleHmac::<Hash>::new_from_slice(key).expect("HMAC takes a key of any length")),
        None => Box::new(Hash::new()),
    }
}

#[op2]
#[cppgc]
pub fn op_digest_new(#[string] name: &str, #[buffer] key: Option<&[u8]>) -> Result<Hasher, JsErrorBox> {
    let state = match name {
        "md5" => start::<md5::Md5>(key),
        "sha1" => start::<sha1::Sha1>(key),
        "sha224" => start::<sha2::Sha224>(key),
        "sha256" => start::<sha2::Sha256>(key),
        "sha384" => start::<sha2::Sha384>(key),
        "sha512" => start::<sha2::Sha512>(key),
        "sha3-256" => start::<sha3::Sha3_256>(key),
        "sha3-512" => start::<sha3::Sha3_512>(key),
        _ => return Err(JsErrorBox::type_error(format!("Unknown digest: {name}"))),
    };
    Ok(Hasher(RefCell::new(state)))
}

#[op2(fast)]
pub fn op_digest_update(#[cppgc] hasher: &Hasher, #[buffer] data: &[u8]) {
    hasher.0.borrow_mut().feed(data);
}

#[op2]
pub fn op_digest_output(#[cppgc] hasher: &Hasher) -> Uint8Array {
    hasher.0.borrow().output().into()
}

#[op2]
#[cppgc]
pub fn op_digest_copy(#[cppgc] hasher: &Hasher) -> Hasher {
    Hasher(RefCell::new(hasher.0.borrow().duplicate()))
}
