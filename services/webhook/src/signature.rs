//! Checks that a delivery comes from someone who has the secret: on the raw bytes, and in constant time.

use architect_model::time::Timestamp;
use aws_lc_rs::{constant_time, hmac};
use base64::prelude::{BASE64_STANDARD, Engine};
use http::HeaderMap;
use serde::Deserialize;

pub const PLAIN_SECRET_HEADER: &str = "x-webhook-secret";
/// A signed time may be this far from ours. Stripe, Slack and Standard Webhooks all advise five minutes.
const REPLAY_WINDOW_SECONDS: u64 = 300;

const WRONG: &str = "The signature or secret is not right.";

/// Gives the sender's id for this delivery, if it has one, by which a repeat is known.
pub fn verify(secret: &[u8], headers: &HeaderMap, body: &[u8], now: Timestamp) -> Result<Option<String>, &'static str> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).map(str::trim);
    let standard = |name: &str| header(&format!("webhook-{name}")).or_else(|| header(&format!("svix-{name}")));
    let secret = secret.trim_ascii();
    let check_time = |seconds: &str| match seconds.parse::<i64>() {
        Ok(seconds) if seconds.abs_diff(now.0 / 1000) <= REPLAY_WINDOW_SECONDS => Ok(()),
        _ => Err("The signed time is more than five minutes from this server's."),
    };

    if let Some(signature) = header("x-hub-signature-256") {
        check_hmac(secret, "", body, signature.strip_prefix("sha256=").and_then(|digits| hex::decode(digits).ok()))?;
        Ok(header("x-github-delivery").or(header("idempotency-key")).map(Into::into))
    } else if let Some(list) = header("stripe-signature") {
        let values = |name: &'static str| list.split(',').filter_map(move |pair| pair.trim().strip_prefix(name));
        let time = values("t=").next().ok_or(WRONG)?;
        check_hmac(secret, &format!("{time}."), body, values("v1=").filter_map(|digits| hex::decode(digits).ok()))?;
        check_time(time).map(|()| Some(event_id(time, body)))
    } else if let Some(signature) = header("x-slack-signature") {
        let time = header("x-slack-request-timestamp").ok_or(WRONG)?;
        check_hmac(
            secret,
            &format!("v0:{time}:"),
            body,
            signature.strip_prefix("v0=").and_then(|digits| hex::decode(digits).ok()),
        )?;
        check_time(time).map(|()| Some(event_id(time, body)))
    } else if let Some(list) = standard("signature") {
        let (id, time) = standard("id").zip(standard("timestamp")).ok_or(WRONG)?;
        let decoded = BASE64_STANDARD.decode(secret.trim_prefix(b"whsec_")).ok().filter(|key| !key.is_empty());
        let signatures = || list.split(' ').filter_map(|each| BASE64_STANDARD.decode(each.strip_prefix("v1,")?).ok());
        let check = |key: &[u8]| check_hmac(key, &format!("{id}.{time}."), body, signatures());
        // The standard's key is the decoded secret, but some senders use its text.
        decoded.map_or(Err(WRONG), |key| check(&key)).or_else(|_| check(secret))?;
        check_time(time).map(|()| Some(id.into()))
    } else {
        let given =
            headers.get(PLAIN_SECRET_HEADER).ok_or("Send the secret in X-Webhook-Secret, or sign the request.")?;
        constant_time::verify_slices_are_equal(given.as_bytes(), secret).map_err(|_| WRONG)?;
        Ok(header("idempotency-key").map(Into::into))
    }
}

/// Senders give several signatures while they change their secret.
fn check_hmac(
    key: &[u8],
    prefix: &str,
    body: &[u8],
    signatures: impl IntoIterator<Item = Vec<u8>>,
) -> Result<(), &'static str> {
    let mut context = hmac::Context::with_key(&hmac::Key::new(hmac::HMAC_SHA256, key));
    context.update(prefix.as_bytes());
    context.update(body);
    let expected = context.sign();
    signatures
        .into_iter()
        .any(|given| constant_time::verify_slices_are_equal(&given, expected.as_ref()).is_ok())
        .ok_or(WRONG)
}

/// A retry is signed anew, but keeps its event's id. With no id, only the very same request is a repeat.
fn event_id(time: &str, body: &[u8]) -> String {
    #[derive(Deserialize)]
    struct Event {
        id: Option<String>,
        event_id: Option<String>,
    }
    let id = serde_json::from_slice::<Event>(body).ok().and_then(|event| event.event_id.or(event.id));
    id.unwrap_or_else(|| format!("{time}.{}", architect_model::sha256_hex(body)))
}
