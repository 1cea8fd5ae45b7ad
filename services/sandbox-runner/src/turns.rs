//! Turns on the CPU. Callers share them, so one with a long queue holds another up for one run at most.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit};

pub struct Turns {
    size: usize,
    all: Semaphore,
    by_caller: Mutex<HashMap<String, Weak<Semaphore>>>,
}

/// One caller's way to the turns. Only as many of its runs get past it as can compute at once.
pub struct Lane<'a> {
    own: Arc<Semaphore>,
    all: &'a Semaphore,
}

/// A run holds one while it computes, and none while it waits.
pub type Turn<'a> = [SemaphorePermit<'a>; 2];

impl Turns {
    pub fn new(size: usize) -> Self {
        Self { size, all: Semaphore::new(size), by_caller: Mutex::default() }
    }

    pub fn lane(&self, caller: &str) -> Lane<'_> {
        let mut by_caller = self.by_caller.lock();
        let own = by_caller.get(caller).and_then(Weak::upgrade).unwrap_or_else(|| {
            let own = Arc::new(Semaphore::new(self.size));
            by_caller.retain(|_, other| other.strong_count() > 0);
            by_caller.insert(caller.into(), Arc::downgrade(&own));
            own
        });
        Lane { own, all: &self.all }
    }
}

impl Lane<'_> {
    /// The caller's runs beside this one, computing or waiting.
    pub fn other_runs(&self) -> usize {
        Arc::strong_count(&self.own) - 1
    }

    pub async fn take_turn(&self) -> Turn<'_> {
        [self.own.acquire().await, self.all.acquire().await].map(|permit| permit.expect("neither is ever closed"))
    }
}
