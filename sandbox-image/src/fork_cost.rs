//! Makes this process cheap to fork. A fork copies every page table, and a run then takes a fault for each page it uses.

use std::ffi::{c_int, c_void};
use std::ops::Range;

use crate::huge_pages::{self, Contents};

/// V8 maps nearly this much more than it needs for a piece of its heap, and keeps the part that is aligned to it.
const HEAP_ALIGNMENT: usize = 256 << 10;

/// Takes the place of the C library's, for the code that is linked into this program.
///
/// V8 asks for each piece of its heap at a random address, so that each needs three page tables of its own.
/// Without the hint the kernel puts them side by side, at an address that is still random for each jail.
/// Each piece is then backed by huge pages.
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
    let is_hint = !address.is_null() && flags & (libc::MAP_FIXED | libc::MAP_FIXED_NOREPLACE) == 0;
    let address = if is_hint && length < 1 << 24 { std::ptr::null_mut() } else { address };
    // SAFETY: the caller keeps the same contract.
    let mapped = unsafe {
        libc::syscall(libc::SYS_mmap, address, length, i64::from(protection), i64::from(flags), i64::from(file), offset)
            as *mut c_void
    };
    let is_heap = (protection, flags) == (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    if is_hint && is_heap && mapped != libc::MAP_FAILED {
        let start = mapped.addr().next_multiple_of(HEAP_ALIGNMENT);
        let kept = (length + page_size()).saturating_sub(HEAP_ALIGNMENT);
        // SAFETY: these pages lie within the new mapping, which nobody else knows of yet.
        unsafe { huge_pages::replace(whole_pages(start..start + kept), Contents::Zeros) };
    }
    mapped
}

fn page_size() -> usize {
    // SAFETY: this has no preconditions.
    unsafe { libc::getauxval(libc::AT_PAGESZ) as usize }
}

fn whole_pages(bytes: Range<usize>) -> Range<usize> {
    bytes.start.next_multiple_of(page_size())..bytes.end / page_size() * page_size()
}

/// The last step before the first fork.
pub fn settle() {
    settle_heap();
    // SAFETY: there is one thread, so the C library's heap is one range that ends at the break. The loader made the
    // tables read-only.
    unsafe {
        let end = libc::sbrk(0).addr();
        huge_pages::replace(whole_pages(end - libc::mallinfo2().arena..end), Contents::Same);
        huge_pages::replace(whole_pages(relocated_tables().unwrap_or_default()), Contents::SameReadOnly);
    }
    huge_pages::start_afresh();
}

/// The part of this program that the loader wrote addresses into, and that is thus no longer shared with its file.
fn relocated_tables() -> Option<Range<usize>> {
    // SAFETY: the kernel gives the address and the number of the program's headers, which stay mapped.
    let headers: &[libc::Elf64_Phdr] = unsafe {
        std::slice::from_raw_parts(libc::getauxval(libc::AT_PHDR) as *const _, libc::getauxval(libc::AT_PHNUM) as usize)
    };
    let find = |kind| headers.iter().find(|header| header.p_type == kind);
    let (own, tables) = (find(libc::PT_PHDR)?, find(libc::PT_GNU_RELRO)?);
    let start = headers.as_ptr().addr() - own.p_vaddr as usize + tables.p_vaddr as usize;
    Some(start..start + tables.p_memsz as usize)
}

/// Gives back what start-up freed, and fills the gaps that are left. A run's allocations then lie together on new
/// pages, instead of each copying one of the parent's.
fn settle_heap() {
    // SAFETY: these have no preconditions, and the filling is never used.
    unsafe {
        libc::malloc_trim(0);
        let fresh = libc::sbrk(0).addr().saturating_sub(libc::mallinfo2().keepcost);
        for size in (24..=1032).rev().step_by(16) {
            while libc::malloc(size).addr() < fresh {}
        }
    }
}
