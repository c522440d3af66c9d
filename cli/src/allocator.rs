//! Keeps the process inside its budget in the ways that a library may not: through its own code and its `malloc`.

use std::ffi::{c_int, c_void};

/// Under a larger budget, code is lost in the slack.
const SMALL_BUDGET: usize = 256 << 20;

/// What Python keeps resident once it has started, besides its code, as measured.
const INTERPRETER_BYTES: usize = 6 << 20;

/// The part of a budget that is the engine's.
pub fn for_engine(budget: usize) -> usize {
    if crate::SCRIPT.get().is_some() { (budget - INTERPRETER_BYTES).max(draupnir::MINIMUM_MEMORY) } else { budget }
}

/// Readies the process for a run in a budget.
pub fn make(budget: usize) {
    fix_malloc();
    if budget < SMALL_BUDGET {
        release_code();
    }
}

/// Under `ulimit -v`, has all threads share one arena of `malloc`, since glibc would set 64 MiB aside for each.
pub fn fit_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: `getrlimit` only writes to the structure that it is lent, and there is no other thread yet.
    unsafe {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        if libc::getrlimit(libc::RLIMIT_AS, &mut limit) == 0 && limit.rlim_cur != libc::RLIM_INFINITY {
            libc::mallopt(libc::M_ARENA_MAX, 1);
        }
    }
}

/// After one large block is freed, such as a page of Parquet, glibc would keep up to 64 MiB for each thread.
fn fix_malloc() {
    /// Just above the usual page, which is then reused and not mapped anew.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    const KEPT: c_int = 1100 << 10;
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it takes no pointer, and no other thread allocates much yet.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, KEPT);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * KEPT);
    }
}

/// Unmaps the pages of this binary, or of an interpreter and all its libraries, that are never written. Those that are needed again come back from the page cache.
///
/// The relocations, the command line and the front end leave about 3 MiB behind.
fn release_code() {
    unsafe extern "C" fn release(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
        // SAFETY: the loader lends the description of an object, with that many headers.
        let (base, headers) = unsafe {
            ((*object).dlpi_addr, std::slice::from_raw_parts((*object).dlpi_phdr, (*object).dlpi_phnum.into()))
        };
        // No system has larger pages, so these ranges have no part of another segment.
        const PAGE: usize = 64 << 10;
        for header in headers.iter().filter(|it| it.p_type == libc::PT_LOAD && it.p_flags & libc::PF_W == 0) {
            let first = (base + header.p_vaddr) as usize;
            let (start, end) = (first.next_multiple_of(PAGE), (first + header.p_filesz as usize) / PAGE * PAGE);
            let address = std::ptr::with_exposed_provenance_mut(start);
            // SAFETY: these pages are as in the file, from which the kernel fills them again.
            unsafe { libc::madvise(address, end.saturating_sub(start), libc::MADV_DONTNEED) };
        }
        crate::SCRIPT.get().is_none().into()
    }
    // SAFETY: the callback keeps nothing that it is lent.
    unsafe { libc::dl_iterate_phdr(Some(release), std::ptr::null_mut()) };
}
