//! From Datalog text to a checked program. Internal to Draupnir: no stable API.
//!
//! [`compile`] runs these passes. It opens no file: the caller puts a text in [`Sources`], and provides the [`Files`]
//! that it may include.
//!
//! | Module | Pass |
//! |---|---|
//! | `text` | the C preprocessor and `.include` |
//! | `syntax` | text to [`ast`] |
//! | `components` | instances written out |
//! | `schema` | the declared types, relations and directives |
//! | `functions` | each `.fun`: types inferred, streams shown to be read once, effects found |
//! | `clause` | each clause to rules: disjunctions split, names resolved, types inferred, terms lowered |
//! | `grounding` | for each rule: witnesses removed, and every variable shown to have a value |
//! | `inline` | the clauses of `inline` relations put in the place of their atoms |
//! | `strata` | the order of evaluation |

pub mod ast;
mod builtins;
mod clause;
mod compile;
mod components;
mod functions;
mod grounding;
mod growth;
mod inline;
pub mod limits;
mod pragmas;
mod report;
mod schema;
mod settings;
mod strata;
mod syntax;
mod text;
mod weight;

pub use compile::{Compiled, compile, compile_assembled};
pub use pragmas::SOUFFLE_SCOPES;
pub use settings::Settings;
pub use syntax::{parse, parse_checked, weigh};
pub use text::{DENIED, Files};
pub use weight::TOO_LARGE;
