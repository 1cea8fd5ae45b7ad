//! The memory cap is `RLIMIT_DATA`, which counts typed arrays as well as the heap. This reports hitting it by name.

use std::alloc::{GlobalAlloc, Layout, System};

use architect_wire::{Header, Kind};
use rustix::process::{Resource, Rlimit, setrlimit};

use crate::Result;

/// Allocates nothing, since there is nothing left.
pub fn report_exhausted() -> ! {
    let frame = Header { kind: Kind::OutOfMemory, id: 0, text_length: 0, bytes_length: 0 }.encode();
    rustix::io::write(rustix::stdio::stdin(), &frame).ok();
    crate::channel::exit()
}

/// What the kernel already counts against the limit: mostly V8's reservations. With no `/proc` to ask, this looks
/// for the lowest limit under which one more page can be had.
pub fn in_use() -> Result<u64> {
    let set_limit = |bytes| setrlimit(Resource::Data, Rlimit { current: bytes, maximum: None });
    let (mut too_low, mut enough) = (1_u64, 1 << 34);
    while enough - too_low > 1 << 16 {
        let middle = too_low.midpoint(enough);
        set_limit(Some(middle))?;
        if can_map(1) { enough = middle } else { too_low = middle }
    }
    set_limit(None)?;
    Ok(enough)
}

fn can_map(bytes: usize) -> bool {
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the kernel picks the address, and the pages are unmapped without being touched.
    unsafe {
        let pages = libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0);
        pages != libc::MAP_FAILED && libc::munmap(pages, bytes) == 0
    }
}

/// Where the engine's C and C++ do not check an allocation, they crash. With no memory left, that is the cause.
pub fn report_crashes_at_the_limit() {
    extern "C" fn on_crash(_signal: libc::c_int) {
        if can_map(2 << 20) { crate::channel::exit() } else { report_exhausted() }
    }
    for signal in [libc::SIGABRT, libc::SIGILL, libc::SIGSEGV, libc::SIGTRAP] {
        // SAFETY: the handler makes plain system calls, allocates nothing, and never returns.
        unsafe { libc::signal(signal, on_crash as *const () as libc::sighandler_t) };
    }
}

/// Rust would abort on a failed allocation, which the runner could only call a crash.
struct Reporting;

#[global_allocator]
static ALLOCATOR: Reporting = Reporting;

fn checked(pointer: *mut u8) -> *mut u8 {
    if pointer.is_null() { report_exhausted() } else { pointer }
}

// SAFETY: every call is passed to the system allocator as it is.
unsafe impl GlobalAlloc for Reporting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { System.realloc(pointer, layout, size) })
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { System.dealloc(pointer, layout) }
    }
}
