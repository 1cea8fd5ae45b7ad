//! Picks the mock that answers a call in a test.

use std::collections::HashSet;

use architect_api::sandbox::{Refusal, Rights};
use architect_model::json_match::{Match, first_difference};
use architect_model::testing::{CallMock, Mocks};
use parking_lot::Mutex;
use serde_json::Value;

use super::{Answer, Broker, Result};

/// The mocks that have had their turn, by address.
#[derive(Default)]
pub struct Turns(Mutex<HashSet<usize>>);

impl<'a> Broker<'a> {
    pub(super) fn mocks(&self) -> Option<&'a Mocks> {
        match &self.run.rights {
            Rights::Mocked(mocks) => Some(mocks),
            Rights::Real(_) | Rights::Withheld => None,
        }
    }

    /// Those that fit answer in turn, and the last one keeps answering.
    pub(super) fn pick_mock<Mock>(
        &self,
        list: impl FnOnce(&'a Mocks) -> &'a Vec<Mock>,
        fits: impl Fn(&Mock) -> bool,
    ) -> Option<&'a Mock> {
        let fitting: Vec<&Mock> = list(self.mocks()?).iter().filter(|mock| fits(mock)).collect();
        let mut used = self.mock_turns.0.lock();
        fitting.iter().find(|mock| used.insert(std::ptr::from_ref::<Mock>(mock).addr())).or(fitting.last()).copied()
    }

    pub(super) fn mocked_call(
        &self,
        list: impl FnOnce(&'a Mocks) -> &'a Vec<CallMock>,
        name: &str,
        params: &Value,
    ) -> Option<Result<Answer>> {
        let fits = |mock: &CallMock| {
            mock.name == name && mock.params.iter().all(|part| first_difference(part, params, Match::Partial).is_none())
        };
        self.pick_mock(list, fits).map(|mock| {
            mock.error.as_ref().map_or_else(|| Ok(Answer::of(&mock.result)), |error| Err(Refusal::failed(error)))
        })
    }
}
