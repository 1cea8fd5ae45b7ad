//! Starts a program in a command's jail with the egress proxy in reach.
//!
//! A port can be opened only from inside the jail's network namespace, but the runner can then accept on it.

use std::net::TcpListener;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use crate::Result;

pub fn open_and_exec(socket_number: &str, program: &str, arguments: &[&str]) -> Result<()> {
    // SAFETY: the runner passes this descriptor for this purpose, and nothing else in the process knows of it.
    let to_runner = unsafe { OwnedFd::from_raw_fd(socket_number.parse()?) };
    let listener = TcpListener::bind(architect_wire::PROXY_ADDRESS)?;
    architect_wire::send_descriptors(to_runner, 0, [listener.as_fd()])?;
    Err(Command::new(program).args(arguments).exec().into())
}
