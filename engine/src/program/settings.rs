//! How the text of a program is read.

use std::path::PathBuf;
use std::sync::Arc;

use draupnir_compute::Closures;
use draupnir_datalog as datalog;
use draupnir_runtime::{Resources, most_memory, program_room};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::closure::HostClosure;
use crate::MINIMUM_MEMORY;

/// The bytes of a program in a sandbox with its includes, and what it may grow by. Checking is outside the limits of a run, and this
/// keeps it to about a second.
pub(super) const SANDBOX_TEXT_BYTES: usize = 1 << 20;

/// The width of `number`, `unsigned` and `float`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WordSize {
    /// Integers wrap at 32 bits and floats have single precision, as in a default build of Soufflé. Such a program
    /// also computes as with [`Settings::souffle`].
    Bits32,
    /// Integers have 64 bits, and floats double precision.
    #[default]
    Bits64,
}

/// What the meaning of a program's text depends on.
///
/// ```
/// use draupnir::{Program, Settings, WordSize};
///
/// let settings = Settings::new().define("LIMIT", "10").word_size(WordSize::Bits32);
/// Program::parse_with("small.dl", ".decl n(x: number) .output n n(range(0, LIMIT)).", &settings)?;
/// # Ok::<(), draupnir::Error>(())
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct Settings {
    pub(crate) text: datalog::Settings,
    pub(crate) closures: Closures,
    pub(crate) is_sandboxed: bool,
    pub(crate) is_unoptimised: bool,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            text: datalog::Settings::default(),
            closures: Closures::default(),
            is_sandboxed: false,
            is_unoptimised: false,
        }
        .memory(most_memory(1))
    }
}

impl Settings {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Reads the program inside the [memory budget](crate::Options::memory) that it is to run in. One that is too large for it is
    /// refused before it takes that memory. The default is all that the process may use.
    pub fn memory(mut self, bytes: usize) -> Self {
        let resources = Resources { threads: Some(1), memory: Some(bytes.max(MINIMUM_MEMORY)), ..Resources::default() };
        self.text.room = Some(program_room(&resources));
        self
    }

    /// Adds a folder, which must exist, to those in which `#include` and `.include` look after the including file's
    /// own. With none, they look in the working directory.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.text.include_dirs.push(folder.into());
        self
    }

    /// Defines a macro, as `#define name body` would. The name may have parameters, as in `TWICE(x)`.
    pub fn define(mut self, name: impl Into<String>, body: impl Into<String>) -> Self {
        self.text.macros.push((name.into(), body.into()));
        self
    }

    /// Whether the text goes through the C preprocessor, as it does by default. `.include` works either way.
    pub fn preprocessor(mut self, enabled: bool) -> Self {
        self.text.no_preprocessor = !enabled;
        self
    }

    /// The width of numbers. The default is 64 bits.
    pub fn word_size(mut self, size: WordSize) -> Self {
        self.text.word_size = match size {
            WordSize::Bits32 => draupnir_ir::WordSize::Bits32,
            WordSize::Bits64 => draupnir_ir::WordSize::Bits64,
        };
        self
    }

    /// Accepts deprecated spellings with no warning, and a head argument that is not of a subtype of its column's type.
    pub fn legacy(mut self, enabled: bool) -> Self {
        self.text.pragmas.retain(|(key, _)| key != "legacy");
        if enabled { self.pragma("legacy", "") } else { self }
    }

    /// Computes, reads and writes exactly as Soufflé does: a `number` wraps, a conversion takes what it can, and a `_` may
    /// merge the items of an aggregate. By default each of those is an error where it would change a value.
    pub fn souffle(mut self, enabled: bool) -> Self {
        self.text.pragmas.retain(|(key, _)| key != "souffle");
        if enabled { self.pragma("souffle", "") } else { self }
    }

    /// Acts as `.pragma "key" "value"`, and wins over those of the text.
    pub fn pragma(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.text.pragmas.push((key.into(), value.into()));
        self
    }

    /// Makes a closure the functor that a program declares under this name. It takes a tuple of the arguments, or for one
    /// the bare value. They and its result are converted as rows are, and cannot be records.
    ///
    /// It is called on the engine's threads, perhaps several times for the same arguments, and must depend on those alone.
    ///
    /// ```
    /// use draupnir::{Inputs, Options, Program, Settings};
    ///
    /// let settings = Settings::new().functor("repeat", |(text, times): (String, usize)| text.repeat(times));
    /// let rules = r#"
    ///     .functor repeat(text: symbol, times: number): symbol
    ///     .decl laugh(text: symbol) .output laugh
    ///     laugh(@repeat("ha", 3))."#;
    /// let results = Program::parse_with("laugh.dl", rules, &settings)?.eval(Inputs::new(), &Options::new())?;
    /// assert_eq!(results.relation("laugh")?.rows().collect::<Result<Vec<String>, _>>()?, ["hahaha"]);
    /// # Ok::<(), draupnir::Error>(())
    /// ```
    pub fn functor<A: DeserializeOwned, R: Serialize>(
        self,
        name: impl Into<String>,
        closure: impl Fn(A) -> R + Send + Sync + 'static,
    ) -> Self {
        self.try_functor(name, move |arguments| Ok::<_, std::convert::Infallible>(closure(arguments)))
    }

    /// As [`Self::functor`], for one that can fail. Like a division by zero, its error or its panic ends the run only for a
    /// binding that passes the rest of its rule.
    pub fn try_functor<A: DeserializeOwned, R: Serialize, E: Into<Box<dyn std::error::Error + Send + Sync>>>(
        mut self,
        name: impl Into<String>,
        closure: impl Fn(A) -> Result<R, E> + Send + Sync + 'static,
    ) -> Self {
        let closure = HostClosure::new(move |arguments| closure(arguments).map_err(Into::into));
        self.closures.given.insert(name.into(), Arc::new(closure));
        self
    }

    /// Says that the functor of this name does I/O, where any other is taken to be pure. A program whose rules would call
    /// it, directly or through functions, is then refused with the chain of calls.
    ///
    /// ```
    /// use draupnir::{Program, Settings};
    ///
    /// let settings = Settings::new().functor("log", |line: String| line.len()).does_io("log");
    /// let rules = r#"
    ///     .functor log(line: symbol): number
    ///     .fun traced(x: number): number { @log(to_string(x)) }
    ///     .decl n(x: number) .output n
    ///     n(@traced(1))."#;
    /// let error = Program::parse_with("log.dl", rules, &settings).unwrap_err();
    /// assert!(error.to_string().contains("`@traced` calls `@log`"));
    /// ```
    pub fn does_io(mut self, name: impl Into<String>) -> Self {
        self.text.io_functors.push(name.into());
        self
    }

    /// Has functions run as they are written.
    #[cfg(feature = "testing")]
    #[doc(hidden)]
    pub fn unoptimised(self) -> Self {
        Self { is_unoptimised: true, ..self }
    }

    /// Confines a program that the host does not trust, here and in each of its runs.
    ///
    /// It loads no library, and touches no file outside [`Self::include_dir`] and the
    /// [folder of facts](crate::Options::fact_dir) and [of outputs](crate::Options::output_dir), where those are given.
    /// Unless the options say otherwise, a run has 60 seconds, at most 1 GiB of memory, 4 GiB of scratch files and as much
    /// of output files.
    pub fn sandbox(mut self, enabled: bool) -> Self {
        self.is_sandboxed = enabled;
        self.text.most_growth = enabled.then_some(SANDBOX_TEXT_BYTES);
        self
    }
}
