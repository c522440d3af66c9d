//! An allocator that counts what the process holds of `malloc`.

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

static HELD: AtomicUsize = AtomicUsize::new(0);
static PEAK: AtomicUsize = AtomicUsize::new(0);

#[global_allocator]
static ALLOCATOR: Counting = Counting;

struct Counting;

/// What glibc takes for a block, with its header.
fn cost(bytes: usize) -> usize {
    (bytes + 8).next_multiple_of(16).max(32)
}

fn count(freed: usize, taken: usize) {
    let change = taken.wrapping_sub(freed);
    PEAK.fetch_max(HELD.fetch_add(change, Relaxed).wrapping_add(change), Relaxed);
}

// SAFETY: every call goes to the system's allocator as it is.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        count(0, cost(layout.size()));
        // SAFETY: the caller keeps to the contract of this trait.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        count(cost(layout.size()), 0);
        // SAFETY: the caller keeps to the contract of this trait.
        unsafe { System.dealloc(block, layout) }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        count(cost(layout.size()), cost(size));
        // SAFETY: the caller keeps to the contract of this trait.
        unsafe { System.realloc(block, layout, size) }
    }
}

/// Does some work, and gives the most that it held at once.
pub fn peak_of<T>(work: impl FnOnce() -> T) -> (T, usize) {
    let before = HELD.load(Relaxed);
    PEAK.store(before, Relaxed);
    (work(), PEAK.load(Relaxed) - before)
}
