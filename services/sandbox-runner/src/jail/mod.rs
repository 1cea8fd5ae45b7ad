//! The worker's jail, and the processes that are forked in it.

mod diagnose;
mod huge_pages;
pub mod nsjail;
mod supply;

use std::io;
use std::os::fd::OwnedFd;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use rustix::net::{AddressFamily, SocketFlags, SocketType};
use rustix::process::{Signal, pidfd_send_signal};
use tokio::io::unix::AsyncFd;
use tokio::io::{AsyncReadExt, Interest};
use tokio::net::UnixStream;

pub use diagnose::explain_failure;
pub use supply::{JailHealth, Supply};

use crate::Options;

const START_PATIENCE: Duration = Duration::from_secs(30);

/// It ends, and every process in it, when the last reference is dropped or this process dies.
pub struct Jail {
    pub engine: String,
    control: Channel,
    _nsjail: tokio::process::Child,
}

/// A process that runs one tool once. Dropping it kills it.
pub struct Process {
    pub socket: UnixStream,
    pub pid_in_jail: i32,
    handle: OwnedFd,
    _jail: Arc<Jail>,
}

impl Drop for Process {
    fn drop(&mut self) {
        pidfd_send_signal(&self.handle, Signal::KILL).ok();
    }
}

/// The runner's end of a socket over which a jail hands out descriptors.
pub struct Channel(AsyncFd<OwnedFd>);

impl Channel {
    /// The second is for the jail.
    pub fn pair() -> io::Result<(Self, OwnedFd)> {
        let (ours, theirs) =
            rustix::net::socketpair(AddressFamily::UNIX, SocketType::SEQPACKET, SocketFlags::CLOEXEC, None)?;
        rustix::io::ioctl_fionbio(&ours, true)?;
        // SAFETY: an `OwnedFd` stays open, and keeps its number, for as long as it is held.
        Ok((Self(unsafe { AsyncFd::register_with_interest(ours, Interest::READABLE) }?), theirs))
    }

    pub async fn receive<const COUNT: usize>(&self) -> io::Result<(i32, [OwnedFd; COUNT])> {
        self.0.async_io(Interest::READABLE, |socket| architect_wire::receive_descriptors(socket)).await
    }

    async fn receive_text(&self) -> io::Result<String> {
        let mut text = [0; 64];
        let length = self.0.async_io(Interest::READABLE, |socket| Ok(rustix::io::read(socket, &mut text)?)).await?;
        Ok(String::from_utf8_lossy(&text[..length]).into_owned())
    }
}

impl Jail {
    /// The error names the cause and the fix.
    pub async fn start(options: &Options) -> Result<Arc<Self>, String> {
        if !options.worker.is_file() {
            let path = options.worker.display();
            return Err(format!(
                "Tools cannot run: {path} is missing. Keep architect-worker in the same folder as architect."
            ));
        }
        let mut config = nsjail::Config::for_worker();
        config.run_as(nsjail::User::Unprivileged);
        // ICU has its own zone data, and needs only the name.
        let zone = std::env::var("TZ").ok().and_then(|tz| architect_model::time::zone_named_by(&tz));
        config.variable("TZ", &zone.or_else(|| iana_time_zone::get_timezone().ok()).unwrap_or_else(|| "UTC".into()));
        config.worker(&options.worker, ["serve", &options.memory_mb.to_string()]);
        let (control, for_worker) = Channel::pair().map_err(|error| error.to_string())?;
        let (mut child, _config_file) =
            config.spawn(options, |command| command.stdin(for_worker).stdout(Stdio::null()))?;

        let mut stderr = child.stderr.take().expect("stderr is piped");
        match tokio::time::timeout(START_PATIENCE, control.receive_text()).await {
            Ok(Ok(engine)) if !engine.is_empty() => Ok(Arc::new(Self { engine, control, _nsjail: child })),
            _ => {
                let mut output = Vec::new();
                tokio::time::timeout(Duration::from_secs(1), stderr.read_to_end(&mut output)).await.ok();
                Err(explain_failure(&String::from_utf8_lossy(&output)))
            }
        }
    }

    pub async fn fork(self: &Arc<Self>) -> io::Result<Process> {
        rustix::io::write(&self.control.0, architect_wire::FORK_REQUEST)?;
        let (pid_in_jail, [socket, handle]) = tokio::time::timeout(START_PATIENCE, self.control.receive()).await??;
        let socket = std::os::unix::net::UnixStream::from(socket);
        socket.set_nonblocking(true)?;
        Ok(Process { socket: UnixStream::from_std(socket)?, pid_in_jail, handle, _jail: self.clone() })
    }
}

impl Process {
    /// A process that is waiting for its tool says nothing, so anything to read is the end of its socket.
    fn has_died(&self) -> bool {
        !self.socket.try_read(&mut [0]).is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
    }
}
