//! Has the kernel cache the worker's file in huge pages.
//!
//! A fork does not copy the mappings of a file, so each run faults its code in again and unmaps it at exit.
//! In huge pages that is a few faults instead of seventy.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::Path;

/// Linux 6.1 and later know this advice.
const MADV_COLLAPSE: i32 = 25;

/// Only advice: where the kernel or the file system cannot follow it, runs are just slower.
pub fn cache_in_huge_pages(worker: &Path) -> std::io::Result<()> {
    let file = File::open(worker)?;
    let length = file.metadata()?.len() as usize;
    // SAFETY: the kernel picks the address, and the mapping is neither read nor written before it is removed.
    unsafe {
        let protection = libc::PROT_READ | libc::PROT_EXEC;
        let mapping = libc::mmap(std::ptr::null_mut(), length, protection, libc::MAP_PRIVATE, file.as_raw_fd(), 0);
        if mapping != libc::MAP_FAILED {
            libc::madvise(mapping, length, MADV_COLLAPSE);
            libc::munmap(mapping, length);
        }
    }
    Ok(())
}
