//! Runs a command and writes what it cost as JSON: `measure REPORT SECONDS COMMAND...`.
//!
//! The peak that the kernel reports for a child is never less than that of the image it replaced at `exec`. Under a
//! Python parent that floor is tens of MiB. This parent keeps it to its own size, about 2 MiB.

use std::io::{Error, Result};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::SeqCst};
use std::time::{Duration, Instant};

/// The process to stop when time is up, or 0.
static CHILD: AtomicI32 = AtomicI32::new(0);
static TIMED_OUT: AtomicBool = AtomicBool::new(false);

extern "C" fn stop_child(_signal: libc::c_int) {
    let child = CHILD.load(SeqCst);
    if child != 0 {
        TIMED_OUT.store(true, SeqCst);
        // SAFETY: `kill` may be called in a signal handler. The id is cleared before the child is reaped, so it cannot
        // have passed to another process.
        unsafe { libc::kill(child, libc::SIGKILL) };
    }
}

/// Waits until the child has ended or `limit` has passed, and leaves it unreaped.
fn await_end(child: &Child, limit: Duration) -> Result<()> {
    CHILD.store(child.id() as i32, SeqCst);
    let never = libc::timeval { tv_sec: 0, tv_usec: 0 };
    let once = libc::timeval { tv_sec: limit.as_secs() as _, tv_usec: limit.subsec_micros().max(1) as _ };
    // SAFETY: the handler touches only atomics, and the timer is read from a live value.
    unsafe {
        libc::signal(libc::SIGALRM, stop_child as extern "C" fn(libc::c_int) as libc::sighandler_t);
        libc::setitimer(
            libc::ITIMER_REAL,
            &libc::itimerval { it_interval: never, it_value: once },
            std::ptr::null_mut(),
        );
    }
    // SAFETY: zeros are a valid `siginfo_t`, and `waitid` writes only to that. `signal` made the call restartable.
    let result =
        unsafe { libc::waitid(libc::P_PID, child.id(), &mut std::mem::zeroed(), libc::WEXITED | libc::WNOWAIT) };
    CHILD.store(0, SeqCst);
    if result == 0 { Ok(()) } else { Err(Error::last_os_error()) }
}

/// The counters of `/proc/PID/io` as members of a JSON object. They last until the child is reaped.
fn io_counters(child: &Child) -> String {
    let text = std::fs::read_to_string(format!("/proc/{}/io", child.id())).unwrap_or_default();
    let members =
        text.lines().filter_map(|line| line.split_once(':')).map(|(name, bytes)| format!("\"{name}\":{bytes}"));
    members.collect::<Vec<_>>().join(", ")
}

/// The peak resident memory of the children reaped so far.
fn peak_bytes() -> i64 {
    // SAFETY: zeros are a valid `rusage`, and `getrusage` writes only to that.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    usage.ru_maxrss * if cfg!(target_os = "macos") { 1 } else { 1024 }
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, report, seconds, program, rest @ ..] = &arguments[..] else {
        return Err(Error::other("usage: measure REPORT SECONDS COMMAND..."));
    };
    let limit = Duration::try_from_secs_f64(seconds.parse().map_err(Error::other)?).map_err(Error::other)?;

    let start = Instant::now();
    let mut child = Command::new(program).args(rest).stdin(Stdio::null()).spawn()?;
    await_end(&child, limit)?;
    let seconds = start.elapsed().as_secs_f64();

    let io = io_counters(&child);
    let status = child.wait()?;
    let (success, timed_out, peak) = (status.success(), TIMED_OUT.load(SeqCst) && !status.success(), peak_bytes());
    let end = format!(r#""success": {success}, "status": "{status}", "timed_out": {timed_out}"#);
    std::fs::write(report, format!(r#"{{{end}, "seconds": {seconds}, "peak_bytes": {peak}, "io": {{{io}}}}}"#))
}
