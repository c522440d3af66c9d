//! What a run takes of its process. These tests count or limit that, so each runs in a process of its own.
#![cfg(target_os = "linux")]
#![allow(clippy::unwrap_used)]

mod allocator;
mod leaks;
mod limits;
mod peaks;

use std::os::unix::process::CommandExt;
use std::process::Command;
use std::{env, io, thread};

/// Is set in the process that has only one test.
const ALONE: &str = "DRAUPNIR_TEST_ALONE";

/// Runs the calling test again in a process of its own, and says so. In that process it is false.
///
/// `prepare` runs there between `fork` and `exec`, so it may only make system calls.
fn ran_alone(prepare: fn() -> io::Result<()>) -> bool {
    if env::var_os(ALONE).is_some() {
        return false;
    }
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", "--nocapture", thread::current().name().unwrap()]).env(ALONE, "1");
    // SAFETY: no caller's `prepare` allocates or takes a lock.
    let output = unsafe { command.pre_exec(prepare) }.output().unwrap();
    let printed = String::from_utf8_lossy(&[output.stdout, output.stderr].concat()).into_owned();
    assert!(output.status.success() && printed.contains("1 passed"), "{}\n{printed}", output.status);
    print!("{printed}");
    true
}

/// The budget that a refusal names, which is its first size in MiB.
fn advised(error: &draupnir::Error) -> usize {
    let message = error.diagnostics()[0].message();
    let figure = message.split_once(" MiB").and_then(|(before, _)| before.rsplit(' ').next()?.parse::<usize>().ok());
    figure.unwrap_or_else(|| panic!("no budget is named: {error}")) << 20
}
