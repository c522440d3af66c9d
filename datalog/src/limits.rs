//! How large a program may be. Input past a limit is refused with an error.
//!
//! Passes over terms and bodies recurse, here and in the engine. These limits keep all of them inside the 2 MiB stack
//! of a spawned thread, and keep the rewrites that copy parts of a rule from growing without bound.

/// Levels of brackets, calls, `!`, prefix operators and macros in arguments. The parser spends a few KiB of stack on each.
pub const NESTING: usize = 100;

/// Levels of a term, where each operator of a chain such as `a + b + c` is one. This leaves a pass 8 KiB a level.
pub const TERM_HEIGHT: usize = 250;

/// Aggregates inside each other. Each is a nested loop, so real programs stop at two or three.
pub const AGGREGATE_NESTING: usize = 16;

/// Literals in one checked rule, those of its aggregates included. Planning a join is quadratic in this.
pub const BODY_LITERALS: usize = 1_000;

/// Operations in one function, with those of the functions that are written out in it. Compiling that takes a second.
pub const FUNCTION_NODES: usize = 20_000;

/// Operations inside each other there. This leaves a pass 2 KiB a level.
pub const FUNCTION_HEIGHT: usize = 800;

/// Operations in all the functions of a program.
pub const ALL_FUNCTION_NODES: usize = 100_000;

/// Rules that one clause may stand for: its heads times its alternatives. Twelve two-way disjunctions reach it.
pub const ALTERNATIVES: usize = 4_096;

/// Bytes of text that one program may grow by when its components, disjunctions, inline relations, witnesses and unions
/// are written out. Checking that much takes about a second.
pub const EXPANSION: usize = 16 << 20;

/// Instances inside instances, and bases of bases. It is the dialect's own limit.
pub const COMPONENT_DEPTH: usize = 100;

/// Includes inside includes. It is the limit of GCC's preprocessor.
pub const INCLUDE_DEPTH: usize = 200;

/// Bytes that includes read again, where each counts as a page at least. Skipping that much takes under a second.
pub const REREAD_BYTES: usize = 128 << 20;

/// Bytes that macros and repeated includes add to the text. While a macro is expanded, each token that it copies counts
/// as four bytes more than it has.
pub const MACRO_BYTES: usize = 32 << 20;

/// Bytes in the value of a directive's parameter: the longest path that Linux opens.
pub const PARAMETER_BYTES: usize = 4_096;

/// Errors, and also warnings, that are reported. Nobody reads more.
pub const DIAGNOSTICS: usize = 100;

/// Bytes in one source file, because a [`Span`](draupnir_ir::Span) holds 32-bit offsets.
pub const SOURCE_BYTES: usize = u32::MAX as usize;
