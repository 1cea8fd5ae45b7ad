//! The jail's first process. When it ends, the kernel ends every run in the jail.

use std::os::fd::{AsFd, OwnedFd};

use rustix::net::{self, AddressFamily, SocketFlags, SocketType};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use rustix::stdio::stdin;

use crate::confine::Confinement;
use crate::engine::{self, Engine};
use crate::{Result, fork_cost, huge_pages, memory, run};

pub fn serve(memory_bytes: usize) -> Result<()> {
    // With no I/O driver and no thread yet, a tokio runtime holds no descriptor, and so survives a fork.
    let executor = tokio::runtime::Builder::new_current_thread()
        .enable_time()
        .max_blocking_threads(1)
        .thread_stack_size(1 << 20)
        .build()?;
    let _inside_executor = executor.enter();
    let mut engine = Engine::new(memory_bytes)?;
    run::warm_up(&mut engine, &executor);

    // SAFETY: ignoring a signal installs no code. It has the kernel reap the runs.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
    memory::report_crashes_at_the_limit();
    huge_pages::start_afresh();
    let confinement = Confinement::seal_parent(memory::in_use()? + memory_bytes as u64)?;
    fork_cost::settle();
    rustix::io::write(stdin(), engine::NAME.as_bytes())?;

    // The socket closes when the runner ends, however it ends.
    while rustix::io::read(stdin(), &mut [0])? > 0 {
        let (for_runner, for_run) =
            net::socketpair(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::empty(), None)?;
        // SAFETY: this process has a single thread, so the child finds no lock held.
        match unsafe { libc::fork() } {
            -1 => return Err(std::io::Error::last_os_error().into()),
            0 => {
                drop(for_runner);
                confinement.enter_run(for_run)?;
                run::serve_one(&mut engine, &executor)
            }
            pid => hand_over(&for_runner, pid)?,
        }
    }
    Ok(())
}

/// A pidfd lets the runner kill the run from outside the jail, with no risk of a reused number.
fn hand_over(socket: &OwnedFd, pid: i32) -> Result<()> {
    let process = pidfd_open(Pid::from_raw(pid).ok_or("fork gave no pid")?, PidfdFlags::empty())?;
    Ok(architect_wire::send_descriptors(stdin(), pid, [socket.as_fd(), process.as_fd()])?)
}
