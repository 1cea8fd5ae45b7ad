//! The first process of a command's jail, which starts the program and reports how it ended.
//!
//! The program cannot be first itself: the kernel drops the signals that such a process sends itself, even `abort`.

use std::net::TcpListener;
use std::os::fd::{AsFd, FromRawFd, OwnedFd};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

use crate::Result;

/// A port can be opened only from inside the jail's network namespace, but the runner can then accept on it.
pub fn open_proxy_port(socket_number: &str) -> Result<()> {
    // SAFETY: the runner passes this descriptor for this purpose, and nothing else in the process knows of it.
    let to_runner = unsafe { OwnedFd::from_raw_fd(socket_number.parse()?) };
    let listener = TcpListener::bind(architect_wire::PROXY_ADDRESS)?;
    Ok(architect_wire::send_descriptors(to_runner, 0, [listener.as_fd()])?)
}

/// Exits as a shell would report the program's end.
pub fn run(program: &str, arguments: &[&str]) -> Result<()> {
    let status = Command::new(program).args(arguments).status()?;
    std::process::exit(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
}
