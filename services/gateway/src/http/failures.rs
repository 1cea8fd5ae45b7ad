//! Limits failed sign-ins for each address, on this replica.
//!
//! Many people may share an address, behind a proxy. So the limit shuts out only what can be guessed, `DASHBOARD_SECRET`.

use std::net::IpAddr;
use std::time::{Duration, Instant};

use architect_api::{Error, ErrorCode};
use parking_lot::Mutex;
use quick_cache::unsync::Cache;

const ALLOWED: u32 = 20;
const WINDOW: Duration = Duration::from_secs(60);
const ADDRESSES_KEPT: usize = 10_000;

/// When each address's window opened, and its failures since.
pub struct Failures(Mutex<Cache<IpAddr, (Instant, u32)>>);

impl Default for Failures {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(ADDRESSES_KEPT)))
    }
}

impl Failures {
    pub fn is_shut_out(&self, address: IpAddr) -> bool {
        self.0.lock().get(&address).is_some_and(|(opened, failures)| *failures >= ALLOWED && opened.elapsed() < WINDOW)
    }

    /// Counts a failure, and gives the error for it.
    pub fn count(&self, address: IpAddr, message: &str) -> Error {
        metrics::counter!("architect_failed_sign_ins_total").increment(1);
        let mut windows = self.0.lock();
        let (opened, earlier) = windows
            .get(&address)
            .copied()
            .filter(|(opened, _)| opened.elapsed() < WINDOW)
            .unwrap_or((Instant::now(), 0));
        windows.insert(address, (opened, earlier.saturating_add(1)));
        match earlier {
            ..ALLOWED => Error::new(ErrorCode::Unauthenticated, message),
            _ => Error::new(
                ErrorCode::TooMany,
                "Too many failed sign-ins from this address. Check the token, and try again in a minute.",
            ),
        }
    }
}
