//! A run leaves no thread and no file behind.

use std::time::Duration;

use draupnir::{Database, Inputs, MINIMUM_MEMORY, Options, Program};

#[test]
fn runs_leave_no_thread_and_no_file() -> Result<(), Box<dyn std::error::Error>> {
    if crate::ran_alone(|| Ok(())) {
        return Ok(());
    }
    let open = |kind: &str| std::fs::read_dir(format!("/proc/self/{kind}")).map_or(0, Iterator::count);
    let program = Program::parse("copy.dl", ".decl r(s: symbol) .output r")?;
    let (before, options) = (["task", "fd"].map(open), Options::new().threads(2).memory(MINIMUM_MEMORY));
    for count in [1, 10, 10_000, 100_000] {
        let results = program.eval(Inputs::new().rows("r", (0..count).map(|n| format!("{n:0>300}"))), &options)?;
        assert_eq!(open("fd") > before[1], count == 100_000, "only the largest spills");
        assert_eq!(results.relation("r")?.rows::<String>().count(), count);
    }
    assert!(program.eval(Inputs::new().rows("r", 0u64..), &options.time_limit(Duration::from_millis(20))).is_err());
    // A thread that has been joined may be listed a moment longer.
    let is_clean = |_| {
        std::thread::sleep(Duration::from_millis(1));
        ["task", "fd"].map(open) == before
    };
    assert!((0..5000).any(is_clean));
    Ok(())
}

#[test]
fn a_database_has_threads_until_it_is_dropped_and_a_child_of_fork_starts_its_own()
-> Result<(), Box<dyn std::error::Error>> {
    if crate::ran_alone(|| Ok(())) {
        return Ok(());
    }
    let threads = || std::fs::read_dir("/proc/self/task").map_or(0, Iterator::count);
    let before = threads();
    let folder = tempfile::tempdir()?;
    let program = Program::parse("copy.dl", ".decl r(n: number) .output r r(1). r(2).")?;
    let database = Database::create(&folder, &program, Inputs::new(), &Options::new().threads(2))?;
    let rows = || database.snapshot()?.query("r(x)").map(|rows| rows.len());
    assert_eq!(rows()?, 2);
    assert!(threads() > before);
    let mut status = 0;
    // SAFETY: the other threads are idle and hold no lock that the child takes, and the child ends without unwinding.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::alarm(60);
            libc::_exit(rows().map_or(-1, |rows| rows as i32));
        }
        libc::waitpid(child, &raw mut status, 0);
    }
    assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 2, "{status}");
    drop(database);
    let has_ended = |_| {
        std::thread::sleep(Duration::from_millis(1));
        threads() == before
    };
    assert!((0..5000).any(has_ended));
    Ok(())
}
