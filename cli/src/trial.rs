//! Runs a check in a child process, so that the code of a library cannot end the command.

/// The status of a child whose check has failed. A library that ends the process itself is unlikely to pick it.
const FAILED: libc::c_int = 113;

/// Whether a check fails. One that cannot be started, or that does not come to its end, has not.
pub fn fails(passes: impl FnOnce() -> bool) -> bool {
    // SAFETY: the only other thread waits for signals and holds no lock, so the child can do what its parent can.
    let child = unsafe { libc::fork() };
    if child == 0 {
        let passed = std::panic::catch_unwind(std::panic::AssertUnwindSafe(passes)).unwrap_or(true);
        // SAFETY: it ends the child at once, so nothing of the parent's is flushed or dropped twice.
        unsafe { libc::_exit(if passed { 0 } else { FAILED }) }
    }
    let mut status = 0;
    // SAFETY: the pointer is to a live integer.
    let has_ended = child > 0 && unsafe { libc::waitpid(child, &raw mut status, 0) } == child;
    has_ended && libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == FAILED
}
