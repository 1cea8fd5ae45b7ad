//! Who is asking, and what each role may do.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::word_enum;

word_enum! {
    Role {
        Peer = "peer",
        Viewer = "viewer",
        Agent = "agent",
        Approver = "approver",
        Admin = "admin",
    }
}

impl Role {
    /// Each role may do all that the ones before it may.
    pub fn includes(self, needed: Role) -> bool {
        self as u8 >= needed as u8
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Actor {
    /// As the audit log shows it, such as `token:ci` or `cli:ada`.
    pub name: String,
    pub role: Role,
    /// It sees and runs only the tools that all of these have.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub personas: Vec<String>,
}

impl Actor {
    pub fn new(name: impl Into<String>, role: Role) -> Self {
        Self { name: name.into(), role, personas: Vec::new() }
    }

    pub fn is_person(&self) -> bool {
        self.role.includes(Role::Approver)
    }

    /// Whatever arrives over MCP was written by a model, whoever's token it carries.
    pub fn at_most_agent(self) -> Self {
        if self.is_person() { Self { role: Role::Agent, ..self } } else { self }
    }
}
