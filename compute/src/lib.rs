//! Terms, functors, native code and the fused join loop. Internal to Draupnir: no stable API.
//!
//! A compute operator is stateless. It reads cursors and writes a sink, and knows neither backings nor scheduling.
//!
//! | Module | Job |
//! |---|---|
//! | `dictionary`, `forest` | symbols and records by their ids, and records that are yet to get theirs |
//! | `scalar` | operations on single values, which rules and functions share |
//! | `foreign`, `functions` | the host's closures, functors in C and C++, and each `.fun` as native code |
//! | `expr` | terms over batches |
//! | `meter` | counting and timing what a thread pushes |
//! | `operator` | the fused join loop |
//! | `groups` | the operators that take each group of rows in order |

mod dictionary;
mod expr;
#[cfg(test)]
mod fixtures;
mod foreign;
mod forest;
mod functions;
mod groups;
mod meter;
mod operator;
mod scalar;

pub use dictionary::{Dictionary, Digest, DigestForm, RecordView, Workbench};
pub use foreign::{Call, Closure, FUNCTOR_HEADERS, Linkage, TypedClosure};
pub use forest::{Forest, ForestRecord};
pub use functions::{Closures, Functors, WITHOUT_FEATURE, misspelling};
pub use groups::{BestSymbols, GroupCalls, GroupFold, RunningFold, Summariser};
pub use meter::{Meter, Observer};
pub use operator::{BatchPool, Environment, Operator, Patience, Pipeline};
pub use scalar::{Failure, Refusal, SWITCH, encode, pattern_fault, pattern_warning, show};
