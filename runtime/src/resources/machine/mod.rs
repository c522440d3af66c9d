//! What the machine and the limits of the process allow, for the defaults and the bounds of the resources.

mod control_groups;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use super::MINIMUM_MEMORY;

/// A pipeline nests one call for each join of a body, of which there may be a thousand. Untouched stack costs nothing.
pub(crate) const STACK_BYTES: usize = 32 << 20;

/// The budget on a system that will not say how much memory it has.
const FALLBACK_MEMORY: usize = 1 << 30;

/// The address space that glibc sets aside for the `malloc` of each thread.
const ARENA_BYTES: usize = 64 << 20;

/// The bytes that this process may have resident: the least of the RAM and the limits of its control groups.
pub(super) static MEMORY: LazyLock<Option<u64>> = LazyLock::new(|| {
    let [groups, mounts] = ["/proc/self/cgroup", "/proc/self/mountinfo"].map(|file| fs::read(file).unwrap_or_default());
    let limit = control_groups::least_limit(&String::from_utf8_lossy(&groups), &String::from_utf8_lossy(&mounts));
    limit.into_iter().chain(system_value(libc::_SC_PHYS_PAGES).map(|pages| pages_to_bytes(pages) as u64)).min()
});

/// The bytes of all its mappings, and of those that are private and writable, before its first run under a limit on them.
static MAPPED: LazyLock<[usize; 2]> = LazyLock::new(|| {
    let counts = fs::read_to_string("/proc/self/statm").unwrap_or_default();
    [0, 5].map(|field| counts.split(' ').nth(field).and_then(|pages| pages.parse().ok()).map_or(0, pages_to_bytes))
});

fn resident() -> Option<usize> {
    MEMORY.map(|bytes| bytes.try_into().unwrap_or(usize::MAX))
}

fn system_value(name: libc::c_int) -> Option<usize> {
    // SAFETY: `sysconf` takes no pointer and changes nothing.
    unsafe { libc::sysconf(name) }.try_into().ok()
}

fn pages_to_bytes(pages: usize) -> usize {
    pages.saturating_mul(system_value(libc::_SC_PAGESIZE).unwrap_or(4096))
}

/// What `ulimit -v` or `ulimit -d` leaves. Both count what is mapped, whether or not it is ever touched.
struct AddressSpace {
    left: usize,
    per_thread: usize,
}

fn address_spaces() -> impl Iterator<Item = AddressSpace> {
    let limits = [(libc::RLIMIT_AS, 0, STACK_BYTES + ARENA_BYTES), (libc::RLIMIT_DATA, 1, STACK_BYTES)];
    limits.into_iter().filter_map(|(resource, kind, per_thread)| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: it only writes to the structure that it is lent.
        unsafe { libc::getrlimit(resource, &mut limit) };
        let limit = usize::try_from(limit.rlim_cur).ok().filter(|_| limit.rlim_cur != libc::RLIM_INFINITY)?;
        Some(AddressSpace { left: limit.saturating_sub(MAPPED[kind]), per_thread })
    })
}

/// The threads of a run: those that it asks for, as long as they take at most half of the address space.
pub(super) fn threads(asked: usize) -> usize {
    address_spaces().map(|space| (space.left / 2 / space.per_thread).max(1)).fold(asked, usize::min)
}

/// The largest budget with which the system does not end a run of so many threads.
///
/// A sixteenth of the memory is left to the kernel. Half of the address space is left to the gaps between buffers, and
/// to the capacity that vectors never fill.
pub fn most_memory(threads: usize) -> usize {
    let mappable = address_spaces().map(|space| space.left.saturating_sub(threads * space.per_thread) / 2);
    mappable.fold(resident().map_or(usize::MAX, |bytes| bytes - bytes / 16), usize::min).max(MINIMUM_MEMORY)
}

/// The budget of a run of so many threads: what it asks for or else half of the memory, as far as the process may have that.
pub(super) fn memory(asked: Option<usize>, threads: usize) -> usize {
    let half = || resident().map_or(FALLBACK_MEMORY, |bytes| (bytes / 2).max(MINIMUM_MEMORY));
    asked.unwrap_or_else(half).min(most_memory(threads))
}

/// The usual folder for temporary files, unless spilling there would fill the memory and another will do.
pub(super) fn scratch_folder() -> PathBuf {
    let usable = |folder: &PathBuf| rustix::fs::access(folder, rustix::fs::Access::WRITE_OK).is_ok();
    let candidates = [env::temp_dir(), "/var/tmp".into(), "/tmp".into()];
    candidates.into_iter().filter(usable).find(|folder| !is_in_memory(folder)).unwrap_or_else(env::temp_dir)
}

#[cfg(target_os = "linux")]
fn is_in_memory(folder: &Path) -> bool {
    /// The magic numbers of tmpfs and ramfs in statfs(2).
    const IN_MEMORY: [u32; 2] = [0x0102_1994, 0x8584_58f6];
    rustix::fs::statfs(folder).is_ok_and(|system| IN_MEMORY.contains(&(system.f_type as u32)))
}

#[cfg(not(target_os = "linux"))]
fn is_in_memory(_: &Path) -> bool {
    false
}
