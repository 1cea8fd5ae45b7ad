//! Bounds the calls that wait on this gateway. A refusal here reads and writes nothing, so a flood costs little.

use std::collections::HashMap;

use architect_model::limits::has_room;
use parking_lot::Mutex;

/// How many calls each caller has going.
#[derive(Default)]
pub struct Places(Mutex<HashMap<String, usize>>);

pub struct Place<'a> {
    places: &'a Places,
    caller: String,
}

impl Places {
    pub fn take(&self, caller: &str) -> Option<Place<'_>> {
        let mut taken = self.0.lock();
        if !has_room(taken.get(caller).copied().unwrap_or(0), taken.values().sum()) {
            metrics::counter!("architect_gateway_refusals_total").increment(1);
            return None;
        }
        *taken.entry(caller.into()).or_default() += 1;
        Some(Place { places: self, caller: caller.into() })
    }
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        let mut taken = self.places.0.lock();
        if let Some((caller, count @ 2..)) = taken.remove_entry(&self.caller) {
            taken.insert(caller, count - 1);
        }
    }
}
