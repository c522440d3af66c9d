//! Anonymous mappings: the system calls under the heap.
//!
//! A region is address space. Only the pages of it that were touched, and not purged since, are memory.

use std::io;
use std::ops::Range;
use std::ptr;

use memmap2::{MmapMut, MmapRaw};

/// The size of a transparent huge page on x86-64, and on AArch64 with 4 KiB pages.
pub(super) const HUGE_PAGE: usize = 2 << 20;

/// The size of the system's pages.
pub(super) fn system_page() -> usize {
    // SAFETY: `sysconf` only reads a constant of the process.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    usize::try_from(size).unwrap_or(4096)
}

/// A mapping that reads as zeros at first, and is unmapped on drop.
///
/// Every buffer keeps the heap alive, and the heap its regions, so nothing points into a region that is dropped.
pub(super) struct Region {
    mapping: MmapRaw,
    /// The addresses of the aligned part of the mapping.
    pub usable: Range<usize>,
}

impl Region {
    /// Maps `length` bytes. If `huge`, they start at a huge page and ask to be backed by huge pages.
    pub fn map(length: usize, huge: bool) -> io::Result<Region> {
        let mapping = MmapRaw::from(MmapMut::map_anon(if huge { length + HUGE_PAGE } else { length })?);
        let base = mapping.as_mut_ptr().expose_provenance();
        let start = if huge { base.next_multiple_of(HUGE_PAGE) } else { base };
        let region = Region { mapping, usable: start..start + length };
        region.allow_huge_pages(huge);
        Ok(region)
    }

    /// Says whether faults and the kernel's background merging may make huge pages here.
    #[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "only Linux takes this advice"))]
    pub fn allow_huge_pages(&self, allow: bool) {
        // A kernel with no huge pages refuses the advice.
        #[cfg(target_os = "linux")]
        let _ = self.mapping.advise(if allow { memmap2::Advice::HugePage } else { memmap2::Advice::NoHugePage });
    }
}

/// Gives pages back to the system. They read as zeros afterwards.
///
/// # Safety
///
/// The range must be whole pages of live regions, and nothing may refer to it.
pub(super) unsafe fn purge(range: Range<usize>) -> io::Result<()> {
    let start = ptr::with_exposed_provenance_mut(range.start);
    let done = if cfg!(target_os = "linux") {
        // SAFETY: the caller promises that the contents are of use to nobody.
        unsafe { libc::madvise(start, range.len(), libc::MADV_DONTNEED) == 0 }
    } else {
        // Other systems take the advice as a mere hint, so fresh pages are mapped over the old, which memmap2 cannot
        // do.
        let flags = libc::MAP_PRIVATE | libc::MAP_ANON | libc::MAP_FIXED;
        // SAFETY: the caller promises that the range is ours, and that its contents are of use to nobody.
        unsafe { libc::mmap(start, range.len(), libc::PROT_READ | libc::PROT_WRITE, flags, -1, 0) != libc::MAP_FAILED }
    };
    if done { Ok(()) } else { Err(io::Error::last_os_error()) }
}

/// Asks `malloc` to give its free pages back to the system, where there is a call for that.
pub(super) fn trim_malloc() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and frees nothing that is in use.
    unsafe {
        libc::malloc_trim(0);
    }
}
