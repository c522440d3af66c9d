//! A run leaves no thread and no file behind.

use std::time::Duration;

use draupnir::{Inputs, MINIMUM_MEMORY, Options, Program};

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
