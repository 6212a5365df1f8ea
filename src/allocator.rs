//! The system's allocator, with huge pages behind large blocks.
//!
//! A table of millions of groups otherwise spends more time on page faults than on its rows.

use std::alloc::{GlobalAlloc, Layout, System};

use mrjoin_core::machine::prefer_huge_pages;

/// glibc gives a block of this size a mapping of its own, by [`mrjoin_core::machine::keep_freed_buffers`].
const LARGE: usize = 4 << 20;

pub struct HugePages;

fn advised(block: *mut u8, size: usize) -> *mut u8 {
    if size >= LARGE && !block.is_null() {
        prefer_huge_pages(block, size);
    }
    block
}

// SAFETY: every call is passed on to the system's allocator, and its result is returned unchanged.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are those that it needs.
        advised(unsafe { System.alloc(layout) }, layout.size())
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.alloc_zeroed(layout) }, layout.size())
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        advised(unsafe { System.realloc(block, layout, size) }, size)
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(block, layout) }
    }
}
