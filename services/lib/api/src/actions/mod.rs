//! The actions, by subject. Their doc comments are the help that models and people read.

pub mod access;
pub mod approvals;
pub mod automation;
pub mod browser;
pub mod composition;
pub mod consent;
pub mod find;
pub mod runs;
pub mod saved;
pub mod secrets;
pub mod sharing;
pub mod status;
pub mod tools;
pub mod upkeep;

use crate::catalog::ActionSpec;

pub(crate) const TABLES: &[&[&ActionSpec]] = &[
    tools::TABLE,
    approvals::TABLE,
    find::TABLE,
    runs::TABLE,
    automation::TABLE,
    composition::TABLE,
    secrets::TABLE,
    saved::TABLE,
    status::TABLE,
    upkeep::TABLE,
    sharing::TABLE,
    browser::TABLE,
    consent::TABLE,
    access::TABLE,
];

pub type JsonObject = serde_json::Map<String, serde_json::Value>;

outputs! {
    /// The result of an action that has nothing to return but what it did.
    Done {
        message: String,
    }
}

impl Done {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into() }
    }
}
