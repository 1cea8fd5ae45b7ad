//! The `secret` capability: values, and stand-ins for those that a tool may use but not see.

use std::borrow::Cow;

use architect_api::sandbox::{Refusal, Rights};
use architect_model::redact::Redactor;
use serde_json::json;

use super::{Answer, Broker, Result, not_granted};

/// The secrets that a run may use but not see.
pub struct StandIns {
    pub all: Vec<StandIn>,
    /// Turns values in a reply back into their stand-ins.
    pub scrubber: Redactor,
}

pub struct StandIn {
    pub name: String,
    /// Letters and digits, so that no encoding of a URL, a form or JSON changes it.
    pub text: String,
    pub value: String,
}

impl Broker<'_> {
    /// For callers that have checked the grant.
    fn secret_value(&self, name: &str) -> Result<Option<Cow<'_, str>>> {
        match &self.run.rights {
            Rights::Real(provisions) => Ok(provisions.secrets.get(name).map(Cow::from)),
            Rights::Mocked(mocks) => {
                Ok(Some(mocks.secrets.get(name).map_or_else(|| format!("mock-{name}").into(), Cow::from)))
            }
            Rights::Withheld => {
                Err(Refusal::unmocked(&format!("the secret {name}"), json!({ "secrets": { name: "value" } })))
            }
        }
    }

    pub(super) fn required_secret(&self, name: &str) -> Result<Cow<'_, str>> {
        self.secret_value(name)?
            .ok_or_else(|| Refusal::failed(format!("The secret {name} is not set. Ask for it with request_secret.")))
    }

    pub(super) fn secret(&self, name: &str) -> Result<Answer> {
        if !self.run.grants.allows_reading_secret(name) {
            return Err(not_granted(&format!("read the secret {name}"), &format!("secret:{name}")));
        }
        self.secret_value(name).map(Answer::of)
    }

    pub(super) fn secret_handle(&self, name: &str) -> Result<Answer> {
        if self.run.grants.secret_endpoints(name).next().is_none() {
            return Err(not_granted(&format!("use the secret {name}"), &format!("secret:{name}@HOST")));
        }
        let value = self.required_secret(name)?;
        let stand_in = self.stand_ins().all.iter().find(|stand_in| stand_in.name == name);
        // Only a mocked value has no stand-in.
        Ok(Answer::of(stand_in.map_or(&*value, |stand_in| &stand_in.text)))
    }

    pub(super) fn stand_ins(&self) -> &StandIns {
        self.stand_ins.get_or_init(|| {
            let secrets = self.provisions().into_iter().flat_map(|provisions| &provisions.secrets);
            let all: Vec<_> = secrets
                .filter(|(name, _)| self.run.grants.secret_endpoints(name).next().is_some())
                .map(|(name, value)| StandIn {
                    name: name.clone(),
                    text: format!("standin{}", uuid::Uuid::new_v4().simple()),
                    value: value.clone(),
                })
                .collect();
            let hidden = all.iter().filter(|stand_in| !self.run.grants.allows_reading_secret(&stand_in.name));
            StandIns {
                scrubber: Redactor::replacing(hidden.map(|stand_in| (stand_in.value.as_str(), stand_in.text.clone()))),
                all,
            }
        })
    }
}
