//! What the process has resident beyond the count of its budget: pages of code, and the gaps in `malloc`'s memory.
//!
//! A budget sets a fixed amount aside for those. How much they really take depends on the kernel and on the order of the
//! allocations, so a budget that bounds its whole process measures them. Any other budget assumes the worst of the gaps.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::region;

/// The process is measured whenever this fraction of its bound has been allocated. One measurement takes about 3 µs.
const SAMPLE_SHARE: usize = 128;

/// What the process may grow by between two measurements, beside what is allocated: a kernel may map 2 MiB of code at one fault.
const MARGIN: usize = 2 << 20;

/// Spilling frees many small buffers between others that stay, and `malloc` keeps the gaps. This is the most that was measured,
/// with symbols on disk.
const MOST_GAPS: usize = 3 << 20;

/// A limit below this has too few buffers to leave gaps, and a larger one leaves at most a fraction of the rest to them.
const GAPLESS_LIMIT: usize = 4 << 20;
const GAPS_SHARE: usize = 6;

/// Says how much a budget may count, given the overhead of its process.
pub(super) struct OverheadGauge {
    bound: usize,
    /// From what the budget counts to the most that it may.
    room: Box<dyn Fn(usize) -> Option<usize> + Send + Sync>,
    allocated: AtomicUsize,
}

impl OverheadGauge {
    /// Measures a process against the most that it may have resident.
    pub fn new(bound: usize, resident: impl Fn() -> Option<usize> + Send + Sync + 'static) -> Self {
        let margin = MARGIN + bound / SAMPLE_SHARE;
        let room = move |committed| Some(bound.saturating_sub(resident()?.saturating_sub(committed) + margin));
        Self { bound, room: Box::new(room), allocated: AtomicUsize::new(0) }
    }

    /// Measures nothing, and keeps a reserve for the gaps out of a limit.
    pub fn assumed(limit: usize) -> Self {
        let room = limit - MOST_GAPS.min(limit.saturating_sub(GAPLESS_LIMIT) / GAPS_SHARE);
        Self { bound: limit, room: Box::new(move |_| Some(room)), allocated: AtomicUsize::new(0) }
    }

    /// The gauge of this process, on a system that has `/proc`.
    pub fn of_process(bound: usize) -> Option<Self> {
        let file = File::open("/proc/self/statm").ok()?;
        Some(Self::new(bound, move || {
            let mut line = [0; 128];
            let length = file.read_at(&mut line, 0).ok()?;
            let pages: usize = str::from_utf8(&line[..length]).ok()?.split(' ').nth(1)?.parse().ok()?;
            Some(pages * region::system_page())
        }))
    }

    /// Notes an allocation. If a measurement is due, it gives the most that the budget may count, which now counts `committed`.
    pub fn room_after(&self, bytes: usize, committed: usize) -> Option<usize> {
        if self.allocated.fetch_add(bytes, Relaxed) + bytes < self.bound / SAMPLE_SHARE {
            return None;
        }
        self.allocated.store(0, Relaxed);
        (self.room)(committed)
    }
}
