//! Makes this process cheap to fork. A fork copies every page table, and a run then takes a fault for each page it uses.

use std::ffi::{c_int, c_void};

/// Takes the place of the C library's, for the code that is linked into this program.
///
/// V8 asks for each piece of its heap at a random address, so that each needs three page tables of its own.
/// Without the hint the kernel puts them side by side, at an address that is still random for each jail.
///
/// # Safety
///
/// As for `mmap`. A hint is only a wish, so callers cannot rely on it.
#[unsafe(no_mangle)]
unsafe extern "C" fn mmap64(
    address: *mut c_void,
    length: usize,
    protection: c_int,
    flags: c_int,
    file: c_int,
    offset: i64,
) -> *mut c_void {
    let is_hint = flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) == 0 && length < 1 << 24;
    let address = if is_hint { std::ptr::null_mut() } else { address };
    // SAFETY: the caller keeps the same contract.
    unsafe {
        libc::syscall(libc::SYS_mmap, address, length, i64::from(protection), i64::from(flags), i64::from(file), offset)
            as *mut c_void
    }
}

/// Gives back what start-up freed, and fills the gaps that are left. A run's allocations then lie together on new
/// pages, instead of each copying one of the parent's.
pub fn settle_heap() {
    // SAFETY: these have no preconditions, and the filling is never used.
    unsafe {
        libc::malloc_trim(0);
        let fresh = libc::sbrk(0).addr().saturating_sub(libc::mallinfo2().keepcost);
        for size in (24..=1032).rev().step_by(16) {
            while libc::malloc(size).addr() < fresh {}
        }
    }
}
