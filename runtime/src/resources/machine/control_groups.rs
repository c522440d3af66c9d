//! The limits on memory of Linux's control groups, in both versions.

use std::fs;
use std::path::{Path, PathBuf};

/// The least limit of a process's groups and of all groups above them. The texts are those of its `cgroup` and
/// `mountinfo` in `/proc`.
pub(super) fn least_limit(groups: &str, mounts: &str) -> Option<u64> {
    let files = mounts.lines().filter_map(|mount| limit_files(mount, groups)).flatten();
    files.filter_map(|file| limit_in(&fs::read_to_string(file).ok()?)).min()
}

/// A file is one number, or else the statistics of version 1, which know of groups above what is mounted.
fn limit_in(text: &str) -> Option<u64> {
    let inherited = text.lines().find_map(|line| line.strip_prefix("hierarchical_memory_limit "));
    inherited.unwrap_or(text).trim().parse().ok()
}

/// The files with limits that one mount shows, if it is of the hierarchy that controls memory.
fn limit_files(mount: &str, groups: &str) -> Option<Vec<PathBuf>> {
    let (place, system) = mount.split_once(" - ")?;
    let has_memory = |list: &str| list.split(',').any(|name| name == "memory");
    let is_unified = match system.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => true,
        ["cgroup", _, resources] if has_memory(resources) => false,
        _ => return None,
    };
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        if is_unified { controllers.is_empty() } else { has_memory(controllers) }.then_some(group)
    })?;
    let mut paths = place.split(' ').skip(3).map(unescaped);
    let root = paths.next()?;
    let folder = paths.next()?;
    // A mount may show only a part of the hierarchy, which a container sees at the top.
    let below = Path::new(group).strip_prefix(root).unwrap_or(Path::new(""));
    let names: &[&str] =
        if is_unified { &["memory.max", "memory.high"] } else { &["memory.limit_in_bytes", "memory.stat"] };
    let folders = below.ancestors().map(|ancestor| folder.join(ancestor));
    Some(folders.flat_map(|it| names.iter().map(move |name| it.join(name))).collect())
}

/// A path of `mountinfo`, which writes four characters in octal.
fn unescaped(path: &str) -> PathBuf {
    path.replace(r"\040", " ").replace(r"\011", "\t").replace(r"\012", "\n").replace(r"\134", r"\").into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_limit_on_the_way_up_counts() {
        let top = tempfile::tempdir().unwrap();
        let files = [
            ("v 2/a/b/c/memory.max", "max\n"),
            ("v 2/a/b/memory.max", "900\n"),
            ("v 2/a/memory.max", "500\n"),
            ("v 2/d/memory.max", "800\n"),
            ("v 2/d/memory.high", "300\n"),
            ("v1/memory.limit_in_bytes", "9223372036854771712\n"),
            ("v1/job/memory.limit_in_bytes", "700\n"),
            ("v1/job/step/memory.limit_in_bytes", "750\n"),
            ("v1/other/memory.stat", "cache 0\nhierarchical_memory_limit 650\n"),
        ];
        for (name, text) in files {
            let path = top.path().join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, text).unwrap();
        }
        let top = top.path().display();
        let mounts = format!(
            "22 1 8:1 / / rw - ext4 /dev/sda1 rw\n\
             30 22 0:26 / {top}/v\\0402 rw shared:9 - cgroup2 cgroup2 rw,nsdelegate\n\
             31 22 0:27 /docker/x {top}/v1 rw - cgroup cgroup rw,cpuacct,memory\n"
        );
        for (groups, limit) in [
            ("0::/a/b/c\n", Some(500)),
            ("0::/d\n", Some(300)),
            ("0::/\n", None),
            ("5:cpu:/a\n4:cpuacct,memory:/docker/x/job/step\n0::/\n", Some(700)),
            ("4:cpuacct,memory:/docker/x/job\n0::/a\n", Some(500)),
            ("4:cpuacct,memory:/docker/x/other\n", Some(650)),
        ] {
            assert_eq!(least_limit(groups, &mounts), limit, "{groups}");
        }
    }
}
