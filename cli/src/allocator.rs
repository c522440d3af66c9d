//! Settings of glibc's `malloc` that keep the process inside its limits. A command may change them, and a library may not.

use crate::startup_code;

/// Under `ulimit -v`, has all threads share one arena, since glibc would set 64 MiB of addresses aside for each.
pub fn fit_address_space() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if rustix::process::getrlimit(rustix::process::Resource::As).current.is_some() {
        // SAFETY: the call takes no pointer, and there is no other thread yet.
        unsafe { libc::mallopt(libc::M_ARENA_MAX, 1) };
    }
}

/// Readies the process for a budget. It has large blocks go back to the system when they are freed. After one such block, as of a page of
/// Parquet, glibc would otherwise keep up to 64 MiB for each thread.
pub fn fit_budget(budget: Option<usize>) {
    if budget.is_some_and(|budget| budget < startup_code::LARGEST_BUDGET) {
        startup_code::release();
    }
    if budget.is_some() {
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: the calls take no pointer, and no other thread allocates much yet.
        unsafe {
            /// This is just above the usual page of Parquet, 1 MiB, which is then reused and not mapped anew.
            const LARGEST_KEPT: libc::c_int = 1100 << 10;
            libc::mallopt(libc::M_MMAP_THRESHOLD, LARGEST_KEPT);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * LARGEST_KEPT);
        }
    }
}
