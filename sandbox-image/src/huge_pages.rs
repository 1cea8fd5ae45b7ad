//! Backs memory with pieces of huge pages. Where the kernel has none to give, they are ordinary pages.
//!
//! One fault then does the work of 512, and a fork or an exit handles the pieces of one page in batches.

use std::cell::Cell;
use std::ffi::c_void;
use std::ops::Range;

const HUGE_PAGE_BYTES: usize = 2 << 20;

/// A huge page stays whole while any piece of it is in use, but only the pieces count against the memory cap.
const MOST_FOR_ONE_PROCESS: usize = 8;

thread_local! {
    static TAKEN: Cell<usize> = const { Cell::new(0) };
    /// What is left of the last huge page, as its address and length.
    static STOCK: Cell<(usize, usize)> = const { Cell::new((0, 0)) };
}

fn pointer(address: usize) -> *mut c_void {
    std::ptr::with_exposed_provenance_mut(address)
}

fn new_huge_page() -> Option<usize> {
    if TAKEN.replace(TAKEN.get() + 1) >= MOST_FOR_ONE_PROCESS {
        return None;
    }
    let (protection, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: only the new mapping is touched.
    unsafe {
        let mapped = libc::mmap(std::ptr::null_mut(), 2 * HUGE_PAGE_BYTES, protection, flags, -1, 0);
        let start =
            (mapped != libc::MAP_FAILED).then(|| mapped.expose_provenance().next_multiple_of(HUGE_PAGE_BYTES))?;
        let before = start - mapped.addr();
        libc::munmap(mapped, before);
        libc::munmap(pointer(start + HUGE_PAGE_BYTES), HUGE_PAGE_BYTES - before);
        libc::madvise(pointer(start), HUGE_PAGE_BYTES, libc::MADV_HUGEPAGE);
        pointer(start).cast::<u8>().write_volatile(0);
        Some(start)
    }
}

/// What the pages that take another's place must hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Contents {
    Zeros,
    Same,
    SameReadOnly,
}

/// Stops early if this process can have no more huge pages, which leaves the rest as it was.
///
/// # Safety
///
/// `pages` must be whole pages of private memory that is not executable, and `contents` must be true of them.
/// No other thread may write to them meanwhile.
pub unsafe fn replace(mut pages: Range<usize>, contents: Contents) {
    while !pages.is_empty() {
        let stock = Some(STOCK.take()).filter(|(_, left)| *left > 0);
        let Some((piece, left)) = stock.or_else(|| Some((new_huge_page()?, HUGE_PAGE_BYTES))) else { return };
        let length = left.min(pages.len());
        STOCK.set((piece + length, left - length));
        let (piece, place) = (pointer(piece), pointer(pages.start));
        // SAFETY: the piece is ours alone, and it holds what the caller's pages hold when it takes their place.
        unsafe {
            if contents != Contents::Zeros {
                std::ptr::copy_nonoverlapping(place.cast::<u8>(), piece.cast(), length);
            }
            if contents == Contents::SameReadOnly {
                assert_eq!(libc::mprotect(piece, length, libc::PROT_READ), 0);
            }
            // A failure may have unmapped the place already.
            if libc::mremap(piece, length, length, libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED, place) != place {
                crate::memory::report_exhausted();
            }
        }
        pages.start += length;
    }
}

/// Before a fork, after which writing to the stock would copy it page by page.
pub fn start_afresh() {
    TAKEN.set(0);
    let (start, length) = STOCK.take();
    // SAFETY: nothing else refers to the stock.
    unsafe { libc::munmap(pointer(start), length) };
}
