//! Every action that Architect offers, declared once, and the messages that its services exchange.
//!
//! MCP help, REST, OpenAPI, the CLI and the dashboard's types all derive from this. It must never hold a handler.

#[macro_use]
pub mod catalog;

pub mod actions;
pub mod arguments;
pub mod openapi;
pub mod sandbox;

pub use architect_model::error::{Error, ErrorCode, Result};
