//! Every action that Architect offers, declared once, and the messages that its services exchange.
//!
//! MCP help, REST, OpenAPI, the CLI and the dashboard's types all derive from this. It must never hold a handler.

#[macro_use]
pub mod catalog;

/// Gives each message on the bus its subject and its reply.
macro_rules! messages {
    ($($message:ident on $subject:literal -> $reply:ty;)+) => {$(
        impl architect_bus::Message for $message {
            type Reply = $reply;
            const SUBJECT: &'static str = $subject;
        }
    )+};
}

pub mod actions;
pub mod arguments;
pub mod background;
pub mod browser;
pub mod marketplace;
pub mod openapi;
pub mod sandbox;

pub use architect_model::error::{Error, ErrorCode, Result};
