//! What the machine offers, for the defaults of the options.

use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, thread};

/// The cores that this process may use. It is asked once, since that takes as long as a small run.
pub(super) static CORES: LazyLock<usize> = LazyLock::new(|| thread::available_parallelism().map_or(1, NonZero::get));

/// The bytes that it may use: the least of the RAM and the limits of its control groups.
pub(super) static MEMORY: LazyLock<Option<u64>> = LazyLock::new(|| {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    group_limit(&groups, Path::new("/sys/fs/cgroup")).into_iter().chain(physical_memory()).min()
});

fn physical_memory() -> Option<u64> {
    // SAFETY: `sysconf` takes no pointer and changes nothing.
    let [pages, page_size] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    u64::try_from(pages).ok()?.checked_mul(page_size.try_into().ok()?)
}

/// The least limit of the groups that are listed as in `/proc/self/cgroup`, and of those above them.
fn group_limit(groups: &str, mount: &Path) -> Option<u64> {
    let mut files = Vec::new();
    for line in groups.lines() {
        let Some((controllers, group)) = line.split_once(':').and_then(|(_, rest)| rest.split_once(':')) else {
            continue;
        };
        // A container sees its own group at the top, whatever the path says.
        for folder in Path::new(group.trim_start_matches('/')).ancestors() {
            if controllers.is_empty() {
                files.extend(["memory.max", "memory.high"].map(|name| mount.join(folder).join(name)));
            } else if controllers.split(',').any(|controller| controller == "memory") {
                files.push(mount.join(controllers).join(folder).join("memory.limit_in_bytes"));
            }
        }
    }
    files.iter().filter_map(|file| fs::read_to_string(file).ok()?.trim().parse().ok()).min()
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_on_the_way_up_counts() {
        let mount = tempfile::tempdir().unwrap();
        let files = [("a/b/memory.max", "max\n"), ("a/memory.max", "500\n"), ("memory/memory.limit_in_bytes", "700\n")];
        for (name, text) in files {
            let path = mount.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        assert_eq!(group_limit("0::/a/b\n", mount.path()), Some(500));
        assert_eq!(group_limit("5:cpu:/a\n4:memory:/seen/from/outside\n", mount.path()), Some(700));
        assert_eq!(group_limit("0::/\n", mount.path()), None);
    }
}
