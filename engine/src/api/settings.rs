//! How the text of a program is read.

use std::path::PathBuf;

use draupnir_datalog as datalog;

/// The width of `number`, `unsigned` and `float`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum WordSize {
    /// Integers wrap at 32 bits and floats have single precision, as in a default build of Soufflé.
    Bits32,
    /// Integers wrap at 64 bits and floats have double precision.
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
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Settings(pub(super) datalog::Settings);

impl Settings {
    /// The defaults.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a folder, which must exist, to those in which `#include` and `.include` look after the including file's
    /// own. With none, they look in the working directory.
    pub fn include_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.include_dirs.push(folder.into());
        self
    }

    /// Defines a macro, as `#define name body` would. The name may have parameters, as in `TWICE(x)`.
    pub fn define(mut self, name: impl Into<String>, body: impl Into<String>) -> Self {
        self.0.macros.push((name.into(), body.into()));
        self
    }

    /// Whether the text goes through the C preprocessor, as it does by default. `.include` works either way.
    pub fn preprocessor(mut self, enabled: bool) -> Self {
        self.0.no_preprocessor = !enabled;
        self
    }

    /// The width of numbers. The default is 64 bits.
    pub fn word_size(mut self, size: WordSize) -> Self {
        self.0.word_size = match size {
            WordSize::Bits32 => datalog::WordSize::Bits32,
            WordSize::Bits64 => datalog::WordSize::Bits64,
        };
        self
    }

    /// Accepts deprecated spellings with no warning, and a head argument that is not of a subtype of its column's type.
    pub fn legacy(mut self, enabled: bool) -> Self {
        self.0.pragmas.retain(|(key, _)| key != "legacy");
        if enabled { self.pragma("legacy", "") } else { self }
    }

    /// Acts as `.pragma "key" "value"`, and wins over those of the text.
    pub fn pragma(mut self, key: impl Into<String>, value: impl Into<String>) -> Self {
        self.0.pragmas.push((key.into(), value.into()));
        self
    }
}
