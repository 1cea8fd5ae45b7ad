//! The `browser` capability. The gateway passes each action on, with the tool's grants, to the browser service.

use architect_api::sandbox::{Ask, Refusal};
use serde_json::{Value, json};

use super::{Answer, Broker, Result, not_granted};

impl Broker<'_> {
    pub(super) async fn browse(&self, action: String, args: Value) -> Result<Answer> {
        if self.run.grants.browser_sites().next().is_none() {
            return Err(not_granted("use the browser", "browser:example.com"));
        }
        if self.provisions().is_none() {
            let unmocked = || {
                Err(Refusal::unmocked(
                    &format!("browser.{action}"),
                    json!({ "browser": [{ "name": action, "result": {} }] }),
                ))
            };
            return self.mocked_call(|mocks| &mocks.browser, &action, &args).unwrap_or_else(unmocked);
        }
        let _turn = self.in_order.lock().await;
        self.ask_gateway(Ask::Browse { action, args }).await
    }
}
