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
    let Some(budget) = budget else { return };
    let is_small = budget < startup_code::LARGEST_BUDGET;
    if is_small {
        startup_code::release();
    }
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        /// This is just above the usual page of Parquet, 1 MiB, which is then reused and not mapped anew.
        const LARGEST_KEPT: libc::c_int = 1100 << 10;
        /// This is the value that glibc starts with. Keeping the pages of Parquet was measured to leave 3 MiB of gaps, which a
        /// small budget has no room for.
        const LARGEST_KEPT_IF_SMALL: libc::c_int = 128 << 10;
        let largest_kept = if is_small { LARGEST_KEPT_IF_SMALL } else { LARGEST_KEPT };
        // SAFETY: the calls take no pointer, and no other thread allocates much yet.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, largest_kept);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * largest_kept);
        }
    }
}
