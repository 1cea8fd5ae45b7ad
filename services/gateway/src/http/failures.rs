//! Limits failed sign-ins for each address, on this replica.
//!
//! People behind a proxy share an address, so the limit shuts out only what can be guessed: `DASHBOARD_SECRET`.

use std::collections::HashSet;
use std::net::IpAddr;
use std::time::{Duration, Instant};

use architect_api::{Error, ErrorCode};
use parking_lot::Mutex;
use quick_cache::unsync::Cache;

const ALLOWED: usize = 20;
const WINDOW: Duration = Duration::from_secs(60);
const ADDRESSES_KEPT: usize = 2_000;

/// When each address's window opened, and the hashes of its guesses since. A stale token sent again is no new guess.
pub struct Failures(Mutex<Cache<IpAddr, (Instant, HashSet<String>)>>);

impl Default for Failures {
    fn default() -> Self {
        Self(Mutex::new(Cache::new(ADDRESSES_KEPT)))
    }
}

impl Failures {
    pub fn is_shut_out(&self, address: IpAddr) -> bool {
        self.0
            .lock()
            .get(&address)
            .is_some_and(|(opened, guesses)| guesses.len() >= ALLOWED && opened.elapsed() < WINDOW)
    }

    /// Counts a failure, and gives the error for it.
    pub fn count(&self, address: IpAddr, guess_hash: &str, message: &str) -> Error {
        metrics::counter!("architect_failed_sign_ins_total").increment(1);
        if self.is_shut_out(address) {
            return Error::new(
                ErrorCode::TooMany,
                "Too many failed sign-ins from this address. Check the token, and try again in a minute.",
            );
        }
        let mut windows = self.0.lock();
        let earlier =
            windows.remove(&address).map(|(_, window)| window).filter(|(opened, _)| opened.elapsed() < WINDOW);
        let (opened, mut guesses) = earlier.unwrap_or_else(|| (Instant::now(), HashSet::new()));
        guesses.insert(guess_hash.into());
        windows.insert(address, (opened, guesses));
        Error::new(ErrorCode::Unauthenticated, message)
    }
}
