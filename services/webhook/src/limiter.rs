//! Each webhook's allowance of deliveries, on this replica. A tool's own rate limit holds across all of them.

use std::collections::HashMap;
use std::time::Instant;

use parking_lot::Mutex;

/// For each webhook: the deliveries that it has in hand, and when that was worked out.
#[derive(Default)]
pub struct Limiter(Mutex<HashMap<String, (f64, Instant)>>);

impl Limiter {
    /// The error is the number of seconds to wait.
    pub fn admit(&self, webhook_id: &str, per_minute: u32) -> Result<(), u64> {
        let (most, per_second, now) = (f64::from(per_minute), f64::from(per_minute) / 60.0, Instant::now());
        let mut allowances = self.0.lock();
        let (in_hand, as_of) = allowances.entry(webhook_id.into()).or_insert((most, now));
        (*in_hand, *as_of) =
            ((*in_hand + now.saturating_duration_since(*as_of).as_secs_f64() * per_second).min(most), now);
        if *in_hand < 1.0 {
            return Err(((1.0 - *in_hand) / per_second).ceil() as u64);
        }
        *in_hand -= 1.0;
        Ok(())
    }
}
