//! Runs a test once for each of many seeds, on all cores.
//!
//! The environment variable `DRAUPNIR_SEEDS` replaces the default seeds: `17` repeats one, `1000..50000` is a soak.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread;

use parking_lot::Mutex;

/// Enough failures to tell a rare fault from a common one. The other seeds are then left out.
const MOST_FAILURES: usize = 10;

/// `0..count`, unless the environment says otherwise.
pub fn seeds(count: u64) -> Range<u64> {
    let Ok(text) = std::env::var("DRAUPNIR_SEEDS") else { return 0..count };
    let number = |text: &str| text.parse::<u64>().expect("DRAUPNIR_SEEDS is a seed or a range such as 500..900");
    match text.split_once("..") {
        Some((start, end)) => number(start)..number(end),
        None => number(&text)..number(&text) + 1,
    }
}

/// Runs `action`, and gives the message of its panic if it has one.
pub fn caught<T>(action: impl FnOnce() -> T) -> Result<T, String> {
    catch_unwind(AssertUnwindSafe(action)).map_err(|panic| {
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        format!("panicked: {}", message.unwrap_or("with no message"))
    })
}

/// The first few seeds for which `test` gives an error, ascending, each with its error.
pub fn failures<E: Send>(seeds: Range<u64>, test: impl Fn(u64) -> Result<(), E> + Sync) -> Vec<(u64, E)> {
    let (seeds, failures) = (Mutex::new(seeds), Mutex::new(Vec::new()));
    let next = || seeds.lock().next().filter(|_| failures.lock().len() < MOST_FAILURES);
    thread::scope(|scope| {
        for _ in 0..thread::available_parallelism().map_or(1, usize::from) {
            scope.spawn(|| {
                while let Some(seed) = next() {
                    if let Err(error) = test(seed) {
                        failures.lock().push((seed, error));
                    }
                }
            });
        }
    });
    let mut failures = failures.into_inner();
    failures.sort_by_key(|&(seed, _)| seed);
    failures
}

/// Fails the test if `test` gives an error or panics for one of the [`seeds`].
pub fn check_seeds(count: u64, test: impl Fn(u64) -> Result<(), String> + Sync) {
    let failures = failures(seeds(count), |seed| caught(|| test(seed))?);
    let lines: Vec<String> = failures.iter().map(|(seed, error)| format!("DRAUPNIR_SEEDS={seed}: {error}")).collect();
    assert!(lines.is_empty(), "\n{}", lines.join("\n\n"));
}
