//! The table of actions, and the macros that fill it.

use architect_model::actor::Role;
use schemars::generate::SchemaSettings;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::actions;

/// An action's arguments, paired with its result.
pub trait Action: DeserializeOwned + Serialize + JsonSchema + Send + 'static {
    type Output: Serialize + JsonSchema + Send + Sync + 'static;
    const SPEC: &'static ActionSpec;
}

pub struct ActionSpec {
    pub name: &'static str,
    /// `None` for an action that only people use, and that MCP does not offer.
    pub gateway: Option<Gateway>,
    /// The least role that may call it.
    pub role: Role,
    pub(crate) doc_lines: &'static [&'static str],
    pub args: fn(&mut SchemaGenerator) -> Schema,
    pub output: fn(&mut SchemaGenerator) -> Schema,
}

/// The MCP tools behind which actions are grouped, to keep `tools/list` short.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gateway {
    Tool,
    Find,
    Admin,
    Store,
    Run,
    Automate,
    Share,
    Browser,
}

impl Gateway {
    pub const ALL: [Self; 8] =
        [Self::Tool, Self::Find, Self::Admin, Self::Store, Self::Run, Self::Automate, Self::Share, Self::Browser];

    pub fn name(self) -> &'static str {
        match self {
            Self::Tool => "tool",
            Self::Find => "find",
            Self::Admin => "admin",
            Self::Store => "store",
            Self::Run => "run",
            Self::Automate => "automate",
            Self::Share => "share",
            Self::Browser => "browser",
        }
    }

    pub fn summary(self) -> &'static str {
        match self {
            Self::Tool => "Build JavaScript tools that you lack. Call help first.",
            Self::Find => "Search existing tools before building one.",
            Self::Admin => "Health, statistics, audit log, caches and anomalies.",
            Self::Store => "Secrets, memory, resources and prompts.",
            Self::Run => "Run any tool by name, or a one-off script.",
            Self::Automate => "Schedules, webhooks and pipelines.",
            Self::Share => "Marketplaces of ready-made tools.",
            Self::Browser => "Drive Chromium on sites that a person approves.",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|gateway| gateway.name() == name)
    }

    pub fn actions(self) -> impl Iterator<Item = &'static ActionSpec> {
        all().filter(move |action| action.gateway == Some(self))
    }
}

pub fn all() -> impl Iterator<Item = &'static ActionSpec> {
    actions::TABLES.iter().copied().flatten().copied()
}

pub fn find(name: &str) -> Option<&'static ActionSpec> {
    all().find(|action| action.name == name)
}

/// Whether a tool of this name could be taken for a gateway or an action. The original let tools have the browser's names.
pub fn is_reserved(name: &str) -> bool {
    name == "help"
        || Gateway::named(name).is_some()
        || find(name).is_some_and(|action| action.gateway.is_some_and(|gateway| gateway != Gateway::Browser))
}

impl ActionSpec {
    /// The first line of its description.
    pub fn summary(&self) -> &'static str {
        self.doc_lines.first().copied().unwrap_or_default().trim()
    }

    pub fn description(&self) -> String {
        self.doc_lines.iter().map(|line| line.trim()).collect::<Vec<_>>().join(" ")
    }

    /// A schema that stands by itself, with no references.
    pub fn args_schema(&self) -> Value {
        let settings = SchemaSettings::draft2020_12().with(|settings| settings.inline_subschemas = true);
        (self.args)(&mut settings.into_generator()).into()
    }
}

/// Declares actions: `name in Gateway for Role: Arguments { fields } -> Output;`. Use `in None` to keep one from MCP.
macro_rules! actions {
    ($(
        $(#[doc = $doc:literal])+
        $name:ident in $gateway:ident for $role:ident:
        $args:ident { $($(#[$field_meta:meta])* $field:ident: $type:ty,)* } -> $output:ty;
    )+) => {
        $(
            $(#[doc = $doc])+
            #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
            #[serde(deny_unknown_fields)]
            pub struct $args {
                $($(#[$field_meta])* pub $field: $type,)*
            }

            impl $crate::catalog::Action for $args {
                type Output = $output;
                const SPEC: &'static $crate::catalog::ActionSpec = &$crate::catalog::ActionSpec {
                    name: stringify!($name),
                    gateway: actions!(@gateway $gateway),
                    role: architect_model::actor::Role::$role,
                    doc_lines: &[$($doc),+],
                    args: schemars::SchemaGenerator::subschema_for::<$args>,
                    output: schemars::SchemaGenerator::subschema_for::<$output>,
                };
            }
        )+

        pub(super) const TABLE: &[&$crate::catalog::ActionSpec] = &[$(<$args as $crate::catalog::Action>::SPEC),+];
    };
    (@gateway None) => { None };
    (@gateway $gateway:ident) => { Some($crate::catalog::Gateway::$gateway) };
}

/// Declares the structs that actions return. Fields that are `None` are left out, since a model pays for each word.
macro_rules! outputs {
    ($($(#[$meta:meta])* $name:ident { $($fields:tt)* })+) => {
        $(outputs!(@fields $(#[$meta])* $name [] $($fields)*);)+
    };
    (@fields $(#[$meta:meta])* $name:ident [$($done:tt)*]) => {
        #[derive(Debug, Clone, serde::Serialize, serde::Deserialize, schemars::JsonSchema)]
        $(#[$meta])*
        pub struct $name { $($done)* }
    };
    (@fields $(#[$meta:meta])* $name:ident [$($done:tt)*] $(#[$field_meta:meta])* $field:ident: Option<$type:ty>, $($rest:tt)*) => {
        outputs!(@fields $(#[$meta])* $name [
            $($done)* $(#[$field_meta])* #[serde(skip_serializing_if = "Option::is_none")] pub $field: Option<$type>,
        ] $($rest)*);
    };
    (@fields $(#[$meta:meta])* $name:ident [$($done:tt)*] $(#[$field_meta:meta])* $field:ident: $type:ty, $($rest:tt)*) => {
        outputs!(@fields $(#[$meta])* $name [$($done)* $(#[$field_meta])* pub $field: $type,] $($rest)*);
    };
}
