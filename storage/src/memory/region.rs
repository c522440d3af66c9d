//! Anonymous mappings: the system calls under the heap.
//!
//! A region is address space. Only the pages of it that were touched, and not purged since, are memory.

use std::io;
use std::ops::Range;
use std::ptr;

/// The size of a transparent huge page on x86-64, and on AArch64 with 4 KiB pages.
pub(super) const HUGE_PAGE: usize = 2 << 20;

const ACCESS: libc::c_int = libc::PROT_READ | libc::PROT_WRITE;
const ANONYMOUS: libc::c_int = libc::MAP_PRIVATE | libc::MAP_ANON;

/// The size of the system's pages.
pub(super) fn system_page() -> usize {
    // SAFETY: `sysconf` only reads a constant of the process.
    let size = unsafe { libc::sysconf(libc::_SC_PAGESIZE) };
    usize::try_from(size).unwrap_or(4096)
}

/// A mapping that reads as zeros at first, and is unmapped on drop.
pub(super) struct Region {
    mapped: Range<usize>,
    /// The aligned part of the mapping.
    pub usable: Range<usize>,
}

impl Region {
    /// Maps `length` bytes. If `huge`, they start at a huge page and ask to be backed by huge pages.
    pub fn map(length: usize, huge: bool) -> io::Result<Region> {
        let padded = if huge { length + HUGE_PAGE } else { length };
        // SAFETY: a new anonymous mapping, at an address that the kernel picks, aliases nothing.
        let address = unsafe { libc::mmap(ptr::null_mut(), padded, ACCESS, ANONYMOUS, -1, 0) };
        if address == libc::MAP_FAILED {
            return Err(io::Error::last_os_error());
        }
        let base = address.expose_provenance();
        let start = if huge { base.next_multiple_of(HUGE_PAGE) } else { base };
        let region = Region { mapped: base..base + padded, usable: start..start + length };
        region.allow_huge_pages(huge);
        Ok(region)
    }

    /// Says whether faults and the kernel's background merging may make huge pages here.
    #[cfg(target_os = "linux")]
    pub fn allow_huge_pages(&self, allow: bool) {
        let advice = if allow { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: the range is ours and the advice changes no contents. A kernel with no huge pages refuses it.
        unsafe { libc::madvise(pointer(self.mapped.start), self.mapped.len(), advice) };
    }

    #[cfg(not(target_os = "linux"))]
    pub fn allow_huge_pages(&self, _allow: bool) {}
}

impl Drop for Region {
    fn drop(&mut self) {
        // SAFETY: every buffer keeps the heap alive, and the heap its regions, so nothing points here any more.
        unsafe { libc::munmap(pointer(self.mapped.start), self.mapped.len()) };
    }
}

/// Gives pages back to the system. They read as zeros afterwards.
///
/// # Safety
///
/// The range must be whole pages of live regions, and nothing may refer to it.
pub(super) unsafe fn purge(range: Range<usize>) -> io::Result<()> {
    let start = pointer(range.start);
    let done = if cfg!(target_os = "linux") {
        // SAFETY: the caller promises that the contents are of use to nobody.
        unsafe { libc::madvise(start, range.len(), libc::MADV_DONTNEED) == 0 }
    } else {
        // SAFETY: as above. Other systems take the advice as a mere hint, so fresh pages are mapped over the old.
        unsafe { libc::mmap(start, range.len(), ACCESS, ANONYMOUS | libc::MAP_FIXED, -1, 0) != libc::MAP_FAILED }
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

fn pointer(address: usize) -> *mut libc::c_void {
    ptr::with_exposed_provenance_mut(address)
}
