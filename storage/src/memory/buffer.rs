//! Owned, mutable bytes that are counted against the budget for as long as they live.

use std::ops::{Deref, DerefMut};
use std::ptr::{self, NonNull};
use std::slice;
use std::sync::Arc;

use draupnir_cursors::Result;

use super::ledger::Ledger;

/// From this size on, rounding up to the smallest common page wastes less than half.
const LARGE: usize = 4096;

/// What a common `malloc` adds to a request, at worst: a header and rounding to its smallest chunk.
const MALLOC_OVERHEAD: usize = 24;

/// Bytes from a [`Budget`](super::Budget), aligned to 8, or to a page if there are 4 KiB or more.
pub struct Buffer {
    start: NonNull<u8>,
    len: usize,
    /// The bytes owned: a boxed slice of words below [`LARGE`], else pages of the heap.
    capacity: usize,
    /// Absent if nothing is owned.
    ledger: Option<Arc<Ledger>>,
}

// SAFETY: a buffer owns its bytes alone, as a `Box<[u8]>` does.
unsafe impl Send for Buffer {}
// SAFETY: a shared buffer only lends shared slices.
unsafe impl Sync for Buffer {}

impl Buffer {
    /// A buffer of no bytes, which costs nothing.
    pub const fn empty() -> Buffer {
        Buffer { start: NonNull::<u64>::dangling().cast(), len: 0, capacity: 0, ledger: None }
    }

    /// What a buffer of `len` bytes costs. It saturates, so that an absurd size is refused like any other.
    pub(super) fn cost(ledger: &Ledger, len: usize) -> usize {
        if is_small(len) {
            len.next_multiple_of(8) + MALLOC_OVERHEAD
        } else {
            len.checked_next_multiple_of(ledger.system_page).unwrap_or(usize::MAX)
        }
    }

    /// Allocates, if that needs no eviction.
    #[inline]
    pub(super) fn try_new(ledger: &Arc<Ledger>, len: usize, zeroed: bool) -> Result<Option<Buffer>> {
        if len == 0 {
            return Ok(Some(Buffer::empty()));
        }
        let cost = Buffer::cost(ledger, len);
        if is_small(len) {
            return Ok(ledger.charge(cost)?.then(|| {
                let words = Box::leak(vec![0u64; len.div_ceil(8)].into_boxed_slice());
                let capacity = size_of_val(words);
                Buffer { start: NonNull::from(words).cast(), len, capacity, ledger: Some(ledger.clone()) }
            }));
        }
        Ok(ledger.take_pages(cost)?.map(|pages| {
            // SAFETY: the kernel never picks address zero for a mapping.
            let start = unsafe { NonNull::new_unchecked(ptr::with_exposed_provenance_mut(pages.start)) };
            let mut buffer = Buffer { start, len, capacity: cost, ledger: Some(ledger.clone()) };
            if zeroed {
                buffer[..pages.dirty.min(len)].fill(0);
            }
            buffer
        }))
    }

    /// The whole words among the bytes.
    #[inline]
    pub fn words(&self) -> &[u64] {
        // SAFETY: the bytes are initialised and aligned to 8, and any bits are a word.
        unsafe { slice::from_raw_parts(self.start.as_ptr().cast(), self.len / 8) }
    }

    /// The whole words among the bytes.
    #[inline]
    pub fn words_mut(&mut self) -> &mut [u64] {
        // SAFETY: the bytes are initialised and aligned to 8, any bits are a word, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr().cast(), self.len / 8) }
    }

    /// Keeps the first `len` bytes, in place. A large buffer returns the pages past them, but never its first.
    pub fn truncate(&mut self, len: usize) {
        self.len = self.len.min(len);
        let Some(ledger) = &self.ledger else { return };
        let kept = self.len.max(1).next_multiple_of(ledger.system_page);
        if kept < self.capacity {
            let start = self.start.addr().get();
            ledger.return_pages(start + kept..start + self.capacity);
            self.capacity = kept;
        }
    }

    /// The bytes that dropping the buffer gives back to the budget.
    pub fn footprint(&self) -> usize {
        if (1..LARGE).contains(&self.capacity) { self.capacity + MALLOC_OVERHEAD } else { self.capacity }
    }
}

/// Whether `len` is still below [`LARGE`] when rounded up to words.
fn is_small(len: usize) -> bool {
    len <= LARGE - 8
}

impl Drop for Buffer {
    #[inline]
    fn drop(&mut self) {
        let Some(ledger) = &self.ledger else { return };
        if self.capacity < LARGE {
            let words = ptr::slice_from_raw_parts_mut(self.start.as_ptr().cast::<u64>(), self.capacity / 8);
            // SAFETY: this is the slice that `try_new` leaked.
            drop(unsafe { Box::from_raw(words) });
            ledger.refund(self.footprint());
        } else {
            let start = self.start.addr().get();
            ledger.return_pages(start..start + self.capacity);
        }
    }
}

impl Deref for Buffer {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: the buffer owns `len` bytes there. Boxed words start as zeros, and mapped memory is always
        // initialised.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Buffer {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: the buffer owns `len` initialised bytes there, and the borrow is exclusive.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Default for Buffer {
    fn default() -> Buffer {
        Buffer::empty()
    }
}
