//! From Datalog text to a checked program. Internal to Draupnir: no stable API.
//!
//! [`compile`] runs these passes. It opens no file: the caller puts the texts in [`Sources`].
//!
//! | Module | Pass |
//! |---|---|
//! | `syntax` | text to [`ast`] |
//! | `schema` | the declared types, relations and directives |
//! | `clause` | each clause to rules: disjunctions split, names resolved, types inferred, terms lowered |
//! | `grounding` | for each rule: witnesses removed, and every variable shown to have a value |
//! | `strata` | the order of evaluation |

pub mod ast;
mod clause;
mod compile;
mod diagnostic;
mod expansion;
mod grounding;
mod inspect;
pub mod limits;
mod notation;
pub mod program;
mod schema;
mod settings;
mod sources;
mod strata;
mod syntax;

pub use compile::{Compiled, compile};
pub use diagnostic::{Diagnostic, Label, Severity};
pub use settings::{Settings, WordSize};
pub use sources::{Location, Sources, Span};
pub use syntax::parse;
