//! Gives back the pages of code that the command has needed only to start.
//!
//! The kernel maps the neighbours of each page that runs, so the loader, the command line and the front end leave about 4 MiB
//! resident, and those count against the budget. Setting them aside instead would take a quarter of the working memory of the
//! smallest budget, in which a database then cannot read Parquet.

use std::ffi::{c_int, c_void};

/// From this budget on, the 1/32 of it that is set aside covers those pages twice over.
pub const LARGEST_BUDGET: usize = 256 << 20;

/// Unmaps the pages of this binary, or of an interpreter and all its libraries, that are never written. A page that is needed
/// again comes back from the page cache.
pub fn release() {
    unsafe extern "C" fn release_object(object: *mut libc::dl_phdr_info, _: usize, _: *mut c_void) -> c_int {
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
    unsafe { libc::dl_iterate_phdr(Some(release_object), std::ptr::null_mut()) };
}
