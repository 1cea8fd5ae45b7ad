//! Takes an action's name and raw arguments to its handler. The role is checked here, so that no handler can forget.

use std::any::Any;
use std::collections::HashMap;
use std::ops::Deref;
use std::sync::{Arc, OnceLock};

use architect_api::actions::runs::RunOutcome;
use architect_api::actions::tools::{TestReport, ToolChange};
use architect_api::catalog::{self, Action, ActionSpec};
use architect_api::{Error, Result, arguments};
use architect_model::actor::{Actor, Role};
use architect_model::suggest::did_you_mean;
use futures_util::future::BoxFuture;
use serde::Serialize;
use serde_json::Value;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use crate::Gateway;

/// What every handler is given.
#[derive(Clone)]
pub struct Context {
    pub gateway: Arc<Gateway>,
    pub actor: Actor,
    /// Fires if the caller no longer wants the answer. Only runs and waits heed it: a change is always finished.
    pub cancelled: CancellationToken,
    /// Tells a caller who is waiting how its run is getting on.
    pub(crate) glimpses: Option<watch::Sender<Option<Glimpse>>>,
}

#[derive(Clone)]
pub struct Glimpse {
    pub run_id: String,
    pub last_log: Option<String>,
}

impl Deref for Context {
    type Target = Gateway;

    fn deref(&self) -> &Gateway {
        &self.gateway
    }
}

/// An action's result, of whichever type.
pub trait Reply: Any + Send + Sync {
    fn to_json(&self) -> String;
}

impl<T: Serialize + Any + Send + Sync> Reply for T {
    fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a result is plain JSON")
    }
}

impl dyn Reply {
    pub fn downcast<T: Any>(&self) -> Option<&T> {
        (self as &dyn Any).downcast_ref()
    }

    /// The action was carried out, but the run or the tests that it reports on failed.
    pub fn reports_failure(&self) -> bool {
        let tests = self.downcast::<TestReport>().or_else(|| self.downcast::<ToolChange>()?.tests.as_ref());
        tests.is_some_and(|report| report.failed > 0)
            || self.downcast::<RunOutcome>().is_some_and(|outcome| outcome.failure.is_some())
    }
}

enum Arguments {
    Raw(Value),
    Typed(Box<dyn Any + Send>),
}

type Handler = Box<dyn Fn(Context, Arguments) -> BoxFuture<'static, Result<Box<dyn Reply>>> + Send + Sync>;

#[derive(Default)]
pub struct Handlers(HashMap<&'static str, Handler>);

impl Handlers {
    pub fn on<A: Action, Handling>(mut self, handle: fn(Context, A) -> Handling) -> Self
    where
        Handling: Future<Output = Result<A::Output>> + Send + 'static,
    {
        let schema = OnceLock::new();
        let erased: Handler = Box::new(move |context, given| {
            let parsed = match given {
                Arguments::Raw(args) => arguments::parse_with::<A>(args, schema.get_or_init(|| A::SPEC.args_schema())),
                Arguments::Typed(args) => Ok(*args.downcast().expect("each action has one type")),
            };
            Box::pin(async move { Ok(Box::new(handle(context, parsed?).await?) as Box<dyn Reply>) })
        });
        self.0.insert(A::SPEC.name, erased);
        self
    }

    /// One handler for all of a gateway's actions, which gets the name and the raw arguments.
    pub fn on_all<Handling, Output: Reply>(
        mut self,
        gateway: catalog::Gateway,
        handle: fn(Context, &'static str, Value) -> Handling,
    ) -> Self
    where
        Handling: Future<Output = Result<Output>> + Send + 'static,
    {
        for action in gateway.actions() {
            let erased: Handler = Box::new(move |context, given| {
                let Arguments::Raw(args) = given else { unreachable!("no code of ours performs these") };
                Box::pin(async move { Ok(Box::new(handle(context, action.name, args).await?) as Box<dyn Reply>) })
            });
            self.0.insert(action.name, erased);
        }
        self
    }
}

impl Gateway {
    pub fn context(self: &Arc<Self>, actor: Actor) -> Context {
        Context { gateway: self.clone(), actor, cancelled: CancellationToken::new(), glimpses: None }
    }

    pub fn find_action(name: &str) -> Result<&'static ActionSpec> {
        let suggestion = || did_you_mean(name, catalog::all().map(|action| action.name));
        catalog::find(name).ok_or_else(|| {
            Error::not_found(format!("Unknown action '{}'.{}", architect_model::shorten(name, 80), suggestion()))
        })
    }
}

impl Context {
    pub async fn dispatch(&self, action: &ActionSpec, args: Value) -> Result<Box<dyn Reply>> {
        self.handle(action, Arguments::Raw(args)).await
    }

    /// The same as [`Context::dispatch`], for callers that know the action.
    pub async fn perform<A: Action>(&self, args: A) -> Result<A::Output> {
        let reply: Box<dyn Any> = self.handle(A::SPEC, Arguments::Typed(Box::new(args))).await?;
        Ok(*reply.downcast().expect("each action has one type"))
    }

    async fn handle(&self, action: &ActionSpec, args: Arguments) -> Result<Box<dyn Reply>> {
        if !self.actor.role.includes(action.role) {
            let who = if action.role.includes(Role::Approver) { "Only a person may do that: " } else { "" };
            return Err(Error::forbidden(format!(
                "{who}{} needs the role {}, and yours is {}.",
                action.name, action.role, self.actor.role
            )));
        }
        let handler = self.handlers.0.get(action.name).expect("every action has a handler");
        // In a task of its own, it finishes even if the client leaves, and a panic costs only this request.
        let span = architect_bus::trace::span(action.name, None);
        let handled = self.work.spawn(handler(self.clone(), args).instrument(span)).await;
        let outcome = if matches!(handled, Ok(Ok(_))) { "done" } else { "refused" };
        metrics::counter!("architect_actions_total", "action" => action.name, "outcome" => outcome).increment(1);
        match handled.unwrap_or_else(|_| {
            Err(Error::unavailable(format!("{} failed unexpectedly. See the server's log.", action.name)))
        }) {
            Ok(reply) => Ok(reply),
            Err(error) => {
                Err(Error { message: self.vault.latest().await.redactor.text(&error.message).into(), ..error })
            }
        }
    }

    /// `json` as the caller may see it. A person gets it as it is: otherwise an agent could hide code from its
    /// reviewer by storing that code as a secret. Runs are redacted for everyone, before they are recorded.
    pub async fn visible(&self, json: String) -> Result<String> {
        Ok(if self.actor.is_person() { json } else { self.vault.current().await?.redactor.json_text(json) })
    }
}
