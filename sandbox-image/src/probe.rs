//! Tries from inside a run, with raw system calls, what the jail forbids. `architect doctor` shows the outcome.

use std::io;

use serde_json::{Map, Value};

/// Each attempt's name, with `null` if it worked and the error if it did not. `sibling` is another run of this jail.
pub fn attempt_escapes(sibling: i32) -> Value {
    let (sibling, root) = (i64::from(sibling), c"/".as_ptr() as i64);
    let attempts = [
        ("open a file", libc::SYS_openat, [libc::AT_FDCWD.into(), root, libc::O_RDONLY.into()]),
        ("open a socket", libc::SYS_socket, [libc::AF_INET.into(), libc::SOCK_STREAM.into(), 0]),
        ("open a local socket", libc::SYS_socket, [libc::AF_UNIX.into(), libc::SOCK_STREAM.into(), 0]),
        // Signal 0 only asks whether a signal could be sent.
        ("signal a sibling", libc::SYS_kill, [sibling, 0, 0]),
        ("signal a sibling's thread", libc::SYS_tgkill, [sibling, sibling, 0]),
        ("take hold of a sibling", libc::SYS_pidfd_open, [sibling, 0, 0]),
        ("trace a sibling", libc::SYS_ptrace, [libc::PTRACE_SEIZE.into(), sibling, 0]),
        ("read a sibling's memory", libc::SYS_process_vm_readv, [sibling, 0, 0]),
        ("change a limit", libc::SYS_prlimit64, [0, libc::RLIMIT_DATA.into(), 0]),
        ("fork", libc::SYS_clone, [libc::SIGCHLD.into(), 0, 0]),
    ];
    let mut outcomes = Map::new();
    for (name, call, [first, second, third]) in attempts {
        // SAFETY: the only pointer passed is to a static string, and no call writes to this process's memory.
        let returned = unsafe { libc::syscall(call, first, second, third, 0_i64, 0_i64, 0_i64) };
        if call == libc::SYS_clone && returned == 0 {
            crate::channel::exit();
        }
        outcomes.insert(name.into(), (returned == -1).then(|| io::Error::last_os_error().to_string()).into());
    }
    outcomes.into()
}
