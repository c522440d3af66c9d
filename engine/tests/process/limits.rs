//! Runs under the limits that a system puts on a process.

use std::io;

use draupnir::{Options, Program};

use crate::ran_alone;

/// It holds 200 MB unless it spills.
const LARGE: &str = r#"
.decl text(s: symbol) .printsize text
text(cat(to_string(n), padding)) :- n = range(0, 50000), pad(12, padding).
.decl pad(doublings: number, s: symbol)
pad(0, "-").
pad(n + 1, cat(s, s)) :- pad(n, s), n < 12."#;

/// Leaves the process so many MiB more than the pages that a field of its `statm` counts.
macro_rules! limit {
    ($resource:expr, $field:expr, $mebibytes:expr) => {{
        let counts = std::fs::read_to_string("/proc/self/statm").unwrap();
        let pages: u64 = counts.split(' ').nth($field).unwrap().parse().unwrap();
        // SAFETY: `sysconf` takes no pointer, and `setrlimit` only reads the structure that it is lent.
        unsafe {
            let bytes = pages * libc::sysconf(libc::_SC_PAGESIZE) as u64 + ($mebibytes << 20);
            assert_eq!(libc::setrlimit($resource, &libc::rlimit { rlim_cur: bytes, rlim_max: bytes }), 0);
        }
    }};
}

fn runs_with_the_default_budget_and_with_too_large_a_one() {
    let program = Program::parse("large.dl", LARGE).unwrap();
    for options in [Options::new(), Options::new().memory(8 << 30).threads(64)] {
        assert_eq!(program.run(&options).unwrap().sizes().collect::<Vec<_>>(), [("text", 50_000)]);
    }
}

#[test]
fn a_run_fits_under_a_limit_on_the_address_space() {
    if !ran_alone(|| Ok(())) {
        limit!(libc::RLIMIT_AS, 0, 220);
        runs_with_the_default_budget_and_with_too_large_a_one();
    }
}

#[test]
fn a_run_fits_under_a_limit_on_data() {
    if !ran_alone(|| Ok(())) {
        limit!(libc::RLIMIT_DATA, 5, 160);
        runs_with_the_default_budget_and_with_too_large_a_one();
    }
}

#[test]
#[cfg(feature = "functions")]
fn a_function_says_why_it_cannot_run_without_executable_memory() {
    /// A kernel before 6.3 knows neither call.
    fn deny() -> io::Result<()> {
        // SAFETY: it takes no pointer.
        unsafe { libc::prctl(libc::PR_SET_MDWE, libc::PR_MDWE_REFUSE_EXEC_GAIN as libc::c_ulong, 0_u64, 0_u64, 0_u64) };
        Ok(())
    }
    // SAFETY: it takes no pointer.
    if ran_alone(deny) || unsafe { libc::prctl(libc::PR_GET_MDWE, 0_u64, 0_u64, 0_u64, 0_u64) } <= 0 {
        return;
    }
    let run = |term: &str| {
        let rules = format!(
            ".fun halvings(n: number): number {{ if n < 2 {{ 0 }} else {{ 1 + @halvings(n / 2) }} }}
            .decl n, r(x: number) .printsize r n(9). r({term}) :- n(x)."
        );
        Program::parse("rules.dl", rules).unwrap().run(&Options::new())
    };
    let error = run("@halvings(x)").unwrap_err().to_string();
    assert!(error.contains("denies this process executable memory"), "{error}");
    assert_eq!(run("x / 2").unwrap().sizes().collect::<Vec<_>>(), [("r", 1)]);
}
