//! Narrows the jail's allow-list (`nsjail/worker.kafel`) twice: once start-up is over, and again in each run.

use std::os::fd::OwnedFd;

use rustix::process::{Resource, Rlimit, setrlimit};
use rustix::stdio::{dup2_stderr, dup2_stdin, stdout};
use seccompiler::{
    BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter, SeccompRule,
};

use crate::Result;

/// What only the dynamic loader needed.
const START_UP_ONLY: &[i64] = &[libc::SYS_execveat, libc::SYS_openat, libc::SYS_newfstatat, libc::SYS_statx];

/// What only the parent needs, to make runs and hand them over.
const PARENT_ONLY: &[i64] =
    &[libc::SYS_socketpair, libc::SYS_sendmsg, libc::SYS_pidfd_open, libc::SYS_prlimit64, libc::SYS_seccomp];

pub struct Confinement {
    run_filter: BpfProgram,
    data_limit: u64,
}

impl Confinement {
    pub fn seal_parent(data_limit: u64) -> Result<Self> {
        seccompiler::apply_filter(&refusing(START_UP_ONLY, None)?)?;
        // WebCrypto works on a thread. Any other clone is a fork.
        let without_thread_flag = SeccompCmpOp::MaskedEq(libc::CLONE_THREAD as u64);
        let fork = SeccompRule::new(vec![SeccompCondition::new(0, SeccompCmpArgLen::Dword, without_thread_flag, 0)?])?;
        Ok(Self { run_filter: refusing(PARENT_ONLY, Some((libc::SYS_clone, fork)))?, data_limit })
    }

    /// Leaves the run with its own socket, in place of the parent's, and nothing else.
    pub fn enter_run(&self, socket: OwnedFd) -> Result<()> {
        dup2_stdin(socket)?;
        // Standard error leads to the server's log, where nothing is redacted. Standard output leads nowhere.
        dup2_stderr(stdout())?;
        setrlimit(Resource::Data, Rlimit { current: Some(self.data_limit), maximum: Some(self.data_limit) })?;
        Ok(seccompiler::apply_filter(&self.run_filter)?)
    }
}

fn refusing(always: &[i64], sometimes: Option<(i64, SeccompRule)>) -> Result<BpfProgram> {
    let rules = always.iter().map(|call| (*call, Vec::new())).chain(sometimes.map(|(call, rule)| (call, vec![rule])));
    let refusal = SeccompAction::Errno(libc::EPERM as u32);
    Ok(SeccompFilter::new(rules.collect(), SeccompAction::Allow, refusal, std::env::consts::ARCH.try_into()?)?
        .try_into()?)
}
