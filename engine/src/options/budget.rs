//! One amount of memory for several runs.

use draupnir_runtime::SharedBudget;

use super::Options;
use crate::Error;

/// Memory and scratch space that several runs share, with the [`Results`](crate::Results) that they leave.
///
/// Each run counts on a part of it: its [`Options::memory`], or else a quarter, and at least [`MINIMUM_MEMORY`](crate::MINIMUM_MEMORY). It may
/// use whatever else is free. Runs start in the order of their calls, each when its part is to be had. So one that is
/// called from an iterator, a functor or a callback of another cannot share that one's budget, and is refused.
///
/// ```
/// use draupnir::{Budget, Inputs, Options, Program};
///
/// let program = Program::parse("even.dl", ".decl n, even(x: number) .output even even(x) :- n(x), x % 2 = 0.")?;
/// let options = Options::new().budget(Budget::new(&Options::new().memory(256 << 20))?);
/// let evens = |end: i64| {
///     let results = program.eval(Inputs::new().rows("n", 0..end), &options)?;
///     Ok::<_, draupnir::Error>(results.relation("even")?.len())
/// };
/// let (few, many) = std::thread::scope(|scope| {
///     let few = scope.spawn(|| evens(10));
///     (evens(1000), few.join().expect("no panic"))
/// });
/// assert_eq!(few? + many?, 505);
/// # Ok::<(), draupnir::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Budget(pub(crate) SharedBudget);

impl Budget {
    /// Takes the [memory](Options::memory), the [folder](Options::temp_dir) and the [limit](Options::max_disk) of the
    /// scratch files from some options. Those hold for all its runs together.
    ///
    /// # Errors
    ///
    /// Options that cannot be used.
    pub fn new(options: &Options) -> Result<Self, Error> {
        SharedBudget::new(&options.0.resources, |_| 0).map(Self)
    }
}
